//! Keeps an agent's tokens and address out of its own words, before a caller reads them. Its
//! framework may quote a request, or an exception.

use super::{Chunk, Content, Fault, Message, Outcome, Part, Report, State, Update};
use crate::error::excerpt;
use crate::json::Json;
use std::cell::RefCell;

const HIDDEN: &str = "[hidden]";
/// A shorter key may be a mere word, such as the `ollama` that some servers ask for.
const UNMISTAKABLE_BYTES: usize = 16;

/// How much is taken out of a text.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Care {
    /// An answer, a question or a note: only what can be nothing but a credential. A link to the
    /// agent's own host may be just what the caller needs.
    Content,
    /// All that is private, at the risk of hiding an innocent word.
    Failure,
}

#[derive(Clone)]
struct Spelling {
    text: String,
    /// The least care with which it is taken out.
    care: Care,
}

/// Longest first, so that a whole URL goes before its host does.
#[derive(Clone, Default)]
pub struct Secrets(RefCell<Vec<Spelling>>);

impl Secrets {
    /// Adds a credential.
    pub fn add(&self, secret: &str) {
        if secret.len() < UNMISTAKABLE_BYTES {
            return self.add_private(secret);
        }
        self.add_spellings(secret, Care::Content);
        // Some servers quote the start of a key that they refuse.
        let (start, _) = secret.split_at(secret.floor_char_boundary(UNMISTAKABLE_BYTES));
        self.add_private(start);
    }

    /// Adds what only failures must not show.
    pub fn add_private(&self, text: &str) {
        self.add_spellings(text, Care::Failure);
    }

    /// A server may quote it as it would stand in JSON or in a URL.
    fn add_spellings(&self, secret: &str, care: Care) {
        let in_json = secret.replace('\\', "\\\\").replace('"', "\\\"");
        let in_url = form_urlencoded::byte_serialize(secret.as_bytes()).collect();
        let mut known = self.0.borrow_mut();
        for text in [
            secret.to_owned(),
            in_json.replace('/', "\\/"),
            in_json,
            in_url,
        ] {
            if !text.is_empty()
                && !known
                    .iter()
                    .any(|other| other.text == text && other.care <= care)
            {
                let place = known.partition_point(|other| other.text.len() > text.len());
                known.insert(place, Spelling { text, care });
            }
        }
    }

    pub fn add_all(&self, others: &Self) {
        let mut known = self.0.borrow_mut();
        known.extend(others.0.borrow().iter().cloned());
        known.sort_by_key(|spelling| std::cmp::Reverse(spelling.text.len()));
    }

    /// The longest end of this text that may be the start of a credential.
    pub fn begun_in<'t>(&self, text: &'t str) -> &'t str {
        let mut start = text.len();
        for secret in self.0.borrow().iter() {
            if secret.care != Care::Content {
                continue;
            }
            let earliest = (text.len() + 1).saturating_sub(secret.text.len());
            let begins = |at: &usize| {
                text.get(*at..)
                    .is_some_and(|end| secret.text.starts_with(end))
            };
            start = (earliest..start).find(begins).unwrap_or(start);
        }
        text.get(start..).unwrap_or_default()
    }

    /// Each text is looked at by itself. `task/withheld.rs` has those that come in pieces.
    pub fn conceal_report(&self, report: &mut Report) {
        for update in &mut report.updates {
            match update {
                Update::Progress(Some(note)) => self.conceal_message(note, Care::Content),
                Update::Chunk(chunk) => self.conceal_chunk(chunk),
                Update::Progress(None)
                | Update::Checkpoint(_)
                | Update::Spent(_)
                | Update::Metered(_)
                | Update::Step(_)
                | Update::Once(_)
                | Update::Wait(_) => {}
            }
        }
        match &mut report.outcome {
            Some(Outcome::Rest(
                State::Failed | State::Rejected | State::Canceled,
                Some(reason),
            )) => {
                self.conceal_message(reason, Care::Failure);
            }
            Some(Outcome::Rest(_, Some(message))) => self.conceal_message(message, Care::Content),
            Some(Outcome::Fault(fault)) => self.conceal_fault(fault),
            Some(
                Outcome::Rest(_, None) | Outcome::Sleep(_) | Outcome::Detach | Outcome::Release,
            )
            | None => {}
        }
    }

    fn conceal_fault(&self, fault: &mut Fault) {
        fault.message = self.conceal(&fault.message);
        for text in fault.sample.iter_mut().chain(&mut fault.exception) {
            *text = self.conceal(text);
        }
    }

    /// With the care for a failure.
    pub fn conceal(&self, said: &str) -> String {
        self.without_secrets(said, Care::Failure)
            .unwrap_or_else(|| said.to_owned())
    }

    /// The same, cut short enough to stand in a message of ours.
    pub fn quote(&self, said: &str) -> String {
        let said = excerpt(&self.conceal(said), 500);
        // Some servers quote a key with its middle starred out, which still shows both its ends.
        let words = said
            .split(' ')
            .map(|word| if word.contains("***") { HIDDEN } else { word });
        words.collect::<Vec<_>>().join(" ")
    }

    fn conceal_message(&self, message: &mut Message, care: Care) {
        self.conceal_metadata(&mut message.metadata, care);
        self.conceal_parts(&mut message.parts, care);
    }

    pub fn conceal_chunk(&self, chunk: &mut Chunk) {
        let artifact = &mut chunk.artifact;
        self.conceal_labels(
            [&mut artifact.name, &mut artifact.description],
            Care::Content,
        );
        self.conceal_metadata(&mut chunk.metadata, Care::Content);
        self.conceal_metadata(&mut artifact.metadata, Care::Content);
        self.conceal_parts(&mut artifact.parts, Care::Content);
    }

    fn conceal_parts(&self, parts: &mut [Part], care: Care) {
        for part in parts {
            self.conceal_metadata(&mut part.metadata, care);
            self.conceal_labels([&mut part.filename, &mut part.media_type], care);
            match &mut part.content {
                Content::Text(text) | Content::Url(text) => {
                    if let Some(concealed) = self.without_secrets(text, care) {
                        *text = concealed.into();
                    }
                }
                Content::Data(json) => {
                    if let Some(concealed) = self.without_secrets(json.text(), care) {
                        part.content =
                            as_json(&concealed).map_or(Content::Text(HIDDEN.into()), Content::Data);
                    }
                }
                Content::Bytes(_) => {}
            }
        }
    }

    fn conceal_labels(&self, labels: [&mut Option<String>; 2], care: Care) {
        for label in labels.into_iter().flatten() {
            if let Some(concealed) = self.without_secrets(label, care) {
                *label = concealed;
            }
        }
    }

    fn conceal_metadata(&self, metadata: &mut Option<Json>, care: Care) {
        if let Some(json) = metadata
            && let Some(concealed) = self.without_secrets(json.text(), care)
        {
            *metadata = as_json(&concealed);
        }
    }

    /// `None` if there are none in it, so that a long answer is not copied.
    pub fn without_secrets(&self, said: &str, care: Care) -> Option<String> {
        let mut concealed: Option<String> = None;
        for secret in self.0.borrow().iter() {
            let so_far = concealed.as_deref().unwrap_or(said);
            if secret.care <= care && so_far.contains(&secret.text) {
                concealed = Some(so_far.replace(&secret.text, HIDDEN));
            }
        }
        concealed
    }
}

/// `None` if a secret stood outside any string, so that what is left is not JSON.
fn as_json(concealed: &str) -> Option<Json> {
    crate::json::load(concealed.as_bytes()).ok()
}
