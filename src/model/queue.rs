//! What a task and a queue say of a turn's ticket.

use super::{Digest, Instant, Span, TaskAddress, TicketId, is_default};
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
    /// The agent has refused the turn, which gives its slot back and waits again.
    Retry(Refusal),
    Leave,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Refusal {
    /// The agent's own `Retry-After`.
    pub least_wait: Span,
    /// How long the turn waits after that, unless the agent seems to have room sooner.
    pub backoff: Span,
}

/// Where a ticket stands. Within one round it only ever moves down this list.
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
    /// Each refusal, and each job that a runner does not finish, begins the ticket's next round.
    #[serde(default, skip_serializing_if = "is_default")]
    pub round: u32,
    #[serde(rename = "wish")]
    pub action: QueueAction,
    /// A new ticket is not let in if it would have to wait, and this many of its owner's do already.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub max_waiting: Option<u32>,
}

/// A runner's wish for a job.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Take {
    /// By this it is withdrawn.
    pub id: Digest,
    pub agent: String,
    pub runner: String,
    /// The agent's `max_concurrency`.
    pub cap: Option<u32>,
    pub wait: Span,
}

/// One round of a ticket, which a queue has granted to one take.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Claim {
    pub task: TaskAddress,
    pub ticket: TicketId,
    pub round: u32,
    pub runner: String,
}

/// A runner, as the operator is shown it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct RunnerLoad {
    pub name: String,
    pub open_jobs: u64,
    pub last_seen: Instant,
}
