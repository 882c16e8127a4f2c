//! Keeps the calls of one turn apart, so that no part of its answer stands twice.
//!
//! A call that seemed to have died may only have been slow, and may write on beside its successor.
//!
//! - **Each call has its own callback token,** which names its run.
//! - **The first write of a later call raises the fence.** Earlier tokens are refused from then on.
//!   Until then they work, so an agent that knows the turn may leave it to the job that it has.
//! - **A reply is a whole answer.** Its first output takes back that of all earlier calls, in the same
//!   commit. And any later call takes back a reply that broke off.
//! - **A job may build on earlier callbacks,** which were confirmed. They stay, unless its first
//!   output has the key of one. Then that one is taken back, with all that followed it.

use super::Head;
use super::change::Draft;
use super::outline::spent;
use crate::error::{Kind, Result};
use crate::model::{
    CallbackToken, Chunk, Digest, Event, Outcome, Report, RetryKey, Seq, State, Task, Update,
    is_default,
};
use serde::{Deserialize, Serialize};
use subtle::ConstantTimeEq;

/// A job that began under task format 2 has one token for its whole turn, and its stored keys say
/// nothing of their bodies. It counts as this run.
pub(super) const UNNUMBERED: u32 = 0;

/// The call that some output is from.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Author {
    pub run: u32,
    /// The output is a part of a reply, and counts for nothing if that breaks off. What a callback
    /// or a 202 brings has been confirmed to the agent.
    #[serde(default, skip_serializing_if = "is_default")]
    pub is_streaming: bool,
}

impl Head {
    pub fn callback_token(&self, run: u32) -> String {
        let token = CallbackToken {
            secret: self.callback_secret(run),
            task: self.address(),
        };
        token.to_string()
    }

    /// Its first four bytes hide the run, so that it can be checked with no search.
    pub fn callback_secret(&self, run: u32) -> Digest {
        let of_turn = self.token_of_turn();
        if run == UNNUMBERED {
            return of_turn;
        }
        let mut secret = *of_turn.derive("run", run.into()).bytes();
        let (start, _) = secret.split_at_mut(4);
        start.copy_from_slice(&(first_word(of_turn) ^ run).to_be_bytes());
        Digest::from_bytes(secret)
    }

    /// The run of this turn that was given the token, of which the secret is enough.
    pub fn run_of(&self, token: &str) -> Option<u32> {
        let secret = CallbackToken::secret_in(token)?;
        let run = first_word(secret) ^ first_word(self.token_of_turn());
        let is_genuine = secret.bytes().ct_eq(self.callback_secret(run).bytes());
        bool::from(is_genuine).then_some(run)
    }

    fn token_of_turn(&self) -> Digest {
        self.secret.0.derive("callback", self.turn.number.into())
    }

    /// An agent's own key counts within its token.
    pub(super) fn callback_key(&self, given: RetryKey, run: u32) -> RetryKey {
        let of_turn = given.0.derive("callback", self.turn.number.into());
        if run == UNNUMBERED {
            return RetryKey(of_turn);
        }
        RetryKey(of_turn.derive("run", run.into()))
    }

    pub fn require_unreplaced(&self, run: u32) -> Result<()> {
        if run < self.turn.fence {
            let message =
                "This job is over, or a later call has taken its turn over, so it must stop.";
            return Err(Kind::WrongState.because(message));
        }
        Ok(())
    }
}

fn first_word(digest: Digest) -> u32 {
    let [a, b, c, d, ..] = *digest.bytes();
    u32::from_be_bytes([a, b, c, d])
}

impl Draft<'_> {
    pub fn replace_runs_before(&mut self, run: u32) {
        // A task's first run has none before it, and its heartbeats need not write a row to say so.
        if run > 1 {
            self.head.turn.fence = run;
        }
    }

    /// Takes back what this report does again. `key` is the one that its callback was given.
    pub(super) fn take_over(
        &mut self,
        report: &Report,
        author: Author,
        key: Option<RetryKey>,
    ) -> Result<()> {
        let earlier = self.head.turn.author;
        let has_output = has_output(report);
        let has_ended_call = matches!(report.outcome, Some(Outcome::Rest(..) | Outcome::Detach));
        let redone = match key {
            _ if earlier.run == author.run => None,
            _ if (author.is_streaming && has_output)
                || (earlier.is_streaming && (has_output || has_ended_call)) =>
            {
                Some(self.outline.turn_begun_by)
            }
            Some(key) if has_output => (0..author.run)
                .rev()
                .find_map(|run| self.entry_before(self.head.callback_key(key, run))),
            Some(_) | None => None,
        };
        if let Some(seq) = redone {
            self.take_output_back(seq, report)?;
        }
        if has_output {
            self.head.turn.author = author;
        }
        Ok(())
    }

    /// The one before the callback with this key. A job whose callback has since been pruned was far
    /// past it, so one that uses its key has started over.
    fn entry_before(&self, key: RetryKey) -> Option<Seq> {
        if let Some((seq, _)) = self.outline.receipts.get(&key) {
            return Some(seq - 1);
        }
        let is_pruned = self.outline.spent_keys.contains(&spent(key));
        is_pruned.then_some(self.outline.turn_begun_by)
    }

    /// Leaves the artifacts as they were after this entry, but for those that a function with steps
    /// writes again in this report.
    fn take_output_back(&mut self, seq: Seq, report: &Report) -> Result<()> {
        self.head.turn.author = Author::default();
        self.head.turn.withheld.clear();
        let mut written = self.outline.written_after(seq);
        if self.head.has_function() {
            written.retain(|artifact| !replaces(report, artifact.id));
        }
        let mut before = Task::default();
        if written.iter().any(|artifact| artifact.first <= seq) {
            before = self.stored.fold(0..self.outline.end_of(seq))?;
        }
        // The receipt marks where the callback's own output starts, for a call that does it again.
        let receipt = self.receipt.take();
        self.expect_entries(written.len());
        for artifact in written {
            let chunk = match before.artifact(artifact.id) {
                Some(earlier) if !earlier.is_withdrawn => Chunk::whole(earlier.joined()),
                Some(_) | None => Chunk::withdrawal(artifact.id),
            };
            self.record_own(Event::Chunk(chunk))?;
        }
        self.receipt = receipt;
        Ok(())
    }
}

/// An artifact, an answer or a question.
fn has_output(report: &Report) -> bool {
    let has_message = match &report.outcome {
        Some(Outcome::Rest(State::Failed | State::Rejected, _)) => false,
        Some(Outcome::Rest(_, message)) => message.is_some(),
        _ => false,
    };
    let is_chunk = |update: &Update| matches!(update, Update::Chunk(_));
    has_message || report.updates.iter().any(is_chunk)
}

fn replaces(report: &Report, id: &str) -> bool {
    let is_it = |chunk: &Chunk| !chunk.append && chunk.artifact.id == id;
    let mut updates = report.updates.iter();
    updates.any(|update| matches!(update, Update::Chunk(chunk) if is_it(chunk)))
}
