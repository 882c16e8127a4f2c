//! A turn: from a user's message, through the agent's runs, to a question or an ending.

use super::change::Draft;
use super::{Head, Phase, Submission, Ticket, TurnState, Verdict};
use crate::error::{Error, Kind, Result};
use crate::json::Json;
use crate::model::{Event, FailureCode, Fault, Message, Receipt, Report, State, Status};

/// A run that keeps being cut off may be what brings the object down.
const MAX_INTERRUPTIONS: u32 = 20;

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
        tickets: Vec<Ticket>,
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
        self.head.turn = TurnState {
            number: self.head.turn.number + 1,
            trace,
            ..TurnState::default()
        };
        self.set_deadline(self.policy().deadline);
        self.head.phase = Phase::Scheduled { until: self.now };
        self.head.tickets.extend(tickets);
        self.record(event(message, metadata))?;
        self.wait_in_queue()
    }

    pub fn answer(&mut self, mut submission: Submission, tickets: Vec<Ticket>) -> Result<()> {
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
        self.close_function_unless_it_asks();
        if self.head.has_function() {
            submission.trace.wishes = self.head.turn.trace.wishes.clone();
            self.name_message(&mut submission.message, 0);
            self.end_wait(Some(&submission.message))?;
        }
        let at = self.stamp();
        self.start_turn(submission, tickets, |message, metadata| Event::Answered {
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
        self.take_missing_ticket();
        if !self.head.is_let_through() {
            return self.wait_in_queue();
        }
        if self.policy().has_runners {
            // It got its slot under other settings, and gives that back.
            return Ok(());
        }
        self.start_run()
    }

    pub(super) fn start_run(&mut self) -> Result<()> {
        self.end_wait(None)?;
        self.head.phase = Phase::Running;
        self.head.runs += 1;
        if self.head.state == State::Submitted {
            self.head.turn.held_up = false;
            self.begin_work()?;
        }
        Ok(())
    }

    pub fn begin_work(&mut self) -> Result<()> {
        self.record_own(Event::Status(Status {
            begins_work: true,
            ..Status::new(State::Working, self.stamp())
        }))
    }

    pub fn interrupt(&mut self) -> Result<()> {
        if self.head.phase != Phase::Running {
            return Ok(());
        }
        self.count_interruption()
    }

    pub(super) fn count_interruption(&mut self) -> Result<()> {
        self.explain_attempt("It was cut off, or never reached its runner.");
        self.head.turn.interruptions += 1;
        self.head.phase = Phase::Scheduled { until: self.now };
        if self.head.turn.interruptions > MAX_INTERRUPTIONS {
            let message = format!("The run was interrupted more than {MAX_INTERRUPTIONS} times.");
            return self.fail(Fault::lasting(FailureCode::AgentUnavailable, message), None);
        }
        Ok(())
    }

    pub fn replays(&mut self, receipt: Receipt) -> Result<bool> {
        let seen = self.outline.has_seen(&receipt)?;
        if seen {
            self.verdict = Verdict::Replayed;
        }
        Ok(seen)
    }
}
