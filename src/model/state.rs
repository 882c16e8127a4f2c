//! Where a task stands.

use super::{Artifact, Instant, Message, Tokens, is_default};
use serde::{Deserialize, Serialize};
use std::rc::Rc;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum State {
    #[default]
    Submitted,
    Working,
    InputRequired,
    AuthRequired,
    Completed,
    Failed,
    Canceled,
    Rejected,
}

impl State {
    pub const ALL: [Self; 8] = [
        Self::Submitted,
        Self::Working,
        Self::InputRequired,
        Self::AuthRequired,
        Self::Completed,
        Self::Failed,
        Self::Canceled,
        Self::Rejected,
    ];

    pub fn name(self) -> &'static str {
        match self {
            Self::Submitted => "submitted",
            Self::Working => "working",
            Self::InputRequired => "input-required",
            Self::AuthRequired => "auth-required",
            Self::Completed => "completed",
            Self::Failed => "failed",
            Self::Canceled => "canceled",
            Self::Rejected => "rejected",
        }
    }

    pub fn has_ended(self) -> bool {
        matches!(
            self,
            Self::Completed | Self::Failed | Self::Canceled | Self::Rejected
        )
    }

    /// Ended, or waiting for the caller: the turn is over.
    pub fn is_at_rest(self) -> bool {
        !matches!(self, Self::Submitted | Self::Working)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
pub enum FailureCode {
    AgentError,
    AgentUnavailable,
    InvalidAgentResponse,
    AnswerCutShort,
    DeadlineExceeded,
    InputTimeout,
    QueueTimeout,
    TaskTooLarge,
    StepInterrupted,
    Rejected,
}

impl FailureCode {
    pub const ALL: [Self; 10] = [
        Self::AgentError,
        Self::AgentUnavailable,
        Self::InvalidAgentResponse,
        Self::AnswerCutShort,
        Self::DeadlineExceeded,
        Self::InputTimeout,
        Self::QueueTimeout,
        Self::TaskTooLarge,
        Self::StepInterrupted,
        Self::Rejected,
    ];

    pub fn name(self) -> &'static str {
        match self {
            Self::AgentError => "AGENT_ERROR",
            Self::AgentUnavailable => "AGENT_UNAVAILABLE",
            Self::InvalidAgentResponse => "INVALID_AGENT_RESPONSE",
            Self::AnswerCutShort => "ANSWER_CUT_SHORT",
            Self::DeadlineExceeded => "DEADLINE_EXCEEDED",
            Self::InputTimeout => "INPUT_TIMEOUT",
            Self::QueueTimeout => "QUEUE_TIMEOUT",
            Self::TaskTooLarge => "TASK_TOO_LARGE",
            Self::StepInterrupted => "STEP_INTERRUPTED",
            Self::Rejected => "REJECTED",
        }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Status {
    pub state: State,
    pub at: Instant,
    /// A progress note, a question, a closing message, or why the task failed.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub message: Option<Rc<Message>>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub failure: Option<FailureCode>,
    /// Present once a call of this turn has failed.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub attempts: Option<Attempts>,
    /// The message only says again, in one piece, what the artifacts hold. No Task shows it.
    #[serde(default, skip_serializing_if = "is_default")]
    pub recaps: bool,
    /// The artifacts that a question was made of, if the agent gave it no message.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub sources: Vec<Source>,
    /// It differs from the status before it at most in `attempts`, so no list or webhook is told.
    #[serde(default, skip_serializing_if = "is_default")]
    pub repeats: bool,
    /// The task was not working before. Pruning keeps it, so the log gives the right state as of any entry.
    #[serde(default, skip_serializing_if = "is_default")]
    pub begins_work: bool,
    /// With a question or an ending: the task's so far.
    #[serde(default, skip_serializing_if = "is_default")]
    pub tokens: Tokens,
}

impl Status {
    pub fn new(state: State, at: Instant) -> Self {
        Self {
            state,
            at,
            ..Self::default()
        }
    }

    /// Whether any message is this server's own, on what the task waits for.
    pub fn is_wait(&self) -> bool {
        self.state == State::Submitted || (self.state == State::Working && self.attempts.is_some())
    }

    /// The message, if it belongs in the task's history.
    pub fn spoken(&self) -> Option<&Rc<Message>> {
        if self.state.is_at_rest() {
            self.message.as_ref()
        } else {
            None
        }
    }
}

/// An artifact whose parts have become the next parts of a question.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Source {
    /// With no parts.
    pub artifact: Artifact,
    pub parts: usize,
}

/// How often the agent has been tried for the current turn.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Attempts {
    pub count: u32,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub last_error: Option<String>,
}

impl Attempts {
    pub const FIRST: Self = Self {
        count: 1,
        last_error: None,
    };
}
