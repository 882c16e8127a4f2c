//! The artifacts that a stream has begun. If it breaks, they must not stand beside the next attempt's
//! answer, so their ids are the task's checkpoint. What callbacks have sent is not among them: each
//! of those was confirmed to the agent, and stays.

use crate::agent::Run;
use crate::error::Result;
use crate::json::{self, Json};
use crate::model::{Artifact, Chunk, Update};
use serde::{Deserialize, Serialize};
use std::collections::HashSet;

/// The checkpoint is rewritten with every commit.
const MAX_LISTED_BYTES: usize = 16 * 1024;

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Draft {
    turn: u32,
    ids: Vec<String>,
    /// Those of earlier turns and of callbacks.
    #[serde(skip)]
    settled: HashSet<String>,
    #[serde(skip)]
    begun: HashSet<String>,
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
        draft.settled = run
            .content
            .artifacts
            .iter()
            .map(|artifact| artifact.id.clone())
            .collect();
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

    pub fn has_begun(&self, id: &str) -> bool {
        self.begun.contains(id)
    }

    pub fn count(&self) -> usize {
        self.begun.len()
    }

    /// The checkpoint to store with a chunk of this artifact, if it needs one.
    pub fn begin(&mut self, id: &str) -> Result<Option<Update>> {
        if !self.begun.insert(id.to_owned()) || self.settled.contains(id) {
            return Ok(None);
        }
        if self.ids.iter().map(String::len).sum::<usize>() + id.len() > MAX_LISTED_BYTES {
            return Ok(None);
        }
        self.ids.push(id.to_owned());
        self.to_update().map(Some)
    }

    fn to_update(&self) -> Result<Update> {
        Json::of_value(self).map(Update::Checkpoint)
    }
}
