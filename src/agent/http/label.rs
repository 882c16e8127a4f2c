//! What a handler means by the label of an event, or the name of a field. A label is read as words,
//! so `text-delta`, `TEXT_DELTA` and `TextDelta` are one. A label with a strange word is unknown.

const FAILURES: &str = "error failed incomplete abort aborted timeout";
const ASIDES: &str = "reasoning think thinking thought thoughts tool tools step log debug ping heartbeat \
                      keepalive alive usage meta metadata source sources citation citations suggestions title";
const NOTES: &str = "status progress";
const STARTS: &str = "start started begin created added";
const ENDS: &str = "done end ended close closed complete completed finish finished stop";
const WHOLES: &str = "final result";
/// What an end may be the end of, and still be the end of all.
const REPLIES: &str = "message response run stream";
const PIECES: &str = "text token delta chunk content data answer output block part item";
/// The last words of the fields that describe a reply, and so cannot be its answer. `p` is
/// the padding of Workers AI.
const DESCRIPTIONS: &str =
    "id at time timestamp duration model type event code reason success ok done p";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Meaning {
    Failure,
    /// About the work. Nothing in it bears on the answer, not even a tool's error or state.
    Aside,
    /// Its text is no part of the answer, but it may say how the task stands.
    Note,
    Start,
    /// More of the answer.
    Piece,
    /// All of the answer.
    Whole,
    End,
    Unknown,
}

#[derive(Clone, PartialEq)]
pub struct Label(Vec<String>);

impl Label {
    pub fn new(label: &str) -> Self {
        /// Real labels are short, and this bounds the work on one that is not.
        const MAX_LETTERS: usize = 100;
        let mut spaced = String::new();
        let mut follows_lowercase = false;
        for letter in label.chars().take(MAX_LETTERS) {
            if letter.is_uppercase() && follows_lowercase {
                spaced.push(' ');
            }
            follows_lowercase = letter.is_lowercase();
            spaced.push(letter.to_ascii_lowercase());
        }
        let words = spaced.split(|letter: char| !letter.is_alphanumeric());
        Self(
            words
                .filter(|word| !word.is_empty())
                .map(String::from)
                .collect(),
        )
    }

    pub fn meaning(&self) -> Meaning {
        if self.has(FAILURES) {
            Meaning::Failure
        } else if self.has(ASIDES) {
            Meaning::Aside
        } else if self.has(NOTES) {
            Meaning::Note
        } else if !self.is_within(&[PIECES, REPLIES, STARTS, ENDS, WHOLES]) {
            Meaning::Unknown
        } else if self.has(STARTS) {
            Meaning::Start
        } else if self.has(WHOLES) {
            Meaning::Whole
        } else if !self.has(ENDS) {
            Meaning::Piece
        } else if self.is_within(&[ENDS, REPLIES]) {
            Meaning::End
        } else {
            // The end of one part, such as `content_block_stop`.
            Meaning::Aside
        }
    }

    /// A handler's own labels are single words. Longer ones are a framework's, which marks its end.
    pub fn is_compound(&self) -> bool {
        self.0.len() > 1
    }

    /// The label `result` may come many times, but `final` comes once.
    pub fn is_last(&self) -> bool {
        self.meaning() == Meaning::End || self.0 == ["final"]
    }

    /// For the plain data of a last event, such as `ok` or `Stream ended`.
    pub fn only_marks_end(&self) -> bool {
        !self.is_compound() || self.says_it_ended()
    }

    pub fn says_it_ended(&self) -> bool {
        self.has(ENDS) && self.0.len() <= 3
    }

    /// For the name of a field.
    pub fn describes_reply(&self) -> bool {
        matches!(self.meaning(), Meaning::Aside | Meaning::Note)
            || self.0.last().is_some_and(|word| is_in(word, DESCRIPTIONS))
    }

    fn has(&self, list: &str) -> bool {
        self.0.iter().any(|word| is_in(word, list))
    }

    fn is_within(&self, lists: &[&str]) -> bool {
        self.0
            .iter()
            .all(|word| lists.iter().any(|list| is_in(word, list)))
    }
}

fn is_in(word: &str, list: &str) -> bool {
    list.split(' ').any(|listed| listed == word)
}

#[cfg(test)]
mod tests {
    use super::{Label, Meaning};

    #[test]
    fn a_label_is_read_by_its_words() {
        let labels = [
            ("", Meaning::Piece),
            ("response.output_text.delta", Meaning::Piece),
            ("response.output_text.done", Meaning::Aside),
            ("response.refusal.delta", Meaning::Unknown),
            ("THINKING_TEXT_MESSAGE_CONTENT", Meaning::Aside),
            ("RunCompleted", Meaning::End),
            ("RunPaused", Meaning::Unknown),
            ("login_required", Meaning::Unknown),
        ];
        for (label, meaning) in labels {
            assert_eq!(Label::new(label).meaning(), meaning, "{label}");
        }
    }
}
