//! How a run ends: with the turn's outcome, or with what a later run needs to go on.

use super::{Mirror, Rest};
use crate::agent::a2a::link::{Link, Unchecked};
use crate::agent::a2a::{upstream, words};
use crate::error::Result;
use crate::model::{
    Artifact, Chunk, Ending, FailureCode, Fault, Message, Outcome, Part, Span, State,
};
use crate::{json, platform};

const ONLY_THOUGHTS: &str = "It sent only its model's thoughts (reasoning) or tool calls.";
const MAX_LOSSES: u32 = 3;
/// The link is rewritten with every commit.
const MAX_LAST_WORDS_BYTES: usize = 32 * 1024;
const SHORTEST_POLL_GAP: Span = Span::millis(200);
const LONGEST_POLL_GAP: Span = Span::seconds(30);

impl Mirror<'_> {
    fn closing(&self) -> Option<&Message> {
        self.rest.as_ref()?.closing.as_ref()
    }

    /// Whether anything has come that could be this turn's answer.
    fn has_answer(&self) -> bool {
        let has_words = !self.words.is_empty() || self.link.last_words.is_some();
        let has_artifact = self.run.content.turn_has_words || self.parts().any(Part::is_file);
        has_words || has_artifact || self.closing().is_some()
    }

    /// Whether this turn's answer is in an artifact, so that anything else is a remark.
    fn has_answer_in_artifact(&self) -> bool {
        let is_answer =
            |part: &Part| !part.is_file() && !part.is_blank() && !upstream::is_tool_result(part);
        self.run.content.turn_has_words && self.parts().any(is_answer)
    }

    fn parts(&self) -> impl Iterator<Item = &Part> {
        let artifacts = &self.run.content.artifacts;
        artifacts.iter().flat_map(|artifact| &artifact.parts)
    }

    /// Puts what only the reply has said in the link, so that a later run can finish in this one's place.
    pub fn on_reply_end(&mut self) -> Result<()> {
        let has_completed = matches!(&self.rest, Some(rest) if rest.state == State::Completed);
        let has_shown_all = self.is_confirmed() && self.has_answer();
        if has_completed && !has_shown_all {
            self.link.unchecked = Some(Unchecked::Completion);
            // Its store may be a moment behind, so the gap between polls starts short again.
            self.link.since = platform::now();
        }
        let Some(said) = self.said_in_reply() else {
            return Ok(());
        };
        if !fits_in_link(&said)? {
            self.link.note = Some(words::as_note(&said));
        } else if has_completed && self.closing().is_some() {
            self.link.closing = Some(said);
        } else {
            self.link.last_words = Some(said);
        }
        Ok(())
    }

    fn said_in_reply(&self) -> Option<Message> {
        if let Some(closing) = self.closing() {
            return Some(closing.clone());
        }
        if self.has_answer_in_artifact() {
            return None;
        }
        self.words.streamed(&self.link)
    }

    /// Leaves an unchecked reply to a later run. An answer too long for the link becomes an artifact.
    pub fn put_off(&mut self) -> Result<()> {
        if !self.has_answer_in_artifact()
            && let Some(said) = self.said_in_reply()
            && !fits_in_link(&said)?
        {
            let id = format!("reply-{}", self.link.turn);
            self.pass_on(Chunk::whole(Artifact::new(id, said.parts)));
        }
        self.flush_with_outcome()
    }

    /// The turn's outcome, or a sleep until the next poll.
    pub fn conclude(mut self) -> Result<Outcome, Fault> {
        if self.link.unchecked.is_some() && !self.is_confirmed() {
            self.put_off()?;
            return Ok(self.until_next_poll());
        }
        let Some(rest) = self.rest.take() else {
            self.note_remark();
            self.flush_with_outcome()?;
            return Ok(self.until_next_poll());
        };
        self.link.seen = rest.identity;
        self.flush_with_outcome()?;
        self.outcome_of(rest)
    }

    /// A tenth of the time so far, so that a quick task is seen quickly and a long one costs little.
    fn until_next_poll(&self) -> Outcome {
        let gap = (platform::now() - self.link.since) / 10;
        Outcome::Sleep(gap.clamp(SHORTEST_POLL_GAP, LONGEST_POLL_GAP).as_millis())
    }

    fn outcome_of(&self, rest: Rest) -> Result<Outcome, Fault> {
        let closing = match (rest.closing, rest.state) {
            (Some(closing), _) => Some(closing),
            (None, State::Canceled) => None,
            (None, State::Completed) if self.has_answer_in_artifact() => None,
            (None, State::Completed) if self.parts().any(Part::is_file) => {
                self.words.besides_notes(&self.link)?
            }
            (None, state) => self.words.closing(state, &self.link)?,
        };
        if rest.state != State::Completed {
            return Ok(Outcome::Rest(rest.state, closing));
        }
        if closing.is_some() || !self.run.content.artifacts.is_empty() {
            return Ok(Ending::Declared.outcome(None, closing));
        }
        if let Some(note) = &self.link.note {
            let message = "The agent completed its task with no answer in it. What came before may be only a remark, or a part of the answer.";
            let fault = Fault::lasting(FailureCode::InvalidAgentResponse, message);
            return Err(fault.with_sample(note.as_bytes()));
        }
        if self.has_thoughts {
            return Ok(Ending::Stopped.outcome(Some(ONLY_THOUGHTS), None));
        }
        Ok(Ending::Declared.outcome(None, None))
    }

    /// The outcome when the upstream cannot show the task that its stream has completed.
    pub fn conclude_on_stream_alone(mut self) -> Result<Outcome, Fault> {
        if !self.has_answer() && !self.is_confirmed() {
            return Err(Fault::lasting(
                FailureCode::AgentError,
                "The agent's stream completed with no answer, and its task was not found there.",
            ));
        }
        self.link.unchecked = None;
        self.conclude()
    }

    /// The outcome when the upstream has made no task, and its Messages are all of its reply.
    pub fn conclude_without_task(self) -> Outcome {
        let is_in_artifact = self.has_answer_in_artifact();
        let reply = self.words.messages.whole().or(self.link.last_words);
        let lack = match &reply {
            Some(reply) if !reply.parts.iter().all(Part::is_blank) => None,
            _ if is_in_artifact => None,
            _ if self.has_thoughts => Some(ONLY_THOUGHTS),
            _ => Some("Its Message was empty."),
        };
        Ending::Stopped.outcome(lack, reply)
    }

    /// The upstream has said that it does not have the task.
    pub fn on_loss(self) -> Result<Fault> {
        let message = "The agent has lost the task: it was not found there.";
        let losses = self.link.losses + 1;
        // Starting again is safe only while nothing of the lost task has reached the caller.
        if self.run.task.turn.number > 1
            || !self.run.content.artifacts.is_empty()
            || losses >= MAX_LOSSES
        {
            return Ok(Fault::lasting(FailureCode::AgentError, message));
        }
        self.run.reporter.send_with_outcome([Link {
            losses,
            ..Link::default()
        }
        .to_update()?]);
        Ok(Fault::passing(message))
    }
}

fn fits_in_link(message: &Message) -> Result<bool> {
    Ok(json::save(message)?.len() <= MAX_LAST_WORDS_BYTES)
}
