//! A document that is nearly all one string. Read whole, it would need two unbroken blocks of its size.

use super::{Rope, read, scan};
use std::borrow::Cow;
use std::ops::Range;

/// An escaped pair of surrogates.
const LONGEST_CHARACTER: usize = 12;

/// Where a document's longest string lies, less its quotation marks.
pub struct LongestString(Range<usize>);

impl LongestString {
    pub fn of(document: &Rope) -> Self {
        let bytes = document.pieces().flat_map(Cow::into_owned);
        let (mut place, mut start) = (0..0, 0);
        for (offset, (_, is_quoted)) in scan(bytes).enumerate() {
            if !is_quoted {
                start = offset + 1;
            } else if offset - start > place.len() + 1 {
                place = start + 1..offset;
            }
        }
        Self(place)
    }

    pub fn bytes(&self) -> usize {
        self.0.len()
    }

    /// The document with another text in its place, which must need no escapes.
    pub fn replaced_by(&self, text: &str, document: &Rope) -> Vec<u8> {
        let before = slices(document.pieces(), 0..self.0.start);
        let after = slices(document.pieces(), self.0.end..document.len());
        before.chain([text.into()]).chain(after).flatten().collect()
    }

    /// What it says, in pieces that take the place of the document's. `None` if it is no valid string.
    pub fn into_pieces(self, document: Rope) -> Option<Vec<String>> {
        let (mut pieces, mut unread) = (Vec::new(), Vec::new());
        for slice in slices(document.into_pieces(), self.0) {
            unread.extend(slice);
            // What ends inside a character or an escape does not parse.
            let mut lengths = (0..=unread.len()).rev().take(LONGEST_CHARACTER);
            let (length, text) =
                lengths.find_map(|length| Some((length, unescaped(unread.get(..length)?)?)))?;
            unread = unread.split_off(length);
            pieces.push(text);
        }
        unread.is_empty().then_some(pieces)
    }
}

/// What each piece has of this range of their bytes.
fn slices(
    pieces: impl Iterator<Item = impl AsRef<[u8]>>,
    range: Range<usize>,
) -> impl Iterator<Item = Vec<u8>> {
    let mut end = 0;
    pieces.filter_map(move |piece| {
        let start = end;
        end += piece.as_ref().len();
        let within = |offset: usize| offset.clamp(start, end) - start;
        let slice = piece.as_ref().get(within(range.start)..within(range.end))?;
        (!slice.is_empty()).then(|| slice.to_vec())
    })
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
            assert_eq!(longest.replaced_by("x", &document), others.as_bytes());
            let pieces = longest.into_pieces(document).unwrap();
            assert!(pieces.len() > 1 && pieces.concat() == "é😀\\\"a\n😀".repeat(12_000));
        }
    }

    #[test]
    fn a_string_that_is_not_valid_is_refused() {
        for string in [r#""a\ud83d""#, r#""a\qb""#, "\"a\nb\""] {
            let document = Rope::from(string);
            assert_eq!(LongestString::of(&document).into_pieces(document), None);
        }
    }
}
