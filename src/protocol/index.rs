//! Calls to an owner's index, and its replies.

use crate::error::Error;
use crate::model::{CallerKey, ContextKey, Filter, Instant, Nonce, Seq, State, TaskId, is_default};
use crate::task::Head;
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum IndexCall {
    Put(Row),
    Remove {
        id: TaskId,
        nonce: Nonce,
    },
    /// Puts the row, and lists what the same caller and agent had in its context before it, newest first.
    Join {
        row: Row,
        limit: u32,
        /// The turns of its context run one at a time, so whatever has run came before it.
        #[serde(default, skip_serializing_if = "is_default")]
        goes_last: bool,
    },
    List {
        filter: Filter,
        after: Option<Position>,
        limit: u32,
    },
}

impl IndexCall {
    /// What brings the index up to date with this task.
    pub fn update(head: &Head) -> Self {
        if head.is_visible() {
            Self::Put(Row::of(head))
        } else {
            Self::Remove {
                id: head.id,
                nonce: head.nonce,
            }
        }
    }
}

/// All that the index knows of a task. It holds no content.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Row {
    pub id: TaskId,
    pub nonce: Nonce,
    pub created_at: Instant,
    pub version: Seq,
    pub agent: String,
    pub caller: CallerKey,
    pub context: ContextKey,
    pub state: State,
    pub status_at: Instant,
}

impl Row {
    pub fn of(head: &Head) -> Self {
        Self {
            id: head.id,
            nonce: head.nonce,
            created_at: head.created_at,
            version: head.index_version(),
            agent: head.agent.clone(),
            caller: head.caller.key(),
            context: head.context,
            state: head.state,
            status_at: head.status_at,
        }
    }
}

/// A place in a list. The id orders tasks with equal times.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Position {
    pub status_at: Instant,
    pub id: TaskId,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum IndexReply {
    Found(Found),
    Refused(Error),
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Found {
    pub tasks: Vec<Listed>,
    pub total: u64,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Listed {
    pub position: Position,
    pub nonce: Nonce,
}
