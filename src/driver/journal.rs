//! The lines that a task writes to the operator's log. They give every cause, and no message.

use super::quotations::Quotations;
use super::{Driver, Host};
use crate::error::{Error, Result, excerpt};
use crate::json::{Out, object};
use crate::model::{Blame, Event, FailureCode, Fault, without_file_tokens};
use crate::task::Head;

const MAX_CAUSE_CHARS: usize = 700;

impl<H: Host> Driver<H> {
    pub(super) fn log<'a>(&self, event: &'a str, head: &'a Head, details: Out<'a>) {
        let line = object! {
            "event": event,
            "task_id": head.id,
            "request_id": &head.turn.trace.request_id,
            "agent": &head.agent,
            "owner": head.caller.owner,
            "org": head.caller.org.as_ref(),
        };
        self.host.log(line.and(details));
    }

    pub(super) fn blame(&self, code: FailureCode, cause: &str) -> Blame {
        Blame {
            code,
            cause: self.loggable(cause),
        }
    }

    pub(super) fn log_state(&self, head: &Head) {
        let blame = head.blame.as_ref();
        let details = object! {
            "state": head.state.name(),
            "code": blame.map(|blame| blame.code.name()),
            "cause": blame.map(|blame| &blame.cause),
            "turn": head.turn.number,
        };
        self.log("task_state", head, details);
    }

    pub(super) fn log_fault(&self, head: &Head, fault: &Fault) {
        let details = object! {
            "attempt": head.turn.attempt(),
            "code": fault.code.name(),
            "away": fault.is_away,
            "cause": self.loggable(&fault.message),
            "exception": fault.exception.as_ref().map(|text| self.loggable(text)),
        };
        self.log("attempt_failed", head, details);
    }

    fn loggable(&self, cause: &str) -> String {
        // First, since a quotation that is left out may be a token's prefix.
        let cause = without_file_tokens(cause);
        self.without_messages(&excerpt(&cause, MAX_CAUSE_CHARS))
            .unwrap_or_else(|_| "The task could not be read.".into())
    }

    /// An agent is given the earlier turns too, so its reason may quote the message of any of them.
    fn without_messages(&self, cause: &str) -> Result<String> {
        let mut quotations = Quotations::in_cause(cause);
        let turn_starts = self.store.outline(&self.host)?.turn_starts.clone();
        for seq in turn_starts {
            let messages = match self.store.entry(&self.host, seq)?.event {
                Event::Opened(opening) => opening.messages,
                Event::Answered { message, .. } => vec![message],
                Event::Status(_) | Event::Chunk(_) | Event::Retried(_) => {
                    return Err(Error::internal("a turn began with no message"));
                }
            };
            for part in messages.iter().flat_map(|message| &message.parts) {
                quotations.find(part.payload());
            }
        }
        Ok(quotations.left_out())
    }
}
