//! Where a task's time went. It lives in the task's head, so it costs no row, and must stay small.

use super::{Instant, Span, State, is_default};
use serde::{Deserialize, Serialize};

/// Of more stretches than these together, the first and the latest are kept.
const FIRST_STRETCHES: usize = 6;
const LATEST_STRETCHES: usize = 14;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Activity {
    /// For the server, which is usually a moment.
    Starting,
    InConversation,
    ForSlot,
    ForRunner,
    ForRetry,
    ForReturn,
    Sleep,
    Attempt,
    Question,
    Ending(State),
    /// It stands for so many that were dropped.
    Omitted(u32),
}

/// It lasts until the next begins.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Stretch {
    #[serde(rename = "is")]
    pub activity: Activity,
    pub at: Instant,
    /// Why an attempt or the task failed.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cause: Option<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Stretches(pub Vec<Stretch>);

impl Stretches {
    pub fn latest(&self) -> Option<Activity> {
        self.0.last().map(|stretch| stretch.activity)
    }

    /// Gives the latest a cause.
    pub fn explain(&mut self, cause: String) {
        if let Some(latest) = self.0.last_mut() {
            latest.cause = Some(cause);
        }
    }

    pub fn begin(&mut self, activity: Activity, now: Instant) {
        let at = self.0.last().map_or(now, |latest| latest.at.max(now));
        self.0.push(Stretch {
            activity,
            at,
            cause: None,
        });
        if self.0.len() > FIRST_STRETCHES + 1 + LATEST_STRETCHES {
            self.0.remove(FIRST_STRETCHES + 1);
            if let Some(gap) = self.0.get_mut(FIRST_STRETCHES) {
                gap.cause = None;
                gap.activity = match gap.activity {
                    Activity::Omitted(count) => Activity::Omitted(count.saturating_add(1)),
                    _ => Activity::Omitted(2),
                };
            }
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct TimedStep {
    pub name: String,
    pub at: Instant,
    pub length: Span,
    /// So many steps before it are left out.
    #[serde(default, skip_serializing_if = "is_default")]
    pub follows_omitted: u32,
}

/// As a task's object gives it.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Timeline {
    pub stretches: Stretches,
    pub steps: Vec<TimedStep>,
    pub now: Instant,
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_long_one_keeps_its_two_ends_and_counts_the_rest() {
        let mut stretches = Stretches::default();
        for millis in 0..1000 {
            stretches.begin(Activity::Attempt, Instant::from_millis(millis));
        }
        let times: Vec<_> = stretches.0.iter().map(|each| each.at.as_millis()).collect();
        assert_eq!(times, (0..7).chain(986..1000).collect::<Vec<_>>());
        assert_eq!(stretches.0[6].activity, Activity::Omitted(980));
    }
}
