//! The AgentOS stream. Its client joins all the text that it gets, ignores `append`, reads only an
//! event's first text part, and stops at the first Task. So each piece of text is sent once, in an
//! event of its own, and the Task comes last.

use super::frame;
use crate::json::{Out, Rope};
use crate::model::{
    Artifact, Chunk, Entry, Event, Message, Part, Protocol, State, Status, Task, Whole,
};
use crate::wire::a2a::Encoder;
use crate::wire::{Dialect, View, agentos};
use std::collections::{HashMap, HashSet};
use std::rc::Rc;

const REWRITTEN: &str = "The agent replaced output that this stream had already sent.";

#[derive(Default)]
pub struct Transcript {
    /// The text sent so far, for each artifact.
    sent: HashMap<String, Sent>,
    /// The artifacts that the turn had written to before the stream opened.
    written: HashSet<String>,
}

#[derive(Default)]
struct Sent {
    text: String,
    /// How much of it the artifact has now. After a retry it starts again from zero.
    reached: usize,
    begun: bool,
}

impl Transcript {
    /// Takes an event from before the opening. Earlier turns' output is not this stream's to send.
    pub fn note(&mut self, event: &Event) {
        match event {
            Event::Answered { .. } => self.written.clear(),
            Event::Chunk(chunk) if !self.written.contains(&chunk.artifact.id) => {
                self.written.extend([chunk.artifact.id.clone()])
            }
            _ => {}
        }
    }

    pub fn open(&mut self, dialect: &Dialect, task: &Task, last: bool, out: &mut Rope) {
        let working = match task.status.state {
            State::Working => task.status.clone(),
            _ => Status::new(State::Working, task.status.at),
        };
        send(dialect, encoder(task).status_event(&working, false), out);
        let written = std::mem::take(&mut self.written);
        for artifact in task
            .artifacts
            .iter()
            .filter(|artifact| written.contains(&artifact.id))
        {
            self.relay(
                dialect,
                task,
                &Chunk {
                    last: false,
                    ..Chunk::whole(artifact.clone())
                },
                out,
            );
        }
        if last {
            self.close(dialect, task, out);
        }
    }

    /// Returns whether the stream has ended.
    pub fn push(
        &mut self,
        dialect: &Dialect,
        task: &mut Task,
        entry: Entry,
        last: bool,
        out: &mut Rope,
    ) -> bool {
        if let Event::Chunk(chunk) = &entry.event
            && !self.relay(dialect, task, chunk, out)
        {
            give_up(dialect, task, REWRITTEN, out);
            return true;
        }
        // Its client takes no text from a status, so this one only says why the task waits.
        if let Event::Status(status) = &entry.event
            && status.state == State::Working
            && status.attempts.is_some()
        {
            send(dialect, encoder(task).status_event(status, false), out);
        }
        task.fold(entry);
        if last {
            self.close(dialect, task, out);
        }
        last
    }

    /// Sends what is new in a chunk. Returns false if it contradicts what was sent.
    fn relay(&mut self, dialect: &Dialect, task: &Task, chunk: &Chunk, out: &mut Rope) -> bool {
        let sent = self.sent.entry(chunk.artifact.id.clone()).or_default();
        if !chunk.append {
            sent.reached = 0;
        }
        let text: String = chunk
            .artifact
            .parts
            .iter()
            .filter_map(Part::as_text)
            .collect();
        let ahead = sent.text.get(sent.reached..).unwrap_or_default();
        let Some(new) = text
            .strip_prefix(ahead)
            .or(ahead.starts_with(&text).then_some(""))
        else {
            return false;
        };
        sent.text.push_str(new);
        sent.reached += text.len();
        let others = chunk
            .artifact
            .wholes()
            .filter(|part| part.first.as_text().is_none())
            .map(Whole::to_part);
        let parts: Vec<_> = (!new.is_empty())
            .then(|| Part::text(new))
            .into_iter()
            .chain(others)
            .collect();
        if !parts.is_empty() {
            let artifact = Artifact {
                name: chunk.artifact.name.clone(),
                ..Artifact::new(&chunk.artifact.id, parts)
            };
            let relayed = Chunk {
                artifact,
                append: sent.begun,
                last: chunk.last,
                metadata: None,
            };
            send(dialect, encoder(task).chunk_event(&relayed), out);
            sent.begun = true;
        }
        true
    }

    fn close(&mut self, dialect: &Dialect, task: &Task, out: &mut Rope) {
        let state = task.status.state;
        if state == State::Completed
            && self
                .sent
                .values()
                .any(|sent| sent.reached < sent.text.len())
        {
            return give_up(dialect, task, REWRITTEN, out);
        }
        if let Some(message) = task.status.spoken()
            && task.status.failure.is_none()
        {
            let said = Artifact::new(
                &message.id,
                task.unrepeated_message_parts()
                    .into_iter()
                    .cloned()
                    .collect(),
            );
            self.relay(dialect, task, &Chunk::whole(said), out);
        }
        send(dialect, encoder(task).status_event(&task.status, true), out);
        send(dialect, agentos::task(task, View::default()), out);
    }
}

/// Ends the stream as failed, though the task has not.
pub fn give_up(dialect: &Dialect, task: &Task, reason: &str, out: &mut Rope) {
    let text = format!(
        "{reason} This stream has ended, but the task goes on and can be polled with tasks:get."
    );
    let message = Message {
        id: format!("{}-stream", task.id),
        ..Message::from_agent(text)
    };
    let status = Status {
        message: Some(Rc::new(message)),
        ..Status::new(State::Failed, task.status.at)
    };
    send(dialect, encoder(task).status_event(&status, true), out);
}

fn encoder(task: &Task) -> Encoder<'_> {
    Encoder::new(Protocol::V03, task)
}

fn send(dialect: &Dialect, event: Out<'_>, out: &mut Rope) {
    frame(None, dialect.envelope(event), out);
}
