//! Slots and turns, as a pure state machine over a [`Store`]. One [`Step`] is one transaction.
//!
//! A task and its queue are two objects, and either may crash between any two messages. Yet a slot
//! is neither doubled nor lost:
//!
//! 1. **The queue stores a grant before it tells anyone,** and a turn starts only once it is told. So
//!    every turn that the agent has is an entry that is `Holding`, and none is granted above the cap.
//! 2. **Only the task can give a slot back:** by leaving, by beginning its ticket's next round, or by
//!    saying that it has no such ticket. It never goes back to an earlier round or takes a ticket up
//!    again, so no late or repeated message can free a slot that is in use.
//!    There is no timeout, so a slow task cannot lose its slot either.
//! 3. **The task owes its leaving** until the queue has confirmed it (`task/tickets.rs`).
//! 4. **The queue checks on its holders.** That repeats a grant which was lost, and clears an entry
//!    that no task knows of: one whose send was cut off, or a late copy of an old request. Such an
//!    entry may wait like any other, since it is found out the moment that it is granted.
//!
//! `refusals.rs` has the rules for a turn that the agent will not take.
//!
//! An agent with runners has a cap of zero here, so nothing is granted unasked. [`Step::on_take`] grants
//! in the same order, and the runner's edge tells the task. If that is lost, the check repeats it.

#[cfg(test)]
pub mod memory;
mod refusals;
mod store;
#[cfg(test)]
mod tests;

pub use refusals::{Backoff, Throttle};
pub use store::{Entry, Store};

use crate::error::Result;
use crate::model::time::DAY;
use crate::model::{
    Claim, Instant, Owner, QueueAction, QueueId, QueueRequest, Span, Take, TicketId, TicketState,
};

/// Until a task has confirmed its ticket. Most turns are over sooner, and are never checked.
const CHECK_SOON: Span = Span::seconds(5);
/// The same for a conversation's turn that need not wait. It has its grant in the reply, and only that
/// conversation is held up if the send is cut off. A model's answer is seldom still running by then.
const CHECK_LATER: Span = Span::seconds(30);
/// After that a check only wakes a task whose own alarm was lost.
const CHECK_AGAIN: Span = Span::minutes(5);
/// A task that holds its conversation while it waits for a slot is woken by its agent's queue.
const CHECK_SLEEPER: Span = DAY;
/// A deploy wakes no object, so while anyone waits for an agent its cap is read again this often.
const LOOK_AT_CAP: Span = Span::seconds(10);
/// The most grants, and the most checks, of one step.
const BATCH: u32 = 64;

/// An agent's cap as the settings have it now. `None` lets every turn through.
pub type Caps<'a> = &'a dyn Fn(&str) -> Option<u32>;

/// A task's answer to a notice.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Answer {
    HasNoSuchTicket,
    HasTicket,
    /// It has the ticket, and sleeps until it is given a slot.
    WaitsForSlot,
}

/// What a task is to be told of its ticket.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Notice {
    pub entry: Entry,
    /// A grant that is news needs no confirming: the check follows, if the turn lasts that long.
    pub is_check: bool,
}

pub struct Step<'a, S> {
    store: &'a S,
    caps: Caps<'a>,
    now: Instant,
    notices: Vec<Notice>,
}

/// What is to be done for a step. The alarm belongs to its transaction.
pub struct Outcome {
    pub notices: Vec<Notice>,
    pub alarm: Option<Instant>,
}

impl<'a, S: Store> Step<'a, S> {
    pub fn new(store: &'a S, caps: Caps<'a>, now: Instant) -> Self {
        Self {
            store,
            caps,
            now,
            notices: Vec::new(),
        }
    }

    /// A ticket that is not let in is `Gone`.
    pub fn on_request(&mut self, request: &QueueRequest) -> Result<TicketState> {
        let QueueRequest {
            queue,
            task,
            ticket,
            round,
            ..
        } = request.clone();
        let state = match request.action {
            QueueAction::Reserve => TicketState::Reserved,
            QueueAction::Wait if self.is_clear(&queue, task.owner)? => TicketState::Holding,
            QueueAction::Wait | QueueAction::Retry(_) => TicketState::Waiting,
            QueueAction::Hold => TicketState::Holding,
            QueueAction::Leave => {
                self.leave(ticket)?;
                return Ok(TicketState::Gone);
            }
        };
        let known = self.store.entry(ticket)?;
        match &known {
            Some(known) if (known.round, known.state) >= (round, state) => return Ok(known.state),
            None if state < TicketState::Holding && self.is_full(request)? => {
                return Ok(TicketState::Gone);
            }
            Some(_) | None => {}
        }
        let check_after = match (&queue, state) {
            (_, TicketState::Waiting) => None,
            (QueueId::Conversation(_), TicketState::Holding) => Some(CHECK_LATER),
            _ => Some(CHECK_SOON),
        };
        let entry = Entry {
            ticket,
            queue,
            task,
            state,
            check_at: check_after.map(|span| self.now + span),
            round,
            backoff: None,
            early_tries: known.as_ref().map_or(0, |known| known.early_tries),
            taken: known.as_ref().and_then(|known| known.taken.clone()),
        };
        if let QueueAction::Retry(refusal) = request.action {
            self.on_refusal(entry, refusal)?;
            return Ok(state);
        }
        self.store.put(&entry)?;
        if state == TicketState::Waiting || known.is_some() {
            self.update_owner(&entry.queue, task.owner)?;
        }
        Ok(state)
    }

    pub fn on_take(&mut self, take: &Take) -> Result<Option<Claim>> {
        let queue = QueueId::Agent(take.agent.clone());
        if let Some(cap) = take.cap
            && self.store.holding(&queue)? >= u64::from(cap)
        {
            return Ok(None);
        }
        let Some(mut entry) = self.next_in(&queue)? else {
            return Ok(None);
        };
        entry.taken = Some((take.runner.clone(), self.now));
        self.store_grant(&mut entry)?;
        Ok(Some(Claim {
            task: entry.task,
            ticket: entry.ticket,
            round: entry.round,
            runner: take.runner.clone(),
        }))
    }

    pub fn on_answer(&mut self, asked: &Entry, answer: Answer) -> Result<()> {
        if answer == Answer::HasNoSuchTicket {
            return self.leave(asked.ticket);
        }
        let Some(mut entry) = self.store.entry(asked.ticket)? else {
            return Ok(());
        };
        // The answer says nothing of a grant that was made since.
        if (entry.round, entry.state) != (asked.round, asked.state) {
            return Ok(());
        }
        let is_conversation = matches!(entry.queue, QueueId::Conversation(_));
        entry.check_at = match entry.state {
            TicketState::Holding if is_conversation && answer == Answer::WaitsForSlot => {
                Some(self.now + CHECK_SLEEPER)
            }
            TicketState::Holding => Some(self.now + CHECK_AGAIN),
            _ => None,
        };
        self.store.put(&entry)
    }

    pub fn on_alarm(&mut self) -> Result<()> {
        for mut entry in self.store.next_checks(BATCH)? {
            if entry.check_at > Some(self.now) {
                break;
            }
            entry.check_at = Some(self.now + CHECK_SOON);
            self.store.put(&entry)?;
            self.notices.push(Notice {
                entry,
                is_check: true,
            });
        }
        match self.store.busy_queue()? {
            Some(queue) => self.fill(&queue),
            None => Ok(()),
        }
    }

    pub fn finish(self) -> Result<Outcome> {
        let next_check = self
            .store
            .next_checks(1)?
            .pop()
            .and_then(|entry| entry.check_at);
        let next_fill = match self.store.busy_queue()? {
            Some(queue) => self.next_fill(&queue)?,
            None => None,
        };
        Ok(Outcome {
            notices: self.notices,
            alarm: next_check.into_iter().chain(next_fill).min(),
        })
    }

    fn next_fill(&self, queue: &QueueId) -> Result<Option<Instant>> {
        let mut wanted_at = self.store.throttle()?.paused_until.max(self.now);
        if self.store.next_owner(queue)?.is_none() {
            let next_retry = self.store.next_retry()?.and_then(|entry| entry.retry_at());
            wanted_at = wanted_at.max(next_retry.unwrap_or(self.now + LOOK_AT_CAP));
        }
        if wanted_at > self.now || self.free_slots(queue)? > 0 {
            return Ok(Some(wanted_at));
        }
        if self.store.holding(queue)? < self.cap(queue) {
            return Ok(self.store.throttle()?.next_step(self.now));
        }
        Ok(matches!(queue, QueueId::Agent(_)).then_some(self.now + LOOK_AT_CAP))
    }

    fn is_full(&self, request: &QueueRequest) -> Result<bool> {
        let Some(limit) = request.max_waiting else {
            return Ok(false);
        };
        Ok(self.store.backlog(&request.queue, request.task.owner)? >= u64::from(limit))
    }

    fn leave(&mut self, ticket: TicketId) -> Result<()> {
        let Some(entry) = self.store.entry(ticket)? else {
            return Ok(());
        };
        self.store.remove(ticket)?;
        if entry.state == TicketState::Holding {
            self.on_finished(&entry.queue)?;
        }
        self.update_owner(&entry.queue, entry.task.owner)?;
        self.fill(&entry.queue)
    }

    /// An owner takes part in the round robin for as long as they have a turn that may start.
    fn update_owner(&self, queue: &QueueId, owner: Owner) -> Result<()> {
        if self.store.oldest_waiting(queue, owner)?.is_none() || self.is_held_back(queue, owner)? {
            return self.store.remove_owner(queue, owner);
        }
        self.store.add_owner(queue, owner)
    }

    fn fill(&mut self, queue: &QueueId) -> Result<()> {
        for _ in 0..self.free_slots(queue)?.min(BATCH.into()) {
            let Some(entry) = self.next_in(queue)? else {
                break;
            };
            self.grant(entry)?;
        }
        Ok(())
    }

    /// The oldest of the next owner in turn. Failing that, a refused turn whose time has come.
    fn next_in(&self, queue: &QueueId) -> Result<Option<Entry>> {
        match self.take_turn(queue)? {
            Some(entry) => Ok(Some(entry)),
            None => self.due_retry(),
        }
    }

    fn grant(&mut self, mut entry: Entry) -> Result<()> {
        self.store_grant(&mut entry)?;
        self.notices.push(Notice {
            entry,
            is_check: false,
        });
        Ok(())
    }

    fn store_grant(&self, entry: &mut Entry) -> Result<()> {
        entry.on_grant(self.now);
        entry.state = TicketState::Holding;
        entry.check_at = Some(self.now + CHECK_SOON);
        self.store.put(entry)?;
        self.update_owner(&entry.queue, entry.task.owner)
    }

    fn take_turn(&self, queue: &QueueId) -> Result<Option<Entry>> {
        if self.is_paused()? {
            return Ok(None);
        }
        // Only now, so that an owner who has come since the last grant goes before the one who had it.
        let last_served = self.store.last_served()?;
        if let Some(owner) = last_served {
            self.store.move_to_back(queue, owner)?;
        }
        let Some(owner) = self.store.next_owner(queue)? else {
            return Ok(None);
        };
        if last_served != Some(owner) {
            self.store.set_last_served(owner)?;
        }
        self.store.oldest_waiting(queue, owner)
    }

    /// Whether a newcomer can have a slot and pass no one.
    fn is_clear(&self, queue: &QueueId, owner: Owner) -> Result<bool> {
        Ok(self.free_slots(queue)? > 0
            && self.store.next_owner(queue)?.is_none()
            && self.store.refused_of(owner)? == 0
            && !self.is_paused()?)
    }

    fn is_paused(&self) -> Result<bool> {
        Ok(self.now < self.store.throttle()?.paused_until)
    }

    fn free_slots(&self, queue: &QueueId) -> Result<u64> {
        let slots = self.cap(queue).min(self.store.throttle()?.slots(self.now));
        Ok(slots.saturating_sub(self.store.holding(queue)?))
    }

    fn cap(&self, queue: &QueueId) -> u64 {
        match queue {
            QueueId::Conversation(_) => 1,
            QueueId::Agent(agent) => (self.caps)(agent).map_or(u64::MAX, u64::from),
        }
    }
}
