//! Set scenes for what takes too long to meet by chance, or to wait for on a real runtime.

use super::edge::Edge;
use super::faults::deploy;
use super::function::Program;
use super::history::check_at_the_end;
use super::life::send_request;
use super::world::World;
use crate::model::time::{DAY, HOUR, MINUTE, SECOND};
use crate::model::{Caller, FailureCode, Span, State, Task, TaskId};
use crate::service::{Sent, Show, Tasks};
use crate::task::Policy;
use crate::task::tests::fold;
use std::cell::Cell;
use std::rc::Rc;

pub fn calm_world(retention: Option<Span>) -> Rc<World> {
    let world = World::new(1, false);
    world.calm_down();
    world.policy.set(Policy {
        input_timeout: MINUTE,
        ..Policy::default()
    });
    world.retention.set(retention);
    world
}

pub fn request<T: 'static>(
    world: &Rc<World>,
    ask: impl AsyncFnOnce(Tasks<'static, Edge>) -> T + 'static,
) -> T {
    let result = Rc::new(Cell::new(None));
    let slot = result.clone();
    let tasks = Edge::new(world, 0).tasks(&Caller::new("", None, "tester".into()));
    world.spawn(async move |_| slot.set(Some(ask(tasks).await)));
    world.run_for(SECOND);
    result.take().unwrap()
}

fn send(world: &Rc<World>) -> Sent {
    request(world, async |tasks| {
        tasks
            .send(send_request("hello"), Show::Never)
            .await
            .unwrap()
    })
}

pub fn stored(world: &World, id: TaskId) -> Task {
    fold(&world.history.borrow_mut().of(id).log)
}

#[test]
fn after_a_day_the_same_message_goes_to_one_successor_for_as_long_as_that_stands() {
    let world = calm_world(Some(DAY + 2 * HOUR));
    let first = send(&world).summary.id;
    world.run_for(DAY - MINUTE);
    assert!(send(&world).is_replay);
    world.run_for(HOUR);
    let successor = send(&world).summary.id;
    assert_ne!(successor, first);

    // The first task is purged meanwhile, but its object still points the way.
    world.run_for(DAY - MINUTE);
    assert!(
        !world
            .history
            .borrow_mut()
            .of(first)
            .head
            .as_ref()
            .unwrap()
            .is_visible()
    );
    assert_eq!(send(&world).summary.id, successor);
    world.run_for(HOUR);
    let next = send(&world).summary.id;
    assert!(next != successor && next != first && send(&world).summary.id == next);
    world.run_for(3 * DAY);
    assert!(
        world
            .tasks()
            .iter()
            .all(|task| task.disk.borrow().head_row.is_none())
    );
}

#[test]
fn a_deleted_task_is_not_brought_back_by_a_resend() {
    let world = calm_world(None);
    let id = send(&world).summary.id;
    world.run_for(HOUR);
    request(&world, async move |tasks| {
        tasks.delete(&id.into()).await.unwrap()
    });
    assert_ne!(send(&world).summary.id, id);
}

#[test]
fn a_call_that_would_outlast_its_alarm_handler_fails_clearly() {
    let world = calm_world(None);
    world.agent_hangs.set(true);
    let id = send(&world).summary.id;
    world.run_for(15 * MINUTE - 2 * SECOND);
    let status = stored(&world, id).status;
    assert_eq!(status.failure, Some(FailureCode::DeadlineExceeded));
    assert!(status.message.unwrap().text().contains("14 minutes"));
}

#[test]
fn a_task_outlasts_an_agent_that_is_away_for_hours_and_then_gone_from_the_settings() {
    let world = calm_world(None);
    world.away_until.set(world.now() + 5 * HOUR);
    let id = send(&world).summary.id;
    world.run_for(4 * HOUR);
    world.gone_until.set(world.now() + 6 * HOUR);
    world.run_for(5 * HOUR);
    let waiting = stored(&world, id);
    assert!(waiting.status.message.unwrap().text().ends_with("Away."));
    assert!((100..200).contains(&waiting.attempts.unwrap().count));
    world.run_for(HOUR + 8 * MINUTE);
    let status = stored(&world, id).status;
    // The simulated agent may ask a question, which nobody answers.
    assert!(
        status.state == State::Completed || status.failure == Some(FailureCode::InputTimeout),
        "{status:?}"
    );
}

#[test]
fn a_job_of_an_hour_in_steps_completes_through_a_hundred_restarts() {
    let world = calm_world(None);
    world.program.set(Some(Program::Long(360, 10 * SECOND)));
    let id = send(&world).summary.id;
    for _ in 0..100 {
        world.run_for(35 * SECOND);
        assert_eq!(stored(&world, id).status.state, State::Working);
        deploy(&world);
    }
    world.run_for(3 * HOUR);
    assert_eq!(stored(&world, id).status.state, State::Completed);
    check_at_the_end(&world);
    let mut history = world.history.borrow_mut();
    let starts: u32 = history.of(id).work.take().unwrap().starts.values().sum();
    // Each restart costs at most the step in flight, and so does the end of an alarm handler.
    assert!((400..=465).contains(&starts), "{starts}");
}

#[test]
fn a_job_in_steps_outlasts_its_alarm_handler() {
    let world = calm_world(None);
    world.program.set(Some(Program::Long(6, 10 * MINUTE)));
    let id = send(&world).summary.id;
    world.run_for(2 * HOUR);
    assert_eq!(stored(&world, id).status.state, State::Completed);
}
