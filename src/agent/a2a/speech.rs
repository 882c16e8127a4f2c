//! What an upstream says in Messages. It is the answer when no artifact or closing message is.

use crate::model::{Content, Fault, MAX_TASK_BYTES, Message, Part};

/// The Messages of one turn, with those of one id joined.
#[derive(Default)]
pub struct Speech {
    messages: Vec<Message>,
    bytes: usize,
    /// Whether the last has been passed on as a progress note.
    is_noted: bool,
}

impl Speech {
    pub fn is_empty(&self) -> bool {
        self.messages.is_empty()
    }

    /// Whether this message is more of the last one.
    pub fn goes_on_in(&self, next: &Message) -> bool {
        self.messages.last().is_some_and(|last| last.id == next.id)
    }

    pub fn add(&mut self, message: Message) -> Result<(), Fault> {
        self.bytes += message
            .parts
            .iter()
            .map(|part| part.payload().len() + size_of::<Message>())
            .sum::<usize>();
        if self.bytes as u64 > MAX_TASK_BYTES {
            return Err(Fault::too_large());
        }
        self.is_noted = false;
        match self.messages.last_mut() {
            Some(last) if last.id == message.id => append(last, message),
            _ => self.messages.push(message),
        }
        Ok(())
    }

    /// The last message, once, to show as a progress note.
    pub fn take_note(&mut self) -> Option<Message> {
        if std::mem::replace(&mut self.is_noted, true) {
            return None;
        }
        self.messages.last().cloned()
    }

    /// With no task around them, all the messages are the one reply.
    pub fn into_reply(self) -> Option<Message> {
        joined(self.messages)
    }

    /// Within a task, messages are either remarks of which the last is the answer, or chunks of
    /// one text. `stored` is what the task's history has of them.
    pub fn into_answer(self, stored: Vec<Message>) -> Option<Message> {
        let streamed = last_utterance(self.messages, |text| !text.starts_with(char::is_uppercase));
        let stored = last_utterance(stored, |_| false);
        match (streamed, stored) {
            // A history may keep only the last chunk.
            (Some(streamed), Some(stored)) if is_longer(&streamed.text(), &stored.text()) => {
                Some(streamed)
            }
            (streamed, stored) => stored.or(streamed),
        }
    }
}

fn is_longer(whole: &str, end: &str) -> bool {
    whole.len() > end.len() && whole.ends_with(end)
}

fn last_utterance(
    mut messages: Vec<Message>,
    is_mid_sentence: impl Fn(&str) -> bool,
) -> Option<Message> {
    let are_chunks = messages.array_windows().any(|[one, next]| {
        let text = next.parts.first().and_then(Part::as_text);
        let is_cut = one
            .parts
            .last()
            .zip(next.parts.first())
            .is_some_and(|(end, start)| meet_at_a_space(end, start));
        is_cut || text.is_some_and(&is_mid_sentence)
    });
    if are_chunks {
        joined(messages)
    } else {
        messages.pop()
    }
}

/// Texts that stand alone neither start nor end with a space. Chunks of a model's output mostly do.
pub fn meet_at_a_space(one: &Part, next: &Part) -> bool {
    let (Some(one), Some(next)) = (one.as_text(), next.as_text()) else {
        return false;
    };
    one.ends_with(' ') || next.starts_with(' ')
}

fn joined(messages: Vec<Message>) -> Option<Message> {
    let mut messages = messages.into_iter();
    let mut whole = messages.next()?;
    for message in messages {
        append(&mut whole, message);
    }
    Some(whole)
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
            speech.add(message).unwrap();
        }
        speech.into_answer(messages(stored)).unwrap().text()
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
