//! Read leases: promises to edges that the task will not change for a moment.

use super::Host;
use crate::model::{Instant, Span};
use crate::protocol::MAX_LEASE;
use crate::task::Head;
use event_listener::Event;
use std::cell::Cell;

/// Covers clocks that run at slightly different rates, or disagree while the object's also lags.
const MARGIN: Span = Span::millis(50);

pub struct Leases {
    born: Instant,
    until: Cell<Instant>,
    /// Whether the instance before this one has been allowed for.
    inherited: Cell<bool>,
    changes_waiting: Cell<u32>,
    passed: Event,
}

impl Leases {
    pub fn new(born: Instant) -> Self {
        Self {
            born,
            until: Cell::new(Instant::EPOCH),
            inherited: Cell::new(false),
            changes_waiting: Cell::new(0),
            passed: Event::new(),
        }
    }

    /// Call this straight after [`Self::changes_pass`], with no await between.
    pub fn grant(&self, head: &Head, span: Span, now: Instant) {
        self.inherit(head);
        self.extend(now + span);
    }

    /// The instance before this one may have granted a lease in its last moment.
    fn inherit(&self, head: &Head) {
        if !self.inherited.replace(true) && self.born < head.leasing_until {
            self.extend(self.born + MAX_LEASE);
        }
    }

    fn extend(&self, until: Instant) {
        self.until.set(self.until.get().max(until + MARGIN));
    }

    /// A grant while a change waits could hold that change back for ever.
    pub async fn changes_pass(&self) {
        while self.changes_waiting.get() > 0 {
            self.passed.listen().await;
        }
    }

    /// Returns when no lease is out. Commit straight afterwards, with no await between.
    pub async fn run_out(&self, host: &impl Host, head: &Head) {
        if head.state.has_ended() {
            return;
        }
        self.inherit(head);
        self.changes_waiting.update(|count| count + 1);
        let _passed = scopeguard::guard((), |()| {
            self.changes_waiting.update(|count| count - 1);
            self.passed.notify(usize::MAX);
        });
        while host.now() < self.until.get() {
            host.sleep(self.until.get() - host.now()).await;
        }
    }
}
