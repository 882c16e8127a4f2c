//! The platform around one object: its instance, its clock and its alarm.

use super::executor::Side;
use super::world::World;
use crate::error::{Kind, Result};
use crate::model::{Instant, Span};
use event_listener::Event;
use futures_util::future::select;
use std::any::Any;
use std::cell::{Cell, RefCell};
use std::pin::pin;
use std::rc::Rc;

const ALARM_RETRIES: u32 = 6;

#[derive(Default)]
pub struct Node {
    number: usize,
    instance: RefCell<Option<Rc<dyn Any>>>,
    is_doomed: Cell<bool>,
    /// Counts crashes and storage faults, each of which can excuse a turn's being run again.
    pub troubles: Cell<u32>,
    /// The instance's clock stands still at the first of these times, until the second.
    freeze: Cell<(Instant, Instant)>,
    alarm: Cell<Option<Instant>>,
    /// Counts the times that the alarm was set or cleared.
    alarm_writes: Cell<u64>,
    alarm_moved: Event,
    /// The platform dropped the alarm, which only a request can notice.
    pub has_lost_alarm: Cell<bool>,
}

impl Node {
    pub fn new(number: usize) -> Self {
        Self {
            number,
            ..Self::default()
        }
    }

    pub fn now(&self, world: &World) -> Instant {
        let (from, until) = self.freeze.get();
        if world.now() < until {
            from
        } else {
            world.now()
        }
    }

    pub fn freeze(&self, world: &World, span: Span) {
        self.freeze.set((self.now(world), world.now() + span));
    }

    /// The running instance, or a new one.
    pub fn instance<T: 'static>(&self, make: impl FnOnce() -> T) -> Rc<T> {
        let mut instance = self.instance.borrow_mut();
        if instance.is_none() {
            self.freeze.take();
        }
        instance
            .get_or_insert_with(|| Rc::new(make()))
            .clone()
            .downcast()
            .unwrap()
    }

    /// The instance crashes once the present step is over.
    pub fn doom(&self) {
        self.is_doomed.set(true);
    }

    pub fn crash_if_doomed(&self, world: &World) {
        if !self.is_doomed.take() {
            return;
        }
        world.trace(|| format!("object {} crashes", self.number));
        self.troubles.update(|count| count + 1);
        world
            .executor
            .drop_all(|side| side == Side::Object(self.number));
        self.instance.take();
    }

    pub fn check_disk(&self, world: &World) -> Result<()> {
        if !world.fails() {
            return Ok(());
        }
        self.troubles.update(|count| count + 1);
        Err(Kind::Storage.because("disk fault"))
    }

    pub fn spawn(&self, world: &World, work: impl Future<Output = ()> + 'static) {
        world.executor.spawn(Side::Object(self.number), work);
    }

    /// Runs `work` inside the object. `None` if it crashed first.
    pub async fn run<T: 'static>(
        &self,
        world: &World,
        work: impl Future<Output = T> + 'static,
    ) -> Option<T> {
        let result = Rc::new(Cell::new(None));
        let over = Event::new();
        let listener = over.listen();
        let slot = result.clone();
        let ends = scopeguard::guard(over, |over| _ = over.notify(1));
        self.spawn(world, async move {
            let _ends = ends;
            slot.set(Some(work.await));
        });
        listener.await;
        result.take()
    }

    pub fn alarm(&self) -> Option<Instant> {
        self.alarm.get()
    }

    pub fn set_alarm(&self, world: &World, at: Option<Instant>) {
        assert!(
            at.is_none_or(|at| at > self.now(world)),
            "an alarm for now or earlier can be lost"
        );
        self.alarm_writes.update(|count| count + 1);
        self.move_alarm(at);
    }

    /// As the platform may, with no word to the object.
    pub fn move_alarm(&self, at: Option<Instant>) {
        self.alarm.set(at);
        self.alarm_moved.notify(usize::MAX);
    }

    /// Alarms as the platform documents them: late, at least once, never two at a time, and
    /// retried only so often.
    pub async fn ring_alarms<F>(self: Rc<Self>, world: Rc<World>, handler: impl Fn() -> F)
    where
        F: Future<Output = Result<()>> + 'static,
    {
        let mut failures = 0;
        loop {
            self.alarm_is_due(&world).await;
            world
                .pause(if world.fails() { 0..5000 } else { 0..5 })
                .await;
            // A new event moves the clock on.
            self.freeze.take();
            if !world.is_calm.get() && world.storm.get() > 0 {
                world.storm.update(|count| count - 1);
                let node = self.clone();
                world.spawn(async move |world| {
                    world.pause(0..3).await;
                    node.doom();
                });
            }
            let writes = self.alarm_writes.get();
            let succeeded = matches!(self.run(&world, handler()).await, Some(Ok(())));
            if self.alarm_writes.get() != writes {
                failures = 0;
            } else if succeeded || failures == ALARM_RETRIES {
                failures = 0;
                self.alarm.set(None);
            } else {
                failures += 1;
                self.alarm
                    .set(Some(world.now() + Span::millis(20 << failures)));
            }
        }
    }

    async fn alarm_is_due(&self, world: &World) {
        loop {
            let moved = self.alarm_moved.listen();
            match self.alarm.get() {
                None => moved.await,
                Some(at) if at <= world.now() => return,
                Some(at) => drop(select(moved, pin!(world.executor.sleep(at - world.now()))).await),
            }
        }
    }
}
