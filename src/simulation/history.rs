//! What the outside world saw of each task, and the promises that must hold of it.

use super::agent;
use super::function::Work;
use super::world::World;
use crate::driver::Post;
use crate::model::{Entry, FailureCode, Role, Seq, State, Task, TaskId, TurnKey};
use crate::task::tests::{entries, fold};
use crate::task::{Head, Phase, Policy};
use std::collections::{BTreeMap, HashSet};

#[derive(Default)]
pub struct History {
    pub tasks: BTreeMap<TaskId, TaskHistory>,
    /// The keys of the turns that the agent works on by itself.
    pub detached: Vec<TurnKey>,
}

#[derive(Default)]
pub struct TaskHistory {
    /// As last committed.
    pub head: Option<Head>,
    /// The last log before any purge.
    pub log: Vec<u8>,
    /// The latest event that any reply, stream or webhook has shown anyone.
    pub known: Seq,
    /// The answers that were confirmed.
    pub answers: Vec<String>,
    /// What streams have told under each id, and what the task has shown as of each.
    events: BTreeMap<Seq, Entry>,
    contents: BTreeMap<Seq, Task>,
    /// What each stream's reader has made of it by its ending.
    pub streamed: Vec<Task>,
    /// The webhooks that must get the ending.
    pub webhooks: HashSet<String>,
    pub may_be_deleted: bool,
    pub agent_was_told: bool,
    pub is_running: bool,
    /// The last run ended in a way that calls for another.
    pub may_run_again: bool,
    /// The calls that the agent took and then failed.
    pub agent_faults: u32,
    /// If its agent has steps.
    pub work: Option<Work>,
    last_run: Option<LastRun>,
    /// For each URL, the bodies by their events.
    deliveries: BTreeMap<String, BTreeMap<Seq, Vec<u8>>>,
}

struct LastRun {
    turn: u32,
    key: TurnKey,
    troubles: u32,
}

impl History {
    pub fn of(&mut self, id: TaskId) -> &mut TaskHistory {
        self.tasks.entry(id).or_default()
    }

    pub fn on_commit(&mut self, head: Head, log: Vec<u8>, has_alarm: bool) {
        assert!(
            has_alarm || head.next_deadline().is_none(),
            "work is pending with no alarm set"
        );
        let task = self.of(head.id);
        if let Some(before) = &task.head {
            assert_eq!(before.nonce, head.nonce, "the task was replaced");
            // An ended task's log gains only the name of its retry.
            let retries = Seq::from(before.retried_as != head.retried_as && head.is_visible());
            let is_as_it_ended = before.state == head.state && head.seq <= before.seq + retries;
            assert!(
                !before.state.has_ended() || (is_as_it_ended && head.seq >= before.seq),
                "an ending changed"
            );
            // A missed heartbeat, or a job that a runner has given up.
            let has_lost_its_job =
                matches!(head.phase, Phase::Scheduled { .. }) || head.state == State::Failed;
            if before.phase == Phase::Detached && has_lost_its_job {
                task.may_run_again = true;
                task.agent_faults += 1;
            }
        }
        if head.bytes > 0 {
            assert!(
                log.starts_with(&task.log) && log.len() as u64 == head.bytes,
                "the log was rewritten"
            );
            task.log = log;
        }
        task.head = Some(head);
    }

    pub fn on_wipe(&self, id: TaskId) {
        assert!(
            !self.tasks[&id].head.as_ref().unwrap().is_visible(),
            "an accepted task was lost"
        );
    }

    /// `troubles` counts the crashes and storage faults of its object so far.
    pub fn on_run(&mut self, head: &Head, troubles: u32) {
        let task = self.of(head.id);
        assert!(
            !std::mem::replace(&mut task.is_running, true),
            "two runs overlap"
        );
        let was_to_run_again = std::mem::take(&mut task.may_run_again);
        let this = LastRun {
            turn: head.turn.number,
            key: head.turn_key(),
            troubles,
        };
        let Some(last) = task.last_run.replace(this) else {
            return;
        };
        let is_same_turn = last.turn == head.turn.number;
        assert_eq!(
            is_same_turn,
            last.key == head.turn_key(),
            "the idempotency key does not follow the turn"
        );
        assert!(
            !is_same_turn || was_to_run_again || troubles > last.troubles,
            "a turn was run again though nothing had failed"
        );
    }
}

impl TaskHistory {
    pub fn someone_learns(&mut self, seq: Seq) {
        let head = self.head.as_ref().unwrap();
        assert!(
            seq <= head.seq || head.takes_live_text(),
            "an event was shown before it was stored"
        );
        self.known = self.known.max(seq);
    }

    /// For a poll, a stream's opening, or what a stream's reader has made of its events.
    pub fn on_content(&mut self, task: &Task) {
        let first = self
            .contents
            .entry(task.seq)
            .or_insert_with(|| as_shown(task));
        assert_eq!(*first, as_shown(task), "an id names two contents");
    }

    pub fn on_event(&mut self, entry: &Entry) {
        let first = self.events.entry(entry.seq).or_insert(entry.clone());
        assert_eq!(first, entry, "an id names two events");
    }

    pub fn on_delivery(&mut self, post: Post) {
        let (_, id) = post
            .headers
            .iter()
            .find(|(name, _)| *name == "webhook-id")
            .unwrap();
        let seq: Seq = id.rsplit('-').next().unwrap().parse().unwrap();
        let body = post.body.into_vec();
        let earlier = self.deliveries.entry(post.url).or_default();
        assert!(
            earlier.keys().all(|earlier| *earlier <= seq),
            "webhooks came out of order"
        );
        assert_eq!(
            *earlier.entry(seq).or_insert(body.clone()),
            body,
            "one webhook id had two bodies"
        );
        self.someone_learns(seq);
    }

    fn check_ending(&self, head: &Head, task: &Task, policy: Policy) {
        assert!(head.state.has_ended(), "the task is stuck");
        if task.status.failure == Some(FailureCode::AgentUnavailable) {
            let has_used_its_attempts = self.agent_faults >= policy.attempts;
            assert!(
                has_used_its_attempts || head.turn.interruptions > 20,
                "an outage cost a task"
            );
        }
        let answer = task.answer().flat_map(|part| part.payloads());
        let answer: String = answer.filter(|text| !text.starts_with('x')).collect();
        if let Some(work) = &self.work {
            work.check(head, task, &answer);
        } else if head.state == State::Completed {
            assert!(
                (1..=head.runs).any(|run| answer == agent::output(run).concat()),
                "the answer is not one call's, exactly once: {answer}"
            );
        }
        if head.state == State::Canceled && head.runs > 0 && policy.takes_cancels {
            assert!(self.agent_was_told, "the agent was not told of the cancel");
        }
    }

    fn check_what_was_said(&self, task: &Task) {
        self.check_against_log();
        assert!(
            self.streamed
                .iter()
                .all(|told| as_shown(told) == as_shown(task)),
            "a stream did not end equal to its task"
        );
        let users = task
            .history
            .iter()
            .filter(|message| message.role == Role::User);
        let said: Vec<_> = users.map(|message| message.text()).collect();
        assert_eq!(
            said.len(),
            said.iter().collect::<HashSet<_>>().len(),
            "a message was recorded twice"
        );
        assert!(
            self.answers.iter().all(|answer| said.contains(answer)),
            "a confirmed answer was lost"
        );
    }

    /// Only the ids that a replacement skips may have shown anything but the log.
    fn check_against_log(&self) {
        let mut folded = Task::default();
        for entry in entries(&self.log) {
            assert!(entry.follows_loss || entry.first_seq() == folded.seq + 1);
            if entry.follows_loss {
                folded.seq = entry.seq - 1;
                self.check_content(&folded);
            }
            for seq in entry.first_seq()..=entry.seq {
                let piece = entry.slice(seq..=seq);
                let told = self.events.get(&seq);
                assert!(
                    told.is_none_or(|told| *told == piece),
                    "a stream is not the log"
                );
                folded.fold(piece);
                self.check_content(&folded);
            }
        }
    }

    fn check_content(&self, folded: &Task) {
        if let Some(shown) = self.contents.get(&folded.seq) {
            assert_eq!(*shown, as_shown(folded), "a poll is not the log");
        }
    }

    fn check_webhooks(&self, head: &Head) {
        // A delete drops what is still owed.
        if self.may_be_deleted {
            return;
        }
        for url in &self.webhooks {
            let last = self
                .deliveries
                .get(url)
                .and_then(|bodies| bodies.keys().next_back());
            assert_eq!(last, Some(&head.seq), "the ending did not reach {url}");
        }
    }
}

/// Less what no caller can see: the chunks that its texts came in.
fn as_shown(task: &Task) -> Task {
    let mut shown = task.clone();
    shown.agent.clear();
    for artifact in &mut shown.artifacts {
        artifact.parts = artifact.joined().parts;
    }
    shown
}

pub fn check_at_the_end(world: &World) {
    let history = world.history.borrow();
    for node in world.tasks() {
        assert_eq!(node.node.alarm(), None);
        let Some(
            seen @ TaskHistory {
                head: Some(head), ..
            },
        ) = history.tasks.get(&node.address.id)
        else {
            continue;
        };
        let task = fold(&seen.log);
        seen.check_ending(head, &task, world.policy.get());
        seen.check_what_was_said(&task);
        seen.check_webhooks(head);
        let is_kept = node.disk.borrow().head_row.is_some();
        assert_eq!(
            is_kept,
            head.is_visible(),
            "a task that is gone still takes storage"
        );
        assert!(seen.may_be_deleted || is_kept == world.retention.get().is_none());
        assert_eq!(
            world.index.state_of(head.id),
            is_kept.then_some(head.state),
            "the list is wrong"
        );
    }
}
