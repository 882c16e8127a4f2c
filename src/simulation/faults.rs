//! What goes wrong now and then, besides the disks and the network.

use super::network;
use super::world::World;
use crate::model::Span;
use crate::model::time::{HOUR, SECOND};
use crate::protocol::{Read, TaskCall};
use std::rc::Rc;

pub fn start(world: &Rc<World>) {
    if world.chance(20) {
        world.storm.set(world.pick(1..12) as u32);
    }
    world.spawn(async |world| {
        loop {
            world.pause(0..6000).await;
            if world.is_calm.get() {
                return;
            }
            strike(&world).await;
        }
    });
}

async fn strike(world: &Rc<World>) {
    let Some(node) = world.any_node() else { return };
    match world.pick(0..12) {
        0..=2 => node.doom(),
        3 => spoil_settings(world).await,
        4 => lose_alarm(world),
        // An alarm that comes again, or early.
        5 => node.move_alarm(Some(world.now())),
        6 if world.chance(30) => world.away_until.set(world.now() + outage(world)),
        7 if world.chance(30) => {
            world.gone_until.set(world.now() + outage(world));
            deploy(world);
        }
        _ => {}
    }
}

/// Settings change only by a deploy, which resets every object.
pub fn deploy(world: &World) {
    for node in world.nodes() {
        node.doom();
    }
}

fn outage(world: &World) -> Span {
    let longest = if world.chance(85) {
        20 * SECOND
    } else {
        30 * HOUR
    };
    Span::millis(world.pick(0..longest.as_millis()))
}

async fn spoil_settings(world: &World) {
    for is_bad in [true, false] {
        world.has_bad_settings.set(is_bad);
        deploy(world);
        world.pause(1..3000).await;
    }
}

/// Nothing can find a lost alarm but a request, so one is promised.
fn lose_alarm(world: &Rc<World>) {
    let tasks = world.tasks();
    let Some(task) = tasks
        .get(world.pick(0..tasks.len().max(1) as u64) as usize)
        .cloned()
    else {
        return;
    };
    task.node.has_lost_alarm.set(true);
    task.node.move_alarm(None);
    world.spawn(async move |world| {
        // A lost alarm can be told from an early look only once it is overdue.
        for _ in 0..72 {
            world.executor.sleep(HOUR).await;
            let _ =
                network::call_task(&world, task.address, &TaskCall::Read(Read::default())).await;
        }
    });
}

/// Objects' clocks stand still for moments, as they do while a timer is overdue.
pub fn start_freezing_clocks(world: &Rc<World>) {
    world.spawn(async |world| {
        while !world.is_calm.get() {
            world.pause(0..1000).await;
            if let Some(node) = world.any_node() {
                node.freeze(&world, Span::millis(world.pick(0..600)));
            }
        }
    });
}
