//! A2A's stream: the Task, and then one event for each change.

use super::binding::Binding;
use crate::a2a::{Encoder, View};
use crate::error::Error;
use crate::exchange::Narrator;
use crate::http::sse;
use crate::json::{Rope, Text};
use crate::model::{Protocol, TaskId};
use crate::service::{Form, News, Opening};
use std::ops::ControlFlow;

struct V1Opening;
struct V03Opening;

pub struct Events {
    binding: Binding,
    view: View,
    is_of_send: bool,
    // All that is kept of the task once the opening has been sent.
    task_id: TaskId,
    context_id: Text,
}

impl Events {
    pub fn of_send(binding: Binding, view: View) -> Self {
        Self {
            view,
            is_of_send: true,
            ..Self::of_subscription(binding)
        }
    }

    pub fn of_subscription(binding: Binding) -> Self {
        Self {
            binding,
            view: View::default(),
            is_of_send: false,
            task_id: TaskId::default(),
            context_id: Text::default(),
        }
    }

    fn open(&mut self, opening: Opening, out: &mut Rope) {
        let task = &opening.copy.task;
        self.task_id = task.id;
        self.context_id.clone_from(&task.context_id);
        let encoder = self.encoder();
        let form = match self.binding.protocol() {
            Protocol::V1 => Form::of::<V1Opening>(self.view.history_length),
            Protocol::V03 => Form::of::<V03Opening>(self.view.history_length),
        };
        let (protocol, view) = (self.binding.protocol(), self.view);
        let shown = opening.copy.show(form, move |task| {
            encoder_of(protocol, task.id, &task.context_id).task_event(task, view)
        });
        sse::write_event(Some(task.seq), self.binding.around(shown), out);
        if opening.is_last && self.is_of_send {
            // A replayed send finds its turn over, but its client still looks for the final update.
            sse::write_event(
                Some(task.seq),
                self.binding
                    .around(encoder.status_event(&task.status, true)),
                out,
            );
        }
    }

    fn encoder(&self) -> Encoder<'_> {
        encoder_of(self.binding.protocol(), self.task_id, &self.context_id)
    }
}

fn encoder_of(protocol: Protocol, task_id: TaskId, context_id: &Text) -> Encoder<'_> {
    Encoder {
        protocol,
        task_id,
        context_id,
        has_waits_as_data: protocol == Protocol::V03,
    }
}

impl Narrator for Events {
    fn tell(&mut self, news: News, out: &mut Rope) -> ControlFlow<()> {
        match news {
            News::Opening(opening) => self.open(*opening, out),
            News::Change { entry, is_last } => {
                let encoder = self.encoder();
                sse::write_event(
                    Some(entry.seq),
                    self.binding.around(encoder.event(&entry.event, is_last)),
                    out,
                );
            }
            // With no blank line: after an `id:` that is an empty event, which crashes older Python clients.
            News::Heartbeat => out.push(b": ping\n"),
        }
        ControlFlow::Continue(())
    }

    fn kept_bytes(&self) -> usize {
        self.context_id.len()
    }

    fn tell_failure(&self, error: &Error, out: &mut Rope) {
        if let Binding::HttpJson = self.binding {
            out.push(b"event: error\n");
        }
        let (_, body) = self.binding.error_body(error);
        sse::write_event(None, body, out);
    }
}
