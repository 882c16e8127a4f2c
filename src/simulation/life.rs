//! The story of one message. Callers retry it, race each other to answer, cancel and delete it, send it
//! again, change its webhooks, watch it, and poll it hard through several edges.

use super::edge::Edge;
use super::function::Program;
use super::world::World;
use super::{faults, history};
use crate::error::Kind;
use crate::model::time::{DAY, SECOND};
use crate::model::{
    Caller, Cursor, Known, Message, Part, Protocol, Role, Seq, State, Submit, Task, TaskId,
    TaskRef, Trace,
};
use crate::service::{Feed, News, Poll, SendRequest, Show};
use crate::task::tests::{retry_key, webhook};
use std::cell::{Cell, RefCell};
use std::rc::Rc;

pub fn tell(seed: u64, is_traced: bool) {
    tell_in(World::new(seed, is_traced));
}

pub fn tell_with_steps(seed: u64, is_traced: bool) {
    let world = World::new(seed, is_traced);
    world.program.set(Some(Program::Mixed));
    tell_in(world);
}

fn tell_in(world: Rc<World>) {
    // A lease allows for clocks that disagree by much, or for one that lags while they disagree a little.
    let has_lagging_clocks = world.chance(50);
    if has_lagging_clocks {
        faults::start_freezing_clocks(&world);
    }
    let story = Rc::new(Story {
        clock_spread: if has_lagging_clocks { 20 } else { 3000 },
        caller: Caller::new("", None, "tester".into()),
        protocol: if world.chance(50) {
            Protocol::V1
        } else {
            Protocol::V03
        },
        first: Cell::new(None),
        after_delete: RefCell::default(),
        is_resent: Cell::new(false),
        world: world.clone(),
    });
    story.start_callers();
    faults::start(&world);
    world.run_for(40 * SECOND);
    // From here on the alarms alone must bring each task to its end.
    world.calm_down();
    story.resend_in_the_calm();
    world.run_for(12 * DAY);
    history::check_at_the_end(&world);
    story.check_retries();
    world.dissolve();
}

pub fn send_request(text: &str) -> SendRequest {
    let message = Message::new(Role::User, vec![Part::text(text)]);
    SendRequest {
        likeness: None,
        if_closed: None,
        submit: Submit::new(message),
        key: Some(retry_key(text)),
        trace: Trace::default(),
    }
}

struct Story {
    world: Rc<World>,
    caller: Caller,
    clock_spread: u64,
    protocol: Protocol,
    /// The task that the message made.
    first: Cell<Option<TaskId>>,
    /// What it gave when it was sent again, once that task was known to be deleted.
    after_delete: RefCell<Vec<TaskId>>,
    is_resent: Cell<bool>,
}

impl Story {
    fn start_callers(self: &Rc<Self>) {
        let world = &self.world;
        for _ in 0..world.pick(1..4) {
            self.spawn(async |story, edge| story.send(&edge).await);
        }
        // Some tasks get no other traffic, so that nothing but the alarm can finish them.
        if world.chance(25) {
            return;
        }
        for name in ["one", "another"] {
            self.spawn(async move |story, edge| story.answer(&edge, name).await);
        }
        if world.chance(30) {
            self.spawn(async |story, edge| story.cancel(&edge).await);
        }
        if world.chance(30) {
            self.spawn(async |story, edge| story.delete_and_resend(&edge).await);
        }
        self.spawn(async |story, edge| story.change_webhooks(&edge).await);
        for _ in 0..2 {
            self.spawn(async |story, edge| story.watch(&edge).await);
        }
        for _ in 0..world.pick(0..3) {
            let location = Edge::new(world, self.clock_spread);
            for edge in [location.clone(), location.clone(), location.neighbour()] {
                self.spawn(async move |story, _| story.poll(&edge).await);
            }
        }
    }

    /// Runs a caller, who has an edge of their own. It ends early if the story does.
    fn spawn(self: &Rc<Self>, caller: impl AsyncFnOnce(Rc<Self>, Edge) -> Option<()> + 'static) {
        let story = self.clone();
        let edge = Edge::new(&self.world, self.clock_spread);
        self.world
            .spawn(async move |_| _ = caller(story, edge).await);
    }

    fn learn(&self, id: TaskId, seq: Seq) {
        self.world.history.borrow_mut().of(id).someone_learns(seq);
    }

    fn may_be_deleted(&self) -> bool {
        self.first
            .get()
            .is_some_and(|id| self.world.history.borrow_mut().of(id).may_be_deleted)
    }

    async fn task(&self) -> Option<TaskRef> {
        while self.first.get().is_none() && !self.world.is_calm.get() {
            self.world.pause(10..200).await;
        }
        self.first.get().map(TaskRef::from)
    }

    async fn send_the_message(&self, edge: &Edge) -> Option<TaskId> {
        let mut request = send_request("hello");
        let hook = webhook("hook", self.protocol);
        request.submit.webhook = Some(hook.clone());
        let show = if self.world.chance(50) {
            Show::Never
        } else {
            Show::AtOnce
        };
        let sent = match edge
            .insist(&self.caller, async |tasks| {
                tasks.send(request.clone(), show).await
            })
            .await?
        {
            Ok(sent) => sent,
            // The task was deleted under the very send that found it.
            Err(error) if error.kind == Kind::TaskNotFound && self.may_be_deleted() => return None,
            Err(error) => panic!("a send was refused: {error}"),
        };
        self.learn(sent.summary.id, sent.summary.revision.seq);
        self.world
            .history
            .borrow_mut()
            .of(sent.summary.id)
            .webhooks
            .insert(hook.url);
        Some(sent.summary.id)
    }

    async fn send(&self, edge: &Edge) -> Option<()> {
        self.world.pause(0..1000).await;
        let id = self.send_the_message(edge).await?;
        match self.first.get() {
            None => self.first.set(Some(id)),
            Some(first) => assert!(
                id == first || self.may_be_deleted(),
                "a retry made a second task"
            ),
        }
        Some(())
    }

    /// The task's state and revision, once it is at rest.
    async fn rest(&self, edge: &Edge) -> Option<(State, Seq)> {
        let poll = Poll {
            task: self.task().await?,
            known: None,
            takes_unchanged: false,
            wait: Some(5 * SECOND),
        };
        loop {
            let copy = edge
                .insist(&self.caller, async |tasks| tasks.poll(&poll).await)
                .await?
                .ok()?
                .copy
                .unwrap();
            self.learn(poll.task.id, copy.task.seq);
            if copy.summary.state.is_at_rest() {
                return Some((copy.summary.state, copy.task.seq));
            }
        }
    }

    async fn answer(&self, edge: &Edge, name: &str) -> Option<()> {
        while let (State::InputRequired, seq) = self.rest(edge).await? {
            self.world.pause(0..2000).await;
            let text = format!("{name} answer to {seq}");
            let task = self.task().await?;
            let mut request = send_request(&text);
            request.submit.task = Some(task.clone());
            for _repeat in 0..2 {
                let sent = edge
                    .insist(&self.caller, async |tasks| {
                        tasks.send(request.clone(), Show::Never).await
                    })
                    .await?;
                if sent.is_ok() {
                    self.world
                        .history
                        .borrow_mut()
                        .of(task.id)
                        .answers
                        .push(text.clone());
                }
                self.world.pause(0..2000).await;
            }
        }
        Some(())
    }

    async fn cancel(&self, edge: &Edge) -> Option<()> {
        self.world.pause(0..5000).await;
        let task = self.task().await?;
        let cancelled = edge
            .insist(&self.caller, async |tasks| tasks.cancel(&task).await)
            .await?
            .ok()?;
        assert_eq!(cancelled.task.status.state, State::Canceled);
        self.learn(task.id, cancelled.task.seq);
        Some(())
    }

    async fn delete_and_resend(self: &Rc<Self>, edge: &Edge) -> Option<()> {
        while !self.rest(edge).await?.0.has_ended() {
            self.world.pause(100..1000).await;
        }
        let task = self.task().await?;
        self.world.history.borrow_mut().of(task.id).may_be_deleted = true;
        if let Err(error) = edge
            .insist(&self.caller, async |tasks| tasks.delete(&task).await)
            .await?
        {
            assert_eq!(error.kind, Kind::TaskNotFound);
        }
        self.is_resent.set(true);
        for _ in 0..2 {
            self.spawn(async |story, edge| {
                let id = story.send_the_message(&edge).await?;
                story.after_delete.borrow_mut().push(id);
                Some(())
            });
        }
        Some(())
    }

    async fn change_webhooks(&self, edge: &Edge) -> Option<()> {
        let task = self.task().await?;
        for round in 0..3 {
            self.world.pause(0..3000).await;
            let hook = webhook(&format!("extra-{round}"), self.protocol);
            edge.insist(&self.caller, async |tasks| {
                tasks.set_webhook(&task, hook.clone()).await
            })
            .await?
            .ok()?;
            if self.world.chance(50) {
                self.world
                    .history
                    .borrow_mut()
                    .of(task.id)
                    .webhooks
                    .insert(hook.url);
                continue;
            }
            edge.insist(&self.caller, async |tasks| {
                tasks.delete_webhook(&task, hook.id.clone()).await
            })
            .await?
            .ok()?;
            let left = edge
                .insist(&self.caller, async |tasks| tasks.webhooks(&task).await)
                .await?
                .ok()?;
            assert!(
                left.iter().all(|each| each.id != hook.id),
                "a deleted webhook is still there"
            );
        }
        Some(())
    }

    /// Subscribes to one turn after another, and resumes where a stream has broken or was left.
    async fn watch(&self, edge: &Edge) -> Option<()> {
        let task = self.task().await?;
        let mut told: Option<Task> = None;
        loop {
            let resume = told.as_ref().map(|told| Cursor {
                text: told.seq.to_string(),
                name: "id",
            });
            let feed = edge
                .insist(&self.caller, async |tasks| {
                    tasks.subscribe(&task, resume.clone()).await
                })
                .await?
                .ok()?;
            self.read_feed(task.id, feed, &mut told).await;
            if let Some(ended) = told.take_if(|told| told.status.state.has_ended()) {
                let mut history = self.world.history.borrow_mut();
                history.of(task.id).streamed.push(ended);
                return Some(());
            }
            self.world.pause(1..1500).await;
        }
    }

    /// The reader takes only its first opening, and puts all else together from events.
    async fn read_feed(&self, id: TaskId, mut feed: Feed<Edge>, told: &mut Option<Task>) {
        while !feed.has_ended() && !self.world.is_calm.get() && !self.world.chance(5) {
            let Some(news) = feed.next(None).unwrap() else {
                match feed.receive(0).await {
                    Ok(()) => continue,
                    Err(_) => return,
                }
            };
            let mut history = self.world.history.borrow_mut();
            let history = history.of(id);
            match news {
                News::Heartbeat => {}
                News::Opening(opening) => {
                    let task = &opening.copy.task;
                    history.on_content(task);
                    history.someone_learns(task.seq);
                    let told = told.get_or_insert_with(|| Task::clone(task));
                    assert!(told.seq <= task.seq, "a stream resumed further back");
                }
                News::Change { entry, .. } => {
                    let told = told.as_mut().unwrap();
                    assert!(
                        entry.seq == told.seq + 1 || (entry.follows_loss && entry.seq > told.seq),
                        "a stream skipped or repeated an event"
                    );
                    history.on_event(&entry);
                    history.someone_learns(entry.seq);
                    told.fold(*entry);
                    history.on_content(told);
                }
            }
        }
    }

    /// Polls in bursts that make the task hot.
    async fn poll(&self, edge: &Edge) -> Option<()> {
        let poll = Poll {
            task: self.task().await?,
            known: Some(Known::These(Vec::new())),
            takes_unchanged: false,
            wait: None,
        };
        let id = poll.task.id;
        for count in 0..150 {
            self.world
                .pause(if count % 75 == 74 { 0..4000 } else { 1..60 })
                .await;
            let known = self.world.history.borrow_mut().of(id).known;
            let Ok(polled) = edge.tasks(&self.caller).poll(&poll).await else {
                continue;
            };
            let task = &polled.copy.as_ref().unwrap().task;
            let seq = task.seq;
            self.world.history.borrow_mut().of(id).on_content(task);
            assert!(
                seq >= known,
                "a poll from {:?} gave event {seq} after someone had received {known}",
                polled.source
            );
            self.learn(id, seq);
        }
        Some(())
    }

    /// With no fault to excuse it, the message must get a new task.
    fn resend_in_the_calm(self: &Rc<Self>) {
        if !self.is_resent.get() || self.world.agent_is_gone() {
            return;
        }
        self.spawn(async |story, edge| {
            let sent = edge
                .tasks(&story.caller)
                .send(send_request("hello"), Show::Never)
                .await;
            story.after_delete.borrow_mut().push(
                sent.expect("a deleted task's key is of no more use")
                    .summary
                    .id,
            );
            Some(())
        });
    }

    fn check_retries(&self) {
        let after_delete = self.after_delete.borrow();
        assert!(
            after_delete.iter().all(|id| Some(*id) != self.first.get()),
            "a deleted task came back"
        );
        assert!(
            after_delete.iter().all(|id| *id == after_delete[0]),
            "a retry made two successors"
        );
        let made = self
            .world
            .history
            .borrow()
            .tasks
            .values()
            .filter(|task| task.head.is_some())
            .count();
        assert!(
            made <= 1 + usize::from(self.may_be_deleted()),
            "a message made {made} tasks"
        );
    }
}
