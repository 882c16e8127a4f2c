//! Each event is an update. `text` and `data` with no `state` are more of the answer.

use super::{Answer, Decoder, Ending, ended_early, update};
use crate::error::{Error, Result};
use crate::json::Json;
use crate::model::{Content, Fault, Part, State};
use crate::outbound::Sent;

const NO_ANSWER: &str = "The agent's stream ended with no answer. Send its text with no `state`: beside `working` it is a progress note.";

pub struct Native;

impl Decoder for Native {
    fn take(&mut self, event: &Sent, answer: &mut Answer) -> Result<(), Fault> {
        if event.is_done() && !answer.has_content {
            return Err(Fault::invalid(NO_ANSWER));
        }
        if event.is_done() {
            answer.end(Ending::Stopped);
        } else if !event.data.trim().is_empty() {
            take_update(event, answer)
                .map_err(|error| not_native(&error, event.sample().as_bytes()))?;
        }
        Ok(())
    }

    fn believes(&self, event: &Sent) -> bool {
        update::has_state(event.data.as_bytes())
    }

    fn lacking(&self) -> Fault {
        ended_early("`state` that ends the turn, and no `data: [DONE]`")
    }
}

fn take_update(event: &Sent, answer: &mut Answer) -> Result<()> {
    let fields = update::fields(event.data.as_bytes())?;
    if update::declares_itself(&fields) {
        let report = update::report(&fields, State::Working)?;
        answer.add(report.updates);
        if report.outcome.is_some() {
            answer.end(Ending::Declared(report.outcome));
        }
        return Ok(());
    }
    // A name such as `thinking` may mean that this is no part of the answer.
    if !event.name.is_empty() && (fields.has("text") || fields.has("data")) {
        return Err(Error::invalid(
            "more of the answer comes in an event with no name",
        ));
    }
    let text = fields.get("text", |text| answer.piece(text))?;
    answer.add_text(text.unwrap_or_default());
    if let Some(data) = fields.get("data", Json::compact)? {
        answer.add_part(Part::new(Content::Data(data)));
    }
    answer.add(update::artifacts_and_usage(&fields, State::Working)?);
    Ok(())
}

pub fn not_native(error: &Error, came: &[u8]) -> Fault {
    let message = format!(
        "The agent's reply is not in the `format` native: {error}. Mend that, or say what it sends: \
         by its Content-Type, or by setting `format` to text, openai or anthropic."
    );
    Fault::invalid(message).with_sample(came)
}
