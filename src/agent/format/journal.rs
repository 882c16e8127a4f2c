//! An agent's steps on the wire: the `journal` of an update, and the `steps` of a request.

use crate::a2a::Encoder;
use crate::error::{Error, Result};
use crate::json::read::{self, Object, Raw};
use crate::json::{Json, Out, Rope, object};
use crate::model::{Span, Step, Update};

const FIELDS: [&str; 7] = [
    "finished", "result", "text", "starting", "asking", "sleeping", "seconds",
];
const MAX_NAME_BYTES: usize = 1024;

/// What an update's `journal` says.
pub enum Journal {
    Finished(Step),
    Starting(String),
    Asking(String),
    /// One with no name only ends the call.
    Sleeping(Option<String>, Span),
}

impl Journal {
    pub fn decode(raw: &Raw) -> Result<Self> {
        let fields = read::object(raw)?;
        fields.allow_only(&FIELDS)?;
        let named = |field| fields.get(field, name);
        let seconds = fields.get("seconds", seconds)?;
        match (
            named("finished")?,
            named("starting")?,
            named("asking")?,
            seconds,
        ) {
            (Some(name), None, None, length) => Ok(Self::Finished(Step {
                length,
                ..finished(name, &fields)?
            })),
            (None, Some(name), None, None) => Ok(Self::Starting(name)),
            (None, None, Some(name), None) => Ok(Self::Asking(name)),
            (None, None, None, Some(span)) => Ok(Self::Sleeping(named("sleeping")?, span)),
            _ => Err(Error::invalid(
                "needs exactly one of finished, starting, asking and seconds",
            )),
        }
    }

    pub fn into_update(self) -> Option<Update> {
        match self {
            Self::Finished(step) => Some(Update::Step(step)),
            Self::Starting(name) => Some(Update::Once(name)),
            Self::Asking(name) => Some(Update::Wait(name)),
            Self::Sleeping(name, _) => name.map(Update::Wait),
        }
    }
}

fn name(raw: &Raw) -> Result<String> {
    let name = read::string(raw)?;
    if name.is_empty() || name.len() > MAX_NAME_BYTES {
        return Err(Error::invalid("must be a step's name, of up to 1 KiB"));
    }
    Ok(name)
}

fn seconds(raw: &Raw) -> Result<Span> {
    match serde_json::from_str::<f64>(raw.get()) {
        Ok(seconds) if seconds >= 0.0 => Ok(Span::from_fractional_seconds(seconds)),
        _ => Err(Error::invalid("must be a number that is not negative")),
    }
}

fn finished(name: String, fields: &Object<'_>) -> Result<Step> {
    Ok(Step {
        result: fields.nullable("result").map(Json::compact).transpose()?,
        text: fields.text("text")?.unwrap_or_default().into(),
        ..Step::named(name)
    })
}

/// One of a request's `steps`.
pub fn encode(step: &Step, encoder: Encoder<'_>) -> Rope {
    let result = match &step.answer {
        Some(answer) => encoder.message(answer),
        None => step.result.as_ref().into(),
    };
    let text = Out::from(&step.text);
    object! { "name": &step.name, "result": result, "text": text.when(!step.text.is_empty()) }
        .render()
}
