//! The eleven operations: their names, and their parameters in either version.

use super::decode;
use crate::error::{Error, Kind, Result, excerpt};
use crate::json::read::{self, Object, Raw};
use crate::model::{
    ContextKey, Filter, Instant, ListQuery, MAX_WISH_BYTES, Message, Operation, Paging, Protocol,
    Role, SendMode, State, Submit, TaskRef,
};
use crate::wire::{Artifacts, Call, View};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Method {
    Send,
    Stream,
    Get,
    List,
    Cancel,
    Subscribe,
    SetWebhook,
    GetWebhook,
    ListWebhooks,
    DeleteWebhook,
    ExtendedCard,
}

const NAMES: [(Method, &str, Option<&str>); 11] = [
    (Method::Get, "GetTask", Some("tasks/get")),
    (Method::Send, "SendMessage", Some("message/send")),
    (
        Method::Stream,
        "SendStreamingMessage",
        Some("message/stream"),
    ),
    (Method::List, "ListTasks", None),
    (Method::Cancel, "CancelTask", Some("tasks/cancel")),
    (
        Method::Subscribe,
        "SubscribeToTask",
        Some("tasks/resubscribe"),
    ),
    (
        Method::SetWebhook,
        "CreateTaskPushNotificationConfig",
        Some("tasks/pushNotificationConfig/set"),
    ),
    (
        Method::GetWebhook,
        "GetTaskPushNotificationConfig",
        Some("tasks/pushNotificationConfig/get"),
    ),
    (
        Method::ListWebhooks,
        "ListTaskPushNotificationConfigs",
        Some("tasks/pushNotificationConfig/list"),
    ),
    (
        Method::DeleteWebhook,
        "DeleteTaskPushNotificationConfig",
        Some("tasks/pushNotificationConfig/delete"),
    ),
    (
        Method::ExtendedCard,
        "GetExtendedAgentCard",
        Some("agent/getAuthenticatedExtendedCard"),
    ),
];

impl Method {
    /// No name is in both versions, so a name also tells the version.
    pub fn parse(name: &str) -> Option<(Self, Protocol)> {
        NAMES.iter().find_map(|&(method, v1, v03)| {
            (v1 == name)
                .then_some((method, Protocol::V1))
                .or((v03 == Some(name)).then_some((method, Protocol::V03)))
        })
    }

    pub fn name(self, protocol: Protocol) -> &'static str {
        let names = NAMES.iter().find(|(method, ..)| *method == self);
        names
            .and_then(|&(_, v1, v03)| {
                if protocol == Protocol::V1 {
                    Some(v1)
                } else {
                    v03
                }
            })
            .unwrap_or_default()
    }
}

/// Reads an `A2A-Version`. Only major and minor count, and an empty one is absent.
pub fn protocol(version: &str) -> Result<Option<Protocol>> {
    let mut numbers = version.trim().split('.');
    match (numbers.next(), numbers.next()) {
        (Some(""), None) => Ok(None),
        (Some("1"), Some("0") | None) => Ok(Some(Protocol::V1)),
        (Some("0"), Some("3")) => Ok(Some(Protocol::V03)),
        _ => Err(Kind::UnsupportedVersion.because(format!(
            "A2A-Version {} is not supported; use 1.0 or 0.3.",
            excerpt(version, 20)
        ))),
    }
}

/// The ids that HTTP+JSON takes from the path, and JSON-RPC from the parameters.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct PathIds<'a> {
    pub task: Option<&'a str>,
    pub webhook: Option<&'a str>,
}

pub fn decode(
    method: Method,
    protocol: Protocol,
    params: &Object<'_>,
    path: PathIds<'_>,
) -> Result<Call> {
    let task = |field| {
        path.task
            .map_or_else(|| TaskRef::parse(&params.need_text(field)?), TaskRef::parse)
    };
    let (task_field, webhook_field) = if protocol == Protocol::V1 {
        ("taskId", "id")
    } else {
        ("id", "pushNotificationConfigId")
    };
    let webhook_id = || {
        path.webhook
            .map_or_else(|| params.text(webhook_field), |id| Ok(Some(id.to_owned())))
    };
    let mut view = View::default();
    let operation = match method {
        Method::Send | Method::Stream => return send(method, protocol, params),
        Method::Get => {
            view.history_length = params.get("historyLength", read::count)?;
            Operation::Get(task("id")?)
        }
        Method::List => {
            view.history_length = params.get("historyLength", read::count)?;
            view.artifacts = if params.flag("includeArtifacts")? {
                Artifacts::Always
            } else {
                Artifacts::Never
            };
            Operation::List(ListQuery {
                filter: filter(params)?,
                paging: paging(params, "pageSize", "pageToken")?,
            })
        }
        Method::Cancel => Operation::Cancel(task("id")?),
        Method::Subscribe => Operation::Subscribe(task("id")?),
        Method::SetWebhook => {
            let webhook = match protocol {
                Protocol::V1 => decode::webhook(params, protocol)?,
                Protocol::V03 => params.need("pushNotificationConfig", |raw| {
                    decode::webhook(&read::object(raw)?, protocol)
                })?,
            };
            Operation::SetWebhook(task("taskId")?, webhook)
        }
        Method::GetWebhook => match webhook_id()? {
            None if protocol == Protocol::V1 => return Err(read::missing(webhook_field)),
            id => Operation::GetWebhook(task(task_field)?, id),
        },
        Method::ListWebhooks => {
            let size = params
                .get("pageSize", |raw| read::count_within(raw, 0..=u32::MAX))?
                .filter(|size| *size > 0);
            let paging = Paging {
                size: size.unwrap_or(u32::MAX),
                cursor: params.text("pageToken")?,
                cursor_name: "pageToken",
            };
            Operation::ListWebhooks(task(task_field)?, paging)
        }
        Method::DeleteWebhook => {
            let id = webhook_id()?.ok_or_else(|| read::missing(webhook_field))?;
            Operation::DeleteWebhook(task(task_field)?, id)
        }
        Method::ExtendedCard => Operation::ExtendedCard,
    };
    Ok(Call { operation, view })
}

fn send(method: Method, protocol: Protocol, params: &Object<'_>) -> Result<Call> {
    let mut send = params.need("message", |raw| user_message(raw, protocol))?;
    send.metadata = params.metadata()?;
    let mut view = View::default();
    params.get("configuration", |raw| {
        let configuration = read::object(raw)?;
        view.history_length = configuration.get("historyLength", read::count)?;
        let (immediate, webhook_field) = match protocol {
            Protocol::V1 => (
                configuration.flag("returnImmediately")?,
                "taskPushNotificationConfig",
            ),
            Protocol::V03 => (
                configuration.get("blocking", read::boolean)? == Some(false),
                "pushNotificationConfig",
            ),
        };
        send.webhook = configuration.get(webhook_field, |raw| {
            decode::webhook(&read::object(raw)?, protocol)
        })?;
        send.output_modes = configuration.loose_items("acceptedOutputModes", read::string);
        if send
            .output_modes
            .iter()
            .map(|mode| mode.len() + 3)
            .sum::<usize>()
            > MAX_WISH_BYTES
        {
            return Err(Error::invalid("must be at most 4 KiB in all").at("acceptedOutputModes"));
        }
        send.mode = if immediate {
            SendMode::Immediate
        } else {
            SendMode::Blocking
        };
        Ok(())
    })?;
    if method == Method::Stream {
        send.mode = SendMode::Stream;
    }
    Ok(Call {
        operation: Operation::Send(Box::new(send)),
        view,
    })
}

fn user_message(raw: &Raw, protocol: Protocol) -> Result<Submit> {
    let message = read::object(raw)?;
    if message.need("role", decode::role)? != Role::User {
        return Err(Error::invalid("must be the user's role in a message to an agent").at("role"));
    }
    let said = Message {
        id: message.need_text("messageId")?,
        ..decode::message_content(&message, Role::User, protocol)?
    };
    Ok(Submit {
        context_id: decode::context_id(&message)?,
        task: message
            .text("taskId")?
            .map(|id| TaskRef::parse(&id))
            .transpose()?,
        ..Submit::new(said, SendMode::Blocking)
    })
}

fn filter(params: &Object<'_>) -> Result<Filter> {
    // A `+` in a query string that was not escaped arrives as a space.
    let timestamp = |raw| {
        Instant::parse(&read::string(raw)?.replace(' ', "+"))
            .ok_or_else(|| Error::invalid("must be a time such as 2026-01-31T09:30:00Z"))
    };
    Ok(Filter {
        agents: None,
        states: params
            .get("status", decode::state)?
            .flatten()
            .map_or(State::ALL.to_vec(), |state| vec![state]),
        context: params.text("contextId")?.map(|id| ContextKey::of(&id)),
        changed_since: params
            .get("statusTimestampAfter", timestamp)?
            .unwrap_or(Instant::EPOCH),
    })
}

pub fn paging(params: &Object<'_>, size_name: &str, cursor_name: &'static str) -> Result<Paging> {
    let size = params
        .get(size_name, |raw| read::count_within(raw, 1..=100))?
        .unwrap_or(50);
    Ok(Paging {
        size,
        cursor: params.text(cursor_name)?,
        cursor_name,
    })
}
