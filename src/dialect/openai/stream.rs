//! The streams of both APIs. The lead is sent as it comes, and the rest of the text when the turn is over.
//!
//! **All that is sent adds up to the turn's text, or the stream ends with an error.** A retry that writes the same words
//! again sends nothing twice. One that writes others cannot be told.
//!
//! An event's `sequence_number` names the entry of the log that it comes from, so a stream resumes with no state.

use super::encode;
use super::text::{TurnView, can_lead};
use crate::dialect::told::{Place, Rewritten, Told};
use crate::error::Error;
use crate::exchange::Narrator;
use crate::http::sse;
use crate::json::{Fragment, Out, Rope, object};
use crate::model::{Entry, Event, Message, Part, Seq, State, Task};
use crate::service::{News, Opening};
use std::ops::ControlFlow;
use std::rc::Rc;

/// An entry's events are numbered from its id times this. Those that open a response have the numbers below it.
const NUMBERS: u64 = 8;
const REWRITTEN: &str = "The agent replaced text that this stream had already sent.";
const LOST: &str =
    "The server was restarted in mid-answer, and text that had been sent is being made again.";

pub struct Narration {
    form: Form,
    task: Rc<Task>,
    weight: usize,
    turn: u32,
    /// The lead's artifact, and how many of its parts have been told.
    lead: Option<(String, usize)>,
    told: Told,
    /// Of text that has been told, and that the task no longer has.
    replaced_bytes: usize,
}

enum Form {
    Chat { includes_usage: bool },
    Response(Events),
}

pub struct Events {
    is_background: bool,
    /// The reader has the events up to this one.
    after: Option<u64>,
    /// For a stream that is read from its start: the log's last entry when it opened. Such a reader may have been
    /// here before, and drop events by their numbers.
    replays_until: Option<Seq>,
}

impl Events {
    /// The entry that a stream is to open with.
    pub fn entry_of(after: Option<u64>) -> u64 {
        (after.unwrap_or(0) / NUMBERS).max(1)
    }
}

/// Why a stream cannot go on.
struct Stop(&'static str);

impl From<Rewritten> for Stop {
    fn from(_: Rewritten) -> Self {
        Self(REWRITTEN)
    }
}

impl Narrator for Narration {
    fn tell(&mut self, news: News, out: &mut Rope) -> ControlFlow<()> {
        let told = match news {
            News::Opening(opening) => self.open(&opening, out),
            News::Change { entry, .. } => self.change(*entry, out),
            News::Heartbeat => {
                out.push(b": ping\n\n");
                Ok(ControlFlow::Continue(()))
            }
        };
        told.unwrap_or_else(|Stop(reason)| {
            self.give_up("STREAM_BROKEN", reason, out);
            ControlFlow::Break(())
        })
    }

    fn kept_bytes(&self) -> usize {
        self.weight
            + self
                .task
                .status
                .message
                .as_deref()
                .map_or(0, Message::weight)
            + self.replaced_bytes
    }

    fn keeps_task(&self) -> bool {
        true
    }

    fn tell_failure(&self, error: &Error, out: &mut Rope) {
        self.give_up(error.kind.code(), &error.message, out);
    }
}

impl Narration {
    pub fn of_chat(turn: u32, includes_usage: bool) -> Self {
        Self::new(Form::Chat { includes_usage }, turn)
    }

    pub fn of_response(turn: u32, is_background: bool) -> Self {
        let events = Events {
            is_background,
            after: None,
            replays_until: None,
        };
        Self::new(Form::Response(events), turn)
    }

    pub fn resumed(turn: u32, after: Option<u64>) -> Self {
        let events = Events {
            is_background: true,
            after,
            replays_until: after.is_none().then_some(0),
        };
        Self::new(Form::Response(events), turn)
    }

    fn new(form: Form, turn: u32) -> Self {
        Self {
            form,
            task: Rc::default(),
            weight: 0,
            turn,
            lead: None,
            told: Told::default(),
            replaced_bytes: 0,
        }
    }

    fn view(&self) -> TurnView<'_> {
        TurnView {
            task: &self.task,
            turn: self.turn,
        }
    }

    fn has_begun(&self) -> bool {
        self.view().turn <= self.task.turns()
    }

    fn open(&mut self, opening: &Opening, out: &mut Rope) -> Result<ControlFlow<()>, Stop> {
        self.task = opening.copy.task.clone();
        self.weight = opening.copy.task.weight();
        if let Form::Response(events) = &mut self.form {
            if events.after.is_some() && Events::entry_of(events.after) != u64::from(self.task.seq)
            {
                return Err(Stop(LOST));
            }
            events.replays_until = events
                .replays_until
                .and(Some(opening.copy.summary.revision.seq));
        }
        self.begin(out);
        if !self.has_begun() {
            return Ok(ControlFlow::Continue(()));
        }
        if !self.view().state().is_at_rest() {
            self.lead = self.view().lead().map(|lead| (lead.id.clone(), 0));
            self.relay(out)?;
        }
        self.close_if_at_rest(out)
    }

    fn change(&mut self, entry: Entry, out: &mut Rope) -> Result<ControlFlow<()>, Stop> {
        let mut written = None;
        if let (Event::Chunk(chunk), true) = (&entry.event, self.has_begun()) {
            let is_replayed = matches!(&self.form, Form::Response(events) if events.replays_until >= Some(entry.seq));
            if entry.follows_loss && is_replayed {
                return Err(Stop(LOST));
            }
            written = Some(chunk.artifact.id.clone());
            if self
                .lead
                .take_if(|(id, _)| !chunk.append && *id == chunk.artifact.id)
                .is_some()
            {
                self.replaced_bytes += self.told.start_over();
            }
        }
        self.weight += entry.event.weight();
        self.weight = self.weight.saturating_sub(match &entry.event {
            Event::Chunk(chunk) => self.task.weight_replaced_by(chunk),
            Event::Status(status) if !status.state.is_at_rest() => entry.event.weight(),
            _ => 0,
        });
        Rc::make_mut(&mut self.task).fold(entry);
        if let Some(id) = written {
            if self.lead.is_none()
                && self.task.artifact(&id).is_some_and(can_lead)
                && self.view().has_begun_artifact(&id)
            {
                self.lead = Some((id, 0));
            }
            self.relay(out)?;
        }
        if !self.has_begun() {
            return Ok(ControlFlow::Continue(()));
        }
        self.close_if_at_rest(out)
    }

    /// Sends what is new in the lead.
    fn relay(&mut self, out: &mut Rope) -> Result<(), Stop> {
        let Some((id, told_parts)) = &mut self.lead else {
            return Ok(());
        };
        let parts = self.task.artifact(id).map_or(&[][..], |lead| &lead.parts);
        let untold = parts.iter().enumerate().skip(*told_parts);
        let pieces: Vec<_> = untold
            .take_while(|(place, part)| *place == 0 || part.continues)
            .map(|(_, part)| part)
            .collect();
        *told_parts += pieces.len();
        let new = self
            .told
            .advance(pieces.into_iter().filter_map(Part::as_shared_text))?;
        let text = Rope::showing(&Rc::new(new), |new| {
            Out::texts(new.iter().map(Fragment::Text))
        });
        self.send_text(text, out);
        Ok(())
    }

    fn close_if_at_rest(&mut self, out: &mut Rope) -> Result<ControlFlow<()>, Stop> {
        let turn = self.view();
        if !turn.state().is_at_rest() {
            return Ok(ControlFlow::Continue(()));
        }
        if turn.has_text() {
            self.send_text(self.text_from(told_length(turn, &self.told)?), out);
            self.finish(out);
        } else if let (Form::Response(events), Some(_)) = (&self.form, self.task.status.failure) {
            let response = encode::response(turn, events.is_background);
            self.send(
                "response.failed",
                self.number(4),
                object! { "response": response },
                out,
            );
        } else {
            let (code, message) = encode::reason(&self.task);
            self.send_error(code, message, out);
        }
        Ok(ControlFlow::Break(()))
    }

    fn begin(&self, out: &mut Rope) {
        let Form::Response(events) = &self.form else {
            return self.send_chunk(
                object! { "role": "assistant", "content": "" },
                Out::NULL,
                out,
            );
        };
        let response = |state| object! { "response": encode::response_in(state, self.view(), None, events.is_background) };
        let first_state = if events.is_background {
            State::Submitted
        } else {
            State::Working
        };
        self.send("response.created", 0, response(first_state), out);
        self.send("response.in_progress", 1, response(State::Working), out);
        let item = object! { "output_index": 0_u32, "item": encode::item(self.view(), None) };
        self.send("response.output_item.added", 2, item, out);
        let part = object! { "part": encode::output_text("".into()) };
        self.send(
            "response.content_part.added",
            3,
            self.address().and(part),
            out,
        );
    }

    /// The turn's text as a JSON string, less so many bytes at its start.
    fn text_from(&self, start: usize) -> Rope {
        let turn = self.turn;
        Rope::showing(&self.task, move |task| {
            Out::texts(skipping(TurnView { task, turn }.text(), start))
        })
    }

    /// `text` is a JSON string.
    fn send_text(&self, text: Rope, out: &mut Rope) {
        if text.contiguous() == Some(b"\"\"") {
            return;
        }
        match self.form {
            Form::Chat { .. } => {
                self.send_chunk(object! { "content": Out::Rendered(text) }, Out::NULL, out)
            }
            Form::Response(_) => {
                let delta = self
                    .address()
                    .and(object! { "delta": Out::Rendered(text), "logprobs": Out::EMPTY_LIST });
                self.send("response.output_text.delta", self.number(0), delta, out);
            }
        }
    }

    fn finish(&self, out: &mut Rope) {
        let turn = self.view();
        match &self.form {
            Form::Chat { includes_usage } => {
                self.send_chunk(object! {}, "stop".into(), out);
                if *includes_usage {
                    let usage = object! { "choices": Out::EMPTY_LIST, "usage": encode::chat_usage(&self.task) };
                    sse::write_event(None, self.chunk_head().and(usage), out);
                }
                out.push(b"data: [DONE]\n\n");
            }
            Form::Response(events) => {
                // Each of these four events has all of it.
                let rendered = Rc::new(self.text_from(0).for_sharing());
                let whole = || Out::Shared(rendered.clone());
                let text = object! { "text": whole(), "logprobs": Out::EMPTY_LIST };
                self.send(
                    "response.output_text.done",
                    self.number(1),
                    self.address().and(text),
                    out,
                );
                let part = object! { "part": encode::output_text(whole()) };
                self.send(
                    "response.content_part.done",
                    self.number(2),
                    self.address().and(part),
                    out,
                );
                let item =
                    object! { "output_index": 0_u32, "item": encode::item(turn, Some(whole())) };
                self.send("response.output_item.done", self.number(3), item, out);
                let response =
                    encode::response_in(turn.state(), turn, Some(whole()), events.is_background);
                let response = object! { "response": response };
                self.send("response.completed", self.number(4), response, out);
            }
        }
    }

    /// Ends the stream, though the task goes on.
    fn give_up(&self, code: &str, reason: &str, out: &mut Rope) {
        let id = self.view().id("resp");
        self.send_error(
            code,
            format!("{reason} This stream has ended, but the task goes on: GET /v1/responses/{id}"),
            out,
        );
    }

    /// Clients raise it only if it has `error`, and the schema wants the same fields beside that.
    fn send_error(&self, code: &str, message: String, out: &mut Rope) {
        let error = object! { "error": encode::error("server_error", code, message.clone(), None) };
        match &self.form {
            Form::Chat { .. } => sse::write_event(None, error, out),
            Form::Response(events) => {
                let number = self
                    .number(5)
                    .max(events.after.map_or(0, |after| after + 1));
                self.send(
                    "error",
                    number,
                    object! { "code": code, "message": message, "param": Out::NULL }.and(error),
                    out,
                );
            }
        }
    }

    fn number(&self, place: u64) -> u64 {
        u64::from(self.task.seq) * NUMBERS + place
    }

    fn has_had(&self, number: u64) -> bool {
        matches!(&self.form, Form::Response(events) if events.after >= Some(number))
    }

    fn address(&self) -> Out<'_> {
        object! { "item_id": self.view().id("msg"), "output_index": 0_u32, "content_index": 0_u32 }
    }

    fn send<'a>(&self, kind: &'a str, number: u64, fields: Out<'a>, out: &mut Rope) {
        if !self.has_had(number) {
            out.push(format!("event: {kind}\n").as_bytes());
            sse::write_event(
                None,
                object! { "type": kind, "sequence_number": number }.and(fields),
                out,
            );
        }
    }

    fn chunk_head(&self) -> Out<'_> {
        encode::chat_head(&self.task, "chat.completion.chunk")
    }

    fn send_chunk<'a>(&'a self, delta: Out<'a>, finish_reason: Out<'a>, out: &mut Rope) {
        let choice = object! { "index": 0_u32, "delta": delta, "finish_reason": finish_reason };
        sse::write_event(
            None,
            self.chunk_head()
                .and(object! { "choices": Out::list([choice]) }),
            out,
        );
    }
}

/// How many bytes of the turn's text have been sent.
fn told_length(turn: TurnView<'_>, told: &Told) -> Result<usize, Rewritten> {
    let (mut place, mut length) = (Place::default(), 0);
    let mut fragments = turn.text();
    while !told.ends_at(place) {
        let text = fragments.next().ok_or(Rewritten)?.as_str();
        length += text.len() - told.pass(&mut place, text)?.len();
    }
    Ok(length)
}

fn skipping<'a>(
    text: impl Iterator<Item = Fragment<'a>>,
    mut bytes: usize,
) -> impl Iterator<Item = Fragment<'a>> {
    text.filter_map(move |fragment| {
        if bytes == 0 {
            return Some(fragment);
        }
        let rest = fragment.as_str().get(bytes..);
        bytes = bytes.saturating_sub(fragment.as_str().len());
        rest.map(Fragment::Short)
    })
}
