//! The isolate's memory, which all owners' requests and objects share.
//!
//! **The bound is measured,** by the allocator's count. Memory grows in two ways:
//!
//! - **Input comes in by a door:** a request's body, a task's log, an agent's reply, or a call to an
//!   object. There it takes a [`Permit`], for the next power of two. The doors shut at 46 MiB, and
//!   for a quiet owner's small work at 60.
//! - **A step** decodes or commits what is in hand. It is synchronous, so there is one at a time, and a
//!   task's limits keep it to about 32 MiB. It first waits until what it may take stays under 72.
//!
//! A stream that keeps its task is given an event only once its permit covers that too.
//! Output adds little, since what is large is written as it is read. What can be read again makes way.
//!
//! **The pools share the room out.** An owner who has over 256 KiB of one, besides what this very
//! request has, gets more only if that leaves its reserve free, and a third as much as they hold. So a
//! quiet owner finds room beside busy ones, and where other quiet ones have used up the small pool, in the large.
//!
//! | Pool | MiB | Has the permits |
//! |---|--:|---|
//! | Requests | 12 | For each request, however short. Until its token is known to be good, it is a stranger's |
//! | Open | 24 | For what stays open: a held request, a stream, an upload, a run or a delivery |
//! | Small | 9 | Of over 16 KiB and up to 2 MiB, which larger work therefore never takes |
//! | Large | 20 | Of more. The largest is 16 MiB, whatever it covers |
//! | Calls | 9 | For a call that an object reads. Its sender may be in this isolate, and hold all the rest |
//!
//! **Waits end.** A request waits a few seconds, and is then refused. A task's own work waits for a permit,
//! oldest first, and in the end may overdraw its pool and pass a shut door, as one holder at a time can.
//! It waits 30 s for a step, and then takes it: the room may be held by others who wait.
//!
//! This is plain data. A request cannot wake another, so those that wait look again and again. Work
//! that the runtime cuts off drops nothing, so a permit lapses unless it is used.

mod memories;
mod pool;
#[cfg(test)]
mod tests;

pub use memories::Memory;
pub use pool::{FREE_BYTES, Holder, MAX_SMALL_BYTES};

use crate::error::{Error, Result};
use crate::model::time::SECOND;
use crate::model::{Clock, Instant, Span, TaskAddress};
use hashlink::LinkedHashMap;
use memories::Memories;
use pool::{Ask, Kind, LARGEST_PERMIT, LITTLE, Pool};
use std::any::Any;
use std::cell::{Cell, RefCell, RefMut};
use std::collections::HashMap;
use std::rc::{Rc, Weak};

/// How long a request waits for its permit.
pub const BRIEF_WAIT: Span = Span::seconds(5);
/// How long a task's own work waits for room for a step.
pub const STEP_WAIT: Span = Span::seconds(30);
pub const LONGEST_GLANCE: Span = Span::millis(100);
const SHORTEST_GLANCE: Span = Span::millis(10);
/// A shorter wait is not worth the row that would move its task's deadline.
const NOTABLE_WAIT: Span = Span::millis(500);

/// The most that may be allocated once a permit has been filled.
const CEILING: usize = 46 * 1024 * 1024;
/// The same for a small one, of an owner who holds little.
const CEILING_IF_QUIET: usize = 60 * 1024 * 1024;
/// The same in the middle of a step.
const WORKING_CEILING: usize = 72 * 1024 * 1024;

/// How long to sleep before the next look, for one who has waited this long.
pub fn glance(waited: Span) -> Span {
    (waited / 4).clamp(SHORTEST_GLANCE, LONGEST_GLANCE)
}

pub struct Budget {
    now: Box<dyn Fn() -> Instant>,
    /// How many bytes are in use, as the allocator counts them.
    allocated: Box<dyn Fn() -> usize>,
    last_id: Cell<u64>,
    requests: RefCell<Pool>,
    open: RefCell<Pool>,
    small: RefCell<Pool>,
    large: RefCell<Pool>,
    calls: RefCell<Pool>,
    /// What holds a permit, and is kept only until something else needs that. Oldest first.
    spares: RefCell<LinkedHashMap<TaskAddress, Spare>>,
    memories: RefCell<Memories>,
    /// The runs that wait for a permit, and when each last looked.
    waiting_runs: RefCell<HashMap<TaskAddress, Instant>>,
}

/// What is kept, after the permit that it holds.
type Spare = (Weak<Permit>, Rc<dyn Any>);

pub struct Permit {
    budget: Rc<Budget>,
    id: u64,
    holder: Holder,
    /// Its pool and its size, unless it covers nothing.
    held: Cell<Option<(Kind, usize)>>,
    partner: RefCell<Weak<Permit>>,
}

impl Budget {
    pub fn new(
        now: impl Fn() -> Instant + 'static,
        allocated: impl Fn() -> usize + 'static,
    ) -> Rc<Self> {
        Rc::new(Self {
            now: Box::new(now),
            allocated: Box::new(allocated),
            last_id: Cell::new(0),
            requests: Pool::new(Kind::Requests).into(),
            open: Pool::new(Kind::Open).into(),
            small: Pool::new(Kind::Small).into(),
            large: Pool::new(Kind::Large).into(),
            calls: Pool::new(Kind::Calls).into(),
            spares: RefCell::default(),
            memories: RefCell::default(),
            waiting_runs: RefCell::default(),
        })
    }

    /// One that covers nothing yet.
    pub fn permit(self: &Rc<Self>, holder: Holder) -> Permit {
        self.last_id.update(|id| id + 1);
        Permit {
            budget: self.clone(),
            id: self.last_id.get(),
            holder,
            held: Cell::new(None),
            partner: RefCell::default(),
        }
    }

    /// For something that stays open, and takes about this much meanwhile. It does not wait.
    pub fn open(self: &Rc<Self>, holder: Holder, bytes: usize) -> Result<Permit> {
        self.at_once(holder, (Kind::Open, bytes))
    }

    /// The same, for a request in progress.
    pub fn enter(self: &Rc<Self>, holder: Holder, bytes: usize) -> Result<Permit> {
        self.at_once(holder, (Kind::Requests, bytes))
    }

    fn at_once(self: &Rc<Self>, holder: Holder, wanted: (Kind, usize)) -> Result<Permit> {
        let permit = self.permit(holder);
        if !permit.take(wanted, None) {
            return Err(Error::no_room());
        }
        Ok(permit)
    }

    pub fn memories(&self) -> RefMut<'_, Memories> {
        self.memories.borrow_mut()
    }

    /// `permit` is the one that `kept` holds.
    pub fn keep_spare(&self, task: TaskAddress, kept: Rc<dyn Any>, permit: &Rc<Permit>) {
        let spare = (Rc::downgrade(permit), kept);
        self.spares.borrow_mut().insert(task, spare);
    }

    pub fn drop_spare(&self, task: TaskAddress) {
        self.spares.borrow_mut().remove(&task);
    }

    /// Whether this task's run has been waiting for a permit, which is not to count toward its deadline.
    pub fn holds_up(&self, task: TaskAddress) -> bool {
        let mut waiting = self.waiting_runs.borrow_mut();
        let Some(looked_at) = waiting.get(&task) else {
            return false;
        };
        let is_waiting = (self.now)() < *looked_at + SECOND;
        if !is_waiting {
            waiting.remove(&task);
        }
        is_waiting
    }

    fn pool(&self, kind: Kind) -> RefMut<'_, Pool> {
        match kind {
            Kind::Requests => self.requests.borrow_mut(),
            Kind::Open => self.open.borrow_mut(),
            Kind::Small => self.small.borrow_mut(),
            Kind::Large => self.large.borrow_mut(),
            Kind::Calls => self.calls.borrow_mut(),
        }
    }

    pub fn allocated(&self) -> usize {
        (self.allocated)()
    }

    /// Whether nothing more may come in.
    pub fn is_full(&self) -> bool {
        !self.make_room(0, CEILING_IF_QUIET)
    }

    /// Whether a step could be taken now that decodes, stores or writes out so many bytes.
    fn can_work_on(&self, bytes: usize) -> bool {
        bytes <= FREE_BYTES || self.make_room(2 * bytes.min(LARGEST_PERMIT), WORKING_CEILING)
    }

    /// Drops what can be read again, until so much more stays under the ceiling.
    fn make_room(&self, bytes: usize, ceiling: usize) -> bool {
        let excess = || (self.allocated() + bytes).saturating_sub(ceiling);
        while excess() > 0 {
            if !self.drop_oldest_spare(|_| true) && !self.memories().forget(excess()) {
                return false;
            }
        }
        true
    }

    /// Returns whether there was one in such a pool.
    fn drop_oldest_spare(&self, is_in_the_way: impl Fn(Kind) -> bool) -> bool {
        let mut spares = self.spares.borrow_mut();
        let oldest = spares.iter().find(|(_, (permit, _))| {
            // One that a reply is still being sent from would free nothing.
            let is_idle = permit.strong_count() == 1;
            let held = permit.upgrade().and_then(|permit| permit.held.get());
            is_idle && held.is_some_and(|(kind, _)| is_in_the_way(kind))
        });
        let Some((&task, _)) = oldest else {
            return false;
        };
        spares.remove(&task);
        true
    }
}

impl Permit {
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

    fn take(&self, (kind, size): (Kind, usize), since: Option<Instant>) -> bool {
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
