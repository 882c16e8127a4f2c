//! One turn of a task as these clients show it: one text, in Markdown, with any data and files in it.
//!
//! A stream cannot take text back, so the text has an order that later output cannot upset. It begins with the
//! **lead**, which is the first text that the turn has written, and only that is sent as it comes.

use crate::error::{Error, Result};
use crate::json::Fragment;
use crate::model::{Artifact, Content, Digest, Part, Role, State, Task, TaskId, Whole};
use std::iter::once;
use std::ops::RangeInclusive;

/// `resp_<task>` is a task's first turn, `resp_<task>_2` its second, and the task's own id its latest.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ResponseId {
    pub task: TaskId,
    turn: Option<u32>,
}

impl ResponseId {
    pub fn parse(text: &str) -> Result<Self> {
        let (id, turn) = match text.splitn(4, '_').collect::<Vec<_>>()[..] {
            [id] => (id, None),
            ["resp" | "msg", id] => (id, Some(1)),
            ["resp" | "msg", id, turn] => {
                (id, Some(turn.parse().map_err(|_| Error::task_not_found())?))
            }
            _ => return Err(Error::task_not_found()),
        };
        let task = TaskId(Digest::parse(id).ok_or_else(Error::task_not_found)?);
        Ok(Self { task, turn })
    }

    pub fn turn_in(self, task: &Task) -> Result<u32> {
        self.turn_among(task.turns())
    }

    pub fn turn_among(self, turns: u32) -> Result<u32> {
        let turn = self.turn.unwrap_or(turns);
        (1..=turns)
            .contains(&turn)
            .then_some(turn)
            .ok_or_else(Error::task_not_found)
    }
}

#[derive(Clone, Copy)]
pub struct TurnView<'a> {
    pub task: &'a Task,
    /// From 1.
    pub turn: u32,
}

impl<'a> TurnView<'a> {
    pub fn id(self, prefix: &str) -> String {
        match self.turn {
            1 => format!("{prefix}_{}", self.task.id),
            turn => format!("{prefix}_{}_{turn}", self.task.id),
        }
    }

    /// A turn that has been answered stays one that asked.
    pub fn state(self) -> State {
        match self.answer_place() {
            Some(_) => State::InputRequired,
            None => self.task.status.state,
        }
    }

    pub fn asks(self) -> bool {
        self.state().is_at_rest() && !self.state().has_ended()
    }

    /// Whether it has come to an answer or a question.
    pub fn has_text(self) -> bool {
        self.asks() || self.state() == State::Completed
    }

    /// Where in the history the answer to it is.
    fn answer_place(self) -> Option<usize> {
        self.task.answer_places.get(self.turn as usize - 1).copied()
    }

    /// The lengths that the history has had in it.
    fn places(self) -> RangeInclusive<usize> {
        let own_message = (self.turn as usize)
            .checked_sub(2)
            .and_then(|turn| self.task.answer_places.get(turn));
        own_message.map_or(0, |place| place + 1)..=self.answer_place().unwrap_or(usize::MAX)
    }

    fn artifacts(self) -> impl Iterator<Item = &'a Artifact> {
        self.artifacts_begun_at(self.places())
    }

    fn artifacts_begun_at(
        self,
        places: RangeInclusive<usize>,
    ) -> impl Iterator<Item = &'a Artifact> {
        let artifacts = self.task.artifacts.iter().zip(&self.task.messages_before);
        artifacts
            .filter(move |(_, before)| places.contains(before))
            .map(|(artifact, _)| artifact)
    }

    pub fn has_begun_artifact(self, id: &str) -> bool {
        self.artifacts().any(|artifact| artifact.id == id)
    }

    /// The artifact that the lead is the first part of.
    pub fn lead(self) -> Option<&'a Artifact> {
        self.artifacts().find(|artifact| can_lead(artifact))
    }

    fn parts(self) -> impl Iterator<Item = Whole<'a>> {
        let lead = self.lead();
        // The last turn has the whole answer, as in every dialect, with what earlier turns began.
        let is_last = self.state() == State::Completed;
        let shown = self.artifacts_begun_at(if is_last {
            0..=usize::MAX
        } else {
            self.places()
        });
        let others = shown.filter(move |artifact| lead.is_none_or(|lead| lead.id != artifact.id));
        let artifacts = lead.into_iter().chain(others);
        let mut output = artifacts.flat_map(Artifact::wholes).peekable();
        let last_words = match self.answer_place() {
            Some(place) => self
                .task
                .history
                .get(place - 1)
                .filter(|said| said.role == Role::Agent),
            None => self.task.status.spoken(),
        };
        let said = match last_words {
            Some(message) if output.peek().is_none() => message.parts.iter().collect(),
            Some(message) => self.task.unrepeated_parts(message),
            None => Vec::new(),
        };
        output.chain(said.into_iter().map(Whole::of))
    }

    pub fn text(self) -> impl Iterator<Item = Fragment<'a>> {
        let parts = self.parts().filter(|part| !part.first.is_thought());
        let paragraphs = parts.flat_map(|part| once(Fragment::Short("\n\n")).chain(markdown(part)));
        paragraphs.skip(1)
    }

    /// Whether this is its text, but for white space at the ends.
    pub fn says(self, words: &str) -> bool {
        let characters = self.text().flat_map(|fragment| fragment.as_str().chars());
        let mut own = characters.skip_while(|character| character.is_whitespace());
        let mut words = words.trim().chars();
        words.all(|character| own.next() == Some(character)) && own.all(char::is_whitespace)
    }
}

pub fn can_lead(artifact: &Artifact) -> bool {
    artifact
        .parts
        .first()
        .is_some_and(|part| part.as_text().is_some() && !part.is_thought())
}

/// A part's JSON has no line break, so nothing in it can end the fence.
fn markdown(part: Whole<'_>) -> impl Iterator<Item = Fragment<'_>> {
    let (start, has_content, end) = match part.first.content {
        Content::Text(_) => (Vec::new(), true, ""),
        Content::Data(_) => (vec![Fragment::Short("```json\n")], true, "\n```"),
        Content::Bytes(_) | Content::Url(_) => link(part.first),
    };
    let content = has_content.then(|| part.fragments()).into_iter().flatten();
    let end = (!end.is_empty()).then_some(Fragment::Short(end));
    start.into_iter().chain(content).chain(end)
}

/// What stands before a file's URL or bytes, whether those are shown, and what stands after them.
/// Nothing is escaped, so the text is no longer than the task.
fn link(file: &Part) -> (Vec<Fragment<'_>>, bool, &'static str) {
    let ends_link = |character: char| "<>\\".contains(character) || character.is_ascii_control();
    let needs_brackets = |character| " ()".contains(character);
    let label = label(file.filename.as_deref().unwrap_or("file"));
    let (opening, end) = match &file.content {
        Content::Url(url) if url.contains(ends_link) => {
            return (label, false, " (its URL is not valid)");
        }
        Content::Url(url) if url.contains(needs_brackets) => (vec!["](<"], ">)"),
        Content::Url(_) => (vec!["]("], ")"),
        _ => {
            let given = file.media_type.as_deref();
            let media_type = given
                .and_then(|given| given.split(';').next())
                .map(str::trim)
                .filter(|given| !given.contains(ends_link) && !given.contains(needs_brackets))
                .unwrap_or("application/octet-stream");
            (vec!["](data:", media_type, ";base64,"], ")")
        }
    };
    let is_image = file.mode().starts_with("image/");
    let mut start = vec![Fragment::Short(if is_image { "![" } else { "[" })];
    start.extend(label);
    start.extend(opening.into_iter().map(Fragment::Short));
    (start, true, end)
}

/// A name that Markdown would read is put in a code span, which only a backtick or a line break could end.
fn label(name: &str) -> Vec<Fragment<'_>> {
    let name = name.split(['`', '\n', '\r']).next().unwrap_or_default();
    if name.contains(['\\', '[', ']', '<', '*']) {
        return ["`", name, "`"].map(Fragment::Short).into();
    }
    vec![Fragment::Short(name)]
}
