//! Writes the REST dialect's tasks and errors.

use crate::a2a::encode;
use crate::error::{Error, Kind};
use crate::http::Response;
use crate::json::{Out, object};
use crate::model::{Artifact, Content, FailureCode, Message, Role, State, Task, Whole};
use crate::service::Sent;

pub fn status(state: State) -> &'static str {
    match state {
        State::Submitted => "submitted",
        State::Working | State::InputRequired | State::AuthRequired => "working",
        State::Completed => "completed",
        State::Failed | State::Rejected => "failed",
        State::Canceled => "cancelled",
    }
}

/// What a send gets when it does not get the task.
pub fn receipt(sent: &Sent, context_id: Option<String>) -> Out<'_> {
    object! {
        "id": sent.summary.id,
        "status": status(sent.summary.state),
        "context_id": context_id,
        "created_at": sent.summary.created_at.to_rfc3339(),
    }
}

pub fn waiting_for(state: State) -> Option<&'static str> {
    match state {
        State::InputRequired => Some("input"),
        State::AuthRequired => Some("auth"),
        _ => None,
    }
}

pub fn task(task: &Task) -> Out<'_> {
    standing(task).and(object! {
        "messages": messages(task),
        "result_message": result(task),
        "metadata": task.metadata.as_ref(),
    })
}

/// The fields that every view of a task has.
pub fn standing(task: &Task) -> Out<'_> {
    let state = task.status.state;
    let attempts = task.attempts.as_ref().map(|attempts| {
        object! { "count": attempts.count, "last_error": attempts.last_error.as_ref() }
    });
    object! {
        "id": task.id,
        "agent": &task.agent,
        "context_id": &task.context_id,
        "status": status(state),
        "status_message": if state.has_ended() { None } else { status_text(task) },
        "waiting_for": waiting_for(state),
        "last_event_id": waiting_for(state).map(|_| task.seq.to_string()),
        "attempts": attempts,
        "error": failure(task),
        "retry_of": task.retry_of,
        "retried_as": task.retried_as,
        "created_at": task.created_at.to_rfc3339(),
        "updated_at": task.status.at.to_rfc3339(),
    }
}

fn status_text(task: &Task) -> Option<Out<'_>> {
    let message = task.status.message.as_ref()?;
    message.shown_text().or_else(|| {
        // A question may be only data.
        let data = message
            .parts
            .iter()
            .find(|part| matches!(part.content, Content::Data(_)))?;
        waiting_for(task.status.state).map(|_| Whole::of(data).string())
    })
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
        let beginning = from_agent(task.artifacts.iter().flat_map(Artifact::wholes));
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
fn from_agent<'a>(parts: impl Iterator<Item = Whole<'a>> + 'a) -> Out<'a> {
    let mut parts = parts.peekable();
    let is_empty = parts.peek().is_none();
    let blank = is_empty.then(|| object! { "type": "text", "text": "" });
    object! { "role": "agent", "parts": Out::list(parts.map(part).chain(blank)) }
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

pub fn error(error: &Error, request_id: &str) -> Response {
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
    Response::json(error.kind.status(), body)
}
