//! The parameters of the eleven operations, in either version.

use crate::a2a::{Artifacts, Method, SendParams, View, decode};
use crate::error::{Error, Result};
use crate::json::read::{self, Object, Raw};
use crate::model::{
    ContextKey, Cursor, Filter, Instant, ListQuery, Protocol, State, TaskRef, Webhook,
};

#[derive(Debug)]
pub enum Call {
    Get(TaskRef, View),
    Send(Box<SendParams>),
    Stream(Box<SendParams>),
    List(Box<ListQuery>, View),
    Cancel(TaskRef),
    Subscribe(TaskRef),
    SetWebhook(TaskRef, Box<Webhook>),
    /// With no id, the task's default webhook.
    GetWebhook(TaskRef, Option<String>),
    ListWebhooks(TaskRef, Paging),
    DeleteWebhook(TaskRef, String),
    ExtendedCard,
}

#[derive(Debug)]
pub struct Paging {
    /// Absent: all of them.
    pub size: Option<u32>,
    pub cursor: Option<Cursor>,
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
    fields: &Object<'_>,
    path: PathIds<'_>,
) -> Result<Call> {
    let params = Params {
        fields,
        path,
        protocol,
    };
    Ok(match method {
        Method::Get => {
            let view = params.view(Artifacts::IfAny)?;
            Call::Get(params.task("id")?, view)
        }
        Method::Send => Call::Send(Box::new(SendParams::decode(fields, protocol)?)),
        Method::Stream => Call::Stream(Box::new(SendParams::decode(fields, protocol)?)),
        Method::List => params.list()?,
        Method::Cancel => Call::Cancel(params.task("id")?),
        Method::Subscribe => Call::Subscribe(params.task("id")?),
        Method::SetWebhook => {
            let webhook = params.webhook()?;
            Call::SetWebhook(params.task("taskId")?, Box::new(webhook))
        }
        Method::GetWebhook => {
            let id = match protocol {
                Protocol::V1 => Some(params.need_webhook_id()?),
                Protocol::V03 => params.webhook_id()?,
            };
            Call::GetWebhook(params.task_of_webhooks()?, id)
        }
        Method::ListWebhooks => {
            let paging = params.paging()?;
            Call::ListWebhooks(params.task_of_webhooks()?, paging)
        }
        Method::DeleteWebhook => {
            let id = params.need_webhook_id()?;
            Call::DeleteWebhook(params.task_of_webhooks()?, id)
        }
        Method::ExtendedCard => Call::ExtendedCard,
    })
}

/// A task's id is read last, so that bad input is named before an id that cannot exist is "not found".
struct Params<'a> {
    fields: &'a Object<'a>,
    path: PathIds<'a>,
    protocol: Protocol,
}

impl Params<'_> {
    fn task(&self, field: &str) -> Result<TaskRef> {
        match self.path.task {
            Some(id) => TaskRef::parse(id),
            None => TaskRef::parse(&self.fields.need_text(field)?),
        }
    }

    fn view(&self, artifacts: Artifacts) -> Result<View> {
        Ok(View {
            history_length: self.fields.get("historyLength", read::count)?,
            artifacts,
        })
    }

    fn list(&self) -> Result<Call> {
        let fields = self.fields;
        let artifacts = if fields.flag("includeArtifacts")? {
            Artifacts::Always
        } else {
            Artifacts::Never
        };
        let view = self.view(artifacts)?;
        let filter = Filter {
            caller: None,
            agents: None,
            states: match fields.get("status", decode::state)?.flatten() {
                Some(state) => vec![state],
                None => State::ALL.to_vec(),
            },
            context: fields.text("contextId")?.map(|id| ContextKey::of(&id)),
            changed_since: fields
                .get("statusTimestampAfter", timestamp)?
                .unwrap_or(Instant::EPOCH),
        };
        let query = ListQuery {
            filter,
            size: ListQuery::size(fields, "pageSize")?,
            cursor: Cursor::read(fields, "pageToken")?,
        };
        Ok(Call::List(Box::new(query), view))
    }

    fn webhook(&self) -> Result<Webhook> {
        match self.protocol {
            Protocol::V1 => decode::webhook(self.fields, Protocol::V1),
            Protocol::V03 => self.fields.need("pushNotificationConfig", |raw| {
                decode::webhook(&read::object(raw)?, Protocol::V03)
            }),
        }
    }

    fn task_of_webhooks(&self) -> Result<TaskRef> {
        match self.protocol {
            Protocol::V1 => self.task("taskId"),
            Protocol::V03 => self.task("id"),
        }
    }

    fn webhook_field(&self) -> &'static str {
        match self.protocol {
            Protocol::V1 => "id",
            Protocol::V03 => "pushNotificationConfigId",
        }
    }

    fn webhook_id(&self) -> Result<Option<String>> {
        match self.path.webhook {
            Some(id) => Ok(Some(id.to_owned())),
            None => self.fields.text(self.webhook_field()),
        }
    }

    fn need_webhook_id(&self) -> Result<String> {
        self.webhook_id()?
            .ok_or_else(|| read::missing(self.webhook_field()))
    }

    fn paging(&self) -> Result<Paging> {
        let size = match self
            .fields
            .get("pageSize", |raw| read::count_within(raw, 0..=u32::MAX))?
        {
            // In ProtoJSON, zero is what an absent number reads as.
            Some(0) | None => None,
            size => size,
        };
        Ok(Paging {
            size,
            cursor: Cursor::read(self.fields, "pageToken")?,
        })
    }
}

fn timestamp(raw: &Raw) -> Result<Instant> {
    // A `+` in a query string that was not escaped arrives as a space.
    let text = read::string(raw)?.replace(' ', "+");
    Instant::parse(&text)
        .ok_or_else(|| Error::invalid("must be a time such as 2026-01-31T09:30:00Z"))
}
