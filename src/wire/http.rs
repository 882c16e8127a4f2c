//! HTTP as plain values: responses, query strings, and the headers that all dialects share.

use crate::error::{Error, Kind, Result, excerpt};
use crate::json::{Json, Out, Rope};
use crate::model::time::SECOND;
use crate::model::{Revision, Span};
use std::borrow::Cow;

pub const JSON: &str = "application/json";
pub const A2A_JSON: &str = "application/a2a+json";
pub const EVENT_STREAM: &str = "text/event-stream";
pub const MAX_BODY_BYTES: usize = 4 * 1024 * 1024;
const MAX_WAIT_SECONDS: u64 = 60;

pub type Headers = Vec<(&'static str, Cow<'static, str>)>;

#[derive(Debug)]
pub struct Response {
    pub status: u16,
    pub content_type: &'static str,
    pub headers: Headers,
    pub body: Rope,
}

impl Response {
    pub fn new(status: u16, content_type: &'static str, body: Rope) -> Self {
        Self {
            status,
            content_type,
            headers: Vec::new(),
            body,
        }
    }

    pub fn empty(status: u16) -> Self {
        Self::new(status, "", Rope::default())
    }

    pub fn json(status: u16, body: Out<'_>) -> Self {
        Self::new(status, JSON, body.render())
    }

    pub fn header(mut self, name: &'static str, value: impl Into<Cow<'static, str>>) -> Self {
        self.headers.push((name, value.into()));
        self
    }

    pub fn replayed(self, replayed: bool) -> Self {
        if replayed {
            self.header("idempotent-replayed", "true")
        } else {
            self
        }
    }

    /// Adds the headers that HTTP asks of this kind of error.
    pub fn explaining(self, error: &Error) -> Self {
        let challenge = match error.kind {
            Kind::TokenMissing => r#"Bearer realm="a2a-edge""#,
            Kind::TokenExpired | Kind::TokenInvalid => {
                r#"Bearer realm="a2a-edge", error="invalid_token""#
            }
            Kind::ScopeRequired => r#"Bearer realm="a2a-edge", error="insufficient_scope""#,
            kind => {
                let seconds = kind.retry_after_seconds().into_iter();
                return seconds.fold(self, |response, seconds| {
                    response.header("retry-after", seconds.to_string())
                });
            }
        };
        self.header("www-authenticate", challenge)
    }
}

/// A query string as a JSON object of strings, so that one decoder reads it and a body alike.
/// An empty value counts as absent.
pub fn query(query: &str) -> Result<Json> {
    let pairs: Vec<_> = form_urlencoded::parse(query.as_bytes())
        .filter(|(_, value)| !value.is_empty())
        .collect();
    Json::build(Out::Object(
        pairs
            .iter()
            .map(|(name, value)| (&**name, Out::from(&**value)))
            .collect(),
    ))
}

/// A `Content-Type` in lower case, with no parameters.
pub fn media_type(header: &str) -> String {
    header
        .split(';')
        .next()
        .unwrap_or_default()
        .trim()
        .to_ascii_lowercase()
}

/// The `charset` of a `Content-Type`.
pub fn charset(header: &str) -> &str {
    parameter(header, "charset").unwrap_or("utf-8")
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
    given
        .eq_ignore_ascii_case(scheme)
        .then(|| credentials.trim_ascii())
}

pub fn etag(revision: Revision) -> String {
    format!("\"{revision}\"")
}

/// Compares weakly, as RFC 9110 asks: a proxy that compresses a reply marks its tag `W/`.
pub fn etag_matches(if_none_match: &str, etag: &str) -> bool {
    let bare = etag.trim_matches('"');
    if_none_match
        .split(',')
        .map(|tag| tag.trim().trim_start_matches("W/"))
        .any(|tag| tag == "*" || tag.trim_matches('"') == bare)
}

/// The span that `Prefer: wait=N` asks for. RFC 7240 has servers ignore what they cannot read.
pub fn preferred_wait(prefer: &str) -> Option<Span> {
    let seconds = prefer.split([',', ';']).find_map(|preference| {
        let (name, value) = preference.split_once('=')?;
        name.trim()
            .eq_ignore_ascii_case("wait")
            .then(|| value.trim().trim_matches('"').parse::<u128>().ok())?
    })?;
    (seconds > 0).then(|| {
        u64::try_from(seconds)
            .unwrap_or(u64::MAX)
            .min(MAX_WAIT_SECONDS)
            * SECOND
    })
}

/// A W3C `traceparent`, if it is well formed. Only then may it go into another request's headers.
pub fn traceparent(header: String) -> Option<String> {
    let mut fields = header.split('-');
    let hex = |field: &str, length| {
        field.len() == length && field.bytes().all(|byte| byte.is_ascii_hexdigit())
    };
    let valid = [2, 32, 16, 2]
        .into_iter()
        .all(|length| fields.next().is_some_and(|field| hex(field, length)));
    (valid && fields.next().is_none()).then(|| header.to_ascii_lowercase())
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
