//! HTTP+JSON. Input: `METHOD PATH?QUERY BODY`, with the path taken from below an agent.

#![no_main]

use a2a_edge_fuzz::route::{self, Api, Route};
use a2a_edge_fuzz::wire::{Dialect, http_json};
use a2a_edge_fuzz::{check, word};

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let (verb, rest) = word(input);
    let (target, body) = word(rest);
    let (path, query) = target.split_once('?').unwrap_or((target, ""));
    let segments: Vec<_> = ["a2a", "agents", "echo"]
        .into_iter()
        .chain(path.split('/'))
        .collect();
    if let Some(Route::Api(Api::HttpJson { method, ids, .. })) = route::find(verb, &segments) {
        check::request(
            http_json::decode(method, ids, None, query, body),
            &Dialect::HttpJson,
        );
    }
});
