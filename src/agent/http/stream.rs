//! A handler's reply that is a stream. Each event is a piece of text, an update, or a model's chunk
//! that the handler passes on.

use super::draft::Draft;
use super::update;
use crate::agent::openai::completion::{self, Completion};
use crate::driver::Reporter;
use crate::json::Json;
use crate::json::read::{self, Object, Raw};
use crate::model::{
    Artifact, Chunk, Content, Ending, Fault, MAX_TASK_BYTES, Outcome, Part, State, Update,
};
use crate::outbound::{Events, Reason, Sent};
use sha2::{Digest as _, Sha256};

// An event's kind is its `type`, or else its name.
const END_KINDS: [&str; 8] = [
    "done",
    "end",
    "close",
    "complete",
    "completed",
    "final",
    "finish",
    "message_stop",
];
/// The kinds whose plain data is text of the answer.
const TEXT_KINDS: [&str; 8] = [
    "", "message", "text", "token", "delta", "chunk", "content", "data",
];
/// A kind with one of these in it is about the work, not the answer.
const ASIDES: [&str; 7] = [
    "reason", "think", "tool", "status", "progress", "ping", ".done",
];
/// The fields in which a JSON event may hold a piece of text, or say why a model stopped.
const TEXT_FIELDS: [&str; 5] = ["text", "delta", "content", "token", "response"];
const REASON_FIELDS: [&str; 3] = ["finish_reason", "stop_reason", "done_reason"];

pub struct Stream<'a> {
    reporter: &'a Reporter,
    answer_id: String,
    draft: Draft,
    has_answer: bool,
    /// Of all the text so far, to know it when the last event says it again.
    text_hash: Sha256,
    is_plain_text: bool,
    /// The stream has said that it is not done, so it owes a word that it is.
    owes_end: bool,
    /// Present once an event has been a model's chunk.
    completion: Option<Completion>,
    data: Vec<Part>,
    data_bytes: usize,
    /// The first event that was passed over. It shows what came, if no answer does.
    unused: String,
}

/// What follows an event.
enum Next {
    More,
    End,
    Outcome(Outcome),
}

impl<'a> Stream<'a> {
    pub fn new(reporter: &'a Reporter, answer_id: String, draft: Draft) -> Self {
        Self {
            reporter,
            answer_id,
            draft,
            has_answer: false,
            text_hash: Sha256::new(),
            is_plain_text: false,
            owes_end: false,
            completion: None,
            data: Vec::new(),
            data_bytes: 0,
            unused: String::new(),
        }
    }

    pub async fn follow(mut self, mut events: Events<'_>) -> Result<Outcome, Fault> {
        while let Some(sent) = events.next().await? {
            match self.take(&sent).await? {
                Next::More => {}
                Next::End => return Ok(self.outcome(true)),
                Next::Outcome(outcome) => return Ok(outcome),
            }
        }
        if self.unused.is_empty() {
            self.unused = String::from_utf8_lossy(events.stray_line()).into_owned();
        }
        Ok(self.outcome(false))
    }

    async fn take(&mut self, sent: &Sent) -> Result<Next, Fault> {
        if is_failure(&sent.name) {
            return Err(reported(&Reason::in_body(sent.data.as_bytes())));
        }
        if sent.is_done() {
            return Ok(Next::End);
        }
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
        if read::is_among(&sent.name, &END_KINDS) {
            return Ok(Next::End);
        }
        if !read::is_among(&sent.name, &TEXT_KINDS) {
            self.pass_over(sent);
            return Ok(Next::More);
        }
        // A handler that must send line breaks or leading spaces quotes its text as JSON.
        let unquoted = json.and_then(read::string);
        self.is_plain_text |= unquoted.is_err();
        self.add_text(unquoted.as_deref().unwrap_or(&sent.data))
            .await?;
        Ok(Next::More)
    }

    async fn take_object(
        &mut self,
        sent: &Sent,
        json: &Raw,
        fields: &Object<'_>,
    ) -> Result<Next, Fault> {
        if fields.has("state") || fields.has("artifacts") {
            self.owes_end |= fields.has("state");
            return self.take_update(sent).await;
        }
        if fields.has("choices") {
            let text = self
                .completion
                .get_or_insert_default()
                .take(sent.data.as_bytes())?;
            self.add_text(&text).await?;
            return Ok(Next::More);
        }
        let kind = fields
            .loose_text("type")
            .unwrap_or_else(|| sent.name.clone());
        if is_failure(&kind) || update::reports_failure(fields) {
            return Err(reported(&Reason::in_json(json)));
        }
        if let Some(reason) = find(fields, &REASON_FIELDS)
            && !reason.is_empty()
        {
            self.completion.get_or_insert_default().note_finish(reason);
        }
        let is_done = fields.loose("done", read::boolean);
        self.owes_end |= is_done == Some(false);
        let is_end = is_done == Some(true) || read::is_among(&kind, &END_KINDS);
        if ASIDES.iter().any(|aside| kind.contains(aside)) {
            self.pass_over(sent);
        } else {
            self.take_content(sent, fields, is_end).await?;
        }
        Ok(if is_end { Next::End } else { Next::More })
    }

    async fn take_content(
        &mut self,
        sent: &Sent,
        fields: &Object<'_>,
        is_end: bool,
    ) -> Result<(), Fault> {
        let data = fields.get("data", Json::compact)?;
        match find(fields, &TEXT_FIELDS) {
            Some(text) if is_end && Sha256::digest(&text) == self.text_hash.clone().finalize() => {}
            Some(text) => self.add_text(&text).await?,
            // Among plain tokens, this is one that happens to be JSON.
            None if self.is_plain_text && !is_end && sent.name.is_empty() => {
                return self.add_text(&sent.data).await;
            }
            None => self.pass_over(sent),
        }
        if let Some(data) = data {
            self.has_answer = true;
            self.data_bytes += data.text().len() + size_of::<Part>();
            if self.data_bytes as u64 > MAX_TASK_BYTES {
                return Err(Fault::too_large());
            }
            self.data.push(Part::new(Content::Data(data)));
        }
        Ok(())
    }

    async fn take_update(&mut self, sent: &Sent) -> Result<Next, Fault> {
        let json = sent.data.as_bytes();
        let report = update::decode(json, State::Working)
            .map_err(|error| Fault::from(error).with_sample(json))?;
        let mut updates = Vec::new();
        for mut update in report.updates {
            if let Update::Chunk(chunk) = &mut update {
                self.has_answer = true;
                if chunk.artifact.id.is_empty() {
                    let place = if chunk.append {
                        0
                    } else {
                        self.draft.count() + 1
                    };
                    chunk.artifact.id = format!("{}-{place}", self.answer_id);
                }
                updates.extend(self.draft.begin(&chunk.artifact.id)?);
            }
            updates.push(update);
        }
        let Some(outcome) = report.outcome else {
            self.reporter.send(updates).await;
            return Ok(Next::More);
        };
        self.reporter.send_with_outcome(updates);
        Ok(Next::Outcome(outcome))
    }

    async fn add_text(&mut self, text: &str) -> Result<(), Fault> {
        if text.is_empty() {
            return Ok(());
        }
        self.has_answer |= !text.trim().is_empty();
        self.text_hash.update(text);
        let has_begun = self.draft.has_begun(&self.answer_id);
        self.reporter.send(self.draft.begin(&self.answer_id)?).await;
        self.reporter
            .send_text(&self.answer_id, text, has_begun)
            .await;
        Ok(())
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
            None if self.owes_end && !is_marked => {
                Ending::Broken("The agent's stream ended while its state was still working.".into())
            }
            None => Ending::Stopped,
        };
        if !self.data.is_empty() && ending == Ending::Stopped {
            let artifact = Artifact::new(format!("{}-data", self.answer_id), self.data);
            self.reporter
                .send_with_outcome([Update::Chunk(Chunk::whole(artifact))]);
        }
        if self.has_answer {
            return ending.outcome(None, None);
        }
        match ending.outcome(Some("Its stream held no text."), None) {
            Outcome::Fault(fault) => Outcome::Fault(fault.with_sample(self.unused.as_bytes())),
            outcome => outcome,
        }
    }
}

fn is_failure(kind: &str) -> bool {
    let kind = kind.to_ascii_lowercase();
    ["error", "failed", "incomplete"]
        .iter()
        .any(|ending| kind.ends_with(ending))
}

fn reported(reason: &Reason) -> Fault {
    reason.as_fault(format!(
        "The agent's stream reported an error. {}",
        reason.text()
    ))
}

/// A text under one of these names. It may be one level down, as in `{"delta": {"text": "…"}}`.
fn find(fields: &Object<'_>, names: &[&str]) -> Option<String> {
    let direct = |fields: &Object<'_>| {
        names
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
