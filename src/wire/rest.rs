//! The REST dialect under `/a2a/tasks`: five statuses, and parts that are text or data.

use super::a2a::{decode, encode, params};
use super::http::{self, Response};
use crate::error::{Error, Kind, Result};
use crate::json::read::{self, Object};
use crate::json::{Out, object};
use crate::model::{
    Artifact, Content, ContextKey, FailureCode, Filter, Instant, ListQuery, Message, Operation,
    Protocol, Role, SendMode, State, Submit, Task, TaskId, TaskRef, Whole,
};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Endpoint<'a> {
    Submit,
    List,
    Get(&'a str),
    Cancel(&'a str),
    Answer(&'a str),
    Delete(&'a str),
}

pub fn decode(endpoint: Endpoint<'_>, query: &str, body: &[u8]) -> Result<Operation> {
    Ok(match endpoint {
        Endpoint::Submit => Operation::Send(Box::new(submission(&read::body(body)?)?)),
        Endpoint::List => Operation::List(list_query(&read::object(http::query(query)?.raw())?)?),
        Endpoint::Get(id) => Operation::Get(TaskRef::parse(id)?),
        Endpoint::Cancel(id) => Operation::Cancel(TaskRef::parse(id)?),
        Endpoint::Delete(id) => Operation::Delete(TaskRef::parse(id)?),
        Endpoint::Answer(id) => {
            let task = Some(TaskRef::parse(id)?);
            let message = decode::message_content(&read::body(body)?, Role::User, Protocol::V03)?;
            Operation::Send(Box::new(Submit {
                task,
                ..Submit::new(message, SendMode::Acknowledge)
            }))
        }
    })
}

fn submission(body: &Object<'_>) -> Result<Submit> {
    let mut history = body.need("messages", |raw| {
        read::filled_list(raw, |raw| {
            let message = read::object(raw)?;
            decode::message_content(&message, message.need("role", decode::role)?, Protocol::V03)
        })
    })?;
    let last = history
        .iter()
        .rposition(|message| message.role == Role::User);
    let mut trailing = history.split_off(
        last.ok_or_else(|| Error::invalid("needs a message whose role is user").at("messages"))?,
    );
    let message = trailing.remove(0);
    let skill = match body.text("skill")? {
        None => body
            .get("metadata", |raw| {
                Ok(read::object(raw)
                    .unwrap_or_default()
                    .text("skill")
                    .ok()
                    .flatten())
            })?
            .flatten(),
        named => named,
    };
    Ok(Submit {
        history,
        trailing,
        skill,
        metadata: body.metadata()?,
        context_id: decode::context_id(body)?,
        ..Submit::new(message, SendMode::Acknowledge)
    })
}

fn list_query(query: &Object<'_>) -> Result<ListQuery> {
    let names =
        ["submitted", "working", "completed", "failed", "cancelled"].map(|name| (name, name));
    let wanted = query.get("status", |raw| {
        read::choice(raw, &names)
            .or_else(|error| read::choice(raw, &[("canceled", "cancelled")]).or(Err(error)))
    })?;
    let filter = Filter {
        agents: query.text("agent")?.map(|agent| vec![agent]),
        states: State::ALL
            .into_iter()
            .filter(|state| wanted.is_none_or(|wanted| status(*state) == wanted))
            .collect(),
        context: query.text("context_id")?.map(|id| ContextKey::of(&id)),
        changed_since: Instant::EPOCH,
    };
    Ok(ListQuery {
        filter,
        paging: params::paging(query, "limit", "cursor")?,
    })
}

pub fn status(state: State) -> &'static str {
    match state {
        State::Submitted => "submitted",
        State::Working | State::InputRequired | State::AuthRequired => "working",
        State::Completed => "completed",
        State::Failed | State::Rejected => "failed",
        State::Canceled => "cancelled",
    }
}

pub fn location(id: TaskId) -> String {
    format!("/a2a/tasks/{id}")
}

pub fn accepted(
    id: TaskId,
    state: State,
    created_at: Instant,
    context_id: Option<&str>,
) -> Response {
    let body = object! {
        "id": id,
        "status": status(state),
        "context_id": context_id,
        "created_at": created_at.to_rfc3339(),
    };
    Response::json(202, body).header("location", location(id))
}

pub fn task(task: &Task) -> Out<'_> {
    let state = task.status.state;
    let waiting_for = match state {
        State::InputRequired => Some("input"),
        State::AuthRequired => Some("auth"),
        _ => None,
    };
    let attempts = task.attempts.as_ref().map(|attempts| {
        object! { "count": attempts.count, "last_error": attempts.last_error.as_ref() }
    });
    object! {
        "id": task.id,
        "agent": &task.agent,
        "context_id": &task.context_id,
        "status": status(state),
        "status_message": if state.has_ended() { None } else { status_text(task) },
        "waiting_for": waiting_for,
        "attempts": attempts,
        "messages": messages(task),
        "result_message": result(task),
        "error": failure(task),
        "metadata": task.metadata.as_ref(),
        "created_at": task.created_at.to_rfc3339(),
        "updated_at": task.status.at.to_rfc3339(),
    }
}

fn status_text(task: &Task) -> Option<String> {
    let text = task.status.message.as_ref()?.text();
    if text.is_empty() { None } else { Some(text) }
}

fn failure(task: &Task) -> Option<Out<'_>> {
    let code = task.status.failure?;
    let reason =
        status_text(task).unwrap_or_else(|| "The agent's last message has the reason.".into());
    Some(object! { "code": code.name(), "message": reason })
}

fn result(task: &Task) -> Option<Out<'_>> {
    if task.status.state != State::Completed {
        return None;
    }
    Some(from_agent(task.answer()))
}

/// This dialect has no artifacts, so an answer that was cut short stands before the message that says so.
fn messages(task: &Task) -> Out<'_> {
    let conversation = task.conversation();
    let is_cut_short =
        task.status.failure == Some(FailureCode::AnswerCutShort) && task.turn_has_words;
    if is_cut_short && let Some((reason, earlier)) = conversation.split_last() {
        let beginning = from_agent(task.artifacts.iter().flat_map(Artifact::wholes).collect());
        return Out::list(
            earlier
                .iter()
                .map(|said| message(said))
                .chain([beginning, message(reason)]),
        );
    }
    Out::list(
        conversation
            .iter()
            .map(|said| message(said))
            .chain(result(task)),
    )
}

fn message(message: &Message) -> Out<'_> {
    let role = if message.role == Role::User {
        "user"
    } else {
        "agent"
    };
    object! { "role": role, "parts": Out::list(message.parts.iter().map(Whole::of).map(part)) }
}

/// A message needs a part, so one with nothing to say has an empty text.
fn from_agent(parts: Vec<Whole<'_>>) -> Out<'_> {
    let blank = parts
        .is_empty()
        .then(|| object! { "type": "text", "text": "" });
    object! { "role": "agent", "parts": Out::list(parts.into_iter().map(part).chain(blank)) }
}

fn part(part: Whole<'_>) -> Out<'_> {
    match &part.first.content {
        Content::Text(_) => object! { "type": "text", "text": part.string() },
        Content::Data(data) => object! { "type": "data", "data": encode::data_object(data) },
        Content::Bytes(_) | Content::Url(_) => {
            object! { "type": "data", "data": object! { "file": encode::file(part) } }
        }
    }
}

pub fn error<'a>(error: &'a Error, request_id: &'a str) -> (u16, Out<'a>) {
    let code = error.kind.code();
    // For these, the API that this dialect follows puts words where the others have the code.
    let title = match error.kind {
        Kind::TokenMissing => "Unauthorized: Missing or invalid Authorization header",
        Kind::TokenExpired | Kind::TokenInvalid => "Unauthorized",
        Kind::TaskNotFound => "Task not found",
        _ => code,
    };
    let body = object! {
        "error": title,
        "code": Out::from(code).when(error.kind != Kind::TokenMissing),
        "message": error.to_string(),
        "retry_after_seconds": error.kind.retry_after_seconds(),
        "request_id": request_id,
    };
    (error.kind.status(), body)
}
