//! A2A's JSON-RPC binding, in 1.0 and 0.3.

use super::binding::Binding;
use super::params::{self, Call, PathIds};
use crate::a2a::{self, Method, errors};
use crate::error::{Error, Kind, Result, excerpt};
use crate::http::jsonrpc::{self, Request};
use crate::json::{Json, Out};
use crate::model::Protocol;

/// Returns the call, and how to answer it, which is known as far as the request could be read.
pub fn decode(body: &[u8], version: Option<&str>) -> (Binding, Result<Call>) {
    let request = match Request::read(body) {
        Ok(request) => request,
        Err(error) => return (Binding::UNKNOWN_JSON_RPC, Err(error)),
    };
    let given = match request.call() {
        Ok(given) => given,
        Err(error) => return (Binding::before_method(request.id), Err(error)),
    };
    let (method, protocol) = match method(&given.method, version) {
        Ok(known) => known,
        Err(error) => return (Binding::before_method(request.id), Err(error)),
    };
    let binding = Binding::JsonRpc {
        id: request.id,
        protocol,
        streams: matches!(method, Method::Stream | Method::Subscribe),
    };
    let call = given.params(|fields| params::decode(method, protocol, fields, PathIds::default()));
    (binding, call)
}

fn method(name: &str, version: Option<&str>) -> Result<(Method, Protocol)> {
    let asked = a2a::protocol(version)?;
    let problem = match (Method::parse(name), asked) {
        (Some((_, Protocol::V03)), Some(Protocol::V1)) => {
            format!("{name} is a 0.3 method, but A2A-Version is 1.0.")
        }
        (Some((_, Protocol::V1)), Some(Protocol::V03)) => {
            format!("{name} is a 1.0 method, but A2A-Version is 0.3.")
        }
        (Some(known), _) => return Ok(known),
        (None, _) => format!("Method not found: {}", excerpt(name, 60)),
    };
    Err(Kind::UnknownRpcMethod.because(problem))
}

/// A2A's own errors travel with HTTP 200. What HTTP clients and proxies must act on keeps its status.
pub fn error<'a>(id: Option<&'a Json>, error: &'a Error) -> (u16, Out<'a>) {
    let status = match (error.kind, error.kind.status()) {
        (
            Kind::UnknownAgent
            | Kind::UnknownRoute
            | Kind::BodyTooLarge
            | Kind::KeyConflict
            | Kind::StaleAnswer,
            status,
        ) => status,
        (_, status @ (401 | 402 | 403 | 405 | 408 | 415 | 429 | 500..)) => status,
        _ => 200,
    };
    let code = errors::map(error.kind).rpc_code;
    let body = jsonrpc::error(id, code, error.to_string(), errors::details(error));
    (status, body)
}
