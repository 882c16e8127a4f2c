//! What the edge and the objects say to each other.
//!
//! Old and new code meet for minutes during a deploy, so unknown fields are ignored, new fields
//! need defaults, and a call that is not understood is refused as a passing fault. Every call is
//! safe to repeat. A task object's reply is one line of JSON, then the part of the log asked for.

use crate::error::Error;
use crate::model::{Digest, Filter, Millis, Report, Revision, Seq, State, TaskId, Webhook, is_default};
use crate::task::{NewTask, Submission, Task};
use serde::{Deserialize, Serialize};

/// The longest that an edge may answer from its copy of a task that has not ended.
pub const MAX_LEASE: Millis = 1000;

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum TaskCall {
    Create {
        id: TaskId,
        place: Place,
        task: Box<NewTask>,
        then: Read,
    },
    Read(Read),
    /// `nonce` is that of the task which the edge checked the caller's rights against.
    Act {
        nonce: Digest,
        action: Action,
        then: Read,
    },
    /// The log from this offset on, as it grows. A blank line is a heartbeat.
    Watch {
        nonce: Digest,
        from: u64,
    },
    Callback {
        token: String,
        key: Digest,
        report: Report,
    },
}

/// A retry key names one object for good. Once the task there no longer stands for the key, that
/// object says which other one does.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Place {
    /// `spent` is a successor that the edge has found to be no use either.
    First {
        spent: Option<TaskId>,
    },
    Successor,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Action {
    Answer(Box<Submission>),
    Cancel { key: Digest },
    Delete,
    SetWebhook(Webhook),
    DeleteWebhook(String),
}

#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Read {
    #[serde(skip_serializing_if = "is_default")]
    pub log: Log,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub hold: Option<Hold>,
    /// Asks that the task not change for this long.
    #[serde(skip_serializing_if = "is_default")]
    pub lease: Millis,
    #[serde(skip_serializing_if = "is_default")]
    pub webhooks: bool,
}

impl Read {
    pub fn with(log: Log) -> Self {
        Self { log, ..Self::default() }
    }
}

/// When the reply is to carry the log.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Log {
    #[default]
    Never,
    Always,
    AtRest,
    /// The edge has this revision already.
    Unless(Revision),
    /// If it is no longer than this.
    UpTo(u64),
}

/// Holds the reply back until something happens, or for `span` at most.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Hold {
    pub until: Until,
    pub span: Millis,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Until {
    Rest,
    Leaves(Revision),
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum TaskReply {
    Task(Summary),
    Moved(TaskId),
    /// This successor no longer stands for the retry key.
    Spent,
    Refused(Error),
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Summary {
    pub id: TaskId,
    pub revision: Revision,
    pub agent: String,
    pub caller: Digest,
    pub context: Digest,
    pub state: State,
    pub created_at: Millis,
    /// How many bytes of log follow.
    #[serde(default, skip_serializing_if = "is_default")]
    pub log: u64,
    /// How long the edge may answer from this, counted from when it sent the call.
    #[serde(default, skip_serializing_if = "is_default")]
    pub good_for: Millis,
    /// How much of the round trip the object spent waiting for a change to pass.
    #[serde(default, skip_serializing_if = "is_default")]
    pub waited: Millis,
    #[serde(default, skip_serializing_if = "is_default")]
    pub replayed: bool,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub webhooks: Vec<Webhook>,
}

impl Summary {
    pub fn of(task: &Task) -> Self {
        Self {
            id: task.id,
            revision: task.revision(),
            agent: task.agent.clone(),
            caller: task.caller.key(),
            context: task.context,
            state: task.state,
            created_at: task.created_at,
            log: 0,
            good_for: 0,
            waited: 0,
            replayed: false,
            webhooks: Vec::new(),
        }
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum IndexCall {
    Put(Row),
    Remove {
        id: TaskId,
        nonce: Digest,
    },
    /// Puts the row, and lists what the same caller and agent had in its context before it, newest first.
    Join {
        row: Row,
        limit: u32,
    },
    List {
        filter: Filter,
        after: Option<Position>,
        limit: u32,
    },
}

impl IndexCall {
    /// What brings the index up to date with this task.
    pub fn update(task: &Task) -> Self {
        if task.is_visible() { Self::Put(Row::of(task)) } else { Self::Remove { id: task.id, nonce: task.nonce } }
    }
}

/// All that the index knows of a task. It holds no content.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Row {
    pub id: TaskId,
    pub nonce: Digest,
    pub created_at: Millis,
    pub version: Seq,
    pub agent: String,
    pub caller: Digest,
    pub context: Digest,
    pub state: State,
    pub status_at: Millis,
}

impl Row {
    pub fn of(task: &Task) -> Self {
        Self {
            id: task.id,
            nonce: task.nonce,
            created_at: task.created_at,
            version: task.index_version(),
            agent: task.agent.clone(),
            caller: task.caller.key(),
            context: task.context,
            state: task.state,
            status_at: task.status_at,
        }
    }
}

/// A place in a list. The id orders tasks with equal times.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Position {
    pub status_at: Millis,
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
    pub nonce: Digest,
}
