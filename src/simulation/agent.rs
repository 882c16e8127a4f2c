//! An agent that streams, asks, fails, is away or full, hangs, or answers 202 and calls back, freezes
//! or dies.

use super::function::{self, Program};
use super::network;
use super::node::Node;
use super::world::World;
use crate::driver::Assignment;
use crate::model::time::DAY;
use crate::model::{Fault, Outcome, Report, State};
use crate::protocol::framing::ReplyReader;
use crate::protocol::{Failure, TaskCall};
use crate::task::Head;
use crate::task::tests::{chunk, retry_key};
use scopeguard::defer;
use std::rc::Rc;

/// It refuses every message that starts with this.
pub const POISON: &str = "poison";

/// What it appends in a run that it sees through. Each run's is its own, so a splice would show.
pub fn output(run: u32) -> [String; 6] {
    [1, 2, 3, 4, 5, 6].map(|piece| format!("{run}.{piece} "))
}

pub fn artifact(head: &Head) -> String {
    format!("turn {}", head.turn.number)
}

pub async fn run(world: &Rc<World>, node: &Node, assignment: Assignment<'_>) -> Outcome {
    let Assignment {
        head,
        task,
        reporter,
        ..
    } = &assignment;
    world.history.borrow_mut().on_run(head, node.troubles.get());
    defer!(world.history.borrow_mut().of(head.id).is_running = false);
    let excuse = || world.history.borrow_mut().of(head.id).may_run_again = true;
    let text = task.last_user_message().unwrap().text();
    let is_full = world.load.borrow().held_besides(head.id) >= world.capacity.get();
    let is_away = world.now() < world.away_until.get() || world.agent_is_gone();
    if is_away || is_full || text.starts_with(POISON) {
        excuse();
        return Outcome::Fault(Fault::away("Away."));
    }
    world
        .load
        .borrow_mut()
        .on_run(head, &text, world.policy.get(), world.now());
    if world.agent_hangs.get() {
        std::future::pending::<()>().await;
    }
    if let Some(program) = world.program.get() {
        if matches!(program, Program::Long(..)) {
            // The end of an alarm handler cuts it off.
            excuse();
        }
        let outcome = function::run(world, &assignment, program).await;
        if !matches!(outcome, Outcome::Rest(..)) {
            excuse();
        }
        return outcome;
    }
    // Like a real agent, it knows a turn that it has taken on by its key.
    if world.history.borrow().detached.contains(&head.turn_key()) {
        return Outcome::Detach;
    }
    let asks = head.turn.number < 3 && world.chance(40);
    let ending = if asks {
        Outcome::Rest(State::InputRequired, None)
    } else {
        Outcome::COMPLETED
    };
    if world.chance(25) {
        world.history.borrow_mut().detached.push(head.turn_key());
        let head = head.clone();
        world.spawn(async move |world| call_back(&world, &head, ending).await);
        world.pause(0..300).await;
        return Outcome::Detach;
    }
    for (place, text) in output(head.runs).into_iter().enumerate() {
        if world.misbehaves(2) {
            world.executor.sleep(DAY).await;
        }
        // A lull lets live text be stored in the middle of the answer.
        let is_slow = world.misbehaves(3);
        world.pause(if is_slow { 0..7000 } else { 0..270 }).await;
        if world.misbehaves(5) {
            excuse();
            if world.chance(30) {
                return Outcome::Sleep(world.pick(0..1000));
            }
            world.history.borrow_mut().of(head.id).agent_faults += 1;
            return Outcome::Fault(Fault::passing("Down."));
        }
        // Now and then the log outgrows the head row.
        if world.chance(2) {
            reporter
                .send([chunk("padding", &"x".repeat(17_000), false)])
                .await;
        }
        reporter
            .send([chunk(&artifact(head), &text, place > 0)])
            .await;
    }
    ending
}

/// It repeats each update until it hears back, sometimes after that too, and takes no refusal to heart.
async fn call_back(world: &Rc<World>, head: &Head, ending: Outcome) {
    let forget = || {
        let detached = &mut world.history.borrow_mut().detached;
        detached.retain(|key| *key != head.turn_key());
    };
    let mut reports = Vec::new();
    for (place, text) in output(head.runs).chunks(2).enumerate() {
        reports.push(Report {
            updates: vec![chunk(&artifact(head), &text.concat(), place > 0)],
            outcome: None,
        });
    }
    reports.push(Report::ending_in(ending));
    for (place, report) in reports.into_iter().enumerate() {
        // With no heartbeat, only the deadline would end a job that dies.
        if world.policy.get().heartbeat.is_some() && world.misbehaves(5) {
            return forget();
        }
        // A job that freezes is replaced meanwhile, and then writes on.
        if world.policy.get().heartbeat.is_some() && world.misbehaves(10) {
            forget();
            world.pause(5000..12_000).await;
        }
        let call = callback(head, place, report);
        loop {
            world.pause(0..1000).await;
            if is_answered(world, head, &call).await && !world.misbehaves(20) {
                break;
            }
        }
    }
}

async fn is_answered(world: &Rc<World>, head: &Head, call: &TaskCall) -> bool {
    let Ok(reply) = network::call_task(world, head.address(), call).await else {
        return false;
    };
    match ReplyReader::new(reply).reply().await {
        Ok(_) => true,
        Err(Failure::Refused(error)) => error.kind.status() < 500,
        Err(Failure::Unreachable(_)) => false,
    }
}

/// `place` tells a job's reports apart, and so is their retry key.
pub fn callback(head: &Head, place: usize, report: Report) -> TaskCall {
    TaskCall::Callback {
        key_is_drawn: false,
        token: head.callback_token(head.runs),
        key: retry_key(&place.to_string()),
        report,
    }
}
