//! A2A from the client's side: what the `a2a` agent kind sends upstream, and what comes back.
//!
//! An upstream is read loosely. A field that a call does not need counts as absent if it cannot be
//! read. A part of the answer that cannot be read is an error, since the answer would not be whole.

mod card;
mod content;
mod event;
mod request;

pub use card::{Binding, Card, Interface};
pub use event::{Address, Event, Snapshot, Status, event};
pub use request::send;

/// An upstream wraps the 100 levels that a caller may send in a few of its own.
pub const MAX_DEPTH: usize = crate::json::read::MAX_DEPTH + 20;
