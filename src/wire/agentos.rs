//! The AgentOS dialect: A2A 0.3 objects, a loose JSON-RPC envelope, and HTTP statuses for errors.

use super::a2a::params::{self, Method, PathIds};
use super::a2a::{Encoder, decode, encode};
use super::{Call, Dialect, View, jsonrpc};
use crate::error::{Error, Kind, Result, Step};
use crate::json::{Out, object, read};
use crate::model::{Digest, Operation, Protocol, State, Task};

/// Fills in `dialect` with the request's id.
pub fn decode(method: Method, body: &[u8], dialect: &mut Dialect) -> Result<Call> {
    let request = read::body(body)?;
    *dialect = Dialect::AgentOs {
        id: request.get("id", jsonrpc::request_id)?,
    };
    request.need("params", |raw| {
        let params = read::object(raw)?;
        let context_id = decode::context_id(&params)?;
        let mut call = params::decode(method, Protocol::V03, &params, PathIds::default())?;
        match &mut call.operation {
            Operation::Get(task) | Operation::Cancel(task) => task.context_id = context_id,
            Operation::Send(send) => send.context_id = send.context_id.take().or(context_id),
            _ => {}
        }
        Ok(call)
    })
}

/// This dialect's client reads the answer from `history` alone, and fails on a missing list.
pub fn task(task: &Task, view: View) -> Out<'_> {
    let encoder = Encoder::new(Protocol::V03, task);
    let answer = (task.status.state == State::Completed && view.history_length != Some(0))
        .then(|| answer(task, encoder));
    let length = view
        .history_length
        .map(|length| length.saturating_sub(answer.is_some().into()));
    let history = encode::newest(task.conversation(), length)
        .iter()
        .map(move |message| encoder.message(message));
    encoder.task_with(
        task,
        encoder.artifacts(task),
        Out::list(history.chain(answer)),
    )
}

fn answer<'a>(task: &'a Task, encoder: Encoder<'a>) -> Out<'a> {
    let closing = task.status.spoken();
    let parts = task.answer();
    let blank = parts
        .is_empty()
        .then(|| encode::text_part(Protocol::V03, "".into()));
    let parts = parts
        .into_iter()
        .map(|part| encode::part(Protocol::V03, part))
        .chain(blank);
    let id = closing.map_or_else(
        || Digest::of("answer", &[task.id.0.bytes()]).to_string(),
        |said| said.id.clone(),
    );
    let message = object! {
        "kind": "message",
        "messageId": id,
        "role": "agent",
        "parts": Out::list(parts),
        "metadata": closing.and_then(|closing| closing.metadata.as_ref()),
    };
    message.and(encoder.message_address())
}

/// The client reads a JSON-RPC error with HTTP 200 as an empty success, so there are none.
pub fn error(error: &Error) -> (u16, Out<'_>) {
    let problem = match error.kind {
        Kind::MalformedJson => "json_invalid",
        Kind::MissingField => "missing",
        Kind::Invalid => "value_error",
        kind => return (kind.status(), object! { "detail": error.to_string() }),
    };
    let steps = error.path.iter().map(|step| match step {
        Step::Key(key) => Out::from(key),
        Step::Index(index) => Out::Number(*index as u64),
    });
    let location = Out::list([Out::from("body")].into_iter().chain(steps));
    (
        422,
        object! { "detail": Out::list([object! { "loc": location, "msg": error.to_string(), "type": problem }]) },
    )
}
