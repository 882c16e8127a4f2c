//! Writes the AgentOS dialect's tasks and errors.

use crate::a2a::{Encoder, View, encode};
use crate::error::{Error, Kind, Step};
use crate::http::Response;
use crate::json::{Json, Out, object};
use crate::model::{Digest, Protocol, State, Task};

#[derive(Clone)]
pub struct Envelope {
    pub id: Option<Json>,
}

impl Envelope {
    /// The reference types `id` as a string, so an absent one is left out rather than null.
    pub fn around<'a>(&'a self, result: Out<'a>) -> Out<'a> {
        object! { "jsonrpc": "2.0", "id": self.id.as_ref(), "result": result }
    }
}

/// This dialect's client reads the answer from `history` alone, and fails on a missing list.
pub fn task(task: &Task, view: View) -> Out<'_> {
    let encoder = Encoder::new(Protocol::V03, task);
    let mut earlier_length = view.history_length;
    let mut closing = None;
    if task.status.state == State::Completed && view.history_length != Some(0) {
        earlier_length = view.history_length.map(|length| length - 1);
        closing = Some(answer(task, encoder));
    }
    let earlier = encode::newest(task.conversation(), earlier_length);
    let history = earlier
        .iter()
        .map(move |message| encoder.message(message))
        .chain(closing);
    encoder.task_with(task, encoder.artifacts(task), Out::list(history))
}

fn answer<'a>(task: &'a Task, encoder: Encoder<'a>) -> Out<'a> {
    let mut answer = task.answer().peekable();
    let is_empty = answer.peek().is_none();
    let blank = is_empty.then(|| encode::text_part(Protocol::V03, "".into()));
    let parts = answer.map(|part| encode::part(Protocol::V03, part));
    let (id, metadata) = match task.status.spoken() {
        Some(closing) => (closing.id.clone(), closing.metadata.as_ref()),
        None => (Digest::of("answer", &[task.id.0.bytes()]).to_string(), None),
    };
    let message = object! {
        "kind": "message",
        "messageId": id,
        "role": "agent",
        "parts": Out::list(parts.chain(blank)),
        "metadata": metadata,
    };
    message.and(encoder.message_address())
}

/// The client reads a JSON-RPC error with HTTP 200 as an empty success, so there are none. Bad input
/// gets FastAPI's 422, as it does from AgentOS itself.
pub fn error(error: &Error) -> Response {
    let problem = match error.kind {
        Kind::MalformedJson => "json_invalid",
        Kind::MissingField => "missing",
        Kind::Invalid => "value_error",
        kind => return Response::json(kind.status(), object! { "detail": error.to_string() }),
    };
    let mut location = vec![Out::from("body")];
    for step in &error.path {
        location.push(match step {
            Step::Key(key) => Out::from(key),
            Step::Index(index) => Out::Number(*index as u64),
        });
    }
    let detail = object! { "loc": Out::list(location), "msg": error.to_string(), "type": problem };
    Response::json(422, object! { "detail": Out::list([detail]) })
}
