//! Writes A2A objects, with no field beyond the specification's: strict clients reject those.

use super::V1_STATES;
use crate::json::{Json, Out, Text, object};
use crate::model::{
    Artifact, Chunk, Content, Event, Message, Protocol, Role, State, Status, Task, TaskId, Webhook,
    Whole,
};

/// How much of a task to show.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct View {
    pub history_length: Option<u64>,
    pub artifacts: Artifacts,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Artifacts {
    #[default]
    IfAny,
    Always,
    Never,
}

/// Writes the objects of one task.
#[derive(Clone, Copy)]
pub struct Encoder<'a> {
    pub protocol: Protocol,
    pub task_id: TaskId,
    pub context_id: &'a Text,
    /// Frameworks that stream in 0.3 add the text of every status to the answer. So there, why a
    /// task waits is data.
    pub has_waits_as_data: bool,
}

impl<'a> Encoder<'a> {
    pub fn new(protocol: Protocol, task: &'a Task) -> Self {
        Self {
            protocol,
            task_id: task.id,
            context_id: &task.context_id,
            has_waits_as_data: false,
        }
    }

    pub fn task(self, task: &'a Task, view: View) -> Out<'a> {
        let history = newest(&task.history, view.history_length)
            .iter()
            .map(move |message| self.message(message));
        let show_artifacts = view.artifacts == Artifacts::Always
            || view.artifacts == Artifacts::IfAny && task.shown_artifacts().next().is_some();
        self.task_with(
            task,
            self.artifacts(task).when(show_artifacts),
            Out::list(history).when(view.history_length != Some(0)),
        )
    }

    pub fn task_with(self, task: &'a Task, artifacts: Out<'a>, history: Out<'a>) -> Out<'a> {
        object! {
            "kind": kind(self.protocol, "task"),
            "id": task.id,
            "contextId": &task.context_id,
            "status": self.status(&task.status),
            "artifacts": artifacts,
            "history": history,
            "metadata": task.metadata.as_ref(),
        }
    }

    pub fn artifacts(self, task: &'a Task) -> Out<'a> {
        Out::list(
            task.shown_artifacts()
                .map(move |artifact| self.artifact(artifact)),
        )
    }

    pub fn message(self, said: &'a Message) -> Out<'a> {
        message(self.protocol, said, said.metadata.as_ref().into()).and(self.message_address())
    }

    /// A message may leave out its context. A long one, repeated in each, could dwarf the task.
    pub fn message_address(self) -> Out<'a> {
        // A control character takes six bytes in JSON.
        let is_short = self.context_id.len() <= 256 && !self.context_id.contains(char::is_control);
        object! { "taskId": self.task_id, "contextId": Out::from(self.context_id).when(is_short) }
    }

    fn status(self, status: &'a Status) -> Out<'a> {
        let said = status.message.as_deref().map(|said| match status.failure {
            // A status has no field for an error code, so it rides in the message's metadata.
            Some(code) => message(
                self.protocol,
                said,
                with_code(said.metadata.as_ref(), code.name()),
            )
            .and(self.message_address()),
            None if self.has_waits_as_data && status.is_wait() => {
                let part = object! { "kind": "data", "data": object! { "waiting": said.text() } };
                let own = object! { "kind": "message", "messageId": &said.id, "role": "agent", "parts": Out::list([part]) };
                own.and(self.message_address())
            }
            None => self.message(said),
        });
        object! { "state": state(self.protocol, status.state), "message": said, "timestamp": status.at.to_rfc3339() }
    }

    pub fn artifact(self, artifact: &'a Artifact) -> Out<'a> {
        // An artifact needs at least one part, but a last chunk may bring only metadata.
        let blank = artifact
            .parts
            .is_empty()
            .then(|| text_part(self.protocol, "".into()));
        object! {
            "artifactId": &artifact.id,
            "name": artifact.name.as_ref(),
            "description": artifact.description.as_ref(),
            "parts": Out::list(artifact.wholes().map(move |each| part(self.protocol, each)).chain(blank)),
            "metadata": Out::merged(artifact.all_metadata()),
            "extensions": Out::list(artifact.distinct_extensions()).when(!artifact.extensions.is_empty()),
        }
    }

    /// The Task as a stream's event, or as a webhook's body.
    pub fn task_event(self, task: &'a Task, view: View) -> Out<'a> {
        self.streamed("task", self.task(task, view))
    }

    pub fn status_event(self, status: &'a Status, last: bool) -> Out<'a> {
        let own = object! { "status": self.status(status), "final": Out::from(last).when(self.protocol == Protocol::V03) };
        self.update("statusUpdate", "status-update", own)
    }

    pub fn chunk_event(self, chunk: &'a Chunk) -> Out<'a> {
        self.artifact_event(object! {
            "artifact": self.artifact(&chunk.artifact),
            "append": chunk.append,
            "lastChunk": chunk.last,
            "metadata": chunk.metadata.as_ref(),
        })
    }

    pub fn artifact_event(self, fields: Out<'a>) -> Out<'a> {
        self.update("artifactUpdate", "artifact-update", fields)
    }

    fn update(self, v1_field: &'a str, v03_kind: &'a str, own: Out<'a>) -> Out<'a> {
        let shared = object! {
            "kind": kind(self.protocol, v03_kind),
            "taskId": self.task_id,
            "contextId": self.context_id,
        };
        self.streamed(v1_field, shared.and(own))
    }

    /// Any event but the opening, which is sent as the Task. `last` marks the stream's final one.
    pub fn event(self, event: &'a Event, last: bool) -> Out<'a> {
        let implied =
            |state, at| Out::Rendered(self.status_event(&Status::new(state, at), last).render());
        match event {
            Event::Chunk(chunk) => self.chunk_event(chunk),
            // Clients of 1.0 take a closing message in place of the chunks. Those of 0.3 add it to them.
            Event::Status(status) if status.recaps && !(last && self.protocol == Protocol::V1) => {
                implied(status.state, status.at)
            }
            Event::Status(status) => self.status_event(status, last),
            Event::Opened(opening) => implied(State::Submitted, opening.at),
            Event::Answered { at, .. } => implied(State::Working, *at),
            // It follows the ending, and so every stream's end.
            Event::Retried(_) => Out::NULL,
        }
    }

    fn streamed(self, field: &'a str, event: Out<'a>) -> Out<'a> {
        match self.protocol {
            Protocol::V1 => Out::Object(vec![(field, event)]),
            Protocol::V03 => event,
        }
    }
}

pub fn newest<T>(history: &[T], length: Option<u64>) -> &[T] {
    let Some(length) = length else { return history };
    let left_out = (history.len() as u64).saturating_sub(length);
    let (_, newest) = history.split_at(left_out as usize);
    newest
}

fn kind(protocol: Protocol, kind: &str) -> Out<'_> {
    Out::from(kind).when(protocol == Protocol::V03)
}

fn state(protocol: Protocol, state: State) -> &'static str {
    if protocol == Protocol::V1
        && let Some((name, _)) = V1_STATES.iter().find(|(_, each)| *each == state)
    {
        return name;
    }
    state.name()
}

fn with_code<'a>(metadata: Option<&'a Json>, code: &'a str) -> Out<'a> {
    match metadata {
        Some(metadata) => Out::with_member(metadata, "code", code.into()),
        None => object! { "code": code },
    }
}

/// A message with no task or context.
pub fn message<'a>(protocol: Protocol, message: &'a Message, metadata: Out<'a>) -> Out<'a> {
    let role = match (protocol, message.role) {
        (Protocol::V1, Role::User) => "ROLE_USER",
        (Protocol::V1, Role::Agent) => "ROLE_AGENT",
        (Protocol::V03, Role::User) => "user",
        (Protocol::V03, Role::Agent) => "agent",
    };
    object! {
        "kind": kind(protocol, "message"),
        "messageId": &message.id,
        "role": role,
        "parts": Out::list(message.parts.iter().map(move |each| part(protocol, Whole::of(each)))),
        "metadata": metadata,
        "extensions": Out::strings(&message.extensions),
        "referenceTaskIds": Out::strings(&message.reference_task_ids),
    }
}

pub fn text_part(protocol: Protocol, text: Out<'_>) -> Out<'_> {
    object! { "kind": kind(protocol, "text"), "text": text }
}

pub fn part(protocol: Protocol, whole: Whole<'_>) -> Out<'_> {
    let part = whole.first;
    let described =
        || object! { "filename": part.filename.as_ref(), "mediaType": part.media_type.as_ref() };
    let content = match (protocol, &part.content) {
        (Protocol::V1, Content::Text(_)) => object! { "text": whole.string() }.and(described()),
        (Protocol::V1, Content::Data(data)) => object! { "data": data }.and(described()),
        (Protocol::V1, Content::Bytes(_)) => object! { "raw": whole.string() }.and(described()),
        (Protocol::V1, Content::Url(url)) => object! { "url": url }.and(described()),
        (Protocol::V03, Content::Text(_)) => text_part(protocol, whole.string()),
        (Protocol::V03, Content::Data(data)) => {
            object! { "kind": "data", "data": data_object(data) }
        }
        (Protocol::V03, Content::Bytes(_) | Content::Url(_)) => {
            object! { "kind": "file", "file": file(whole) }
        }
    };
    content.and(object! { "metadata": Out::merged(whole.metadata()) })
}

/// Only 1.0 allows data that is not an object. Elsewhere it is shown as `{"value": …}`.
pub fn data_object(data: &Json) -> Out<'_> {
    if data.is_object() {
        data.into()
    } else {
        object! { "value": data }
    }
}

/// A file part's content, as 0.3 spells it.
pub fn file(whole: Whole<'_>) -> Out<'_> {
    let part = whole.first;
    let field = if matches!(part.content, Content::Url(_)) {
        "uri"
    } else {
        "bytes"
    };
    object! { "name": part.filename.as_ref(), "mimeType": part.media_type.as_ref(), field: whole.string() }
}

/// Credentials are never written back.
pub fn webhook(protocol: Protocol, task: TaskId, webhook: &Webhook) -> Out<'_> {
    let authentication = webhook.schemes.first().map(|scheme| match protocol {
        Protocol::V1 => object! { "scheme": scheme },
        Protocol::V03 => object! { "schemes": Out::list(&webhook.schemes) },
    });
    let config = object! {
        "id": &webhook.id,
        "url": &webhook.url,
        "token": webhook.token.as_ref(),
        "authentication": authentication,
    };
    match protocol {
        Protocol::V1 => object! { "taskId": task }.and(config),
        Protocol::V03 => object! { "taskId": task, "pushNotificationConfig": config },
    }
}
