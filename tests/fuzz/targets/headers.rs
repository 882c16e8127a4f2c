//! Headers, query strings and times. Input: one value, which goes to every parser.

#![no_main]

use a2a_edge_fuzz::check;
use a2a_edge_fuzz::json::read;
use a2a_edge_fuzz::model::{Digest, Revision, time};
use a2a_edge_fuzz::wire::a2a::params;
use a2a_edge_fuzz::wire::http;

/// RFC 3339 has four digits for the year.
const YEAR_10000: u64 = 253_402_300_800_000;

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let value = &*String::from_utf8_lossy(input);

    let media_type = http::media_type(value);
    assert_eq!(http::media_type(&media_type), media_type);
    assert!(!http::charset(value).contains(';'));
    let refusals = [
        http::require_json(Some(value)).err(),
        params::protocol(value).err(),
    ];
    refusals.iter().flatten().for_each(check::refusal);

    assert_eq!(
        http::credentials(value, "Bearer").is_some(),
        value.to_ascii_lowercase().starts_with("bearer ")
    );
    assert!(http::preferred_wait(value).is_none_or(|span| (1000..=60_000).contains(&span)));

    let revision = Revision {
        nonce: Nonce::default(),
        seq: 1,
    };
    let etag = http::etag(revision);
    assert!(http::etag_matches(&format!("{value}, W/{etag}"), &etag));
    assert!(
        !http::etag_matches(value, &etag)
            || value.contains('*')
            || value.contains(&revision.to_string())
    );

    if let Some(parent) = http::traceparent(value.to_owned()) {
        assert!(
            parent.len() == 55
                && parent
                    .bytes()
                    .all(|byte| b"0123456789abcdef-".contains(&byte))
        );
    }
    if let Some(at) = Instant::parse(value).filter(|at| *at < YEAR_10000) {
        assert_eq!(Instant::parse(&at.to_rfc3339()), Some(at));
    }

    let query = http::query(value).unwrap();
    let members = read::object(query.raw()).unwrap();
    let members = members
        .members()
        .map(|(name, text)| (name.into(), read::string(text).unwrap().into()));
    assert!(
        members.eq(form_urlencoded::parse(value.as_bytes()).filter(|(_, text)| !text.is_empty()))
    );
});
