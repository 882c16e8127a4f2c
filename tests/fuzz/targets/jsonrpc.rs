//! JSON-RPC in both versions. Input: `A2A-VERSION BODY`, where the version may be empty.

#![no_main]

use a2a_edge_fuzz::model::Protocol;
use a2a_edge_fuzz::wire::{Dialect, jsonrpc};
use a2a_edge_fuzz::{check, word};

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let (version, body) = word(input);
    let mut dialect = Dialect::JsonRpc {
        id: None,
        protocol: Protocol::V1,
    };
    check::request(jsonrpc::decode(body, Some(version), &mut dialect), &dialect);
});
