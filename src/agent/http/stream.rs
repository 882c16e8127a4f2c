//! A handler's reply that is a stream. Each event is a piece of text, an update, or a model's chunk
//! that the handler passes on.

use crate::agent::openai::completion::{self, Completion};
use crate::driver::Reporter;
use crate::json::read::{self, Object, Raw};
use crate::model::{Ending, FailureCode, Fault, Outcome, State, Update};
use crate::outbound::{Events, Sent};
use crate::wire::reason::Reason;
use crate::wire::update;
use std::collections::HashSet;

/// The names of events that mark the end, and of those whose plain data is text of the answer.
const END_EVENTS: [&str; 4] = ["done", "end", "close", "complete"];
const TEXT_EVENTS: [&str; 8] = [
    "", "message", "text", "token", "delta", "chunk", "content", "data",
];
/// The fields in which a JSON event may hold a piece of text.
const TEXT_FIELDS: [&str; 5] = ["text", "delta", "content", "token", "response"];
/// An event whose name or `type` has one of these in it is about the work, not the answer.
const ASIDES: [&str; 7] = [
    "reason", "think", "tool", "status", "progress", "ping", "done",
];

pub struct Stream<'a> {
    reporter: &'a Reporter,
    answer_id: String,
    /// An earlier attempt may have stored the start of the same output.
    is_repeat: bool,
    /// The artifacts that this attempt has written to.
    written: HashSet<String>,
    has_answer: bool,
    /// The stream has named a state, so it owes a last one.
    is_working: bool,
    /// Present once an event has been a model's chunk.
    completion: Option<Completion>,
    /// The first event that was passed over. It shows what came, if no answer does.
    unused: String,
}

impl<'a> Stream<'a> {
    pub fn new(reporter: &'a Reporter, answer_id: String, is_repeat: bool) -> Self {
        Self {
            reporter,
            answer_id,
            is_repeat,
            written: HashSet::new(),
            has_answer: false,
            is_working: false,
            completion: None,
            unused: String::new(),
        }
    }

    pub async fn follow(mut self, mut events: Events<'_>) -> Result<Outcome, Fault> {
        while let Some(sent) = events.next().await? {
            if sent.is_error() {
                return Err(reported(&Reason::in_body(sent.data.as_bytes()).text()));
            }
            if sent.is_done() {
                return Ok(self.outcome(true));
            }
            if let Some(outcome) = self.take(&sent).await? {
                return Ok(outcome);
            }
            if END_EVENTS.contains(&sent.name.as_str()) {
                return Ok(self.outcome(true));
            }
        }
        if self.unused.is_empty() {
            self.unused = String::from_utf8_lossy(events.stray_line()).into_owned();
        }
        Ok(self.outcome(false))
    }

    async fn take(&mut self, sent: &Sent) -> Result<Option<Outcome>, Fault> {
        let json = read::document(sent.data.as_bytes(), read::MAX_DEPTH);
        if let Ok(json) = json
            && let Ok(fields) = read::object(json)
        {
            return self.take_object(sent, json, &fields).await;
        }
        if sent.is_cut {
            return Err(Fault::passing(
                "The agent's stream ended in the middle of an event.",
            ));
        }
        if !TEXT_EVENTS.contains(&sent.name.as_str()) {
            self.pass_over(sent);
            return Ok(None);
        }
        // A handler that must send line breaks or leading spaces quotes its text as JSON.
        let unquoted = json.and_then(read::string);
        self.add_text(unquoted.as_deref().unwrap_or(&sent.data))
            .await;
        Ok(None)
    }

    async fn take_object(
        &mut self,
        sent: &Sent,
        json: &Raw,
        fields: &Object<'_>,
    ) -> Result<Option<Outcome>, Fault> {
        if fields.has("state") || fields.has("artifacts") {
            return self.take_update(sent, fields.has("state")).await;
        }
        if fields.has("choices") {
            let text = self
                .completion
                .get_or_insert_default()
                .take(sent.data.as_bytes())?;
            self.add_text(&text).await;
            return Ok(None);
        }
        let kind = fields
            .loose_text("type")
            .unwrap_or_else(|| sent.name.clone());
        if kind == "error" || (!fields.has("status") && update::complaint(json).is_some()) {
            return Err(reported(&Reason::in_json(json).text()));
        }
        match text_in(fields) {
            Some(text) if !ASIDES.iter().any(|aside| kind.contains(aside)) => {
                self.add_text(&text).await
            }
            _ => self.pass_over(sent),
        }
        Ok(None)
    }

    async fn take_update(
        &mut self,
        sent: &Sent,
        names_state: bool,
    ) -> Result<Option<Outcome>, Fault> {
        let json = sent.data.as_bytes();
        let mut report = update::decode(json, State::Working)
            .map_err(|error| Fault::from(error).with_sample(json))?;
        self.is_working |= names_state;
        for update in &mut report.updates {
            let Update::Chunk(chunk) = update else {
                continue;
            };
            self.has_answer = true;
            if chunk.artifact.id.is_empty() {
                let place = if chunk.append {
                    0
                } else {
                    self.written.len() + 1
                };
                chunk.artifact.id = format!("{}-{place}", self.answer_id);
            }
            let is_first = self.written.insert(chunk.artifact.id.clone());
            if is_first && self.is_repeat {
                chunk.append = false;
            }
        }
        if report.outcome.is_some() {
            self.reporter.send_with_outcome(report.updates);
        } else {
            self.reporter.send(report.updates).await;
        }
        Ok(report.outcome)
    }

    async fn add_text(&mut self, text: &str) {
        if text.is_empty() {
            return;
        }
        self.has_answer |= !text.trim().is_empty();
        let is_first = self.written.insert(self.answer_id.clone());
        self.reporter
            .send_text(&self.answer_id, text, !is_first)
            .await;
    }

    fn pass_over(&mut self, sent: &Sent) {
        if self.unused.is_empty() {
            self.unused.clone_from(&sent.data);
        }
    }

    /// `is_marked` is true if the stream said that it was over, and did not only close.
    fn outcome(self, is_marked: bool) -> Outcome {
        let ending = match &self.completion {
            Some(completion) if is_marked || completion.has_finished() => completion.ending(),
            Some(_) => Ending::Broken(completion::ENDED_EARLY.into()),
            None if self.is_working && !is_marked => {
                Ending::Broken("The agent's stream ended while its state was still working.".into())
            }
            None => Ending::Stopped,
        };
        let lack = if self.has_answer {
            None
        } else {
            Some("Its stream held no text.")
        };
        match ending.outcome(lack, None) {
            Outcome::Fault(fault) if !self.has_answer => {
                Outcome::Fault(fault.with_sample(self.unused.as_bytes()))
            }
            outcome => outcome,
        }
    }
}

fn reported(reason: &str) -> Fault {
    Fault::lasting(
        FailureCode::AgentError,
        format!("The agent's stream reported an error. {reason}"),
    )
    .retried()
}

/// The text may be one level down, as in `{"delta": {"text": "…"}}`.
fn text_in(fields: &Object<'_>) -> Option<String> {
    let direct = |fields: &Object<'_>| {
        TEXT_FIELDS
            .iter()
            .find_map(|name| fields.loose(name, read::string))
    };
    if let Some(text) = direct(fields) {
        return Some(text);
    }
    ["delta", "token", "message"]
        .iter()
        .find_map(|name| direct(&fields.loose(name, read::object)?))
}
