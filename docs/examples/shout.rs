//! Answers in capitals.

use super::{Attempt, Kind, Run};
use crate::error::Result;
use crate::json::read::Object;
use crate::model::{Message, Outcome, State};
use crate::platform::Env;

pub const SETTINGS: &[&str] = &["suffix"];

pub fn build(settings: &Object<'_>, _env: &Env) -> Result<Box<dyn Kind>> {
    Ok(Box::new(Shout {
        suffix: settings.text("suffix")?.unwrap_or_default(),
    }))
}

struct Shout {
    suffix: String,
}

impl Kind for Shout {
    fn run<'a>(&'a self, run: Run<'a>) -> Attempt<'a> {
        Box::pin(async move {
            let answer = run.message()?.text().to_uppercase() + &self.suffix;
            Ok(Outcome::Rest(
                State::Completed,
                Some(Message::from_agent(answer)),
            ))
        })
    }
}
