//! A call to the agent that failed: the task waits and says why, or it fails.

use super::Phase;
use super::change::Draft;
use super::retry::{backoff, jittered};
use crate::error::{Result, excerpt};
use crate::model::time::SECOND;
use crate::model::{Attempts, Event, Fault, Instant, Message, Refusal, Span, State, Status};
use std::rc::Rc;

const LONGEST_WAIT: Span = Span::minutes(5);
/// The last cause is in the head, which every commit rewrites.
const MAX_CAUSE_CHARS: usize = 600;

impl Draft<'_> {
    pub fn on_fault(&mut self, mut fault: Fault) -> Result<()> {
        self.fault = Some(fault.clone());
        self.head.failed_calls = self.head.failed_calls.saturating_add(1);
        let Some(least_wait) = fault.retry_after else {
            return self.fail_call(fault);
        };
        self.head.turn.was_cut_off = fault.is_cut_off;
        let wait = if fault.is_away {
            self.wait_for_return()
        } else {
            self.head.turn.away_since = None;
            let failures = self.head.turn.failures + 1;
            if failures >= self.policy().attempts {
                fault.message = format!("{} (attempt {failures} of {failures})", fault.message);
                return self.fail_call(fault);
            }
            self.head.turn.failures = failures;
            backoff(failures, self.head.nonce, LONGEST_WAIT)
        };
        // An agent gives all its callers the same `Retry-After`, and they must not return as one.
        let asked_wait = least_wait.max(jittered(least_wait, self.head.nonce, self.head.runs));
        let is_refused = (fault.is_away || fault.is_cut_off)
            && !self.policy().has_runners
            && !fault.agent_has_turn
            && !self.head.turn.has_job;
        let refusal = Refusal {
            least_wait: asked_wait,
            backoff: wait,
        };
        if !(is_refused && self.lend_slot(refusal)) {
            self.run_after(wait.max(asked_wait));
        }
        self.say_why_it_waits(&fault)
    }

    fn wait_for_return(&mut self) -> Span {
        let since = *self.head.turn.away_since.get_or_insert(self.now);
        self.next_wait(since, SECOND, LONGEST_WAIT)
    }

    /// A quarter of the wait so far: a short one costs little time, and a long one few tries.
    pub fn next_wait(&self, since: Instant, shortest: Span, longest: Span) -> Span {
        let quarter = (self.now - since) / 4;
        jittered(
            quarter.clamp(shortest, longest),
            self.head.nonce,
            self.head.runs,
        )
    }

    pub fn run_after(&mut self, wait: Span) {
        let until = (self.now + wait).min(self.head.turn.deadline);
        self.head.phase = Phase::Scheduled { until };
    }

    fn say_why_it_waits(&mut self, fault: &Fault) -> Result<()> {
        let cause = excerpt(&fault.message, MAX_CAUSE_CHARS);
        let note = if fault.is_away {
            format!("Waiting for the agent, which is away or busy. {cause}")
        } else {
            format!("Waiting to try the agent again. {cause}")
        };
        let turn = &mut self.head.turn;
        let repeats = turn.held_up && turn.last_error.as_ref() == Some(&cause);
        turn.retries += 1;
        turn.held_up = true;
        turn.last_error = Some(cause.clone());
        let attempts = Attempts {
            count: turn.retries,
            last_error: Some(cause),
        };
        let at = if repeats {
            self.head.status_at
        } else {
            self.stamp()
        };
        self.record_own(Event::Status(Status {
            message: Some(Rc::new(Message::from_agent(note))),
            attempts: Some(attempts),
            repeats,
            ..Status::new(State::Working, at)
        }))
    }

    /// The agent has been heard from, so the status must no longer say that the task waits for it.
    pub fn on_sign_of_life(&mut self) -> Result<()> {
        self.head.turn.away_since = None;
        self.head.turn.was_cut_off = false;
        if !std::mem::take(&mut self.head.turn.held_up) {
            return Ok(());
        }
        let attempts = self.attempts();
        self.record_own(Event::Status(Status {
            attempts,
            ..Status::new(State::Working, self.stamp())
        }))
    }

    fn fail_call(&mut self, fault: Fault) -> Result<()> {
        self.head.turn.last_error = Some(excerpt(&fault.message, MAX_CAUSE_CHARS));
        let attempts = self.attempts();
        self.fail(fault, attempts)
    }

    /// For a turn that is between two calls.
    pub fn failed_attempts(&self) -> Option<Attempts> {
        let count = self.head.turn.retries;
        self.attempts()
            .map(|attempts| Attempts { count, ..attempts })
    }

    /// The calls so far, the present one included. Absent if none has failed.
    pub fn attempts(&self) -> Option<Attempts> {
        let last_error = self.head.turn.last_error.clone()?;
        Some(Attempts {
            count: self.head.turn.attempt(),
            last_error: Some(last_error),
        })
    }
}
