//! Looks the message up in a KV namespace.

use super::{Attempt, Kind, Run};
use crate::error::Result;
use crate::json::read::Object;
use crate::model::{Fault, Message, Outcome, State};
use crate::platform::Env;

pub const SETTINGS: &[&str] = &[];

pub fn build(_settings: &Object<'_>, _env: &Env) -> Result<Box<dyn Kind>> {
    Ok(Box::new(Glossary))
}

struct Glossary;

impl Kind for Glossary {
    fn run<'a>(&'a self, run: Run<'a>) -> Attempt<'a> {
        Box::pin(async move {
            let word = run.message()?.text();
            let Ok(glossary) = run.env.kv("GLOSSARY") else {
                return Err(Fault::away("The glossary is not bound."));
            };
            let Ok(entry) = glossary.get(&word).text().await else {
                return Err(Fault::passing("The glossary could not be read."));
            };
            let text = entry.unwrap_or_else(|| format!("There is no entry for {word}."));
            let answer = Message::from_agent(text);
            Ok(Outcome::Rest(State::Completed, Some(answer)))
        })
    }
}
