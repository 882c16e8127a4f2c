//! An upstream's errors. Those of each binding get the JSON-RPC code of the same meaning.

use super::Event;
use crate::a2a::errors;
use crate::json::read::{self, Object, Raw};
use crate::outbound::Reason;

const METHOD_NOT_FOUND: i64 = -32601;
const UNSUPPORTED_OPERATION: i64 = -32004;
pub const NO_SUCH_METHOD: [i64; 2] = [METHOD_NOT_FOUND, UNSUPPORTED_OPERATION];

/// AgentOS has no error codes. This `detail` alone tells its 404 for a task from one for a route.
const AGENT_OS_NO_SUCH_TASK: &str = "Task not found";

pub fn error(raw: &Raw) -> Event {
    let fields = read::object(raw).unwrap_or(Object::EMPTY);
    let reason = Reason::in_json(raw);
    Event::Error {
        code: code(&fields, raw),
        message: fields
            .loose_text("message")
            .unwrap_or_else(|| reason.text()),
        reason,
    }
}

/// In HTTP+JSON the code is the status, and servers put A2A's name for the error in various places.
fn code(fields: &Object<'_>, error: &Raw) -> i64 {
    let given = fields
        .raw("code")
        .and_then(|code| code.get().trim_matches('"').parse().ok());
    let names = |name: &str| error.get().contains(name);
    match given {
        Some(404) if names("TASK_NOT_FOUND") => errors::TASK_NOT_FOUND,
        Some(400) if names("TASK_NOT_CANCELABLE") => errors::NOT_CANCELABLE,
        Some(400 | 501) if names("UNSUPPORTED_OPERATION") => UNSUPPORTED_OPERATION,
        Some(code) => code,
        None => errors::INTERNAL,
    }
}

/// The A2A error that the body of a 404 from AgentOS stands for, if any.
pub fn agent_os_error(body: &Raw) -> Option<Event> {
    let detail = read::object(body).ok()?.loose_text("detail")?;
    if detail != AGENT_OS_NO_SUCH_TASK {
        return None;
    }
    Some(Event::Error {
        code: errors::TASK_NOT_FOUND,
        message: detail,
        reason: Reason::default(),
    })
}
