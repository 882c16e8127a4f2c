//! The story of an agent that refuses one owner's messages for good, and may take fewer turns than its
//! cap. A second owner has a backlog, and a third sends one message. Nothing else goes wrong, so that
//! each wait can be timed.

use super::agent::POISON;
use super::edge::Edge;
use super::history;
use super::life::send_request;
use super::world::World;
use crate::model::time::{DAY, MINUTE, SECOND};
use crate::model::{Caller, Span};
use crate::service::Show;
use crate::task::Policy;
use std::rc::Rc;

const BACKLOG: u64 = 9;
/// Less than the deadline, for which a poisoned turn would otherwise keep its slot.
const LONGEST_WAIT: Span = Span::seconds(50);

pub fn tell(seed: u64, is_traced: bool) {
    let world = World::new(seed, is_traced);
    world.calm_down();
    let cap = world.pick(1..4) as u32;
    world.policy.update(|policy| Policy {
        cap: Some(cap),
        deadline: MINUTE,
        ..policy
    });
    world.capacity.set(world.pick(1..u64::from(cap) + 1) as u32);
    send_later(&world, POISON, world.pick(0..5));
    send_later(&world, "backlog", BACKLOG);
    send_later(&world, "single", 1);
    world.run_for(12 * DAY);

    history::check_at_the_end(&world);
    let load = world.load.borrow();
    for (text, sent_at) in load
        .sent
        .iter()
        .filter(|(text, _)| !text.starts_with(POISON))
    {
        let started_at = load.started.get(text);
        assert!(
            started_at.is_some_and(|at| *at <= *sent_at + LONGEST_WAIT),
            "`{text}` waited on refused turns"
        );
    }
    let its_wait = load.sent["single 0"] + SECOND..load.started["single 0"];
    let passed_by = load.started.values().filter(|at| its_wait.contains(at));
    assert!(
        passed_by.count() as u32 <= cap + 2,
        "a refused turn lost its place"
    );
    drop(load);
    world.dissolve();
}

fn send_later(world: &Rc<World>, owner: &'static str, count: u64) {
    let (edge, caller) = (Edge::new(world, 20), Caller::new("", None, owner.into()));
    world.spawn(async move |world| {
        world.pause(0..3000).await;
        for number in 0..count {
            let text = format!("{owner} {number}");
            world
                .load
                .borrow_mut()
                .sent
                .insert(text.clone(), world.now());
            let sent = edge
                .tasks(&caller)
                .send(send_request(&text), Show::Never)
                .await;
            assert!(sent.is_ok(), "a send was refused");
        }
    });
}
