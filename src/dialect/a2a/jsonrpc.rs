//! A2A's JSON-RPC binding, in 1.0 and 0.3.

use super::binding::Binding;
use super::params::{self, Call, PathIds};
use crate::a2a::{self, Method, decode, errors};
use crate::error::{Error, Kind, Result, excerpt};
use crate::json::read::{self, Object};
use crate::json::{Json, Out, object};
use crate::model::Protocol;

/// Returns the call, and how to answer it, which is known as far as the request could be read.
pub fn decode(body: &[u8], version: Option<&str>) -> (Binding, Result<Call>) {
    let (request, id) = match envelope_of(body) {
        Ok(envelope) => envelope,
        Err(error) => return (Binding::UNKNOWN_JSON_RPC, Err(error)),
    };
    match read::check_depth(body, read::MAX_DEPTH).and_then(|()| method(&request, version)) {
        Ok((method, protocol)) => {
            let streams = matches!(method, Method::Stream | Method::Subscribe);
            (
                Binding::JsonRpc {
                    id,
                    protocol,
                    streams,
                },
                call(&request, method, protocol),
            )
        }
        Err(error) => (
            Binding::JsonRpc {
                id,
                protocol: Protocol::V1,
                streams: false,
            },
            Err(error),
        ),
    }
}

/// Reading the envelope does not recurse, so too deep a body can be refused once its id is known.
fn envelope_of(body: &[u8]) -> Result<(Object<'_>, Option<Json>)> {
    let Ok(request) = read::object(read::syntax(body)?) else {
        return Err(Kind::InvalidEnvelope.because("The body must be one JSON-RPC request object."));
    };
    let id = request
        .get("id", decode::request_id)
        .map_err(not_a_request)?;
    Ok((request, id))
}

fn not_a_request(error: Error) -> Error {
    Error {
        kind: Kind::InvalidEnvelope,
        ..error
    }
}

fn method(request: &Object<'_>, version: Option<&str>) -> Result<(Method, Protocol)> {
    request
        .need("jsonrpc", |raw| read::choice(raw, &[("2.0", ())]))
        .map_err(not_a_request)?;
    let name = request.need_text("method").map_err(not_a_request)?;
    let asked = a2a::protocol(version)?;
    let problem = match (Method::parse(&name), asked) {
        (Some((_, Protocol::V03)), Some(Protocol::V1)) => {
            format!("{name} is a 0.3 method, but A2A-Version is 1.0.")
        }
        (Some((_, Protocol::V1)), Some(Protocol::V03)) => {
            format!("{name} is a 1.0 method, but A2A-Version is 0.3.")
        }
        (Some(known), _) => return Ok(known),
        (None, _) => format!("Method not found: {}", excerpt(&name, 60)),
    };
    Err(Kind::UnknownRpcMethod.because(problem))
}

fn call(request: &Object<'_>, method: Method, protocol: Protocol) -> Result<Call> {
    let given = request
        .get("params", read::object)?
        .unwrap_or(Object::EMPTY);
    params::decode(method, protocol, &given, PathIds::default()).map_err(|error| error.at("params"))
}

pub fn envelope<'a>(id: Option<&'a Json>, outcome: Out<'a>) -> Out<'a> {
    object! { "jsonrpc": "2.0", "id": id.map_or(Out::NULL, Out::from) }.and(outcome)
}

/// A2A's own errors travel with HTTP 200. What HTTP clients and proxies must act on keeps its status.
pub fn error<'a>(id: Option<&'a Json>, error: &'a Error) -> (u16, Out<'a>) {
    let status = match (error.kind, error.kind.status()) {
        (
            Kind::UnknownAgent | Kind::UnknownRoute | Kind::BodyTooLarge | Kind::KeyConflict,
            status,
        ) => status,
        (_, status @ (401 | 403 | 405 | 415 | 429 | 500..)) => status,
        _ => 200,
    };
    let body = object! {
        "code": Out::Rendered(errors::map(error.kind).rpc_code.to_string().as_str().into()),
        "message": error.to_string(),
        "data": errors::details(error),
    };
    (status, envelope(id, object! { "error": body }))
}
