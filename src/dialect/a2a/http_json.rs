//! A2A 1.0's HTTP+JSON binding.

use super::params::{self, Call, PathIds};
use crate::a2a::{self, Method, errors};
use crate::error::{Error, Kind, Result};
use crate::http;
use crate::json::read::{self, Object};
use crate::json::{Out, object};
use crate::model::Protocol;

/// `path` is what follows the agent.
pub fn route<'a>(verb: &str, path: &[&'a str]) -> Option<(Method, PathIds<'a>)> {
    let (method, task, webhook) = match (verb, path) {
        (_, ["tasks", last]) => match (verb, last.rsplit_once(':')) {
            ("POST", Some((id, "cancel"))) => (Method::Cancel, Some(id), None),
            ("GET" | "POST", Some((id, "subscribe"))) => (Method::Subscribe, Some(id), None),
            (_, Some((_, "cancel"))) => return None,
            ("GET", _) => (Method::Get, Some(*last), None),
            _ => return None,
        },
        ("POST", ["message:send"]) => (Method::Send, None, None),
        ("POST", ["message:stream"]) => (Method::Stream, None, None),
        ("GET", ["tasks"]) => (Method::List, None, None),
        ("POST", ["tasks", id, "pushNotificationConfigs"]) => (Method::SetWebhook, Some(*id), None),
        ("GET", ["tasks", id, "pushNotificationConfigs"]) => {
            (Method::ListWebhooks, Some(*id), None)
        }
        ("GET", ["tasks", id, "pushNotificationConfigs", webhook]) => {
            (Method::GetWebhook, Some(*id), Some(*webhook))
        }
        ("DELETE", ["tasks", id, "pushNotificationConfigs", webhook]) => {
            (Method::DeleteWebhook, Some(*id), Some(*webhook))
        }
        ("GET", ["extendedAgentCard"]) => (Method::ExtendedCard, None, None),
        _ => return None,
    };
    Some((method, PathIds { task, webhook }))
}

/// The parameters are the body, or else the query.
pub fn decode(
    method: Method,
    ids: PathIds<'_>,
    version: Option<&str>,
    query: &str,
    body: &[u8],
) -> Result<Call> {
    if a2a::protocol(version)? == Some(Protocol::V03) {
        return Err(Kind::UnsupportedVersion
            .because("HTTP+JSON is served in A2A 1.0 only; for 0.3 use JSON-RPC."));
    }
    let decode = |given: &Object<'_>| params::decode(method, Protocol::V1, given, ids);
    if !body.trim_ascii().is_empty() {
        decode(&read::body(body)?)
    } else if query.is_empty() {
        decode(&Object::EMPTY)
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
