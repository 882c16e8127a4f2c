//! What a caller can ask for. Every dialect decodes to this, and one service executes it.

use super::{ContextKey, Digest, Instant, Message, State, TaskId, Webhook};
use crate::error::{Error, Result};
use crate::json::Json;
use serde::{Deserialize, Serialize};

#[derive(Debug)]
pub enum Operation {
    Send(Box<Submit>),
    Get(TaskRef),
    Cancel(TaskRef),
    Subscribe(TaskRef),
    Delete(TaskRef),
    List(ListQuery),
    SetWebhook(TaskRef, Webhook),
    /// With no id, the task's default webhook.
    GetWebhook(TaskRef, Option<String>),
    ListWebhooks(TaskRef, Paging),
    DeleteWebhook(TaskRef, String),
    ExtendedCard,
}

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
        Ok(Self {
            id: TaskId(id),
            context_id: None,
        })
    }
}

#[derive(Debug)]
pub struct Submit {
    /// Earlier conversation, which only a new task takes.
    pub history: Vec<Message>,
    pub message: Message,
    /// Agent messages that stood after it, which are history too.
    pub trailing: Vec<Message>,
    /// The task whose question this answers.
    pub task: Option<TaskRef>,
    pub context_id: Option<String>,
    pub metadata: Option<Json>,
    /// Chooses the agent where the route does not.
    pub skill: Option<String>,
    pub webhook: Option<Webhook>,
    pub output_modes: Vec<String>,
    pub mode: SendMode,
}

impl Submit {
    pub fn new(message: Message, mode: SendMode) -> Self {
        Self {
            history: Vec::new(),
            message,
            trailing: Vec::new(),
            task: None,
            context_id: None,
            metadata: None,
            skill: None,
            webhook: None,
            output_modes: Vec::new(),
            mode,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SendMode {
    /// Only confirm that the message is stored.
    Acknowledge,
    /// Show the task as it is now.
    Immediate,
    Blocking,
    Stream,
}

#[derive(Debug)]
pub struct ListQuery {
    pub filter: Filter,
    pub paging: Paging,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Filter {
    /// Absent: every agent.
    pub agents: Option<Vec<String>>,
    pub states: Vec<State>,
    pub context: Option<ContextKey>,
    pub changed_since: Instant,
}

#[derive(Debug)]
pub struct Paging {
    pub size: u32,
    pub cursor: Option<String>,
    /// What the dialect calls the cursor, for errors.
    pub cursor_name: &'static str,
}

impl Paging {
    pub fn foreign_cursor(&self) -> Error {
        Error::invalid("did not come from this list").at(self.cursor_name)
    }
}
