//! A URL's path and query.

use crate::error::Result;
use crate::json::{Json, Out};
use percent_encoding::percent_decode_str;
use std::borrow::Cow;

/// Empty segments are dropped, so a trailing slash changes nothing.
pub fn segments(path: &str) -> Vec<Cow<'_, str>> {
    path.split('/')
        .filter(|segment| !segment.is_empty())
        .map(|segment| percent_decode_str(segment).decode_utf8_lossy())
        .collect()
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
