//! Keeps our task in step with the upstream's.
//!
//! The upstream's events and snapshots overlap, come again after a crash, and may be stale. Three
//! rules make that harmless:
//!
//! - Output is compared with our stored copy, and only the difference is passed on. So a snapshot
//!   can follow any part of a stream.
//! - The [`Link`] is stored in the same commit as the output that came with it. Once it names the
//!   upstream's task for this turn, the message is never sent again, and every later run only polls.
//! - The link remembers the last status. A snapshot that still shows the question which has just
//!   been answered is therefore not taken for a new question.

use super::link::Link;
use super::speech::{self, Origin, Speech};
use super::{Run, artifacts};
use crate::agent::a2a::upstream::{Address, Said, Snapshot, Status};
use crate::error::Result;
use crate::model::{
    Chunk, Ending, FailureCode, Fault, Message, Outcome, Part, Span, State, Update,
};
use crate::platform;

const ONLY_THOUGHTS: &str = "It sent only its model's thoughts (reasoning).";
const MAX_LOSSES: u32 = 3;
/// The link is rewritten with every commit.
const MAX_LAST_WORDS_BYTES: usize = 32 * 1024;
const QUESTION_PATIENCE: Span = Span::seconds(30);
const SHORTEST_POLL_GAP: Span = Span::millis(200);
const LONGEST_POLL_GAP: Span = Span::seconds(30);

pub struct Mirror<'a> {
    /// Its document gains each chunk that is passed on.
    pub run: Run<'a>,
    pub link: Link,
    stored_link: Link,
    /// What has not been handed to the task yet.
    updates: Vec<Update>,
    speech: Speech,
    /// The agent's messages of this turn, as its last snapshot had them.
    history: Vec<Message>,
    /// The state in which the upstream has said that this turn is over, and its closing message.
    rest: Option<(State, Option<Message>)>,
    /// Whether a snapshot has shown that too, and not only a stream's update.
    is_confirmed: bool,
    has_output: bool,
    has_thoughts: bool,
    /// The text of the last progress note, which a history keeps as if it were an answer or a reason.
    last_note: Option<String>,
    /// The task that a Message has named, while no other event has.
    mentioned: Option<Address>,
}

impl<'a> Mirror<'a> {
    pub fn new(run: Run<'a>) -> Result<Self> {
        let link = Link::of(run.task)?;
        Ok(Self {
            stored_link: link.clone(),
            link,
            last_note: run.content.status.message.as_ref().map(|note| note.text()),
            run,
            updates: Vec::new(),
            speech: Speech::default(),
            history: Vec::new(),
            rest: None,
            is_confirmed: false,
            has_output: false,
            has_thoughts: false,
            mentioned: None,
        })
    }

    /// Whether the upstream has this turn's message in a task of its own.
    pub fn is_sent(&self) -> bool {
        self.link.task_id.is_some() && self.link.turn == self.run.task.turn.number
    }

    pub fn rest_state(&self) -> Option<State> {
        self.rest.as_ref().map(|(state, _)| *state)
    }

    pub fn is_confirmed(&self) -> bool {
        self.is_confirmed
    }

    pub fn has_speech(&self) -> bool {
        !self.speech.is_empty()
    }

    pub fn has_thoughts(&self) -> bool {
        self.has_thoughts
    }

    pub fn mentioned(&self) -> Option<&Address> {
        self.mentioned.as_ref()
    }

    /// Whether anything has come that could be this turn's answer.
    pub fn has_answer(&self) -> bool {
        let has_closing = matches!(self.rest, Some((_, Some(_))));
        let has_artifact = self.has_output || self.run.content.turn_has_words;
        has_closing || has_artifact || self.has_speech() || !self.history.is_empty()
    }

    /// Whether the upstream has this turn's message, or has moved on without it.
    pub fn shows_answer(&self, task: &Snapshot) -> bool {
        let state = task.status.state;
        // On a turn's first run, `working` can only be a stale reading from before the question.
        let took_it = self.run.is_repeat() && !state.is_at_rest();
        took_it
            || state.has_ended()
            || task
                .received
                .contains(&self.run.task.turn_key().to_string())
    }

    pub fn on_message(&mut self, address: Address, said: Said) -> Result<(), Fault> {
        let message = match said {
            Said::Words(message) => message,
            Said::Thoughts => {
                self.has_thoughts = true;
                return Ok(());
            }
            Said::Nothing => return Ok(()),
        };
        if !self.is_sent() {
            if self.link.task_id.is_none() && address.task_id.is_some() {
                self.mentioned = Some(address);
            }
            return self.speech.add(message, Origin::Bare);
        }
        if !self.speech.goes_on_in(&message, Origin::Stream) {
            self.note_remark();
        }
        self.speech.add(message, Origin::Stream)
    }

    pub fn on_chunk(&mut self, address: Address, chunk: Option<Chunk>) {
        self.link_to(address);
        self.note_remark();
        self.has_thoughts |= chunk.is_none();
        if let Some(news) = chunk.and_then(|chunk| artifacts::from_stream(&self.run.content, chunk))
        {
            self.pass_on(news);
        }
    }

    /// A stream's update is news whatever it says.
    pub fn on_status(&mut self, address: Address, status: Status) {
        self.link_to(address);
        self.has_thoughts |= status.has_thoughts;
        if !status.state.is_at_rest() {
            return self.on_progress(status);
        }
        self.link.is_streamed = true;
        self.link.seen = Some(status.identity);
        self.rest = Some((status.state, status.message));
    }

    pub fn on_snapshot(&mut self, task: Snapshot) {
        // A question that stays up this long after its answer is being asked again.
        let is_overdue = self.is_sent() && platform::now() > self.link.since + QUESTION_PATIENCE;
        self.link_to(task.address);
        let state = task.status.state;
        self.has_thoughts |= task.has_thoughts || task.status.has_thoughts;
        let is_streamed = self.rest.is_some();
        if is_streamed && !state.is_at_rest() {
            // Its store is behind its stream.
            return;
        }
        for news in artifacts::from_snapshot(
            &self.run.content,
            task.artifacts,
            state.is_at_rest(),
            self.link.is_streamed,
        ) {
            self.pass_on(news);
        }
        if !state.is_at_rest() {
            return self.on_progress(task.status);
        }
        let is_new = self.link.seen != Some(task.status.identity);
        if !is_streamed && !is_new && !is_overdue && !state.has_ended() {
            return;
        }
        match &mut self.rest {
            Some((streamed, closing)) if *streamed == state => {
                *closing = closing.take().or(task.status.message)
            }
            // The store still has the question of the turn before.
            Some(_) if !state.has_ended() => return,
            _ => self.rest = Some((state, task.status.message)),
        }
        self.link.seen = Some(task.status.identity);
        self.history = task.said;
        self.is_confirmed = true;
    }

    fn on_progress(&mut self, status: Status) {
        let is_new = self.link.seen.replace(status.identity) != Some(status.identity);
        if is_new && status.message.is_some() {
            self.note_remark();
            self.last_note = status.message.as_ref().map(Message::text);
            self.updates.push(Update::Progress(status.message));
        }
    }

    /// Something else has followed the last Message, so it is whole, and the task goes on.
    fn note_remark(&mut self) {
        if let Some(remark) = self.speech.take_note() {
            self.updates.push(Update::Progress(Some(remark)));
        }
    }

    fn link_to(&mut self, address: Address) {
        if self.is_sent() {
            return;
        }
        if address.task_id.is_some() {
            self.link.task_id = address.task_id;
        }
        if address.context_id.is_some() {
            self.link.context_id = address.context_id;
        }
        self.link.turn = self.run.task.turn.number;
        self.link.since = platform::now();
        self.link.is_streamed = false;
        self.link.last_words = None;
    }

    fn pass_on(&mut self, news: Chunk) {
        self.has_output = true;
        for chunk in news.with_end_apart() {
            self.run.content.add_chunk(chunk.clone());
            self.updates.push(Update::Chunk(chunk));
        }
    }

    /// Hands what is new to the task. The status that ends a turn is stored only with its outcome:
    /// were a question marked as seen before that, a crash would leave it unasked.
    pub async fn flush(&mut self) -> Result<()> {
        let seen = self.link.seen;
        if self.rest.is_some() {
            self.link.seen = self.stored_link.seen;
        }
        let updates = self.take_updates()?;
        self.link.seen = seen;
        self.run.reporter.send(updates).await;
        Ok(())
    }

    fn take_updates(&mut self) -> Result<Vec<Update>> {
        if self.link != self.stored_link {
            self.updates.push(self.link.to_update()?);
            self.stored_link = self.link.clone();
        }
        Ok(std::mem::take(&mut self.updates))
    }

    /// Keeps what only the stream has said, for a later run. Returns false if it is too long for that.
    pub fn keep_last_words(&mut self) -> Result<bool> {
        let words = match &self.rest {
            Some((_, Some(closing))) => Some(closing),
            Some((_, None)) | None => self.speech.last(),
        };
        let Some(words) = words else { return Ok(true) };
        if crate::json::save(words)?.len() > MAX_LAST_WORDS_BYTES {
            return Ok(false);
        }
        self.link.last_words = Some(words.clone());
        Ok(true)
    }

    /// The turn's outcome, or a sleep until the next poll.
    pub fn conclude(mut self) -> Result<Outcome, Fault> {
        if self.rest.is_none() {
            self.note_remark();
        }
        let updates = self.take_updates()?;
        self.run.reporter.send_with_outcome(updates);
        let Some((state, closing)) = self.rest.take() else {
            // A tenth of the time so far, so that a quick task is seen quickly and a long one costs little.
            let gap = (platform::now() - self.link.since) / 10;
            return Ok(Outcome::Sleep(
                gap.clamp(SHORTEST_POLL_GAP, LONGEST_POLL_GAP).as_millis(),
            ));
        };
        let has_artifacts = !self.run.content.artifacts.is_empty();
        let has_thoughts = self.has_thoughts;
        let closing = match closing {
            Some(closing) => Some(closing),
            None => self.closing_from_speech(state)?,
        };
        if state != State::Completed {
            return Ok(Outcome::Rest(state, closing));
        }
        if has_thoughts && !has_artifacts && closing.is_none() {
            return Ok(Ending::Stopped.outcome(Some(ONLY_THOUGHTS), None));
        }
        Ok(Ending::Declared.outcome(None, closing))
    }

    /// The answer, the question or the reason, where the final status has no message.
    fn closing_from_speech(self, state: State) -> Result<Option<Message>, Fault> {
        if state == State::Canceled
            || (state == State::Completed && self.run.content.turn_has_words)
        {
            return Ok(None);
        }
        let streamed = self.speech.into_last().or(self.link.last_words);
        let said = speech::fuller(streamed, Speech::of_history(self.history)?.into_last());
        if state == State::Failed && said.as_ref().map(Message::text) == self.last_note {
            return Ok(None);
        }
        Ok(said)
    }

    /// The outcome when the upstream has made no task, and its Messages are all of its reply.
    pub fn conclude_without_task(self) -> Outcome {
        let reply = self.speech.into_last();
        let lack = match &reply {
            Some(reply) if !reply.parts.iter().all(Part::is_blank) => None,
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
