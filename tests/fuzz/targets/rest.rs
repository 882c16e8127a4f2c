//! The REST dialect. Input: a body, which is also read as a query string and as an id.

#![no_main]

use a2a_edge_fuzz::check;
use a2a_edge_fuzz::model::TaskId;
use a2a_edge_fuzz::wire::rest::{self, Endpoint};
use a2a_edge_fuzz::wire::{Call, Dialect};

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let (id, text) = (
        TaskId::default().to_string(),
        String::from_utf8_lossy(input),
    );
    for endpoint in [
        Endpoint::Submit,
        Endpoint::Answer(&id),
        Endpoint::List,
        Endpoint::Get(&text),
    ] {
        check::request(
            rest::decode(endpoint, &text, input).map(Call::from),
            &Dialect::Rest,
        );
    }
});
