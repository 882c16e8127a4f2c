//! A task's object: the real driver, over storage that can fail, and receivers and an index that
//! can be slow, broken or repetitive.

use super::node::Node;
use super::world::World;
use super::{agent, queue};
use crate::budget::Budget;
use crate::dialect::rest;
use crate::driver::tests::Disk;
use crate::driver::{Assignment, Document, Driver, HeadRow, Host, Post, Storage, Write};
use crate::error::Result;
use crate::json::{self, Out, Rope};
use crate::model::{
    Clock, Digest, Fault, Instant, Outcome, Owner, QueueRequest, Secrets, Span, Task, TaskAddress,
    TicketState,
};
use crate::protocol::{Found, IndexCall, retrying};
use crate::task::{Head, Rules};
use std::cell::RefCell;
use std::rc::Rc;

pub struct TaskNode {
    pub address: TaskAddress,
    pub node: Rc<Node>,
    pub disk: RefCell<Disk>,
}

impl TaskNode {
    pub fn start(world: &Rc<World>, address: TaskAddress) -> Rc<Self> {
        let task = Rc::new(Self {
            address,
            node: world.new_node(),
            disk: RefCell::default(),
        });
        let ringing = task.clone();
        world.spawn(async move |world| {
            let handler = || {
                let driver = ringing.driver(&world);
                async move { driver.on_alarm().await }
            };
            ringing
                .node
                .clone()
                .ring_alarms(world.clone(), handler)
                .await;
        });
        task
    }

    pub fn driver(self: &Rc<Self>, world: &Rc<World>) -> Rc<Driver<SimulatedHost>> {
        self.node.instance(|| {
            Driver::new(SimulatedHost {
                world: world.clone(),
                task: self.clone(),
            })
        })
    }
}

pub struct SimulatedHost {
    world: Rc<World>,
    task: Rc<TaskNode>,
}

impl SimulatedHost {
    /// The other side may act on a request and still fail to say so.
    async fn request(&self, act: impl FnOnce(&World)) -> Result<(), String> {
        let world = &self.world;
        world
            .pause(if world.misbehaves(10) {
                0..10_000
            } else {
                0..50
            })
            .await;
        if world.misbehaves(15) {
            return Err("refused".into());
        }
        act(world);
        world.pause(0..50).await;
        if world.misbehaves(10) {
            Err("reply lost".into())
        } else {
            Ok(())
        }
    }
}

#[derive(serde::Deserialize)]
struct Record {
    task: Head,
}

impl Storage for SimulatedHost {
    fn head_row(&self) -> Result<Option<HeadRow>> {
        Ok(self.task.disk.borrow().head_row.clone())
    }

    fn page(&self, offset: u64, limit: usize) -> Result<Option<(u64, Vec<u8>)>> {
        self.task.disk.page(offset, limit)
    }

    fn last_steps_record(&self) -> Result<Option<String>> {
        self.task.disk.last_steps_record()
    }

    fn steps(&self, start: u64) -> Result<Option<Vec<u8>>> {
        self.task.disk.steps(start)
    }

    fn spent_keys(&self) -> Result<Vec<u8>> {
        self.task.disk.spent_keys()
    }

    fn touch(&self) -> Result<()> {
        Ok(())
    }

    fn write(&self, write: &Write<'_>) -> Result<()> {
        let node = &self.task.node;
        node.check_disk(&self.world)?;
        let with_step = write.steps.last().and_then(|row| row.record);
        let record = write
            .head_row
            .map(|row| row.record.as_str())
            .or(with_step)
            .unwrap();
        self.world.trace(|| record.to_owned());
        self.task.disk.write(write)?;
        if write.alarm.is_some() {
            node.set_alarm(&self.world, write.alarm);
        }
        let has_alarm = node.alarm().is_some() || node.has_lost_alarm.get();
        let head = json::load::<Record>(record.as_bytes())?.task;
        let world = &self.world;
        world
            .load
            .borrow_mut()
            .on_commit(&head, world.policy.get(), world.now());
        world
            .history
            .borrow_mut()
            .on_commit(head, self.task.disk.borrow().log(), has_alarm);
        Ok(())
    }

    fn set_alarm(&self, at: Option<Instant>) -> Result<()> {
        self.task.node.check_disk(&self.world)?;
        self.task.node.set_alarm(&self.world, at);
        Ok(())
    }

    fn wipe(&self) -> Result<()> {
        self.set_alarm(None)?;
        self.task.disk.take();
        self.world.history.borrow().on_wipe(self.task.address.id);
        Ok(())
    }
}

impl Clock for SimulatedHost {
    fn now(&self) -> Instant {
        self.task.node.now(&self.world)
    }

    async fn sleep(&self, span: Span) {
        self.world.executor.sleep(span).await;
    }
}

impl Host for SimulatedHost {
    fn random(&self) -> Result<Digest> {
        Ok(self.world.digest())
    }

    fn budget(&self) -> Rc<Budget> {
        self.world.budget.clone()
    }

    fn wait_for_piece(&self) -> Span {
        Span::millis(self.world.pick(0..10))
    }

    fn rules(&self, _agent: &str) -> Result<Rules> {
        self.world.rules()
    }

    fn secrets(&self, _agent: &str) -> Secrets {
        Secrets::default()
    }

    fn public_url(&self) -> Option<String> {
        None
    }

    fn log(&self, line: Out<'_>) {
        self.world.trace(|| line.into_string());
    }

    fn rest_task(&self, task: &Rc<Task>) -> Rope {
        Rope::showing(task, rest::encode::task)
    }

    async fn ask_queue(&self, request: QueueRequest) -> Result<TicketState> {
        retrying(self, async || queue::ask_queue(&self.world, &request).await).await
    }

    async fn run_agent(&self, assignment: Assignment<'_>) -> Outcome {
        agent::run(&self.world, &self.task.node, assignment).await
    }

    async fn make_document(
        &self,
        _wanted: Document<'_>,
        assignment: Assignment<'_>,
    ) -> Result<Rope, Fault> {
        Ok(json::save(&assignment.head)?)
    }

    async fn cancel_at_agent(&self, head: &Head) -> Result<(), String> {
        self.request(|world| world.history.borrow_mut().of(head.id).agent_was_told = true)
            .await
    }

    async fn post(&self, post: Post) -> Result<(), String> {
        self.request(|world| {
            world
                .history
                .borrow_mut()
                .of(self.task.address.id)
                .on_delivery(post)
        })
        .await
    }

    async fn index(&self, _owner: Owner, call: IndexCall) -> Result<Found> {
        self.request(|world| drop(world.index.answer(&call)))
            .await
            .map_err(|cause| crate::error::Kind::Unavailable.because(cause))?;
        Ok(Found::default())
    }
}
