//! Slots and turns, as a pure state machine over a [`Book`]. One [`Step`] is one transaction.
//!
//! A task and its queue are two objects, and either may crash between any two messages. Yet a slot
//! is neither doubled nor lost:
//!
//! 1. **The queue stores a grant before it tells anyone,** and a turn starts only once it is told. So
//!    every turn that the agent has is an entry that is `Holding`, and none is granted above the cap.
//! 2. **Only the task can end an entry:** by leaving, or by saying that it has no such ticket. It
//!    never takes a ticket up again, so no late or repeated message can free a slot that is in use.
//!    There is no timeout, so a slow task cannot lose its slot either.
//! 3. **The task owes its leaving** until the queue has confirmed it (`task/seats.rs`).
//! 4. **The queue checks on its holders.** That repeats a grant which was lost, and clears an entry
//!    that no task knows of: one whose send was cut off, or a late copy of an old request. Such an
//!    entry may wait in line like any other, since it is found out the moment that it is granted.
//!
//! A step does not deliver its grants, but returns them. So agents that pull their work would need
//! another trigger for [`Step::fill`] and another way to deliver, over the same book.

mod book;
#[cfg(test)]
pub mod memory;
#[cfg(test)]
mod tests;

pub use book::{Book, Entry};

use crate::error::Result;
use crate::model::{Instant, Lane, Owner, SeatRequest, Span, Standing, Ticket, Wish};

/// Until a task has confirmed its ticket. Most turns are over sooner, and are never checked.
const CHECK_SOON: Span = Span::seconds(5);
/// After that a check only wakes a task whose own alarm was lost.
const CHECK_AGAIN: Span = Span::minutes(5);
/// A deploy wakes no object, so while anyone waits for an agent its cap is read again this often.
const LOOK_AT_CAP: Span = Span::seconds(10);
/// The most grants, and the most checks, of one step.
const BATCH: u32 = 64;

/// An agent's cap as the settings have it now. `None` lets every turn through.
pub type Caps<'a> = &'a dyn Fn(&str) -> Option<u32>;

/// What a task is to be told of its ticket. Its answer is whether it has that ticket.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Notice {
    pub entry: Entry,
    /// A grant that is news needs no confirming: the check follows, if the turn lasts that long.
    pub is_check: bool,
}

pub struct Step<'a, B> {
    book: &'a B,
    caps: Caps<'a>,
    now: Instant,
    notices: Vec<Notice>,
}

/// What is to be done for a step. The alarm belongs to its transaction.
pub struct Outcome {
    pub notices: Vec<Notice>,
    pub alarm: Option<Instant>,
}

impl<'a, B: Book> Step<'a, B> {
    pub fn new(book: &'a B, caps: Caps<'a>, now: Instant) -> Self {
        Self {
            book,
            caps,
            now,
            notices: Vec::new(),
        }
    }

    /// A ticket that is not let in is `Gone`.
    pub fn on_request(&mut self, request: &SeatRequest) -> Result<Standing> {
        let SeatRequest {
            lane, task, ticket, ..
        } = request.clone();
        let standing = match request.wish {
            Wish::Reserve => Standing::Reserved,
            Wish::Wait if self.is_clear(&lane)? => Standing::Holding,
            Wish::Wait => Standing::Waiting,
            Wish::Hold => Standing::Holding,
            Wish::Leave => {
                self.leave(ticket, &lane, task.owner)?;
                return Ok(Standing::Gone);
            }
        };
        match self.book.entry(ticket)? {
            Some(known) if known.standing >= standing => return Ok(known.standing),
            None if standing < Standing::Holding && self.is_full(request)? => {
                return Ok(Standing::Gone);
            }
            Some(_) | None => {}
        }
        let mut check_at = Some(self.now + CHECK_SOON);
        if standing == Standing::Waiting {
            self.book.join_rota(&lane, task.owner)?;
            check_at = None;
        }
        self.book.put(&Entry {
            ticket,
            lane,
            task,
            standing,
            check_at,
        })?;
        Ok(standing)
    }

    /// A task's answer to a notice.
    pub fn on_answer(&mut self, asked: &Entry, has_ticket: bool) -> Result<()> {
        if !has_ticket {
            return self.leave(asked.ticket, &asked.lane, asked.task.owner);
        }
        let Some(mut entry) = self.book.entry(asked.ticket)? else {
            return Ok(());
        };
        // The answer says nothing of a grant that was made since.
        if entry.standing != asked.standing {
            return Ok(());
        }
        entry.check_at = match entry.standing {
            Standing::Holding => Some(self.now + CHECK_AGAIN),
            _ => None,
        };
        self.book.put(&entry)
    }

    pub fn on_alarm(&mut self) -> Result<()> {
        for mut entry in self.book.next_checks(BATCH)? {
            if entry.check_at > Some(self.now) {
                break;
            }
            entry.check_at = Some(self.now + CHECK_SOON);
            self.book.put(&entry)?;
            self.notices.push(Notice {
                entry,
                is_check: true,
            });
        }
        match self.book.busy_lane()? {
            Some(lane) => self.fill(&lane),
            None => Ok(()),
        }
    }

    pub fn finish(self) -> Result<Outcome> {
        let next_check = self
            .book
            .next_checks(1)?
            .pop()
            .and_then(|entry| entry.check_at);
        let next_fill = match self.book.busy_lane()? {
            Some(lane) if self.free_slots(&lane)? > 0 => Some(self.now),
            Some(Lane::Agent(_)) => Some(self.now + LOOK_AT_CAP),
            Some(Lane::Conversation(_)) | None => None,
        };
        Ok(Outcome {
            notices: self.notices,
            alarm: next_check.into_iter().chain(next_fill).min(),
        })
    }

    fn is_full(&self, request: &SeatRequest) -> Result<bool> {
        let Some(limit) = request.max_waiting else {
            return Ok(false);
        };
        Ok(self.book.backlog(&request.lane, request.task.owner)? >= u64::from(limit))
    }

    fn leave(&mut self, ticket: Ticket, lane: &Lane, owner: Owner) -> Result<()> {
        self.book.remove(ticket)?;
        self.leave_rota_if_done(lane, owner)?;
        self.fill(lane)
    }

    fn leave_rota_if_done(&self, lane: &Lane, owner: Owner) -> Result<()> {
        if self.book.oldest_waiting(lane, owner)?.is_none() {
            self.book.leave_rota(lane, owner)?;
        }
        Ok(())
    }

    /// Gives each free slot to the next owner in turn, and there to the oldest.
    fn fill(&mut self, lane: &Lane) -> Result<()> {
        for _ in 0..self.free_slots(lane)?.min(BATCH.into()) {
            let Some(mut entry) = self.take_turn(lane)? else {
                break;
            };
            entry.standing = Standing::Holding;
            entry.check_at = Some(self.now + CHECK_SOON);
            self.book.put(&entry)?;
            self.leave_rota_if_done(lane, entry.task.owner)?;
            self.notices.push(Notice {
                entry,
                is_check: false,
            });
        }
        Ok(())
    }

    fn take_turn(&self, lane: &Lane) -> Result<Option<Entry>> {
        // Only now, so that an owner who has come since the last grant goes before the one who had it.
        let last_served = self.book.last_served()?;
        if let Some(owner) = last_served {
            self.book.move_to_back(lane, owner)?;
        }
        let Some(owner) = self.book.first_in_rota(lane)? else {
            return Ok(None);
        };
        if last_served != Some(owner) {
            self.book.set_last_served(owner)?;
        }
        self.book.oldest_waiting(lane, owner)
    }

    /// Whether a newcomer can have a slot and pass no one.
    fn is_clear(&self, lane: &Lane) -> Result<bool> {
        Ok(self.free_slots(lane)? > 0 && self.book.first_in_rota(lane)?.is_none())
    }

    fn free_slots(&self, lane: &Lane) -> Result<u64> {
        let cap = match lane {
            Lane::Conversation(_) => 1,
            Lane::Agent(agent) => (self.caps)(agent).map_or(u64::MAX, u64::from),
        };
        Ok(cap.saturating_sub(self.book.holding(lane)?))
    }
}
