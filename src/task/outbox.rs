//! What a task still owes its owner's index and its agent.

use super::change::Draft;
use super::retry::Retry;
use super::{Head, Phase};
use crate::model::time::{HOUR, MINUTE};
use crate::model::{Instant, Seq, Span, State};

/// A short task passes through three states in this time, and the index is written once.
const INDEX_DELAY: Span = Span::millis(250);
/// Telling the index would wake a turn that waits in a queue. This is as long as a list may be behind.
const INDEX_DELAY_IN_QUEUE: Span = Span::millis(800);
/// With the backoff, this is about five hours of trying.
const MAX_CANCEL_TRIES: u32 = 16;
/// No call is still on its way this long after it was made.
const LONGEST_DELAY: Span = HOUR;

impl Head {
    /// Grows with every change that the index must hear of. Removal is the last.
    pub fn index_version(&self) -> Seq {
        match self.phase {
            Phase::Expired => Seq::MAX - 1,
            Phase::Erased => Seq::MAX,
            Phase::Ended { .. } => self.seq,
            _ => self.status_seq,
        }
    }

    pub fn owes_index(&self) -> bool {
        self.index.is_some()
    }

    /// Whether it waits for an agent that is away.
    pub fn is_stalled(&self) -> bool {
        self.state == State::Working && self.turn.away_since.is_some()
    }

    pub fn is_counted(&self) -> bool {
        self.counted_at.is_some()
    }

    /// The index has counted the ending, and will never be told of it again, not even by a late call.
    pub fn is_settled(&self, now: Instant) -> bool {
        self.counted_at.is_some_and(|at| at + LONGEST_DELAY <= now)
    }
}

impl Draft<'_> {
    pub fn index_soon(&mut self) {
        let due = self.now + self.index_delay();
        let pending = self.head.index.get_or_insert(Retry::at(due));
        if pending.failures == 0 {
            pending.due = pending.due.min(due);
        }
    }

    fn index_delay(&self) -> Span {
        if self.head.state.is_at_rest() {
            Span::ZERO
        } else if !self.head.is_let_through() {
            INDEX_DELAY_IN_QUEUE
        } else if self.head.phase == Phase::Running || self.head.run_is_due(self.now) {
            INDEX_DELAY
        } else {
            Span::ZERO
        }
    }

    pub fn on_indexed(&mut self, version: Seq, ok: bool) {
        let Some(pending) = self.head.index.take() else {
            return;
        };
        if !ok {
            self.head.index = Some(pending.failed(self.head.nonce, MINUTE, self.now));
        } else if version != self.head.index_version() {
            self.index_soon();
        } else {
            self.head.trouble = None;
            if self.head.state.has_ended() {
                self.head.counted_at.get_or_insert(self.now);
                self.head.blame = None;
            }
        }
    }

    pub fn on_cancel_sent(&mut self, ok: bool) {
        if ok {
            self.on_job_stopped();
        }
        if let Some(pending) = self.head.cancel_owed.take()
            && !ok
            && pending.failures < MAX_CANCEL_TRIES
        {
            self.head.cancel_owed = Some(pending.failed(self.head.nonce, HOUR, self.now));
        }
        // The checkpoint was kept only to address the cancel.
        if self.head.phase == Phase::Erased {
            self.erase();
        }
    }
}
