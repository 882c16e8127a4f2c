//! An agent that works on by itself must be heard from, or its job is taken to have died.

use super::change::Draft;
use super::{Head, Phase};
use crate::error::Result;
use crate::model::{Fault, Instant};

impl Head {
    pub(super) fn heartbeat_due(&self) -> Option<Instant> {
        if self.phase != Phase::Detached {
            return None;
        }
        self.turn.silent_at
    }
}

impl Draft<'_> {
    pub fn expect_heartbeat(&mut self) {
        self.head.turn.silent_at = self.policy().heartbeat.map(|span| self.now + span);
    }

    pub fn on_silence(&mut self) -> Result<()> {
        self.head.turn.silent_at = None;
        // The setting may be gone by now.
        let Some(span) = self.policy().heartbeat else {
            return Ok(());
        };
        let fault = Fault::passing(format!(
            "The agent took the turn, and then sent no heartbeat or update for {} s.",
            span.as_millis() as f64 / 1000.0
        ));
        self.on_good_settings();
        self.on_fault(fault)
    }
}
