//! The AgentOS stream. Its client joins all the text that it gets, ignores `append`, reads only an
//! event's first text part, and stops at the first Task. So each piece of text is sent once, in an
//! event of its own, and the Task comes last.

use super::encode::{self, Envelope};
use crate::a2a::encode::{part, text_part};
use crate::a2a::{Encoder, View};
use crate::dialect::told::{Rewritten, Told};
use crate::error::Error;
use crate::exchange::Narrator;
use crate::http::sse;
use crate::json::{Fragment, Out, Rope, Text, object};
use crate::model::{Artifact, Chunk, Entry, Event, Message, Part, Protocol, State, Status, Task};
use crate::service::{News, Opening};
use std::collections::{HashMap, HashSet};
use std::ops::ControlFlow;
use std::rc::Rc;

const REWRITTEN: &str = "The agent replaced output that this stream had already sent.";

pub struct Transcript {
    envelope: Envelope,
    task: Rc<Task>,
    weight: usize,
    /// For each artifact, with whether any of it has been sent.
    told: HashMap<String, (Told, bool)>,
    /// Of their text that the task no longer has.
    replaced_bytes: usize,
}

impl Narrator for Transcript {
    fn tell(&mut self, news: News, out: &mut Rope) -> ControlFlow<()> {
        let told = match news {
            News::Opening(opening) => self.open(*opening, out),
            News::Change { entry, is_last } => self.change(*entry, is_last, out),
            News::Heartbeat => {
                // Its client logs a warning for any line that is neither data nor blank.
                out.push(b"\n");
                Ok(())
            }
        };
        if told.is_err() {
            self.give_up(REWRITTEN, out);
            return ControlFlow::Break(());
        }
        ControlFlow::Continue(())
    }

    fn kept_bytes(&self) -> usize {
        let note = self.task.status.message.as_deref();
        self.weight + note.map_or(0, Message::weight) + self.replaced_bytes
    }

    fn keeps_task(&self) -> bool {
        true
    }

    fn tell_failure(&self, error: &Error, out: &mut Rope) {
        self.give_up(&error.message, out);
    }
}

impl Transcript {
    pub fn new(envelope: Envelope) -> Self {
        Self {
            envelope,
            task: Rc::default(),
            weight: 0,
            told: HashMap::new(),
            replaced_bytes: 0,
        }
    }

    fn open(&mut self, opening: Opening, out: &mut Rope) -> Result<(), Rewritten> {
        self.weight = opening.copy.task.weight();
        self.task = opening.copy.task.clone();
        let working = match self.task.status.state {
            State::Working => self.task.status.clone(),
            _ => Status::new(State::Working, self.task.status.at),
        };
        self.send(self.encoder().status_event(&working, false), out);
        self.repeat(opening.written, out)?;
        if opening.is_last {
            self.close(out)
        } else {
            Ok(())
        }
    }

    /// Sends what the turn has written so far. Earlier turns' output is not this stream's to send.
    fn repeat(&mut self, written: HashSet<String>, out: &mut Rope) -> Result<(), Rewritten> {
        let (mut places, task) = (Vec::new(), self.task.clone());
        for (place, artifact) in task.artifacts.iter().enumerate() {
            if !written.contains(&artifact.id) {
                continue;
            }
            let (told, has_begun) = self.told.entry(artifact.id.clone()).or_default();
            told.advance(texts_of(artifact))?;
            *has_begun = parts_of(artifact, texts_of(artifact)).next().is_some();
            places.extend(has_begun.then_some(place));
        }
        let so_far = Rc::new((self.envelope.clone(), task, places));
        out.append(Rope::showing(&so_far, |(envelope, task, places)| {
            let artifacts = places.iter().filter_map(|place| task.artifacts.get(*place));
            Out::sequence(artifacts.map(|artifact| {
                let fields = relayed(artifact, texts_of(artifact), false, false);
                let event = Encoder::new(Protocol::V03, task).artifact_event(fields);
                sse::event(envelope.around(event))
            }))
        }));
        Ok(())
    }

    fn change(&mut self, entry: Entry, is_last: bool, out: &mut Rope) -> Result<(), Rewritten> {
        match &entry.event {
            Event::Chunk(chunk) => {
                self.weight = (self.weight + entry.event.weight())
                    .saturating_sub(self.task.weight_replaced_by(chunk));
                self.relay(chunk, out)?;
            }
            // Its client takes no text from a status, so this one only says why the task waits.
            Event::Status(status)
                if status.state == State::Working && status.attempts.is_some() =>
            {
                self.send(self.encoder().status_event(status, false), out);
            }
            Event::Status(_) | Event::Opened(_) | Event::Answered { .. } | Event::Retried(_) => {}
        }
        Rc::make_mut(&mut self.task).fold(entry);
        if is_last { self.close(out) } else { Ok(()) }
    }

    /// Sends what is new in a chunk.
    fn relay(&mut self, chunk: &Chunk, out: &mut Rope) -> Result<(), Rewritten> {
        let (told, has_begun) = self.told.entry(chunk.artifact.id.clone()).or_default();
        if !chunk.append {
            self.replaced_bytes += told.start_over();
        }
        let texts = told.advance(texts_of(&chunk.artifact))?;
        if parts_of(&chunk.artifact, texts.iter()).next().is_none() {
            return Ok(());
        }
        let append = std::mem::replace(has_begun, true);
        let fields = relayed(&chunk.artifact, texts.iter(), append, chunk.last);
        self.send(self.encoder().artifact_event(fields), out);
        Ok(())
    }

    fn close(&mut self, out: &mut Rope) -> Result<(), Rewritten> {
        let has_shrunk = self.told.values().any(|(told, _)| told.has_shrunk());
        if self.task.status.state == State::Completed && has_shrunk {
            return Err(Rewritten);
        }
        let is_sent_as_output = !self.task.status.sources.is_empty()
            && self.told.values().any(|(_, has_begun)| *has_begun);
        if let Some(message) = self.task.status.spoken()
            && self.task.status.failure.is_none()
            && !is_sent_as_output
        {
            let parts = self
                .task
                .unrepeated_message_parts()
                .into_iter()
                .cloned()
                .collect();
            let closing = Artifact::new(&message.id, parts);
            if !closing.parts.is_empty() {
                self.relay(&Chunk::whole(closing), out)?;
            }
        }
        self.send(self.encoder().status_event(&self.task.status, true), out);
        let task = Rope::showing(&self.task, |task| encode::task(task, View::default()));
        self.send(Out::Rendered(task), out);
        Ok(())
    }

    /// Ends the stream as failed, though the task has not.
    fn give_up(&self, reason: &str, out: &mut Rope) {
        let text = format!(
            "{reason} This stream has ended, but the task goes on and can be polled with tasks:get."
        );
        let message = Message {
            id: format!("{}-stream", self.task.id),
            ..Message::from_agent(text)
        };
        let status = Status {
            message: Some(Rc::new(message)),
            ..Status::new(State::Failed, self.task.status.at)
        };
        self.send(self.encoder().status_event(&status, true), out);
    }

    fn encoder(&self) -> Encoder<'_> {
        Encoder::new(Protocol::V03, &self.task)
    }

    fn send<'a>(&'a self, event: Out<'a>, out: &mut Rope) {
        sse::write_event(None, self.envelope.around(event), out);
    }
}

fn texts_of(artifact: &Artifact) -> impl Iterator<Item = &Text> {
    artifact.parts.iter().filter_map(Part::as_shared_text)
}

/// The fields of an event that has these texts of the artifact, and all its other parts.
fn relayed<'a>(
    artifact: &'a Artifact,
    texts: impl Iterator<Item = &'a Text> + 'a,
    append: bool,
    last: bool,
) -> Out<'a> {
    let shown = object! {
        "artifactId": &artifact.id,
        "name": artifact.name.as_ref(),
        "parts": Out::list(parts_of(artifact, texts)),
    };
    object! { "artifact": shown, "append": append, "lastChunk": last }
}

fn parts_of<'a>(
    artifact: &'a Artifact,
    texts: impl Iterator<Item = &'a Text> + 'a,
) -> impl Iterator<Item = Out<'a>> {
    let mut texts = texts.filter(|text| !text.is_empty()).peekable();
    let has_text = texts.peek().is_some();
    let text = has_text.then(|| text_part(Protocol::V03, Out::texts(texts.map(Fragment::Text))));
    let others = artifact
        .wholes()
        .filter(|whole| whole.first.as_text().is_none());
    text.into_iter()
        .chain(others.map(|whole| part(Protocol::V03, whole)))
}
