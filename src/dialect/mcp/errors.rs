//! Writes errors, with the codes and HTTP statuses that the specification gives them.

use super::client::VERSIONS;
use crate::error::{Error, Kind};
use crate::http::Response;
use crate::json::{Json, Out, object};

const PARSE_ERROR: i32 = -32700;
const INVALID_REQUEST: i32 = -32600;
const METHOD_NOT_FOUND: i32 = -32601;
const INVALID_PARAMS: i32 = -32602;
const INTERNAL_ERROR: i32 = -32603;
const HEADER_MISMATCH: i32 = -32020;
const MISSING_CAPABILITY: i32 = -32021;
const UNSUPPORTED_VERSION: i32 = -32022;

#[derive(Debug)]
pub struct Refusal {
    pub error: Error,
    pub rule: Option<Rule>,
}

/// A rule of MCP's own, for which no [`Kind`] says enough.
#[derive(Debug)]
pub enum Rule {
    ValidOrigin,
    HeadersMatch,
    WholeMeta,
    /// With the version that was asked for.
    KnownVersion(String),
    /// A client with a handshake takes a 404 for the end of its session, so it gets none.
    KnownMethod {
        is_stateless: bool,
    },
    NeedsTasks,
    NeedsForms,
}

impl Rule {
    pub fn broken(self, error: Error) -> Refusal {
        Refusal {
            error,
            rule: Some(self),
        }
    }

    fn status_and_code(&self) -> (u16, i32) {
        match self {
            Self::ValidOrigin => (403, INVALID_REQUEST),
            Self::HeadersMatch => (400, HEADER_MISMATCH),
            Self::WholeMeta => (400, INVALID_PARAMS),
            Self::KnownVersion(_) => (400, UNSUPPORTED_VERSION),
            Self::KnownMethod { is_stateless: true } => (404, METHOD_NOT_FOUND),
            Self::KnownMethod { .. } => (200, METHOD_NOT_FOUND),
            Self::NeedsTasks | Self::NeedsForms => (400, MISSING_CAPABILITY),
        }
    }

    fn data(&self) -> Out<'_> {
        match self {
            Self::KnownVersion(requested) => {
                object! { "supported": Out::list(VERSIONS), "requested": requested }
            }
            Self::NeedsTasks => Out::Raw(
                r#"{"requiredCapabilities":{"extensions":{"io.modelcontextprotocol/tasks":{}}}}"#,
            ),
            Self::NeedsForms => Out::Raw(r#"{"requiredCapabilities":{"elicitation":{"form":{}}}}"#),
            Self::ValidOrigin | Self::HeadersMatch | Self::WholeMeta | Self::KnownMethod { .. } => {
                Out::Absent
            }
        }
    }
}

impl From<Error> for Refusal {
    fn from(error: Error) -> Self {
        Self { error, rule: None }
    }
}

/// Unlike plain JSON-RPC, MCP leaves out an id that is not known.
pub fn encode(id: Option<&Json>, error: &Error, rule: Option<&Rule>) -> Response {
    let (status, code) = match rule {
        Some(rule) => rule.status_and_code(),
        None => status_and_code(error.kind, id.is_some()),
    };
    let code = code.to_string();
    let data = match rule {
        Some(rule) => rule.data(),
        None => object! {
            "code": error.kind.code(),
            "retry_after_seconds": error.kind.retry_after_seconds(),
        },
    };
    let error = object! { "code": Out::Raw(&code), "message": error.to_string(), "data": data };
    Response::json(
        status,
        object! { "jsonrpc": "2.0", "id": id, "error": error },
    )
}

/// Bad parameters travel with HTTP 200. What HTTP clients and proxies must act on keeps its status.
fn status_and_code(kind: Kind, has_id: bool) -> (u16, i32) {
    match (kind, kind.status()) {
        (Kind::MalformedJson, status) => (status, PARSE_ERROR),
        (_, status @ 500..) => (status, INTERNAL_ERROR),
        _ if has_id && is_about_arguments(kind) => (200, INVALID_PARAMS),
        (Kind::UnknownAgent, _) => (200, INVALID_PARAMS),
        (_, status) => (status, INVALID_REQUEST),
    }
}

/// Whether the same call with other arguments could succeed.
pub fn is_about_arguments(kind: Kind) -> bool {
    matches!(
        kind,
        Kind::Invalid
            | Kind::MissingField
            | Kind::UnsupportedPart
            | Kind::TaskNotFound
            | Kind::TaskTooLarge
            | Kind::WrongState
            | Kind::NotCancelable
    )
}
