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
mod permit;
mod pool;
#[cfg(test)]
mod tests;

pub use memories::Memory;
pub use permit::{BRIEF_WAIT, LONGEST_GLANCE, Permit, STEP_WAIT, glance};
pub use pool::{FREE_BYTES, Holder, MAX_SMALL_BYTES};

use crate::error::{Error, Result};
use crate::model::time::SECOND;
use crate::model::{Instant, TaskAddress};
use hashlink::LinkedHashMap;
use memories::Memories;
use pool::{Kind, LARGEST_PERMIT, Pool};
use std::any::Any;
use std::cell::{Cell, RefCell, RefMut};
use std::collections::HashMap;
use std::rc::{Rc, Weak};

/// The most that may be allocated once a permit has been filled.
const CEILING: usize = 46 * 1024 * 1024;
/// The same for a small one, of an owner who holds little.
const CEILING_IF_QUIET: usize = 60 * 1024 * 1024;
/// The same in the middle of a step.
const WORKING_CEILING: usize = 72 * 1024 * 1024;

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
        Permit::new(self.clone(), self.last_id.get(), holder)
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
            let kind = permit.upgrade().and_then(|permit| permit.kind());
            is_idle && kind.is_some_and(&is_in_the_way)
        });
        let Some((&task, _)) = oldest else {
            return false;
        };
        spares.remove(&task);
        true
    }
}
