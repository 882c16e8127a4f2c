//! Routing. Input: `METHOD PATH`.

#![no_main]

use a2a_edge_fuzz::error::Kind;
use a2a_edge_fuzz::route::{self, Api, Route};
use a2a_edge_fuzz::wire::Dialect;
use a2a_edge_fuzz::{check, word};
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let (method, path) = word(input);
    let path = String::from_utf8_lossy(path);
    let decoded = route::segments(&path);
    let segments: Vec<&str> = decoded.iter().map(|segment| &**segment).collect();

    let escaped: String = segments
        .iter()
        .map(|each| format!("/{}/", utf8_percent_encode(each, NON_ALPHANUMERIC)))
        .collect();
    assert_eq!(route::segments(&escaped), decoded);
    assert_eq!(
        route::find("HEAD", &segments),
        route::find("GET", &segments)
    );

    let found = route::find(method, &segments);
    let allowed =
        route::methods(&segments).contains(&if method == "HEAD" { "GET" } else { method });
    assert_eq!(found.is_some(), allowed);
    match (found, route::dialect(&segments)) {
        (None, _) => check::refusal(&Kind::UnknownRoute.because(route::advice(&segments))),
        (Some(Route::Api(api)), dialect) => assert!(matches!(
            (api, dialect),
            (Api::Rest(_), Dialect::Rest)
                | (Api::AgentOs { .. }, Dialect::AgentOs { .. })
                | (Api::JsonRpc { .. }, Dialect::JsonRpc { .. })
                | (Api::HttpJson { .. }, Dialect::HttpJson)
        )),
        _ => {}
    }
});
