//! An upstream's reply, or an event of its stream, in any binding and version.

use super::content::{self, Said};
use crate::a2a::{decode, errors};
use crate::error::Result;
use crate::json::read::{self, Object, Raw};
use crate::model::{Artifact, Chunk, Digest, Instant, Message, Role, State};
use crate::outbound::Reason;

#[derive(Debug)]
pub enum Event {
    Task(Snapshot),
    Message {
        address: Address,
        said: Said,
    },
    Status {
        address: Address,
        status: Status,
    },
    /// `None` if it holds only thoughts.
    Chunk {
        address: Address,
        chunk: Option<Chunk>,
    },
    Error {
        code: i64,
        message: String,
    },
}

/// The upstream's task, as it was at one moment.
#[derive(Debug)]
pub struct Snapshot {
    pub address: Address,
    pub status: Status,
    pub artifacts: Vec<Artifact>,
    /// The ids of the user's messages in its history.
    pub received: Vec<String>,
    /// The agent's messages since the last of those.
    pub said: Vec<Message>,
    /// Something was left out that held only thoughts.
    pub has_thoughts: bool,
}

#[derive(Debug)]
pub struct Status {
    pub state: State,
    pub message: Option<Message>,
    /// Its message held only thoughts.
    pub has_thoughts: bool,
    /// Tells one status from the next, as far as the upstream lets us.
    pub identity: Digest,
}

#[derive(Clone, Debug, Default)]
pub struct Address {
    pub task_id: Option<String>,
    pub context_id: Option<String>,
}

pub fn event(raw: &Raw) -> Result<Event> {
    let body = read::object(raw)?;
    if let Some(error) = body.raw("error") {
        return Ok(self::error(error));
    }
    if let Some(inner) = ["result", "task", "statusUpdate", "artifactUpdate"]
        .into_iter()
        .find(|name| body.has(name))
    {
        return body.need(inner, event);
    }
    if body.has("parts") {
        return message(raw);
    }
    let address = Address {
        task_id: body.loose_text("taskId").or_else(|| body.loose_text("id")),
        context_id: body.loose_text("contextId"),
    };
    if let Some(artifact) = body.get("artifact", content::artifact)? {
        let append = body.flag("append")?;
        let last = body.loose("lastChunk", read::boolean).unwrap_or(false);
        let metadata = body.loose("metadata", read::json_object);
        return Ok(Event::Chunk {
            address,
            chunk: artifact.map(|artifact| Chunk {
                artifact,
                append,
                last,
                metadata,
            }),
        });
    }
    if !body.has("status") && body.has("message") {
        return body.need("message", message);
    }
    let status = body.need("status", status)?;
    if !body.has("id") {
        return Ok(Event::Status { address, status });
    }
    let artifacts = body.items("artifacts", content::artifact)?;
    let mut snapshot = Snapshot {
        address,
        status,
        has_thoughts: artifacts.iter().any(Option::is_none),
        artifacts: artifacts.into_iter().flatten().collect(),
        received: Vec::new(),
        said: Vec::new(),
    };
    read_history(&body, &mut snapshot);
    Ok(Event::Task(snapshot))
}

/// A bare string in its place is a gateway's error, not an agent's answer.
fn message(raw: &Raw) -> Result<Event> {
    let fields = read::object(raw)?;
    let address = Address {
        task_id: fields.loose_text("taskId"),
        context_id: fields.loose_text("contextId"),
    };
    // Some upstreams echo the caller's message.
    if fields.loose("role", decode::role) == Some(Role::User) {
        return Ok(Event::Message {
            address,
            said: Said::Nothing,
        });
    }
    Ok(Event::Message {
        address,
        said: content::message(raw)?,
    })
}

fn read_history(task: &Object<'_>, snapshot: &mut Snapshot) {
    let mut since_last_user = Vec::new();
    for raw in task.loose_items("history", Ok) {
        let Ok(fields) = read::object(raw) else {
            continue;
        };
        let is_agent = fields.loose("role", decode::role) == Some(Role::Agent)
            || fields.loose_text("role").as_deref() == Some("assistant");
        if is_agent {
            since_last_user.push(raw);
        } else {
            snapshot.received.extend(fields.loose_text("messageId"));
            since_last_user.clear();
        }
    }
    for raw in since_last_user {
        match content::message(raw) {
            Ok(Said::Words(message)) => snapshot.said.push(message),
            Ok(Said::Thoughts) => snapshot.has_thoughts = true,
            Ok(Said::Nothing) | Err(_) => {}
        }
    }
}

fn status(raw: &Raw) -> Result<Status> {
    let status = read::object(raw)?;
    let state = status
        .get("state", decode::state)?
        .flatten()
        .unwrap_or(State::Working);
    let said = match status.get("message", content::message) {
        Ok(said) => said.unwrap_or(Said::Nothing),
        // A note on progress, or on why the task failed, is no part of an answer.
        Err(_)
            if matches!(
                state,
                State::Submitted | State::Working | State::Failed | State::Canceled
            ) =>
        {
            Said::Nothing
        }
        Err(error) => return Err(error),
    };
    let has_thoughts = matches!(said, Said::Thoughts);
    let message = match said {
        Said::Words(message) => Some(message),
        Said::Thoughts | Said::Nothing => None,
    };
    let id = message.as_ref().map_or("", |message| &message.id);
    let text = message.as_ref().map_or_else(String::new, Message::text);
    // A message's id is identity enough. The time may be stored less precisely than it is streamed.
    let second = match status
        .loose_text("timestamp")
        .and_then(|at| Instant::parse(&at))
    {
        Some(at) if id.is_empty() => at.as_seconds_rounded_down(),
        _ => 0,
    };
    let identity = Digest::of(
        state.name(),
        &[id.as_bytes(), text.as_bytes(), &second.to_be_bytes()],
    );
    Ok(Status {
        state,
        message,
        has_thoughts,
        identity,
    })
}

/// HTTP+JSON's errors get the JSON-RPC code of the same meaning.
fn error(raw: &Raw) -> Event {
    let fields = read::object(raw).ok();
    let given = fields
        .as_ref()
        .and_then(|error| error.raw("code")?.get().trim_matches('"').parse().ok());
    let code = match given {
        Some(404) if raw.get().contains("TASK_NOT_FOUND") => errors::TASK_NOT_FOUND,
        Some(400) if raw.get().contains("TASK_NOT_CANCELABLE") => errors::NOT_CANCELABLE,
        None | Some(500..) => errors::INTERNAL,
        Some(code) => code,
    };
    let message = fields.and_then(|error| error.loose_text("message"));
    Event::Error {
        code,
        message: message.unwrap_or_else(|| Reason::in_json(raw).text()),
    }
}
