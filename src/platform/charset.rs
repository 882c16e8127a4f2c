//! Turns text of a declared charset into UTF-8.

use super::js;
use crate::json::Rope;

/// All at once, a text would be in JavaScript twice its size, and come back into thrice its size.
const STEP_BYTES: usize = 64 * 1024;

pub enum Undecoded {
    UnknownCharset,
    Invalid,
    TooLong,
}

/// It drops a byte order mark, and refuses bytes that are not of its charset.
pub struct TextDecoder(js::TextDecoder);

impl TextDecoder {
    pub fn new(charset: &str) -> Result<Self, Undecoded> {
        let options = js::Options::new();
        options.set_fatal(true);
        let decoder = js::TextDecoder::new(charset, &options);
        decoder.map(Self).map_err(|_| Undecoded::UnknownCharset)
    }

    /// A piece may end inside a character, unless it is the last.
    pub fn decode(&self, piece: &[u8], is_last: bool) -> Result<String, Undecoded> {
        let options = js::Options::new();
        options.set_stream(!is_last);
        self.0
            .decode(piece, &options)
            .map_err(|_| Undecoded::Invalid)
    }
}

/// A whole text. The bytes are within `limit`, and the result must be too.
pub fn decode_text(bytes: Vec<u8>, charset: &str, limit: usize) -> Result<String, Undecoded> {
    // Nearly all text is UTF-8 already, and needs no copy.
    if charset.eq_ignore_ascii_case("utf-8") {
        let mut text = String::from_utf8(bytes).map_err(|_| Undecoded::Invalid)?;
        if text.starts_with('\u{feff}') {
            text.remove(0);
        }
        return Ok(text);
    }
    let decoder = TextDecoder::new(charset)?;
    let mut text = Rope::default();
    let mut steps = bytes.chunks(STEP_BYTES).peekable();
    while let Some(step) = steps.next() {
        text.push(decoder.decode(step, steps.peek().is_none())?.as_bytes());
        if text.len() > limit {
            return Err(Undecoded::TooLong);
        }
    }
    drop(bytes);
    Ok(text.into_string())
}
