//! What in a task is its answer. `task/closing.rs` has the rule that puts it there.

use super::{Artifact, Message, Part, State, Status, Task, Whole};
use crate::json::Fragment;
use std::collections::HashSet;
use std::rc::Rc;

const ANSWER: &str = "answer";

impl Artifact {
    /// `is_taken` says whether an earlier turn has left an artifact with that id.
    pub fn answer_id(turn: u32, is_taken: impl Fn(&str) -> bool) -> String {
        if is_taken(ANSWER) {
            return format!("{ANSWER}-{turn}");
        }
        ANSWER.into()
    }
}

impl Status {
    /// The artifacts that this question was made of.
    pub fn source_artifacts(&self) -> Vec<Artifact> {
        let mut parts = self.message.iter().flat_map(|question| &question.parts);
        let mut artifacts = Vec::new();
        for source in &self.sources {
            artifacts.push(Artifact {
                parts: parts.by_ref().take(source.parts).cloned().collect(),
                ..source.artifact.clone()
            });
        }
        artifacts
    }
}

impl Task {
    /// The artifacts that the turn under way has begun or replaced.
    pub fn output(&self) -> impl Iterator<Item = &Artifact> {
        let artifacts = self.artifacts.iter().zip(&self.messages_before);
        artifacts
            .filter(|(_, messages_before)| **messages_before == self.history.len())
            .map(|(artifact, _)| artifact)
            .filter(|artifact| !artifact.is_withdrawn)
    }

    /// The id for the answer of the turn under way, which has this number. It replaces no earlier turn's.
    pub fn answer_id(&self, turn: u32) -> String {
        Artifact::answer_id(turn, |id| {
            let is_it = |artifact: &Artifact| artifact.id == id;
            self.shown_artifacts().any(is_it) && !self.output().any(is_it)
        })
    }

    /// The pieces of the answer's text parts.
    pub fn answer_texts(&self) -> impl Iterator<Item = Fragment<'_>> {
        let texts = self.answer().filter(|part| part.first.as_text().is_some());
        texts.flat_map(Whole::fragments)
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
    pub fn answer(&self) -> impl Iterator<Item = Whole<'_>> + Clone {
        let closing = self.unrepeated_message_parts().into_iter().map(Whole::of);
        let output = self.artifacts.iter().flat_map(Artifact::wholes);
        output.chain(closing)
    }

    /// The parts of the closing message or question that say something the artifacts do not.
    pub fn unrepeated_message_parts(&self) -> Vec<&Part> {
        match self.status.spoken() {
            Some(message) => self.unrepeated_parts(message),
            None => Vec::new(),
        }
    }

    pub fn unrepeated_parts<'a>(&self, message: &'a Message) -> Vec<&'a Part> {
        let text_repeats = self.artifacts_say(&message.parts);
        let produced = self.artifacts.iter().flat_map(|artifact| &artifact.parts);
        let others: HashSet<_> = produced
            .filter(|part| part.as_text().is_none())
            .map(Part::payload)
            .collect();
        let repeats = |part: &Part| match part.as_text() {
            Some(_) => text_repeats,
            None if part.is_long() => self.has_in_chunks(part.payload()),
            None => others.contains(part.payload()),
        };
        message.parts.iter().filter(|part| !repeats(part)).collect()
    }

    fn has_in_chunks(&self, payload: &str) -> bool {
        let mut produced = self.artifacts.iter().flat_map(Artifact::wholes);
        produced.any(|whole| {
            let mut chunks = whole.payloads();
            chunks.try_fold(payload, str::strip_prefix) == Some("")
        })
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
        // All are compared in one pass, so that each costs only its own length, and nothing is copied.
        let together = produced().flat_map(|artifact| artifact.chain([" "]));
        let mut alike = vec![single_spaced(Box::new(together))];
        let first = single_spaced(Box::new(said())).next();
        for artifact in &self.artifacts {
            let words = || single_spaced(Box::new(texts(&artifact.parts)));
            alike.extend((words().next() == first).then(words));
        }
        for character in single_spaced(Box::new(said())) {
            alike.retain_mut(|rest| rest.next() == Some(character));
            if alike.is_empty() {
                return false;
            }
        }
        alike.iter_mut().any(|rest| rest.next().is_none())
    }
}

fn texts(parts: &[Part]) -> impl Iterator<Item = &str> {
    parts.iter().filter_map(Part::as_text)
}

/// The words of these pieces of one text, with one space between them. It copies nothing.
fn single_spaced<'a>(pieces: Box<dyn Iterator<Item = &'a str> + 'a>) -> impl Iterator<Item = char> {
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
    use crate::model::Chunk;
    use crate::model::{Content, Role, part::LONG_BYTES};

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
        document.answer().map(Whole::joined_payload).collect()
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
    fn a_long_file_that_the_closing_message_repeats_is_left_out() {
        let file = |base64: &str| Part::new(Content::Bytes(base64.repeat(LONG_BYTES).into()));
        let mut task = Task::default();
        task.artifacts
            .push(Artifact::new("a", file("AA").into_chunks()));
        let closing = Message::new(Role::Agent, vec![file("AA"), file("AB"), file("AAA")]);
        assert_eq!(task.unrepeated_parts(&closing).len(), 2);
    }

    #[test]
    fn the_parts_of_one_chunk_stay_apart() {
        let mut document = Task::default();
        document.add_chunk(Chunk::whole(Artifact::new(
            "a",
            vec![Part::text("Total: 12"), Part::text("34 skipped")],
        )));
        assert_eq!(document.answer().count(), 2);
    }
}
