//! A2A's objects in versions 1.0 and 0.3, which differ in spelling far more than in meaning.
//!
//! The dialects speak them to callers, webhooks to receivers, and the agents' kinds to agents.

pub mod card;
pub mod decode;
pub mod encode;
pub mod errors;
mod method;
mod send;

pub use encode::{Artifacts, Encoder, View};
pub use method::{Method, protocol};
pub use send::SendParams;

use crate::model::State;

/// The 1.0 states, each at its number in the specification's enum less one.
const V1_STATES: [(&str, State); 8] = [
    ("TASK_STATE_SUBMITTED", State::Submitted),
    ("TASK_STATE_WORKING", State::Working),
    ("TASK_STATE_COMPLETED", State::Completed),
    ("TASK_STATE_FAILED", State::Failed),
    ("TASK_STATE_CANCELED", State::Canceled),
    ("TASK_STATE_INPUT_REQUIRED", State::InputRequired),
    ("TASK_STATE_REJECTED", State::Rejected),
    ("TASK_STATE_AUTH_REQUIRED", State::AuthRequired),
];
