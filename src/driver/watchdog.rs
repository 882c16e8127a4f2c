//! Keeps an alarm set for as long as the task has work, though the platform does not promise that.
//!
//! The alarm is all that drives a task, and it can be lost in three ways.
//!
//! - **A crash between a commit and setting the alarm.** So the two are one transaction.
//! - **A handler that is cut off.** The platform retries it six times, and then clears the alarm
//!   without a word. So before it calls anyone, each handler sets a *watchdog* alarm. That comes due
//!   behind the running handler, since handlers never overlap. A handler that leaves in good order
//!   replaces it with the task's next deadline. If it never does, the watchdog rings as a new alarm,
//!   with retries of its own, and finds in the head that a run was interrupted.
//!   One handler may put the watchdog off for a while: the first, on the instance that made the
//!   task. That is certainly no retry, so all six are left, and the first of them sets a watchdog.
//!   A short task thus neither sets one nor clears one, which saves two rows.
//! - **The platform drops it,** as it may one that is set for now or earlier. So none is, and every
//!   request sets one again that is overdue.

use super::{Driver, Host};
use crate::error::Result;
use crate::model::{Instant, Span};
use crate::task::Head;

const WATCHDOG: Span = Span::seconds(5);
const LONGEST_WITH_NO_WATCHDOG: Span = Span::seconds(30);
/// An alarm that is this late is taken to be lost.
const OVERDUE: Span = Span::seconds(2);

impl<H: Host> Driver<H> {
    /// The alarm to set with a commit, if any. One that is no longer needed is left to ring, which is harmless.
    pub(super) fn alarm_to_commit(&self, head: &Head, before: Option<&Head>) -> Option<Instant> {
        let deadline = head.next_deadline()?;
        if self.is_in_alarm.get() || Some(deadline) == before.and_then(Head::next_deadline) {
            return None;
        }
        Some(self.in_the_future(deadline))
    }

    /// When a handler that begins now must set its watchdog.
    pub(super) fn watchdog_due(&self) -> Instant {
        self.armed.set(None);
        if self.is_new.take() {
            return self.host.now() + LONGEST_WITH_NO_WATCHDOG;
        }
        Instant::EPOCH
    }

    /// Returns when to call this again.
    pub(super) fn arm_watchdog_if(&self, due: Instant) -> Result<Instant> {
        if self.host.now() < due {
            return Ok(due);
        }
        self.arm(Some(self.host.now() + WATCHDOG))?;
        Ok(Instant::NEVER)
    }

    /// The platform clears an alarm that has rung, unless its handler has set another.
    pub(super) fn arm_on_leaving(&self, due: Option<Instant>) -> Result<()> {
        if due.is_none() && self.armed.get().is_none() {
            return Ok(());
        }
        self.arm(due)
    }

    pub(super) fn arm(&self, due: Option<Instant>) -> Result<()> {
        let at = due.map(|due| self.in_the_future(due));
        self.host.set_alarm(at)?;
        self.armed.set(at);
        Ok(())
    }

    pub(super) fn arm_if_overdue(&self, head: &Head) -> Result<()> {
        let Some(deadline) = head.next_deadline() else {
            return Ok(());
        };
        let expected = deadline.max(self.armed.get().unwrap_or(deadline));
        if !self.is_in_alarm.get() && expected + OVERDUE < self.host.now() {
            self.arm(Some(expected))?;
        }
        Ok(())
    }

    fn in_the_future(&self, due: Instant) -> Instant {
        due.max(self.host.now() + Span::millis(1))
    }
}
