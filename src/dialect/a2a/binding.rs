//! What each binding puts around a result or an error.

use super::{http_json, jsonrpc};
use crate::error::Error;
use crate::http::{self, EVENT_STREAM, Response, sse};
use crate::json::{Json, Out, Rope};
use crate::model::Protocol;

#[derive(Clone, Debug)]
pub enum Binding {
    JsonRpc {
        id: Option<Json>,
        protocol: Protocol,
        /// The method is one of the two that answer with a stream.
        streams: bool,
    },
    HttpJson,
}

impl Binding {
    /// For a request whose id and method could not be read.
    pub const UNKNOWN_JSON_RPC: Self = Self::before_method(None);

    /// For a JSON-RPC request whose method could not be read.
    pub const fn before_method(id: Option<Json>) -> Self {
        Self::JsonRpc {
            id,
            protocol: Protocol::V1,
            streams: false,
        }
    }

    pub fn protocol(&self) -> Protocol {
        match self {
            Self::JsonRpc { protocol, .. } => *protocol,
            Self::HttpJson => Protocol::V1,
        }
    }

    pub fn around<'a>(&'a self, result: Out<'a>) -> Out<'a> {
        match self {
            Self::JsonRpc { id, .. } => http::jsonrpc::result(id.as_ref(), result),
            Self::HttpJson => result,
        }
    }

    pub fn reply<'a>(&'a self, result: Out<'a>) -> Response {
        Response::json(200, self.around(result))
    }

    pub fn error(&self, error: &Error) -> Response {
        let (status, body) = self.error_body(error);
        // The clients of 0.3's streaming methods read nothing but events (its specification, section 7).
        if status == 200
            && matches!(
                self,
                Self::JsonRpc {
                    protocol: Protocol::V03,
                    streams: true,
                    ..
                }
            )
        {
            let mut event = Rope::default();
            sse::write_event(None, body, &mut event);
            return Response::new(200, EVENT_STREAM, event);
        }
        Response::json(status, body)
    }

    pub fn error_body<'a>(&'a self, error: &'a Error) -> (u16, Out<'a>) {
        match self {
            Self::JsonRpc { id, .. } => jsonrpc::error(id.as_ref(), error),
            Self::HttpJson => http_json::error(error),
        }
    }
}
