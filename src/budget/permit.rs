//! One holder's permit: how it grows, and how its holder waits for room.

use super::pool::{Ask, Kind, LITTLE};
use super::{Budget, CEILING, CEILING_IF_QUIET, FREE_BYTES, Holder, MAX_SMALL_BYTES};
use crate::error::{Error, Result};
use crate::model::{Clock, Instant, Span};
use std::cell::{Cell, RefCell};
use std::rc::{Rc, Weak};

/// How long a request waits for its permit.
pub const BRIEF_WAIT: Span = Span::seconds(5);
/// How long a task's own work waits for room for a step.
pub const STEP_WAIT: Span = Span::seconds(30);
pub const LONGEST_GLANCE: Span = Span::millis(100);
const SHORTEST_GLANCE: Span = Span::millis(10);
/// A shorter wait is not worth the row that would move its task's deadline.
const NOTABLE_WAIT: Span = Span::millis(500);

/// How long to sleep before the next look, for one who has waited this long.
pub fn glance(waited: Span) -> Span {
    (waited / 4).clamp(SHORTEST_GLANCE, LONGEST_GLANCE)
}

pub struct Permit {
    budget: Rc<Budget>,
    id: u64,
    holder: Holder,
    /// Its pool and its size, unless it covers nothing.
    held: Cell<Option<(Kind, usize)>>,
    partner: RefCell<Weak<Permit>>,
}

impl Permit {
    pub(super) fn new(budget: Rc<Budget>, id: u64, holder: Holder) -> Self {
        Self {
            budget,
            id,
            holder,
            held: Cell::new(None),
            partner: RefCell::default(),
        }
    }

    pub(super) fn kind(&self) -> Option<Kind> {
        self.held.get().map(|(kind, _)| kind)
    }

    /// Another for the same holder, which covers nothing yet.
    pub fn another(&self) -> Self {
        self.budget.permit(self.holder)
    }

    /// Names another that the same request holds, and that is therefore not held against this one.
    pub fn pair_with(&self, partner: &Rc<Self>) {
        self.partner.replace(Rc::downgrade(partner));
    }

    pub fn budget(&self) -> &Budget {
        &self.budget
    }

    /// Zero if it covers nothing that counts.
    pub fn size(&self) -> usize {
        self.held.get().map_or(0, |(_, size)| size)
    }

    /// Makes it the permit for so many bytes, if that can be done at once.
    pub fn try_cover(&self, bytes: usize) -> bool {
        self.ask_for(bytes, None)
    }

    /// The same, for one who has been trying since that time, and will look again shortly.
    pub fn try_cover_since(&self, bytes: usize, since: Instant) -> bool {
        self.ask_for(bytes, Some(since))
    }

    /// The same, for bytes that cannot be refused any more.
    pub fn force(&self, bytes: usize) {
        self.hold(self.holder.permit_for(bytes));
    }

    /// Waits for the permit, or fails at the deadline.
    pub async fn cover_by(
        &self,
        bytes: usize,
        deadline: Instant,
        clock: &impl Clock,
    ) -> Result<()> {
        self.wait(deadline, clock, |since| self.try_cover_since(bytes, since))
            .await
    }

    /// Waits until there is room for a step on so many bytes, which must then be taken at once. Gives
    /// what is left of its patience.
    pub async fn wait_to_work(&self, bytes: usize, patience: Span, clock: &impl Clock) -> Span {
        if self.budget.can_work_on(bytes) {
            return patience;
        }
        let deadline = clock.now() + patience;
        let can_work = |_| self.budget.can_work_on(bytes);
        let _ = self.wait(deadline, clock, can_work).await;
        deadline - clock.now()
    }

    /// The same before a commit of so much that is `held`, with so much that it reads again. It does not
    /// wait with more than it can cover: a commit is what frees memory.
    pub async fn wait_to_commit(&self, held: impl Fn() -> usize, read: usize, clock: &impl Clock) {
        let is_over = |_| self.budget.can_work_on(held() / 2 + read) || !self.try_cover(held());
        let _ = self.wait(clock.now() + STEP_WAIT, clock, is_over).await;
    }

    /// Waits for a step as a request does.
    pub async fn wait_briefly_to_work(&self, bytes: usize, clock: &impl Clock) -> Result<()> {
        let can_work = |_| self.budget.can_work_on(bytes);
        self.wait(clock.now() + BRIEF_WAIT, clock, can_work).await
    }

    async fn wait(
        &self,
        deadline: Instant,
        clock: &impl Clock,
        is_over: impl Fn(Instant) -> bool,
    ) -> Result<()> {
        let since = (self.budget.now)();
        while !is_over(since) {
            if clock.now() >= deadline {
                return Err(Error::no_room());
            }
            self.note_wait(since);
            clock.sleep(glance((self.budget.now)() - since)).await;
        }
        Ok(())
    }

    fn note_wait(&self, since: Instant) {
        let now = (self.budget.now)();
        if let Holder::Run(task) = self.holder
            && now - since >= NOTABLE_WAIT
        {
            self.budget.waiting_runs.borrow_mut().insert(task, now);
        }
    }

    /// As a request does.
    pub async fn cover_briefly(&self, bytes: usize, clock: &impl Clock) -> Result<()> {
        self.cover_by(bytes, clock.now() + BRIEF_WAIT, clock).await
    }

    /// As a task's own work does.
    pub async fn cover(&self, bytes: usize, clock: &impl Clock) {
        let least = if self.budget.is_full() {
            FREE_BYTES + 1
        } else {
            0
        };
        let covered = self.cover_by(bytes.max(least), Instant::NEVER, clock).await;
        debug_assert!(covered.is_ok());
    }

    /// Keeps it from lapsing.
    pub fn renew(&self) {
        self.hold(self.held.get());
    }

    fn ask_for(&self, bytes: usize, since: Option<Instant>) -> bool {
        let is_lent = matches!(self.held.get(), Some((Kind::Large, ..=MAX_SMALL_BYTES)));
        match self.holder.permit_for(bytes) {
            Some((kind, size)) if size > self.size() => {
                self.take((kind, size), since) || (kind == Kind::Small && self.borrow_large(size))
            }
            Some((_, size)) if is_lent => {
                self.hold(Some((Kind::Large, size)));
                true
            }
            no_larger => {
                self.hold(no_larger);
                true
            }
        }
    }

    fn borrow_large(&self, size: usize) -> bool {
        self.has_little_of(Kind::Small)
            && self.has_little_of(Kind::Large)
            && self.take((Kind::Large, size), None)
    }

    /// Whether its owner has, besides it and its partner.
    fn has_little_of(&self, kind: Kind) -> bool {
        let besides = self.budget.pool(kind).besides(self.id, self.holder);
        besides <= LITTLE + self.partner_size(kind)
    }

    fn partner_size(&self, kind: Kind) -> usize {
        let partner = self.partner.borrow().upgrade();
        match partner.and_then(|partner| partner.held.get()) {
            Some((its_kind, size)) if its_kind == kind => size,
            Some(_) | None => 0,
        }
    }

    pub(super) fn take(&self, (kind, size): (Kind, usize), since: Option<Instant>) -> bool {
        let can_work = kind != Kind::Large || self.budget.can_work_on(size - self.size());
        if can_work && self.is_admitted(kind, size, since) {
            self.hold(Some((kind, size)));
            return true;
        }
        if let Some(since) = since {
            self.note_wait(since);
        }
        false
    }

    fn is_admitted(&self, kind: Kind, size: usize, since: Option<Instant>) -> bool {
        let (budget, now) = (&self.budget, (self.budget.now)());
        let ask = Ask {
            id: self.id,
            holder: self.holder,
            size,
            since,
            partner_size: self.partner_size(kind),
        };
        let is_quiet = size <= MAX_SMALL_BYTES && self.has_little_of(kind);
        let ceiling = if is_quiet { CEILING_IF_QUIET } else { CEILING };
        // However full it is, a quiet owner can poll and cancel.
        let has_room =
            (is_quiet && kind == Kind::Requests) || budget.make_room(size - self.size(), ceiling);
        // The pool is not borrowed while a spare is dropped, since that gives its permit back.
        loop {
            if budget.pool(kind).admits(ask, has_room, now) {
                return true;
            }
            if !budget.drop_oldest_spare(|its_kind| its_kind == kind) {
                break;
            }
        }
        // The tasks that overdraw the two pools must not wait for each other.
        let passes = kind == Kind::Small
            && budget.pool(Kind::Large).is_overdrawn_by(self.holder)
            && budget.pool(kind).is_within_twice_capacity();
        passes || budget.pool(kind).wait_for_overdraft(ask, now)
    }

    fn hold(&self, wanted: Option<(Kind, usize)>) {
        if let Some((kind, _)) = self.held.replace(wanted)
            && wanted.is_none_or(|(new_kind, _)| new_kind != kind)
        {
            self.budget.pool(kind).remove(self.id);
        }
        if let Some((kind, size)) = wanted {
            let now = (self.budget.now)();
            self.budget.pool(kind).put(self.id, self.holder, size, now);
        }
    }
}

impl Drop for Permit {
    fn drop(&mut self) {
        self.hold(None);
    }
}
