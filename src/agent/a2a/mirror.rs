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

mod outcome;
mod output;

use super::link::{Link, Unchecked};
use super::words::{self, Words};
use super::{Run, artifacts};
use crate::agent::a2a::upstream::{Address, Said, Snapshot, Status};
use crate::agent::artifact_ids::ArtifactIds;
use crate::error::Result;
use crate::model::{Chunk, Digest, Fault, Message, Span, State, Update};
use crate::platform;

const QUESTION_PATIENCE: Span = Span::seconds(30);

pub struct Mirror<'a> {
    /// Its Task gains each chunk that is passed on, unless it has been put away.
    pub run: Run<'a>,
    /// That Task's.
    weight: usize,
    /// How often that Task has been read back.
    fetches: u32,
    /// Those of that Task, also while it is away.
    artifact_ids: ArtifactIds,
    pub link: Link,
    stored_link: Link,
    /// What has not been handed to the task yet.
    updates: Vec<Update>,
    words: Words,
    rest: Option<Rest>,
    has_thoughts: bool,
    /// The task that a Message has named, while no other event has.
    mentioned: Option<Address>,
}

/// The status by which the upstream has said that this turn is over.
struct Rest {
    state: State,
    closing: Option<Message>,
    /// It enters the link only with the outcome. Were a question marked as seen before that, a
    /// crash would leave it unasked.
    identity: Option<Digest>,
    /// Whether a snapshot has shown it, and not only a stream's update.
    is_confirmed: bool,
}

impl<'a> Mirror<'a> {
    pub fn new(run: Run<'a>) -> Result<Self> {
        let link = Link::of(run.task)?;
        let mut mirror = Self {
            stored_link: link.clone(),
            link,
            weight: run.task.weight(),
            fetches: 0,
            artifact_ids: ArtifactIds::of(&run.content),
            run,
            updates: Vec::new(),
            words: Words::default(),
            rest: None,
            has_thoughts: false,
            mentioned: None,
        };
        if mirror.is_sent() && mirror.link.unchecked == Some(Unchecked::Completion) {
            mirror.rest = Some(Rest {
                state: State::Completed,
                closing: mirror.link.closing.clone(),
                identity: None,
                is_confirmed: false,
            });
        }
        Ok(mirror)
    }

    /// Whether the upstream has this turn's message in a task of its own.
    pub fn is_sent(&self) -> bool {
        self.link.task_id.is_some() && self.link.turn == self.run.task.turn.number
    }

    pub fn is_at_rest(&self) -> bool {
        self.rest.is_some()
    }

    pub fn is_confirmed(&self) -> bool {
        self.rest.as_ref().is_some_and(|rest| rest.is_confirmed)
    }

    pub fn has_speech(&self) -> bool {
        !self.words.messages.is_empty()
    }

    pub fn has_thoughts(&self) -> bool {
        self.has_thoughts
    }

    pub fn has_seen(&self, status: &Status) -> bool {
        self.link.seen == Some(status.identity)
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
            if address.task_id.is_some() {
                self.mentioned = Some(address);
            }
        } else if !self.words.messages.goes_on_in(&message) {
            self.note_remark();
        }
        self.words.messages.add(message)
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
            if let Some(note) = &status.message {
                self.words.add_note(note);
            }
            return self.on_progress(status);
        }
        self.link.is_streamed = true;
        self.rest = Some(Rest {
            state: status.state,
            closing: status.message,
            identity: Some(status.identity),
            is_confirmed: false,
        });
    }

    pub fn on_snapshot(&mut self, task: Snapshot) {
        self.link_to(task.address);
        if self.link.unchecked == Some(Unchecked::Messages) {
            self.link.unchecked = None;
        }
        self.has_thoughts |= task.has_thoughts || task.status.has_thoughts;
        let shows_rest = task.status.state.is_at_rest();
        if self.is_at_rest() && !shows_rest {
            // Its store is behind its stream.
            return;
        }
        let ours = &self.run.content;
        for news in
            artifacts::from_snapshot(ours, task.artifacts, shows_rest, self.link.is_streamed)
        {
            self.pass_on(news);
        }
        if !shows_rest {
            self.on_progress(task.status);
        } else if !self.is_answered_question(&task.status) {
            self.confirm_rest(task.status);
            self.words.history = task.said;
        }
    }

    /// Whether a snapshot at rest still shows the question of the turn before.
    fn is_answered_question(&self, status: &Status) -> bool {
        if status.state.has_ended() {
            return false;
        }
        if let Some(rest) = &self.rest {
            return rest.state != status.state;
        }
        // A question that stays up this long after its answer is being asked again.
        let is_overdue = platform::now() > self.link.since + QUESTION_PATIENCE;
        self.has_seen(status) && !is_overdue
    }

    fn confirm_rest(&mut self, status: Status) {
        let closing = match self.rest.take() {
            Some(streamed) if streamed.state == status.state => streamed.closing.or(status.message),
            Some(_) | None => status.message,
        };
        self.rest = Some(Rest {
            state: status.state,
            closing,
            identity: Some(status.identity),
            is_confirmed: true,
        });
    }

    fn on_progress(&mut self, status: Status) {
        if self.has_seen(&status) {
            return;
        }
        self.link.seen = Some(status.identity);
        if let Some(note) = status.message {
            self.note_remark();
            self.link.note = Some(words::as_note(&note));
            self.updates.push(Update::Progress(Some(note)));
        }
    }

    /// The stream's Messages may be half an answer now, so they count only as a note.
    pub fn on_broken_stream(&mut self, fault: Fault) {
        self.note_remark();
        if let Some(said) = std::mem::take(&mut self.words.messages).whole() {
            self.link.note = Some(words::as_note(&said));
        } else if let Some(sample) = fault.sample {
            self.link.note = Some(words::as_note(&Message::from_agent(sample)));
        }
    }

    /// Something else has followed the last Message, so it is whole, and the task goes on.
    fn note_remark(&mut self) {
        if let Some(remark) = self.words.messages.take_note() {
            self.updates.push(Update::Progress(Some(remark)));
        }
    }

    fn link_to(&mut self, address: Address) {
        if self.is_sent() {
            return;
        }
        self.link = Link {
            task_id: address.task_id.or(self.link.task_id.take()),
            context_id: address.context_id.or(self.link.context_id.take()),
            turn: self.run.task.turn.number,
            since: platform::now(),
            seen: self.link.seen,
            losses: self.link.losses,
            ..Link::default()
        };
    }

    /// After a reply of nothing but Messages, takes the task that they name to be this turn's.
    pub fn link_to_mentioned(&mut self) {
        if self.is_sent() || self.is_at_rest() {
            return;
        }
        if let Some(address) = self.mentioned.take() {
            self.link_to(address);
            self.link.unchecked = Some(Unchecked::Messages);
        }
    }

    fn pass_on(&mut self, news: Chunk) {
        for chunk in news.with_end_apart() {
            self.add_output(&chunk);
            self.updates.push(Update::Chunk(chunk));
        }
    }

    /// Hands what is new to the task.
    pub async fn flush(&mut self) -> Result<()> {
        let updates = self.take_updates()?;
        self.run.reporter.send(updates).await;
        Ok(())
    }

    /// The same, to be stored with what this run returns next.
    fn flush_with_outcome(&mut self) -> Result<()> {
        let updates = self.take_updates()?;
        self.run.reporter.send_with_outcome(updates);
        Ok(())
    }

    fn take_updates(&mut self) -> Result<Vec<Update>> {
        if self.link != self.stored_link {
            self.updates.push(self.link.to_update()?);
            self.stored_link = self.link.clone();
        }
        Ok(std::mem::take(&mut self.updates))
    }
}
