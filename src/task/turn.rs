//! A turn: from a user's message, through the agent's runs, to a question or an ending.

use super::change::Draft;
use super::retry::Retry;
use super::{Failure, Phase, Recap, Submission, Turn, Verdict};
use crate::error::{Error, Kind, Result};
use crate::json::Json;
use crate::model::{
    Attempts, Event, FailureCode, Fault, Message, Outcome, Receipt, Report, RetryKey, Span, State,
    Status, Update,
};
use std::rc::Rc;

/// A run that keeps being cut off may be what brings the object down.
const MAX_INTERRUPTIONS: u32 = 20;
/// The checkpoint is rewritten with every commit.
const MAX_CHECKPOINT_BYTES: usize = 64 * 1024;

impl Draft<'_> {
    pub fn start_turn(
        &mut self,
        submission: Submission,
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
        self.record(event(message, metadata))
    }

    pub fn answer(&mut self, submission: Submission) -> Result<()> {
        if self.replays(submission.receipt(self.now))? {
            if let Some(webhook) = submission.webhook {
                self.set_webhook(webhook)?;
            }
            return Ok(());
        }
        if self.head.phase != Phase::Waiting {
            let advice = if self.head.state.has_ended() {
                "takes no more messages"
            } else {
                "is not waiting for input"
            };
            return Err(self.refuse(Kind::WrongState, advice));
        }
        let at = self.stamp();
        self.start_turn(submission, |message, metadata| Event::Answered {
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
            return Err(self.refuse(Kind::NotCancelable, "can no longer be cancelled"));
        }
        self.receipt = Some(receipt);
        self.stop(Status::new(State::Canceled, self.stamp()), true)
    }

    pub fn begin(&mut self) -> Result<()> {
        if !self.head.run_is_due(self.now) {
            return Ok(());
        }
        self.head.phase = Phase::Running;
        self.head.runs += 1;
        if self.head.state == State::Submitted {
            self.record_own(Event::Status(Status::new(State::Working, self.stamp())))?;
        }
        Ok(())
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
    pub fn callback(&mut self, token: &str, key: RetryKey, report: Report) -> Result<()> {
        if !self.head.accepts_callback_token(token) {
            return Err(Error::callback_token());
        }
        let key = RetryKey(key.0.derive("callback", self.head.turn.number.into()));
        if self.replays(Receipt::of_key(key, self.now))? {
            return Ok(());
        }
        // Credentials may reach the agent by another way, and then it goes on with no message
        // from the caller (specification, section 7.6.1).
        let resumes = self.head.state == State::AuthRequired && report != Report::default();
        if resumes {
            self.head.phase = Phase::Detached;
            self.set_deadline(self.policy().deadline);
            self.record_own(Event::Status(Status::new(State::Working, self.stamp())))?;
        } else if self.head.state.is_at_rest() {
            return Err(self.refuse(Kind::WrongState, "takes no more updates for this turn"));
        }
        // An agent may repeat itself for as long as the turn lasts, which can be more than a day.
        self.receipt = Some(Receipt::of_key(key, self.head.turn.deadline));
        self.take(report)
    }

    fn take(&mut self, report: Report) -> Result<()> {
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
            Update::Checkpoint(note) if note.text().len() > MAX_CHECKPOINT_BYTES => {
                Err(Kind::TaskTooLarge.because(""))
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
            Outcome::Fault(fault) => return self.on_fault(fault),
            Outcome::Detach => self.head.phase = Phase::Detached,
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

    fn rest(&mut self, state: State, message: Option<Message>) -> Result<()> {
        let mut status = Status {
            message: message.map(Rc::new),
            attempts: self.attempts(),
            ..Status::new(state, self.stamp())
        };
        match state {
            State::Submitted | State::Working => {
                let message = "The agent ended its turn without an ending or a question.";
                return self.fail(
                    Fault::lasting(FailureCode::InvalidAgentResponse, message),
                    None,
                );
            }
            State::Failed => self.blame(
                &mut status,
                FailureCode::AgentError,
                "The agent failed, and gave no reason.",
            ),
            State::Rejected => self.blame(
                &mut status,
                FailureCode::Rejected,
                "The agent rejected the task, and gave no reason.",
            ),
            State::Completed | State::Canceled | State::InputRequired | State::AuthRequired => {}
        }
        if state == State::Completed && status.message.is_none() {
            status.message = self.recap.take().and_then(Recap::into_message).map(Rc::new);
            status.recaps = status.message.is_some();
            self.record_own(Event::Status(status))?;
        } else {
            if let (Some(recap), Some(closing)) = (self.recap.take(), &mut status.message) {
                recap.adopt(Rc::make_mut(closing));
            }
            self.record(Event::Status(status))?;
        }
        self.head.turn.held_up = false;
        if state.has_ended() {
            self.start_retention();
        } else {
            self.head.phase = Phase::Waiting;
            self.set_deadline(self.policy().input_timeout);
        }
        Ok(())
    }

    fn blame(&mut self, status: &mut Status, code: FailureCode, if_silent: &str) {
        let reason = status
            .message
            .get_or_insert_with(|| Rc::new(Message::from_agent(if_silent)));
        self.failure = Some(Failure {
            code,
            cause: reason.text(),
        });
        status.failure = Some(code);
    }

    /// `attempts` is given when a call is what failed.
    pub fn fail(&mut self, fault: Fault, attempts: Option<Attempts>) -> Result<()> {
        let cut_short = matches!(
            fault.code,
            FailureCode::DeadlineExceeded
                | FailureCode::InputTimeout
                | FailureCode::TaskTooLarge
                | FailureCode::AgentUnavailable
        );
        let status = Status {
            message: Some(Rc::new(Message::from_agent(fault.explanation()))),
            failure: Some(fault.code),
            attempts,
            ..Status::new(State::Failed, self.stamp())
        };
        self.failure = Some(Failure {
            code: fault.code,
            cause: fault.message,
        });
        self.stop(status, cut_short || self.head.checkpoint.is_some())
    }

    /// Ends the task over the agent's head.
    fn stop(&mut self, status: Status, agent_may_hold_it: bool) -> Result<()> {
        self.record_own(Event::Status(status))?;
        // An agent that is gone from the settings may be back in time to be told.
        let listens = self.rules.policy.is_none_or(|policy| policy.takes_cancels);
        if agent_may_hold_it && self.head.runs > 0 && listens {
            self.head.cancel_owed = Some(Retry::at(self.now));
        }
        self.start_retention();
        Ok(())
    }

    fn replays(&mut self, receipt: Receipt) -> Result<bool> {
        let seen = self.outline.has_seen(&receipt)?;
        if seen {
            self.verdict = Verdict::Replayed;
        }
        Ok(seen)
    }

    pub fn refuse(&self, kind: Kind, advice: &str) -> Error {
        kind.because(format!(
            "The task is {}, and {advice}.",
            self.head.state.name()
        ))
    }
}
