//! The story of one agent with more work than it can do at once. Several owners send it conversations,
//! and answer, cancel, retry and delete their tasks, while its cap changes. It may refuse some.

use super::agent::POISON;
use super::edge::Edge;
use super::life::send_request;
use super::world::World;
use super::{faults, history};
use crate::error::Kind;
use crate::model::time::{DAY, SECOND};
use crate::model::{Caller, FailureCode, State, TaskRef, Trace};
use crate::service::{Poll, SendRequest, Show};
use crate::task::Policy;
use crate::task::tests::fold;
use std::rc::Rc;

pub fn tell(seed: u64, is_traced: bool) {
    let world = World::new(seed, is_traced);
    let is_impatient = world.chance(15);
    world.policy.set(Policy {
        cap: any_cap(&world),
        max_waiting: if world.chance(15) {
            world.pick(0..3) as u32
        } else {
            100
        },
        queue_timeout: if is_impatient { 4 * SECOND } else { 7 * DAY },
        is_ordered: world.chance(60),
        heartbeat: world.chance(50).then_some(5 * SECOND),
        ..world.policy.get()
    });
    if world.chance(30) {
        world.capacity.set(world.pick(1..3) as u32);
    }
    // A turn that is refused for a day would make the seed slow.
    let has_poison = world.policy.get().deadline < DAY && world.chance(30);
    for owner in 0..world.pick(1..4) {
        let name = if owner == 0 && has_poison {
            POISON
        } else {
            "owner"
        };
        let sender = Sender {
            edge: Edge::new(&world, 20),
            caller: Caller::new("", None, format!("{name} {owner}")),
        };
        let conversations = if owner == 0 { 3 } else { 1 };
        for conversation in 0..conversations {
            let sender = sender.clone();
            world.spawn(async move |_| _ = sender.converse(conversation).await);
        }
    }
    if world.chance(40) {
        world.spawn(change_caps);
    }
    faults::start(&world);
    world.run_for(25 * SECOND);
    world.calm_down();
    world.run_for(12 * DAY);

    history::check_at_the_end(&world);
    for queue in world.queues() {
        assert_eq!(
            *queue.store.entries.borrow(),
            [],
            "a ticket was never given back"
        );
        assert_eq!(*queue.store.owners.borrow(), []);
        assert_eq!(queue.node.alarm(), None);
    }
    for task in world.history.borrow().tasks.values() {
        let has_starved = fold(&task.log).status.failure == Some(FailureCode::QueueTimeout);
        assert!(is_impatient || !has_starved, "a task starved");
    }
    world.dissolve();
}

fn any_cap(world: &World) -> Option<u32> {
    world.chance(85).then(|| world.pick(1..4) as u32)
}

async fn change_caps(world: Rc<World>) {
    for _ in 0..3 {
        world.pause(0..10_000).await;
        let cap = any_cap(&world);
        world.policy.update(|policy| Policy { cap, ..policy });
        world.load.borrow_mut().on_new_cap(cap);
        faults::deploy(&world);
    }
}

#[derive(Clone)]
struct Sender {
    edge: Edge,
    caller: Caller,
}

impl Sender {
    /// Each message is sent once the one before it is confirmed, with no wait for its answer.
    async fn converse(&self, conversation: u32) -> Option<()> {
        let world = &self.edge.world;
        for number in 0..world.pick(1..4) {
            world.pause(0..1500).await;
            let mut request =
                send_request(&format!("{} says {conversation}.{number}", self.caller.sub));
            request.submit.context_id = Some(conversation.to_string());
            if let Some(task) = self.send(request).await {
                let sender = self.clone();
                world.spawn(async move |_| _ = sender.follow(task).await);
            }
        }
        Some(())
    }

    async fn send(&self, request: SendRequest) -> Option<TaskRef> {
        let world = &self.edge.world;
        let text = request.submit.message.text();
        world
            .load
            .borrow_mut()
            .sent
            .insert(text.clone(), world.now());
        let sent = self.edge.insist(&self.caller, async |tasks| {
            tasks.send(request.clone(), Show::Never).await
        });
        match sent.await? {
            Ok(sent) => return Some(sent.summary.id.into()),
            Err(error) if error.kind == Kind::QueueFull => {}
            Err(error) => assert!(request.submit.task.is_some(), "a send was refused: {error}"),
        }
        for task in world.history.borrow().tasks.values() {
            let is_stored = fold(&task.log)
                .history
                .iter()
                .any(|said| said.text() == text);
            assert!(!is_stored, "a send that was refused was stored");
        }
        None
    }

    async fn follow(&self, task: TaskRef) -> Option<()> {
        let Self { edge, caller } = self;
        let world = &edge.world;
        if world.chance(20) {
            world.pause(0..4000).await;
            edge.insist(caller, async |tasks| tasks.cancel(&task).await)
                .await?
                .ok()?;
            if world.chance(50) {
                self.retry(&task).await?;
            }
            world.history.borrow_mut().of(task.id).may_be_deleted = true;
            return edge
                .insist(caller, async |tasks| tasks.delete(&task).await)
                .await?
                .ok();
        }
        // The rest are left to their alarms and their queues.
        if world.chance(50) {
            self.answer(&task).await?;
        }
        Some(())
    }

    async fn retry(&self, task: &TaskRef) -> Option<()> {
        let mut made = Vec::new();
        for _ in 0..2 {
            let sent = self.edge.insist(&self.caller, async |tasks| {
                tasks
                    .retry(task, false, Trace::default(), Show::Never)
                    .await
            });
            made.push(sent.await?.ok()?.summary.id);
        }
        assert!(
            made[0] == made[1] && made[0] != task.id,
            "a task was retried twice"
        );
        Some(())
    }

    async fn answer(&self, task: &TaskRef) -> Option<()> {
        let poll = Poll {
            task: task.clone(),
            known: None,
            takes_unchanged: false,
            wait: Some(5 * SECOND),
        };
        loop {
            let polled = self
                .edge
                .insist(&self.caller, async |tasks| tasks.poll(&poll).await);
            let copy = polled.await?.ok()?.copy.unwrap();
            if copy.summary.state.has_ended() {
                return Some(());
            }
            if copy.summary.state == State::InputRequired {
                let mut request =
                    send_request(&format!("An answer to {} {}", task.id, copy.task.seq));
                request.submit.task = Some(task.clone());
                self.send(request).await?;
            }
        }
    }
}
