//! HTTP as plain values: responses, paths, headers, server-sent events and JSON-RPC's envelope.
//! It knows no dialect.

mod download;
mod headers;
pub mod jsonrpc;
mod path;
mod response;
pub mod sse;

pub use download::{ByteRange, ESCAPED_IN_NAMES, attachment};
pub use headers::{
    charset, credentials, etag, etag_matches, filename, is_json, is_json_lines, is_printable,
    known_revisions, media_type, preferred_wait, require_json, traceparent,
};
pub use path::{path_in, query, segments};
pub use response::{Headers, Response};

pub const JSON: &str = "application/json";
pub const A2A_JSON: &str = "application/a2a+json";
pub const HTML: &str = "text/html";
pub const EVENT_STREAM: &str = "text/event-stream";
