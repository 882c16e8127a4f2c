//! What an upstream says outside its artifacts and its closing message, and which of that stands in
//! for them. In order: its task's history, its stream's Messages, its progress notes.

use super::link::Link;
use super::speech::{self, Speech};
use crate::error::excerpt;
use crate::model::{Fault, Message, Part, State};

/// Longer than what a failure shows of it, so that a secret is concealed before it can be cut in two.
const MAX_NOTE_CHARS: usize = 1000;

#[derive(Default)]
pub struct Words {
    pub messages: Speech,
    /// The agent's messages of this turn, as its last snapshot had them.
    pub history: Vec<Message>,
    /// What the stream's `working` statuses have said. Some upstreams answer in nothing else.
    notes: Speech,
    has_too_many_notes: bool,
}

impl Words {
    pub fn add_note(&mut self, note: &Message) {
        if !self.has_too_many_notes && self.notes.add(note.clone()).is_err() {
            self.has_too_many_notes = true;
            self.notes = Speech::default();
        }
    }

    pub fn bytes(&self) -> usize {
        self.messages.bytes() + self.notes.bytes()
    }

    pub fn is_empty(&self) -> bool {
        self.messages.is_empty() && self.notes.is_empty() && self.history.is_empty()
    }

    /// The stream's Messages, or else its notes.
    pub fn streamed(&self, link: &Link) -> Option<Message> {
        self.messages.whole().or_else(|| self.whole_notes(link))
    }

    /// Notes that were not followed to their end may be half an answer.
    fn whole_notes(&self, link: &Link) -> Option<Message> {
        if !link.is_streamed {
            return None;
        }
        self.notes.whole()
    }

    /// The answer, the question or the reason of a turn that ended in this state.
    pub fn closing(&self, state: State, link: &Link) -> Result<Option<Message>, Fault> {
        let streamed = self.messages.whole().or_else(|| link.last_words.clone());
        // Polls see only some notes, and the rest may be more of the same text.
        let stored = if link.is_streamed || state == State::Failed {
            self.history_after_notes(link)
        } else {
            &self.history
        };
        let said = fuller(streamed, Speech::join(stored)?);
        if said.is_some() || state == State::Failed {
            return Ok(said);
        }
        Ok(fuller(self.whole_notes(link), Speech::join(&self.history)?))
    }

    /// What goes with a file. That is an answer by itself, so no progress note has to stand in for one.
    pub fn besides_notes(&self, link: &Link) -> Result<Option<Message>, Fault> {
        Ok(fuller(
            self.messages.whole(),
            Speech::join(self.history_after_notes(link))?,
        ))
    }

    /// The official SDKs keep progress notes in the history, where they look like any other message.
    fn history_after_notes(&self, link: &Link) -> &[Message] {
        let Some(note) = &link.note else {
            return &self.history;
        };
        let is_note = |message: &Message| as_note(message) == *note;
        let later = self.history.rsplit(is_note).next().unwrap_or(&[]);
        match later.first() {
            Some(next) if speech::is_chunk_after(note, next) => &self.history,
            Some(_) | None => later,
        }
    }
}

/// As much of a message as [`Link::note`] holds.
pub fn as_note(message: &Message) -> String {
    excerpt(&payloads(message), MAX_NOTE_CHARS)
}

/// The task's own record counts, unless it is only the start or the end of what was streamed.
fn fuller(streamed: Option<Message>, stored: Option<Message>) -> Option<Message> {
    match (streamed, stored) {
        (Some(streamed), Some(stored)) if is_piece_of(&stored, &streamed) => Some(streamed),
        (streamed, stored) => stored.or(streamed),
    }
}

fn is_piece_of(piece: &Message, whole: &Message) -> bool {
    let piece = payloads(piece);
    let whole = payloads(whole);
    whole.len() > piece.len() && (whole.starts_with(&piece) || whole.ends_with(&piece))
}

fn payloads(message: &Message) -> String {
    message.parts.iter().map(Part::payload).collect()
}
