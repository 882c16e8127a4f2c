//! Reads and writes the values of headers.

use super::JSON;
use crate::error::{Kind, Result, excerpt};
use crate::model::{Known, Revision, Span};
use std::fmt::Write;

const MAX_WAIT: Span = Span::seconds(60);
const ETAG_BYTES: usize = 49;
/// A held poll keeps them. One that is left out costs its sender a 304 at worst.
const MAX_KNOWN_REVISIONS: usize = 100;

/// A `Content-Type` in lower case, with no parameters.
pub fn media_type(header: &str) -> String {
    let (media_type, _) = header.split_once(';').unwrap_or((header, ""));
    media_type.trim().to_ascii_lowercase()
}

/// The charset that a body declares. A byte order mark at its start overrules its `Content-Type`, as
/// in the Encoding Standard's "decode".
pub fn charset<'a>(start: &[u8], content_type: Option<&'a str>) -> &'a str {
    match start {
        [0xef, 0xbb, 0xbf, ..] => "utf-8",
        [0xfe, 0xff, ..] => "utf-16be",
        [0xff, 0xfe, ..] => "utf-16le",
        _ => parameter(content_type.unwrap_or_default(), "charset")
            .filter(|charset| !charset.is_empty())
            .unwrap_or("utf-8"),
    }
}

fn parameter<'a>(header: &'a str, wanted: &str) -> Option<&'a str> {
    let mut parameters = header
        .split(';')
        .filter_map(|parameter| parameter.split_once('='));
    let (_, value) = parameters.find(|(name, _)| name.trim().eq_ignore_ascii_case(wanted))?;
    Some(value.trim().trim_matches('"'))
}

pub fn is_json(media_type: &str) -> bool {
    media_type == JSON || media_type.ends_with("+json")
}

pub fn is_json_lines(media_type: &str) -> bool {
    [
        "application/x-ndjson",
        "application/ndjson",
        "application/jsonl",
        "application/x-jsonlines",
    ]
    .contains(&media_type)
}

/// The file's name in a `Content-Disposition`, with no folder.
pub fn filename(header: &str) -> Option<String> {
    let name = match parameter(header, "filename*").and_then(|value| value.rsplit_once('\'')) {
        Some((_, encoded)) => percent_encoding::percent_decode_str(encoded).decode_utf8_lossy(),
        None => parameter(header, "filename")?.into(),
    };
    name.rsplit(['/', '\\']).next().map(String::from)
}

pub fn require_json(content_type: Option<&str>) -> Result<()> {
    if content_type == Some(JSON) {
        return Ok(());
    }
    match content_type.map(media_type) {
        Some(given) if !given.is_empty() && !is_json(&given) => Err(Kind::UnsupportedBody.because(
            format!("Content-Type is {}; send {JSON}.", excerpt(&given, 60)),
        )),
        _ => Ok(()),
    }
}

/// Whether someone's text can stand in a header as it is.
pub fn is_printable(text: &str) -> bool {
    text.bytes()
        .all(|byte| byte == b' ' || byte.is_ascii_graphic())
}

/// What follows `scheme` in an `Authorization` header.
pub fn credentials<'a>(header: &'a str, scheme: &str) -> Option<&'a str> {
    let (given, credentials) = header.split_once(' ')?;
    if !given.eq_ignore_ascii_case(scheme) {
        return None;
    }
    Some(credentials.trim_ascii())
}

pub fn etag(revision: Revision) -> String {
    let mut tag = String::with_capacity(ETAG_BYTES);
    // It writes to memory, so there is no error to pass on.
    let _ = write!(tag, "\"{revision}\"");
    tag
}

/// The tags of an `If-None-Match`, unquoted. They are compared weakly, as RFC 9110 asks: a proxy that
/// compresses a reply marks its tag `W/`.
fn tags(if_none_match: &str) -> impl Iterator<Item = &str> {
    if_none_match
        .split(',')
        .map(|tag| tag.trim().trim_start_matches("W/").trim_matches('"'))
}

pub fn etag_matches(if_none_match: &str, etag: &str) -> bool {
    tags(if_none_match).any(|tag| tag == "*" || tag == etag.trim_matches('"'))
}

/// What an `If-None-Match` says that its sender has of a task.
pub fn known_revisions(if_none_match: &str) -> Known {
    if tags(if_none_match).any(|tag| tag == "*") {
        return Known::Any;
    }
    let revisions = tags(if_none_match).filter_map(Revision::parse);
    Known::These(revisions.take(MAX_KNOWN_REVISIONS).collect())
}

/// The span that `Prefer: wait=N` asks for. RFC 7240 has servers ignore what they cannot read.
pub fn preferred_wait(prefer: &str) -> Option<Span> {
    for preference in prefer.split([',', ';']) {
        let Some((name, value)) = preference.split_once('=') else {
            continue;
        };
        if !name.trim().eq_ignore_ascii_case("wait") {
            continue;
        }
        match value.trim().trim_matches('"').parse::<u128>() {
            Ok(0) => return None,
            Ok(seconds) => {
                return Some(
                    u64::try_from(seconds)
                        .map_or(MAX_WAIT, Span::seconds)
                        .min(MAX_WAIT),
                );
            }
            Err(_) => {}
        }
    }
    None
}

/// A W3C `traceparent`, if it is well formed. Only then may it go into another request's headers.
pub fn traceparent(header: String) -> Option<String> {
    let has_lengths = header.split('-').map(str::len).eq([2, 32, 16, 2]);
    let is_hexadecimal = header
        .bytes()
        .all(|byte| byte == b'-' || byte.is_ascii_hexdigit());
    if !has_lengths || !is_hexadecimal {
        return None;
    }
    Some(header.to_ascii_lowercase())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_wait_is_found_among_other_preferences_and_capped() {
        assert_eq!(
            preferred_wait("respond-async, Wait = \"5\""),
            Some(Span::seconds(5))
        );
        assert_eq!(
            preferred_wait("wait=99999999999999999999"),
            Some(Span::seconds(60))
        );
        assert_eq!(preferred_wait("wait=soon"), None);
        assert_eq!(preferred_wait("wait=0"), None);
    }

    #[test]
    fn tags_match_weakly_and_in_lists() {
        assert!(etag_matches(r#""x", W/"a.1""#, r#""a.1""#));
        assert!(etag_matches("*", r#""a.1""#));
        assert!(!etag_matches(r#""a.10""#, r#""a.1""#));
    }
}
