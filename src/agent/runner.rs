//! An agent with no address. Its runners ask for jobs, and call back. `task/jobs.rs` has the argument.

use super::http::request;
use super::{Attempt, Kind, Run};
use crate::error::Result;
use crate::json::read::Object;
use crate::json::{Out, Rope, object};
use crate::model::{Fault, Span};
use crate::platform::Env;

pub const SETTINGS: &[&str] = &["heartbeat_seconds"];

pub fn build(_fields: &Object<'_>, _env: &Env) -> Result<Box<dyn Kind>> {
    Ok(Box::new(Runner))
}

struct Runner;

impl Kind for Runner {
    fn run<'a>(&'a self, _run: Run<'a>) -> Attempt<'a> {
        Box::pin(async { Err(Fault::away("The agent's kind has just become `runner`.")) })
    }

    fn starts_over(&self) -> bool {
        true
    }

    fn has_runners(&self) -> bool {
        true
    }
}

/// An `http` agent's request, with what that has in its headers and its settings.
pub async fn job(mut run: Run<'_>, heartbeat: Span) -> Result<Rope, Fault> {
    let turn = run.task;
    let answer_id = run.content.answer_id(turn.number);
    run.scope_to_caller().await?;
    let key = turn.turn_key().to_string();
    let heartbeat_seconds = heartbeat.as_fractional_seconds().to_string();
    let more = object! {
        "idempotencyKey": &key,
        "heartbeatSeconds": Out::Raw(&heartbeat_seconds),
        "isRepeat": turn.is_repeat,
        "answerId": answer_id,
        "headers": request::headers_as_json(turn, &key),
    };
    let job = request::body_with_steps(&run)?.and(more).render();
    Ok(run.put_content_into(job))
}
