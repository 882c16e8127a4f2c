//! Text that came in pieces is one entry of the log, and still one event for each piece.
//!
//! The entry has the id of its last piece, and the others have the ids just before that. So whoever
//! has had some of its pieces can take only the rest.

use super::{Chunk, Content, Entry, Event, Part, Seq};
use crate::json::Text;
use std::ops::RangeInclusive;

impl Chunk {
    /// Its text, if it is only more text for an artifact that goes on.
    pub fn as_piece(&self) -> Option<&Text> {
        match self.artifact.parts.as_slice() {
            [
                Part {
                    content: Content::Text(text),
                    ..
                },
            ] if self.append && !self.last => Some(text),
            _ => None,
        }
    }

    fn text_mut(&mut self) -> Option<&mut Text> {
        match &mut self.artifact.parts.first_mut()?.content {
            Content::Text(text) => Some(text),
            _ => None,
        }
    }

    fn with_text(&self, text: Text) -> Self {
        let mut chunk = self.clone();
        if let Some(own) = chunk.text_mut() {
            *own = text;
        }
        chunk
    }

    /// Takes in a piece that differs from this one only in its text. Returns whether it did.
    pub fn join(&mut self, next: &Self) -> bool {
        let (Some(_), Some(more)) = (self.as_piece(), next.as_piece()) else {
            return false;
        };
        if self.with_text(more.clone()) != *next {
            return false;
        }
        if let Some(text) = self.text_mut() {
            text.to_mut().push_str(more);
        }
        true
    }
}

impl Entry {
    pub fn first_seq(&self) -> Seq {
        self.seq - self.cuts.len() as Seq
    }

    /// The same as [`Chunk::join`]. The piece gets the next id.
    pub fn join(&mut self, next: &Chunk) -> bool {
        let Event::Chunk(chunk) = &mut self.event else {
            return false;
        };
        let cut = chunk.as_piece().map_or(0, |text| text.len());
        if !chunk.join(next) {
            return false;
        }
        self.cuts.push(cut as u32);
        self.seq += 1;
        true
    }

    /// Those of its pieces that have these ids, of which there must be one.
    pub fn slice(&self, ids: RangeInclusive<Seq>) -> Self {
        let Event::Chunk(chunk) = &self.event else {
            return self.clone();
        };
        let Some(text) = chunk.as_piece().filter(|_| !self.cuts.is_empty()) else {
            return self.clone();
        };
        let first = (ids.start() - self.first_seq()) as usize;
        let last = (ids.end() - self.first_seq()) as usize;
        let end_of = |place: usize| self.cuts.get(place).map_or(text.len(), |cut| *cut as usize);
        let start = first.checked_sub(1).map_or(0, end_of);
        let text = text.get(start..end_of(last)).unwrap_or_default();
        let cuts = self.cuts.get(first..last).unwrap_or_default();
        Self {
            cuts: cuts.iter().map(|cut| cut - start as u32).collect(),
            ..Self::new(*ids.end(), Event::Chunk(chunk.with_text(text.into())))
        }
    }

    /// What is news to one who has had everything up to this id.
    pub fn after(self, seq: Seq) -> Option<Self> {
        if seq < self.first_seq() {
            return Some(self);
        }
        (seq < self.seq).then(|| self.slice(seq + 1..=self.seq))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::Artifact;
    use proptest::prelude::*;

    fn piece(text: &str) -> Chunk {
        Chunk::more(Artifact::new("a", vec![Part::text(text)]))
    }

    fn joined(first_seq: Seq, texts: &[String]) -> Entry {
        let mut entry = Entry::new(first_seq, Event::Chunk(piece(&texts[0])));
        assert!(texts[1..].iter().all(|text| entry.join(&piece(text))));
        entry
    }

    proptest! {
        #[test]
        fn any_slice_is_its_pieces_joined(texts in prop::collection::vec("[aé😀]{0,3}", 1..8)) {
            let entry = joined(10, &texts);
            for first in 0..texts.len() {
                for last in first..texts.len() {
                    let ids = 10 + first as Seq..=10 + last as Seq;
                    prop_assert_eq!(entry.slice(ids), joined(10 + first as Seq, &texts[first..=last]));
                }
            }
        }
    }

    #[test]
    fn a_piece_that_says_more_than_its_text_is_not_joined() {
        let mut named = piece("b");
        named.artifact.name = Some("Name".into());
        assert!(!piece("a").join(&named) && named.clone().join(&named));
    }
}
