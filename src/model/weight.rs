//! About how much memory a task's content takes once it has been read and written out for a caller.
//! Many tiny parts take several times their length in the log.

use super::{Artifact, Chunk, Event, Message, Outcome, Part, Submit, Task, Update};
use crate::json::{Json, escaped_length};

/// The most that a task may weigh, besides its limit in bytes.
pub const MAX_TASK_WEIGHT: u64 = 24 * 1024 * 1024;

const PART_BYTES: usize = 96;
/// A2A shows each message with its task's ids.
const MESSAGE_BYTES: usize = 512;
const ARTIFACT_BYTES: usize = 256;
const STRING_BYTES: usize = 32;

impl Event {
    pub fn weight(&self) -> usize {
        match self {
            Self::Opened(opening) => {
                let messages: usize = opening.messages.iter().map(Message::weight).sum();
                messages
                    + of_json(&opening.metadata)
                    + opening.context_id.len()
                    + of_strings(opening.skill.as_slice())
            }
            Self::Answered {
                message, metadata, ..
            } => message.weight() + of_json(metadata),
            Self::Status(status) => {
                let sources = status.sources.iter().map(|source| source.artifact.weight());
                status.message.as_deref().map_or(0, Message::weight) + sources.sum::<usize>()
            }
            Self::Chunk(chunk) => chunk.weight(),
            Self::Retried(_) => 0,
        }
    }
}

impl Update {
    pub fn weight(&self) -> usize {
        match self {
            Self::Chunk(chunk) => chunk.weight(),
            Self::Progress(Some(note)) => note.weight(),
            Self::Step(step) => step.weight(),
            Self::Once(name) | Self::Wait(name) => name.len(),
            Self::Metered(counts) => counts
                .keys()
                .map(|name| 2 * STRING_BYTES + name.len())
                .sum(),
            Self::Progress(None) | Self::Checkpoint(_) | Self::Spent(_) => 0,
        }
    }
}

impl Outcome {
    pub fn weight(&self) -> usize {
        match self {
            Self::Rest(_, Some(message)) => message.weight(),
            _ => 0,
        }
    }
}

impl Part {
    pub fn weight(&self) -> usize {
        PART_BYTES
            + self.payload().len()
            + of_json(&self.metadata)
            + of_strings(self.filename.as_slice())
            + of_strings(self.media_type.as_slice())
    }
}

impl Chunk {
    pub fn weight(&self) -> usize {
        let artifact = if self.append {
            self.artifact.added_weight()
        } else {
            self.artifact.weight()
        };
        artifact + of_json(&self.metadata)
    }
}

impl Task {
    /// Of all but a progress note.
    pub fn weight(&self) -> usize {
        let said: usize = self.history.iter().map(|message| message.weight()).sum();
        let made: usize = self.artifacts.iter().map(Artifact::weight).sum();
        said + made + of_json(&self.metadata) + self.context_id.len()
    }

    /// Of the artifact that this chunk would take the place of.
    pub fn weight_replaced_by(&self, chunk: &Chunk) -> usize {
        match self.artifact(&chunk.artifact.id) {
            Some(replaced) if !chunk.append => replaced.weight(),
            _ => 0,
        }
    }
}

impl Submit {
    pub fn weight(&self) -> usize {
        self.messages().map(Message::weight).sum::<usize>()
            + of_json(&self.metadata)
            + of_strings(self.context_id.as_slice())
    }
}

impl Message {
    pub fn weight(&self) -> usize {
        MESSAGE_BYTES
            + self.id.len()
            + of_parts(&self.parts)
            + of_json(&self.metadata)
            + of_strings(&self.extensions)
            + of_strings(&self.reference_task_ids)
    }
}

impl Artifact {
    pub fn weight(&self) -> usize {
        let later = self
            .later_metadata
            .iter()
            .map(|json| STRING_BYTES + json.text().len());
        ARTIFACT_BYTES + 2 * self.id.len() + self.added_weight() + later.sum::<usize>()
    }

    /// As a later chunk of an artifact.
    fn added_weight(&self) -> usize {
        of_parts(&self.parts)
            + of_json(&self.metadata)
            + of_strings(self.name.as_slice())
            + of_strings(self.description.as_slice())
            + of_strings(&self.extensions)
    }
}

fn of_parts(parts: &[Part]) -> usize {
    parts.iter().map(Part::weight).sum()
}

fn of_json(json: &Option<Json>) -> usize {
    json.as_ref()
        .map_or(0, |json| STRING_BYTES + json.text().len())
}

/// Unlike content, these are copied into each rendering, with their escapes.
fn of_strings(strings: &[String]) -> usize {
    strings
        .iter()
        .map(|string| STRING_BYTES + escaped_length(string))
        .sum()
}
