//! What is stored about the upstream's task. It is our task's checkpoint.

use crate::agent::a2a::upstream::Address;
use crate::error::Result;
use crate::json::{self, Json};
use crate::model::{Digest, Instant, Message, Turn, Update, is_default};
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Link {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub task_id: Option<String>,
    /// The upstream may have chosen its own.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub context_id: Option<String>,
    /// The last of our turns whose message it is known to have, and since when.
    pub turn: u32,
    pub since: Instant,
    /// The last status that was passed on.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub seen: Option<Digest>,
    /// Counted apart from attempts, which each successful send resets.
    pub losses: u32,
    /// This turn's stream was followed to its final status, so our artifacts are as new as any.
    #[serde(skip_serializing_if = "is_default")]
    pub is_streamed: bool,
    /// What the stream said outside its artifacts and its final status. The upstream's task may not keep it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub last_words: Option<Message>,
    /// The message of the stream's final status, likewise.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub closing: Option<Message>,
    /// The start of the last thing said that may not be a whole answer, such as a progress note.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub note: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub unchecked: Option<Unchecked>,
}

/// How a reply ended, where only a look at the upstream's task can tell whether it was the whole answer.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Unchecked {
    /// It said that the task had completed.
    Completion,
    /// It had only Messages. The SDKs put a task's id in one whether or not they go on to make that task.
    Messages,
}

impl Link {
    pub fn of(turn: &Turn) -> Result<Self> {
        match &turn.checkpoint {
            Some(note) => json::load(note.text().as_bytes()),
            None => Ok(Self::default()),
        }
    }

    pub fn address(&self) -> Address {
        Address {
            task_id: self.task_id.clone(),
            context_id: self.context_id.clone(),
        }
    }

    pub fn to_update(&self) -> Result<Update> {
        Json::of_value(self).map(Update::Checkpoint)
    }
}
