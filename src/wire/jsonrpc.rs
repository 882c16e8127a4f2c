//! A2A's JSON-RPC binding, in 1.0 and 0.3.

use super::a2a::errors;
use super::a2a::params::{self, Method, PathIds};
use super::{Call, Dialect};
use crate::error::{Error, Kind, Result, excerpt};
use crate::json::read::{self, Object, Raw};
use crate::json::{Json, Out, object};
use crate::model::Protocol;

/// Fills in `dialect` as it learns the id and version, so that a later error is answered with them.
pub fn decode(body: &[u8], version: Option<&str>, dialect: &mut Dialect) -> Result<Call> {
    let not_a_request = |error: Error| Error {
        kind: Kind::InvalidEnvelope,
        ..error
    };
    // Too deep a body is refused only once its id is known. Reading the envelope does not recurse.
    let checked = read::document(body, read::MAX_DEPTH);
    let raw = checked
        .clone()
        .or_else(|_| read::document(body, usize::MAX))?;
    let request = read::object(raw).map_err(|_| {
        Kind::InvalidEnvelope.because("The body must be one JSON-RPC request object.")
    })?;
    let id = request.get("id", request_id).map_err(not_a_request)?;
    *dialect = Dialect::JsonRpc {
        id: id.clone(),
        protocol: Protocol::V1,
        streams: false,
    };
    checked?;
    request
        .need("jsonrpc", |raw| read::choice(raw, &[("2.0", ())]))
        .map_err(not_a_request)?;
    let name = request.need_text("method").map_err(not_a_request)?;
    let asked = params::protocol(version.unwrap_or_default())?;
    let (method, protocol) = match Method::parse(&name) {
        Some((_, Protocol::V03)) if asked == Some(Protocol::V1) => {
            return Err(Kind::UnknownRpcMethod
                .because(format!("{name} is a 0.3 method, but A2A-Version is 1.0.")));
        }
        Some((_, Protocol::V1)) if asked == Some(Protocol::V03) => {
            return Err(Kind::UnknownRpcMethod
                .because(format!("{name} is a 1.0 method, but A2A-Version is 0.3.")));
        }
        Some(known) => known,
        None => {
            return Err(
                Kind::UnknownRpcMethod.because(format!("Method not found: {}", excerpt(&name, 60)))
            );
        }
    };
    *dialect = Dialect::JsonRpc {
        id,
        protocol,
        streams: matches!(method, Method::Stream | Method::Subscribe),
    };
    with_params(&request, |params| {
        params::decode(method, protocol, params, PathIds::default())
    })
}

pub fn request_id(raw: &Raw) -> Result<Json> {
    // Every event of a stream repeats it.
    if raw.get().starts_with(['{', '[', 't', 'f']) || raw.get().len() > 4096 {
        return Err(Error::invalid(
            "must be a string or a number, of at most 4 KiB",
        ));
    }
    Json::compact(raw)
}

pub fn with_params<T>(
    request: &Object<'_>,
    decode: impl FnOnce(&Object<'_>) -> Result<T>,
) -> Result<T> {
    decode(&request.get("params", read::object)?.unwrap_or_default())
        .map_err(|error| error.at("params"))
}

pub fn envelope<'a>(id: Option<&Json>, outcome: Out<'a>) -> Out<'a> {
    object! { "jsonrpc": "2.0", "id": id.cloned().map_or(Out::NULL, Out::from) }.and(outcome)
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
    let code = Out::Rendered(errors::map(error.kind).rpc_code.to_string().as_str().into());
    (
        status,
        envelope(
            id,
            object! { "error": object! { "code": code, "message": error.to_string(), "data": errors::details(error) } },
        ),
    )
}
