//! The runs that are under way in this isolate. Each takes some 30 KB that no claim counts, for as
//! long as its agent keeps the call open.

use crate::model::{Instant, Span, TaskAddress};
use hashlink::LinkedHashMap;

pub const MAX_RUNS: usize = 768;
pub const MAX_RUNS_OF_OWNER: usize = 512;
/// A run that the runtime cuts off cannot say so. One that lives is heard of every few seconds.
const SILENCE: Span = Span::seconds(30);

/// When each was last heard of, longest ago first.
#[derive(Default)]
pub struct Runs(LinkedHashMap<TaskAddress, Instant>);

impl Runs {
    /// Returns whether this task has a place, from now or from before.
    pub fn admit(&mut self, task: TaskAddress, now: Instant) -> bool {
        while self.0.front().is_some_and(|(_, at)| *at + SILENCE <= now) {
            self.0.pop_front();
        }
        if !self.0.contains_key(&task) && self.is_full_for(task) {
            return false;
        }
        self.on_sign_of_life(task, now);
        true
    }

    fn is_full_for(&self, task: TaskAddress) -> bool {
        if self.0.len() < MAX_RUNS_OF_OWNER {
            return false;
        }
        let own = self.0.keys().filter(|other| other.owner == task.owner);
        self.0.len() >= MAX_RUNS || own.count() >= MAX_RUNS_OF_OWNER
    }

    pub fn on_sign_of_life(&mut self, task: TaskAddress, now: Instant) {
        self.0.insert(task, now);
    }

    pub fn on_end(&mut self, task: TaskAddress) {
        self.0.remove(&task);
    }
}
