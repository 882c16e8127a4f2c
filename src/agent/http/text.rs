//! The text of a stream. Handlers send it in pieces, and many then send it whole, so this decides
//! what in an event is new.

use super::label::{Label, Meaning};
use crate::agent::openai::transcript::Transcript;
use crate::json;

/// Shorter tokens repeat what came before by chance, as in `1`, `0`, `10`.
const MIN_RESTATED_BYTES: usize = 4;

/// How an event holds its text. The pieces of one answer all have the same shape.
#[derive(PartialEq)]
pub enum Shape {
    Plain(Label),
    /// With its `status`.
    Object(Label, Option<String>),
    Chunk,
}

/// What an event's text does to the answer.
pub enum Taken<'t> {
    More(&'t str),
    /// It is the whole answer, and what came before was not.
    Instead,
    /// It is neither a piece like the others nor the whole.
    Misfit,
}

#[derive(Default)]
pub struct Text {
    said: Transcript,
    /// What has been said since the last aside, such as a call of a tool.
    passage: Transcript,
    is_passage_over: bool,
    shape: Option<Shape>,
    pieces: usize,
    first_bytes: usize,
    last: json::Text,
    /// Each piece has begun with the one before it.
    is_chain: bool,
    /// The last piece is all the pieces before it.
    ends_in_recap: bool,
}

impl Text {
    pub fn is_blank(&self) -> bool {
        self.said.is_blank()
    }

    pub fn kept_bytes(&self) -> usize {
        self.last.len()
    }

    pub fn has_shape(&self, shape: &Shape) -> bool {
        self.shape.as_ref() == Some(shape)
    }

    pub fn on_aside(&mut self) {
        self.is_passage_over = true;
    }

    pub fn take<'t>(&mut self, text: &'t json::Text, shape: Shape, is_last: bool) -> Taken<'t> {
        let is_alike = self.is_blank() || self.has_shape(&shape);
        if (is_last || !is_alike)
            && let Some(rest) = self.said.rest_of(text)
        {
            self.said.add(rest);
            self.is_chain = false;
            self.ends_in_recap = false;
            return Taken::More(rest);
        }
        if is_alike {
            self.add(text, shape);
            return Taken::More(text);
        }
        let is_whole = match &shape {
            Shape::Plain(label) | Shape::Object(label, _) => label.meaning() == Meaning::Whole,
            Shape::Chunk => false,
        };
        if is_whole
            || self
                .restated()
                .is_some_and(|whole| text.starts_with(&**whole))
        {
            *self = Self::default();
            self.add(text, shape);
            return Taken::Instead;
        }
        let says_nothing_new =
            self.passage.rest_of(text) == Some("") || Label::new(text).says_it_ended();
        if is_last && says_nothing_new {
            return Taken::More("");
        }
        Taken::Misfit
    }

    fn add(&mut self, piece: &json::Text, shape: Shape) {
        if self.is_blank() {
            self.shape = Some(shape);
            self.first_bytes = piece.len();
            self.is_chain = true;
            self.pieces = 0;
        } else {
            self.is_chain &= piece.starts_with(&*self.last);
        }
        self.ends_in_recap = self.pieces > 1 && self.said.rest_of(piece) == Some("");
        self.pieces += 1;
        self.said.add(piece);
        if std::mem::take(&mut self.is_passage_over) {
            self.passage = Transcript::default();
        }
        self.passage.add(piece);
        self.last = piece.clone();
    }

    /// The last piece, if it was no piece but the whole answer. Only the stream's end shows that:
    /// the text grew with each event, or came once more.
    pub fn restated(&self) -> Option<&json::Text> {
        let has_grown = self.is_chain && self.last.len() > self.first_bytes;
        let is_whole = (has_grown || self.ends_in_recap)
            && self.last.trim().len() >= MIN_RESTATED_BYTES
            && !self.has_shape(&Shape::Chunk);
        is_whole.then_some(&self.last)
    }
}
