//! Reads the files of a result that are text, since a model can do nothing with their base64.

use crate::http;
use crate::json::escaped_length;
use crate::model::{Content, Part, Whole};
use crate::platform;
use base64::Engine;
use base64::engine::general_purpose::STANDARD;

/// Of one result's files together, as JSON has them. Unlike a text part, this text is copied into the reply.
const MAX_TEXT_BYTES: usize = 1024 * 1024;
/// Subtypes, and suffixes such as that of `image/svg+xml`, which are text outside `text/*` too.
const TEXT_SYNTAXES: [&str; 8] = [
    "json",
    "xml",
    "yaml",
    "toml",
    "csv",
    "sql",
    "javascript",
    "sh",
];

/// Each part, with its text if it is a file that can be shown as such.
pub fn with_texts<'a>(
    parts: impl Iterator<Item = Whole<'a>>,
) -> impl Iterator<Item = (Whole<'a>, Option<String>)> {
    let mut room = MAX_TEXT_BYTES;
    parts.map(move |part| {
        let text = text_of(part, room).filter(|text| escaped_length(text) <= room);
        room -= text.as_deref().map_or(0, escaped_length);
        (part, text)
    })
}

fn text_of(part: Whole<'_>, room: usize) -> Option<String> {
    if !is_text_file(part.first) {
        return None;
    }
    let mut bytes = Vec::new();
    for chunk in part.payloads() {
        // Four digits of base64 are three bytes.
        if bytes.len() + chunk.len() / 4 * 3 > room {
            return None;
        }
        STANDARD.decode_vec(chunk, &mut bytes).ok()?;
    }
    let charset = http::charset(&bytes, part.first.media_type.as_deref());
    platform::decode_text(bytes, charset, room).ok()
}

/// By its media type alone.
fn is_text_file(part: &Part) -> bool {
    if !matches!(part.content, Content::Bytes(_)) {
        return false;
    }
    let mode = part.mode();
    let syntax = mode.rsplit(['/', '+']).next().unwrap_or_default();
    mode.starts_with("text/")
        || http::is_json_lines(&mode)
        || TEXT_SYNTAXES.contains(&syntax.trim_start_matches("x-"))
}
