//! What callers ask for, in no dialect.

use super::{
    CallerKey, ContextKey, Digest, Instant, Message, Revision, Seq, State, TaskId, Webhook,
};
use crate::error::{Error, Result};
use crate::json::Json;
use crate::json::read::{self, Object};
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug)]
pub struct TaskRef {
    pub id: TaskId,
    /// When given, a task in another context is not found.
    pub context_id: Option<String>,
}

impl TaskRef {
    /// What is not a UUID names no task, and no object is asked.
    pub fn parse(id: &str) -> Result<Self> {
        let id = Digest::parse(id).ok_or_else(Error::task_not_found)?;
        Ok(TaskId(id).into())
    }
}

impl From<TaskId> for TaskRef {
    fn from(id: TaskId) -> Self {
        Self {
            id,
            context_id: None,
        }
    }
}

/// A user's message, and what the body of its request said with it.
#[derive(Clone, Debug)]
pub struct Submit {
    /// Earlier conversation, which only a new task takes.
    pub history: Vec<Message>,
    pub message: Message,
    /// Agent messages that stood after it, which are history too.
    pub trailing: Vec<Message>,
    /// The task whose question this answers.
    pub task: Option<TaskRef>,
    /// The last entry of that task that the sender has seen. It then answers no later question.
    pub seen: Option<Seq>,
    pub context_id: Option<String>,
    pub metadata: Option<Json>,
    /// Chooses the agent where the route does not.
    pub skill: Option<String>,
    pub webhook: Option<Webhook>,
    pub output_modes: Vec<String>,
}

impl Submit {
    pub fn new(message: Message) -> Self {
        Self {
            history: Vec::new(),
            message,
            trailing: Vec::new(),
            task: None,
            seen: None,
            context_id: None,
            metadata: None,
            skill: None,
            webhook: None,
            output_modes: Vec::new(),
        }
    }

    pub fn messages(&self) -> impl Iterator<Item = &Message> {
        self.history
            .iter()
            .chain([&self.message])
            .chain(&self.trailing)
    }
}

/// The revisions of a task that a poller has already.
#[derive(Clone, Debug)]
pub enum Known {
    Any,
    These(Vec<Revision>),
}

impl Known {
    pub fn includes(&self, revision: Revision) -> bool {
        match self {
            Self::Any => true,
            Self::These(revisions) => revisions.contains(&revision),
        }
    }
}

#[derive(Debug)]
pub struct ListQuery {
    pub filter: Filter,
    pub size: u32,
    pub cursor: Option<Cursor>,
}

impl ListQuery {
    /// The size of a page, from the field that the dialect has for it.
    pub fn size(fields: &Object<'_>, name: &str) -> Result<u32> {
        Ok(fields
            .get(name, |raw| read::count_within(raw, 1..=100))?
            .unwrap_or(50))
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Filter {
    /// Absent: every agent.
    pub agents: Option<Vec<String>>,
    pub states: Vec<State>,
    pub context: Option<ContextKey>,
    pub changed_since: Instant,
    /// Absent: all of the owner's.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub caller: Option<CallerKey>,
}

/// A place in a list or a stream, as an earlier reply gave it.
#[derive(Clone, Debug)]
pub struct Cursor {
    pub text: String,
    /// What the dialect calls it, for errors.
    pub name: &'static str,
}

impl Cursor {
    pub fn read(fields: &Object<'_>, name: &'static str) -> Result<Option<Self>> {
        Ok(fields.text(name)?.map(|text| Self { text, name }))
    }

    pub fn foreign(&self) -> Error {
        Error::invalid("did not come from this list").at(self.name)
    }
}
