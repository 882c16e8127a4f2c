//! What an agent tells its task.

use super::{Chunk, FailureCode, Message, Millis, State};
use crate::json::Json;
use serde::{Deserialize, Serialize};

/// Updates and how the run ended, if it did. A report is stored in one commit.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Report {
    pub updates: Vec<Update>,
    pub outcome: Option<Outcome>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Update {
    Progress(Option<Message>),
    Chunk(Chunk),
    /// A small note to the agent's own next run.
    Checkpoint(Json),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Outcome {
    /// The turn is over: the task has ended, or waits for the caller.
    Rest(State, Option<Message>),
    /// Run again after this long. The object sleeps meanwhile.
    Sleep(Millis),
    /// The agent works on by itself, and will call back.
    Detach,
    Fault(Fault),
}

impl Outcome {
    pub const COMPLETED: Self = Self::Rest(State::Completed, None);
}

/// Why an attempt went wrong. The caller reads the message, so it holds no address or secret.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Fault {
    pub code: FailureCode,
    pub message: String,
    /// The least wait before another attempt, if one could help.
    pub retry_after: Option<Millis>,
}

impl Fault {
    pub fn lasting(code: FailureCode, message: impl Into<String>) -> Self {
        Self { code, message: message.into(), retry_after: None }
    }

    pub fn passing(message: impl Into<String>) -> Self {
        Self::lasting(FailureCode::AgentUnavailable, message).retried()
    }

    /// The same fault, as one that another attempt may get past.
    pub fn retried(self) -> Self {
        Self { retry_after: self.retry_after.or(Some(0)), ..self }
    }

    /// The message's first sentence, for the log. Whatever quotes the agent comes after it.
    pub fn cause(&self) -> &str {
        self.message.split(". ").next().unwrap_or_default()
    }

    pub fn too_large() -> Self {
        Self::lasting(FailureCode::TaskTooLarge, "The agent's output would take the task past 16 MiB.")
    }
}

/// A reply that could not be decoded.
impl From<crate::error::Error> for Fault {
    fn from(error: crate::error::Error) -> Self {
        Self::lasting(FailureCode::InvalidAgentResponse, format!("The agent's reply is not valid. {error}"))
    }
}
