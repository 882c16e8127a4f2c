//! Keeps a task's timeline. It is read off the phase at the end of each change, so no rule has to mind it.

use super::Phase;
use super::change::Draft;
use crate::error::excerpt;
use crate::model::{Activity, QueueKind};

const MAX_CAUSE_CHARS: usize = 140;

impl Draft<'_> {
    pub(super) fn keep_timeline(&mut self) {
        let Some(activity) = self.activity() else {
            return;
        };
        let timeline = &mut self.head.timeline;
        let was_attempt = timeline.latest() == Some(Activity::Attempt);
        if let (Some(fault), true) = (&self.fault, was_attempt) {
            timeline.explain(excerpt(&fault.message, MAX_CAUSE_CHARS));
        }
        if timeline.latest() == Some(activity) {
            return;
        }
        timeline.begin(activity, self.now);
        if let Some(failure) = &self.failure {
            timeline.explain(excerpt(&failure.cause, MAX_CAUSE_CHARS));
        }
    }

    pub(super) fn explain_attempt(&mut self, cause: &str) {
        if self.head.timeline.latest() == Some(Activity::Attempt) {
            self.head.timeline.explain(cause.into());
        }
    }

    /// `None` if it is as it was.
    fn activity(&self) -> Option<Activity> {
        let turn = &self.head.turn;
        let latest = self.head.timeline.latest();
        let has_failed = self.fault.is_some();
        Some(match self.head.phase {
            Phase::Running | Phase::Detached => Activity::Attempt,
            Phase::Waiting => Activity::Question,
            Phase::Ended { .. } if latest.is_some() || self.has_recorded_status() => {
                Activity::Ending(self.head.state)
            }
            Phase::Ended { .. } | Phase::Expired | Phase::Erased => return None,
            Phase::InQueue(QueueKind::Conversation) => Activity::InConversation,
            Phase::InQueue(QueueKind::Agent) if self.policy().has_runners => Activity::ForRunner,
            _ if turn.away_since.is_some() && has_failed => Activity::ForReturn,
            _ if has_failed => Activity::ForRetry,
            Phase::InQueue(QueueKind::Agent) if self.head.waits_again() => return None,
            Phase::InQueue(QueueKind::Agent) => Activity::ForSlot,
            // An upstream works on between two polls.
            Phase::Scheduled { .. } if turn.has_job => return None,
            Phase::Scheduled { until } => match latest {
                Some(Activity::Attempt) if until > self.now => Activity::Sleep,
                _ if until <= self.now && self.policy().has_runners => Activity::ForRunner,
                None | Some(Activity::Attempt | Activity::Question) => Activity::Starting,
                Some(_) => return None,
            },
        })
    }
}
