//! A turn: from a user's message, through the agent's runs, to a question or an ending.

use super::change::Draft;
use super::{Head, Phase, Recap, Seat, Submission, Turn, Verdict};
use crate::error::{Error, Kind, Result};
use crate::json::Json;
use crate::model::{
    Event, FailureCode, Fault, Message, Outcome, Receipt, Report, RetryKey, Span, State, Status,
    Update,
};
use std::rc::Rc;

/// A run that keeps being cut off may be what brings the object down.
const MAX_INTERRUPTIONS: u32 = 20;
/// The checkpoint is rewritten with every commit.
const MAX_CHECKPOINT_BYTES: usize = 64 * 1024;

impl Head {
    /// Fails unless the task waits for the caller's answer.
    pub fn require_question(&self) -> Result<()> {
        if self.phase == Phase::Waiting {
            return Ok(());
        }
        let advice = if self.state.has_ended() {
            "takes no more messages"
        } else {
            "is not waiting for input"
        };
        Err(self.refuse(Kind::WrongState, advice))
    }

    /// Credentials may reach the agent by another way, and then it goes on with no message from the
    /// caller (specification, section 7.6.1).
    pub fn is_resumed_by(&self, callback: &Report) -> bool {
        self.state == State::AuthRequired && *callback != Report::default()
    }

    pub(super) fn refuse(&self, kind: Kind, advice: &str) -> Error {
        kind.because(format!("The task is {}, and {advice}.", self.state.name()))
    }
}

impl Draft<'_> {
    pub fn start_turn(
        &mut self,
        submission: Submission,
        seats: Vec<Seat>,
        event: impl FnOnce(Message, Option<Json>) -> Event,
    ) -> Result<()> {
        self.receipt = Some(submission.receipt(self.now));
        let Submission {
            message,
            metadata,
            webhook,
            trace,
            ..
        } = submission;
        if let Some(webhook) = webhook {
            self.set_webhook(webhook)?;
        }
        self.head.turn = Turn {
            number: self.head.turn.number + 1,
            trace,
            ..Turn::default()
        };
        self.set_deadline(self.policy().deadline);
        self.head.phase = Phase::Queued { until: self.now };
        self.head.seats.extend(seats);
        self.record(event(message, metadata))?;
        self.wait_in_line()
    }

    pub fn answer(&mut self, submission: Submission, seats: Vec<Seat>) -> Result<()> {
        if self.replays(submission.receipt(self.now))? {
            if let Some(webhook) = submission.webhook {
                self.set_webhook(webhook)?;
            }
            return Ok(());
        }
        self.head.require_question()?;
        if let Some(seen) = submission.seen
            && self.outline.turn_end_from(seen.saturating_add(1)).is_some()
        {
            return Err(self.head.refuse(Kind::StaleAnswer, "asks another question"));
        }
        let at = self.stamp();
        self.start_turn(submission, seats, |message, metadata| Event::Answered {
            at,
            message,
            metadata,
        })
    }

    pub fn cancel(&mut self, receipt: Receipt) -> Result<()> {
        if self.replays(receipt)? {
            return Ok(());
        }
        if self.head.state.has_ended() {
            return Err(self
                .head
                .refuse(Kind::NotCancelable, "can no longer be cancelled"));
        }
        self.receipt = Some(receipt);
        self.stop(Status::new(State::Canceled, self.stamp()), true)
    }

    pub fn begin(&mut self) -> Result<()> {
        if !self.head.run_is_due(self.now) {
            return Ok(());
        }
        self.take_missing_seat();
        if !self.head.is_let_through() {
            return self.wait_in_line();
        }
        self.head.phase = Phase::Running;
        self.head.runs += 1;
        if self.head.state == State::Submitted {
            self.head.turn.held_up = false;
            self.begin_work()?;
        }
        Ok(())
    }

    fn begin_work(&mut self) -> Result<()> {
        self.record_own(Event::Status(Status {
            begins_work: true,
            ..Status::new(State::Working, self.stamp())
        }))
    }

    pub fn interrupt(&mut self) -> Result<()> {
        if self.head.phase != Phase::Running {
            return Ok(());
        }
        self.head.turn.interruptions += 1;
        self.head.phase = Phase::Queued { until: self.now };
        if self.head.turn.interruptions > MAX_INTERRUPTIONS {
            let message = format!("The run was interrupted more than {MAX_INTERRUPTIONS} times.");
            return self.fail(Fault::lasting(FailureCode::AgentUnavailable, message), None);
        }
        Ok(())
    }

    pub fn report(&mut self, run: u32, report: Report) -> Result<()> {
        // The fence: a cancel, a deadline, a callback or a later run may have got here first.
        if self.head.phase != Phase::Running || self.head.runs != run {
            return Ok(());
        }
        self.take(report)
    }

    /// A callback counts in any phase of its turn: it may overtake the reply that announces it.
    pub fn callback(
        &mut self,
        token: &str,
        key: RetryKey,
        key_is_drawn: bool,
        report: Report,
        seats: Vec<Seat>,
    ) -> Result<()> {
        if !self.head.accepts_callback_token(token) {
            return Err(Error::callback_token());
        }
        let key = RetryKey(key.0.derive("callback", self.head.turn.number.into()));
        if self.replays(Receipt::of_key(key, self.now))? {
            return Ok(());
        }
        if self.head.state == State::AuthRequired && report == Report::default() {
            // A heartbeat from a job that waits for its credentials.
            return Ok(());
        }
        if self.head.is_resumed_by(&report) {
            self.head.seats.extend(seats);
            self.head.phase = Phase::Detached;
            self.set_deadline(self.policy().deadline);
            self.begin_work()?;
        } else if self.head.state.is_at_rest() {
            return Err(self
                .head
                .refuse(Kind::WrongState, "takes no more updates for this turn"));
        }
        // An agent may repeat itself for as long as the turn lasts, which can be more than a day.
        self.receipt = Some(Receipt {
            is_drawn: key_is_drawn,
            ..Receipt::of_key(key, self.head.turn.deadline)
        });
        self.expect_heartbeat();
        self.take(report)
    }

    fn take(&mut self, report: Report) -> Result<()> {
        if report.updates.iter().any(is_oversize_checkpoint) {
            let message = "The agent's checkpoint is larger than 64 KiB.";
            return self.fail(Fault::lasting(FailureCode::TaskTooLarge, message), None);
        }
        match self.take_if_it_fits(report) {
            Err(error) if error.kind == Kind::TaskTooLarge => {
                self.verdict = Verdict::Overflowed;
                self.receipt = None;
                self.fail(Fault::too_large(), None)
            }
            taken => taken,
        }
    }

    fn take_if_it_fits(&mut self, report: Report) -> Result<()> {
        let works_on = matches!(report.outcome, Some(Outcome::Detach | Outcome::Sleep(_)));
        if works_on || !report.updates.is_empty() {
            self.on_sign_of_life()?;
        }
        for update in report.updates {
            self.update(update)?;
        }
        match report.outcome {
            Some(outcome) => self.conclude(outcome),
            None => Ok(()),
        }
    }

    fn update(&mut self, update: Update) -> Result<()> {
        match update {
            Update::Progress(note) => self.record(Event::Status(Status {
                message: note.map(Rc::new),
                ..Status::new(State::Working, self.stamp())
            })),
            Update::Chunk(chunk) => self.record(Event::Chunk(chunk)),
            Update::Spent(tokens) => {
                self.head.tokens += tokens;
                Ok(())
            }
            Update::Checkpoint(note) => {
                self.head.checkpoint = Some(note);
                Ok(())
            }
        }
    }

    fn conclude(&mut self, outcome: Outcome) -> Result<()> {
        self.on_good_settings();
        match outcome {
            Outcome::Rest(state, message) => return self.rest(state, message),
            Outcome::Fault(fault)
                if fault.lacks_only_output
                    && self.recap.as_ref().is_some_and(Recap::has_output) =>
            {
                return self.rest(State::Completed, None);
            }
            Outcome::Fault(fault) => return self.on_fault(fault),
            Outcome::Detach => {
                self.head.phase = Phase::Detached;
                self.expect_heartbeat();
            }
            Outcome::Sleep(span) => {
                // The agent got somewhere, so its earlier troubles no longer count.
                self.head.turn.failures = 0;
                self.head.turn.interruptions = 0;
                self.run_after(Span::millis(span));
            }
        }
        if self.head.index.is_some() {
            self.index_soon();
        }
        Ok(())
    }

    fn replays(&mut self, receipt: Receipt) -> Result<bool> {
        let seen = self.outline.has_seen(&receipt)?;
        if seen {
            self.verdict = Verdict::Replayed;
        }
        Ok(seen)
    }
}

fn is_oversize_checkpoint(update: &Update) -> bool {
    matches!(update, Update::Checkpoint(note) if note.text().len() > MAX_CHECKPOINT_BYTES)
}
