//! What becomes of a turn that the agent refuses.
//!
//! A queue cannot tell whether the agent is down, is full, or will never take that message. So these
//! rules are right for all three:
//!
//! 1. **A refused turn lends its slot to other owners** until its time to retry. For its own owner it
//!    still counts against the cap. So a bad message holds up nobody else, and in an outage an owner
//!    costs the agent no more calls than the cap's worth of turns would make.
//! 2. **A slot that a finished turn frees goes to the turn that was refused first,** even early, and
//!    with a head start. That is when a full agent has room, so no later turn takes its place. If it
//!    is refused even then, another owner's has the chance. It has two such tries before its time.
//! 3. **Once two owners have been refused, and no turn has finished since, the queue is throttled** to
//!    the turns that the agent holds. It adds one slot after a second, and doubles that each second. So
//!    an outage costs about a call a second however many owners wait, no herd meets the agent on its
//!    return, and one owner alone can throttle nobody.

use super::{Entry, Step, Store};
use crate::error::Result;
use crate::model::time::SECOND;
use crate::model::{Instant, Owner, QueueId, Refusal, Span, TicketState};
use serde::{Deserialize, Serialize};

const EARLY_TRIES: u32 = 2;
const HEAD_START: Span = Span::millis(500);

/// When a refused turn is to have a slot again.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Backoff {
    pub retry_at: Instant,
    /// From then on, it has a slot that a finished turn frees.
    pub early_at: Instant,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Throttle {
    /// Since a turn last finished.
    refused: Refused,
    /// How many turns the agent held, and when.
    limit: Option<(u64, Instant)>,
    /// Until then, no turn has its first grant.
    pub(super) paused_until: Instant,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Refused {
    #[default]
    Nobody,
    One(Owner),
    Several,
}

impl Throttle {
    pub(super) fn slots(self, now: Instant) -> u64 {
        let Some((held, since)) = self.limit else {
            return u64::MAX;
        };
        let seconds = (now - since).as_millis() / SECOND.as_millis();
        held + (1 << seconds.min(32)) - 1
    }

    /// When it next has more slots.
    pub(super) fn next_step(self, now: Instant) -> Option<Instant> {
        let (_, since) = self.limit?;
        let seconds = (now - since).as_millis() / SECOND.as_millis();
        Some(since + (seconds + 1) * SECOND)
    }
}

impl<S: Store> Step<'_, S> {
    pub(super) fn on_refusal(&mut self, mut entry: Entry, refusal: Refusal) -> Result<()> {
        let retry_at = self.now + refusal.least_wait + refusal.backoff;
        let mut early_at = retry_at;
        if entry.early_tries < EARLY_TRIES {
            early_at = self.now + refusal.least_wait;
        }
        if entry.round == 1 {
            // Its age counts from now, so refused turns keep the order that the round robin gave them.
            self.store.remove(entry.ticket)?;
        }
        entry.state = TicketState::Waiting;
        entry.check_at = None;
        entry.backoff = Some(Backoff { retry_at, early_at });
        self.store.put(&entry)?;

        let owner = entry.task.owner;
        let mut throttle = self.store.throttle()?;
        let passes_chance_on = entry.round > 1 && throttle.refused == Refused::Nobody;
        throttle.paused_until = Instant::EPOCH;
        if throttle.refused == Refused::Nobody || throttle.refused == Refused::One(owner) {
            throttle.refused = Refused::One(owner);
        } else {
            throttle.refused = Refused::Several;
            throttle.limit = Some((self.store.holding(&entry.queue)?, self.now));
        }
        self.store.set_throttle(throttle)?;
        self.update_owner(&entry.queue, owner)?;
        if passes_chance_on {
            self.grant_early(&entry.queue, Some(owner))?;
        }
        self.fill(&entry.queue)
    }

    pub(super) fn on_finished(&mut self, queue: &QueueId) -> Result<()> {
        let throttle = self.store.throttle()?;
        if throttle.refused != Refused::Nobody {
            self.store.set_throttle(Throttle {
                refused: Refused::Nobody,
                ..throttle
            })?;
        }
        self.grant_early(queue, None)
    }

    fn grant_early(&mut self, queue: &QueueId, except: Option<Owner>) -> Result<()> {
        if let Some(entry) = self.store.oldest_refused(self.now, except)?
            && self.free_slots(queue)? > 0
        {
            self.store.set_throttle(Throttle {
                paused_until: self.now + HEAD_START,
                ..self.store.throttle()?
            })?;
            self.grant(entry)?;
        }
        Ok(())
    }

    /// Whether the slots that this owner holds and has lent leave none for a further turn.
    pub(super) fn is_held_back(&self, queue: &QueueId, owner: Owner) -> Result<bool> {
        let lent = self.store.refused_of(owner)?;
        Ok(lent > 0 && lent + self.store.holding_of(owner)? >= self.cap(queue))
    }

    /// The refused turn whose time has come.
    pub(super) fn due_retry(&self) -> Result<Option<Entry>> {
        let next = self.store.next_retry()?;
        Ok(next.filter(|entry| entry.retry_at() <= Some(self.now)))
    }
}

impl Entry {
    pub fn retry_at(&self) -> Option<Instant> {
        self.backoff.map(|backoff| backoff.retry_at)
    }

    /// Ends its backoff, if it has one.
    pub(super) fn on_grant(&mut self, now: Instant) {
        match self.backoff.take() {
            Some(backoff) if now < backoff.retry_at => self.early_tries += 1,
            Some(_) | None => self.early_tries = 0,
        }
    }
}
