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
        Self { due: now + backoff(self.failures + 1, nonce, longest), failures: self.failures + 1 }
    }
}

/// A second, doubled for each further failure, give or take a fifth. The task's nonce supplies the
/// jitter, so tasks that failed together do not return together.
pub fn backoff(failures: u32, nonce: Digest, longest: Millis) -> Millis {
    let nominal = (SECOND << failures.saturating_sub(1).min(20)).min(longest);
    let jitter = nonce.derive("jitter", failures.into()).bytes().first().copied().unwrap_or(0);
    nominal * 4 / 5 + nominal * 2 / 5 * u64::from(jitter) / 255
}
