//! A closing message for an answer that came in pieces.
//!
//! Agent frameworks do not join a stream's chunks: Google's ADK keeps only the last, and Strands
//! puts a line feed between them. Both take a closing message as the answer. So when a turn whose
//! output came in pieces completes with no message, its status says that output again, whole.
//!
//! Microsoft's Agent Framework does join chunks. It puts a message that has their artifact's id in
//! their place, and any other after them, so the recap takes the id of the last artifact.

use crate::model::{Artifact, Chunk, Message, Role, Task, Whole};
use std::collections::HashMap;

/// Several times what any model writes in one answer. The recap doubles that much of the log.
const MAX_RECAP_BYTES: usize = 2 * 1024 * 1024;

/// The output of the current turn.
#[derive(Clone, Debug, Default)]
pub struct Recap {
    output: Task,
    bytes: usize,
    /// For each artifact, since one that is replaced no longer counts.
    bytes_of: HashMap<String, usize>,
    is_too_long: bool,
    in_pieces: bool,
    last_artifact: String,
}

pub(super) fn is_too_long(chunk: &Chunk) -> bool {
    payload_bytes(chunk) > MAX_RECAP_BYTES
}

fn payload_bytes(chunk: &Chunk) -> usize {
    let parts = &chunk.artifact.parts;
    parts.iter().map(|part| part.payload().len()).sum()
}

impl Recap {
    /// For a turn whose output is known to be too long, and so need not be read.
    pub fn too_long() -> Self {
        Self {
            bytes: MAX_RECAP_BYTES + 1,
            is_too_long: true,
            ..Self::default()
        }
    }

    pub fn add(&mut self, chunk: &Chunk) {
        let bytes = payload_bytes(chunk);
        let counted = self.bytes_of.entry(chunk.artifact.id.clone()).or_default();
        if !chunk.append {
            self.bytes -= std::mem::take(counted);
        }
        *counted += bytes;
        self.bytes += bytes;
        self.is_too_long |= self.bytes > MAX_RECAP_BYTES;
        if self.is_too_long {
            self.output = Task::default();
            return;
        }
        if bytes > 0 && (chunk.append || !chunk.last) {
            self.in_pieces = true;
        }
        self.last_artifact.clone_from(&chunk.artifact.id);
        self.output.add_chunk(chunk.clone());
    }

    pub(super) fn has_output(&self) -> bool {
        self.bytes > 0
    }

    /// The closing message of a turn whose agent gave none.
    pub(super) fn into_message(self) -> Option<Message> {
        let parts: Vec<_> = self.wholes().map(Whole::to_part).collect();
        if !self.in_pieces || parts.is_empty() {
            return None;
        }
        Some(Message {
            id: self.last_artifact,
            ..Message::new(Role::Agent, parts)
        })
    }

    /// An agent's own closing message is a recap too, if it only says the output again.
    pub(super) fn adopt(self, closing: &mut Message) {
        let output = self.wholes().flat_map(Whole::payloads).flat_map(str::bytes);
        let said = closing.parts.iter().flat_map(|part| part.payload().bytes());
        if !self.output.artifacts.is_empty() && output.eq(said) {
            closing.id = self.last_artifact;
        }
    }

    fn wholes(&self) -> impl Iterator<Item = Whole<'_>> {
        self.output.artifacts.iter().flat_map(Artifact::wholes)
    }
}
