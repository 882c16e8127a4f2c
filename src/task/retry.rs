//! Backoff for agents, webhooks and the index.

use crate::model::time::SECOND;
use crate::model::{Digest, Millis, is_default};
use serde::{Deserialize, Serialize};

/// Work that is to be tried, perhaps again.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Retry {
    pub due: Millis,
    #[serde(default, skip_serializing_if = "is_default")]
    pub failures: u32,
}

impl Retry {
    pub fn at(due: Millis) -> Self {
        Self { due, failures: 0 }
    }

    pub fn failed(self, nonce: Digest, longest: Millis, now: Millis) -> Self {
        Self {
            due: now + backoff(self.failures + 1, nonce, longest),
            failures: self.failures + 1,
        }
    }
}

/// A second, doubled for each further failure.
pub fn backoff(failures: u32, nonce: Digest, longest: Millis) -> Millis {
    let doublings = failures.saturating_sub(1).min(20);
    jittered((SECOND << doublings).min(longest), nonce, failures)
}

/// The span, give or take a fifth. The task's nonce supplies the jitter, so tasks that failed
/// together do not return together.
pub fn jittered(span: Millis, nonce: Digest, round: u32) -> Millis {
    let jitter = nonce
        .derive("jitter", round.into())
        .bytes()
        .first()
        .copied()
        .unwrap_or(0);
    let fifth = span / 5;
    (span - fifth).saturating_add(fifth.saturating_mul(2 * u64::from(jitter)) / 255)
}
