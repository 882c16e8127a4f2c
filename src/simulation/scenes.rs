//! Set scenes for what takes too long to meet by chance, or to wait for on a real runtime.

use super::world::World;
use crate::model::time::{DAY, HOUR, MINUTE, SECOND};
use crate::model::{FailureCode, Span, State, TaskId};
use crate::protocol::{Action, Place, Read, Summary, TaskCall, TaskReply};
use crate::task::tests::{digest, fold, new_task};
use crate::task::{Policy, Rules};
use std::cell::Cell;
use std::rc::Rc;

fn calm_world(retention: Option<Span>) -> Rc<World> {
    let world = World::new(1, false);
    world.calm_down();
    world.rules.set(Rules {
        policy: Some(Policy {
            input_timeout: MINUTE,
            ..Policy::default()
        }),
        retention,
    });
    world
}

fn call(world: &Rc<World>, call: TaskCall) -> TaskReply {
    let reply = Rc::new(Cell::new(None));
    let slot = reply.clone();
    world.spawn(async move |world| slot.set(world.call(call).await));
    world.run_for(Span::millis(100));
    reply.take().unwrap()
}

fn send(world: &Rc<World>, place: Place) -> TaskReply {
    call(
        world,
        TaskCall::Create {
            id: TaskId(digest("id")),
            place,
            task: Rc::new(new_task("hello")),
            then: Read::default(),
        },
    )
}

fn moved(reply: TaskReply) -> TaskId {
    if let TaskReply::Moved(successor) = reply {
        successor
    } else {
        panic!("{reply:?}")
    }
}

const FIRST: Place = Place::First { spent: None };

#[test]
fn after_a_day_the_same_message_goes_to_one_successor_for_as_long_as_that_stands() {
    let world = calm_world(Some(DAY + 2 * HOUR));
    send(&world, FIRST);
    world.run_for(DAY - MINUTE);
    assert!(matches!(
        send(&world, FIRST),
        TaskReply::Task(Summary { replayed: true, .. })
    ));
    world.run_for(HOUR);
    assert!(matches!(send(&world, Place::Successor), TaskReply::Spent));
    let successor = moved(send(&world, FIRST));

    // The first task is purged meanwhile, but its object still points the way.
    world.run_for(DAY - MINUTE);
    assert!(world.disk.borrow().log().is_empty());
    assert_eq!(moved(send(&world, FIRST)), successor);
    let spent = Place::First {
        spent: Some(successor),
    };
    let next = moved(send(&world, spent));
    assert!(next != successor && moved(send(&world, spent)) == next);
    world.run_for(2 * DAY);
    assert!(world.disk.borrow().head_row.is_none());
}

#[test]
fn a_deleted_task_is_not_brought_back_by_a_resend() {
    let world = calm_world(None);
    let TaskReply::Task(task) = send(&world, FIRST) else {
        panic!()
    };
    world.run_for(HOUR);
    call(
        &world,
        TaskCall::Act {
            nonce: task.revision.nonce,
            action: Action::Delete,
            then: Read::default(),
        },
    );
    assert_ne!(moved(send(&world, FIRST)), task.id);
}

#[test]
fn a_call_that_would_outlast_its_alarm_handler_fails_clearly() {
    let world = calm_world(None);
    world.agent_hangs.set(true);
    send(&world, FIRST);
    world.run_for(15 * MINUTE - SECOND);
    let status = fold(&world.disk.borrow().log()).status;
    assert_eq!(status.failure, Some(FailureCode::DeadlineExceeded));
    assert!(status.message.unwrap().text().contains("14 minutes"));
}

#[test]
fn a_task_outlasts_an_agent_that_is_away_for_hours_and_then_gone_from_the_settings() {
    let world = calm_world(None);
    world.away_until.set(world.now() + 5 * HOUR);
    send(&world, FIRST);
    world.run_for(4 * HOUR);
    world.gone_until.set(world.now() + 6 * HOUR);
    world.run_for(5 * HOUR);
    let waiting = fold(&world.disk.borrow().log());
    assert!(waiting.status.message.unwrap().text().ends_with("Away."));
    assert!((100..200).contains(&waiting.attempts.unwrap().count));
    world.run_for(HOUR + 7 * MINUTE);
    let status = fold(&world.disk.borrow().log()).status;
    // The simulated agent may ask a question, which nobody answers.
    assert!(
        status.state == State::Completed || status.failure == Some(FailureCode::InputTimeout),
        "{status:?}"
    );
}
