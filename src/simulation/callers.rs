//! Callers who retry, race each other, watch, and poll hard through several edges.

use super::world::World;
use crate::edge::copies::{Advice, Copies, TaskCopy};
use crate::model::time::SECOND;
use crate::model::{Owner, Protocol, State, Task, TaskId};
use crate::protocol::{Action, Hold, Log, Place, Read, Summary, TaskCall, TaskReply, Until};
use crate::task::tests::{digest, entries, new_task, retry_key, submission, webhook};
use std::cell::RefCell;
use std::rc::Rc;

pub fn start(world: &Rc<World>) {
    let protocol = if world.chance(50) {
        Protocol::V1
    } else {
        Protocol::V03
    };
    for _ in 0..world.pick(1..4) {
        world.spawn(async move |world| send(&world, protocol).await);
    }
    // Some tasks get no other traffic, so that nothing but the alarm can finish them.
    if world.chance(25) {
        return;
    }
    for name in ["one", "another"] {
        world.spawn(async move |world| answer(&world, name).await);
    }
    if world.chance(30) {
        world.spawn(async |world| cancel(&world).await);
    }
    world.spawn(async |world| watch(&world).await);
    for _ in 0..world.pick(0..4) {
        let edge = Rc::new(RefCell::new(Copies::default()));
        for edge in [edge.clone(), edge] {
            world.spawn(async move |world| poll(&world, &edge).await);
        }
    }
}

/// Repeats a call until it is answered, as the edge and a careful caller do between them.
async fn insist(world: &Rc<World>, call: TaskCall) -> Option<Summary> {
    while !world.calm.get() {
        match world.call(call.clone()).await {
            Some(TaskReply::Task(summary)) => {
                world
                    .history
                    .borrow_mut()
                    .someone_learns(summary.revision.seq);
                return Some(summary);
            }
            Some(TaskReply::Refused(error)) if error.kind.status() < 500 => return None,
            Some(TaskReply::Moved(_) | TaskReply::Spent) => {
                panic!("a retry was sent on to a new task")
            }
            _ => world.pause(10..500).await,
        }
    }
    None
}

async fn find(world: &Rc<World>, hold: Option<Hold>) -> Option<Summary> {
    while !world.calm.get() {
        if let Some(found) = insist(
            world,
            TaskCall::Read(Read {
                hold,
                ..Read::default()
            }),
        )
        .await
        {
            return Some(found);
        }
        world.pause(10..200).await;
    }
    None
}

async fn send(world: &Rc<World>, protocol: Protocol) {
    world.pause(0..1_000).await;
    let mut task = new_task("hello");
    task.submission.webhook = Some(webhook("hook", protocol));
    let call = TaskCall::Create {
        id: TaskId(digest("id")),
        place: Place::First { spent: None },
        task: Rc::new(task),
        then: Read::default(),
    };
    if let Some(accepted) = insist(world, call).await {
        let first = *world
            .history
            .borrow_mut()
            .accepted
            .get_or_insert(accepted.revision.nonce);
        assert_eq!(accepted.revision.nonce, first, "a retry made a second task");
    }
}

async fn answer(world: &Rc<World>, name: &str) {
    while let Some(task) = find(
        world,
        Some(Hold {
            until: Until::Rest,
            span: 5 * SECOND,
        }),
    )
    .await
    .filter(|task| !task.state.has_ended())
    {
        if task.state == State::InputRequired {
            world.pause(0..2_000).await;
            let text = format!("{name} answer to {}", task.revision.seq);
            let call = TaskCall::Act {
                nonce: task.revision.nonce,
                action: Action::Answer(Box::new(submission(&text))),
                then: Read::default(),
            };
            let taken = insist(world, call.clone()).await.is_some();
            world
                .history
                .borrow_mut()
                .answers
                .extend(taken.then_some(text));
            world.pause(0..3_000).await;
            insist(world, call).await;
        }
    }
}

async fn cancel(world: &Rc<World>) {
    world.pause(0..5_000).await;
    let Some(task) = find(world, None).await else {
        return;
    };
    let call = TaskCall::Act {
        nonce: task.revision.nonce,
        action: Action::Cancel {
            key: retry_key("cancel"),
        },
        then: Read::default(),
    };
    if let Some(cancelled) = insist(world, call).await {
        assert_eq!(cancelled.state, State::Canceled);
    }
}

/// Follows the log to its end, attaching again after each crash.
async fn watch(world: &Rc<World>) {
    let Some(task) = find(world, None).await else {
        return;
    };
    while !world.calm.get() && !world.history.borrow().stream_ended {
        let outside = world.clone();
        let attached = world.inside(async move |driver| {
            let offset = outside.history.borrow().streamed.len() as u64;
            let mut watcher = driver.watch(task.revision.nonce, offset).unwrap();
            while let Ok(piece) = watcher.next().await {
                let mut history = outside.history.borrow_mut();
                history.stream_ended = piece.is_none();
                let Some(piece) = piece.filter(|_| !outside.calm.get()) else {
                    return;
                };
                if piece != b"\n" {
                    history.someone_learns(entries(&piece).last().unwrap().seq);
                    history.streamed.extend(piece);
                }
            }
        });
        attached.await;
        world.pause(1..200).await;
    }
}

/// Takes the same steps as the edge's own poll, in bursts that make the task hot.
async fn poll(world: &Rc<World>, edge: &RefCell<Copies>) {
    let key = (Owner(digest("owner")), TaskId(digest("id")));
    for count in 0..150 {
        world
            .pause(if count % 75 == 74 { 0..4_000 } else { 1..60 })
            .await;
        let (known, mut again) = (world.history.borrow().known, false);
        let seen = loop {
            let advice = edge.borrow_mut().advise(&key, again, world.now());
            match advice {
                Advice::Answer(copy) => break Some(copy.summary.revision.seq),
                Advice::Wait => world.pause(4..5).await,
                Advice::Ask { lease, .. } => {
                    let sent = world.now();
                    let Some(TaskReply::Task(summary)) = world
                        .call(TaskCall::Read(Read::leasing(lease, sent, Log::Never)))
                        .await
                    else {
                        break None;
                    };
                    let (seq, good_until) = (summary.revision.seq, sent + summary.good_for);
                    let round_trip =
                        (!lease.is_zero()).then(|| world.now() - sent - summary.waited);
                    edge.borrow_mut().keep(
                        key,
                        Rc::new(TaskCopy::new(summary, Task::default())),
                        good_until,
                        round_trip,
                        world.now(),
                    );
                    break Some(seq);
                }
            }
            again = true;
        };
        if let Some(seq) = seen {
            assert!(
                seq >= known,
                "a poll gave event {seq} after someone had received {known}"
            );
            world.history.borrow_mut().someone_learns(seq);
        }
    }
}
