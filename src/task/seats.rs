//! A turn's places in line: behind its conversation's earlier turns, and for one of its agent's slots.
//!
//! What a queue must be told is read off the seats, as every effect is, so a crash cannot lose it.
//! A turn takes its conversation's line before its agent's, so no two turns can wait for each other.
//! `queue/mod.rs` has the argument for the cap.

use super::change::Draft;
use super::retry::Retry;
use super::{Head, Phase};
use crate::error::Result;
use crate::model::time::MINUTE;
use crate::model::{
    Event, Instant, Lane, Line, Message, Span, Standing, State, Status, Ticket, Wish,
};
use serde::{Deserialize, Serialize};
use std::rc::Rc;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Seat {
    pub line: Line,
    pub ticket: Ticket,
    pub standing: Standing,
    /// Set until the queue knows of this standing.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    owed: Option<Retry>,
}

impl Seat {
    /// As a queue has confirmed it.
    pub fn new(line: Line, ticket: Ticket, standing: Standing) -> Self {
        Self {
            line,
            ticket,
            standing,
            owed: None,
        }
    }

    fn is_held_up(&self) -> bool {
        self.standing < Standing::Holding
    }

    fn change(&mut self, standing: Standing, now: Instant) {
        self.standing = standing;
        self.owed = Some(Retry::at(now));
    }
}

impl Head {
    pub fn lane(&self, line: Line) -> Lane {
        match line {
            Line::Conversation => Lane::Conversation(self.agent_context()),
            Line::Agent => Lane::Agent(self.agent.clone()),
        }
    }

    pub fn seat(&self, ticket: Ticket) -> Option<&Seat> {
        self.seats.iter().find(|seat| seat.ticket == ticket)
    }

    /// Whether the present turn has a place in this line.
    pub fn is_in(&self, line: Line) -> bool {
        self.seats
            .iter()
            .any(|seat| seat.line == line && seat.standing != Standing::Gone)
    }

    pub(super) fn is_let_through(&self) -> bool {
        !self.seats.iter().any(Seat::is_held_up)
    }

    pub(super) fn is_waiting_in_line(&self) -> bool {
        matches!(self.phase, Phase::InLine(_))
    }

    /// What the queues have yet to be told, and from when.
    pub(super) fn owed_wishes(&self) -> Vec<(Seat, Wish, Instant)> {
        // The agent has the turn until it is told to stop. One that cannot be told keeps no one waiting.
        if self.cancel_owed.is_some_and(|retry| retry.failures == 0) {
            return Vec::new();
        }
        let mut wishes = Vec::new();
        for seat in &self.seats {
            let Some(retry) = seat.owed else { continue };
            let wish = if seat.standing == Standing::Gone {
                Wish::Leave
            } else {
                Wish::Wait
            };
            wishes.push((*seat, wish, retry.due));
        }
        wishes
    }
}

impl Draft<'_> {
    /// A cap may have been set since the turn was accepted.
    pub fn take_missing_seat(&mut self) {
        if self.policy().cap.is_none() || self.head.is_in(Line::Agent) {
            return;
        }
        let ticket = Ticket(self.head.nonce.0.derive("ticket", self.head.seq.into()));
        self.head
            .seats
            .push(Seat::new(Line::Agent, ticket, Standing::Reserved));
    }

    /// Waits in the first line that has not let the turn through, if there is one.
    pub fn wait_in_line(&mut self) -> Result<()> {
        let Some(seat) = self.head.seats.iter_mut().find(|seat| seat.is_held_up()) else {
            return Ok(());
        };
        if seat.standing == Standing::Reserved {
            seat.change(Standing::Waiting, self.now);
        }
        let line = seat.line;
        if self.head.phase == Phase::InLine(line) {
            return Ok(());
        }
        if !self.head.is_waiting_in_line() {
            self.set_deadline(self.policy().queue_timeout);
            // However long it waits, it writes nothing.
            self.head.turn.look_every = Span::ZERO;
        }
        self.head.phase = Phase::InLine(line);
        self.say_what_it_waits_for(line)
    }

    fn say_what_it_waits_for(&mut self, line: Line) -> Result<()> {
        let note = match line {
            Line::Conversation => "Waiting for an earlier message in this conversation.",
            Line::Agent => "Waiting for a slot: the agent is doing all that it can at once.",
        };
        self.head.turn.held_up = false;
        self.say_while_submitted(note)
    }

    pub fn say_while_submitted(&mut self, note: &str) -> Result<()> {
        self.record_own(Event::Status(Status {
            message: Some(Rc::new(Message::from_agent(note))),
            ..Status::new(State::Submitted, self.stamp())
        }))
    }

    /// A queue's word on a ticket. It may come late, or twice.
    pub fn on_standing(&mut self, ticket: Ticket, standing: Standing) -> Result<()> {
        let Some(seat) = self
            .head
            .seats
            .iter_mut()
            .find(|seat| seat.ticket == ticket)
        else {
            return Ok(());
        };
        if standing < seat.standing {
            return Ok(());
        }
        seat.standing = standing;
        seat.owed = None;
        if standing == Standing::Gone {
            self.head.seats.retain(|seat| seat.ticket != ticket);
            return Ok(());
        }
        if !self.head.is_waiting_in_line() {
            return Ok(());
        }
        if !self.head.is_let_through() {
            return self.wait_in_line();
        }
        self.set_deadline(self.policy().deadline);
        self.head.phase = Phase::Queued { until: self.now };
        Ok(())
    }

    pub fn on_queue_unreached(&mut self, ticket: Ticket) {
        for seat in &mut self.head.seats {
            if seat.ticket == ticket
                && let Some(retry) = seat.owed
            {
                seat.owed = Some(retry.failed(self.head.nonce, MINUTE, self.now));
            }
        }
    }

    /// Every change ends with this, so no way of ending a turn can keep a slot.
    pub fn leave_lines_if_at_rest(&mut self) {
        if !self.head.state.is_at_rest() {
            return;
        }
        for seat in &mut self.head.seats {
            if seat.standing != Standing::Gone {
                seat.change(Standing::Gone, self.now);
            }
        }
    }
}
