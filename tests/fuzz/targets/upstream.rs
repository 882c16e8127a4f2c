//! What an upstream A2A agent sends. Input: a card, a reply or an event.

#![no_main]

use a2a_edge_fuzz::check;
use a2a_edge_fuzz::json::{Out, read};
use a2a_edge_fuzz::model::{Chunk, Outcome, Report, State, Update};
use a2a_edge_fuzz::wire::a2a::params::Method;
use a2a_edge_fuzz::wire::a2a::upstream::{self, Card, Event, Status};

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let Ok(raw) = read::document(input, upstream::MAX_DEPTH) else {
        return;
    };
    match upstream::card(raw) {
        Ok(card) => requests(&card),
        Err(error) => check::refusal(&error),
    }
    match upstream::event(raw) {
        Ok(Event::Task {
            status, artifacts, ..
        }) => {
            check::report(ending(
                artifacts
                    .into_iter()
                    .map(Chunk::whole)
                    .map(Update::Chunk)
                    .collect(),
                status,
            ));
        }
        Ok(Event::Status { status, .. }) => check::report(ending(Vec::new(), status)),
        Ok(Event::Message(said)) => {
            check::report(Report {
                updates: Vec::new(),
                outcome: Some(Outcome::Rest(State::Completed, said)),
            });
        }
        // Twice, so that it is also appended to itself, or replaces itself.
        Ok(Event::Chunk { chunk, .. }) => check::report(Report {
            updates: vec![Update::Chunk(chunk); 2],
            outcome: None,
        }),
        Ok(Event::Error { .. }) => {}
        Err(error) => check::refusal(&error),
    }
});

fn ending(mut updates: Vec<Update>, status: Status) -> Report {
    if status.state.is_at_rest() {
        return Report {
            updates,
            outcome: Some(Outcome::Rest(status.state, status.message)),
        };
    }
    updates.push(Update::Progress(status.message));
    Report {
        updates,
        outcome: None,
    }
}

/// The tenant and a task's id are the upstream's own text, and must stay inside their segments.
fn requests(card: &Card) {
    for method in [Method::Send, Method::Stream, Method::Get, Method::Cancel] {
        let request = card.request(method, card.description.as_deref(), Out::Object(Vec::new()));
        let added = request
            .url
            .strip_prefix(card.url.trim_end_matches('/'))
            .unwrap();
        assert!(
            added
                .bytes()
                .all(|byte| byte.is_ascii_alphanumeric() || b"/%:-_".contains(&byte)),
            "{added}"
        );
        assert!(
            request.url == card.url || added.matches('/').count() <= 3,
            "{added}"
        );
        request.body.map(check::json_line);
    }
}
