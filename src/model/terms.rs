//! What an operator has set for one owner, and what that owner has used of it.

use super::{Instant, Meters, Webhook};
use crate::error::{Kind, Result};
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;

/// In an allowance and in a month's use, this name counts tasks. Any other is a meter's.
pub const TASKS: &str = "tasks";

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Terms {
    /// The most of each that a month may have.
    pub monthly: Meters,
    pub webhook: Option<Webhook>,
    /// What happened before there was a webhook is no news for it.
    pub webhook_since: Instant,
}

/// Whatever it does not name stays.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct TermsChange {
    pub drops_caps: bool,
    /// `None` takes a cap away.
    pub caps: BTreeMap<String, Option<u64>>,
    pub drops_webhook: bool,
    pub webhook: Option<Webhook>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Account {
    pub terms: Terms,
    /// By the index's clock.
    pub at: Instant,
    /// In the month of `at`.
    pub used: Meters,
}

impl Terms {
    pub fn apply(&mut self, change: &TermsChange, now: Instant) {
        if change.drops_caps {
            self.monthly.clear();
        }
        for (name, cap) in &change.caps {
            match cap {
                Some(cap) => self.monthly.insert(name.clone(), *cap),
                None => self.monthly.remove(name),
            };
        }
        if self.webhook.is_none() {
            self.webhook_since = now;
        }
        if change.drops_webhook || change.webhook.is_some() {
            self.webhook.clone_from(&change.webhook);
        }
    }
}

impl Account {
    /// Fails if any cap has been reached.
    pub fn require_room(&self) -> Result<()> {
        for (name, cap) in &self.terms.monthly {
            if self.used.get(name).unwrap_or(&0) >= cap {
                return Err(Kind::AllowanceUsed.because(format!(
                    "This owner has used its allowance of {cap} {name} for {}. It starts afresh with each month, in UTC.",
                    self.at.month()
                )));
            }
        }
        Ok(())
    }
}
