//! What the operator is told of a task's ending.

use super::FailureCode;
use crate::error::{Error, Result};
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;
use std::ops::AddAssign;

/// What an agent has counted besides tokens, by name.
pub type Meters = BTreeMap<String, u64>;

pub fn check_meter_name(name: &str) -> Result<()> {
    let is_plain = |byte: u8| byte.is_ascii_alphanumeric() || b"_-.".contains(&byte);
    if !(1..=64).contains(&name.len()) || !name.bytes().all(is_plain) {
        return Err(Error::invalid(
            "a name is up to 64 letters, digits, '_', '-' and '.'",
        ));
    }
    Ok(())
}

/// A model's tokens, as its server counted them.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Tokens {
    pub input: u32,
    pub output: u32,
}

impl Tokens {
    pub fn total(self) -> u64 {
        u64::from(self.input) + u64::from(self.output)
    }

    pub fn count(given: u64) -> u32 {
        u32::try_from(given).unwrap_or(u32::MAX)
    }
}

impl AddAssign for Tokens {
    fn add_assign(&mut self, more: Self) {
        self.input = self.input.saturating_add(more.input);
        self.output = self.output.saturating_add(more.output);
    }
}

/// Why a task failed, in the words of the log: with no secret, and no quotation of its message.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Blame {
    pub code: FailureCode,
    pub cause: String,
}
