//! An `http` agent's update, whether it comes as a reply or as a callback.

use super::a2a::decode;
use crate::error::{Error, Result};
use crate::json::Json;
use crate::json::read;
use crate::model::{Chunk, Content, FailureCode, Fault, Message, Outcome, Part, Report, Role, State, Update};

pub const NO_FIELDS: &str = "The agent's JSON has none of the fields state, text, data and artifacts.";

/// A report with no outcome means that the agent is still working.
pub fn decode(body: &[u8], default: State) -> Result<Report> {
    let raw = read::document(body, super::a2a::upstream::MAX_DEPTH)?;
    let update = read::object(raw).unwrap_or_default();
    if !["state", "text", "data", "artifacts"].into_iter().any(|name| update.has(name)) {
        return Ok(Report {
            updates: Vec::new(),
            outcome: Some(Outcome::Fault(Fault::lasting(FailureCode::InvalidAgentResponse, NO_FIELDS))),
        });
    }
    let state = update.get("state", |raw| match decode::state(raw) {
        Ok(Some(state)) if !matches!(state, State::Submitted | State::Canceled) => Ok(state),
        _ => Err(Error::invalid("must be working, input-required, auth-required, completed, failed or rejected")),
    });
    let state = state?.unwrap_or(default);
    let text = update.text("text")?.map(Part::text);
    let data = update.get("data", Json::compact)?.map(|data| Part::new(Content::Data(data)));
    let parts: Vec<_> = text.into_iter().chain(data).collect();
    let message = (!parts.is_empty()).then(|| Message::new(Role::Agent, parts));
    let mut updates = update.items("artifacts", |raw| {
        let artifact = read::object(raw)?;
        if !artifact.has("parts") {
            return Err(read::missing("parts"));
        }
        let last = artifact.get("lastChunk", read::boolean)?.unwrap_or(state.is_at_rest());
        Ok(Update::Chunk(Chunk {
            artifact: decode::artifact(&artifact)?,
            append: artifact.flag("append")?,
            last,
            metadata: None,
        }))
    })?;
    if state.is_at_rest() {
        return Ok(Report { updates, outcome: Some(Outcome::Rest(state, message)) });
    }
    if message.is_some() || updates.is_empty() {
        updates.push(Update::Progress(message));
    }
    Ok(Report { updates, outcome: None })
}
