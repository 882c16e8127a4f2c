//! What must hold for anything that a decoder gives, whatever the input was.

use crate::error::{Error, Result};
use crate::json::read::{self, Raw};
use crate::json::{self, Json, Rope};
use crate::model::{
    Artifact, Chunk, Entry, Event, Message, Opening, Operation, Outcome, Protocol, Report, Role,
    Send, State, Status, Task, TaskId, Update, Webhook,
};
use crate::wire::a2a::{decode, encode};
use crate::wire::stream::{Start, Stream};
use crate::wire::{Call, Dialect, View, token};
use serde::Serialize;
use serde::de::DeserializeOwned;
use std::fmt::Debug;
use std::rc::Rc;

fn dialects() -> [Dialect; 5] {
    let rpc = |protocol| Dialect::JsonRpc { id: None, protocol };
    [
        Dialect::Rest,
        Dialect::AgentOs { id: None },
        Dialect::HttpJson,
        rpc(Protocol::V1),
        rpc(Protocol::V03),
    ]
}

/// Output is valid JSON on one line, as the log and server-sent events need it.
pub fn json_line(output: Rope) -> Box<Raw> {
    let text = String::from_utf8(output.into_vec()).expect("output is UTF-8");
    assert!(!text.contains(['\n', '\r']), "{text}");
    Raw::from_string(text).expect("output is JSON")
}

pub fn survives_storage<T: Serialize + DeserializeOwned + PartialEq + Debug>(value: &T) {
    let stored = json_line(json::save(value).unwrap());
    assert_eq!(&json::load::<T>(stored.get().as_bytes()).unwrap(), value);
}

/// Bad input is the sender's fault, never the server's, and every dialect can say what is wrong.
pub fn refusal(error: &Error) {
    assert!((400..500).contains(&error.kind.status()), "{error:?}");
    assert!(!error.message.is_empty());
    survives_storage(error);
    let replies = dialects().map(|dialect| dialect.error(error, "request"));
    for reply in replies
        .into_iter()
        .chain(token::oauth_error(error, "request"))
    {
        assert!(reply.status < 500);
        assert!(json_line(reply.body).get().starts_with('{'));
    }
}

/// `dialect` is as the decoder left it, with the request's own id.
pub fn request(decoded: Result<Call>, dialect: &Dialect) {
    let Call { operation, view } = match decoded {
        Ok(call) => call,
        Err(error) => {
            json_line(dialect.error(&error, "request").body);
            return refusal(&error);
        }
    };
    json_line(dialect.done().body);
    match operation {
        Operation::Send(sent) => send(*sent, view),
        Operation::SetWebhook(_, config) => webhook(&config),
        Operation::List(query) => {
            assert!((1..=100).contains(&query.paging.size) && !query.filter.states.is_empty());
            survives_storage(&query.filter);
        }
        Operation::ListWebhooks(_, paging) => assert!(paging.size > 0),
        _ => {}
    }
}

fn send(send: Submit, view: View) {
    assert_eq!(send.message.role, Role::User);
    send.webhook.iter().for_each(webhook);
    let echo = Event::Chunk(Chunk::whole(Artifact::new(
        "echo",
        send.message.parts.clone(),
    )));
    let messages: Vec<_> = send.history.into_iter().chain([send.message]).collect();
    messages.iter().for_each(message);
    let opening = opening(send.context_id.unwrap_or_default(), messages, send.metadata);
    log(vec![opening, echo, status(State::Completed, None)], view);
}

/// A2A 1.0 can express every message, so what is written in it reads back the same.
fn message(said: &Message) {
    assert!(!said.parts.is_empty());
    let written =
        json_line(encode::message(Protocol::V1, said, said.metadata.as_ref().into()).render());
    assert_eq!(
        decode::agent_message(&written).unwrap(),
        Some(Message {
            role: Role::Agent,
            ..said.clone()
        })
    );
}

fn webhook(config: &Webhook) {
    survives_storage(config);
    for header in config
        .token
        .iter()
        .chain(&config.credentials)
        .chain(&config.schemes)
    {
        assert!(
            header.is_ascii() && !header.contains(char::is_control),
            "{header:?}"
        );
    }
    let shown = json_line(
        encode::webhook(Protocol::V1, TaskId::default(), &config.without_secrets()).render(),
    );
    let shown = decode::webhook(&read::object(&shown).unwrap(), Protocol::V1).unwrap();
    assert_eq!(
        (&shown.url, shown.token, shown.credentials),
        (&config.url, None, None)
    );
}

/// What an agent reported can be stored, and shown to callers.
pub fn report(report: Report) {
    survives_storage(&report);
    let mut events = vec![opening(
        "context".into(),
        vec![Message::from_agent("earlier")],
        None,
    )];
    events.extend(
        report
            .updates
            .into_iter()
            .filter_map(|update| match update {
                Update::Progress(note) => Some(status(State::Working, note)),
                Update::Chunk(chunk) => Some(Event::Chunk(chunk)),
                Update::Checkpoint(_) => None,
            }),
    );
    if let Some(Outcome::Rest(state, said)) = report.outcome {
        assert!(state.is_at_rest());
        events.push(status(state, said));
    }
    log(events, View::default());
}

fn opening(context_id: String, messages: Vec<Message>, metadata: Option<Json>) -> Event {
    Event::Opened(Opening {
        id: TaskId::default(),
        context_id,
        at: 0,
        messages,
        skill: None,
        metadata,
    })
}

fn status(state: State, said: Option<Message>) -> Event {
    said.iter().for_each(message);
    Event::Status(Status {
        message: said.map(Rc::new),
        ..Status::new(state, 0)
    })
}

/// The events survive storage, and give valid polls and streams in every dialect.
fn log(events: Vec<Event>, view: View) {
    let entries: Vec<_> = events
        .into_iter()
        .zip(1..)
        .map(|(event, seq)| Entry {
            seq,
            event,
            receipt: None,
        })
        .collect();
    let mut task = Task::default();
    for entry in &entries {
        survives_storage(entry);
        task.fold(entry.clone());
    }
    for dialect in dialects() {
        json_line(dialect.sent(&task, view, true).body);
        json_line(dialect.shape().list_item(&task, "agent", view).render());
        if !matches!(dialect, Dialect::Rest) {
            stream(dialect, view, &entries);
        }
    }
}

fn stream(dialect: Dialect, view: View, entries: &[Entry]) {
    let (mut stream, mut out) = (
        Stream::new(
            dialect,
            view,
            Start {
                at: 1,
                latest: 1,
                subscribes: false,
            },
        ),
        Rope::default(),
    );
    for entry in entries {
        if !stream.closed {
            stream.push(entry.clone(), &mut out);
        }
    }
    let at_rest = entries
        .last()
        .and_then(|entry| entry.event.status())
        .is_some_and(|status| status.state.is_at_rest());
    assert!(stream.closed || !at_rest);
    // Some clients end a line at any of these.
    let text = String::from_utf8(out.into_vec()).unwrap();
    for line in text.split(['\n', '\r', '\u{85}', '\u{2028}', '\u{2029}']) {
        match line.strip_prefix("data: ") {
            Some(data) => drop(json_line(data.into())),
            None => assert!(line.is_empty() || line.starts_with("id: "), "{line}"),
        }
    }
}
