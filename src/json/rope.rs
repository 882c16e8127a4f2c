//! Bytes in pieces. Wasm memory never shrinks, so large output must not grow by doubling. Nor is a
//! long text copied into it: the rope refers to the text, which is escaped as it is sent.

use super::deferred::Deferred;
use super::writer::Writer;
use super::{Json, Text, text};
use std::any::Any;
use std::borrow::Cow;
use std::iter::once;
use std::rc::Rc;

/// Also the most that one stored row takes from a rope, far below the platform's 2 MB.
const PIECE: usize = 256 * 1024;
/// Less than this is cheaper to copy than to refer to.
const WORTH_REFERRING: usize = 128;
/// Less than this is cheaper to copy for each reader than to put together for each.
const WORTH_SHARING: usize = 32 * 1024;
/// How much of a text is escaped at a time.
const ESCAPING_STEP: usize = 2 * 1024;

#[derive(Clone, Debug, Default)]
pub struct Rope {
    sealed: Vec<Piece>,
    sealed_bytes: usize,
    last: Vec<u8>,
    /// What each reader takes, for a part that is written as it is read.
    writing_bytes: usize,
    /// What is to live for as long as the rope does.
    kept: Vec<Rc<dyn Any>>,
}

#[derive(Clone, Debug)]
enum Piece {
    Bytes(Vec<u8>),
    /// It has nothing to escape.
    Plain(Text),
    Escaped(Text),
    Json(Json),
    /// It has characters that some clients take for line breaks.
    OnOneLine(Json),
    /// Its text, escaped to stand in a string.
    Quoted(Json),
    Shared(Rc<Rope>),
    Deferred(Rc<dyn Deferred>),
}

impl Rope {
    pub fn with_capacity(bytes: usize) -> Self {
        Self {
            last: Vec::with_capacity(bytes),
            ..Self::default()
        }
    }

    pub(super) fn of_deferred(json: Rc<dyn Deferred>, length: usize, writing_bytes: usize) -> Self {
        Self {
            sealed: vec![Piece::Deferred(json)],
            sealed_bytes: length,
            writing_bytes,
            ..Self::default()
        }
    }

    pub fn push(&mut self, mut bytes: &[u8]) {
        // Most of JSON is written a byte at a time, and in wasm each copy is a call to the runtime.
        if let [byte] = *bytes
            && self.last.len() + 1 < PIECE
        {
            return self.last.push(byte);
        }
        while let Some((fits, rest)) = bytes.split_at_checked(PIECE - self.last.len()) {
            self.last.reserve_exact(fits.len());
            self.last.extend_from_slice(fits);
            self.seal();
            bytes = rest;
        }
        self.last.extend_from_slice(bytes);
    }

    /// Appends the text as it stands inside a JSON string.
    pub fn push_text(&mut self, text: &Text) {
        let length = text::escaped_length(text);
        if length < WORTH_REFERRING {
            text::escape(text, self);
        } else if length == text.len() {
            self.refer(Piece::Plain(text.clone()), length);
        } else {
            self.refer(Piece::Escaped(text.clone()), length);
        }
    }

    /// Appends the JSON's text as it stands inside a JSON string.
    pub fn push_quoted(&mut self, json: &Json) {
        if json.text().len() < WORTH_REFERRING {
            return text::escape(json.text(), self);
        }
        let length = text::escaped_length(json.text());
        self.refer(Piece::Quoted(json.clone()), length);
    }

    pub fn push_json(&mut self, json: &Json) {
        let text = json.text();
        if text.len() < WORTH_REFERRING {
            return self.push(text::on_one_line(text).as_bytes());
        }
        let length = text::length_on_one_line(text);
        if length == text.len() {
            self.refer(Piece::Json(json.clone()), length);
        } else {
            self.refer(Piece::OnOneLine(json.clone()), length);
        }
    }

    /// Appends a rope that others have too.
    pub fn share(&mut self, other: &Rc<Self>) {
        match other.contiguous() {
            Some(bytes) if bytes.len() < WORTH_SHARING => self.push(bytes),
            _ => self.refer_to_shared(other),
        }
    }

    /// A rope that is all of a shared one, however short that is.
    pub fn of_shared(other: &Rc<Self>) -> Self {
        let mut rope = Self::default();
        rope.refer_to_shared(other);
        rope
    }

    /// The counterpart of [`Self::of_shared`].
    pub fn as_shared(&self) -> Option<&Rc<Self>> {
        match (self.sealed.as_slice(), self.last.as_slice()) {
            ([Piece::Shared(shared)], []) => Some(shared),
            _ => None,
        }
    }

    fn refer_to_shared(&mut self, other: &Rc<Self>) {
        self.refer(Piece::Shared(other.clone()), other.len());
        self.writing_bytes = self.writing_bytes.max(other.writing_bytes);
        self.kept.extend_from_slice(&other.kept);
    }

    /// The same bytes, laid out for [`Self::share`].
    pub fn for_sharing(mut self) -> Self {
        if self.len() < WORTH_SHARING {
            return Self {
                last: self.into_vec(),
                ..Self::default()
            };
        }
        self.seal();
        self.sealed.shrink_to_fit();
        self
    }

    pub fn append(&mut self, other: Self) {
        let mut referred_bytes = other.sealed_bytes;
        for piece in other.sealed {
            match piece {
                Piece::Bytes(bytes) => {
                    referred_bytes -= bytes.len();
                    self.push(&bytes);
                }
                referred => self.refer(referred, 0),
            }
        }
        self.sealed_bytes += referred_bytes;
        self.push(&other.last);
        self.writing_bytes = self.writing_bytes.max(other.writing_bytes);
        self.kept.extend(other.kept);
    }

    pub fn keeping(mut self, value: Rc<dyn Any>) -> Self {
        self.kept.push(value);
        self
    }

    fn refer(&mut self, piece: Piece, length: usize) {
        self.seal();
        self.sealed.push(piece);
        self.sealed_bytes += length;
    }

    fn seal(&mut self) {
        if self.last.is_empty() {
            return;
        }
        let mut bytes = std::mem::take(&mut self.last);
        bytes.shrink_to_fit();
        self.sealed_bytes += bytes.len();
        self.sealed.push(Piece::Bytes(bytes));
    }

    pub fn len(&self) -> usize {
        self.sealed_bytes + self.last.len()
    }

    /// The memory that it takes besides what it shares.
    pub fn own_bytes(&self) -> usize {
        let mut bytes = self.last.capacity() + self.sealed.capacity() * size_of::<Piece>();
        for piece in &self.sealed {
            if let Piece::Bytes(own) = piece {
                bytes += own.capacity();
            }
        }
        bytes
    }

    /// The same, while it is being read.
    pub fn bytes_to_send(&self) -> usize {
        self.own_bytes() + self.writing_bytes
    }

    /// The bytes, if they lie in one piece.
    pub fn contiguous(&self) -> Option<&[u8]> {
        self.sealed.is_empty().then_some(&self.last)
    }

    pub fn pieces(&self) -> Pieces<'_> {
        let sealed = self.sealed.iter().flat_map(Piece::pieces);
        let all = sealed.chain(once(Cow::Borrowed(self.last.as_slice())));
        Box::new(all.filter(|piece| !piece.is_empty()))
    }

    /// Frees each piece as it is taken.
    pub fn into_pieces(self) -> impl Iterator<Item = Vec<u8>> {
        let sealed = self.sealed.into_iter().flat_map(Piece::into_steps);
        sealed.chain(once(self.last))
    }

    /// The bytes in pieces that are all of one length, but for the last.
    pub fn pages(&self) -> impl Iterator<Item = Vec<u8>> {
        let (mut pieces, mut page) = (self.pieces(), Vec::new());
        std::iter::from_fn(move || {
            while page.len() < PIECE
                && let Some(piece) = pieces.next()
            {
                page.extend_from_slice(&piece);
            }
            let rest = page.split_off(page.len().min(PIECE));
            Some(std::mem::replace(&mut page, rest)).filter(|page| !page.is_empty())
        })
    }

    pub fn into_vec(self) -> Vec<u8> {
        if self.sealed.is_empty() {
            return self.last;
        }
        let mut whole = Vec::with_capacity(self.len());
        for piece in self.pieces() {
            whole.extend_from_slice(&piece);
        }
        whole
    }

    /// For a rope of text, which all JSON is.
    pub fn into_string(self) -> String {
        String::from_utf8(self.into_vec()).unwrap_or_else(|error| {
            debug_assert!(false, "a rope of text is not UTF-8");
            String::from_utf8_lossy(error.as_bytes()).into_owned()
        })
    }
}

type Pieces<'a> = Box<dyn Iterator<Item = Cow<'a, [u8]>> + 'a>;

impl Piece {
    fn pieces(&self) -> Pieces<'_> {
        let bytes = match self {
            Self::Bytes(bytes) => bytes,
            Self::Plain(text) => text.as_bytes(),
            Self::Json(json) => json.text().as_bytes(),
            Self::OnOneLine(_) | Self::Escaped(_) | Self::Quoted(_) => {
                return Box::new(self.clone().into_steps().map(Cow::Owned));
            }
            Self::Shared(rope) => return rope.pieces(),
            Self::Deferred(json) => {
                let steps = Writer::new(json.out()).steps();
                return Box::new(steps.flat_map(Rope::into_pieces).map(Cow::Owned));
            }
        };
        Box::new(once(Cow::Borrowed(bytes)))
    }

    /// A text comes a little at a time.
    fn into_steps(self) -> impl Iterator<Item = Vec<u8>> {
        let (mut unread, mut offset) = (Some(self), 0);
        std::iter::from_fn(move || {
            let (text, write): (&str, fn(&str) -> Vec<u8>) = match unread.as_ref()? {
                Self::Plain(text) => (text, copied),
                Self::Escaped(text) => (text, escaped),
                Self::Json(json) => (json.text(), copied),
                Self::OnOneLine(json) => (json.text(), on_one_line),
                Self::Quoted(json) => (json.text(), escaped),
                Self::Bytes(_) | Self::Shared(_) | Self::Deferred(_) => {
                    return unread.take().map(Self::into_vec);
                }
            };
            let step = steps(text.get(offset..)?, ESCAPING_STEP).next()?;
            offset += step.len();
            Some(write(step))
        })
    }

    fn into_vec(self) -> Vec<u8> {
        match self {
            Self::Bytes(bytes) => bytes,
            referred => referred.pieces().collect::<Vec<_>>().concat(),
        }
    }
}

fn copied(text: &str) -> Vec<u8> {
    text.into()
}

fn escaped(text: &str) -> Vec<u8> {
    let mut escaped = Vec::with_capacity(text.len() + text.len() / 8);
    text::escape(text, &mut escaped);
    escaped
}

fn on_one_line(json: &str) -> Vec<u8> {
    text::on_one_line(json).into_owned().into_bytes()
}

/// A text in pieces of about this many bytes.
pub fn steps(mut rest: &str, bytes: usize) -> impl Iterator<Item = &str> {
    std::iter::from_fn(move || {
        if rest.is_empty() {
            return None;
        }
        let (step, later) = rest.split_at(rest.ceil_char_boundary(bytes));
        rest = later;
        Some(step)
    })
}

impl From<Vec<u8>> for Rope {
    fn from(bytes: Vec<u8>) -> Self {
        Self {
            sealed_bytes: bytes.len(),
            sealed: vec![Piece::Bytes(bytes)],
            ..Self::default()
        }
    }
}

impl From<&str> for Rope {
    fn from(text: &str) -> Self {
        let mut rope = Self::default();
        rope.push(text.as_bytes());
        rope
    }
}

impl std::io::Write for Rope {
    fn write(&mut self, bytes: &[u8]) -> std::io::Result<usize> {
        self.push(bytes);
        Ok(bytes.len())
    }

    fn flush(&mut self) -> std::io::Result<()> {
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn holds_what_was_pushed_in_bounded_pieces() {
        let mut rope = Rope::default();
        let mut expected = Vec::new();
        for (fill, size) in [(1, 10), (2, PIECE - 10), (3, 0), (4, 2 * PIECE + 1)] {
            rope.push(&vec![fill; size]);
            expected.extend(vec![fill; size]);
            assert_eq!(rope.len(), expected.len());
        }
        assert!(rope.pieces().all(|piece| piece.len() <= PIECE));
        assert_eq!(rope.into_vec(), expected);
    }

    #[test]
    fn long_data_is_put_on_one_line_with_no_copy() {
        let mut rope = Rope::default();
        let data = Json::of(&format!("[\"{}\"]", "é\u{2028}".repeat(9000)));
        rope.push_json(&data);
        let expected = format!("[\"{}\"]", "é\\u2028".repeat(9000));
        assert!(rope.own_bytes() < 1024);
        assert_eq!(rope.len(), expected.len());
        assert_eq!(rope.into_string(), expected);
    }

    #[test]
    fn a_long_text_is_not_copied_however_often_it_is_written() {
        for unit in ["plain", "é\n\"\u{1}😀"] {
            let text = Text::from(unit.repeat(20_000));
            let mut once = Rope::from("\"");
            once.push_text(&text);
            once.push(b"\"");
            let once = Rc::new(once.for_sharing());
            let mut inner = Rope::from(",");
            inner.share(&once);
            inner.push(b"]");
            let mut twice = Rope::from("[");
            twice.share(&once);
            twice.append(inner);

            assert!(once.own_bytes() + twice.own_bytes() < 1024);
            let expected = serde_json::to_string(&[&text, &text]).unwrap();
            assert_eq!(twice.len(), expected.len());
            assert_eq!(twice.into_string(), expected);
        }
    }
}
