//! A URL's path and query.

use crate::error::Result;
use crate::json::{Json, Out};
use percent_encoding::percent_decode_str;
use std::borrow::Cow;
use std::ops::Range;

const USUAL_SEGMENTS: usize = 8;

/// Where the path lies in a URL that the runtime has normalised, and that so needs no parser.
pub fn path_in(url: &str) -> Range<usize> {
    let mut slashes = 0;
    let mut start = None;
    for (index, byte) in url.bytes().enumerate() {
        if byte == b'?' {
            return start.unwrap_or(index)..index;
        }
        if byte == b'/' {
            slashes += 1;
            if slashes == 3 {
                start = Some(index);
            }
        }
    }
    start.unwrap_or(url.len())..url.len()
}

/// Empty segments are dropped, so a trailing slash changes nothing.
pub fn segments(path: &str) -> Vec<Cow<'_, str>> {
    let has_escapes = path.bytes().any(|byte| byte == b'%');
    let mut segments = Vec::with_capacity(USUAL_SEGMENTS);
    for segment in path.split('/').filter(|segment| !segment.is_empty()) {
        segments.push(if has_escapes {
            percent_decode_str(segment).decode_utf8_lossy()
        } else {
            Cow::Borrowed(segment)
        });
    }
    segments
}

/// A query string as a JSON object of strings, so that one decoder reads it and a body alike.
/// An empty value counts as absent.
pub fn query(query: &str) -> Result<Json> {
    let pairs: Vec<_> = form_urlencoded::parse(query.as_bytes()).collect();
    let mut members = Vec::new();
    for (name, value) in &pairs {
        if !value.is_empty() {
            members.push((name.as_ref(), Out::from(value.as_ref())));
        }
    }
    Json::build(Out::Object(members))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_path_ends_at_the_first_question_mark() {
        let path = |url: &'static str| &url[path_in(url)];
        assert_eq!(path("http://host:1/a/b"), "/a/b");
        assert_eq!(path("https://host/a?next=/b?c"), "/a");
        assert_eq!(path("https://host?next=/b"), "");
        assert_eq!(path("https://host"), "");
    }

    #[test]
    fn an_escaped_slash_stays_in_its_segment() {
        assert_eq!(segments("//a/b%2Fc/"), ["a", "b/c"]);
    }
}
