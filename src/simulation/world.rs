//! The platform around one object: its disk, its alarm, the network, and their faults.

use super::checks::{self, History};
use super::executor::{Executor, Side};
use super::host::SimulatedHost;
use crate::driver::{Driver, HeadRow};
use crate::model::time::{HOUR, SECOND};
use crate::model::{Instant, Span};
use crate::protocol::{TaskCall, TaskReply};
use crate::task::tests::START;
use crate::task::{Policy, Rules};
use event_listener::Event;
use futures_util::future::select;
use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::ops::Range;
use std::pin::pin;
use std::rc::Rc;

const ALARM_RETRIES: u32 = 6;

#[derive(Default)]
pub struct Disk {
    pub head_row: Option<HeadRow>,
    pub pages: BTreeMap<u64, Vec<u8>>,
    pub alarm: Option<Instant>,
    /// Counts the times that the alarm was set or cleared.
    pub alarm_writes: u64,
}

impl Disk {
    pub fn log(&self) -> Vec<u8> {
        self.pages
            .values()
            .chain(self.head_row.iter().map(|head_row| &head_row.tail))
            .flatten()
            .copied()
            .collect()
    }
}

pub struct World {
    pub executor: Executor,
    pub disk: RefCell<Disk>,
    pub history: RefCell<History>,
    pub rules: Cell<Rules>,
    /// No more faults, and no more callers.
    pub calm: Cell<bool>,
    pub bad_settings: Cell<bool>,
    pub agent_hangs: Cell<bool>,
    /// Until then the agent cannot be reached. Unlike the other faults, this outlasts the calm.
    pub away_until: Cell<Instant>,
    /// Until then the agent is not in the settings.
    pub gone_until: Cell<Instant>,
    /// The platform dropped the alarm, which only a request can notice.
    pub alarm_lost: Cell<bool>,
    pub alarm_moved: Event,
    /// How often this seed's disk and network fail, in percent.
    fault_rate: u64,
    /// How many of the next alarm handlers are cut off.
    storm: Cell<u32>,
    crash_wanted: Cell<bool>,
    random: RefCell<fastrand::Rng>,
    object: RefCell<Option<Rc<Driver<SimulatedHost>>>>,
    traced: bool,
}

impl World {
    pub fn new(seed: u64, traced: bool) -> Rc<Self> {
        let mut random = fastrand::Rng::with_seed(seed);
        let deadline = random.choice([3, 30, 600, 86_400]).unwrap() * SECOND;
        let policy = Policy {
            deadline,
            input_timeout: 20 * SECOND,
            attempts: random.u32(1..6),
            takes_cancels: true,
        };
        let world = Rc::new(Self {
            executor: Executor::default(),
            disk: RefCell::default(),
            history: RefCell::default(),
            rules: Cell::new(Rules {
                policy: Some(policy),
                retention: random.bool().then_some(100 * SECOND),
            }),
            calm: Cell::new(false),
            bad_settings: Cell::new(false),
            agent_hangs: Cell::new(false),
            away_until: Cell::new(Instant::EPOCH),
            gone_until: Cell::new(Instant::EPOCH),
            alarm_lost: Cell::new(false),
            alarm_moved: Event::new(),
            fault_rate: random.choice([0, 2, 10]).unwrap(),
            storm: Cell::new(0),
            crash_wanted: Cell::new(false),
            random: RefCell::new(random),
            object: RefCell::default(),
            traced,
        });
        world.executor.now.set(START);
        world.spawn(async |world| world.ring_alarms().await);
        world
    }

    pub fn now(&self) -> Instant {
        self.executor.now.get()
    }

    pub fn pick(&self, range: Range<u64>) -> u64 {
        self.random.borrow_mut().u64(range)
    }

    pub fn chance(&self, percent: u64) -> bool {
        self.pick(0..100) < percent
    }

    pub fn misbehaves(&self, percent: u64) -> bool {
        !self.calm.get() && self.chance(percent)
    }

    pub fn fails(&self) -> bool {
        self.misbehaves(self.fault_rate)
    }

    pub async fn pause(&self, range: Range<u64>) {
        self.executor.sleep(Span::millis(self.pick(range))).await;
    }

    pub fn spawn(self: &Rc<Self>, work: impl AsyncFnOnce(Rc<Self>) + 'static) {
        self.executor.spawn(Side::Outside, work(self.clone()));
    }

    pub fn trace(&self, line: impl FnOnce() -> String) {
        if self.traced {
            println!("{:>9} {}", (self.now() - START).as_millis(), line());
        }
    }

    pub fn run_for(&self, span: Span) {
        let (until, mut steps) = (self.now() + span, 0..2_000_000);
        while self
            .executor
            .step(|ready| self.pick(0..ready as u64) as usize, until)
        {
            assert!(steps.next().is_some(), "the task never comes to rest");
            // Any step may be an instance's last.
            if self.crash_wanted.take() || self.fails() && self.chance(2) {
                self.crash();
            }
            checks::after_a_step(self);
        }
    }

    pub fn crash(&self) {
        self.trace(|| "crash".into());
        self.history.borrow_mut().excuses += 1;
        self.executor.drop_all(Side::Object);
        self.object.take();
    }

    pub fn calm_down(&self) {
        self.calm.set(true);
        self.bad_settings.set(false);
    }

    /// The work and the driver refer to the world that holds them.
    pub fn dissolve(&self) {
        self.crash();
        self.executor.drop_all(Side::Outside);
    }

    /// Runs `work` inside the object. `None` if it crashed first.
    pub async fn inside<T: 'static>(
        self: &Rc<Self>,
        work: impl AsyncFnOnce(Rc<Driver<SimulatedHost>>) -> T + 'static,
    ) -> Option<T> {
        let driver = self
            .object
            .borrow_mut()
            .get_or_insert_with(|| Rc::new(Driver::new(SimulatedHost(self.clone()))))
            .clone();
        let (result, over) = (Rc::new(Cell::new(None)), Event::new());
        let (listener, slot) = (over.listen(), result.clone());
        let ends = scopeguard::guard(over, |over| _ = over.notify(1));
        self.executor.spawn(Side::Object, async move {
            let _ends = ends;
            slot.set(Some(work(driver).await));
        });
        listener.await;
        result.take()
    }

    /// A call over the network. `None` if no reply came, though the call may have been carried out.
    pub async fn call(self: &Rc<Self>, call: TaskCall) -> Option<TaskReply> {
        self.pause(0..40).await;
        let reply = self.inside(async |driver| driver.call(call).await).await;
        self.pause(0..40).await;
        reply.filter(|_| !self.fails())
    }

    /// Alarms as the platform documents them: late, at least once, never two at a time, and
    /// retried only so often.
    async fn ring_alarms(self: Rc<Self>) {
        let mut failures = 0;
        loop {
            let (moved, alarm) = (self.alarm_moved.listen(), self.disk.borrow().alarm);
            match alarm.map(|at| (at - self.now()).as_millis()) {
                None => moved.await,
                Some(left @ 1..) => {
                    drop(select(moved, pin!(self.executor.sleep(Span::millis(left)))).await)
                }
                Some(0) => {
                    self.pause(if self.fails() { 0..5_000 } else { 0..5 }).await;
                    let writes = self.disk.borrow().alarm_writes;
                    if !self.calm.get()
                        && self.storm.replace(self.storm.get().saturating_sub(1)) > 0
                    {
                        self.spawn(async |world| {
                            world.pause(0..3).await;
                            world.crash_wanted.set(true);
                        });
                    }
                    let succeeded = matches!(
                        self.inside(async |driver| driver.on_alarm().await).await,
                        Some(Ok(()))
                    );
                    let mut disk = self.disk.borrow_mut();
                    failures = if succeeded || disk.alarm_writes != writes {
                        0
                    } else {
                        failures + 1
                    };
                    if disk.alarm_writes == writes {
                        disk.alarm = (1..=ALARM_RETRIES)
                            .contains(&failures)
                            .then(|| self.now() + Span::millis(20 << failures));
                    }
                }
            }
        }
    }

    pub fn start_faults(self: &Rc<Self>) {
        let storm = if self.chance(20) {
            self.pick(1..12) as u32
        } else {
            0
        };
        self.storm.set(storm);
        self.spawn(async |world| {
            while !world.calm.get() {
                world.pause(0..6_000).await;
                match world.pick(0..12) {
                    _ if world.calm.get() => {}
                    0..=2 => world.crash_wanted.set(true),
                    3 => world.spoil_settings().await,
                    4 => world.lose_alarm(),
                    // An alarm that comes again, or early.
                    5 => drop(world.disk.borrow_mut().alarm.insert(world.now())),
                    6 if world.chance(30) => world.away_until.set(world.now() + world.outage()),
                    7 if world.chance(30) => {
                        world.gone_until.set(world.now() + world.outage());
                        world.crash_wanted.set(true);
                    }
                    _ => {}
                }
                world.alarm_moved.notify(usize::MAX);
            }
        });
    }

    fn outage(&self) -> Span {
        let longest = if self.chance(85) {
            20 * SECOND
        } else {
            30 * HOUR
        };
        Span::millis(self.pick(0..longest.as_millis()))
    }

    pub fn agent_is_gone(&self) -> bool {
        self.now() < self.gone_until.get()
    }

    pub fn agent_is_away(&self) -> bool {
        self.now() < self.away_until.get() || self.agent_is_gone()
    }

    /// Settings change only by a deploy, which resets the object.
    async fn spoil_settings(&self) {
        for bad in [true, false] {
            self.bad_settings.set(bad);
            self.crash_wanted.set(true);
            self.pause(1..3_000).await;
        }
    }

    /// Nothing can find a lost alarm but a request, so one is promised.
    fn lose_alarm(self: &Rc<Self>) {
        self.alarm_lost.set(true);
        self.disk.borrow_mut().alarm = None;
        self.spawn(async |world| {
            world.executor.sleep(3600 * SECOND).await;
            world.call(TaskCall::Read(Default::default())).await;
        });
    }
}
