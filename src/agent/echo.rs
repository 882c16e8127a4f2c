//! Answers with the parts that it was sent. A few commands make it behave like a real agent.

use super::{Attempt, Kind, Run};
use crate::a2a::card::{Profile, Skill};
use crate::error::Result;
use crate::json::read::Object;
use crate::json::{Json, object};
use crate::model::{
    Artifact, Chunk, FailureCode, Fault, Message, Outcome, Part, Span, State, Update,
};
use crate::platform::{self, Env};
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

enum Command {
    Echo,
    Ask,
    Fail,
    Sleep(Span),
    Count { last: u64, pause: Span },
}

impl Command {
    /// `None` if it is a command, with arguments that cannot be read.
    fn parse(text: &str) -> Option<Self> {
        let mut words = text.split_whitespace();
        Some(match words.next() {
            Some("/ask") => Self::Ask,
            Some("/fail") => Self::Fail,
            Some("/sleep") => {
                let seconds: f64 = serde_json::from_str(words.next()?).ok()?;
                if seconds < 0.0 {
                    return None;
                }
                Self::Sleep(Span::from_fractional_seconds(seconds))
            }
            Some("/count") => {
                let last = words.next()?.parse().ok()?;
                if !(1..=MAX_COUNT).contains(&last) {
                    return None;
                }
                Self::Count {
                    last,
                    pause: Span::millis(words.next().unwrap_or("0").parse().ok()?),
                }
            }
            _ => Self::Echo,
        })
    }
}

impl Kind for Echo {
    fn run<'a>(&'a self, run: Run<'a>) -> Attempt<'a> {
        Box::pin(async move {
            let message = run.message()?;
            let command = match message.parts.iter().find_map(Part::as_text) {
                // The answer to a question is echoed, whatever it says.
                Some(text) if run.task.number == 1 => Command::parse(text),
                _ => Some(Command::Echo),
            };
            match command {
                None => Err(Fault::lasting(
                    FailureCode::AgentError,
                    format!("The command cannot be read. {USAGE}"),
                )),
                Some(Command::Ask) => Ok(Outcome::Rest(
                    State::InputRequired,
                    Some(Message::from_agent("What should I echo?")),
                )),
                Some(Command::Fail) => Err(Fault::lasting(
                    FailureCode::AgentError,
                    "The agent was asked to fail.",
                )),
                Some(Command::Count { last, pause }) => count(&run, last, pause).await,
                // The checkpoint tells the next run that the sleep is over.
                Some(Command::Sleep(span)) if run.task.checkpoint.is_none() => {
                    run.reporter
                        .send_with_outcome([Update::Checkpoint(Json::build(object! {})?)]);
                    Ok(Outcome::Sleep(span.as_millis()))
                }
                Some(Command::Echo | Command::Sleep(_)) => {
                    let artifact = Artifact::new("echo", message.parts.clone());
                    run.reporter
                        .send_with_outcome([Update::Chunk(Chunk::whole(artifact))]);
                    Ok(Outcome::COMPLETED)
                }
            }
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
                description: description.into(),
                skills: skills.into(),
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
        run.reporter.send([Update::Chunk(chunk)]).await;
        if number == last || pause.is_zero() {
            continue;
        }
        if pause > LONGEST_PAUSE_AWAKE {
            return Ok(Outcome::Sleep(pause.as_millis()));
        }
        platform::sleep(pause).await;
    }
    Ok(Outcome::COMPLETED)
}
