//! Writes models, completions, responses and errors.

use super::text::TurnView;
use crate::error::{Error, Kind, Step};
use crate::http::Response;
use crate::json::{Out, object, read};
use crate::model::{State, Task, TaskId};

/// No client takes this status as a reason to try again, which would run the agent again.
const FAILED_DEPENDENCY: u16 = 424;
const MAX_REASON_CHARS: usize = 2000;

pub fn about(task: TaskId, response: Response) -> Response {
    response.header("x-task-id", task.to_string())
}

pub fn model(id: &str) -> Out<'_> {
    object! { "id": id, "object": "model", "created": 0_u32, "owned_by": "a2a-edge" }
}

/// What a completion and each of its chunks begin with.
pub fn chat_head<'a>(task: &'a Task, kind: &'a str) -> Out<'a> {
    object! {
        "id": format!("chatcmpl-{}", task.id),
        "object": kind,
        "created": task.created_at.as_seconds_rounded_down(),
        "model": &task.agent,
    }
}

pub fn completion(turn: TurnView<'_>) -> Out<'_> {
    let message =
        object! { "role": "assistant", "content": Out::texts(turn.text()), "refusal": Out::NULL };
    let choice = object! { "index": 0_u32, "message": message, "logprobs": Out::NULL, "finish_reason": "stop" };
    chat_head(turn.task, "chat.completion")
        .and(object! { "choices": Out::list([choice]), "usage": chat_usage(turn.task) })
}

pub fn chat_usage<'a>(task: &Task) -> Out<'a> {
    let tokens = task.status.tokens;
    object! { "prompt_tokens": tokens.input, "completion_tokens": tokens.output, "total_tokens": tokens.total() }
}

pub fn response(turn: TurnView<'_>, is_background: bool) -> Out<'_> {
    let text = turn.has_text().then(|| Out::texts(turn.text()));
    response_in(turn.state(), turn, text, is_background)
}

/// A turn that asks is complete: its question is what it has to say.
pub fn response_in<'a>(
    state: State,
    turn: TurnView<'a>,
    text: Option<Out<'a>>,
    is_background: bool,
) -> Out<'a> {
    let task = turn.task;
    let status = match state {
        State::Submitted => "queued",
        State::Working => "in_progress",
        State::Completed | State::InputRequired | State::AuthRequired => "completed",
        State::Failed | State::Rejected => "failed",
        State::Canceled => "cancelled",
    };
    let error =
        (status == "failed").then(|| object! { "code": "server_error", "message": reason(task).1 });
    let output = text.map(|text| item(turn, Some(text)));
    let usage = state.is_at_rest().then(|| response_usage(task));
    object! {
        "id": turn.id("resp"),
        "object": "response",
        "created_at": task.created_at.as_seconds_rounded_down(),
        "status": status,
        "background": is_background,
        "model": &task.agent,
        "output": Out::list(output),
        "error": error.unwrap_or(Out::NULL),
        "usage": usage,
        "metadata": metadata(task),
        "incomplete_details": Out::NULL,
        "instructions": Out::NULL,
        "parallel_tool_calls": false,
        "tool_choice": "none",
        "tools": Out::EMPTY_LIST,
        "temperature": Out::NULL,
        "top_p": Out::NULL,
    }
}

fn response_usage<'a>(task: &Task) -> Out<'a> {
    let tokens = task.status.tokens;
    object! {
        "input_tokens": tokens.input,
        "input_tokens_details": Out::Raw(r#"{"cached_tokens":0,"cache_write_tokens":0}"#),
        "output_tokens": tokens.output,
        "output_tokens_details": Out::Raw(r#"{"reasoning_tokens":0}"#),
        "total_tokens": tokens.total(),
    }
}

/// Here it can hold only strings, and another dialect's may have more.
fn metadata(task: &Task) -> Out<'_> {
    let is_all_text = |raw| {
        read::object(raw)
            .is_ok_and(|fields| fields.members().all(|(_, value)| read::is_string(value)))
    };
    let shown = task
        .metadata
        .as_ref()
        .filter(|metadata| is_all_text(metadata.raw()));
    shown.map_or(Out::NULL, Out::from)
}

/// The one message of a response. With no text it is in progress.
pub fn item<'a>(turn: TurnView<'_>, text: Option<Out<'a>>) -> Out<'a> {
    object! {
        "id": turn.id("msg"),
        "type": "message",
        "role": "assistant",
        "status": if text.is_some() { "completed" } else { "in_progress" },
        "content": Out::list(text.map(output_text)),
    }
}

pub fn output_text(text: Out<'_>) -> Out<'_> {
    object! { "type": "output_text", "text": text, "annotations": Out::EMPTY_LIST, "logprobs": Out::EMPTY_LIST }
}

/// The code and the words of a task that has failed, or was cancelled.
pub fn reason(task: &Task) -> (&'static str, String) {
    let Some(code) = task.status.failure else {
        return ("CANCELLED", "The task was cancelled.".into());
    };
    let words = task
        .status
        .message
        .as_ref()
        .map(|said| said.text_start(MAX_REASON_CHARS));
    (
        code.name(),
        format!("{}: {}", code.name(), words.unwrap_or_default()),
    )
}

pub fn failure(task: &Task) -> Response {
    let (code, message) = reason(task);
    let body = object! { "error": error("server_error", code, message, None) };
    Response::json(FAILED_DEPENDENCY, body).header("x-should-retry", "false")
}

pub fn error<'a>(kind: &'a str, code: &'a str, message: String, param: Option<&'a str>) -> Out<'a> {
    object! { "message": message, "type": kind, "param": param.map_or(Out::NULL, Out::from), "code": code }
}

pub fn refusal(refused: &Error) -> Response {
    let status = refused.kind.status();
    let kind = match status {
        402 => "insufficient_quota",
        429 => "rate_limit_error",
        500.. => "server_error",
        _ => "invalid_request_error",
    };
    let code = match refused.kind {
        Kind::UnknownAgent => "model_not_found",
        other => other.code(),
    };
    let param = match refused.path.first() {
        Some(Step::Key(name)) => Some(name.as_str()),
        _ => None,
    };
    let may_pass =
        refused.kind.retry_after_seconds().is_some() || refused.kind == Kind::BodyTimeout;
    Response::json(
        status,
        object! { "error": error(kind, code, refused.to_string(), param) },
    )
    .header("x-should-retry", if may_pass { "true" } else { "false" })
}
