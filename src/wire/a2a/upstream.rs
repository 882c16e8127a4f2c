//! A2A from the client's side: what the `a2a` agent kind sends upstream, and what comes back.

use super::params::{self, Method};
use super::{decode, encode, errors};
use crate::error::{Error, Result};
use crate::json::read::{self, Object, Raw};
use crate::json::{Json, Out, Rope, object};
use crate::model::{Artifact, Chunk, Digest, Message, Protocol, State};
use crate::wire::card::Skill;

/// An upstream wraps the 100 levels that a caller may send in a few of its own.
pub const MAX_DEPTH: usize = read::MAX_DEPTH + 20;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Binding {
    JsonRpcV1,
    HttpJson,
    JsonRpcV03,
}

impl Binding {
    pub fn protocol(self) -> Protocol {
        if self == Self::JsonRpcV03 { Protocol::V03 } else { Protocol::V1 }
    }

    fn of(transport: &str, protocol: Option<Protocol>) -> Option<Self> {
        match (transport.to_ascii_uppercase().as_str(), protocol?) {
            ("JSONRPC", Protocol::V1) => Some(Self::JsonRpcV1),
            ("JSONRPC", Protocol::V03) => Some(Self::JsonRpcV03),
            ("HTTP+JSON", Protocol::V1) => Some(Self::HttpJson),
            _ => None,
        }
    }
}

#[derive(Clone, Debug)]
pub struct Card {
    pub binding: Binding,
    pub url: String,
    pub tenant: Option<String>,
    pub streams: bool,
    pub description: Option<String>,
    pub skills: Vec<Skill>,
}

pub fn card(raw: &Raw) -> Result<Card> {
    let card = read::object(raw)?;
    let mut interfaces = card.items("supportedInterfaces", |raw| {
        let interface = read::object(raw)?;
        let protocol = params::protocol(&interface.text("protocolVersion")?.unwrap_or("1.0".into())).ok().flatten();
        Ok((
            Binding::of(&interface.need_text("protocolBinding")?, protocol),
            interface.text("url")?,
            interface.text("tenant")?,
        ))
    })?;
    let v03 = |interface: &Object<'_>, field| {
        let transport = interface.text(field)?.unwrap_or("JSONRPC".into());
        Ok((Binding::of(&transport, Some(Protocol::V03)), interface.text("url")?, None))
    };
    interfaces.push(v03(&card, "preferredTransport")?);
    interfaces.extend(card.items("additionalInterfaces", |raw| v03(&read::object(raw)?, "transport"))?);
    let usable = interfaces.into_iter().filter_map(|(binding, url, tenant)| Some((binding?, url?, tenant)));
    let (binding, url, tenant) = usable
        .min_by_key(|(binding, ..)| *binding)
        .ok_or_else(|| Error::invalid("Its card offers neither JSON-RPC 1.0 or 0.3 nor HTTP+JSON 1.0."))?;
    let streams = card.get("capabilities", |raw| read::object(raw)?.flag("streaming"))?.unwrap_or(false);
    Ok(Card {
        binding,
        url,
        tenant,
        streams,
        description: card.text("description")?,
        skills: card.items("skills", Skill::decode)?,
    })
}

/// The parameters of a send that does not block.
pub fn send<'a>(protocol: Protocol, message: &'a Message, address: Out<'a>, metadata: Option<&'a Json>) -> Out<'a> {
    object! {
        "message": encode::message(protocol, message, message.metadata.as_ref().into()).and(address),
        "configuration": if protocol == Protocol::V1 { object! {
            "returnImmediately": true,
        } } else { object! { "blocking": false } },
        "metadata": metadata,
    }
}

pub struct Request {
    pub url: String,
    /// A `POST` with this body, or else a `GET`.
    pub body: Option<Rope>,
}

impl Card {
    pub fn request(&self, method: Method, task: Option<&str>, params: Out<'_>) -> Request {
        if self.binding != Binding::HttpJson {
            let params = params.and(object! { "id": task.map(String::from), "tenant": self.tenant.clone() });
            let body = object! {
                "jsonrpc": "2.0",
                "id": "1",
                "method": method.name(self.binding.protocol()),
                "params": params,
            };
            return Request { url: self.url.clone(), body: Some(body.render()) };
        }
        const UNSAFE: &percent_encoding::AsciiSet = &percent_encoding::NON_ALPHANUMERIC.remove(b'-').remove(b'_');
        let segment = |text| percent_encoding::utf8_percent_encode(text, UNSAFE);
        let tenant = self.tenant.as_deref().map(|tenant| format!("/{}", segment(tenant))).unwrap_or_default();
        let (path, body) = match (method, segment(task.unwrap_or_default())) {
            (Method::Send, _) => ("message:send".into(), Some(params)),
            (Method::Stream, _) => ("message:stream".into(), Some(params)),
            (Method::Cancel, id) => (format!("tasks/{id}:cancel"), Some(params)),
            (_, id) => (format!("tasks/{id}"), None),
        };
        Request { url: format!("{}{tenant}/{path}", self.url.trim_end_matches('/')), body: body.map(Out::render) }
    }
}

#[derive(Debug)]
pub struct Status {
    pub state: State,
    pub message: Option<Message>,
    /// Tells one status from the next, as far as the upstream lets us.
    pub identity: Digest,
}

#[derive(Debug, Default)]
pub struct Address {
    pub task_id: Option<String>,
    pub context_id: Option<String>,
}

#[derive(Debug)]
pub enum Event {
    Task { address: Address, status: Status, artifacts: Vec<Artifact>, message_ids: Vec<String> },
    Message(Option<Message>),
    Status { address: Address, status: Status },
    Chunk { address: Address, chunk: Chunk },
    Error { code: i64, message: String },
}

/// Reads a reply or a stream's event, in any binding and version.
pub fn event(raw: &Raw) -> Result<Event> {
    let body = read::object(raw)?;
    if let Some(error) = body.get("error", error)? {
        return Ok(error);
    }
    if let Some(inner) = ["result", "task", "statusUpdate", "artifactUpdate"].into_iter().find(|name| body.has(name)) {
        return body.need(inner, event);
    }
    if let Some(message) = body.get("message", decode::agent_message)? {
        return Ok(Event::Message(message));
    }
    if body.has("parts") {
        return decode::agent_message(raw).map(Event::Message);
    }
    let address = Address { task_id: body.text("taskId")?.or(body.text("id")?), context_id: body.text("contextId")? };
    if let Some(artifact) = body.get("artifact", |raw| decode::artifact(&read::object(raw)?))? {
        let chunk =
            Chunk { artifact, append: body.flag("append")?, last: body.flag("lastChunk")?, metadata: body.metadata()? };
        return Ok(Event::Chunk { address, chunk });
    }
    let status = body.need("status", status)?;
    if !body.has("id") {
        return Ok(Event::Status { address, status });
    }
    Ok(Event::Task {
        address,
        status,
        artifacts: body.items("artifacts", |raw| decode::artifact(&read::object(raw)?))?,
        message_ids: body.items("history", |raw| Ok(read::object(raw)?.text("messageId")?.unwrap_or_default()))?,
    })
}

fn status(raw: &Raw) -> Result<Status> {
    let status = read::object(raw)?;
    let state = status.get("state", decode::state)?.flatten().unwrap_or(State::Working);
    let message = status.get("message", decode::agent_message)?.flatten();
    let at = status.text("timestamp")?.and_then(|at| crate::model::time::parse(&at)).unwrap_or(0);
    let (id, text) = message.as_ref().map(|message| (message.id.as_str(), message.text())).unwrap_or_default();
    // A message's id is identity enough. The time may be stored less precisely than it is streamed.
    let second = if id.is_empty() { at / 1000 } else { 0 };
    let identity = Digest::of(state.name(), &[id.as_bytes(), text.as_bytes(), &second.to_be_bytes()]);
    Ok(Status { state, message, identity })
}

/// HTTP+JSON's errors get the JSON-RPC code of the same meaning.
fn error(raw: &Raw) -> Result<Event> {
    let error = read::object(raw)?;
    let code = match error.raw("code").and_then(|code| code.get().parse().ok()) {
        Some(404) if raw.get().contains("TASK_NOT_FOUND") => errors::TASK_NOT_FOUND,
        Some(400) if raw.get().contains("TASK_NOT_CANCELABLE") => errors::NOT_CANCELABLE,
        None | Some(500..) => errors::INTERNAL,
        Some(code) => code,
    };
    Ok(Event::Error { code, message: error.text("message")?.unwrap_or_default() })
}
