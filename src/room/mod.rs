//! The isolate's memory, which all owners' requests and objects share.
//!
//! Whatever holds more than a few kilobytes across an `await` first takes a [`Claim`] for them. What
//! is needed only between two `await`s is not counted: one thing runs at a time, so there is room
//! for the largest of those beside the pools.
//!
//! - **A request** waits a few seconds for its claim, and is then refused.
//! - **An accepted task's own work** waits as long as it takes. It may hold a claim while it waits
//!   for a larger one, so several could block each other. One task at a time may therefore overdraw.
//!   The time that a run loses so is noted with its place, and the driver adds it to the deadline.
//! - **A call to an agent or a webhook** also needs a place. Without one it is tried again later.
//! - **What an object remembers** of its task needs no claim, since it can be made to forget.
//! - **A call to an object** comes from a request that holds a claim until it is answered, and may
//!   be in this same isolate. So such calls have a pool of their own.
//!
//! This is plain data. A request cannot wake another, so those that wait look again and again.

mod books;
mod memories;
mod places;
#[cfg(test)]
mod tests;

pub use books::Purpose;
pub use memories::Memory;
pub use places::run_of;

use crate::error::{Error, Result};
use crate::json::Keeper;
use crate::model::{Clock, Instant, Span, TaskAddress};
use books::{Ask, Books, ClaimId, Lack};
use hashlink::LinkedHashMap;
use memories::Memories;
use places::Places;
use std::any::Any;
use std::cell::{RefCell, RefMut};
use std::rc::Rc;

/// Up to this much needs no claim. The connection's own claim covers it.
pub const UNCOUNTED_BYTES: usize = 16 * 1024;
/// Besides the largest. Spares lie all over the wasm's memory, which with more of them would have to
/// grow for each long text.
const MAX_SPARE_BYTES: usize = 8 * 1024 * 1024;
/// How long a request waits for room.
pub const BRIEF_WAIT: Span = Span::seconds(5);
pub const LONGEST_GLANCE: Span = Span::millis(100);
const SHORTEST_GLANCE: Span = Span::millis(10);

/// How long to sleep before the next look, for one who has waited this long.
pub fn glance(waited: Span) -> Span {
    (waited / 4).clamp(SHORTEST_GLANCE, LONGEST_GLANCE)
}

pub struct Room {
    now: Box<dyn Fn() -> Instant>,
    books: RefCell<Books>,
    runs: RefCell<Places>,
    deliveries: RefCell<Places>,
    memories: RefCell<Memories>,
    /// What holds a claim, and is kept only until something else needs the room. Oldest first.
    spares: RefCell<LinkedHashMap<TaskAddress, Spare>>,
}

struct Spare {
    _kept: Rc<dyn Any>,
    bytes: usize,
}

/// Dropping it gives the room back.
pub struct Claim {
    room: Rc<Room>,
    id: ClaimId,
    purpose: Purpose,
}

impl Room {
    pub fn new(now: impl Fn() -> Instant + 'static) -> Rc<Self> {
        Rc::new(Self {
            now: Box::new(now),
            books: RefCell::default(),
            runs: RefCell::new(Places::for_runs()),
            deliveries: RefCell::new(Places::for_deliveries()),
            memories: RefCell::default(),
            spares: RefCell::default(),
        })
    }

    /// A claim that has no room yet.
    pub fn claim(self: &Rc<Self>, purpose: Purpose) -> Claim {
        Claim {
            room: self.clone(),
            id: self.books.borrow_mut().new_id(),
            purpose,
        }
    }

    pub fn runs(&self) -> RefMut<'_, Places> {
        self.runs.borrow_mut()
    }

    pub fn deliveries(&self) -> RefMut<'_, Places> {
        self.deliveries.borrow_mut()
    }

    pub fn memories(&self) -> RefMut<'_, Memories> {
        self.memories.borrow_mut()
    }

    pub fn keep_spare(&self, task: TaskAddress, kept: Rc<dyn Any>, bytes: usize) {
        let mut spares = self.spares.borrow_mut();
        spares.insert(task, Spare { _kept: kept, bytes });
        loop {
            let sizes = spares.values().map(|spare| spare.bytes);
            let largest = sizes.clone().max().unwrap_or(0);
            if sizes.sum::<usize>() - largest <= MAX_SPARE_BYTES {
                return;
            }
            spares.pop_front();
        }
    }

    pub fn drop_spare(&self, task: TaskAddress) {
        self.spares.borrow_mut().remove(&task);
    }

    fn grants(&self, ask: Ask) -> bool {
        let now = (self.now)();
        if self.books.borrow().is_due_for_sweep(now) {
            self.spares.borrow_mut().clear();
            self.books.borrow_mut().sweep(now);
        }
        loop {
            let Err(lack) = self.books.borrow_mut().resize(ask, now) else {
                return true;
            };
            if !self.shed(lack) {
                return self.books.borrow_mut().overdraw(ask, now);
            }
        }
    }

    /// Drops the oldest spare whose room could help. Returns whether there was one.
    fn shed(&self, lack: Lack) -> bool {
        let mut spares = self.spares.borrow_mut();
        let oldest = match lack {
            Lack::InPool => spares.keys().next(),
            Lack::InShareOf(owner) => spares.keys().find(|task| task.owner == owner),
            Lack::OfAnotherKind => None,
        };
        let Some(&task) = oldest else {
            return false;
        };
        spares.remove(&task);
        true
    }
}

impl Claim {
    /// Another claim for the same purpose.
    pub fn sibling(&self) -> Self {
        self.room.claim(self.purpose)
    }

    /// Makes this a claim for so many bytes, if that can be done at once.
    pub fn try_resize(&self, bytes: usize) -> bool {
        self.room.grants(self.ask(bytes))
    }

    /// The same, for one who has been trying since that time and will try again shortly. It keeps
    /// a place in line.
    pub fn try_resize_since(&self, bytes: usize, since: Instant) -> bool {
        self.room.grants(Ask {
            since: Some(since),
            ..self.ask(bytes)
        })
    }

    /// For what is in memory already.
    pub fn resize(&self, bytes: usize) {
        self.room.books.borrow_mut().record(self.ask(bytes));
    }

    pub fn bytes(&self) -> usize {
        self.room.books.borrow().bytes_of(self.id)
    }

    /// Waits for the room, or fails at the deadline.
    pub async fn wait_until(
        &self,
        bytes: usize,
        deadline: Instant,
        clock: &impl Clock,
    ) -> Result<()> {
        self.wait_for(self.ask(bytes), deadline, clock, drop).await
    }

    async fn wait_for(
        &self,
        mut ask: Ask,
        deadline: Instant,
        clock: &impl Clock,
        on_pause: impl Fn(Span),
    ) -> Result<()> {
        if ask.bytes == 0 {
            self.resize(0);
            return Ok(());
        }
        let began = clock.now();
        ask.since = Some((self.room.now)());
        while !self.room.grants(ask) {
            let now = clock.now();
            if now >= deadline {
                return Err(Error::no_room());
            }
            clock.sleep(glance(now - began)).await;
            on_pause(clock.now() - now);
        }
        Ok(())
    }

    /// As a request does.
    pub async fn wait_briefly(&self, bytes: usize, clock: &impl Clock) -> Result<()> {
        self.wait_until(bytes, clock.now() + BRIEF_WAIT, clock)
            .await
    }

    /// As a run does.
    pub async fn wait(&self, bytes: usize, clock: &impl Clock) {
        self.wait_in_run(self.ask(bytes), clock).await;
    }

    /// The same, for a run that holds other room already, or has an agent waiting.
    pub async fn wait_for_more(&self, bytes: usize, clock: &impl Clock) {
        let ask = Ask {
            is_under_way: true,
            ..self.ask(bytes)
        };
        self.wait_in_run(ask, clock).await;
    }

    async fn wait_in_run(&self, ask: Ask, clock: &impl Clock) {
        let note_lost_time = |span| {
            if let Some(task) = self.purpose.task() {
                self.room.runs().on_lost_time(run_of(task), span);
            }
        };
        let waited = self
            .wait_for(ask, Instant::NEVER, clock, note_lost_time)
            .await;
        debug_assert!(waited.is_ok());
    }

    fn ask(&self, bytes: usize) -> Ask {
        let is_uncounted =
            bytes <= UNCOUNTED_BYTES && !matches!(self.purpose, Purpose::Connection(_));
        Ask {
            id: self.id,
            purpose: self.purpose,
            bytes: if is_uncounted { 0 } else { bytes },
            since: None,
            is_under_way: false,
        }
    }
}

impl Keeper for Claim {
    fn on_progress(&self) {
        self.room.books.borrow_mut().touch(self.id);
    }
}

impl std::fmt::Debug for Claim {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("Claim")
    }
}

impl Drop for Claim {
    fn drop(&mut self) {
        self.room.books.borrow_mut().close(self.id, self.purpose);
    }
}
