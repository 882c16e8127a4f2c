//! The error table of the specification's section 5.4, for both standard bindings.

use crate::error::{Error, Kind};
use crate::json::{Out, object};

pub const TASK_NOT_FOUND: i64 = -32001;
pub const NOT_CANCELABLE: i64 = -32002;
pub const INTERNAL: i64 = -32603;
/// JSON-RPC leaves this one to servers. It stands for failures that A2A gives only an HTTP status.
const SERVER: i64 = -32000;

pub struct Mapped {
    pub rpc_code: i64,
    pub http_status: u16,
    pub grpc_status: &'static str,
    reason: &'static str,
}

pub fn map(kind: Kind) -> Mapped {
    let (rpc_code, grpc_status, reason) = match kind {
        Kind::TaskNotFound | Kind::WebhookNotFound => {
            (TASK_NOT_FOUND, "NOT_FOUND", "TASK_NOT_FOUND")
        }
        Kind::NotCancelable => (NOT_CANCELABLE, "FAILED_PRECONDITION", "TASK_NOT_CANCELABLE"),
        Kind::WrongState | Kind::StaleAnswer => {
            (-32004, "FAILED_PRECONDITION", "UNSUPPORTED_OPERATION")
        }
        Kind::UnsupportedBody | Kind::UnsupportedPart => {
            (-32005, "INVALID_ARGUMENT", "CONTENT_TYPE_NOT_SUPPORTED")
        }
        Kind::UnsupportedVersion => (-32009, "FAILED_PRECONDITION", "VERSION_NOT_SUPPORTED"),
        Kind::MalformedJson => (-32700, "INVALID_ARGUMENT", "INVALID_REQUEST"),
        Kind::InvalidEnvelope | Kind::BodyTooLarge | Kind::LengthRequired | Kind::UploadBroken => {
            (-32600, "INVALID_ARGUMENT", "INVALID_REQUEST")
        }
        Kind::BodyTimeout => (SERVER, "DEADLINE_EXCEEDED", kind.code()),
        Kind::UnknownRpcMethod | Kind::UnknownRoute => (-32601, "NOT_FOUND", "METHOD_NOT_FOUND"),
        Kind::MethodNotAllowed => (-32600, "UNIMPLEMENTED", kind.code()),
        Kind::MissingField | Kind::Invalid | Kind::TooManyWebhooks | Kind::TaskTooLarge => {
            (-32602, "INVALID_ARGUMENT", "INVALID_PARAMS")
        }
        Kind::KeyConflict => (-32602, "ALREADY_EXISTS", kind.code()),
        Kind::UnknownAgent | Kind::KeyNotFound | Kind::OwnerNotFound | Kind::FileNotFound => {
            (SERVER, "NOT_FOUND", kind.code())
        }
        Kind::TokenMissing | Kind::TokenExpired | Kind::TokenInvalid => {
            (SERVER, "UNAUTHENTICATED", kind.code())
        }
        Kind::ScopeRequired => (SERVER, "PERMISSION_DENIED", kind.code()),
        Kind::RateLimited | Kind::QueueFull | Kind::TooManyStreams | Kind::AllowanceUsed => {
            (SERVER, "RESOURCE_EXHAUSTED", kind.code())
        }
        Kind::Unavailable | Kind::NoRoom | Kind::Storage => (INTERNAL, "UNAVAILABLE", kind.code()),
        Kind::BadSetting | Kind::NotConfigured | Kind::Internal => {
            (INTERNAL, "INTERNAL", "INTERNAL_ERROR")
        }
    };
    let http_status = match kind {
        Kind::NotCancelable | Kind::WrongState => 400,
        _ => kind.status(),
    };
    Mapped {
        rpc_code,
        http_status,
        grpc_status,
        reason,
    }
}

pub fn details(error: &Error) -> Out<'_> {
    Out::list([object! {
        "@type": "type.googleapis.com/google.rpc.ErrorInfo",
        "reason": map(error.kind).reason,
        "domain": "a2a-protocol.org",
    }])
}
