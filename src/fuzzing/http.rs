//! Headers, query strings, times and paths.

use super::{check, word};
use crate::dialect::{Dialect, a2a, agentos, rest};
use crate::edge::site::Site;
use crate::error::Kind;
use crate::http;
use crate::json::read;
use crate::model::{Instant, Nonce, Revision, Span};
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};

/// RFC 3339 has four digits for the year.
const YEAR_10000: Instant = Instant::from_millis(253_402_300_800_000);

/// Input: one value, which goes to every parser.
pub fn headers(input: &[u8]) {
    let value = &*String::from_utf8_lossy(input);
    content_type(value);
    if_none_match(value);
    query(value);

    if let Err(error) = crate::a2a::protocol(Some(value)) {
        check::refusal(&error);
    }
    assert_eq!(
        http::credentials(value, "Bearer").is_some(),
        value.to_ascii_lowercase().starts_with("bearer ")
    );
    if let Some(wait) = http::preferred_wait(value) {
        assert!((Span::seconds(1)..=Span::seconds(60)).contains(&wait));
    }
    if let Some(name) = http::filename(value) {
        assert!(!name.contains(['/', '\\']), "{name}");
    }
    if let Some(parent) = http::traceparent(value.to_owned()) {
        assert_eq!(parent.len(), 55);
        assert!(parent.chars().all(|c| "0123456789abcdef-".contains(c)));
    }
    if let Some(at) = Instant::parse(value)
        && at < YEAR_10000
    {
        assert_eq!(Instant::parse(&at.to_rfc3339()), Some(at));
    }
}

fn content_type(value: &str) {
    let media_type = http::media_type(value);
    assert_eq!(http::media_type(&media_type), media_type);
    assert!(!http::charset(b"", Some(value)).contains(';'));
    if let Err(error) = http::require_json(Some(value)) {
        check::refusal(&error);
    }
}

fn if_none_match(value: &str) {
    let revision = Revision {
        nonce: Nonce::default(),
        seq: 1,
    };
    let etag = http::etag(revision);
    let with_etag = format!("{value}, W/{etag}");
    assert!(http::etag_matches(&with_etag, &etag));
    assert!(http::known_revisions(&with_etag).includes(revision));
    if http::etag_matches(value, &etag) {
        assert!(value.contains('*') || value.contains(&revision.to_string()));
    }
}

fn query(value: &str) {
    let json = http::query(value).unwrap();
    let mut members = Vec::new();
    for (name, text) in read::object(json.raw()).unwrap().members() {
        members.push((name.to_owned(), read::string(text).unwrap()));
    }
    let expected: Vec<_> = form_urlencoded::parse(value.as_bytes())
        .into_owned()
        .filter(|(_, text)| !text.is_empty())
        .collect();
    assert_eq!(members, expected);
}

/// Input: `VERB PATH`.
pub fn route(input: &[u8]) {
    let (verb, path) = word(input);
    let path = String::from_utf8_lossy(path);
    let segments = http::segments(&path);
    let escaped: String = segments
        .iter()
        .map(|segment| format!("/{}/", utf8_percent_encode(segment, NON_ALPHANUMERIC)))
        .collect();
    assert_eq!(http::segments(&escaped), segments);

    // In the order in which they are offered a request.
    let path: Vec<&str> = segments.iter().map(AsRef::as_ref).collect();
    let mut is_taken = false;
    offer::<rest::Api>(verb, &path, &mut is_taken);
    offer::<agentos::Api>(verb, &path, &mut is_taken);
    offer::<a2a::Api>(verb, &path, &mut is_taken);
    offer::<Site>(verb, &path, &mut is_taken);
}

/// Every route can be reached: its dialect is the first to own the path, and `Allow` can name its verb.
fn offer<D: Dialect>(verb: &str, path: &[&str], is_taken: &mut bool) {
    let is_served_here = !*is_taken && D::owns(path);
    if D::route(verb, path).is_some() {
        assert!(is_served_here);
        assert!(["GET", "POST", "DELETE"].contains(&verb));
    } else if is_served_here {
        check::refusal(&Kind::UnknownRoute.because(D::advice(path)));
    }
    *is_taken |= is_served_here;
}
