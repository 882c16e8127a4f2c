//! Turns text of any charset into UTF-8.

use super::js;
use crate::json::Rope;

/// All at once, a text would be in JavaScript twice its size, and come back into thrice its size.
const STEP_BYTES: usize = 64 * 1024;

pub enum Undecoded {
    UnknownCharset,
    TooLong,
}

/// It is in pieces, so that the bytes it came from can be let go before it is made whole.
#[derive(Default)]
pub struct Decoded {
    pub text: Rope,
    /// It holds U+FFFD, which the runtime puts for what it cannot read.
    pub has_replacements: bool,
}

/// A byte order mark is dropped. `limit` is for the result.
pub fn decode_text(bytes: &[u8], charset: &str, limit: usize) -> Result<Decoded, Undecoded> {
    let unknown = |_| Undecoded::UnknownCharset;
    let decoder = js::TextDecoder::new(charset).map_err(unknown)?;
    let options = js::Options::new();
    let mut decoded = Decoded::default();
    let mut steps = bytes.chunks(STEP_BYTES).peekable();
    while let Some(step) = steps.next() {
        options.set_stream(steps.peek().is_some());
        let piece = decoder.decode(step, &options).map_err(unknown)?;
        decoded.has_replacements |= piece.contains(char::REPLACEMENT_CHARACTER);
        decoded.text.push(piece.as_bytes());
        if decoded.text.len() > limit {
            return Err(Undecoded::TooLong);
        }
    }
    Ok(decoded)
}
