//! What the outside world saw, and the promises that must hold of it.

use super::host::OUTPUT;
use super::world::World;
use crate::driver::Post;
use crate::json;
use crate::model::{FailureCode, Nonce, Part, Role, Seq, State, TurnKey};
use crate::task::tests::{entries, fold};
use crate::task::{Head, Policy};
use std::collections::{BTreeMap, HashSet};

#[derive(Default)]
pub struct History {
    /// The nonce of the task that a send was given.
    pub accepted: Option<Nonce>,
    /// The latest event that any reply, stream or webhook has shown anyone.
    pub known: Seq,
    /// The answers that were confirmed.
    pub answers: Vec<String>,
    pub streamed: Vec<u8>,
    pub stream_ended: bool,
    pub listed: Option<State>,
    pub agent_was_told: bool,
    pub running: bool,
    /// The keys of the turns that the agent works on by itself.
    pub detached: Vec<TurnKey>,
    /// Crashes and faults since the last run began. With none, a turn must not be run again.
    pub excuses: u32,
    /// The calls that the agent took and then failed.
    pub agent_faults: u32,
    /// Heads and logs that were written and are not checked yet.
    pub commits: Vec<(String, Vec<u8>)>,
    last_run: Option<(u32, TurnKey)>,
    deliveries: BTreeMap<Seq, Vec<u8>>,
    stored: Option<Head>,
    /// The last log before any purge.
    log: Vec<u8>,
}

impl History {
    pub fn someone_learns(&mut self, seq: Seq) {
        self.known = self.known.max(seq);
    }

    pub fn run_begins(&mut self, head: &Head) {
        assert!(
            !std::mem::replace(&mut self.running, true),
            "two runs overlap"
        );
        let excuses = std::mem::take(&mut self.excuses);
        if let Some((turn, key)) = self.last_run.replace((head.turn.number, head.turn_key())) {
            assert_eq!(
                turn == head.turn.number,
                key == head.turn_key(),
                "the idempotency key does not follow the turn"
            );
            assert!(
                turn != head.turn.number || excuses > 0,
                "a turn was run again though nothing had failed"
            );
        }
    }

    pub fn webhook_arrives(&mut self, post: Post) {
        let (_, id) = post
            .headers
            .iter()
            .find(|(name, _)| *name == "webhook-id")
            .unwrap();
        let (seq, body): (Seq, _) = (
            id.rsplit('-').next().unwrap().parse().unwrap(),
            post.body.into_vec(),
        );
        assert!(
            self.deliveries.keys().all(|earlier| *earlier <= seq),
            "webhooks came out of order"
        );
        assert_eq!(
            *self.deliveries.entry(seq).or_insert(body.clone()),
            body,
            "one webhook id had two bodies"
        );
        self.someone_learns(seq);
    }
}

pub fn after_a_step(world: &World) {
    #[derive(serde::Deserialize)]
    struct Record {
        #[serde(rename = "task")]
        head: Head,
    }
    let history = &mut *world.history.borrow_mut();
    for (record, log) in std::mem::take(&mut history.commits) {
        let Record { head } = json::load(record.as_bytes()).unwrap();
        if let Some(before) = history.stored.replace(head.clone()) {
            assert_eq!(before.nonce, head.nonce, "the task was replaced");
            assert!(
                !before.state.has_ended() || before.seq == head.seq,
                "an ending changed"
            );
        }
        if head.bytes > 0 {
            assert!(
                log.starts_with(&history.log) && log.len() as u64 == head.bytes,
                "the log was rewritten"
            );
            history.log = log;
        }
    }
    let disk = world.disk.borrow();
    assert!(
        history.known <= history.stored.as_ref().map_or(0, |head| head.seq),
        "an event was shown before it was stored"
    );
    if let Some(head) = &history.stored {
        assert!(
            disk.head_row.is_some() || !head.is_visible(),
            "an accepted task was lost"
        );
        let has_work = disk.head_row.is_some() && head.next_deadline().is_some();
        assert!(
            !has_work || disk.alarm.is_some() || world.alarm_lost.get(),
            "work is pending with no alarm set"
        );
    }
}

pub fn at_the_end(world: &World) {
    let history = world.history.borrow();
    let Some(head) = &history.stored else {
        return assert_eq!(history.accepted, None);
    };
    let task = fold(&history.log);
    assert!(head.state.has_ended(), "the task is stuck");
    assert!(
        entries(&history.log)
            .iter()
            .zip(1..)
            .all(|(entry, seq)| entry.seq == seq)
    );

    if task.status.failure == Some(FailureCode::AgentUnavailable) {
        let attempts = world.rules.get().policy.unwrap().attempts;
        // While the agent is gone from the settings, the default number of attempts holds.
        let attempts = attempts.min(Policy::default().attempts);
        assert!(
            history.agent_faults >= attempts || head.turn.interruptions > 20,
            "an outage cost a task"
        );
    }

    let said: Vec<_> = task
        .history
        .iter()
        .filter(|message| message.role == Role::User)
        .map(|message| message.text())
        .collect();
    assert_eq!(
        said.len(),
        said.iter().collect::<HashSet<_>>().len(),
        "a message was recorded twice"
    );
    assert!(
        history.answers.iter().all(|answer| said.contains(answer)),
        "a confirmed answer was lost"
    );
    if head.state == State::Completed {
        let output = task
            .artifact(&super::host::artifact(head))
            .unwrap()
            .parts
            .iter()
            .map(Part::payload);
        assert!(output.eq(OUTPUT), "the answer is not there exactly once");
        assert_eq!(
            task.status
                .message
                .as_ref()
                .map(|recap| recap.text().contains(&OUTPUT.concat())),
            Some(true)
        );
    }

    assert!(
        history.log.starts_with(&history.streamed)
            && (!history.stream_ended || history.streamed == history.log)
    );
    assert_eq!(
        history.deliveries.keys().next_back(),
        Some(&head.seq),
        "the ending did not reach the webhook"
    );
    assert!(
        head.state != State::Canceled || head.runs == 0 || history.agent_was_told,
        "the agent was not told of the cancel"
    );
    let purges = world.rules.get().retention.is_some();
    assert_eq!(
        history.listed,
        (!purges).then_some(head.state),
        "the list is wrong"
    );
    assert_eq!(world.disk.borrow().head_row.is_none(), purges);
    assert_eq!(world.disk.borrow().alarm, None);
}
