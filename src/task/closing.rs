//! How a turn comes to rest: with the agent's question or ending, or with a failure of our own.

use super::change::Draft;
use super::retry::Retry;
use super::{Failure, Phase, Recap};
use crate::error::Result;
use crate::model::{Attempts, Event, FailureCode, Fault, Message, State, Status};
use std::rc::Rc;

/// More than the log shows of a reason, which may be megabytes long.
const CAUSE_CHARS: usize = 1000;

impl Draft<'_> {
    pub fn rest(&mut self, state: State, message: Option<Message>) -> Result<()> {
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
        self.record_closing(status)?;
        self.head.turn.held_up = false;
        if state.has_ended() {
            self.start_retention();
        } else {
            self.head.phase = Phase::Waiting;
            self.set_deadline(self.policy().input_timeout);
        }
        Ok(())
    }

    /// A completed turn that has no closing message of its own gets the recap.
    fn record_closing(&mut self, mut status: Status) -> Result<()> {
        let recap = self.recap.take();
        if let Some(closing) = &mut status.message {
            if let Some(recap) = recap {
                recap.adopt(Rc::make_mut(closing));
            }
        } else if status.state == State::Completed {
            status.message = recap.and_then(Recap::into_message).map(Rc::new);
            status.recaps = status.message.is_some();
            return self.record_own(Event::Status(status));
        }
        self.record(Event::Status(status))
    }

    fn blame(&mut self, status: &mut Status, code: FailureCode, if_silent: &str) {
        let reason = status
            .message
            .get_or_insert_with(|| Rc::new(Message::from_agent(if_silent)));
        self.failure = Some(Failure {
            code,
            cause: reason.text_start(CAUSE_CHARS),
        });
        status.failure = Some(code);
    }

    /// `attempts` is given when a call is what failed.
    pub fn fail(&mut self, fault: Fault, attempts: Option<Attempts>) -> Result<()> {
        let cut_short = matches!(
            fault.code,
            FailureCode::DeadlineExceeded
                | FailureCode::InputTimeout
                | FailureCode::QueueTimeout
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
    pub fn stop(&mut self, status: Status, agent_may_hold_it: bool) -> Result<()> {
        self.record_own(Event::Status(status))?;
        // An agent that is gone from the settings may be back in time to be told.
        let listens = self.rules.policy.is_none_or(|policy| policy.takes_cancels);
        if agent_may_hold_it && self.head.runs > 0 && listens {
            self.head.cancel_owed = Some(Retry::at(self.now));
        }
        self.start_retention();
        Ok(())
    }
}
