//! Hides a credential that an agent quotes in pieces.
//!
//! Where a piece ends in what may be the start of one, that end is withheld until the next piece
//! shows what it is. It lies in the head meanwhile, or with the live text that it follows.

use super::attempts::Author;
use super::change::Draft;
use crate::error::Result;
use crate::json::Text;
use crate::model::{Artifact, Care, Chunk, Content, Message, Part, Secrets};
use serde::{Deserialize, Serialize};

/// Much ordinary text ends in the first letter of some credential. Where the next piece may be long
/// in coming, a start of up to this many bytes is therefore shown, and only remembered.
const HARMLESS_BYTES: usize = 3;
/// Past this, the oldest is let out.
const MAX_WITHHELD_BYTES: usize = 128 * 1024;

/// Progress notes count as the pieces of an artifact with this id, which no real one has.
const NOTES: &str = "";

/// The end of an artifact's text.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Withheld {
    artifact: String,
    shown: String,
    unshown: String,
}

impl Withheld {
    pub fn to_chunk(&self) -> Option<Chunk> {
        if self.unshown.is_empty() || self.artifact == NOTES {
            return None;
        }
        let parts = vec![Part::text(&self.unshown)];
        Some(Chunk::more(Artifact::new(&self.artifact, parts)))
    }

    pub fn stored_bytes(&self) -> usize {
        size_of::<Self>() + self.artifact.len() + self.unshown.len()
    }

    /// Puts this end before the next piece, and hides any credential that the two make.
    fn lead_into(&mut self, text: &mut Text, secrets: &Secrets) {
        if self.shown.is_empty() && self.unshown.is_empty() {
            return;
        }
        let joined = [&self.shown, &self.unshown, &**text].concat();
        let concealed = secrets.without_secrets(&joined, Care::Content);
        let mut joined = concealed.unwrap_or(joined);
        while !joined.starts_with(&self.shown) {
            self.shown.pop();
        }
        joined.drain(..self.shown.len());
        self.unshown.clear();
        *text = joined.into();
    }

    /// Takes the end of the piece that it has led into, if a credential may start there.
    fn take_from(
        &mut self,
        text: &mut Text,
        secrets: &Secrets,
        is_harmless: impl Fn(&str) -> bool,
    ) {
        let joined;
        let mut said: &str = text;
        if !self.shown.is_empty() {
            joined = [&self.shown, said].concat();
            said = &joined;
        }
        let begun = secrets.begun_in(said).to_owned();
        let mut shown_bytes = begun.len().saturating_sub(text.len());
        if is_harmless(&begun) {
            shown_bytes = begun.len();
        }
        let (shown, unshown) = begun.split_at(shown_bytes);
        if !unshown.is_empty() {
            let length = text.len() - unshown.len();
            text.to_mut().truncate(length);
        }
        self.shown = shown.into();
        self.unshown = unshown.into();
    }
}

impl Draft<'_> {
    /// An agent may have kept the token of an earlier call, or have been given a later one.
    pub fn secrets_of(&self, run: u32) -> Secrets {
        let secrets = self.secrets.clone();
        let mut runs = vec![self.head.turn.author.run, run, self.head.runs];
        runs.dedup();
        for run in runs {
            secrets.add(&self.head.callback_token(run));
            secrets.add(&self.head.callback_secret(run).to_string());
        }
        secrets
    }

    /// Its parts may be pieces too, and some agents send each token of their model as a note.
    pub(super) fn withhold_in_message(
        &mut self,
        message: &mut Message,
        is_note: bool,
        secrets: &Secrets,
    ) -> Result<()> {
        let mut chunk = Chunk {
            append: is_note,
            last: !is_note,
            ..Chunk::whole(Artifact::new(NOTES, std::mem::take(&mut message.parts)))
        };
        self.withhold(&mut chunk, Author::default(), secrets)?;
        message.parts = chunk.artifact.parts;
        Ok(())
    }

    pub(super) fn withhold(
        &mut self,
        chunk: &mut Chunk,
        author: Author,
        secrets: &Secrets,
    ) -> Result<()> {
        let Artifact { id, parts, .. } = &mut chunk.artifact;
        let all = &mut self.head.turn.withheld;
        let earlier = all.extract_if(.., |end| end.artifact == *id).next();
        let mut end = earlier.filter(|_| chunk.append).unwrap_or_default();
        if !end.unshown.is_empty() && parts.first().is_none_or(|part| part.as_text().is_none()) {
            parts.insert(0, Part::text(""));
        }
        let mut parts = parts.iter_mut().peekable();
        while let Some(part) = parts.next() {
            let Content::Text(text) = &mut part.content else {
                continue;
            };
            end.lead_into(text, secrets);
            match parts.peek() {
                None if !chunk.last => end.take_from(text, secrets, |begun| {
                    // In a stream the next piece is near, so a key is hidden from its first letter.
                    let is_of_key = self.secrets.begun_in(begun) == begun;
                    begun.len() <= HARMLESS_BYTES && !(author.is_streaming && is_of_key)
                }),
                Some(next) if next.as_text().is_some() => {
                    end.take_from(text, secrets, |begun| begun.len() <= HARMLESS_BYTES);
                }
                None | Some(_) => end = Withheld::default(),
            }
        }
        if end != Withheld::default() && !chunk.last {
            end.artifact.clone_from(id);
            self.head.turn.withheld.push(end);
        }
        self.let_out_beyond(MAX_WITHHELD_BYTES)
    }

    /// Records the oldest ends as they are, until the others take no more than this.
    pub fn let_out_beyond(&mut self, bytes: usize) -> Result<()> {
        let stored_bytes = |all: &[Withheld]| all.iter().map(Withheld::stored_bytes).sum::<usize>();
        while stored_bytes(&self.head.turn.withheld) > bytes {
            if let Some(chunk) = self.head.turn.withheld.remove(0).to_chunk() {
                self.record_chunk(chunk)?;
            }
        }
        Ok(())
    }
}
