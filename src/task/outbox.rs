//! What a task still owes its owner's index and its agent.

use super::change::Draft;
use super::retry::Retry;
use super::{Phase, Task};
use crate::model::time::{HOUR, MINUTE};
use crate::model::{Millis, Seq};

/// A short task passes through three states in this time, and the index is written once.
const INDEX_DELAY: Millis = 250;
/// With the backoff, this is about five hours of trying.
const MAX_RECALLS: u32 = 16;

impl Task {
    /// Grows with every change that the index must hear of. Removal is the last.
    pub fn index_version(&self) -> Seq {
        if self.is_visible() {
            self.status_seq
        } else {
            Seq::MAX
        }
    }
}

impl Draft<'_> {
    pub fn index_soon(&mut self) {
        let busy = self.task.phase == Phase::Running || self.task.run_is_due(self.now);
        let due = self.now
            + if busy && !self.task.state.is_at_rest() {
                INDEX_DELAY
            } else {
                0
            };
        let pending = self.task.index.get_or_insert(Retry::at(due));
        if pending.failures == 0 {
            pending.due = pending.due.min(due);
        }
    }

    pub fn indexed(&mut self, version: Seq, ok: bool) {
        let Some(pending) = self.task.index.take() else {
            return;
        };
        if !ok {
            self.task.index = Some(pending.failed(self.task.nonce, MINUTE, self.now));
        } else if version != self.task.index_version() {
            self.index_soon();
        }
    }

    pub fn recalled(&mut self, ok: bool) {
        let pending = self
            .task
            .recall
            .filter(|pending| !ok && pending.failures < MAX_RECALLS);
        self.task.recall = pending.map(|pending| pending.failed(self.task.nonce, HOUR, self.now));
        if self.task.phase == Phase::Erased {
            self.erase();
        }
    }
}
