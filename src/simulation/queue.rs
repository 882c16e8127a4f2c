//! A queue's object: the real dispatcher, over storage that can fail and calls that come late or twice.

use super::network;
use super::node::Node;
use super::world::World;
use crate::dispatcher::{Dispatcher, QueueHost};
use crate::error::{Kind, Result};
use crate::json::Out;
use crate::model::{Clock, Instant, Owner, QueueId, QueueRequest, Span, TaskAddress, TicketState};
use crate::protocol::framing::ReplyReader;
use crate::protocol::{Failure, QueueCall, QueueReply, Summary, TaskCall};
use crate::queue::Entry;
use crate::queue::memory::MemoryStore;
use std::cell::RefCell;
use std::collections::BTreeMap;
use std::rc::Rc;

pub struct QueueNode {
    pub node: Rc<Node>,
    pub store: MemoryStore,
    /// For each owner who waits, the others who have had a slot since.
    overtakers: RefCell<BTreeMap<Owner, Vec<Owner>>>,
}

impl QueueNode {
    pub fn start(world: &Rc<World>) -> Rc<Self> {
        let queue = Rc::new(Self {
            node: world.new_node(),
            store: MemoryStore::default(),
            overtakers: RefCell::default(),
        });
        let ringing = queue.clone();
        world.spawn(async move |world| {
            let handler = || {
                let dispatcher = ringing.dispatcher(&world);
                async move { dispatcher.on_alarm().await }
            };
            ringing
                .node
                .clone()
                .ring_alarms(world.clone(), handler)
                .await;
        });
        queue
    }

    fn dispatcher(self: &Rc<Self>, world: &Rc<World>) -> Rc<Dispatcher<SimulatedHost>> {
        self.node.instance(|| {
            Dispatcher::new(SimulatedHost {
                world: world.clone(),
                queue: self.clone(),
            })
        })
    }

    /// Nobody is passed twice by one other owner, nor at all by a younger turn of their own. Refused
    /// turns have other rules, which `neighbours.rs` checks.
    fn check_turns(&self, before: &[Entry]) {
        let after = self.store.entries.borrow();
        let is_granted = |entry: &&Entry| {
            entry.state == TicketState::Holding
                && entry.round == 0
                && !before
                    .iter()
                    .any(|was| was.ticket == entry.ticket && was.state == TicketState::Holding)
        };
        let granted: Vec<Owner> = after
            .iter()
            .filter(is_granted)
            .map(|entry| entry.task.owner)
            .collect();
        // A job that is taken again uses its owner's turn too.
        let has_had_later_round = |owner| {
            let is_taken_again = |entry: &Entry| {
                entry.round > 0 && entry.state == TicketState::Holding && !before.contains(entry)
            };
            after
                .iter()
                .any(|entry| entry.task.owner == owner && is_taken_again(entry))
        };
        let mut overtakers = self.overtakers.take();
        for (place, waiter) in after.iter().enumerate() {
            if waiter.state != TicketState::Waiting || waiter.round > 0 {
                continue;
            }
            let owner = waiter.task.owner;
            let has_lent = |entry: &Entry| entry.task.owner == owner && entry.backoff.is_some();
            let mut younger = after[place..].iter().filter(is_granted);
            assert!(
                !younger.any(|entry| entry.task.owner == owner && entry.queue == waiter.queue),
                "a younger turn went first"
            );
            let mut passed_by = overtakers.remove(&owner).unwrap_or_default();
            if granted.contains(&owner)
                || has_had_later_round(owner)
                || before.iter().chain(&*after).any(has_lent)
            {
                passed_by.clear();
            } else {
                for other in &granted {
                    assert!(!passed_by.contains(other), "an owner's turn was skipped");
                    passed_by.push(*other);
                }
            }
            self.overtakers
                .borrow_mut()
                .entry(owner)
                .or_insert(passed_by);
        }
    }
}

/// One try of a task's call.
pub async fn ask_queue(world: &Rc<World>, request: &QueueRequest) -> Result<TicketState, Failure> {
    match call_queue(world, &QueueCall::Ticket(request.clone())).await? {
        QueueReply::TicketState(state) => Ok(state),
        other => Err(other.into_error().into()),
    }
}

pub async fn call_queue(world: &Rc<World>, call: &QueueCall) -> Result<QueueReply, Failure> {
    if world.fails() {
        let copy = call.clone();
        world.spawn(async move |world| {
            world.pause(0..20_000).await;
            serve(&world, copy).await;
        });
    }
    network::carry(world, serve(world, call.clone())).await
}

async fn serve(world: &Rc<World>, call: QueueCall) -> Option<QueueReply> {
    let queue = world.queue(match &call {
        QueueCall::Ticket(QueueRequest {
            queue: QueueId::Conversation(_),
            task,
            ..
        }) => Some(task.owner),
        _ => None,
    });
    let dispatcher = queue.dispatcher(world);
    let inside = (world.clone(), queue.node.clone());
    let work = async move {
        let (world, node) = inside;
        let (reply, notices) = dispatcher.serve(call).await.ok()?;
        node.spawn(&world, async move { dispatcher.deliver(notices).await });
        Some(reply)
    };
    queue.node.run(world, work).await?
}

struct SimulatedHost {
    world: Rc<World>,
    queue: Rc<QueueNode>,
}

impl Clock for SimulatedHost {
    fn now(&self) -> Instant {
        self.queue.node.now(&self.world)
    }

    async fn sleep(&self, span: Span) {
        self.world.executor.sleep(span).await;
    }
}

impl QueueHost for SimulatedHost {
    type Store = MemoryStore;

    fn store(&self) -> &MemoryStore {
        &self.queue.store
    }

    fn transaction(&self, mut work: impl FnMut() -> Result<()>) -> Result<()> {
        self.queue.node.check_disk(&self.world)?;
        let before = self.queue.store.clone();
        if let Err(error) = work() {
            self.queue.store.restore(before);
            return Err(error);
        }
        self.world
            .trace(|| format!("{:?}", self.queue.store.entries.borrow()));
        self.queue.check_turns(&before.entries.borrow());
        Ok(())
    }

    fn set_alarm(&self, at: Instant) -> Result<()> {
        self.queue.node.check_disk(&self.world)?;
        self.queue.node.set_alarm(&self.world, Some(at));
        Ok(())
    }

    fn cap(&self, _agent: &str) -> Option<u32> {
        match self.world.rules().map(|rules| rules.policy) {
            Ok(Some(policy)) => policy.pushed_slots(),
            Ok(None) | Err(_) => Some(0),
        }
    }

    fn log(&self, line: Out<'_>) {
        self.world.trace(|| line.into_string());
    }

    /// It makes one try, so that the checks have more to make good than they will in earnest.
    async fn call_task(&self, task: TaskAddress, call: &TaskCall) -> Result<Summary> {
        if self.world.fails() {
            let copy = call.clone();
            self.world.spawn(async move |world| {
                world.pause(0..20_000).await;
                let _ = network::call_task(&world, task, &copy).await;
            });
        }
        let reply = async {
            ReplyReader::new(network::call_task(&self.world, task, call).await?)
                .summary()
                .await
        };
        match reply.await {
            Ok(summary) => Ok(summary),
            Err(Failure::Refused(error)) => Err(error),
            Err(Failure::Unreachable(trouble)) => Err(Kind::Unavailable.because(trouble.cause)),
        }
    }
}
