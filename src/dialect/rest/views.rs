//! The ways to show a task that `?view=` picks from. The default is the one in `encode`.

use super::encode;
use crate::a2a::Encoder;
use crate::error::{Result, excerpt};
use crate::http;
use crate::json::{Out, object, read};
use crate::model::{Part, Protocol, Role, Task};
use crate::service::{Form, TaskCopy};

const TITLE_CHARS: usize = 200;

#[derive(Clone, Copy)]
pub enum View {
    Default,
    Summary,
    Transcript,
}

impl View {
    pub fn show<'o>(self, copy: &TaskCopy) -> Out<'o> {
        let form = Form::of::<Self>(None).variant(self as u8);
        match self {
            Self::Default => copy.show(form, encode::task),
            Self::Summary => copy.show(form, summary),
            Self::Transcript => {
                let sender = copy.summary.caller.shown();
                copy.show(form, move |task| {
                    transcript(task).and(object! { "sender": sender.clone() })
                })
            }
        }
    }

    /// `None` for the timeline, which is not made of the task's log.
    pub fn of_query(query: &str) -> Result<Option<Self>> {
        // Nearly every poll has none.
        if query.is_empty() {
            return Ok(Some(Self::Default));
        }
        let query = http::query(query)?;
        let choices = [
            ("summary", Some(Self::Summary)),
            ("transcript", Some(Self::Transcript)),
            ("timeline", None),
        ];
        let chosen = read::object(query.raw())?.get("view", |raw| read::choice(raw, &choices))?;
        Ok(chosen.unwrap_or(Some(Self::Default)))
    }
}

/// A task without its content, for a list that is read again and again.
fn summary(task: &Task) -> Out<'_> {
    encode::standing(task).and(object! { "title": title(task) })
}

/// The start of the first text that the caller sent, or else the name of their first file.
fn title(task: &Task) -> Option<String> {
    let first = task.history.iter().find(|said| said.role == Role::User)?;
    let mut texts = first.parts.iter().filter_map(Part::as_text).map(str::trim);
    if let Some(text) = texts.find(|text| !text.is_empty()) {
        return Some(excerpt(text, TITLE_CHARS));
    }
    let name = first.parts.iter().find_map(|part| part.filename.as_ref())?;
    Some(excerpt(name, TITLE_CHARS))
}

/// Messages and artifacts in the order in which they came, which an A2A Task does not keep.
fn transcript(task: &Task) -> Out<'_> {
    let encoder = Encoder::new(Protocol::V1, task);
    let mut places: Vec<usize> = (0..task.artifacts.len()).collect();
    places.sort_by_key(|place| task.messages_before.get(*place));
    let mut places = places.into_iter().peekable();
    let mut messages_shown = 0;
    let entries = std::iter::from_fn(move || {
        let is_due = |place: &usize| task.messages_before.get(*place) == Some(&messages_shown);
        while let Some(place) = places.next_if(is_due) {
            let artifact = task.artifacts.get(place)?;
            if !artifact.is_withdrawn {
                return Some(object! { "artifact": encoder.artifact(artifact) });
            }
        }
        let message = task.history.get(messages_shown)?;
        messages_shown += 1;
        Some(object! { "message": encoder.message(message) })
    });
    // The summary of a waiting task has it already.
    let is_waiting = encode::waiting_for(task.status.state).is_some();
    summary(task).and(object! {
        "transcript": Out::list(entries),
        "metadata": task.metadata.as_ref(),
        "last_event_id": Out::from(task.seq.to_string()).when(!is_waiting),
    })
}
