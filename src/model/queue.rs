//! What a task and a queue say of a turn's ticket.

use super::{Digest, TaskAddress, TicketId};
use serde::{Deserialize, Serialize};

/// What a turn may have to wait for, in the order in which it does.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum QueueKind {
    /// The earlier turns of its conversation.
    Conversation,
    /// One of its agent's slots.
    Agent,
}

/// One particular queue. An agent's has an object to itself. A conversation's is in its owner's index.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum QueueId {
    Conversation(Digest),
    Agent(String),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum QueueAction {
    /// Keeps a place, but takes no slot yet: the turn still waits in another queue.
    Reserve,
    Wait,
    /// The agent has taken the turn up by itself, so it counts whether or not a slot is free.
    Hold,
    Leave,
}

/// Where a ticket stands. It only ever moves down this list.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum TicketState {
    Reserved,
    Waiting,
    Holding,
    /// It has left, or was not let in.
    Gone,
}

/// A task's request to a queue. The reply is a [`TicketState`].
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct QueueRequest {
    #[serde(rename = "lane")]
    pub queue: QueueId,
    pub task: TaskAddress,
    pub ticket: TicketId,
    #[serde(rename = "wish")]
    pub action: QueueAction,
    /// A new ticket is not let in if it would have to wait, and this many of its owner's do already.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub max_waiting: Option<u32>,
}
