//! The settings that the lifecycle goes by.

use crate::model::time::DAY;
use crate::model::{Instant, QueueKind, Span};

/// An agent's limits.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Policy {
    pub deadline: Span,
    pub input_timeout: Span,
    pub attempts: u32,
    /// Whether the agent wants to hear that a task it holds has been stopped.
    pub takes_cancels: bool,
    /// Each of its calls makes the turn's output anew, and none goes on from an earlier one's.
    pub starts_over: bool,
    /// Output that a crash loses will come again, so it need not be stored before it is shown.
    pub can_repeat_output: bool,
    /// It is never called. Its runners take their jobs from its queue.
    pub has_runners: bool,
    /// The most turns that it holds at once.
    pub cap: Option<u32>,
    /// For each owner, under that cap.
    pub max_waiting: u32,
    pub queue_timeout: Span,
    /// The turns of a conversation run one at a time.
    pub is_ordered: bool,
    pub heartbeat: Option<Span>,
}

impl Default for Policy {
    fn default() -> Self {
        Self {
            deadline: DAY,
            input_timeout: 7 * DAY,
            attempts: 5,
            takes_cancels: false,
            starts_over: false,
            can_repeat_output: false,
            has_runners: false,
            cap: None,
            max_waiting: 10_000,
            queue_timeout: 7 * DAY,
            is_ordered: false,
            heartbeat: None,
        }
    }
}

impl Policy {
    pub fn has_queue(self) -> bool {
        self.cap.is_some() || self.has_runners
    }

    /// How many slots its queue hands out unasked.
    pub fn pushed_slots(self) -> Option<u32> {
        if self.has_runners { Some(0) } else { self.cap }
    }
}

/// The settings as they stand when a command is applied.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Rules {
    /// Absent while the agent is gone from the settings.
    pub policy: Option<Policy>,
    pub retention: Option<Span>,
    /// When this isolate began to serve.
    pub up_since: Instant,
}

impl Rules {
    /// The queues that a new turn takes a ticket for.
    pub fn queues(&self) -> Vec<QueueKind> {
        let mut queues = Vec::new();
        // An agent that is gone may come back ordered, and a turn's order cannot be settled later.
        if self.policy.is_none_or(|policy| policy.is_ordered) {
            queues.push(QueueKind::Conversation);
        }
        if self.policy.is_some_and(Policy::has_queue) {
            queues.push(QueueKind::Agent);
        }
        queues
    }
}
