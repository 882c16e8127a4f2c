//! Where LangGraph's server puts an answer and a question.

use super::Event;
use crate::json::read::{self, Object};
use crate::model::{Content, Part, State};

const EXTENSIONS: &str = "https://langchain.com/a2a/extensions/";

pub fn is_declared_by(card: &Object<'_>) -> bool {
    let capabilities = card
        .loose("capabilities", read::object)
        .unwrap_or(Object::EMPTY);
    let mut uris = capabilities
        .loose_objects("extensions")
        .filter_map(|extension| extension.loose_text("uri"));
    uris.any(|uri| uri.starts_with(EXTENSIONS))
}

pub fn adapt(event: &mut Event) {
    match event {
        // Its Task has the answer only in its history, and always closes with the same remark.
        Event::Task(task) if task.status.state == State::Completed => task.status.message = None,
        Event::Chunk {
            chunk: Some(chunk), ..
        } if chunk.artifact.name.as_deref() == Some("Interrupt") => {
            let parts = &mut chunk.artifact.parts;
            let questions: Vec<_> = parts.iter().filter_map(question).collect();
            parts.splice(..0, questions);
        }
        _ => {}
    }
}

/// What was given to `interrupt`, if that was a text.
fn question(part: &Part) -> Option<Part> {
    let Content::Data(interrupt) = &part.content else {
        return None;
    };
    read::object(interrupt.raw())
        .ok()?
        .loose("value", read::string)
        .map(Part::text)
}
