//! An `http` agent's update, whether it comes as a reply or as a callback.

use crate::a2a::decode;
use crate::error::{Error, Result};
use crate::json::Json;
use crate::json::read::{self, Object, Raw};
use crate::model::{Chunk, Content, Ending, Message, Outcome, Part, Report, Role, State, Update};
use crate::outbound::Reason;
use std::collections::HashSet;

const FIELDS: [&str; 4] = ["state", "text", "data", "artifacts"];
/// What other APIs put in a `status` when all is not done and well.
const FAILED_STATUSES: [&str; 11] = [
    "error",
    "fail",
    "failed",
    "failure",
    "rejected",
    "denied",
    "canceled",
    "cancelled",
    "timeout",
    "incomplete",
    "partial",
];
const UNFINISHED_STATUSES: [&str; 6] = [
    "pending",
    "queued",
    "accepted",
    "processing",
    "running",
    "in_progress",
];

/// `default` is the state of an update that names none. A report with no outcome means that the
/// agent is still working.
pub fn decode(body: &[u8], default: State) -> Result<Report> {
    let raw = read::document(body, read::MAX_PEER_DEPTH)?;
    let Ok(update) = read::object(raw) else {
        return Err(no_fields());
    };
    let declared = update.get("state", state)?;
    let state = declared.unwrap_or(default);
    // A note on progress may well mention an error, but not one that denies success.
    let must_be_good = state == State::Completed || (declared.is_none() && denies_success(&update));
    if must_be_good && let Some(complaint) = complaint(raw) {
        return Ok(Report::ending_in(Outcome::Rest(
            State::Failed,
            Some(Message::from_agent(complaint)),
        )));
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
            let ending = if declared.is_some() {
                Ending::Declared
            } else {
                Ending::Stopped
            };
            let is_empty = !has_content(message.as_ref(), &updates);
            ending.outcome(
                is_empty.then_some("Its JSON has no text, data or artifact with anything in it."),
                message,
            )
        }
        State::Failed | State::Rejected => {
            message = message.or_else(|| complaint(raw).map(Message::from_agent));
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
    let mut chunks = update.items("artifacts", |raw| chunk(raw, state))?;
    let mut continued = HashSet::new();
    for chunk in chunks.iter_mut().rev() {
        if continued.contains(&chunk.artifact.id) {
            chunk.last = false;
        }
        if chunk.append && !chunk.artifact.id.is_empty() {
            continued.insert(chunk.artifact.id.clone());
        }
    }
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

fn chunk(raw: &Raw, state: State) -> Result<Chunk> {
    let fields = read::object(raw)?;
    if !fields.has("parts") {
        return Err(read::missing("parts"));
    }
    Ok(Chunk {
        artifact: decode::artifact(&fields)?,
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

/// Why this JSON is no answer, if it says so in one of the ways that APIs commonly do.
pub fn complaint(json: &Raw) -> Option<String> {
    let fields = read::object(json).ok()?;
    if !reports_failure(&fields) && !is_unfinished(&fields) {
        return None;
    }
    let mut reason = Reason::in_json(json).text();
    if reason.is_empty() {
        reason = fields
            .loose_text("text")
            .unwrap_or_else(|| "It gave no reason.".into());
    }
    Some(match fields.loose_text("status") {
        Some(status) if is_failed(&status) || is_unfinished(&fields) => {
            format!("The agent's reply has the status \"{status}\". {reason}")
        }
        _ => format!("The agent reported a failure. {reason}"),
    })
}

pub fn reports_failure(fields: &Object<'_>) -> bool {
    let is_filled = |name| {
        fields
            .raw(name)
            .is_some_and(|value| !read::is_nothing(value))
    };
    denies_success(fields)
        || is_filled("error")
        || is_filled("errors")
        || fields
            .loose_text("status")
            .is_some_and(|status| is_failed(&status))
}

fn denies_success(fields: &Object<'_>) -> bool {
    ["success", "ok"]
        .iter()
        .any(|name| fields.loose(name, read::boolean) == Some(false))
}

fn is_unfinished(fields: &Object<'_>) -> bool {
    fields
        .loose_text("status")
        .is_some_and(|status| read::is_among(&status, &UNFINISHED_STATUSES))
}

fn is_failed(status: &str) -> bool {
    match status.parse::<u16>() {
        Ok(http_status) => (400..600).contains(&http_status),
        Err(_) => read::is_among(status, &FAILED_STATUSES),
    }
}
