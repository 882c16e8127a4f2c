//! An agent that works on by itself must be heard from, or its job is taken to have died.
//!
//! No heartbeat gets through while the server is down, so a silence uses an attempt only if the server
//! was up for as long as a job may be silent.

use super::change::Draft;
use super::jobs::FIRST_HEARTBEAT;
use super::{Head, Phase};
use crate::error::Result;
use crate::model::{Fault, Instant, Span};
use serde::{Deserialize, Serialize};

/// A timer that is this late shows that the server has not been running.
const LATE: Span = Span::seconds(1);
/// The job may have died early in the outage, and to call again is safe. So it is not awaited for long.
const LONGEST_GRACE: Span = Span::seconds(20);

/// An agent that is gone from the settings may come back with heartbeats, so its job is looked at this often.
const WHILE_GONE: Span = Span::minutes(5);

/// The time that a silence has been given beyond its own.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Grace {
    #[default]
    None,
    Whole,
    /// Too short to blame the agent after it.
    Short,
}

impl Head {
    pub(super) fn heartbeat_due(&self) -> Option<Instant> {
        if self.phase != Phase::Detached {
            return None;
        }
        self.turn.silent_at
    }
}

impl Draft<'_> {
    fn longest_silence(&self) -> Option<Span> {
        if self.head.turn.is_unheard {
            return Some(FIRST_HEARTBEAT);
        }
        match self.rules.policy {
            Some(policy) => policy.heartbeat,
            None => Some(WHILE_GONE),
        }
    }

    pub fn expect_heartbeat(&mut self) {
        self.head.turn.silent_at = self.longest_silence().map(|span| self.now + span);
        self.head.turn.grace = Grace::None;
    }

    pub fn on_silence(&mut self) -> Result<()> {
        if self.rules.policy.is_none() {
            self.expect_heartbeat();
            return Ok(());
        }
        // The setting may be gone by now.
        let (Some(due), Some(span)) = (self.head.turn.silent_at.take(), self.longest_silence())
        else {
            return Ok(());
        };
        let is_late = self.now > due + LATE;
        // An idle task is often woken in a new isolate, so a restart is an excuse only once.
        let has_restarted = due < self.rules.up_since + span && self.head.turn.grace == Grace::None;
        if is_late || has_restarted {
            let grace = if is_late {
                span.min(LONGEST_GRACE)
            } else {
                span
            };
            self.head.turn.silent_at = Some(self.now + grace);
            self.head.turn.grace = if grace < span {
                Grace::Short
            } else {
                Grace::Whole
            };
            return Ok(());
        }
        self.on_good_settings();
        if std::mem::take(&mut self.head.turn.is_unheard) {
            return self.on_job_unheard();
        }
        if self.head.turn.grace == Grace::Short {
            return self.on_fault(
                Fault::passing("Its job has not been heard from since this server was down.")
                    .waited_out(),
            );
        }
        self.head.turn.has_job = false;
        self.on_fault(Fault::passing(format!(
            "The agent took the turn, and then sent no heartbeat or update for {} s.",
            span.as_fractional_seconds()
        )))
    }
}
