//! What must hold for anything that a decoder gives, whatever the input was.

use crate::a2a::{Encoder, View, decode, encode};
use crate::auth::grant;
use crate::dialect::a2a::binding::Binding;
use crate::dialect::a2a::stream::Events;
use crate::dialect::agentos::encode::Envelope;
use crate::dialect::agentos::stream::Transcript;
use crate::dialect::openai::{self, stream::Narration, text::TurnView};
use crate::dialect::{agentos, rest};
use crate::error::Error;
use crate::exchange::Narrator;
use crate::http::{self, Response};
use crate::json::read::{self, Raw};
use crate::json::{self, Json, Rope};
use crate::model::{
    Artifact, Chunk, Entry, Event, Instant, Message, Opening, Outcome, Protocol, Report, Role,
    State, Status, Submit, Task, TaskId, Update, Webhook,
};
use crate::service::{self, News};
use serde::Serialize;
use serde::de::DeserializeOwned;
use std::collections::HashSet;
use std::fmt::Debug;
use std::rc::Rc;

fn bindings() -> [Binding; 3] {
    let json_rpc = |protocol| Binding::JsonRpc {
        id: None,
        protocol,
        streams: true,
    };
    [
        Binding::HttpJson,
        json_rpc(Protocol::V1),
        json_rpc(Protocol::V03),
    ]
}

/// Output is valid JSON on one line, as the log and server-sent events need it.
pub fn json_line(output: Rope) -> Box<Raw> {
    let text = String::from_utf8(output.into_vec()).expect("output is UTF-8");
    assert!(!text.contains(['\n', '\r']), "{text}");
    Raw::from_string(text).expect("output is JSON")
}

fn event_stream(output: Rope) {
    let text = String::from_utf8(output.into_vec()).expect("output is UTF-8");
    // Some clients end a line at any of these.
    for line in text.split(['\n', '\r', '\u{85}', '\u{2028}', '\u{2029}']) {
        if line == "data: [DONE]" {
            continue;
        }
        if let Some(data) = line.strip_prefix("data: ") {
            json_line(data.into());
        } else {
            assert!(line.is_empty() || line.starts_with("id: "), "{line}");
        }
    }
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
    error_response(rest::encode::error(error, "request"));
    error_response(agentos::encode::error(error));
    for binding in bindings() {
        error_response(binding.error(error));
    }
    if let Some(response) = grant::oauth_error(error, "request") {
        error_response(response);
    }
}

pub fn error_response(response: Response) {
    assert!(response.status < 500);
    if response.content_type == http::EVENT_STREAM {
        event_stream(response.body);
    } else {
        assert!(json_line(response.body).get().starts_with('{'));
    }
}

/// What a caller sent can be stored, echoed by an agent, and shown again.
pub fn submit(submit: Submit, view: View) {
    assert_eq!(submit.message.role, Role::User);
    if let Some(config) = &submit.webhook {
        webhook(config);
    }
    let messages: Vec<Message> = submit.messages().cloned().collect();
    for said in &messages {
        message(said);
    }
    let context_id = submit.context_id.as_deref().unwrap_or("context");
    let events = vec![
        opening(context_id, messages, submit.metadata),
        Event::Chunk(Chunk::whole(Artifact::new("echo", submit.message.parts))),
        status(State::Completed, None),
    ];
    log(events, view);
}

/// A2A 1.0 can express every message, so what is written in it reads back the same.
fn message(said: &Message) {
    let written = encode::message(Protocol::V1, said, said.metadata.as_ref().into());
    let written = json_line(written.render());
    let fields = read::object(&written).unwrap();
    let role = fields.need("role", decode::role).unwrap();
    let read_back = Message {
        id: fields.loose_text("messageId").unwrap_or_default(),
        ..decode::message_content(
            &fields,
            role,
            Protocol::V1,
            &mut decode::Allowance::for_send(),
        )
        .unwrap()
    };
    assert_eq!(&read_back, said);
}

/// What goes into headers is fit for them, and a webhook is shown without its secrets.
pub fn webhook(config: &Webhook) {
    survives_storage(config);
    let secrets = config.token.iter().chain(&config.credentials);
    for header in secrets.chain(&config.schemes) {
        assert!(header.is_ascii(), "{header:?}");
        assert!(!header.contains(char::is_control), "{header:?}");
    }
    let public = config.without_secrets();
    let shown = json_line(encode::webhook(Protocol::V1, TaskId::default(), &public).render());
    let shown = decode::webhook(&read::object(&shown).unwrap(), Protocol::V1).unwrap();
    assert_eq!(shown.url, config.url);
    assert_eq!(shown.token, None);
    assert_eq!(shown.credentials, None);
}

/// What an agent reported can be stored, and shown to callers.
pub fn report(mut report: Report) {
    if let Some(Outcome::Fault(fault)) = &mut report.outcome {
        assert!(!fault.explanation().is_empty());
        // Only the run reads this.
        fault.blames_request = false;
    }
    survives_storage(&report);
    let earlier = vec![Message::from_agent("earlier")];
    let mut events = vec![opening("context", earlier, None)];
    for update in report.updates {
        match update {
            Update::Progress(note) => events.push(status(State::Working, note)),
            Update::Chunk(chunk) => events.push(Event::Chunk(chunk)),
            Update::Checkpoint(_) | Update::Spent(_) | Update::Metered(_) => {}
            Update::Step(_) | Update::Once(_) | Update::Wait(_) => {}
        }
    }
    if let Some(Outcome::Rest(state, said)) = report.outcome {
        assert!(state.is_at_rest());
        events.push(status(state, said));
    }
    log(events, View::default());
}

fn opening(context_id: &str, messages: Vec<Message>, metadata: Option<Json>) -> Event {
    Event::Opened(Opening {
        retry_of: None,
        id: TaskId::default(),
        context_id: context_id.to_owned(),
        at: Instant::EPOCH,
        messages,
        skill: None,
        metadata,
    })
}

fn status(state: State, said: Option<Message>) -> Event {
    if let Some(said) = &said {
        message(said);
    }
    Event::Status(Status {
        message: said.map(Rc::new),
        ..Status::new(state, Instant::EPOCH)
    })
}

/// The events survive storage, and give valid polls and streams in every dialect.
fn log(events: Vec<Event>, view: View) {
    let mut entries = Vec::new();
    let mut task = Task::default();
    for (seq, event) in (1..).zip(events) {
        let entry = Entry::new(seq, event);
        survives_storage(&entry);
        task.fold(entry.clone());
        entries.push(entry);
    }
    json_line(rest::encode::task(&task).render());
    json_line(agentos::encode::task(&task, view).render());
    super::mcp::result(&task);
    stream(Transcript::new(Envelope { id: None }), &entries);
    let turn = task.turns();
    json_line(openai::encode::completion(TurnView { task: &task, turn }).render());
    stream(Narration::of_chat(1, true), &entries);
    for binding in bindings() {
        let encoder = Encoder::new(binding.protocol(), &task);
        json_line(binding.reply(encoder.task(&task, view)).body);
        stream(Events::of_send(binding, view), &entries);
    }
}

fn stream(mut narrator: impl Narrator, entries: &[Entry]) {
    let (first, changes) = entries.split_first().unwrap();
    let mut task = Task::default();
    task.fold(first.clone());
    let mut feed = vec![News::Opening(Box::new(service::Opening {
        copy: service::TaskCopy::of_task(task),
        written: HashSet::new(),
        is_last: false,
    }))];
    for entry in changes {
        let status = entry.event.status();
        feed.push(News::Change {
            entry: Box::new(entry.clone()),
            is_last: status.is_some_and(|status| status.state.is_at_rest()),
        });
    }
    let mut out = Rope::default();
    for news in feed {
        if narrator.tell(news, &mut out).is_break() {
            break;
        }
    }
    event_stream(out);
}
