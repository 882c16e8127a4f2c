//! A2A 1.0's HTTP+JSON binding.

use super::a2a::errors;
use super::a2a::params::{self, Method, PathIds};
use super::{Call, http};
use crate::error::{Error, Kind, Result};
use crate::json::read::{self, Object};
use crate::json::{Out, object};
use crate::model::Protocol;

pub fn decode(
    method: Method,
    path: PathIds<'_>,
    version: Option<&str>,
    query: &str,
    body: &[u8],
) -> Result<Call> {
    if params::protocol(version.unwrap_or_default())? == Some(Protocol::V03) {
        return Err(Kind::UnsupportedVersion
            .because("HTTP+JSON is served in A2A 1.0 only; for 0.3 use JSON-RPC."));
    }
    let decode = |params: &Object<'_>| params::decode(method, Protocol::V1, params, path);
    if !body.trim_ascii().is_empty() {
        decode(&read::body(body)?)
    } else if query.is_empty() {
        decode(&Object::default())
    } else {
        decode(&read::object(http::query(query)?.raw())?)
    }
}

pub fn error(error: &Error) -> (u16, Out<'_>) {
    let mapped = errors::map(error.kind);
    let body = object! {
        "code": mapped.http_status,
        "status": mapped.grpc_status,
        "message": error.to_string(),
        "details": errors::details(error),
    };
    (mapped.http_status, object! { "error": body })
}
