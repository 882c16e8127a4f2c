//! The formats in which an agent may answer. Each is declared, by a setting or by the reply, and
//! has a pure decoder from events to updates. What a format does not define is a fault.

mod ai_sdk;
mod answer;
mod anthropic;
pub mod journal;
mod native;
mod openai;
#[cfg(any(test, fuzzing))]
pub mod replay;
#[cfg(test)]
mod tests;
mod text;
pub mod update;

pub use answer::{Answer, Ending};

use crate::driver::Reporter;
use crate::error::Error;
use crate::model::{FailureCode, Fault, Outcome, Report};
use crate::outbound::{Events, Reason, Sent};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    Native,
    Text,
    OpenAi,
    Anthropic,
    AiSdk,
    /// A `text/plain` reply, in which nothing but the close is an ending.
    Plain,
}

pub const NAMES: [(&str, Format); 5] = [
    ("native", Format::Native),
    ("text", Format::Text),
    ("openai", Format::OpenAi),
    ("anthropic", Format::Anthropic),
    ("ai-sdk", Format::AiSdk),
];

trait Decoder {
    fn take(&mut self, event: &Sent, answer: &mut Answer) -> Result<(), Fault>;

    /// A reply that is one document, in UTF-8.
    fn take_whole(&mut self, json: Vec<u8>, answer: &mut Answer) -> Result<(), Fault> {
        answer.take_whole_update(&json)
    }

    /// Whether this event says for itself what it means, whatever its name.
    fn believes(&self, _event: &Sent) -> bool {
        false
    }

    /// The stream has closed between two events.
    fn on_close(&mut self, _answer: &mut Answer) {}

    /// The fault of a stream that lacks its ending.
    fn lacking(&self) -> Fault {
        ended_early("ending")
    }
}

/// One reply, while it is read.
pub struct Reading {
    decoder: Box<dyn Decoder>,
    answer: Answer,
    /// What the format does not define uses an attempt, and does not fail the task at once.
    pub retries_undefined: bool,
}

impl Reading {
    pub fn new(format: Format, answer: Answer) -> Self {
        let decoder: Box<dyn Decoder> = match format {
            Format::Native => Box::new(native::Native),
            Format::Text => Box::new(text::Text),
            Format::Plain => Box::new(text::Plain),
            Format::OpenAi => Box::<openai::OpenAi>::default(),
            Format::Anthropic => Box::<anthropic::Anthropic>::default(),
            Format::AiSdk => Box::<ai_sdk::AiSdk>::default(),
        };
        Self {
            decoder,
            answer,
            retries_undefined: false,
        }
    }

    /// Takes the stream's next event, or the fault with which it broke off.
    fn take(&mut self, next: Result<Sent, Fault>) -> Result<(), Fault> {
        // Once a model has said why it stopped, only its usage can be missing.
        if next.is_err() && self.answer.ending.is_some() {
            self.answer.is_over = true;
            return Ok(());
        }
        let event = next?;
        // No format has another use for this name, and no answer should hold such an event.
        if event.is_error() && !self.decoder.believes(&event) {
            return Err(reported(event.data.as_bytes()));
        }
        self.decoder.take(&event, &mut self.answer)
    }

    /// `how` is the fault of a stream that broke off, or of its last event.
    fn finish(mut self, how: Result<(), Fault>) -> Report {
        if how.is_ok() && !self.answer.is_over {
            self.decoder.on_close(&mut self.answer);
        }
        let ending = how.and_then(|()| {
            self.answer
                .ending
                .take()
                .ok_or_else(|| self.decoder.lacking())
        });
        let ending = ending.map_err(|fault| match fault.code {
            FailureCode::InvalidAgentResponse if self.retries_undefined => fault.retried(),
            _ => fault,
        });
        self.answer.into_report(ending)
    }

    pub fn whole(mut self, body: Vec<u8>) -> Report {
        let how = self.decoder.take_whole(body, &mut self.answer);
        self.finish(how)
    }

    /// Passes a stream on as it comes.
    pub async fn follow(mut self, mut events: Events<'_>, reporter: &Reporter) -> Report {
        while let Some(next) = events.next().await.transpose() {
            let taken = self.take(next);
            if taken.is_err() || self.answer.is_over {
                return self.finish(taken);
            }
            self.answer.send(reporter).await;
        }
        self.finish(Ok(()))
    }
}

/// Hands the end of a reply over, to be stored in one commit with its outcome.
pub fn conclude(report: Report, reporter: &Reporter) -> Result<Outcome, Fault> {
    reporter.send_with_outcome(report.updates);
    match report.outcome {
        Some(Outcome::Fault(fault)) => Err(fault),
        Some(outcome) => Ok(outcome),
        None => Ok(Outcome::Detach),
    }
}

/// For what came in place of something that the format `name` defines.
fn undefined(name: &str, error: &Error, came: &[u8]) -> Fault {
    let message = format!("The agent's reply is not in the `format` {name}: {error}");
    Fault::invalid(format!("{}.", message.trim_end_matches('.'))).with_sample(came)
}

/// An error that came after the status 200.
fn reported(error: &[u8]) -> Fault {
    let reason = Reason::in_body(error);
    let message = format!("The agent's reply reported an error. {}", reason.text());
    reason.as_fault(message.trim_end().into())
}

fn ended_early(ending: &str) -> Fault {
    Fault::passing(format!(
        "The agent's stream ended before its answer did: it had no {ending}."
    ))
}
