//! Writes parts as MCP's content blocks.

use super::client::Client;
use crate::http::ESCAPED_IN_NAMES;
use crate::json::{Fragment, Out, object};
use crate::model::{Content, Part, TaskId, Whole};
use percent_encoding::utf8_percent_encode;
use std::iter::once;

/// Hosts pass an `image` on to their model, whose API refuses the whole conversation over any other.
const IMAGE_TYPES: [&str; 4] = ["image/png", "image/jpeg", "image/gif", "image/webp"];
/// As in most file systems. A URI takes up to three times as many.
const MAX_NAME_BYTES: usize = 255;

pub fn text(text: Out<'_>) -> Out<'_> {
    object! { "type": "text", "text": text }
}

/// `place` is the part's own among those of its result.
pub fn block(part: Whole<'_>, task: TaskId, place: usize, client: Client) -> Out<'_> {
    match &part.first.content {
        // MCP has no block for data. It is in `structuredContent` as well.
        Content::Text(_) | Content::Data(_) => text(part.string()),
        Content::Url(_) if client.is_early => text(part.string()),
        Content::Url(url) => object! {
            "type": "resource_link",
            "uri": url,
            "name": part.first.filename.as_deref().unwrap_or(url),
            "mimeType": part.first.media_type.as_ref(),
        },
        Content::Bytes(_) => file(part, task, place, client),
    }
}

fn file(part: Whole<'_>, task: TaskId, place: usize, client: Client) -> Out<'_> {
    let mode = part.first.mode();
    if IMAGE_TYPES.contains(&mode.as_str()) {
        return object! { "type": "image", "data": part.string(), "mimeType": mode };
    }
    let media_type = part
        .first
        .media_type
        .as_ref()
        .map_or(mode.clone().into(), Out::from);
    if mode.starts_with("audio/") && !client.is_early {
        return object! { "type": "audio", "data": part.string(), "mimeType": media_type };
    }
    // An embedded file has no name but the end of its URI, which nothing serves.
    let name = part.first.filename.as_deref().unwrap_or("file");
    let (name, _) = name.split_at(name.floor_char_boundary(MAX_NAME_BYTES));
    let name = utf8_percent_encode(name, ESCAPED_IN_NAMES);
    let resource = object! {
        "uri": format!("a2a-edge://tasks/{task}/{place}/{name}"),
        "mimeType": media_type,
        "blob": part.string(),
    };
    object! { "type": "resource", "resource": resource }
}

/// A file in `structuredContent`, which has a link or a file's text, but no bytes.
pub fn mention(file: &Part, text: Option<String>) -> Out<'_> {
    let url = match &file.content {
        Content::Url(url) => Some(url),
        _ => None,
    };
    object! {
        "name": file.filename.as_ref(),
        "media_type": file.media_type.as_ref(),
        "url": url,
        "text": text,
    }
}

/// The pieces of one string that has the text parts, one to a line.
pub fn texts<'a>(parts: impl Iterator<Item = Whole<'a>>) -> impl Iterator<Item = Fragment<'a>> {
    joined(parts.filter(|part| part.first.as_text().is_some()), "\n")
}

/// The same with all that a person can read, a paragraph each.
pub fn readable<'a>(parts: impl Iterator<Item = Whole<'a>>) -> impl Iterator<Item = Fragment<'a>> {
    let readable = parts.filter(|part| !matches!(part.first.content, Content::Bytes(_)));
    joined(readable, "\n\n")
}

fn joined<'a>(
    parts: impl Iterator<Item = Whole<'a>>,
    separator: &'a str,
) -> impl Iterator<Item = Fragment<'a>> {
    let pieces =
        parts.flat_map(move |part| once(Fragment::Short(separator)).chain(part.fragments()));
    pieces.skip(1)
}
