//! After the ending: retention, deletion, and passing the retry key on.

use super::change::Draft;
use super::steps::Journal;
use super::{Phase, RETRY_WINDOW};
use crate::error::{Kind, Result};
use crate::model::{Event, TaskId};

impl Draft<'_> {
    pub fn start_retention(&mut self) {
        self.head.phase = Phase::Ended {
            purge_at: self.rules.retention.map(|span| self.now + span),
        };
    }

    pub fn expire_if_due(&mut self) {
        if self.head.purge_at().is_some_and(|at| at <= self.now) {
            self.head.phase = Phase::Expired;
            self.index_soon();
        }
    }

    pub fn delete(&mut self) -> Result<()> {
        if !self.head.state.has_ended() {
            return Err(self
                .head
                .refuse(Kind::WrongState, "can be deleted only once it has ended"));
        }
        self.erase();
        // Edges may hold copies for a few minutes, so a resend must not bring this id back.
        self.reserve();
        Ok(())
    }

    pub fn erase(&mut self) {
        if self.head.phase != Phase::Erased {
            self.head.phase = Phase::Erased;
            self.index_soon();
        }
        self.head.hooks.clear();
        // An agent's reason may quote the message.
        self.head.turn.last_error = None;
        self.head.turn.withheld.clear();
        self.head.timeline.0.clear();
        self.head.trouble = None;
        self.head.bytes = 0;
        self.head.journal = Journal::default();
        if self.head.cancel_owed.is_none() {
            self.head.checkpoint = None;
        }
    }

    /// The only entry that may follow an ending. No stream or webhook is told of it.
    pub fn note_retry(&mut self, retry: TaskId) -> Result<()> {
        if !matches!(self.head.phase, Phase::Ended { .. }) || self.head.retried_as.contains(&retry)
        {
            return Ok(());
        }
        // One with its steps, and one afresh.
        self.head.retried_as.insert(0, retry);
        self.head.retried_as.truncate(2);
        self.record_own(Event::Retried(retry))?;
        self.index_soon();
        Ok(())
    }

    /// Retries find the successor only through this object, so it must outlast the successor's window.
    pub fn name_successor(&mut self, successor: TaskId) {
        self.head.successor = Some(successor);
        self.reserve();
    }

    fn reserve(&mut self) {
        // The margin covers the time between this commit and the successor's own.
        self.head.reserved_until = self.now + RETRY_WINDOW + RETRY_WINDOW / 24;
    }
}
