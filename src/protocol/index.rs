//! Calls to an owner's index, and its replies.

use super::FileCall;
use crate::error::Error;
use crate::model::{
    Account, Blame, Caller, CallerKey, ContextKey, FileKey, Filter, Instant, Meters, Nonce, Owner,
    Seq, State, TaskAddress, TaskId, TermsChange, Tokens, Webhook, is_default,
};
use crate::task::{Head, Phase};
use serde::{Deserialize, Serialize};

/// The most log in one call or reply. It is four times a model's default history.
pub const MAX_REMEMBERED_BYTES: usize = 128 * 1024;

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum IndexCall {
    Put(Row),
    Remove {
        id: TaskId,
        nonce: Nonce,
        /// Absent if it is not the task that asks, but someone who has found it gone.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        parting: Option<Parting>,
    },
    /// Puts the row, and lists what the same caller and agent had in its context before it, newest first.
    Join {
        row: Row,
        limit: u32,
        /// The turns of its context run one at a time, so whatever has run came before it.
        #[serde(default, skip_serializing_if = "is_default")]
        goes_last: bool,
    },
    /// Logs of completed tasks, which a later `Join` may be given in place of reading them again.
    Remember(Vec<((TaskId, Nonce), String)>),
    List {
        filter: Filter,
        after: Option<Position>,
        limit: u32,
        asker: Caller,
    },
    /// Has every task of the owner cancelled and deleted, also those that have not reported yet.
    Erase {
        owner: Owner,
        /// By the directory's clock.
        keys_revoked_at: Instant,
    },
    Files(FileCall),
    /// Counts a task that is about to be made, and gives the time. It is refused past the owner's allowance.
    Admit {
        task: TaskAddress,
        nonce: Nonce,
    },
    /// Gives `has_allowance` and `is_known`, and writes nothing.
    Glance,
    /// Gives the account, after any change.
    Account {
        owner: Owner,
        change: Option<TermsChange>,
    },
    /// Has the open tasks cancelled that were made by then, also those that have not reported yet.
    CancelAll {
        owner: Owner,
        agent: String,
        /// Absent: everyone's.
        caller: Option<CallerKey>,
        until: Instant,
    },
}

/// A task's last word to the index, which may not have heard of its ending.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Parting {
    pub row: Row,
    /// The index has confirmed that it has the ending.
    pub is_counted: bool,
    /// See [`Head::is_settled`].
    pub is_settled: bool,
    /// It still has its content, for a webhook, so an erasure must be able to find it.
    pub lingers: bool,
}

impl IndexCall {
    /// What brings the index up to date with this task.
    pub fn update(head: &Head, now: Instant) -> Self {
        if head.is_visible() {
            Self::Put(Row::of(head))
        } else {
            Self::Remove {
                id: head.id,
                nonce: head.nonce,
                parting: Some(Parting {
                    row: Row::of(head),
                    is_counted: head.is_counted(),
                    is_settled: head.is_settled(now),
                    lingers: head.phase == Phase::Expired,
                }),
            }
        }
    }
}

/// All that the index knows of a task. It stores no content.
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
    pub sender: Caller,
    #[serde(default, skip_serializing_if = "is_default")]
    pub is_stalled: bool,
    #[serde(default, skip_serializing_if = "is_default")]
    pub tokens: Tokens,
    #[serde(default, skip_serializing_if = "Meters::is_empty")]
    pub meters: Meters,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub blame: Option<Blame>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub failed_calls: u32,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub trouble: Option<Blame>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub retried_as: Option<TaskId>,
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
            sender: head.caller.clone(),
            is_stalled: head.is_stalled(),
            tokens: head.tokens,
            meters: head.meters.clone(),
            blame: head.blame.clone(),
            failed_calls: head.failed_calls,
            trouble: head.trouble.clone(),
            retried_as: head.retried_as.first().copied(),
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
#[allow(
    clippy::large_enum_variant,
    reason = "Nearly every reply is the large one."
)]
pub enum IndexReply {
    Found(Found),
    Refused(Error),
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Found {
    pub tasks: Vec<Listed>,
    pub total: u64,
    /// For a `Join`, the logs that are remembered of its tasks: up to [`MAX_REMEMBERED_BYTES`].
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub logs: Vec<(Nonce, String)>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub missing_files: Vec<FileKey>,
    /// The owner's, and since when they have had one, in the reply to a `Put`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub webhook: Option<(Webhook, Instant)>,
    #[serde(skip_serializing_if = "is_default")]
    pub at: Instant,
    #[serde(skip_serializing_if = "is_default")]
    pub has_allowance: bool,
    /// The owner has had a task, a file or terms, and has not been erased since.
    #[serde(skip_serializing_if = "is_default")]
    pub is_known: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub account: Option<Box<Account>>,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Listed {
    pub position: Position,
    pub nonce: Nonce,
}

impl Listed {
    pub fn new(status_at: Instant, id: TaskId, nonce: Nonce) -> Self {
        Self {
            position: Position { status_at, id },
            nonce,
        }
    }
}

pub fn total_bytes<Key>(logs: &[(Key, String)]) -> usize {
    logs.iter().map(|(_, log)| log.len()).sum()
}
