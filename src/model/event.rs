//! A task's log: one entry for each change. An entry is never altered, but one that later
//! ones have superseded may be dropped: see `task/pruning.rs`.
//!
//! The same bytes are stored, sent to the edge and cached. Polls fold them, and streams and
//! webhooks are cursors into them, so all of these agree by construction.

use super::{Artifact, ContentHash, Instant, Message, RetryKey, State, Status, TaskId, is_default};
use crate::json::Json;
use serde::{Deserialize, Serialize};

/// A change's number, from 1. It is the SSE id. The log may skip some.
pub type Seq = u32;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Entry {
    pub seq: Seq,
    pub event: Event,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub receipt: Option<Receipt>,
    /// Where its text is cut, if that came in several pieces. See `pieces.rs`.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub cuts: Vec<u32>,
    /// It replaces text that a crash may have lost. The id just before its own has never been shown.
    #[serde(default, skip_serializing_if = "is_default")]
    pub follows_loss: bool,
}

impl Entry {
    pub fn new(seq: Seq, event: Event) -> Self {
        Self {
            seq,
            event,
            receipt: None,
            cuts: Vec::new(),
            follows_loss: false,
        }
    }
}

/// Recognises a request when it comes again.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Receipt {
    pub key: RetryKey,
    /// Differs when the key is reused for other content.
    pub content: ContentHash,
    /// The content less its message id, which a retry under an `Idempotency-Key` may draw anew.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub wording: Option<ContentHash>,
    pub at: Instant,
    /// The edge drew the key for its own retries, so the sender cannot repeat it.
    #[serde(default, rename = "drawn", skip_serializing_if = "is_default")]
    pub is_drawn: bool,
}

impl Receipt {
    /// For a request that its key alone identifies.
    pub fn of_key(key: RetryKey, at: Instant) -> Self {
        Self {
            key,
            content: ContentHash(key.0),
            wording: None,
            at,
            is_drawn: false,
        }
    }

    pub fn has_content_of(&self, other: &Self) -> bool {
        self.content == other.content || (self.wording.is_some() && self.wording == other.wording)
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Event {
    Opened(Opening),
    /// The caller answered a question, and the task is working again.
    Answered {
        at: Instant,
        message: Message,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        metadata: Option<Json>,
    },
    Status(Status),
    Chunk(Chunk),
    /// The task has ended, and has been run again as this one.
    Retried(TaskId),
}

impl Event {
    /// The task's status after this event, if the event sets one.
    pub fn status(&self) -> Option<Status> {
        match self {
            Self::Opened(opening) => Some(Status::new(State::Submitted, opening.at)),
            Self::Answered { at, .. } => Some(Status::new(State::Working, *at)),
            Self::Status(status) => Some(status.clone()),
            Self::Chunk(_) | Self::Retried(_) => None,
        }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Opening {
    pub id: TaskId,
    pub context_id: String,
    pub at: Instant,
    /// The last of the user's is the one to act on.
    pub messages: Vec<Message>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub skill: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub metadata: Option<Json>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub retry_of: Option<TaskId>,
}

/// An artifact, or with `append` more of one. Without it, an artifact of the same id is replaced.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Chunk {
    pub artifact: Artifact,
    #[serde(default, skip_serializing_if = "is_default")]
    pub append: bool,
    #[serde(default, skip_serializing_if = "is_default")]
    pub last: bool,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub metadata: Option<Json>,
}

impl Chunk {
    pub fn whole(artifact: Artifact) -> Self {
        Self {
            artifact,
            append: false,
            last: true,
            metadata: None,
        }
    }

    /// More of an artifact, which is not its last.
    pub fn more(artifact: Artifact) -> Self {
        Self {
            append: true,
            last: false,
            ..Self::whole(artifact)
        }
    }

    /// Marks the end of an artifact that came in pieces.
    pub fn end(id: &str) -> Self {
        Self {
            append: true,
            ..Self::whole(Artifact::new(id, Vec::new()))
        }
    }

    /// Takes an artifact back. A2A cannot remove one, so a stream replaces it by an empty one.
    pub fn withdrawal(id: &str) -> Self {
        Self::whole(Artifact::new(id, Vec::new()))
    }

    pub fn is_withdrawal(&self) -> bool {
        self.artifact.parts.is_empty() && *self == Self::withdrawal(&self.artifact.id)
    }
}
