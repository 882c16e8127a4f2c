//! Read leases: promises to edges that the task will not change for a moment.
//!
//! A poll must never show less than someone else has already seen, yet a hot task cannot have every
//! poll come to its object. So an edge that sees many polls (`service/copies.rs`) asks for a lease,
//! and answers from its copy until that runs out. It is safe because of four rules.
//!
//! 1. **The edge counts from before the grant.** It starts the lease at the moment that it *sent*
//!    the call (`service/sources.rs`), and the object at a later one. So the edge stops first, and
//!    their clocks need only run at the same rate.
//! 2. **A change waits.** Whatever callers could notice is committed only under a [`Quiet`], which
//!    can be had only once every lease has run out. While one is held or wanted, no lease is granted,
//!    so polls cannot starve a change.
//! 3. **A restart waits too.** Leases are not stored, but the head says until when any may be
//!    granted. An instance that is born before that time allows for the longest possible one.
//! 4. **A lagging clock is corrected.** An object's clock stands still while it has a timer overdue,
//!    and then jumps. A lease counted from it would end too soon, so it is counted from the later of
//!    that clock and the edge's.

use crate::model::{Clock, Instant, Span};
use crate::protocol::MAX_LEASE;
use crate::task::Head;
use event_listener::Event;
use std::cell::Cell;

/// Covers clocks that run at slightly different rates, or disagree while the object's also lags.
const MARGIN: Span = Span::millis(50);
/// Bounds how long an edge whose clock is ahead can hold a change back.
const MAX_CLOCK_LAG: Span = Span::seconds(5);
/// One row written allows leases for this long.
const SPELL: Span = Span::minutes(2);

pub struct Leases {
    born: Instant,
    until: Cell<Instant>,
    /// Whether the instance before this one has been allowed for.
    has_inherited: Cell<bool>,
    /// How many [`Quiet`]s are held or wanted.
    changes: Cell<u32>,
    change_passed: Event,
}

/// While this lives no lease is out, and none is granted.
pub struct Quiet<'a>(&'a Leases);

impl Drop for Quiet<'_> {
    fn drop(&mut self) {
        self.0.changes.update(|count| count - 1);
        self.0.change_passed.notify(usize::MAX);
    }
}

/// When a call arrived, for counting a lease: by rule 4.
pub fn arrival(own_time: Instant, edges_time: Instant) -> Instant {
    edges_time.clamp(own_time, own_time + MAX_CLOCK_LAG)
}

impl Leases {
    pub fn new(born: Instant) -> Self {
        Self {
            born,
            until: Cell::new(Instant::EPOCH),
            has_inherited: Cell::new(false),
            changes: Cell::new(0),
            change_passed: Event::new(),
        }
    }

    /// The time that the head must allow leases until, if that has to be stored before one is granted.
    pub fn spell_to_store(&self, head: &Head, now: Instant) -> Option<Instant> {
        // After the new spell, the head no longer says whether the instance before this one had any.
        self.inherit(head);
        // Half a spell of slack allows for the next instance's clock being ahead of this one's.
        if head.leasing_until >= now + SPELL / 2 {
            return None;
        }
        Some(now + SPELL)
    }

    /// Refuses, and returns false, while a change waits.
    pub fn grant(&self, until: Instant) -> bool {
        if self.is_held_back() {
            return false;
        }
        self.extend(until);
        true
    }

    fn is_held_back(&self) -> bool {
        self.changes.get() > 0
    }

    /// Returns when no change waits.
    pub async fn let_changes_pass(&self) {
        while self.is_held_back() {
            self.change_passed.listen().await;
        }
    }

    pub async fn quiet(&self, clock: &impl Clock, head: &Head) -> Quiet<'_> {
        self.changes.update(|count| count + 1);
        let quiet = Quiet(self);
        // An ended task refuses every change, so there is nothing to wait for.
        if head.state.has_ended() {
            return quiet;
        }
        self.inherit(head);
        while clock.now() < self.until.get() {
            clock.sleep(self.until.get() - clock.now()).await;
        }
        quiet
    }

    /// The instance before this one may have granted a lease in its last moment.
    fn inherit(&self, head: &Head) {
        if !self.has_inherited.replace(true) && self.born < head.leasing_until {
            self.extend(self.born + MAX_LEASE);
        }
    }

    fn extend(&self, until: Instant) {
        self.until.set(self.until.get().max(until + MARGIN));
    }
}
