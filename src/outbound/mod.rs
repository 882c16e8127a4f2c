//! Calls to agents: their credentials, a limit on silence, size caps, and what each trouble means.

mod endpoint;
pub mod events;
pub mod guard;
mod headers;
mod reason;
mod reply;
mod secrets;

pub use endpoint::{Call, Endpoint, HttpUrl};
pub use events::{Events, Sent};
pub use reason::{Reason, kept_words};
pub use reply::AgentReply;
pub use secrets::{Care, Secrets};
