//! Reads a request, of either era.

use super::catalog;
use super::client::{self, Client, Mirrors, TASKS_EXTENSION};
use super::errors::{Refusal, Rule};
use super::handle::Handle;
use crate::a2a;
use crate::error::{Error, Kind, Result, excerpt};
use crate::http::{self, jsonrpc};
use crate::json::Json;
use crate::json::read::{self, Object, Quota, Raw};
use crate::model::{Content, Part, TaskRef};

/// It borrows nothing, so that the body is gone before a call is held.
pub struct Decoded {
    /// Known as far as the request could be read.
    pub id: Option<Json>,
    pub call: Result<(Client, Call), Refusal>,
}

pub enum Call {
    Notification,
    /// With the version that is agreed.
    Initialize(&'static str),
    Ping,
    Discover,
    ListTools,
    Tool(ToolCall),
    GetTask(Handle),
    UpdateTask(Handle, Option<Json>),
    CancelTask(Handle),
}

/// What is wrong with the arguments is the tool's result, so that the model can put it right.
pub enum ToolCall {
    Agent {
        tool: String,
        arguments: Result<Box<Arguments>>,
    },
    Get(Result<TaskRef>),
    Cancel(Result<TaskRef>),
}

/// Each may be a request to the bucket.
const MAX_FILES: usize = 100;

pub struct Arguments {
    pub message: String,
    pub files: Vec<Part>,
    pub context_id: Option<String>,
    pub task: Option<TaskRef>,
    /// From `_meta`, which is where MCP carries it.
    pub traceparent: Option<String>,
}

/// What the user did with a question.
pub enum Reaction {
    Answered(Part),
    Declined,
    /// The form was closed with no choice made.
    Dismissed,
}

pub fn request(body: &[u8], mirrors: &Mirrors) -> Decoded {
    match jsonrpc::Request::read(body) {
        Ok(request) => Decoded {
            call: call(&request, mirrors),
            id: request.id,
        },
        Err(error) => Decoded {
            id: None,
            call: Err(error.into()),
        },
    }
}

fn call(request: &jsonrpc::Request<'_>, mirrors: &Mirrors) -> Result<(Client, Call), Refusal> {
    let given = request.call()?;
    let method = given.method.as_str();
    if request.id.is_none() {
        // A call with no id could not be told its task, so it must not start one.
        if !method.starts_with("notifications/") {
            return Err(Kind::InvalidEnvelope.because("is required").at("id").into());
        }
        return Ok((Client::default(), Call::Notification));
    }
    let params = given.fields()?;
    let meta = match params.raw("_meta") {
        Some(raw) => read::object(raw).map_err(client::bad_meta)?,
        None => Object::EMPTY,
    };
    let client = Client::of(method, &meta, mirrors)?;
    let in_params = |error: Error| error.at("params");
    let named = |key| -> Result<String, Refusal> {
        let name = params.need_text(key).map_err(in_params)?;
        client.check_name(mirrors, &name)?;
        Ok(name)
    };
    let handle = || -> Result<Handle, Refusal> {
        if !client.has_tasks {
            let message = format!("{method} needs the client capability {TASKS_EXTENSION}.");
            return Err(Rule::NeedsTasks.broken(Error::invalid(message)));
        }
        Ok(Handle::parse(&named("taskId")?)?)
    };
    let call = match (method, client.is_stateless) {
        ("tasks/get", true) => Call::GetTask(handle()?),
        ("tasks/cancel", true) => Call::CancelTask(handle()?),
        ("tasks/update", true) => {
            let handle = handle()?;
            let responses = params.get("inputResponses", read::json_object);
            Call::UpdateTask(handle, responses.map_err(in_params)?)
        }
        ("tools/call", _) => {
            let name = named("name")?;
            let arguments = params.get("arguments", read::object).map_err(in_params)?;
            Call::Tool(tool_call(&name, &arguments.unwrap_or(Object::EMPTY), &meta))
        }
        ("tools/list", _) => {
            if params.text("cursor").map_err(in_params)?.is_some() {
                let error = Error::invalid("did not come from this list, which has one page");
                return Err(in_params(error.at("cursor")).into());
            }
            Call::ListTools
        }
        ("server/discover", true) => Call::Discover,
        ("initialize", false) => {
            let wanted = params.need_text("protocolVersion").map_err(in_params)?;
            Call::Initialize(client::agree_on(&wanted))
        }
        ("ping", false) => Call::Ping,
        (_, is_stateless) => {
            let message = format!("Method not found: {}", excerpt(method, 60));
            let error = Kind::UnknownRpcMethod.because(message);
            return Err(Rule::KnownMethod { is_stateless }.broken(error));
        }
    };
    Ok((client, call))
}

fn tool_call(name: &str, arguments: &Object<'_>, meta: &Object<'_>) -> ToolCall {
    let task = || task_id(arguments)?.ok_or_else(|| read::missing("task_id"));
    match name {
        catalog::GET_TASK => ToolCall::Get(task()),
        catalog::CANCEL_TASK => ToolCall::Cancel(task()),
        _ => ToolCall::Agent {
            tool: name.to_owned(),
            arguments: agent_arguments(arguments, meta).map(Box::new),
        },
    }
}

fn agent_arguments(arguments: &Object<'_>, meta: &Object<'_>) -> Result<Arguments> {
    let task = task_id(arguments)?;
    let context_id = a2a::decode::context_id(arguments).map_err(about_context)?;
    Ok(Arguments {
        message: arguments.need_text("message")?,
        files: arguments.get("files", files)?.unwrap_or_default(),
        context_id: context_id.filter(|id| is_given(id)),
        task,
        traceparent: meta.loose_text("traceparent").and_then(http::traceparent),
    })
}

fn files(raw: &Raw) -> Result<Vec<Part>> {
    Quota::new(MAX_FILES, "files in one call").list(raw, file)
}

/// A URL, or an object such as an upload's reply or a result's `files` has.
fn file(raw: &Raw) -> Result<Part> {
    if read::is_string(raw) {
        return Ok(Part::new(Content::Url(read::string(raw)?.into())));
    }
    let fields = read::object(raw)?;
    Ok(Part {
        filename: fields.text("name")?,
        media_type: fields.text("media_type")?,
        ..Part::new(Content::Url(fields.need_text("url")?.into()))
    })
}

/// The same error under this dialect's name for the field, in place of A2A's.
pub fn about_context(error: Error) -> Error {
    error.kind.because(error.into_message()).at("context_id")
}

/// A model may have been shown an MCP task's id, which is as good.
fn task_id(arguments: &Object<'_>) -> Result<Option<TaskRef>> {
    match arguments.text("task_id")? {
        Some(id) if is_given(&id) => Ok(Some(Handle::parse(id.trim())?.task.into())),
        _ => Ok(None),
    }
}

/// A model that must fill in every string writes one of these for an id that it does not have.
fn is_given(id: &str) -> bool {
    let word = id.trim().to_ascii_lowercase();
    !["", "null", "none", "nil", "undefined", "n/a"].contains(&word.as_str())
}

/// Reads the response under one key of `inputResponses`. The others are to be ignored.
pub fn reaction(responses: &Json, key: &str) -> Result<Option<Reaction>> {
    read::object(responses.raw())
        .and_then(|responses| responses.get(key, elicitation_result))
        .map_err(|error| error.at("inputResponses").at("params"))
}

fn elicitation_result(raw: &Raw) -> Result<Reaction> {
    #[derive(Clone, Copy)]
    enum Action {
        Accept,
        Decline,
        Cancel,
    }
    const ACTIONS: [(&str, Action); 3] = [
        ("accept", Action::Accept),
        ("decline", Action::Decline),
        ("cancel", Action::Cancel),
    ];
    let result = read::object(raw)?;
    match result.need("action", |raw| read::choice(raw, &ACTIONS))? {
        Action::Accept => result.need("content", form).map(Reaction::Answered),
        Action::Decline => Ok(Reaction::Declined),
        Action::Cancel => Ok(Reaction::Dismissed),
    }
}

/// A form with other fields than the one that was asked for goes to the agent whole, as data.
fn form(raw: &Raw) -> Result<Part> {
    let fields = read::object(raw)?;
    if fields.members().all(|(name, _)| name == "answer") {
        return fields.need("answer", read::string).map(Part::text);
    }
    Ok(Part::new(Content::Data(Json::compact(raw)?)))
}
