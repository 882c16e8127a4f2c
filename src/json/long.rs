//! A document that is nearly all one string. Read whole, it would need two unbroken blocks of its size.

use super::{Rope, read, scan};
use std::ops::Range;

/// An escaped pair of surrogates.
const LONGEST_CHARACTER: usize = 12;

/// A document's longest string, less its quotation marks.
pub struct LongestString<'a> {
    document: &'a Rope,
    place: Range<usize>,
}

impl<'a> LongestString<'a> {
    pub fn of(document: &'a Rope) -> Self {
        let bytes = document.pieces().flat_map(|piece| piece.into_owned());
        let (mut place, mut start) = (0..0, 0);
        for (offset, (_, is_quoted)) in scan(bytes).enumerate() {
            if !is_quoted {
                start = offset + 1;
            } else if offset - start > place.len() + 1 {
                place = start + 1..offset;
            }
        }
        Self { document, place }
    }

    /// The length of the document without it.
    pub fn others_bytes(&self) -> usize {
        self.document.len() - self.place.len()
    }

    /// The document with another text in its place, which must need no escapes.
    pub fn replaced_by(&self, text: &str) -> Vec<u8> {
        let before = self.slices(0..self.place.start);
        let after = self.slices(self.place.end..self.document.len());
        before.chain([text.into()]).chain(after).flatten().collect()
    }

    /// What it says, in pieces. `None` if it is no valid string.
    pub fn pieces(&self) -> Option<Vec<String>> {
        let (mut pieces, mut unread) = (Vec::new(), Vec::new());
        for slice in self.slices(self.place.clone()) {
            unread.extend(slice);
            // What ends inside a character or an escape does not parse.
            let mut lengths = (0..=unread.len()).rev().take(LONGEST_CHARACTER);
            let (length, text) =
                lengths.find_map(|length| Some((length, unescaped(unread.get(..length)?)?)))?;
            unread.drain(..length);
            pieces.push(text);
        }
        unread.is_empty().then_some(pieces)
    }

    fn slices(&self, range: Range<usize>) -> impl Iterator<Item = Vec<u8>> {
        let mut end = 0;
        self.document.pieces().filter_map(move |piece| {
            let start = end;
            end += piece.len();
            let within = |offset: usize| offset.clamp(start, end) - start;
            let slice = piece.get(within(range.start)..within(range.end))?;
            (!slice.is_empty()).then(|| slice.to_vec())
        })
    }
}

fn unescaped(inside: &[u8]) -> Option<String> {
    let string = [b"\"", inside, b"\""].concat();
    read::string(read::syntax(&string).ok()?).ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_string_is_read_wherever_the_pieces_end() {
        let unit = r#"é\ud83d\ude00\\\"a\n😀"#;
        for shift in 0..unit.len() {
            let (key, string) = ("k".repeat(shift), unit.repeat(12_000));
            let document = Rope::from(format!(r#"{{"{key}":["{string}",""]}}"#).as_str());
            let longest = LongestString::of(&document);
            let others = format!(r#"{{"{key}":["x",""]}}"#);
            assert_eq!(longest.replaced_by("x"), others.as_bytes());
            let pieces = longest.pieces().unwrap();
            assert!(pieces.len() > 1 && pieces.concat() == "é😀\\\"a\n😀".repeat(12_000));
        }
    }

    #[test]
    fn a_string_that_is_not_valid_is_refused() {
        for string in [r#""a\ud83d""#, r#""a\qb""#, "\"a\nb\""] {
            assert_eq!(LongestString::of(&string.into()).pieces(), None);
        }
    }
}
