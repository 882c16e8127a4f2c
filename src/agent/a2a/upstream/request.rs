//! The requests that go to an upstream, on each binding.

use super::card::AGENT_OS_ROUTES;
use super::{Address, Binding, Interface};
use crate::a2a::Method;
use crate::a2a::encode;
use crate::json::{Json, Out, Rope, object};
use crate::model::{Message, Protocol};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};

const UNSAFE: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_');

pub struct Request {
    pub path: String,
    /// A `POST` with this body, or else a `GET`.
    pub body: Option<Rope>,
}

/// The parameters of a send that does not block.
pub fn send<'a>(
    protocol: Protocol,
    message: &'a Message,
    address: &'a Address,
    metadata: Option<&'a Json>,
    output_modes: &'a [String],
) -> Out<'a> {
    let address =
        object! { "taskId": address.task_id.as_ref(), "contextId": address.context_id.as_ref() };
    let at_once = match protocol {
        Protocol::V1 => object! { "returnImmediately": true },
        Protocol::V03 => object! { "blocking": false },
    };
    object! {
        "message": encode::message(protocol, message, message.metadata.as_ref().into()).and(address),
        "configuration": at_once.and(object! { "acceptedOutputModes": Out::strings(output_modes) }),
        "metadata": metadata,
    }
}

impl Interface {
    /// `path` is that of the interface's URL. `task` is the one to get or cancel, and is empty for a send.
    pub fn request(&self, path: &str, method: Method, task: &Address, params: Out<'_>) -> Request {
        match self.binding {
            Binding::JsonRpc(_) => Request {
                path: path.to_owned(),
                body: Some(self.call(method, task, params)),
            },
            Binding::HttpJson => self.resource(path.trim_end_matches('/'), method, task, params),
            Binding::AgentOs => {
                let base = AGENT_OS_ROUTES
                    .iter()
                    .find_map(|route| path.strip_suffix(route))
                    .unwrap_or(path);
                let route = method.name(Protocol::V03).replace('/', ":");
                // It finds a task by the session that the task ran in.
                let params = params.and(object! { "contextId": task.context_id.clone() });
                let path = format!("{}/v1/{route}", base.trim_end_matches('/'));
                Request {
                    path,
                    body: Some(self.call(method, task, params)),
                }
            }
        }
    }

    fn call(&self, method: Method, task: &Address, params: Out<'_>) -> Rope {
        let call = object! {
            "jsonrpc": "2.0",
            "id": "1",
            "method": method.name(self.binding.protocol()),
            "params": params.and(object! { "id": task.task_id.clone(), "tenant": self.tenant.clone() }),
        };
        call.render()
    }

    fn resource(&self, base: &str, method: Method, task: &Address, params: Out<'_>) -> Request {
        let base = match &self.tenant {
            Some(tenant) => format!("{base}/{}", utf8_percent_encode(tenant, UNSAFE)),
            None => base.to_owned(),
        };
        let path = match (&task.task_id, method) {
            (None, Method::Stream) => format!("{base}/message:stream"),
            (None, _) => format!("{base}/message:send"),
            (Some(id), Method::Cancel) => {
                format!("{base}/tasks/{}:cancel", utf8_percent_encode(id, UNSAFE))
            }
            (Some(id), _) => {
                return Request {
                    path: format!("{base}/tasks/{}", utf8_percent_encode(id, UNSAFE)),
                    body: None,
                };
            }
        };
        Request {
            path,
            body: Some(params.render()),
        }
    }
}
