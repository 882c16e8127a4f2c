//! Makes one Message of an upstream's many.
//!
//! Nothing shows whether a Message is a remark or a part of the answer, so all are kept, in order.
//! Chunks are joined, and texts that stand apart become parts of their own. Words are left out only
//! where the next Message says them again.

use super::seams;
use super::upstream::is_tool_result;
use crate::model::{Content, Fault, MAX_TASK_BYTES, Message, Part};

/// A shorter text may repeat what came before it by chance, as `10` does after `1` and `0`.
const MIN_RESTATED_CHARS: usize = 4;
const LONG_NOTE_BYTES: usize = 4 * 1024;

#[derive(Default)]
pub struct Speech {
    /// The parts of every utterance but the last.
    earlier: Vec<Part>,
    earlier_bytes: usize,
    last: Option<Utterance>,
    /// Whether the last utterance has been passed on as a progress note.
    is_noted: bool,
}

impl Speech {
    pub fn join(messages: &[Message]) -> Result<Option<Message>, Fault> {
        let mut speech = Self::default();
        for message in messages {
            speech.add(message.clone())?;
        }
        Ok(speech.whole())
    }

    /// About how much memory it takes.
    pub fn bytes(&self) -> usize {
        let last = self.last.as_ref();
        self.earlier_bytes + last.map_or(0, |last| last.weight + last.last_chunk.len())
    }

    pub fn is_empty(&self) -> bool {
        self.last.is_none()
    }

    /// Whether this message is more of the last utterance.
    pub fn goes_on_in(&self, next: &Message) -> bool {
        self.last
            .as_ref()
            .is_some_and(|last| last.is_restated_by(next) || last.goes_on_in(next))
    }

    pub fn add(&mut self, message: Message) -> Result<(), Fault> {
        self.is_noted = false;
        match &mut self.last {
            Some(last) if last.is_restated_by(&message) => *last = Utterance::new(message),
            Some(last) if last.goes_on_in(&message) => last.append(message),
            Some(_) | None => self.begin(message),
        }
        let last_weight = self.last.as_ref().map_or(0, |last| last.weight);
        if (self.earlier_bytes + last_weight) as u64 > MAX_TASK_BYTES {
            return Err(Fault::too_large());
        }
        Ok(())
    }

    fn begin(&mut self, message: Message) {
        if let Some(ended) = self.last.replace(Utterance::new(message)) {
            self.earlier_bytes += ended.whole.parts.iter().map(Part::weight).sum::<usize>();
            self.earlier.extend(ended.whole.parts);
        }
    }

    /// The last utterance, once, to show as a progress note.
    pub fn take_note(&mut self) -> Option<Message> {
        if self.is_noted {
            return None;
        }
        let last = self.last.as_mut()?;
        // Each note stores all of it again, so a long one has to have grown by a fair part.
        let least_growth = last.noted_weight / 8;
        if last.noted_weight > LONG_NOTE_BYTES && last.weight < last.noted_weight + least_growth {
            return None;
        }
        self.is_noted = true;
        last.noted_weight = last.weight;
        Some(last.whole.clone())
    }

    /// All that was said. What tools returned is left out, unless there is nothing else.
    pub fn whole(&self) -> Option<Message> {
        let mut whole = self.last.as_ref()?.whole.clone();
        whole.parts.splice(0..0, self.earlier.iter().cloned());
        if !whole.parts.iter().all(is_tool_result) {
            whole.parts.retain(|part| !is_tool_result(part));
        }
        Some(whole)
    }
}

/// One remark, or one text whose chunks have been joined.
struct Utterance {
    whole: Message,
    /// That Message's.
    weight: usize,
    /// The same when it was last passed on as a note.
    noted_weight: usize,
    last_id: String,
    /// The text of the last Message in it.
    last_chunk: String,
    /// Each Message in it is longer than the one before, and starts with it.
    has_only_grown: bool,
}

impl Utterance {
    fn new(message: Message) -> Self {
        Self {
            last_id: message.id.clone(),
            last_chunk: message.text(),
            has_only_grown: true,
            weight: message.weight(),
            noted_weight: 0,
            whole: message,
        }
    }

    fn shares_id_with(&self, next: &Message) -> bool {
        !next.id.is_empty() && next.id == self.last_id
    }

    fn goes_on_in(&self, next: &Message) -> bool {
        self.shares_id_with(next) || is_chunk_after(&self.last_chunk, next)
    }

    /// Some upstreams send the whole text so far each time, some end their chunks with the whole
    /// text, and some send a Message twice.
    fn is_restated_by(&self, next: &Message) -> bool {
        let (Some(so_far), Some(text)) = (sole_text(&self.whole), first_text(next)) else {
            return self.shares_id_with(next) && next.parts == self.whole.parts;
        };
        if so_far == text && seams::reads_whole(text) {
            return true;
        }
        if so_far.trim().is_empty() || text.trim().chars().count() < MIN_RESTATED_CHARS {
            return false;
        }
        let is_of_chunks = so_far != self.last_chunk;
        (is_of_chunks && text.starts_with(so_far)) || self.grows_into(text)
    }

    fn grows_into(&self, text: &str) -> bool {
        self.has_only_grown
            && text.len() > self.last_chunk.len()
            && text.starts_with(&self.last_chunk)
    }

    fn append(&mut self, more: Message) {
        let text = more.text();
        self.has_only_grown = self.grows_into(&text);
        self.last_chunk = text;
        self.last_id = more.id;
        let mut parts = more.parts.into_iter().peekable();
        if let Some(end) = self.whole.parts.last_mut()
            && let Content::Text(so_far) = &mut end.content
            && let Some(start) = parts.next_if(|part| part.as_text().is_some())
        {
            so_far.to_mut().push_str(start.payload());
            self.weight += start.payload().len();
        }
        for part in parts {
            self.weight += part.weight();
            self.whole.parts.push(part);
        }
        if let Some(metadata) = more.metadata {
            self.weight += metadata.text().len();
            if let Some(older) = self.whole.metadata.replace(metadata) {
                self.weight -= older.text().len();
            }
        }
    }
}

/// Whether a Message reads as more of the text before it.
pub fn is_chunk_after(earlier: &str, next: &Message) -> bool {
    first_text(next).is_some_and(|start| !seams::stand_apart(earlier, start))
}

fn first_text(message: &Message) -> Option<&str> {
    message.parts.first()?.as_text()
}

fn sole_text(message: &Message) -> Option<&str> {
    match message.parts.as_slice() {
        [part] => part.as_text(),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn joined(texts: &[&str]) -> Vec<String> {
        let messages: Vec<_> = texts.iter().copied().map(Message::from_agent).collect();
        let whole = Speech::join(&messages).unwrap().unwrap();
        whole
            .parts
            .iter()
            .map(|part| part.payload().into())
            .collect()
    }

    #[test]
    fn no_word_is_lost_wherever_a_text_is_cut() {
        let text = "Hello! It costs 9.50, see example.com.\n\n1. 渡轮九点出发。请带票。Bye, bye.";
        let letters: Vec<char> = text.chars().collect();
        for size in 1..letters.len() {
            let chunks: Vec<String> = letters.chunks(size).map(String::from_iter).collect();
            let chunks: Vec<&str> = chunks.iter().map(String::as_str).collect();
            assert_eq!(joined(&chunks).concat(), text, "{size}");
        }
    }

    #[test]
    fn the_notes_of_a_growing_text_come_to_a_few_times_its_length() {
        let mut speech = Speech::default();
        let mut noted = 0;
        for _ in 0..20_000 {
            speech.add(Message::from_agent(" one more word")).unwrap();
            noted += speech.take_note().map_or(0, |note| note.text().len());
        }
        let length = speech.whole().unwrap().text().len();
        assert!(
            length == 280_000 && (length..12 * length).contains(&noted),
            "{noted}"
        );
    }

    #[test]
    fn texts_that_stand_apart_stay_apart() {
        for texts in [
            ["Total: 12", "34 skipped"],
            ["Done.", "Yes"],
            ["Searching", "It leaves at nine"],
        ] {
            assert_eq!(joined(&texts), texts);
        }
    }

    #[test]
    fn only_a_restatement_replaces_what_came_before() {
        assert_eq!(joined(&["I", "I'm", "I'm here"]), ["I'm here"]);
        assert_eq!(joined(&["Ni", "ne", "Nine"]), ["Nine"]);
        assert_eq!(joined(&["1", "10"]), ["110"]);
        assert_eq!(joined(&["very ", "very ", "late"]), ["very very late"]);
    }
}
