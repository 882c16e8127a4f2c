//! The calls that this isolate has open to agents, or to webhooks. Each takes 20 to 30 KB that no
//! claim counts, for as long as the other side keeps it open.

use crate::model::{Instant, Span, TaskAddress};
use hashlink::LinkedHashMap;

/// A call that the runtime cuts off cannot say so. One that lives is heard of every few seconds.
const SILENCE: Span = Span::seconds(30);

/// A task, and which of its webhooks.
pub type Call = (TaskAddress, u32);

/// A task's call to its agent. No webhook has this number.
pub fn run_of(task: TaskAddress) -> Call {
    (task, 0)
}

pub struct Places {
    pub(super) limit: usize,
    pub(super) share: usize,
    /// Those that were heard of longest ago come first.
    calls: LinkedHashMap<Call, Open>,
}

struct Open {
    heard_at: Instant,
    /// Spent waiting for room, and not yet given back.
    lost_time: Span,
}

impl Places {
    pub(super) fn for_runs() -> Self {
        Self::new(768, 512)
    }

    pub(super) fn for_deliveries() -> Self {
        Self::new(384, 256)
    }

    fn new(limit: usize, share: usize) -> Self {
        Self {
            limit,
            share,
            calls: LinkedHashMap::new(),
        }
    }

    /// Returns whether this call has a place, from now or from before.
    pub fn admit(&mut self, call: Call, now: Instant) -> bool {
        while let Some((_, oldest)) = self.calls.front()
            && oldest.heard_at + SILENCE <= now
        {
            self.calls.pop_front();
        }
        if !self.calls.contains_key(&call) && self.is_full_for(call) {
            return false;
        }
        self.on_sign_of_life(call, now);
        true
    }

    fn is_full_for(&self, (task, _): Call) -> bool {
        if self.calls.len() < self.share {
            return false;
        }
        let tasks = self.calls.keys().map(|(other, _)| other);
        self.calls.len() >= self.limit
            || tasks.filter(|other| other.owner == task.owner).count() >= self.share
    }

    pub fn on_sign_of_life(&mut self, call: Call, now: Instant) {
        let open = Open {
            heard_at: now,
            lost_time: self.lost_time(call),
        };
        self.calls.insert(call, open);
    }

    pub(super) fn on_lost_time(&mut self, call: Call, span: Span) {
        if let Some(open) = self.calls.get_mut(&call) {
            open.lost_time = open.lost_time + span;
        }
    }

    pub fn lost_time(&self, call: Call) -> Span {
        self.calls
            .get(&call)
            .map_or(Span::ZERO, |open| open.lost_time)
    }

    pub fn on_time_given_back(&mut self, call: Call) {
        if let Some(open) = self.calls.get_mut(&call) {
            open.lost_time = Span::ZERO;
        }
    }

    pub fn on_end(&mut self, call: Call) {
        self.calls.remove(&call);
    }
}
