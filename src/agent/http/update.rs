//! An `http` agent's update, whether it comes as a reply or as a callback.

use super::label::{Label, Meaning};
use crate::a2a::decode::{self, Allowance};
use crate::agent::openai::completion::Completion;
use crate::error::{Error, Result};
use crate::json::Json;
use crate::json::read::{self, Object, Quota, Raw};
use crate::model::{
    Chunk, Content, Ending, FailureCode, Fault, Message, Outcome, Part, Report, Role, State, Update,
};
use crate::outbound::{Reason, kept_words};
use std::collections::HashSet;

const FIELDS: [&str; 4] = ["state", "text", "data", "artifacts"];
/// Where a handler passes on why its model stopped.
pub const REASON_FIELDS: [&str; 3] = ["finish_reason", "stop_reason", "done_reason"];
/// What a `status` may be when no `state` says that the work is done, besides `ok` and a good code.
const DONE_STATUSES: [&str; 7] = [
    "success",
    "successful",
    "succeeded",
    "complete",
    "completed",
    "done",
    "finished",
];
const GOOD_CODES: [i64; 3] = [0, 200, 201];
/// Each appended chunk counts as one.
const MAX_ARTIFACTS: usize = 25_000;

/// An update that is a whole reply or a callback. `default` is its state if it names none. A report
/// with no outcome means that the agent is still working.
pub fn decode(body: &[u8], default: State) -> Result<Report> {
    let report = report(body, default)?;
    let update = read::outermost_object(body)?;
    // Artifacts are never refused for it: an agent that missed the refusal would complete without them.
    let is_mere_note = report.outcome.is_none() && !is_filled(&update, "artifacts");
    if is_mere_note && !update.has("state") && seems_to_end(&update) {
        return Err(Error::invalid(
            "Only `state` ends a task: `status` and `done` do not. Send completed, failed or working in it.",
        ));
    }
    if let Some(Outcome::Rest(State::Completed, message)) = &report.outcome
        && !has_content(message.as_ref(), &report.updates)
        && may_hide_answer(&update)
    {
        let lack = "Only text, data and artifacts are read, and it has other fields instead.";
        let mut outcome = Ending::Stopped.outcome_showing(Some(lack), body);
        if let Outcome::Fault(fault) = &mut outcome {
            fault.lacks_only_output = true;
        }
        return Ok(Report::ending_in(outcome));
    }
    Ok(report)
}

/// The body of a 202 may be anything. It counts only if it ends the turn, as no callback will then.
pub fn accepted(body: &[u8]) -> Report {
    let Ok(update) = read::body(body) else {
        return Report::default();
    };
    let default = if Reason::is_given_in(&update) {
        State::Completed
    } else {
        State::Working
    };
    match decode(body, default) {
        Ok(report) if report.outcome.is_some() => report,
        Ok(_) | Err(_) => Report::default(),
    }
}

/// What an update says, leaving aside the fields that are not read.
pub fn report(body: &[u8], default: State) -> Result<Report> {
    let raw = read::document(body, read::MAX_PEER_DEPTH)?;
    let update = match read::object(raw) {
        Ok(update) => update,
        Err(error) if raw.get().starts_with('{') => {
            return Err(Error::invalid(format!(
                "The agent's JSON {}.",
                error.message
            )));
        }
        Err(_) => return Err(no_fields()),
    };
    let declared = update.get("state", state)?;
    let state = declared.unwrap_or(default);
    let is_completed_by_default = declared.is_none() && state == State::Completed;
    // A note on progress may well mention an error, but not one that denies success.
    let must_be_good =
        state == State::Completed || (declared.is_none() && Reason::denies_success(&update));
    if must_be_good && Reason::is_given_in(&update) {
        let complaint = complaint(raw, &update);
        let fault = Reason::in_json(raw).as_fault(complaint.clone());
        if is_completed_by_default && fault.is_away {
            return Ok(Report::ending_in(Outcome::Fault(fault)));
        }
        let failed = Outcome::Rest(State::Failed, Some(Message::from_agent(complaint)));
        return Ok(Report::ending_in(failed));
    }
    if is_completed_by_default && let Some(sign) = sign_of_unfinished_work(&update) {
        let message =
            format!("The agent's reply has no `state`, and its `{sign}` is not known to be good.");
        let fault = Fault::lasting(FailureCode::InvalidAgentResponse, message);
        return Ok(Report::ending_in(Outcome::Fault(fault.with_sample(body))));
    }
    if !FIELDS.into_iter().any(|name| update.has(name)) {
        return Err(no_fields());
    }
    let mut message = message(&update)?;
    let mut updates = chunks(&update, state, message.as_ref())?;
    let outcome = match state {
        State::Submitted | State::Working => {
            if message.is_some() || updates.is_empty() {
                updates.push(Update::Progress(message));
            }
            return Ok(Report {
                updates,
                outcome: None,
            });
        }
        State::Completed => {
            let ending = match model_ending(&update) {
                Ending::Stopped | Ending::Broken(_) if declared.is_some() => Ending::Declared,
                ending => ending,
            };
            let is_empty = !has_content(message.as_ref(), &updates);
            ending.outcome(
                is_empty.then_some("Its JSON has no text, data or artifact with anything in it."),
                message,
            )
        }
        State::Failed | State::Rejected => {
            if message.is_none() && Reason::in_json(raw).has_words() {
                message = Some(Message::from_agent(complaint(raw, &update)));
            }
            Outcome::Rest(state, message)
        }
        State::InputRequired | State::AuthRequired | State::Canceled => {
            Outcome::Rest(state, message)
        }
    };
    Ok(Report {
        updates,
        outcome: Some(outcome),
    })
}

fn no_fields() -> Error {
    Error::invalid("The agent's JSON has none of the fields state, text, data and artifacts.")
}

fn state(raw: &Raw) -> Result<State> {
    match decode::state(raw) {
        Ok(Some(state)) if !matches!(state, State::Submitted | State::Canceled) => Ok(state),
        _ => Err(Error::invalid(
            "must be working, input-required, auth-required, completed, failed or rejected",
        )),
    }
}

fn message(update: &Object<'_>) -> Result<Option<Message>> {
    let mut parts = Vec::new();
    if let Some(text) = update.text("text")? {
        parts.push(Part::text(text));
    }
    if let Some(data) = update.get("data", Json::compact)? {
        parts.push(Part::new(Content::Data(data)));
    }
    if parts.is_empty() {
        return Ok(None);
    }
    Ok(Some(Message::new(Role::Agent, parts)))
}

fn chunks(update: &Object<'_>, state: State, message: Option<&Message>) -> Result<Vec<Update>> {
    let Some(mut chunks) = update.get("artifacts", |raw| artifacts(raw, state))? else {
        return Ok(Vec::new());
    };
    keep_open_those_continued(&mut chunks);
    let mut updates = Vec::new();
    for chunk in chunks {
        // A client that takes both for answers would show the text twice.
        let is_said_again = message.is_some_and(|message| message.parts == chunk.artifact.parts);
        let pieces = if chunk.last && is_said_again {
            chunk.then_end()
        } else {
            chunk.with_end_apart()
        };
        updates.extend(pieces.into_iter().map(Update::Chunk));
    }
    Ok(updates)
}

/// A chunk is not its artifact's last if a later one in the same update appends to it.
fn keep_open_those_continued(chunks: &mut [Chunk]) {
    let mut continued = HashSet::new();
    for chunk in chunks.iter_mut().rev() {
        if continued.contains(&chunk.artifact.id) {
            chunk.last = false;
        }
        if chunk.append && !chunk.artifact.id.is_empty() {
            continued.insert(chunk.artifact.id.clone());
        }
    }
}

fn artifacts(raw: &Raw, state: State) -> Result<Vec<Chunk>> {
    let mut quota = Quota::new(MAX_ARTIFACTS, "artifacts in one update");
    let mut allowance = Allowance::for_update();
    quota.list(raw, |raw| chunk(raw, state, &mut allowance))
}

fn chunk(raw: &Raw, state: State, allowance: &mut Allowance) -> Result<Chunk> {
    let fields = read::object(raw)?;
    Ok(Chunk {
        artifact: decode::artifact(&fields, allowance)?,
        append: fields.flag("append")?,
        last: fields
            .get("lastChunk", read::boolean)?
            .unwrap_or(state.is_at_rest()),
        metadata: None,
    })
}

fn has_content(message: Option<&Message>, updates: &[Update]) -> bool {
    let is_filled = |parts: &[Part]| !parts.iter().all(Part::is_blank);
    message.is_some_and(|message| is_filled(&message.parts))
        || updates.iter().any(
            |update| matches!(update, Update::Chunk(chunk) if is_filled(&chunk.artifact.parts)),
        )
}

fn complaint(json: &Raw, update: &Object<'_>) -> String {
    let reason = Reason::in_json(json);
    let mut words = reason.text();
    if !reason.has_words()
        && let Some(text) = update.loose_text("text")
    {
        words = kept_words(&text).to_owned();
    }
    if words.is_empty() {
        words = "It gave no reason.".into();
    }
    match strange_status(update).and_then(|status| read::string(status).ok()) {
        Some(status) => format!(
            "The agent's reply has the status \"{}\". {words}",
            kept_words(&status)
        ),
        None => format!("The agent reported a failure. {words}"),
    }
}

/// Other APIs say how the work stands in these fields. Whatever is there must be known to be good.
fn sign_of_unfinished_work(update: &Object<'_>) -> Option<&'static str> {
    if strange_status(update).is_some() {
        Some("status")
    } else if Reason::numeric_codes(update).any(|code| !GOOD_CODES.contains(&code)) {
        Some("code")
    } else if update.loose("done", read::boolean) == Some(false) {
        Some("done")
    } else {
        None
    }
}

/// The `status`, unless it is known to be good.
pub fn strange_status<'a>(fields: &Object<'a>) -> Option<&'a Raw> {
    let status = fields.raw("status")?;
    let word = status.get().trim_matches('"');
    let is_good = read::is_among(word, &["", "ok", "true"])
        || read::is_among(word, &DONE_STATUSES)
        || word.parse().is_ok_and(|code| GOOD_CODES.contains(&code));
    if is_good { None } else { Some(status) }
}

/// Taken as progress, such an update would leave the task to wait for an ending that never comes.
fn seems_to_end(update: &Object<'_>) -> bool {
    if update.loose("done", read::boolean) == Some(true) {
        return true;
    }
    let Some(status) = update.loose("status", read::string) else {
        return false;
    };
    read::is_among(&status, &DONE_STATUSES)
        || Label::new(&status).meaning() == Meaning::Failure
        || matches!(update.loose("status", decode::state), Some(Some(state)) if state.is_at_rest())
}

fn model_ending(update: &Object<'_>) -> Ending {
    let Some(reason) = REASON_FIELDS
        .iter()
        .find_map(|name| update.loose_text(name))
    else {
        return Ending::Stopped;
    };
    let mut completion = Completion::default();
    completion.note_finish(reason);
    completion.ending()
}

/// The fields that are no part of an update, and do not merely describe it.
pub fn unread_fields<'o>(fields: &'o Object<'_>) -> impl Iterator<Item = (&'o str, &'o Raw)> {
    fields.members().filter(|(name, value)| {
        !read::is_among(name, &FIELDS)
            && !Label::new(name).describes_reply()
            && value.get() != "null"
    })
}

/// Whether an unread field may hold the answer. A count or a flag does so only under a name such as
/// `result`.
pub fn may_hide_answer(fields: &Object<'_>) -> bool {
    unread_fields(fields).any(|(name, value)| {
        if value.get().starts_with(['"', '{', '[']) {
            return !read::is_nothing(value);
        }
        read::is_among(name, &["result", "answer", "output"])
    })
}

pub fn is_filled(fields: &Object<'_>, name: &str) -> bool {
    fields
        .raw(name)
        .is_some_and(|value| !read::is_nothing(value))
}
