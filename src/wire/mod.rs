//! The dialects. Each only translates: requests to an [`Operation`], and results to bytes.

pub mod a2a;
pub mod agentos;
pub mod card;
pub mod cursor;
pub mod http;
pub mod http_json;
pub mod jsonrpc;
pub mod reason;
pub mod rest;
pub mod stream;
pub mod token;
pub mod update;

use crate::error::Error;
use crate::json::{Json, Out, Rope, object};
use crate::model::{Operation, Protocol, Task, Webhook};
use http::Response;

/// The API that a request came in by, and so the one that it is answered in.
#[derive(Clone, Debug)]
pub enum Dialect {
    Rest,
    AgentOs {
        id: Option<Json>,
    },
    JsonRpc {
        id: Option<Json>,
        protocol: Protocol,
        streams: bool,
    },
    HttpJson,
}

/// How much of a task to show.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct View {
    pub history_length: Option<u64>,
    pub artifacts: Artifacts,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Artifacts {
    #[default]
    IfAny,
    Always,
    Never,
}

/// A decoded request.
#[derive(Debug)]
pub struct Call {
    pub operation: Operation,
    pub view: View,
}

impl From<Operation> for Call {
    fn from(operation: Operation) -> Self {
        Self {
            operation,
            view: View::default(),
        }
    }
}

/// The form that a task takes in a dialect. One task in one shape is always the same bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Shape {
    Rest,
    AgentOs,
    A2a(Protocol),
}

impl Shape {
    pub fn task(self, task: &Task, view: View) -> Out<'_> {
        match self {
            Self::Rest => rest::task(task),
            Self::AgentOs => agentos::task(task, view),
            Self::A2a(protocol) => a2a::Encoder::new(protocol, task).task(task, view),
        }
    }
}

/// One page of a list, its tasks already rendered so that only one at a time had to be in memory.
pub struct Page {
    pub tasks: Vec<Rope>,
    pub next_cursor: Option<String>,
    pub size: u32,
    pub total: u64,
}

impl Dialect {
    pub fn shape(&self) -> Shape {
        match self {
            Self::Rest => Shape::Rest,
            Self::AgentOs { .. } => Shape::AgentOs,
            Self::JsonRpc { .. } | Self::HttpJson => Shape::A2a(self.protocol()),
        }
    }

    pub fn protocol(&self) -> Protocol {
        match self {
            Self::JsonRpc { protocol, .. } => *protocol,
            Self::HttpJson => Protocol::V1,
            Self::Rest | Self::AgentOs { .. } => Protocol::V03,
        }
    }

    /// Puts a result in the dialect's envelope, if it has one.
    pub fn envelope<'a>(&self, result: Out<'a>) -> Out<'a> {
        match self {
            Self::Rest | Self::HttpJson => result,
            Self::JsonRpc { id, .. } => {
                jsonrpc::envelope(id.as_ref(), object! { "result": result })
            }
            // The reference types `id` as a string, so an absent one is left out rather than null.
            Self::AgentOs { id } => {
                object! { "jsonrpc": "2.0", "id": id.clone(), "result": result }
            }
        }
    }

    pub fn reply(&self, result: Out<'_>) -> Response {
        Response::json(200, self.envelope(result))
    }

    /// The reply to a send. `waited` is false when the caller asked not to wait.
    pub fn sent(&self, task: &Task, view: View, waited: bool) -> Response {
        let shown = self.shape().task(task, view);
        match self.shape() {
            Shape::A2a(Protocol::V1) => self.reply(object! { "task": shown }),
            Shape::AgentOs if !waited => Response::json(202, self.envelope(shown)),
            Shape::Rest if !task.status.state.is_at_rest() => rest::accepted(
                task.id,
                task.status.state,
                task.created_at,
                Some(&task.context_id),
            ),
            Shape::Rest => self
                .reply(shown)
                .header("location", rest::location(task.id)),
            Shape::A2a(Protocol::V03) | Shape::AgentOs => self.reply(shown),
        }
    }

    pub fn cancelled(&self, task: &Task) -> Response {
        match self {
            Self::Rest => {
                self.reply(object! { "id": task.id, "status": rest::status(task.status.state) })
            }
            _ => self.reply(self.shape().task(task, View::default())),
        }
    }

    pub fn page(&self, page: Page) -> Response {
        let tasks = Out::list(page.tasks.into_iter().map(Out::Rendered));
        self.reply(match self {
            Self::Rest => object! { "tasks": tasks, "next_cursor": page.next_cursor.map_or(Out::NULL, Out::from) },
            _ => object! {
                "tasks": tasks,
                "nextPageToken": page.next_cursor.unwrap_or_default(),
                "pageSize": page.size,
                "totalSize": page.total,
            },
        })
    }

    pub fn webhooks(
        &self,
        task: crate::model::TaskId,
        webhooks: &[Webhook],
        next_cursor: Option<String>,
    ) -> Response {
        let protocol = self.protocol();
        let configs = Out::list(
            webhooks
                .iter()
                .map(move |webhook| a2a::encode::webhook(protocol, task, webhook)),
        );
        self.reply(match protocol {
            Protocol::V1 => {
                object! { "configs": configs, "nextPageToken": next_cursor.unwrap_or_default() }
            }
            Protocol::V03 => configs,
        })
    }

    /// The reply to an operation with no result.
    pub fn done(&self) -> Response {
        self.reply(if self.protocol() == Protocol::V1 {
            object! {}
        } else {
            Out::NULL
        })
    }

    pub fn error(&self, error: &Error, request_id: &str) -> Response {
        let (status, body) = self.error_body(error, request_id);
        // The clients of 0.3's streaming methods read nothing but events (its specification, section 7).
        if let Self::JsonRpc {
            protocol: Protocol::V03,
            streams: true,
            ..
        } = self
            && status == 200
        {
            let mut event = Rope::default();
            stream::frame(None, body, &mut event);
            return Response::new(200, http::EVENT_STREAM, event);
        }
        Response::json(status, body).explaining(error)
    }

    pub fn error_body<'a>(&'a self, error: &'a Error, request_id: &'a str) -> (u16, Out<'a>) {
        match self {
            Self::Rest => rest::error(error, request_id),
            Self::AgentOs { .. } => agentos::error(error),
            Self::JsonRpc { id, .. } => jsonrpc::error(id.as_ref(), error),
            Self::HttpJson => http_json::error(error),
        }
    }
}
