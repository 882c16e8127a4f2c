//! The words that every other module shares: ids, messages, events and operations.

mod document;
mod event;
mod ids;
mod message;
mod operation;
mod report;
mod state;
pub mod time;
mod webhook;

pub use document::{AnswerPart, Document};
pub use event::{Chunk, Entry, Event, Lines, Opening, Receipt, Seq};
pub use ids::{Caller, Digest, Owner, Revision, TaskId, Trace};
pub use message::{Artifact, Content, Message, Part, Role};
pub use operation::{Filter, ListQuery, Operation, Paging, Send, SendMode, TaskRef};
pub use report::{Fault, Outcome, Report, Update};
pub use state::{FailureCode, State, Status};
pub use time::Millis;
pub use webhook::{Protocol, Webhook};

/// The most that is recorded for one task: messages, progress notes and output, replaced or not.
pub const MAX_TASK_BYTES: u64 = 16 * 1024 * 1024;

/// For `skip_serializing_if`: stored data leaves out what has its default value.
pub fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}
