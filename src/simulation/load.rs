//! The turns that the agent has, and the promises that limit them: its cap, and each conversation's order.

use crate::model::{Digest, Instant, TaskId};
use crate::task::{Head, Phase, Policy};
use std::collections::BTreeMap;

#[derive(Default)]
pub struct Load {
    /// When each text was first sent.
    pub sent: BTreeMap<String, Instant>,
    /// When the agent first took it.
    pub started: BTreeMap<String, Instant>,
    /// The turns that are stored and not yet at rest.
    open: BTreeMap<TaskId, Turn>,
    has_job_above_cap: bool,
}

struct Turn {
    conversation: Digest,
    stored_at: Instant,
    /// The most that the cap has allowed since then. A lowered cap takes no slot back.
    largest_cap: u32,
    has_run: bool,
    /// The agent has taken it under a cap, and has not refused it since.
    is_held: bool,
    is_refused: bool,
}

impl Load {
    pub fn on_commit(&mut self, head: &Head, policy: Policy, now: Instant) {
        if head.state.is_at_rest() {
            self.open.remove(&head.id);
            return;
        }
        let turn = self.open.entry(head.id).or_insert_with(|| Turn {
            conversation: head.agent_context(),
            stored_at: now,
            largest_cap: policy.cap.unwrap_or(u32::MAX),
            has_run: false,
            is_held: false,
            is_refused: false,
        });
        let was_refused = turn.is_refused;
        turn.is_refused = turn.has_run && matches!(head.phase, Phase::InQueue(_));
        turn.is_held &= !turn.is_refused;
        // A job that had frozen goes on by itself, and cannot be made to wait.
        if was_refused && head.phase == Phase::Detached {
            self.has_job_above_cap = true;
        }
    }

    pub fn on_new_cap(&mut self, cap: Option<u32>) {
        for turn in self.open.values_mut() {
            turn.largest_cap = turn.largest_cap.max(cap.unwrap_or(u32::MAX));
        }
    }

    pub fn held_besides(&self, id: TaskId) -> u32 {
        let held = self
            .open
            .iter()
            .filter(|(other, turn)| **other != id && turn.is_held);
        held.count() as u32
    }

    pub fn on_run(&mut self, head: &Head, text: &str, policy: Policy, now: Instant) {
        self.started.entry(text.to_owned()).or_insert(now);
        let turn = self.open.get_mut(&head.id).unwrap();
        turn.has_run = true;
        turn.is_held |= policy.cap.is_some();
        let largest_cap = turn.largest_cap;
        assert!(
            self.held_besides(head.id) < largest_cap || self.has_job_above_cap,
            "the cap was passed"
        );
        if policy.is_ordered {
            self.check_order(head, self.sent[text]);
        }
    }

    fn check_order(&self, head: &Head, sent_at: Instant) {
        let conversation = head.agent_context();
        for (id, other) in &self.open {
            if *id != head.id && other.conversation == conversation {
                assert!(!other.has_run, "two turns of a conversation ran at once");
                assert!(
                    other.stored_at >= sent_at,
                    "a conversation ran out of order"
                );
            }
        }
    }
}
