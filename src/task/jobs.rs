//! A turn of an agent whose runners take their jobs. All that follows a take is callbacks.
//!
//! **A job is with one runner at a time.**
//! - The queue gives each round of a ticket to one take, and the task gives out one job for it.
//! - A take raises the fence in the commit that makes the job, so no earlier runner can write after it.
//! - So does a job's own word that it is over, so that a late heartbeat cannot take the turn up again.
//!
//! **No job is lost.** A turn that is to run again has its ticket's next round, whatever the cause: a
//! fault, a sleep, a release, a job that was never heard from, or a grant whose take never came here.
//! The ticket keeps its age, so it is its owner's next. Until another runner has it, a job that had
//! only been silent may go on.

use super::change::Draft;
use super::{Head, Phase};
use crate::error::{Kind, Result};
use crate::model::{Claim, Outcome, QueueKind, Span, State, TicketState};

/// How soon a runner must show that it has got its job.
pub(super) const FIRST_HEARTBEAT: Span = Span::seconds(10);

impl Head {
    /// The one that has taken this turn last.
    pub fn runner(&self) -> Option<&str> {
        self.turn.runner.as_deref()
    }
}

impl Draft<'_> {
    pub fn take_job(&mut self, claim: Claim) -> Result<()> {
        let ticket = self.head.ticket(claim.ticket);
        let state = ticket
            .filter(|ticket| ticket.round == claim.round)
            .map(|ticket| ticket.state);
        match (state, self.head.phase) {
            (Some(TicketState::Waiting), Phase::InQueue(QueueKind::Agent))
                if self.policy().has_runners => {}
            // The edge has lost the reply, and asks again.
            (Some(TicketState::Holding), Phase::Detached) if self.head.turn.is_unheard => {
                return Ok(());
            }
            _ => return Err(Kind::WrongState.because("The job is no longer to be had.")),
        }
        self.on_ticket_state(claim.ticket, claim.round, TicketState::Holding)?;
        if self.head.turn.runner.replace(claim.runner).is_none() {
            self.set_deadline(self.policy().deadline);
        }
        self.start_run()?;
        self.replace_runs_before(self.head.runs);
        self.head.phase = Phase::Detached;
        self.head.turn.has_job = true;
        self.head.turn.is_unheard = true;
        self.expect_heartbeat();
        Ok(())
    }

    /// Its runner may have gone before the job reached it, so this uses no attempt.
    pub(super) fn on_job_unheard(&mut self) -> Result<()> {
        self.head.turn.has_job = false;
        self.count_interruption()
    }

    /// For a callback of this run.
    pub(super) fn end_job_on(&mut self, outcome: Option<&Outcome>, run: u32) -> Result<()> {
        match outcome {
            Some(Outcome::Release) if !self.policy().has_runners => Err(Kind::Invalid
                .because("is only for a runner's job")
                .at("release")),
            Some(Outcome::Fault(_)) => {
                self.head.turn.has_job = false;
                self.head.turn.fence = run + 1;
                Ok(())
            }
            Some(Outcome::Release | Outcome::Sleep(_)) if self.policy().has_runners => {
                self.head.turn.has_job = false;
                self.head.turn.fence = run + 1;
                Ok(())
            }
            _ => Ok(()),
        }
    }

    /// A job that was taken for lost has called back, and its task may say that it waits for a runner.
    pub(super) fn resume_job(&mut self) -> Result<()> {
        self.head.phase = Phase::Detached;
        if self.head.state == State::Submitted {
            return self.begin_work();
        }
        Ok(())
    }

    /// Every change ends with this, so no such turn is ever run by its task.
    pub(super) fn give_slot_back_if_jobless(&mut self) {
        if self.policy().has_runners && matches!(self.head.phase, Phase::Scheduled { .. }) {
            self.begin_next_round(TicketState::Reserved, None);
        }
    }
}
