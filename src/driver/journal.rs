//! The lines that a task writes to the operator's log. They give every cause, and no message.

use super::{Driver, Host};
use crate::error::{Error, Result, excerpt};
use crate::json::{Out, object};
use crate::model::{Blame, Event, Fault};
use crate::task::{Failure, Head};
use std::collections::HashMap;
use std::ops::Range;

const MAX_CAUSE_CHARS: usize = 700;
/// A run of this many bytes that a cause shares with the user's message is taken to be a quotation.
const QUOTATION_BYTES: usize = 16;
/// A shorter message cannot be told from the cause's own words.
const SHORTEST_MESSAGE_BYTES: usize = 8;
/// Servers quote the start of what they refuse.
const SEARCHED_BYTES: usize = 64 * 1024;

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

    pub(super) fn blame(&self, failure: &Failure) -> Blame {
        Blame {
            code: failure.code,
            cause: self.loggable(&failure.cause),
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
        self.without_messages(excerpt(cause, MAX_CAUSE_CHARS))
            .unwrap_or_else(|_| "The task could not be read.".into())
    }

    /// An agent is given the earlier turns too, so its reason may quote the message of any of them.
    fn without_messages(&self, mut cause: String) -> Result<String> {
        let turn_starts = self.store.outline(&self.host)?.turn_starts.clone();
        for seq in turn_starts {
            let messages = match self.store.entry(&self.host, seq)?.event {
                Event::Opened(opening) => opening.messages,
                Event::Answered { message, .. } => vec![message],
                Event::Status(_) | Event::Chunk(_) => {
                    return Err(Error::internal("a turn began with no message"));
                }
            };
            for part in messages.iter().flat_map(|message| &message.parts) {
                cause = without_quotation(&cause, part.payload());
            }
        }
        Ok(cause)
    }
}

/// The cause, less everything from its first quotation of `said` to the end of its last.
fn without_quotation(cause: &str, said: &str) -> String {
    let Some(quoted) = quotation(cause.as_bytes(), said.as_bytes()) else {
        return cause.to_owned();
    };
    let (before, _) = cause.split_at(cause.floor_char_boundary(quoted.start));
    let (_, after) = cause.split_at(cause.ceil_char_boundary(quoted.end));
    format!("{before}[message]{after}")
}

fn quotation(cause: &[u8], said: &[u8]) -> Option<Range<usize>> {
    if said.len() < SHORTEST_MESSAGE_BYTES {
        return None;
    }
    let length = QUOTATION_BYTES.min(said.len());
    let mut runs_of_cause: HashMap<&[u8], bool> =
        cause.windows(length).map(|run| (run, false)).collect();
    for run in said.windows(length).take(SEARCHED_BYTES) {
        if let Some(is_quoted) = runs_of_cause.get_mut(run) {
            *is_quoted = true;
        }
    }
    let is_quoted = |run| runs_of_cause.get(run) == Some(&true);
    let first = cause.windows(length).position(is_quoted)?;
    let last = cause.windows(length).rposition(is_quoted)?;
    Some(first..last + length)
}

#[cfg(test)]
mod tests {
    use super::without_quotation;

    #[test]
    fn a_quotation_goes_and_the_reason_around_it_stays() {
        let said = "Mein Konto läuft auf die Nummer 12345, bitte prüfen";
        let cause = "Cannot process 'Konto läuft auf die Nummer 123…': too long";
        assert_eq!(
            without_quotation(cause, said),
            "Cannot process '[message]…': too long"
        );
        assert_eq!(without_quotation("Out of quota.", said), "Out of quota.");
    }
}
