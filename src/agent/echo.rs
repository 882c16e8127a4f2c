//! Answers with the parts that it was sent. A few commands make it behave like a real agent.

use super::{Attempt, Kind, Run};
use crate::error::Result;
use crate::json::read::Object;
use crate::json::{Json, object};
use crate::model::{
    Artifact, Chunk, FailureCode, Fault, Message, Outcome, Part, Span, State, Update,
};
use crate::platform::{self, Env};
use crate::wire::card::{Profile, Skill};
use futures_util::future::LocalBoxFuture;

pub const SETTINGS: &[&str] = &[];
const MAX_COUNT: u64 = 20_000;
/// A longer pause between numbers is spent asleep, on an alarm.
const LONGEST_PAUSE_AWAKE: Span = Span::seconds(2);
const USAGE: &str =
    "The commands are /sleep SECONDS, /count N [MS] with N from 1 to 20000, /ask and /fail.";

pub fn build(_settings: &Object<'_>, _env: &Env) -> Result<Box<dyn Kind>> {
    Ok(Box::new(Echo))
}

struct Echo;

impl Kind for Echo {
    fn run<'a>(&'a self, run: Run<'a>) -> Attempt<'a> {
        Box::pin(async move {
            let message = run.message()?;
            // The answer to a question is echoed, whatever it says.
            let text = message
                .parts
                .iter()
                .find_map(Part::as_text)
                .filter(|_| run.task.turn.number == 1)
                .unwrap_or_default();
            let mut words = text.split_whitespace();
            let misuse = || {
                Fault::lasting(
                    FailureCode::AgentError,
                    format!("The command cannot be read. {USAGE}"),
                )
            };
            match words.next() {
                Some("/ask") => {
                    return Ok(Outcome::Rest(
                        State::InputRequired,
                        Some(Message::from_agent("What should I echo?")),
                    ));
                }
                Some("/fail") => {
                    return Err(Fault::lasting(
                        FailureCode::AgentError,
                        "The agent was asked to fail.",
                    ));
                }
                Some("/sleep") if run.task.checkpoint.is_none() => {
                    let seconds = words
                        .next()
                        .and_then(|word| serde_json::from_str::<f64>(word).ok())
                        .filter(|seconds| *seconds >= 0.0);
                    let span = Span::from_fractional_seconds(seconds.ok_or_else(misuse)?);
                    run.reporter
                        .send_with_outcome([Update::Checkpoint(Json::build(object! {})?)]);
                    return Ok(Outcome::Sleep(span.as_millis()));
                }
                Some("/count") => {
                    let last = words
                        .next()
                        .and_then(|word| word.parse().ok())
                        .filter(|last| (1..=MAX_COUNT).contains(last));
                    let pause = words
                        .next()
                        .map_or(Ok(0), str::parse)
                        .map_err(|_| misuse())?;
                    return count(&run, last.ok_or_else(misuse)?, Span::millis(pause)).await;
                }
                _ => {}
            }
            run.reporter
                .send_with_outcome([Update::Chunk(Chunk::whole(Artifact::new(
                    "echo",
                    message.parts.clone(),
                )))]);
            Ok(Outcome::COMPLETED)
        })
    }

    fn profile(&self) -> LocalBoxFuture<'_, Profile> {
        let description = format!("Answers with what it was sent. {USAGE}");
        let examples = ["Hello", "/count 40 50", "/ask", "/sleep 30", "/fail"]
            .map(String::from)
            .into();
        let skills = vec![Skill {
            description: description.clone(),
            examples,
            ..Skill::named("echo".into())
        }];
        Box::pin(async {
            Profile {
                description,
                skills,
                ..Profile::default()
            }
        })
    }
}

/// The stored artifact says how far an interrupted run got.
async fn count(run: &Run<'_>, last: u64, pause: Span) -> Result<Outcome, Fault> {
    let first = run
        .content
        .artifact("count")
        .map_or(0, |artifact| artifact.parts.len() as u64)
        + 1;
    // With a checkpoint, a run that outlasts its alarm handler is carried on by the next.
    run.reporter
        .send([Update::Checkpoint(Json::build(object! {})?)])
        .await;
    for number in first..=last {
        let artifact = Artifact::new("count", vec![Part::text(format!("{number} "))]);
        let chunk = Chunk {
            append: number > 1,
            last: number == last,
            ..Chunk::whole(artifact)
        };
        run.reporter
            .send(chunk.with_end_apart().into_iter().map(Update::Chunk))
            .await;
        match pause {
            _ if number == last => {}
            _ if pause.is_zero() => {}
            _ if pause <= LONGEST_PAUSE_AWAKE => platform::sleep(pause).await,
            _ => return Ok(Outcome::Sleep(pause.as_millis())),
        }
    }
    Ok(Outcome::COMPLETED)
}
