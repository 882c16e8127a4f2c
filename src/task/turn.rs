//! A turn: from a user's message, through the agent's runs, to a question or an ending.

use super::change::Draft;
use super::retry::{Retry, backoff};
use super::{Phase, Submission, Turn, Verdict};
use crate::error::{Error, Kind, Result, excerpt};
use crate::json::Json;
use crate::model::time::MINUTE;
use crate::model::{
    Digest, Event, FailureCode, Fault, Message, Millis, Outcome, Receipt, Report, State, Status, Update,
};
use std::rc::Rc;

/// A run that keeps being cut off may be what brings the object down.
const MAX_INTERRUPTIONS: u32 = 20;
const LONGEST_BACKOFF: Millis = 5 * MINUTE;
/// The checkpoint is rewritten with every commit.
const MAX_CHECKPOINT_BYTES: usize = 64 * 1024;

impl Draft<'_> {
    pub fn start_turn(
        &mut self,
        submission: Submission,
        event: impl FnOnce(Message, Option<Json>) -> Event,
    ) -> Result<()> {
        let Submission { message, metadata, webhook, key, content, trace } = submission;
        webhook.map(|webhook| self.set_webhook(webhook)).transpose()?;
        let (number, deadline) = (self.task.turn.number + 1, self.now + self.policy().deadline);
        self.task.turn = Turn { number, deadline, trace, ..Turn::default() };
        self.task.phase = Phase::Queued { until: self.now };
        self.receipt = Some(Receipt { key, content, at: self.now });
        self.record(event(message, metadata))
    }

    pub fn answer(&mut self, submission: Submission) -> Result<()> {
        if self.replays(submission.key, submission.content)? {
            return submission.webhook.map_or(Ok(()), |webhook| self.set_webhook(webhook));
        }
        if self.task.phase != Phase::Waiting {
            let advice =
                if self.task.state.has_ended() { "takes no more messages" } else { "is not waiting for input" };
            return Err(self.refuse(Kind::WrongState, advice));
        }
        let at = self.stamp();
        self.start_turn(submission, |message, metadata| Event::Answered { at, message, metadata })
    }

    pub fn cancel(&mut self, receipt: Receipt) -> Result<()> {
        if self.replays(receipt.key, receipt.content)? {
            return Ok(());
        }
        if self.task.state.has_ended() {
            return Err(self.refuse(Kind::NotCancelable, "can no longer be cancelled"));
        }
        self.receipt = Some(receipt);
        self.stop(Status::new(State::Canceled, self.stamp()), true)
    }

    pub fn tick(&mut self) -> Result<()> {
        if self.task.state.has_ended() {
            self.expire_if_due();
            return Ok(());
        }
        let (code, message) = match self.task.phase {
            _ if self.rules.policy.is_none() => (
                FailureCode::AgentUnavailable,
                format!("The agent \"{}\" was removed from this server.", self.task.agent),
            ),
            _ if self.now < self.task.turn.deadline => return Ok(()),
            Phase::Waiting => (FailureCode::InputTimeout, "No answer to the agent's question came in time.".into()),
            _ => (FailureCode::DeadlineExceeded, "The agent did not finish before its deadline.".into()),
        };
        self.fail(Fault::lasting(code, message))
    }

    pub fn begin(&mut self) -> Result<()> {
        if !self.task.run_is_due(self.now) {
            return Ok(());
        }
        (self.task.phase, self.task.runs) = (Phase::Running, self.task.runs + 1);
        if self.task.state == State::Submitted {
            self.record_own(Event::Status(Status::new(State::Working, self.stamp())))?;
        }
        Ok(())
    }

    pub fn interrupt(&mut self) -> Result<()> {
        if self.task.phase != Phase::Running {
            return Ok(());
        }
        self.task.turn.interruptions += 1;
        self.task.phase = Phase::Queued { until: self.now };
        if self.task.turn.interruptions > MAX_INTERRUPTIONS {
            let message = format!("The run was interrupted more than {MAX_INTERRUPTIONS} times.");
            return self.fail(Fault::lasting(FailureCode::AgentUnavailable, message));
        }
        Ok(())
    }

    pub fn postpone(&mut self, delay: Millis) {
        if !self.task.state.has_ended() {
            self.task.turn.deadline = self.task.turn.deadline.max(self.now) + delay;
        }
    }

    pub fn report(&mut self, run: u32, report: Report) -> Result<()> {
        // The fence: a cancel, a deadline, a callback or a later run may have got here first.
        if self.task.phase != Phase::Running || self.task.runs != run {
            return Ok(());
        }
        self.take(report)
    }

    /// A callback counts in any phase of its turn: it may overtake the reply that announces it.
    pub fn callback(&mut self, token: &str, key: Digest, report: Report) -> Result<()> {
        if !self.task.accepts_callback_token(token) {
            return Err(Error::callback_token());
        }
        let key = key.derive("callback", self.task.turn.number.into());
        if self.replays(key, key)? {
            return Ok(());
        }
        // Credentials may reach the agent by another way, and then it goes on with no message
        // from the caller (specification, section 7.6.1).
        let resumes = self.task.state == State::AuthRequired && report != Report::default();
        if resumes {
            (self.task.phase, self.task.turn.deadline) = (Phase::Detached, self.now + self.policy().deadline);
            self.record_own(Event::Status(Status::new(State::Working, self.stamp())))?;
        } else if self.task.state.is_at_rest() {
            return Err(self.refuse(Kind::WrongState, "takes no more updates for this turn"));
        }
        // An agent may repeat itself for as long as the turn lasts, which can be more than a day.
        self.receipt = Some(Receipt { key, content: key, at: self.task.turn.deadline });
        self.take(report)
    }

    fn take(&mut self, report: Report) -> Result<()> {
        let updated = report.updates.into_iter().try_for_each(|update| self.update(update));
        match updated.and_then(|()| report.outcome.map_or(Ok(()), |outcome| self.conclude(outcome))) {
            Err(error) if error.kind == Kind::TaskTooLarge => {
                (self.verdict, self.receipt) = (Verdict::Overflowed, None);
                self.fail(Fault::too_large())
            }
            taken => taken,
        }
    }

    fn update(&mut self, update: Update) -> Result<()> {
        match update {
            Update::Progress(note) => self.record(Event::Status(Status {
                message: note.map(Rc::new),
                ..Status::new(State::Working, self.stamp())
            })),
            Update::Chunk(chunk) => self.record(Event::Chunk(chunk)),
            Update::Checkpoint(note) if note.text().len() > MAX_CHECKPOINT_BYTES => Err(Kind::TaskTooLarge.because("")),
            Update::Checkpoint(note) => {
                self.task.checkpoint = Some(note);
                Ok(())
            }
        }
    }

    fn conclude(&mut self, outcome: Outcome) -> Result<()> {
        match outcome {
            Outcome::Rest(state, message) => return self.rest(state, message),
            Outcome::Fault(fault) => return self.retry_or_fail(fault),
            Outcome::Detach => self.task.phase = Phase::Detached,
            Outcome::Sleep(span) => {
                // The agent got somewhere, so its earlier troubles no longer count.
                (self.task.turn.failures, self.task.turn.interruptions) = (0, 0);
                self.task.phase = Phase::Queued { until: self.now.saturating_add(span).min(self.task.turn.deadline) };
            }
        }
        if self.task.index.is_some() {
            self.index_soon();
        }
        Ok(())
    }

    fn rest(&mut self, state: State, message: Option<Message>) -> Result<()> {
        let (failure, excuse) = match state {
            State::Failed => (Some(FailureCode::AgentError), Some("The agent failed, and gave no reason.")),
            State::Rejected => (Some(FailureCode::Rejected), Some("The agent rejected the task, and gave no reason.")),
            State::Submitted | State::Working => {
                let message = "The agent ended its turn without an ending or a question.";
                return self.fail(Fault::lasting(FailureCode::InvalidAgentResponse, message));
            }
            _ => (None, None),
        };
        let message = message.or(excuse.map(Message::from_agent)).map(Rc::new);
        self.record(Event::Status(Status { state, at: self.stamp(), message, failure }))?;
        if state.has_ended() {
            self.retain();
        } else {
            self.task.phase = Phase::Waiting;
            self.task.turn.deadline = self.now + self.policy().input_timeout;
        }
        Ok(())
    }

    fn retry_or_fail(&mut self, mut fault: Fault) -> Result<()> {
        let Some(least) = fault.retry_after else { return self.fail(fault) };
        self.task.turn.failures += 1;
        let failures = self.task.turn.failures;
        if failures >= self.policy().attempts {
            fault.message = format!("{} (attempt {failures} of {failures})", fault.message);
            return self.fail(fault);
        }
        let wait = backoff(failures, self.task.nonce, LONGEST_BACKOFF).max(least);
        self.task.phase = Phase::Queued { until: self.now.saturating_add(wait).min(self.task.turn.deadline) };
        Ok(())
    }

    fn fail(&mut self, fault: Fault) -> Result<()> {
        let cut_short = matches!(
            fault.code,
            FailureCode::DeadlineExceeded
                | FailureCode::InputTimeout
                | FailureCode::TaskTooLarge
                | FailureCode::AgentUnavailable
        );
        let message = Some(Rc::new(Message::from_agent(excerpt(&fault.message, 1000))));
        let status = Status { state: State::Failed, at: self.stamp(), message, failure: Some(fault.code) };
        self.stop(status, cut_short || self.task.checkpoint.is_some())
    }

    /// Ends the task over the agent's head.
    fn stop(&mut self, status: Status, agent_may_hold_it: bool) -> Result<()> {
        self.record_own(Event::Status(status))?;
        if agent_may_hold_it && self.task.runs > 0 && self.policy().recalls {
            self.task.recall = Some(Retry::at(self.now));
        }
        self.retain();
        Ok(())
    }

    fn replays(&mut self, key: Digest, content: Digest) -> Result<bool> {
        let seen = self.outline.has_seen(key, content, self.now)?;
        if seen {
            self.verdict = Verdict::Replayed;
        }
        Ok(seen)
    }

    pub fn refuse(&self, kind: Kind, advice: &str) -> Error {
        kind.because(format!("The task is {}, and {advice}.", self.task.state.name()))
    }
}
