//! What users and agents say: messages and artifacts, in no dialect.

use super::{Part, Whole};
use crate::json::{Fragment, Json, Out};
use serde::{Deserialize, Serialize};
use std::iter::once;

/// Each reader of a task keeps these while it is sent them.
const MAX_DISTINCT_EXTENSIONS: usize = 20_000;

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
        Self {
            id: String::new(),
            role,
            parts,
            metadata: None,
            extensions: Vec::new(),
            reference_task_ids: Vec::new(),
        }
    }

    pub fn from_agent(text: impl Into<String>) -> Self {
        Self::new(Role::Agent, vec![Part::text(text)])
    }

    /// The text parts, one to a line.
    pub fn text(&self) -> String {
        self.parts
            .iter()
            .filter_map(Part::as_text)
            .collect::<Vec<_>>()
            .join("\n")
    }

    /// The start of [`Self::text`].
    pub fn text_start(&self, max_chars: usize) -> String {
        let texts = self.parts.iter().filter_map(Part::as_text);
        let lines = texts.flat_map(|text| once('\n').chain(text.chars()));
        lines.skip(1).take(max_chars).collect()
    }

    /// [`Self::text`] as a JSON string that copies none of it. `None` if it is empty.
    pub fn shown_text(&self) -> Option<Out<'_>> {
        let texts = self.parts.iter().filter_map(Part::as_shared_text);
        let lines = texts.flat_map(|text| [Fragment::Short("\n"), Fragment::Text(text)]);
        (!self.text_start(1).is_empty()).then(|| Out::texts(lines.skip(1)))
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
    /// It has been taken back, and only keeps its place.
    #[serde(skip)]
    pub is_withdrawn: bool,
}

impl Artifact {
    pub fn new(id: impl Into<String>, parts: Vec<Part>) -> Self {
        Self {
            id: id.into(),
            parts,
            ..Self::default()
        }
    }

    /// Adds a later chunk's parts, and whatever else that chunk says of the artifact.
    pub fn extend(&mut self, chunk: Self) {
        self.is_withdrawn = false;
        for part in chunk.parts {
            self.push(Part {
                continues: true,
                ..part
            });
        }
        self.name = chunk.name.or(self.name.take());
        self.description = chunk.description.or(self.description.take());
        self.later_metadata.extend(chunk.metadata);
        self.extensions.extend(chunk.extensions);
    }

    /// The same artifact, in which a part continues the one before it only where it can.
    pub(super) fn with_chunks_checked(mut self) -> Self {
        if self.parts.iter().any(|part| part.continues) {
            for part in std::mem::take(&mut self.parts) {
                self.push(part);
            }
        }
        // A list that was read from the log has room for four, and most have one.
        self.parts.shrink_to_fit();
        self
    }

    fn push(&mut self, mut part: Part) {
        match self.parts.last_mut() {
            Some(last) if part.continues && last.goes_on_in(&part) => last.lead_into(&mut part),
            _ => part.continues = false,
        }
        self.parts.push(part);
    }

    /// Callers see the same parts. See `lines.rs`.
    pub fn cut_long_parts(&mut self) {
        if self.parts.iter().any(Part::is_long) {
            let parts = std::mem::take(&mut self.parts);
            self.parts = parts.into_iter().flat_map(Part::into_chunks).collect();
        }
    }

    pub fn wholes(&self) -> impl Iterator<Item = Whole<'_>> + Clone {
        Whole::all_in(&self.parts)
    }

    /// The same artifact, as if it had come in one chunk.
    pub fn joined(&self) -> Self {
        Self {
            name: self.name.clone(),
            description: self.description.clone(),
            metadata: self.merged_metadata(),
            extensions: self.distinct_extensions().cloned().collect(),
            ..Self::new(&self.id, self.wholes().map(Whole::to_part).collect())
        }
    }

    /// Of each chunk that had any.
    pub fn all_metadata(&self) -> impl Iterator<Item = &Json> {
        self.metadata.iter().chain(&self.later_metadata)
    }

    pub fn merged_metadata(&self) -> Option<Json> {
        Json::merge_all(self.all_metadata())
    }

    pub fn distinct_extensions(&self) -> impl Iterator<Item = &String> {
        let mut seen = std::collections::HashSet::new();
        self.extensions.iter().filter(move |extension| {
            if seen.len() < MAX_DISTINCT_EXTENSIONS {
                seen.insert(*extension)
            } else {
                !seen.contains(extension)
            }
        })
    }
}
