//! Turns a task's log into server-sent events, and knows where a stream ends.

mod agentos;

use super::a2a::Encoder;
use super::{Dialect, View};
use crate::error::Error;
use crate::json::{Out, Rope};
use crate::model::{Entry, Seq, Task};
use agentos::Transcript;

/// Where a stream starts, in a log that was `latest` entries long when it was opened.
#[derive(Clone, Copy, Debug)]
pub struct Start {
    /// The opening Task is the task as of this entry.
    pub at: Seq,
    pub latest: Seq,
    /// A subscription to a waiting task stays open through the next turn. A send's stream does not.
    pub subscribes: bool,
}

pub struct Stream {
    dialect: Dialect,
    view: View,
    start: Start,
    /// Emptied after the opening, except in the one dialect that ends with the Task.
    task: Task,
    transcript: Transcript,
    pub closed: bool,
}

impl Stream {
    pub fn new(dialect: Dialect, view: View, start: Start) -> Self {
        Self {
            dialect,
            view,
            start,
            task: Task::default(),
            transcript: Transcript::default(),
            closed: false,
        }
    }

    /// Takes the log's entries in order, from the first.
    pub fn push(&mut self, entry: Entry, out: &mut Rope) {
        let seq = entry.seq;
        if seq <= self.start.at {
            self.transcript.note(&entry.event);
            self.task.fold(entry);
            if seq == self.start.at {
                self.open(out);
            }
            return;
        }
        // A resumed stream passes over questions that have been answered since.
        self.closed = seq >= self.start.latest
            && entry
                .event
                .status()
                .is_some_and(|status| status.state.is_at_rest());
        if let Dialect::AgentOs { .. } = self.dialect {
            self.closed =
                self.transcript
                    .push(&self.dialect, &mut self.task, entry, self.closed, out);
            return;
        }
        let event =
            Encoder::new(self.dialect.protocol(), &self.task).event(&entry.event, self.closed);
        frame(Some(seq), self.dialect.envelope(event), out);
    }

    fn open(&mut self, out: &mut Rope) {
        let Start {
            at,
            latest,
            subscribes,
        } = self.start;
        let state = self.task.status.state;
        self.closed = state.has_ended() || state.is_at_rest() && at == latest && !subscribes;
        if let Dialect::AgentOs { .. } = self.dialect {
            self.transcript
                .open(&self.dialect, &self.task, self.closed, out);
            return;
        }
        let encoder = Encoder::new(self.dialect.protocol(), &self.task);
        frame(
            Some(at),
            self.dialect
                .envelope(encoder.task_event(&self.task, self.view)),
            out,
        );
        if self.closed && !subscribes {
            // A replayed send finds its turn over, but its client still looks for the final update.
            frame(
                Some(at),
                self.dialect
                    .envelope(encoder.status_event(&self.task.status, true)),
                out,
            );
        }
        let full = std::mem::take(&mut self.task);
        (self.task.id, self.task.context_id) = (full.id, full.context_id);
    }

    pub fn heartbeat(&self) -> &'static [u8] {
        match self.dialect {
            // Its client logs a warning for any line that is neither data nor blank.
            Dialect::AgentOs { .. } => b"\n",
            // After an `id:`, a blank line is an empty event, which crashes older Python clients.
            _ => b": ping\n",
        }
    }

    /// Says why the stream cannot go on.
    pub fn fail(&self, error: &Error, out: &mut Rope) {
        match &self.dialect {
            Dialect::AgentOs { .. } => {
                agentos::give_up(&self.dialect, &self.task, &error.message, out)
            }
            dialect => {
                out.push(if let Dialect::HttpJson = dialect {
                    b"event: error\n"
                } else {
                    b""
                });
                frame(None, dialect.error_body(error, "").1, out);
            }
        }
    }
}

pub fn frame(id: Option<Seq>, data: Out<'_>, out: &mut Rope) {
    if let Some(id) = id {
        out.push(format!("id: {id}\n").as_bytes());
    }
    out.push(b"data: ");
    let json = data.render();
    // Some clients split lines as Python does, at these too. JSON can hold them only in strings.
    const BREAKS: [(&str, &str); 3] = [
        ("\u{85}", "\\u0085"),
        ("\u{2028}", "\\u2028"),
        ("\u{2029}", "\\u2029"),
    ];
    if json
        .pieces()
        .any(|piece| memchr::memchr3(0x85, 0xa8, 0xa9, piece).is_some())
    {
        let text = String::from_utf8(json.into_vec()).unwrap_or_default();
        let escape = |text: String, (raw, escaped): (&str, &str)| {
            if text.contains(raw) {
                text.replace(raw, escaped)
            } else {
                text
            }
        };
        out.push(BREAKS.into_iter().fold(text, escape).as_bytes());
    } else {
        out.append(json);
    }
    out.push(b"\n\n");
}
