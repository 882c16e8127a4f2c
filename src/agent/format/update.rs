//! An update: a whole reply, an event of a `native` stream, or a callback.

use super::journal::Journal;
use crate::a2a::decode::{self, Allowance};
use crate::error::{Error, Result, excerpt};
use crate::json::read::{self, Object, Quota, Raw};
use crate::json::{Json, LongestString, Rope};
use crate::model::{
    Chunk, Content, Fault, LONG_BYTES, Message, Meters, Outcome, Part, Report, Role, State, Tokens,
    Update, check_meter_name,
};
use std::collections::HashSet;

/// All that an update with no `state` may have.
const FIELDS: [&str; 6] = ["text", "data", "artifacts", "usage", "metadata", "journal"];
/// The same for a callback.
const JOB_FIELDS: [&str; 3] = ["release", "fault", "reply"];
/// Each appended chunk counts as one.
const MAX_ARTIFACTS: usize = 25_000;

/// A callback, which may also end its job as a call can end.
pub fn of_job(json: &[u8]) -> Result<Report> {
    let fields = fields_with(json, &JOB_FIELDS)?;
    let mut report = report(&fields, State::Working)?;
    if fields.has("state") || report.outcome.is_some() {
        return Ok(report);
    }
    if let Some(reply) = fields.get("reply", |raw| of_reply(raw.get().as_bytes()))? {
        report.updates.extend(reply.updates);
        report.outcome = reply.outcome;
    } else if let Some(fault) = fields.get("fault", fault)? {
        report.outcome = Some(Outcome::Fault(fault));
    } else if fields.flag("release")? {
        report.outcome = Some(Outcome::Release);
    }
    Ok(report)
}

fn fault(raw: &Raw) -> Result<Fault> {
    let fields = read::object(raw)?;
    Ok(Fault {
        exception: fields.text("exception")?.map(|text| excerpt(&text, 500)),
        ..Fault::passing(excerpt(&fields.need_text("message")?, 700))
    })
}

/// The body of a 202, or what a function says on its way. A report with no outcome means that the agent works on.
pub fn of_callback(json: &[u8]) -> Result<Report> {
    report(&fields(json)?, State::Working)
}

pub fn of_reply(json: &[u8]) -> Result<Report> {
    let fields = fields(json)?;
    let report = report(&fields, State::Completed)?;
    let has_message =
        matches!(&report.outcome, Some(Outcome::Rest(_, Some(said))) if is_filled(&said.parts));
    if !declares_itself(&fields) && !has_message && !report.updates.iter().any(has_content) {
        return Err(Error::invalid(
            "it has no `state`, and no answer in `text`, `data` or `artifacts`",
        ));
    }
    Ok(report)
}

/// The same for a reply that completes with one long text, which is taken out of it in chunks. `None`
/// for any other, which is left as it is.
pub fn of_long_reply(json: &mut Rope) -> Option<Result<Report, Fault>> {
    if json.len() <= LONG_BYTES {
        return None;
    }
    let text = LongestString::of(json);
    let others_bytes = json.len() - text.bytes();
    if others_bytes > text.bytes() / 8 {
        return None;
    }
    // It is longer than any other text of the reply.
    let stand_in = "x".repeat(others_bytes);
    let mut report = of_reply(&text.replaced_by(&stand_in, json)).ok()?;
    let Some(Outcome::Rest(State::Completed, closing)) = &mut report.outcome else {
        return None;
    };
    let artifacts = report.updates.iter_mut().filter_map(|update| match update {
        Update::Chunk(chunk) => Some(&mut chunk.artifact.parts),
        _ => None,
    });
    let mut all = artifacts.chain(closing.iter_mut().map(|message| &mut message.parts));
    let (place, parts) = all.find_map(|parts| {
        let is_it = |part: &Part| part.as_text() == Some(&stand_in);
        Some((parts.iter().position(is_it)?, parts))
    })?;
    let pieces = text.into_pieces(std::mem::take(json)).unwrap_or_default();
    let contents = pieces.into_iter().map(|piece| Content::Text(piece.into()));
    let chunks = parts.get(place)?.in_chunks(contents);
    if !is_filled(&chunks) {
        let message = "The long text in the agent's reply is not a valid JSON string, or is only white space.";
        return Some(Err(Fault::invalid(message)));
    }
    parts.splice(place..=place, chunks);
    Some(Ok(report))
}

pub fn has_state(json: &[u8]) -> bool {
    read::body(json).is_ok_and(|fields| fields.has("state"))
}

/// An update with a `state` is believed. In any other, an unknown field may change what it means.
pub fn fields(json: &[u8]) -> Result<Object<'_>> {
    fields_with(json, &[])
}

fn fields_with<'a>(json: &'a [u8], more: &[&str]) -> Result<Object<'a>> {
    read::check_depth(json, read::MAX_PEER_DEPTH)?;
    let fields = read::outermost_object(json)
        .map_err(|error| Error::invalid(format!("an update is one JSON object ({error})")))?;
    let is_unknown = |(name, value): &(&str, &Raw)| {
        value.get() != "null" && !read::is_among(name, &FIELDS) && !read::is_among(name, more)
    };
    if !fields.has("state")
        && let Some((name, _)) = fields.members().find(is_unknown)
    {
        return Err(Error::invalid(format!(
            "an update with no `state` may have only text, data, artifacts, usage, metadata and journal, and this has `{}`",
            excerpt(name, 60)
        )));
    }
    Ok(fields)
}

/// Whether it says what becomes of the turn.
pub fn declares_itself(fields: &Object<'_>) -> bool {
    fields.has("state") || fields.has("journal")
}

/// `default` is its state if it names none, and has no `journal`.
pub fn report(fields: &Object<'_>, default: State) -> Result<Report> {
    let declared = fields.get("state", state)?;
    let journal = fields.get("journal", Journal::decode)?;
    let (implied, outcome) = match &journal {
        Some(Journal::Asking(_)) => (State::InputRequired, None),
        Some(Journal::Sleeping(_, span)) => {
            (State::Working, Some(Outcome::Sleep(span.as_millis())))
        }
        Some(Journal::Finished(_) | Journal::Starting(_)) => (State::Working, None),
        None => (declared.unwrap_or(default), None),
    };
    let state = declared.unwrap_or(implied);
    if state != implied && !matches!(journal, Some(Journal::Finished(_))) {
        return Err(
            Error::invalid(format!("must be {} beside this `journal`", implied.name())).at("state"),
        );
    }
    let message = message(fields)?;
    let mut updates = artifacts_and_usage(fields, state)?;
    updates.extend(journal.and_then(Journal::into_update));
    if state.is_at_rest() {
        let outcome = Some(Outcome::Rest(state, message));
        return Ok(Report { updates, outcome });
    }
    if message.is_some() || (declared.is_some() && updates.is_empty()) {
        updates.push(Update::Progress(message));
    }
    Ok(Report { updates, outcome })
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
    let text = update.text("text")?.map(Part::text);
    let data = update.get("data", Json::compact)?;
    let data = data.map(|data| Part::new(Content::Data(data)));
    let parts: Vec<_> = text.into_iter().chain(data).collect();
    Ok((!parts.is_empty()).then(|| Message::new(Role::Agent, parts)))
}

/// Usage stands first, so that it counts also if the artifacts do not fit.
pub fn artifacts_and_usage(update: &Object<'_>, state: State) -> Result<Vec<Update>> {
    let mut updates = update.get("usage", usage)?.unwrap_or_default();
    let mut chunks = update
        .get("artifacts", |raw| artifacts(raw, state))?
        .unwrap_or_default();
    keep_open_those_continued(&mut chunks);
    updates.extend(chunks.into_iter().map(Update::Chunk));
    Ok(updates)
}

/// A model's own `usage` may be passed on as it is. What it has besides numbers counts nothing.
fn usage(raw: &Raw) -> Result<Vec<Update>> {
    let mut tokens = Tokens::default();
    let mut meters = Meters::new();
    for (name, count) in read::object(raw)?.members() {
        check_meter_name(name)?;
        let is_number = count
            .get()
            .starts_with(|first: char| first == '-' || first.is_ascii_digit());
        let count = match read::count(count) {
            Ok(count) => count,
            Err(error) if is_number => return Err(error.at(name)),
            Err(_) => continue,
        };
        if read::same_name(name, "input_tokens") {
            tokens.input = Tokens::count(count);
        } else if read::same_name(name, "output_tokens") {
            tokens.output = Tokens::count(count);
        } else {
            meters.insert(name.to_owned(), count);
        }
    }
    let mut updates = Vec::new();
    updates.extend((tokens != Tokens::default()).then_some(Update::Spent(tokens)));
    updates.extend((!meters.is_empty()).then_some(Update::Metered(meters)));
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

pub fn has_content(update: &Update) -> bool {
    matches!(update, Update::Chunk(chunk) if is_filled(&chunk.artifact.parts))
}

fn is_filled(parts: &[Part]) -> bool {
    !parts.iter().all(Part::is_blank)
}
