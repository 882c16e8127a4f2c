//! A task as callers see it: its log, folded.

use super::{
    Artifact, Attempts, Chunk, Entry, Event, Instant, Message, Part, Role, Seq, State, Status,
    TaskId, Whole,
};
use crate::json::Json;
use std::collections::{HashMap, HashSet};
use std::rc::Rc;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Task {
    pub id: TaskId,
    /// The log does not name the agent. Whoever folds it copies this from the head.
    pub agent: String,
    pub context_id: String,
    pub created_at: Instant,
    /// The last entry that is folded in.
    pub seq: Seq,
    pub status: Status,
    /// Users' messages, the agent's questions and its closing message. Never progress notes.
    pub history: Vec<Rc<Message>>,
    pub artifacts: Vec<Artifact>,
    /// For each artifact, how long the history was when it was begun or last replaced.
    pub messages_before: Vec<usize>,
    /// Each status with which the task has stopped to wait for its caller, oldest first.
    pub questions: Vec<Status>,
    /// What came with the first send.
    pub metadata: Option<Json>,
    /// The skill that a REST send named.
    pub skill: Option<String>,
    /// Absent until the agent has been called.
    pub attempts: Option<Attempts>,
    /// Whether this turn has put text or data in an artifact, and not only files.
    pub turn_has_words: bool,
    /// What came with the latest answer to a question, once there has been one.
    answer_metadata: Option<Option<Json>>,
    places: HashMap<String, usize>,
}

impl Task {
    pub fn of_agent(agent: &str) -> Self {
        Self {
            agent: agent.to_owned(),
            ..Self::default()
        }
    }

    pub fn fold(&mut self, entry: Entry) {
        self.seq = entry.seq;
        match entry.event {
            Event::Opened(opening) => {
                self.id = opening.id;
                self.context_id = opening.context_id;
                self.created_at = opening.at;
                self.status = Status::new(State::Submitted, opening.at);
                self.history = opening.messages.into_iter().map(Rc::new).collect();
                self.metadata = opening.metadata;
                self.skill = opening.skill;
            }
            Event::Answered {
                at,
                message,
                metadata,
            } => {
                self.status = Status::new(State::Working, at);
                self.history.push(Rc::new(message));
                self.answer_metadata = Some(metadata);
                self.attempts = Some(Attempts::FIRST);
                self.turn_has_words = false;
            }
            Event::Status(status) => self.set_status(status),
            Event::Chunk(chunk) => self.add_chunk(chunk),
        }
    }

    fn set_status(&mut self, status: Status) {
        if let Some(message) = status.spoken() {
            self.history.push(message.clone());
        }
        if status.state.is_at_rest() && !status.state.has_ended() {
            self.questions.push(status.clone());
        }
        if status.attempts.is_some() {
            self.attempts.clone_from(&status.attempts);
        } else if status.state == State::Working && self.attempts.is_none() {
            self.attempts = Some(Attempts::FIRST);
        } else if status.state == State::Submitted {
            // The turn waits in line.
            self.attempts = None;
        }
        self.status = status;
    }

    pub fn add_chunk(&mut self, chunk: Chunk) {
        if chunk
            .artifact
            .parts
            .iter()
            .any(|part| !part.is_file() && !part.is_blank())
        {
            self.turn_has_words = true;
        }
        let Some(&place) = self.places.get(&chunk.artifact.id) else {
            self.places
                .insert(chunk.artifact.id.clone(), self.artifacts.len());
            self.artifacts.push(chunk.artifact.with_chunks_checked());
            self.messages_before.push(self.history.len());
            return;
        };
        let Some(artifact) = self.artifacts.get_mut(place) else {
            return;
        };
        if chunk.append {
            artifact.extend(chunk.artifact);
            return;
        }
        *artifact = chunk.artifact.with_chunks_checked();
        if let Some(messages_before) = self.messages_before.get_mut(place) {
            *messages_before = self.history.len();
        }
    }

    pub fn artifact(&self, id: &str) -> Option<&Artifact> {
        self.artifacts.get(*self.places.get(id)?)
    }

    /// The message that the current turn acts on.
    pub fn last_user_message(&self) -> Option<&Message> {
        self.history
            .iter()
            .rfind(|message| message.role == Role::User)
            .map(Rc::as_ref)
    }

    /// The request metadata that came with that message.
    pub fn turn_metadata(&self) -> Option<&Json> {
        self.answer_metadata
            .as_ref()
            .unwrap_or(&self.metadata)
            .as_ref()
    }

    /// The history less a completed task's closing message, which [`Self::answer`] covers.
    pub fn conversation(&self) -> &[Rc<Message>] {
        let closed = self.status.state == State::Completed && self.status.spoken().is_some();
        match self.history.split_last() {
            Some((_, earlier)) if closed => earlier,
            _ => &self.history,
        }
    }

    /// The whole answer: the artifacts' parts, then the closing message unless that repeats them.
    pub fn answer(&self) -> Vec<Whole<'_>> {
        let mut answer: Vec<_> = self.artifacts.iter().flat_map(Artifact::wholes).collect();
        answer.extend(self.unrepeated_message_parts().into_iter().map(Whole::of));
        answer
    }

    /// The parts of the closing message or question that say something the artifacts do not.
    pub fn unrepeated_message_parts(&self) -> Vec<&Part> {
        let Some(message) = self.status.spoken() else {
            return Vec::new();
        };
        let text_repeats = self.artifacts_say(&message.parts);
        let produced = self.artifacts.iter().flat_map(|artifact| &artifact.parts);
        let others: HashSet<_> = produced
            .filter(|part| part.as_text().is_none())
            .map(Part::payload)
            .collect();
        let repeats = |part: &Part| match part.as_text() {
            Some(_) => text_repeats,
            None => others.contains(part.payload()),
        };
        message.parts.iter().filter(|part| !repeats(part)).collect()
    }

    /// Whether one artifact has this text, or all of them together do. Chunks and their summary
    /// often differ in the white space around words.
    fn artifacts_say(&self, parts: &[Part]) -> bool {
        let said = || texts(parts);
        let produced = || self.artifacts.iter().map(|artifact| texts(&artifact.parts));
        let produced_bytes = produced().flatten().flat_map(str::bytes);
        if produced_bytes.eq(said().flat_map(str::bytes)) {
            return true;
        }
        // Spaced once, so that each artifact costs only its own length. A message may be megabytes
        // long, so no more of it is copied than the artifacts could match.
        let longest_match =
            produced().flatten().map(str::len).sum::<usize>() + self.artifacts.len();
        let mut spaced = String::with_capacity(longest_match.min(said().map(str::len).sum()));
        for character in single_spaced(&mut said()) {
            if spaced.len() + character.len_utf8() > longest_match {
                return false;
            }
            spaced.push(character);
        }
        let says_it =
            |texts: &mut dyn Iterator<Item = &str>| single_spaced(texts).eq(spaced.chars());
        says_it(&mut produced().flat_map(|artifact| artifact.chain([" "])))
            || produced().any(|mut artifact| says_it(&mut artifact))
    }
}

fn texts(parts: &[Part]) -> impl Iterator<Item = &str> {
    parts.iter().filter_map(Part::as_text)
}

/// The words of these pieces of one text, with one space between them. It copies nothing.
fn single_spaced(pieces: &mut dyn Iterator<Item = &str>) -> impl Iterator<Item = char> {
    let mut characters = pieces
        .flat_map(str::chars)
        .skip_while(|character| character.is_whitespace())
        .peekable();
    std::iter::from_fn(move || {
        let next = characters.next()?;
        if !next.is_whitespace() {
            return Some(next);
        }
        while characters
            .next_if(|character| character.is_whitespace())
            .is_some()
        {}
        characters.peek().map(|_| ' ')
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn answer(chunks: &[(&str, &str, bool)], closing: Option<&str>) -> Vec<String> {
        let mut document = Task::default();
        for &(id, text, append) in chunks {
            document.add_chunk(Chunk {
                append,
                ..Chunk::whole(Artifact::new(id, vec![Part::text(text)]))
            });
        }
        document.status.state = State::Completed;
        document.status.message = closing.map(|text| Rc::new(Message::from_agent(text)));
        document
            .answer()
            .into_iter()
            .map(|whole| whole.payloads().concat())
            .collect()
    }

    #[test]
    fn interleaved_chunks_join_within_their_artifact_and_a_replacement_keeps_its_place() {
        let chunks = [
            ("a", "x", false),
            ("b", "1", true),
            ("a", "y", true),
            ("b", "2", true),
            ("a", "z", false),
        ];
        assert_eq!(answer(&chunks, Some("done")), ["z", "12", "done"]);
    }

    #[test]
    fn a_closing_message_that_repeats_the_artifacts_is_left_out() {
        assert_eq!(
            answer(&[("a", "1 ", false), ("a", "2 ", true)], Some("1 2")),
            ["1 2 "]
        );
        assert_eq!(answer(&[("a", "1 2", false)], Some("12")), ["1 2", "12"]);
        assert_eq!(
            answer(&[("a", "é", false), ("b", "ü", false)], Some(" é \n\n ü ")),
            ["é", "ü"]
        );
        assert_eq!(answer(&[("a", "1", false)], Some("1 2")), ["1", "1 2"]);
    }

    #[test]
    fn the_parts_of_one_chunk_stay_apart() {
        let mut document = Task::default();
        document.add_chunk(Chunk::whole(Artifact::new(
            "a",
            vec![Part::text("Total: 12"), Part::text("34 skipped")],
        )));
        assert_eq!(document.answer().len(), 2);
    }
}
