//! Our copy of the task's output, with which the upstream's is compared. While a stream only appends,
//! nothing is compared, and a large copy is put away.

use super::Mirror;
use crate::error::Result;
use crate::model::{Chunk, Update};
use crate::room::UNCOUNTED_BYTES;

/// A stream that only appends may still need one, for its first chunk.
const FEW_FETCHES: u32 = 2;

impl Mirror<'_> {
    pub(super) fn add_output(&mut self, chunk: &Chunk) {
        self.artifact_ids.insert(&chunk.artifact.id);
        if self.run.content_is_away() {
            return;
        }
        let replaced = self.run.content.weight_replaced_by(chunk);
        self.weight = (self.weight + chunk.weight()).saturating_sub(replaced);
        self.run.content.add_chunk(chunk.clone());
    }

    pub fn has_artifact(&self, id: &str) -> bool {
        self.artifact_ids.contains(id)
    }

    /// Whether the copy can stay without keeping another task waiting.
    pub fn has_room_for_output(&self) -> bool {
        self.run.shelf.room.try_resize_as_spare(self.weight)
    }

    /// Each time costs a commit and a reading of the whole log, so the copy had better stay.
    pub fn is_output_often_fetched(&self) -> bool {
        self.fetches > FEW_FETCHES
    }

    /// For a copy that stays whether or not there is room.
    pub fn keep_output(&self) {
        self.run.shelf.room.resize(self.weight);
    }

    pub fn put_output_away_if_large(&mut self) {
        // What has not been handed to the task could not be read back.
        if self.weight > UNCOUNTED_BYTES && self.updates.is_empty() {
            self.run.put_content_away();
            self.weight = 0;
        }
    }

    pub async fn fetch_output(&mut self) -> Result<()> {
        if !self.run.content_is_away() {
            return Ok(());
        }
        self.run.fetch_content().await?;
        self.fetches += 1;
        self.weight = self.run.shelf.room.bytes();
        for update in &self.updates {
            if let Update::Chunk(chunk) = update {
                self.run.content.add_chunk(chunk.clone());
            }
        }
        Ok(())
    }

    /// What it keeps of the stream besides.
    pub fn kept_bytes(&self) -> usize {
        self.words.bytes() + self.artifact_ids.bytes()
    }
}
