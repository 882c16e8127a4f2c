//! Backoff for agents, webhooks and the index.

use crate::model::{Instant, Nonce, Span, is_default};
use serde::{Deserialize, Serialize};

/// Work that is to be tried, perhaps again.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Retry {
    pub due: Instant,
    #[serde(default, skip_serializing_if = "is_default")]
    pub failures: u32,
}

impl Retry {
    pub fn at(due: Instant) -> Self {
        Self { due, failures: 0 }
    }

    pub fn failed(self, nonce: Nonce, longest: Span, now: Instant) -> Self {
        Self {
            due: now + backoff(self.failures + 1, nonce, longest),
            failures: self.failures + 1,
        }
    }
}

/// A second, doubled for each further failure.
pub fn backoff(failures: u32, nonce: Nonce, longest: Span) -> Span {
    let doublings = failures.saturating_sub(1).min(20);
    jittered(Span::seconds(1 << doublings).min(longest), nonce, failures)
}

/// The span, give or take a fifth. The task's nonce supplies the jitter, so tasks that failed
/// together do not return together.
pub fn jittered(span: Span, nonce: Nonce, round: u32) -> Span {
    let [dice, ..] = *nonce.0.derive("jitter", round.into()).bytes();
    let lowest = span - span / 5;
    let spread = 2 * (span / 5);
    lowest + u64::from(dice) * spread / u64::from(u8::MAX)
}
