//! The story of an agent whose runners die, freeze, lose replies, hand jobs back and come back. Several
//! owners send it tasks, and cancel some. `queue.rs` checks that owners take turns.

use super::agent::{artifact, callback, output};
use super::edge::Edge;
use super::life::send_request;
use super::world::World;
use super::{faults, history};
use crate::error::Kind;
use crate::json;
use crate::model::time::{DAY, MINUTE, SECOND};
use crate::model::{Caller, Fault, Outcome, Report, Span, State, TaskRef, TicketState};
use crate::protocol::Objects;
use crate::service::Show;
use crate::task::tests::chunk;
use crate::task::{Head, Policy};
use std::cell::Cell;
use std::rc::Rc;

const HEARTBEAT: Span = Span::seconds(6);
/// For a take that finds a job, with no faults: a few calls, and nothing that waits for a timer.
const LONGEST_IDLING: Span = Span::seconds(1);

#[derive(Default)]
struct Fleet {
    /// The runners that have asked for a job, and have none yet.
    asking: Cell<u32>,
    /// Calls that their runners failed or left, for each of which an attempt may be used.
    faults: Cell<u32>,
    is_dismissed: Cell<bool>,
}

pub fn tell(seed: u64, is_traced: bool) {
    let world = World::new(seed, is_traced);
    // With no faults at all, an attempt is used only for what a runner did.
    let has_faults = world.chance(80);
    if !has_faults {
        world.calm_down();
    }
    world.policy.set(Policy {
        has_runners: true,
        starts_over: true,
        heartbeat: Some(HEARTBEAT),
        cap: world.chance(25).then(|| world.pick(1..3) as u32),
        is_ordered: world.chance(30),
        deadline: 7 * DAY,
        attempts: 1000,
        ..Policy::default()
    });
    world.retention.set(None);
    let fleet = Rc::new(Fleet::default());
    for owner in 0..world.pick(1..4) {
        world.spawn(async move |world| _ = send_tasks(&world, owner).await);
    }
    for number in 0..world.pick(1..4) {
        let fleet = fleet.clone();
        world.spawn(async move |world| serve(&world, &fleet, &format!("runner {number}")).await);
    }
    faults::start(&world);
    world.run_for(40 * SECOND);
    world.calm_down();
    world.gone_until.set(world.now());
    faults::deploy(&world);
    world.run_for(20 * SECOND);
    watch_for_idling(&world, &fleet);
    // A lost alarm is found within the hour.
    world.run_for(130 * MINUTE);
    fleet.is_dismissed.set(true);
    world.run_for(12 * DAY);

    history::check_at_the_end(&world);
    for task in world.history.borrow().tasks.values() {
        let Some(head) = &task.head else { continue };
        assert!(
            matches!(head.state, State::Completed | State::Canceled),
            "a job was lost"
        );
        assert!(
            has_faults || head.turn.failures <= fleet.faults.get(),
            "an attempt was used for nothing"
        );
    }
    for queue in world.queues() {
        assert_eq!(
            *queue.store.entries.borrow(),
            [],
            "a ticket was never given back"
        );
        assert_eq!(queue.node.alarm(), None);
    }
    world.dissolve();
}

fn watch_for_idling(world: &Rc<World>, fleet: &Fleet) {
    let queue = world.queue(None);
    let look = || {
        let entries = queue.store.entries.borrow();
        let holding = entries
            .iter()
            .filter(|entry| entry.state == TicketState::Holding);
        let has_room = (holding.count() as u32) < world.policy.get().cap.unwrap_or(u32::MAX);
        let has_job = entries
            .iter()
            .any(|entry| entry.state == TicketState::Waiting);
        (has_room && has_job && fleet.asking.get() > 0).then(|| entries.clone())
    };
    for _ in 0..60 {
        let before = look();
        world.run_for(LONGEST_IDLING);
        assert!(
            before.is_none() || before != look(),
            "a runner idled while a job waited"
        );
    }
}

async fn send_tasks(world: &Rc<World>, owner: u64) -> Option<()> {
    let (edge, caller) = (
        Edge::new(world, 20),
        Caller::new("", None, format!("owner {owner}")),
    );
    for number in 0..world.pick(1..12) {
        world.pause(0..2000).await;
        let mut request = send_request(&format!("{owner} says {number}"));
        request.submit.context_id = Some((number % 3).to_string());
        let sent = edge.insist(&caller, async |tasks| {
            tasks.send(request.clone(), Show::Never).await
        });
        let task = TaskRef::from(sent.await?.unwrap().summary.id);
        if world.chance(10) {
            world.pause(0..2000).await;
            let _ = edge
                .insist(&caller, async |tasks| tasks.cancel(&task).await)
                .await?;
        }
    }
    Some(())
}

async fn serve(world: &Rc<World>, fleet: &Fleet, name: &str) {
    let (edge, caller) = (Edge::new(world, 20), Caller::new("", None, "fleet".into()));
    world.pause(0..8000).await;
    while !fleet.is_dismissed.get() {
        fleet.asking.update(|count| count + 1);
        let taken = edge
            .tasks(&caller)
            .take_job("agent", name, MINUTE, "")
            .await;
        fleet.asking.update(|count| count - 1);
        match taken {
            // The reply may be lost on its way to the runner.
            Ok(Some(job)) if !world.misbehaves(10) => {
                let head = json::load(&job.document.body.bytes().unwrap()).unwrap();
                work(&edge, fleet, &head).await;
            }
            Ok(_) => {}
            Err(_) => world.pause(0..500).await,
        }
    }
}

async fn work(edge: &Edge, fleet: &Fleet, head: &Head) {
    let world = &edge.world;
    for (place, text) in output(head.runs).iter().enumerate() {
        world.pause(0..900).await;
        if world.misbehaves(3) {
            // It dies, and is started again.
            return world.pause(0..15_000).await;
        }
        if world.misbehaves(4) {
            // It freezes, and then writes on.
            world.pause(5000..25_000).await;
        }
        let outcome = match world.pick(0..100) {
            0..3 => Some(Outcome::Release),
            3 => Some(Outcome::Sleep(world.pick(0..3000))),
            4 => {
                fleet.faults.update(|count| count + 1);
                Some(Outcome::Fault(Fault::passing("It threw.")))
            }
            _ => None,
        };
        let is_last = outcome.is_some();
        let updates = vec![chunk(&artifact(head), text, place > 0)];
        if !report(edge, head, place, Report { updates, outcome }).await {
            return;
        }
        if is_last {
            let is_taken = report(edge, head, place, Report::default()).await;
            return assert!(!is_taken, "a late heartbeat took a job up again");
        }
    }
    report(
        edge,
        head,
        usize::MAX,
        Report::ending_in(Outcome::COMPLETED),
    )
    .await;
}

/// Sends it until it is answered. Returns whether it was taken.
async fn report(edge: &Edge, head: &Head, place: usize, report: Report) -> bool {
    let call = callback(head, place, report);
    loop {
        let runs_before = edge
            .world
            .history
            .borrow_mut()
            .of(head.id)
            .head
            .as_ref()
            .unwrap()
            .runs;
        match edge.call_task(head.address(), &call).await {
            Ok(_) => {
                assert_eq!(runs_before, head.runs, "a replaced runner wrote");
                return true;
            }
            Err(error) if error.kind == Kind::WrongState => return false,
            Err(error) => assert!(error.kind.status() >= 500, "{error}"),
        }
        edge.world.pause(0..1000).await;
    }
}
