//! Where objects are to be made. A hint counts only on the first call that an object ever gets.

use super::{Bindings, Env};
use crate::error::Result;
use crate::json::Json;
use crate::json::read::{self, Raw};
use std::cell::RefCell;

const NAMES: [&str; 11] = [
    "wnam", "enam", "sam", "weur", "eeur", "apac", "apac-ne", "apac-se", "oc", "afr", "me",
];

thread_local!(static OF_AGENTS: RefCell<Vec<(String, LocationHint)>> = const { RefCell::new(Vec::new()) });

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct LocationHint(&'static str);

impl LocationHint {
    pub fn decode(raw: &Raw) -> Result<Self> {
        read::choice(raw, &NAMES.map(|name| (name, Self(name))))
    }

    pub fn of_directory(env: &Env) -> Result<Option<Self>> {
        env.setting("LOCATION_HINT", |name| {
            Self::decode(Json::of_value(&name)?.raw())
        })
    }

    /// Whoever calls an agent's objects has read the settings, and so has passed these on.
    pub fn set_for_agents(hints: Vec<(String, Self)>) {
        OF_AGENTS.set(hints);
    }

    pub(super) fn of_agent(agent: &str) -> Option<Self> {
        OF_AGENTS.with_borrow(|hints| Some(hints.iter().find(|(id, _)| id == agent)?.1))
    }

    pub(super) fn name(self) -> &'static str {
        self.0
    }
}
