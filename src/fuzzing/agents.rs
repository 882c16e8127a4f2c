//! What agents send: streams, updates, an upstream's cards and events, and a model's completions.

use super::check;
use crate::a2a::Method;
use crate::agent::a2a::upstream::{self, Address, Binding, Card, Event, Said, Status};
use crate::agent::http::update;
use crate::agent::openai::completion::Completion;
use crate::json::{object, read};
use crate::model::{Artifact, Chunk, Message, Outcome, Part, Report, State, Update};
use crate::outbound::events::{Decoder, Sent};

/// Input: a stream, read as server-sent events and as lines of JSON.
pub fn events(stream: &[u8]) {
    for is_json_lines in [false, true] {
        let events = split(stream, usize::MAX, is_json_lines);
        for piece_size in [1, 2, 7] {
            assert_eq!(split(stream, piece_size, is_json_lines), events);
        }
        for event in events {
            event_reads_back(event);
        }
    }
}

fn split(stream: &[u8], piece_size: usize, is_json_lines: bool) -> Vec<Sent> {
    let mut decoder = Decoder::new(is_json_lines);
    let mut events = Vec::new();
    for piece in stream.chunks(piece_size).map(Some).chain([None]) {
        match piece {
            Some(piece) => decoder.feed(piece.to_vec()),
            None => decoder.end(),
        }
        while let Some(event) = decoder.next().unwrap() {
            events.push(event);
        }
    }
    events
}

fn event_reads_back(event: Sent) {
    let mut written = format!("event: {}\n", event.name);
    for line in event.data.split('\n') {
        written += &format!("data: {line}\n");
    }
    let expected = Sent {
        is_cut: false,
        ..event
    };
    assert_eq!(split(written.as_bytes(), usize::MAX, false), [expected]);
}

/// Input: an `http` agent's JSON, read as a reply and as a callback.
pub fn update(body: &[u8]) {
    for default in [State::Completed, State::Working] {
        match update::decode(body, default) {
            Ok(report) => {
                assert!(report.outcome.is_some() || !report.updates.is_empty());
                assert!(!matches!(
                    report.outcome,
                    Some(Outcome::Rest(State::Canceled, _))
                ));
                check::report(report);
            }
            Err(error) => check::refusal(&error),
        }
    }
}

/// Input: a model's chunks, one to a line.
pub fn completion(input: &[u8]) {
    let mut completion = Completion::default();
    let mut answer = String::new();
    let mut has_ended_badly = false;
    for chunk in input.split(|byte| *byte == b'\n') {
        match completion.take(chunk) {
            Ok(text) => answer += &text,
            Err(fault) => {
                assert!(!fault.explanation().is_empty());
                return check::survives_storage(&fault);
            }
        }
        let is_good = completion.ending().outcome(None, None) == Outcome::COMPLETED;
        if has_ended_badly {
            assert!(!is_good, "nothing makes a bad ending good");
        }
        has_ended_badly = completion.has_finished() && !is_good;
    }
    assert_eq!(completion.lack().is_some(), answer.trim().is_empty());
    let artifact = Artifact {
        metadata: Some(completion.metadata().unwrap()),
        ..Artifact::new("answer", vec![Part::text(answer)])
    };
    check::report(Report {
        updates: vec![Update::Chunk(Chunk::whole(artifact))],
        outcome: Some(completion.ending().outcome(completion.lack(), None)),
    });
}

/// Input: an upstream A2A agent's card, reply or event.
pub fn upstream(input: &[u8]) {
    let Ok(raw) = read::document(input, read::MAX_PEER_DEPTH) else {
        return;
    };
    match Card::decode(raw) {
        Ok(card) => requests(&card),
        Err(error) => check::refusal(&error),
    }
    match upstream::event(raw) {
        Ok(event) => check::report(report_of(event)),
        Err(error) => check::refusal(&error),
    }
}

fn report_of(event: Event) -> Report {
    match event {
        Event::Task(snapshot) => {
            let mut updates = Vec::new();
            for message in snapshot.said {
                updates.push(Update::Progress(Some(message)));
            }
            for artifact in snapshot.artifacts {
                updates.push(Update::Chunk(Chunk::whole(artifact)));
            }
            with_status(updates, snapshot.status)
        }
        Event::Status { status, .. } => with_status(Vec::new(), status),
        Event::Message {
            said: Said::Words(message),
            ..
        } => Report::ending_in(Outcome::Rest(State::Completed, Some(message))),
        // Twice, so that it is also appended to itself, or replaces itself.
        Event::Chunk {
            chunk: Some(chunk), ..
        } => Report {
            updates: vec![Update::Chunk(chunk); 2],
            outcome: None,
        },
        Event::Error { message, .. } => {
            let reason = Message::from_agent(message);
            Report::ending_in(Outcome::Rest(State::Failed, Some(reason)))
        }
        Event::Message { .. } | Event::Chunk { .. } => Report::default(),
    }
}

fn with_status(mut updates: Vec<Update>, status: Status) -> Report {
    let mut outcome = None;
    if status.state.is_at_rest() {
        outcome = Some(Outcome::Rest(status.state, status.message));
    } else {
        updates.push(Update::Progress(status.message));
    }
    Report { updates, outcome }
}

/// The tenant and a task's id are the upstream's own text, and must stay inside their segments.
/// The card's description stands in for the id.
fn requests(card: &Card) {
    let task = Address {
        task_id: card.description.clone(),
        context_id: None,
    };
    for method in [Method::Send, Method::Stream, Method::Get, Method::Cancel] {
        let request = card.interface.request("/base", method, &task, object! {});
        let added = request.path.strip_prefix("/base").unwrap();
        for byte in added.bytes() {
            let is_safe = byte.is_ascii_alphanumeric() || b"/%:-_".contains(&byte);
            assert!(is_safe, "{added}");
        }
        let most_segments = match card.interface.binding {
            Binding::JsonRpc(_) => 0,
            Binding::AgentOs => 2,
            Binding::HttpJson => 3,
        };
        assert!(added.matches('/').count() <= most_segments, "{added}");
        if let Some(body) = request.body {
            check::json_line(body);
        }
    }
}
