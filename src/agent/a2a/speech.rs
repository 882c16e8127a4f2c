//! What an upstream says in Messages. It is the answer when no artifact or closing message is.

use crate::model::{Content, Fault, MAX_TASK_BYTES, Message, Part};

/// The Messages of one turn. A2A does not say whether two Messages are two remarks or two chunks of one
/// text, and upstreams send both. So they are grouped by how they read.
#[derive(Default)]
pub struct Speech {
    /// Each is one remark, or one text whose chunks have been joined.
    utterances: Vec<Message>,
    /// How many Messages the last is made of.
    chunks: usize,
    last_id: String,
    bytes: usize,
    /// Whether the last has been passed on as a progress note.
    is_noted: bool,
}

/// Where Messages come from, which says how readily they are taken for chunks.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Origin {
    /// With no task around them, all of them are the one reply.
    Bare,
    Stream,
    /// A task's history also holds its progress notes.
    History,
}

impl Speech {
    pub fn of_history(messages: Vec<Message>) -> Result<Self, Fault> {
        let mut speech = Self::default();
        for message in messages {
            speech.add(message, Origin::History)?;
        }
        Ok(speech)
    }

    pub fn is_empty(&self) -> bool {
        self.utterances.is_empty()
    }

    /// Whether this message is more of the last utterance.
    pub fn goes_on_in(&self, next: &Message, origin: Origin) -> bool {
        let Some(last) = self.utterances.last() else {
            return false;
        };
        if origin == Origin::Bare {
            return true;
        }
        if !next.id.is_empty() && next.id == self.last_id {
            return true;
        }
        let (Some(end), Some(start)) = (last.parts.last(), next.parts.first()) else {
            return false;
        };
        if meet_at_a_space(end, start) {
            return true;
        }
        let (Some(end), Some(start)) = (end.as_text(), start.as_text()) else {
            return false;
        };
        let is_mid_sentence = !end.ends_with(['.', '!', '?', '…', '。', '！', '？']);
        let is_known_to_be_cut =
            self.chunks > 1 || (origin == Origin::Stream && !start.starts_with(char::is_uppercase));
        let is_next_line = self.chunks > 1 && start.starts_with(char::is_whitespace);
        (is_mid_sentence && is_known_to_be_cut) || is_next_line
    }

    pub fn add(&mut self, message: Message, origin: Origin) -> Result<(), Fault> {
        let goes_on = self.goes_on_in(&message, origin);
        let is_restated = self.is_restated_by(&message);
        self.last_id.clone_from(&message.id);
        self.is_noted = false;
        if is_restated && let Some(earlier) = self.utterances.pop() {
            self.bytes = self.bytes.saturating_sub(bytes(&earlier));
        }
        self.bytes += bytes(&message);
        if self.bytes as u64 > MAX_TASK_BYTES {
            return Err(Fault::too_large());
        }
        match self.utterances.last_mut() {
            Some(last) if goes_on && !is_restated => {
                append(last, message);
                self.chunks += 1;
            }
            _ => {
                self.utterances.push(message);
                self.chunks = 1;
            }
        }
        Ok(())
    }

    /// Some upstreams end their chunks with the whole text, and some send the whole so far each time.
    fn is_restated_by(&self, next: &Message) -> bool {
        let Some([so_far]) = self.utterances.last().map(|last| last.parts.as_slice()) else {
            return false;
        };
        let (Some(so_far), Some(text)) =
            (so_far.as_text(), next.parts.first().and_then(Part::as_text))
        else {
            return false;
        };
        let is_whole = self.chunks > 1 && text == so_far;
        let has_grown =
            next.id == self.last_id && text.len() > so_far.len() && text.starts_with(so_far);
        (is_whole || has_grown) && !so_far.trim().is_empty()
    }

    /// The last utterance, once, to show as a progress note.
    pub fn take_note(&mut self) -> Option<Message> {
        if std::mem::replace(&mut self.is_noted, true) {
            return None;
        }
        self.last().cloned()
    }

    pub fn last(&self) -> Option<&Message> {
        self.utterances.last()
    }

    pub fn into_last(mut self) -> Option<Message> {
        self.utterances.pop()
    }
}

fn bytes(message: &Message) -> usize {
    message
        .parts
        .iter()
        .map(|part| part.payload().len() + size_of::<Message>())
        .sum()
}

/// What a task's history has is the answer, unless that is only the last chunk of what was streamed.
pub fn fuller(streamed: Option<Message>, stored: Option<Message>) -> Option<Message> {
    match (streamed, stored) {
        (Some(streamed), Some(stored)) if is_tail_of(&stored.text(), &streamed.text()) => {
            Some(streamed)
        }
        (streamed, stored) => stored.or(streamed),
    }
}

fn is_tail_of(end: &str, whole: &str) -> bool {
    whole.len() > end.len() && whole.ends_with(end)
}

/// Texts that stand alone neither start nor end with a space. Chunks of a model's output mostly do.
pub fn meet_at_a_space(one: &Part, next: &Part) -> bool {
    let (Some(one), Some(next)) = (one.as_text(), next.as_text()) else {
        return false;
    };
    one.ends_with(' ') || next.starts_with(' ')
}

fn append(whole: &mut Message, more: Message) {
    let mut parts = more.parts.into_iter().peekable();
    if let Some(Part {
        content: Content::Text(text),
        ..
    }) = whole.parts.last_mut()
        && let Some(start) = parts.next_if(|part| part.as_text().is_some())
    {
        text.push_str(start.payload());
    }
    whole.parts.extend(parts);
    if more.metadata.is_some() {
        whole.metadata = more.metadata;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn messages(said: &[(&str, &str)]) -> Vec<Message> {
        said.iter()
            .map(|(id, text)| Message {
                id: (*id).into(),
                ..Message::from_agent(*text)
            })
            .collect()
    }

    fn answer(streamed: &[(&str, &str)], stored: &[(&str, &str)]) -> String {
        let mut speech = Speech::default();
        for message in messages(streamed) {
            speech.add(message, Origin::Stream).unwrap();
        }
        fuller(
            speech.into_last(),
            Speech::of_history(messages(stored)).unwrap().into_last(),
        )
        .unwrap()
        .text()
    }

    #[test]
    fn chunks_are_joined_and_remarks_are_not() {
        assert_eq!(
            answer(&[("a", "Looking"), ("b", "Mc"), ("b", "Gee")], &[]),
            "McGee"
        );
        assert_eq!(
            answer(
                &[("a", "The fer"), ("b", "ry leaves.")],
                &[("b", "ry leaves.")]
            ),
            "The ferry leaves."
        );
        assert_eq!(
            answer(&[("a", "Looking")], &[("a", "Looking"), ("b", "at nine")]),
            "at nine"
        );
        assert_eq!(answer(&[], &[("a", "At"), ("b", " nine")]), "At nine");
    }
}
