//! A turn's deadline, which does not count time that is lost to a bad setting, or to a busy server.
//!
//! While a setting is bad, no callback or answer can reach the task, but a task that sleeps cannot
//! see that. So it wakes a few times before its deadline to look. When it finds the settings bad,
//! it takes them to have been so since its last look, and moves the deadline by that much.

use super::change::Draft;
use super::{Head, Phase};
use crate::error::Result;
use crate::model::time::SECOND;
use crate::model::{FailureCode, Fault, Instant, QueueKind, Span, State};

const LOOKS: u64 = 10;
const LONGEST_DEFERRAL: Span = Span::seconds(25);

impl Head {
    /// Whether the deadline has been moved to allow for this moment.
    pub fn is_postponed(&self, now: Instant) -> bool {
        now < self.turn.counted_until
    }

    pub(super) fn next_look(&self) -> Option<Instant> {
        let sleeps = matches!(
            self.phase,
            Phase::InQueue(_) | Phase::Scheduled { .. } | Phase::Detached | Phase::Waiting
        );
        if !sleeps || self.turn.look_every.is_zero() {
            return None;
        }
        Some(self.turn.counted_until + self.turn.look_every)
    }
}

impl Draft<'_> {
    pub fn set_deadline(&mut self, span: Span) {
        let turn = &mut self.head.turn;
        turn.deadline = self.now + span;
        turn.counted_until = self.now;
        turn.look_every = (span / LOOKS).max(SECOND);
    }

    pub fn on_good_settings(&mut self) {
        self.head.turn.counted_until = self.head.turn.counted_until.max(self.now);
    }

    /// Nothing has been possible since the last look, and the next is after `pause`.
    pub fn postpone(&mut self, pause: Span) {
        if self.head.state.has_ended() {
            return;
        }
        let last_good = self.head.turn.counted_until.max(self.head.status_at);
        let lost = self.now + pause - last_good;
        self.head.turn.deadline += lost;
        if let Some(silent_at) = &mut self.head.turn.silent_at {
            *silent_at += lost;
        }
        self.head.turn.counted_until = last_good + lost;
    }

    pub fn hold_up(&mut self, span: Span) {
        self.on_good_settings();
        self.postpone(span);
    }

    /// Puts off the run that is due. Each try writes rows, so a long wait has few of them.
    pub fn defer(&mut self) -> Result<()> {
        if !self.head.run_is_due(self.now) {
            return Ok(());
        }
        // A task that is working shows its agent's own note, or why the last call failed.
        if self.head.state == State::Submitted && !self.head.turn.held_up {
            self.say_while_submitted("Waiting to start: the server has many calls open.")?;
            self.head.turn.held_up = true;
        }
        let wait = self.next_wait(self.head.status_at, 2 * SECOND, LONGEST_DEFERRAL);
        self.hold_up(wait);
        self.run_after(wait);
        Ok(())
    }

    pub fn tick(&mut self) -> Result<()> {
        if self.head.state.has_ended() {
            self.expire_if_due();
            return Ok(());
        }
        if self.head.turn.deadline <= self.now {
            let fault = self.lateness();
            return self.fail(fault, None);
        }
        if self.head.heartbeat_due().is_some_and(|at| at <= self.now) {
            self.on_silence()?;
        }
        if self.head.next_look().is_some_and(|at| at <= self.now) {
            self.on_good_settings();
        }
        Ok(())
    }

    fn lateness(&self) -> Fault {
        if let Phase::InQueue(kind) = self.head.phase
            && !self.head.waits_again()
        {
            let message = match kind {
                QueueKind::Conversation => {
                    "An earlier message in this conversation did not finish in time."
                }
                QueueKind::Agent => "The agent had no free slot in time.",
            };
            return Fault::lasting(FailureCode::QueueTimeout, message);
        }
        if self.head.phase == Phase::Waiting {
            return Fault::lasting(
                FailureCode::InputTimeout,
                "No answer to the agent's question came in time.",
            );
        }
        let mut message = String::from("The agent did not finish before its deadline.");
        if let Some(cause) = &self.head.turn.last_error {
            message.push_str(" The last error was: ");
            message.push_str(cause);
        }
        Fault::lasting(FailureCode::DeadlineExceeded, message)
    }
}
