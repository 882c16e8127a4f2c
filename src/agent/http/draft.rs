//! The artifacts that a stream has begun. If it breaks, they must not stand beside the next attempt's
//! answer, so their ids are the task's checkpoint. What callbacks have sent is not among them: each
//! of those was confirmed to the agent, and stays.

use crate::agent::Run;
use crate::agent::artifact_ids::ArtifactIds;
use crate::error::Result;
use crate::json::{self, Json};
use crate::model::{Artifact, Chunk, Update};
use serde::{Deserialize, Serialize};

/// The checkpoint is rewritten with every commit.
const MAX_LISTED_BYTES: usize = 16 * 1024;

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Draft {
    turn: u32,
    ids: Vec<String>,
    /// Those of earlier turns and of callbacks.
    #[serde(skip)]
    settled: ArtifactIds,
    #[serde(skip)]
    begun: ArtifactIds,
    /// Of the ids that this stream has listed.
    #[serde(skip)]
    listed_bytes: usize,
    #[serde(skip)]
    has_changed: bool,
}

impl Draft {
    pub fn of(run: &Run<'_>) -> Result<Self> {
        let mut draft = match &run.task.checkpoint {
            Some(note) => json::load(note.text().as_bytes())?,
            None => Self::default(),
        };
        if draft.turn != run.task.turn.number {
            draft = Self {
                turn: run.task.turn.number,
                ..Self::default()
            };
        }
        draft.settled = ArtifactIds::of(&run.content);
        for id in &draft.ids {
            draft.settled.remove(id);
        }
        Ok(draft)
    }

    /// Empties what an earlier attempt began.
    pub fn discard(&mut self) -> Result<Vec<Update>> {
        let emptied = |id| Update::Chunk(Chunk::whole(Artifact::new(id, Vec::new())));
        let mut updates: Vec<_> = self.ids.drain(..).map(emptied).collect();
        if !updates.is_empty() {
            updates.push(self.to_update()?);
        }
        Ok(updates)
    }

    pub fn count(&self) -> usize {
        self.begun.len()
    }

    pub fn kept_bytes(&self) -> usize {
        self.settled.bytes()
            + self.begun.bytes()
            + self.ids.len() * size_of::<String>()
            + self.listed_bytes
    }

    /// Call this for each chunk, and send [`Self::checkpoint`] with it. Returns whether it is the
    /// artifact's first in this stream.
    pub fn begin(&mut self, id: &str) -> bool {
        let is_first = self.begun.insert(id);
        let is_new = is_first && !self.settled.contains(id);
        if is_new && self.listed_bytes + id.len() <= MAX_LISTED_BYTES {
            self.listed_bytes += id.len();
            self.ids.push(id.to_owned());
            self.has_changed = true;
        }
        is_first
    }

    /// `None` if the last one still holds.
    pub fn checkpoint(&mut self) -> Result<Option<Update>> {
        if !std::mem::take(&mut self.has_changed) {
            return Ok(None);
        }
        self.to_update().map(Some)
    }

    fn to_update(&self) -> Result<Update> {
        Json::of_value(self).map(Update::Checkpoint)
    }
}
