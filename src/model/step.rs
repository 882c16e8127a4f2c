//! A finished step of an agent's function, as its task's journal has it.

use super::{Instant, Message, Nonce, Span, TurnKey, is_default};
use crate::json::{Json, Text};
use serde::{Deserialize, Deserializer, Serialize};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Step {
    /// No other step of its function has it.
    pub name: String,
    #[serde(
        default,
        skip_serializing_if = "Option::is_none",
        deserialize_with = "also_null"
    )]
    pub result: Option<Json>,
    /// What it wrote of the answer.
    #[serde(default, skip_serializing_if = "is_default")]
    pub text: Text,
    /// The result of a step that asked the caller.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub answer: Option<Message>,
    /// When it was stored. The epoch for a question or a sleep.
    #[serde(default, skip_serializing_if = "is_default")]
    pub at: Instant,
    /// How long its work took, if its agent has said.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub length: Option<Span>,
}

impl Step {
    pub fn named(name: impl Into<String>) -> Self {
        Self {
            name: name.into(),
            ..Self::default()
        }
    }

    pub fn weight(&self) -> usize {
        self.name.len()
            + self.result.as_ref().map_or(0, |result| result.text().len())
            + self.text.len()
            + self.answer.as_ref().map_or(0, Message::weight)
    }
}

fn also_null<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<Json>, D::Error> {
    Json::deserialize(deserializer).map(Some)
}

/// What a task that is run again takes over from the one that failed.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Inheritance {
    /// The failed task's. Its steps may have the URLs of files that it holds.
    pub nonce: Nonce,
    pub key: TurnKey,
    pub steps: u32,
    /// As the journal has them, since many short steps would take far more memory decoded.
    pub lines: Text,
}
