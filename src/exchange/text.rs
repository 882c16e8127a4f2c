//! Reads bytes as text, in the charset that they declare.

use crate::http;
use crate::platform::{self, Undecoded};

pub enum Unreadable {
    UnknownCharset,
    Malformed,
    TooLong,
}

/// A byte order mark overrules the media type, as in the Encoding Standard's "decode".
pub fn charset_of<'a>(bytes: &[u8], media_type: Option<&'a str>) -> &'a str {
    match bytes {
        [0xef, 0xbb, 0xbf, ..] => "utf-8",
        [0xfe, 0xff, ..] => "utf-16be",
        [0xff, 0xfe, ..] => "utf-16le",
        _ => http::charset(media_type.unwrap_or_default()),
    }
}

/// A byte order mark is dropped. The bytes are within `limit`, and the text must be too.
pub fn decode(bytes: Vec<u8>, charset: &str, limit: usize) -> Result<String, Unreadable> {
    // Nearly all text is UTF-8 already, and needs no copy.
    if charset.eq_ignore_ascii_case("utf-8") {
        let mut text = String::from_utf8(bytes).map_err(|_| Unreadable::Malformed)?;
        if text.starts_with('\u{feff}') {
            text.remove(0);
        }
        return Ok(text);
    }
    let decoded = platform::decode_text(&bytes, charset, limit);
    drop(bytes);
    match decoded {
        Ok(decoded) if decoded.has_replacements => Err(Unreadable::Malformed),
        Ok(decoded) => Ok(decoded.text.into_string()),
        Err(Undecoded::UnknownCharset) => Err(Unreadable::UnknownCharset),
        Err(Undecoded::TooLong) => Err(Unreadable::TooLong),
    }
}
