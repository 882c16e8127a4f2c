//! Keeps secrets out of what an agent says. Its framework may quote a request, or an exception.

use crate::model::{Fault, Outcome, Report, State, Update};
use crate::outbound::{Care, Secrets};

pub fn conceal(report: &mut Report, secrets: &Secrets) {
    for update in &mut report.updates {
        match update {
            Update::Progress(Some(note)) => secrets.conceal_message(note, Care::Content),
            Update::Chunk(chunk) => secrets.conceal_chunk(chunk),
            Update::Progress(None) | Update::Checkpoint(_) | Update::Spent(_) => {}
        }
    }
    match &mut report.outcome {
        Some(Outcome::Rest(State::Failed | State::Rejected | State::Canceled, Some(reason))) => {
            secrets.conceal_message(reason, Care::Failure);
        }
        Some(Outcome::Rest(_, Some(message))) => secrets.conceal_message(message, Care::Content),
        Some(Outcome::Fault(fault)) => conceal_fault(fault, secrets),
        Some(Outcome::Rest(_, None) | Outcome::Sleep(_) | Outcome::Detach) | None => {}
    }
}

fn conceal_fault(fault: &mut Fault, secrets: &Secrets) {
    fault.message = secrets.conceal(&fault.message);
    for text in [&mut fault.sample, &mut fault.exception]
        .into_iter()
        .flatten()
    {
        *text = secrets.conceal(text);
    }
}
