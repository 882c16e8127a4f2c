//! The AgentOS dialect. Input: a body, which goes to each route.

#![no_main]

use a2a_edge_fuzz::check;
use a2a_edge_fuzz::wire::a2a::params::Method;
use a2a_edge_fuzz::wire::{Dialect, agentos};

libfuzzer_sys::fuzz_target!(|body: &[u8]| {
    for method in [Method::Get, Method::Cancel, Method::Send, Method::Stream] {
        let mut dialect = Dialect::AgentOs { id: None };
        check::request(agentos::decode(method, body, &mut dialect), &dialect);
    }
});
