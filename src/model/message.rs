//! What users and agents say: parts, messages and artifacts, in no dialect.

use super::is_default;
use crate::json::Json;
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Content {
    Text(String),
    Data(Json),
    /// A file's bytes, in standard padded base64.
    Bytes(String),
    Url(String),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Part {
    pub content: Content,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub media_type: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub filename: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub metadata: Option<Json>,
    /// A later chunk of the text part before it, not a text of its own.
    #[serde(default, skip_serializing_if = "is_default")]
    pub continues: bool,
}

impl Part {
    pub fn new(content: Content) -> Self {
        Self { content, media_type: None, filename: None, metadata: None, continues: false }
    }

    pub fn text(text: impl Into<String>) -> Self {
        Self::new(Content::Text(text.into()))
    }

    pub fn as_text(&self) -> Option<&str> {
        match &self.content {
            Content::Text(text) => Some(text),
            _ => None,
        }
    }

    pub fn payload(&self) -> &str {
        match &self.content {
            Content::Text(text) | Content::Bytes(text) | Content::Url(text) => text,
            Content::Data(json) => json.text(),
        }
    }

    /// The media type in lower case, with no parameters.
    pub fn mode(&self) -> String {
        let given = self.media_type.as_deref().and_then(|given| given.split(';').next());
        let default = match self.content {
            Content::Text(_) => "text/plain",
            Content::Data(_) => "application/json",
            Content::Bytes(_) | Content::Url(_) => "application/octet-stream",
        };
        given.unwrap_or(default).trim().to_ascii_lowercase()
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Role {
    User,
    Agent,
}

/// A message's task and context are those of the task that holds it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Message {
    /// Empty until the task records it, where the sender gave none.
    pub id: String,
    pub role: Role,
    pub parts: Vec<Part>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub metadata: Option<Json>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub extensions: Vec<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub reference_task_ids: Vec<String>,
}

impl Message {
    pub fn new(role: Role, parts: Vec<Part>) -> Self {
        Self { id: String::new(), role, parts, metadata: None, extensions: Vec::new(), reference_task_ids: Vec::new() }
    }

    pub fn from_agent(text: impl Into<String>) -> Self {
        Self::new(Role::Agent, vec![Part::text(text)])
    }

    /// The text parts, one to a line.
    pub fn text(&self) -> String {
        self.parts.iter().filter_map(Part::as_text).collect::<Vec<_>>().join("\n")
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Artifact {
    pub id: String,
    pub parts: Vec<Part>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub name: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub description: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub metadata: Option<Json>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub extensions: Vec<String>,
    /// From later chunks. Merging each as it came would take quadratic time.
    #[serde(skip)]
    pub later_metadata: Vec<Json>,
}

impl Artifact {
    pub fn new(id: impl Into<String>, parts: Vec<Part>) -> Self {
        Self { id: id.into(), parts, ..Self::default() }
    }

    /// Adds a later chunk's parts, and whatever else that chunk says of the artifact.
    pub fn extend(&mut self, chunk: Self) {
        self.parts.extend(chunk.parts.into_iter().map(|part| Part { continues: true, ..part }));
        self.name = chunk.name.or(self.name.take());
        self.description = chunk.description.or(self.description.take());
        self.later_metadata.extend(chunk.metadata);
        self.extensions.extend(chunk.extensions);
    }

    pub fn merged_metadata(&self) -> Option<Json> {
        let Some(last) = self.later_metadata.last() else { return self.metadata.clone() };
        Some(Json::merge(self.metadata.iter().chain(&self.later_metadata)).unwrap_or_else(|_| last.clone()))
    }

    pub fn distinct_extensions(&self) -> impl Iterator<Item = &String> {
        let mut seen = std::collections::HashSet::new();
        self.extensions.iter().filter(move |extension| seen.insert(*extension))
    }
}
