//! What agents send: streams, updates, an upstream's cards and events, and a model's completions.

use super::check;
use crate::a2a::Method;
use crate::agent::a2a::mirror;
use crate::agent::a2a::upstream::{Address, Binding, Card};
use crate::agent::format::replay::replay;
use crate::agent::format::{self, Answer, Format, Reading, update};
use crate::json::{object, read};
use crate::model::{Outcome, Report, State, Task, Update};
use crate::outbound::Framing;

/// Input: a stream, read in every format, as server-sent events and as lines.
pub fn stream(stream: &[u8]) {
    let stream = String::from_utf8_lossy(stream);
    let characters: Vec<_> = stream.split_inclusive(|_| true).collect();
    for (_, format) in format::NAMES {
        for framing in [Framing::ServerSent, Framing::Lines] {
            let whole = replay(format, framing, &[&stream]);
            let in_pieces = replay(format, framing, &characters);
            assert_eq!(without_sample(in_pieces), without_sample(whole.clone()));
            assert!(whole.outcome.is_some(), "a stream promises no callback");
            check::report(whole);
        }
    }
}

/// How much of a bad line is quoted depends on how much of it has come.
fn without_sample(mut report: Report) -> Report {
    if let Some(Outcome::Fault(fault)) = &mut report.outcome {
        fault.sample = None;
    }
    report
}

/// Input: an `http` agent's JSON, read as a callback and as a reply in every format.
pub fn update(body: &[u8]) {
    match update::of_job(body) {
        Ok(report) => {
            assert!(!matches!(
                report.outcome,
                Some(Outcome::Rest(State::Canceled, _))
            ));
            check::report(report);
        }
        Err(error) => check::refusal(&error),
    }
    for format in [Format::Native, Format::OpenAi, Format::Anthropic] {
        check::report(Reading::new(format, Answer::new("answer".into())).whole(body.to_vec()));
    }
}

/// Input: an upstream A2A agent's card, or its events, one to a line. They come twice, as after a crash.
pub fn upstream(input: &[u8]) {
    match read::document(input, read::MAX_PEER_DEPTH).and_then(Card::decode) {
        Ok(card) => requests(&card),
        Err(error) => check::refusal(&error),
    }
    let mut task = Task::default();
    for _ in 0..2 {
        let report = mirror::replay::replay(&task, input.split(|byte| *byte == b'\n'));
        for update in &report.updates {
            if let Update::Chunk(chunk) = update {
                assert!(!chunk.artifact.id.is_empty());
                task.add_chunk(chunk.clone());
            }
        }
        check::report(report);
    }
}

/// The tenant and a task's id are the upstream's own text, and must stay inside their segments.
/// The card's description stands in for the id.
fn requests(card: &Card) {
    let task = Address {
        task_id: Some(card.description.to_string()),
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
