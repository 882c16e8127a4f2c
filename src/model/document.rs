//! A task as callers see it: its log, folded.

use super::{Artifact, Chunk, Entry, Event, Message, Millis, Part, Role, Seq, State, Status, TaskId};
use crate::json::Json;
use std::collections::HashMap;
use std::rc::Rc;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Document {
    pub id: TaskId,
    pub context_id: String,
    pub created_at: Millis,
    /// The last entry that is folded in.
    pub seq: Seq,
    pub status: Status,
    /// Users' messages, the agent's questions and its closing message. Never progress notes.
    pub history: Vec<Rc<Message>>,
    pub artifacts: Vec<Artifact>,
    /// What came with the first send.
    pub metadata: Option<Json>,
    /// The skill that a REST send named.
    pub skill: Option<String>,
    /// What came with the latest answer to a question, once there has been one.
    answer_metadata: Option<Option<Json>>,
    places: HashMap<String, usize>,
}

pub enum AnswerPart<'a> {
    /// The chunks of one text.
    Text(Vec<&'a str>),
    Other(&'a Part),
}

impl Document {
    pub fn fold(&mut self, entry: Entry) {
        self.seq = entry.seq;
        if let Some(status) = entry.event.status() {
            self.history.extend(status.message.clone().filter(|_| status.state.is_at_rest()));
            self.status = status;
        }
        match entry.event {
            Event::Opened(opening) => {
                (self.id, self.context_id, self.created_at) = (opening.id, opening.context_id, opening.at);
                self.history = opening.messages.into_iter().map(Rc::new).collect();
                (self.metadata, self.skill) = (opening.metadata, opening.skill);
            }
            Event::Answered { message, metadata, .. } => {
                self.history.push(Rc::new(message));
                self.answer_metadata = Some(metadata);
            }
            Event::Chunk(chunk) => self.add_chunk(chunk),
            Event::Status(_) => {}
        }
    }

    pub fn add_chunk(&mut self, chunk: Chunk) {
        match self.places.get(&chunk.artifact.id).and_then(|place| self.artifacts.get_mut(*place)) {
            Some(artifact) if chunk.append => artifact.extend(chunk.artifact),
            Some(artifact) => *artifact = chunk.artifact,
            None => {
                self.places.insert(chunk.artifact.id.clone(), self.artifacts.len());
                self.artifacts.push(chunk.artifact);
            }
        }
    }

    pub fn artifact(&self, id: &str) -> Option<&Artifact> {
        self.artifacts.get(*self.places.get(id)?)
    }

    /// The message that the current turn acts on.
    pub fn last_user_message(&self) -> Option<&Message> {
        self.history.iter().rfind(|message| message.role == Role::User).map(Rc::as_ref)
    }

    /// The request metadata that came with that message.
    pub fn turn_metadata(&self) -> Option<&Json> {
        self.answer_metadata.as_ref().unwrap_or(&self.metadata).as_ref()
    }

    /// The history less a completed task's closing message, which [`Self::answer`] covers.
    pub fn conversation(&self) -> &[Rc<Message>] {
        let closed = self.status.state == State::Completed && self.status.message.is_some();
        self.history.get(..self.history.len().saturating_sub(closed.into())).unwrap_or_default()
    }

    /// The whole answer: the artifacts' parts with text chunks joined, then the closing message
    /// unless that repeats them. Never empty.
    pub fn answer(&self) -> Vec<AnswerPart<'_>> {
        let mut answer = Vec::new();
        for parts in self.artifacts.iter().map(|artifact| artifact.parts.iter()) {
            join(parts, &mut answer);
        }
        join(self.unrepeated_message_parts(), &mut answer);
        if answer.is_empty() {
            answer.push(AnswerPart::Text(Vec::new()));
        }
        answer
    }

    /// The parts of the status message that say something the artifacts do not.
    pub fn unrepeated_message_parts(&self) -> impl Iterator<Item = &Part> {
        let parts = self.status.message.as_ref().map_or(&[][..], |message| &message.parts);
        let produced = || self.artifacts.iter().flat_map(|artifact| &artifact.parts);
        let said = Some(parts).filter(|parts| !parts.is_empty()).map(|parts| text(parts.iter()));
        // Chunks and their summary often differ in the white space around words.
        let text_repeats = said.is_some_and(|said| {
            let texts: Vec<_> = self.artifacts.iter().map(|artifact| text(artifact.parts.iter())).collect();
            let words = || said.split_whitespace();
            texts.iter().flat_map(|text| text.split_whitespace()).eq(words())
                || texts.iter().any(|text| text.split_whitespace().eq(words()))
                || texts.iter().flat_map(|text| text.bytes()).eq(said.bytes())
        });
        let others: std::collections::HashSet<_> =
            produced().filter(|part| !parts.is_empty() && part.as_text().is_none()).map(Part::payload).collect();
        parts
            .iter()
            .filter(move |part| if part.as_text().is_some() { !text_repeats } else { !others.contains(part.payload()) })
    }
}

fn text<'a>(parts: impl Iterator<Item = &'a Part>) -> String {
    parts.filter_map(Part::as_text).collect()
}

fn join<'a>(parts: impl Iterator<Item = &'a Part>, answer: &mut Vec<AnswerPart<'a>>) {
    let start = answer.len();
    for part in parts {
        match (part.as_text(), answer.get_mut(start..).and_then(<[_]>::last_mut)) {
            (Some(text), Some(AnswerPart::Text(chunks))) if part.continues => chunks.push(text),
            (Some(text), _) => answer.push(AnswerPart::Text(vec![text])),
            (None, _) => answer.push(AnswerPart::Other(part)),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn answer(chunks: &[(&str, &str, bool)], closing: Option<&str>) -> Vec<String> {
        let mut document = Document::default();
        for &(id, text, append) in chunks {
            document.add_chunk(Chunk { append, ..Chunk::whole(Artifact::new(id, vec![Part::text(text)])) });
        }
        document.status.message = closing.map(|text| Rc::new(Message::from_agent(text)));
        let text = |part| match part {
            AnswerPart::Text(chunks) => chunks.concat(),
            AnswerPart::Other(part) => part.payload().to_owned(),
        };
        document.answer().into_iter().map(text).collect()
    }

    #[test]
    fn interleaved_chunks_join_within_their_artifact_and_a_replacement_keeps_its_place() {
        let chunks = [("a", "x", false), ("b", "1", true), ("a", "y", true), ("b", "2", true), ("a", "z", false)];
        assert_eq!(answer(&chunks, Some("done")), ["z", "12", "done"]);
    }

    #[test]
    fn a_closing_message_that_repeats_the_artifacts_is_left_out() {
        assert_eq!(answer(&[("a", "1 ", false), ("a", "2 ", true)], Some("1 2")), ["1 2 "]);
        assert_eq!(answer(&[("a", "1 2", false)], Some("12")), ["1 2", "12"]);
    }

    #[test]
    fn no_output_is_one_empty_text() {
        assert_eq!(answer(&[], None), [""]);
    }
}
