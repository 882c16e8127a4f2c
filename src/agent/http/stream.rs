//! A handler's reply that is a stream. Each event is a piece of text, an update, or a model's chunk
//! that the handler passes on.
//!
//! An event that is not understood may be the handler's way to say that it failed. So it leaves the
//! answer in doubt, until more text follows, or a state or a finish reason vouches for it.

use super::draft::Draft;
use super::label::{Label, Meaning};
use super::text::{Shape, Taken, Text};
use super::update;
use crate::agent::openai::completion::{self, Completion};
use crate::driver::Reporter;
use crate::error::Result;
use crate::json::read::{self, Object, Raw};
use crate::json::{self, Json};
use crate::model::{
    Artifact, Chunk, Content, Ending, Fault, MAX_TASK_BYTES, Outcome, Part, Report, State, Update,
};
use crate::outbound::{Events, Reason, Sent};

/// The fields in which a JSON event may hold text, and those in which they may lie one level down.
const TEXT_FIELDS: [&str; 7] = [
    "text", "delta", "content", "token", "response", "chunk", "answer",
];
const HOLDERS: [&str; 3] = ["delta", "token", "message"];
/// A `status` that says no more than that the stream goes on.
const ONGOING_STATUSES: [&str; 5] = [
    "streaming",
    "generating",
    "processing",
    "running",
    "in_progress",
];
/// As a whole piece of text, these mark the end.
const END_MARKS: [&str; 2] = ["[DONE]", "[END]"];

pub struct Stream<'a> {
    reporter: &'a Reporter,
    answer_id: String,
    draft: Draft,
    text: Text,
    /// A piece has come as it is, so quotation marks in the others are part of the text.
    has_bare_text: bool,
    has_artifacts: bool,
    /// The stream has said that it is not done, so it owes a word that it is.
    owes_end: bool,
    /// The same, by its latest `status`.
    says_it_goes_on: bool,
    /// Present once an event has been a model's chunk, or has had a finish reason.
    completion: Option<Completion>,
    data: Vec<Part>,
    data_bytes: usize,
    /// The event that leaves the answer in doubt.
    doubt: Option<String>,
    /// The latest progress note. If no answer comes, it may have been meant as one.
    note: Option<String>,
}

/// How a stream came to its end.
enum End {
    Closed,
    Marked,
    /// By an update that ends the turn.
    Declared(Report),
}

impl<'a> Stream<'a> {
    pub fn new(reporter: &'a Reporter, answer_id: String, draft: Draft) -> Self {
        Self {
            reporter,
            answer_id,
            draft,
            text: Text::default(),
            has_bare_text: false,
            has_artifacts: false,
            owes_end: false,
            says_it_goes_on: false,
            completion: None,
            data: Vec::new(),
            data_bytes: 0,
            doubt: None,
            note: None,
        }
    }

    pub async fn follow(mut self, mut events: Events<'_>) -> Result<Report, Fault> {
        let end = loop {
            events.kept_bytes = self.data_bytes + self.text.kept_bytes() + self.draft.kept_bytes();
            let Some(sent) = events.next().await? else {
                break End::Closed;
            };
            if let Some(end) = self.take(&sent).await? {
                break end;
            }
        };
        // It may be text that lost its `data:` to a line break, so nothing vouches for it.
        if !events.stray_lines().is_empty() {
            let fault =
                Fault::passing("The agent's stream has a line that is no part of an event.");
            return Err(fault.with_sample(events.stray_lines()));
        }
        if let Some(whole) = self.text.restated() {
            self.reporter
                .send_text(&self.answer_id, whole.clone(), false)
                .await;
        }
        Ok(self.report(end))
    }

    async fn take(&mut self, sent: &Sent) -> Result<Option<End>, Fault> {
        let json = read::document(sent.data.as_bytes(), read::MAX_PEER_DEPTH).ok();
        let fields = json.and_then(|json| read::object(json).ok());
        let label = label_of(sent, fields.as_ref());
        if label.meaning() == Meaning::Failure {
            return Err(reported(sent));
        }
        if sent.is_done() || END_MARKS.contains(&sent.data.as_str()) {
            return Ok(Some(End::Marked));
        }
        if sent.is_cut && fields.is_none() {
            return Err(Fault::passing(
                "The agent's stream ended in the middle of an event.",
            ));
        }
        if label.meaning() == Meaning::Aside {
            self.text.on_aside();
            return Ok(None);
        }
        if let Some(fields) = fields {
            return self.take_object(sent, &fields, &label).await;
        }
        // A handler that must send line breaks or leading spaces quotes its text as JSON.
        let mut unquoted = json.and_then(|json| read::string(json).ok());
        if label.meaning() == Meaning::Piece {
            self.has_bare_text |= unquoted.is_none() && !sent.data.trim().is_empty();
            if self.has_bare_text {
                unquoted = None;
            }
        }
        let text = unquoted.unwrap_or_else(|| sent.data.clone());
        let is_marker = label.meaning() == Meaning::End && Label::new(&text).only_marks_end();
        if self.admit(sent, &label) && !is_marker {
            self.take_text(text, Shape::Plain(label.clone()), label.is_last())
                .await?;
        }
        Ok(label.is_last().then_some(End::Marked))
    }

    async fn take_object(
        &mut self,
        sent: &Sent,
        fields: &Object<'_>,
        label: &Label,
    ) -> Result<Option<End>, Fault> {
        if fields.has("choices") {
            let completion = self.completion.get_or_insert_default();
            let text = completion.take(sent.data.as_bytes())?;
            self.take_text(text, Shape::Chunk, false).await?;
            return Ok(None);
        }
        if let Ok(Some(reason)) = find(fields, &update::REASON_FIELDS)
            && !reason.is_empty()
        {
            self.completion.get_or_insert_default().note_finish(reason);
        }
        let is_done = fields.loose("done", read::boolean);
        self.owes_end |= is_done == Some(false);
        let is_last = is_done == Some(true) || label.is_last();
        if fields.has("state") || update::is_filled(fields, "artifacts") {
            return self.take_update(sent, fields, is_last).await;
        }
        if Reason::is_given_in(fields) {
            return Err(reported(sent));
        }
        if matches!(find(fields, &TEXT_FIELDS), Ok(Some(text)) if END_MARKS.contains(&text.as_str()))
        {
            return Ok(Some(End::Marked));
        }
        if self.admit(sent, label) {
            self.take_content(sent, fields, label, is_last).await?;
        }
        Ok(is_last.then_some(End::Marked))
    }

    /// Notes what the label says of the stream. Returns whether the event may hold some of the answer.
    fn admit(&mut self, sent: &Sent, label: &Label) -> bool {
        let meaning = label.meaning();
        match meaning {
            Meaning::Unknown => self.doubt = Some(shown(sent)),
            Meaning::Start => self.owes_end = true,
            Meaning::Piece if label.is_compound() => self.owes_end = true,
            _ => {}
        }
        matches!(meaning, Meaning::Piece | Meaning::Whole | Meaning::End)
    }

    async fn take_content(
        &mut self,
        sent: &Sent,
        fields: &Object<'_>,
        label: &Label,
        is_last: bool,
    ) -> Result<(), Fault> {
        let status = fields.loose_text("status");
        let goes_on = status
            .as_ref()
            .is_some_and(|status| read::is_among(status, &ONGOING_STATUSES));
        if status.is_some() {
            self.says_it_goes_on = goes_on;
            self.doubt = None;
        }
        let mut text = find(fields, &TEXT_FIELDS)
            .map_err(|error| Fault::from(error).with_sample(sent.data.as_bytes()))?;
        match fields.raw("data") {
            Some(data) if text.is_none() && read::is_string(data) => {
                text = Some(read::string(data)?);
            }
            Some(data) => self.add_data(data)?,
            None => {}
        }
        let plain = Shape::Plain(label.clone());
        if let Some(text) = text {
            let shape = Shape::Object(label.clone(), status);
            self.take_text(text, shape, is_last).await?;
        } else if sent.data.trim() == "{}" && self.text.has_shape(&plain) {
            // Among plain tokens, this is one that happens to be JSON.
            self.take_text(sent.data.clone(), plain, is_last).await?;
        } else if self.is_strange(fields, is_last) {
            self.doubt = Some(shown(sent));
        }
        if update::strange_status(fields).is_some() && !goes_on {
            self.doubt = Some(shown(sent));
        }
        Ok(())
    }

    /// For an event with no text. After an answer, a count does no harm, and a last event may sum up.
    fn is_strange(&self, fields: &Object<'_>, is_last: bool) -> bool {
        if self.has_answer() {
            return !is_last && update::may_hide_answer(fields);
        }
        update::unread_fields(fields).next().is_some()
    }

    async fn take_update(
        &mut self,
        sent: &Sent,
        fields: &Object<'_>,
        is_last: bool,
    ) -> Result<Option<End>, Fault> {
        let json = sent.data.as_bytes();
        let default = if is_last {
            State::Completed
        } else {
            State::Working
        };
        let report =
            update::report(json, default).map_err(|error| Fault::from(error).with_sample(json))?;
        self.owes_end |= fields.has("state");
        if fields.has("text") || fields.has("data") || update::may_hide_answer(fields) {
            self.note = Some(shown(sent));
        }
        let mut updates = Vec::new();
        for mut update in report.updates {
            if let Update::Chunk(chunk) = &mut update {
                self.has_artifacts = true;
                self.doubt = None;
                if chunk.artifact.id.is_empty() {
                    let place = if chunk.append {
                        0
                    } else {
                        self.draft.count() + 1
                    };
                    chunk.artifact.id = format!("{}-{place}", self.answer_id);
                }
                self.draft.begin(&chunk.artifact.id);
            }
            updates.push(update);
        }
        updates.extend(self.draft.checkpoint()?);
        if report.outcome.is_some() {
            return Ok(Some(End::Declared(Report { updates, ..report })));
        }
        if Reason::is_given_in(fields) {
            self.doubt = Some(shown(sent));
        }
        self.reporter.send(updates).await;
        Ok(None)
    }

    async fn take_text(&mut self, text: String, shape: Shape, is_last: bool) -> Result<(), Fault> {
        if text.is_empty() {
            return Ok(());
        }
        self.doubt = None;
        let text = json::Text::from(text);
        let (new, is_more) = match self.text.take(&text, shape, is_last) {
            Taken::More("") => return Ok(()),
            Taken::More(new) => (new, true),
            Taken::Instead => (&*text, false),
            Taken::Misfit => {
                let message = "The agent's stream has text in two forms, and it is not clear which is the answer.";
                return Err(Fault::passing(message).with_sample(text.as_bytes()));
            }
        };
        let new = if new.len() == text.len() {
            text
        } else {
            new.into()
        };
        let is_first = self.draft.begin(&self.answer_id);
        self.reporter.send(self.draft.checkpoint()?).await;
        self.reporter
            .send_text(&self.answer_id, new, is_more && !is_first)
            .await;
        Ok(())
    }

    fn add_data(&mut self, data: &Raw) -> Result<(), Fault> {
        let data = Json::compact(data)?;
        self.data_bytes += data.text().len() + size_of::<Part>();
        if self.data_bytes as u64 > MAX_TASK_BYTES {
            return Err(Fault::too_large());
        }
        self.data.push(Part::new(Content::Data(data)));
        Ok(())
    }

    fn has_answer(&self) -> bool {
        !self.text.is_blank() || self.has_artifacts || !self.data.is_empty()
    }

    fn report(self, end: End) -> Report {
        let mut report = match end {
            End::Closed => Report::ending_in(self.outcome(self.ending(false))),
            End::Marked => Report::ending_in(self.outcome(self.ending(true))),
            End::Declared(report) => Report {
                outcome: report.outcome.map(|outcome| self.checked(outcome)),
                ..report
            },
        };
        if !self.data.is_empty() && matches!(report.outcome, Some(Outcome::Rest(..))) {
            let artifact = Artifact::new(format!("{}-data", self.answer_id), self.data);
            report.updates.push(Update::Chunk(Chunk::whole(artifact)));
        }
        report
    }

    /// `is_marked` is true if the stream said that it was over, and did not only close.
    fn ending(&self, is_marked: bool) -> Ending {
        match &self.completion {
            Some(completion) if completion.has_finished() => completion.ending(),
            _ if self.doubt.is_some() && self.has_answer() => Ending::Broken(
                "The agent's stream ended on an event that is not known to be good.".into(),
            ),
            Some(completion) if is_marked => completion.ending(),
            Some(_) => Ending::Broken(completion::ENDED_EARLY.into()),
            None if (self.owes_end || self.says_it_goes_on) && !is_marked => Ending::Broken(
                "The agent's stream closed with no last event, while it was still working.".into(),
            ),
            None => Ending::Stopped,
        }
    }

    /// The state `completed` makes no cut answer whole, and no answer of what was passed over.
    fn checked(&self, declared: Outcome) -> Outcome {
        let Outcome::Rest(State::Completed, closing) = &declared else {
            return declared;
        };
        let ending = self
            .completion
            .as_ref()
            .map_or(Ending::Stopped, Completion::ending);
        let is_silent = self.completion.is_none() && self.doubt.is_none() && self.note.is_none();
        if ending == Ending::Stopped && (closing.is_some() || is_silent) {
            return declared;
        }
        match self.outcome(ending) {
            Outcome::Rest(State::Completed, _) => declared,
            outcome => outcome,
        }
    }

    fn outcome(&self, ending: Ending) -> Outcome {
        if self.has_answer() {
            let came = self.doubt.as_deref().unwrap_or_default();
            return ending.outcome_showing(None, came.as_bytes());
        }
        let came = self.doubt.as_deref().or(self.note.as_deref());
        let lack = "Its stream held no text, but for any progress notes.";
        ending.outcome_showing(Some(lack), came.unwrap_or_default().as_bytes())
    }
}

/// An event's `type` or `event`, unless its name already rules it out of the answer.
fn label_of(sent: &Sent, fields: Option<&Object<'_>>) -> Label {
    // The standard gives this name to an event that has none.
    let name = Label::new(if sent.name == "message" {
        ""
    } else {
        &sent.name
    });
    if matches!(
        name.meaning(),
        Meaning::Failure | Meaning::Aside | Meaning::Note
    ) {
        return name;
    }
    match fields.and_then(|fields| fields.loose_text("type").or(fields.loose_text("event"))) {
        Some(own) => Label::new(&own),
        None => name,
    }
}

fn shown(sent: &Sent) -> String {
    let data = Fault::sample_of(sent.data.as_bytes());
    if sent.name.is_empty() {
        return data;
    }
    format!("event: {} {data}", Fault::sample_of(sent.name.as_bytes()))
}

fn reported(sent: &Sent) -> Fault {
    let reason = Reason::in_body(sent.data.as_bytes());
    let message = format!("The agent's stream reported an error. {}", reason.text());
    let fault = reason.as_fault(message.trim_end().into());
    if reason.has_words() {
        return fault;
    }
    fault.with_sample(shown(sent).as_bytes())
}

/// A text under one of these names. It may be one level down, as in `{"delta": {"text": "…"}}`.
fn find(fields: &Object<'_>, names: &[&str]) -> Result<Option<String>> {
    let holders: Vec<_> = HOLDERS
        .iter()
        .filter_map(|name| fields.loose(name, read::object))
        .collect();
    for holder in [fields].into_iter().chain(&holders) {
        for name in names {
            if let Some(text) = holder.get(name, token)?.flatten() {
                return Ok(Some(text));
            }
        }
    }
    Ok(None)
}

fn token(value: &Raw) -> Result<Option<String>> {
    match value.get().bytes().next() {
        Some(b'{') => Ok(None),
        Some(b'[') if read::is_nothing(value) => Ok(None),
        Some(b'"' | b'[') => read::string(value).map(Some),
        // Workers AI sends a token such as `6` or `true` as that JSON value.
        _ => Ok(Some(value.get().to_owned())),
    }
}
