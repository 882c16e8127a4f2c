//! Posts each turn to any HTTP handler, which answers at once, streams, or calls back later.

use super::format::{self, Answer, Format, Reading, update};
use super::{Attempt, Kind, Run};
use crate::a2a::{Encoder, View};
use crate::error::Result;
use crate::http;
use crate::json::read::{self, Object};
use crate::json::{Out, Rope, object};
use crate::model::{
    Content, FailureCode, Fault, MAX_TASK_BYTES, Message, Outcome, Part, Protocol, Report, Role,
    State, Turn, Update,
};
use crate::outbound::{AgentReply, Call, Endpoint, Framing, http_url};
use crate::platform::{Env, Url};
use base64::Engine;
use base64::engine::general_purpose::STANDARD;

pub const SETTINGS: &[&str] = &[
    "url",
    "service",
    "token_secret",
    "headers",
    "cancel_url",
    "format",
    "heartbeat_seconds",
];

const NO_WAY_BACK: &str = "The agent wants to call back, but was given no callback URL: nothing vouches for the host \
                           that the task was sent to. Set PUBLIC_URL.";

const PAGE: &str =
    "The agent's reply is a web page. If that is its answer, set `format = \"text\"`.";
const DATA_STREAM: &str = "The agent's reply is the data stream of the AI SDK before version 5, for which there is \
                           no `format`. Reply with its UI message stream, or its text stream.";

pub fn build(fields: &Object<'_>, env: &Env) -> Result<Box<dyn Kind>> {
    let mut endpoint = Endpoint::from_settings(fields, env)?;
    let cancel_url = fields.get("cancel_url", http_url)?;
    let format = fields.get("format", |raw| read::choice(raw, &format::NAMES))?;
    if let Some(url) = &cancel_url {
        endpoint.trust(url);
    }
    Ok(Box::new(Http {
        endpoint,
        cancel_url,
        format: format.unwrap_or(Format::Native),
    }))
}

struct Http {
    endpoint: Endpoint,
    cancel_url: Option<Url>,
    format: Format,
}

impl Kind for Http {
    fn run<'a>(&'a self, run: Run<'a>) -> Attempt<'a> {
        Box::pin(self.attempt(run))
    }

    fn starts_over(&self) -> bool {
        true
    }

    fn endpoint(&self) -> Option<&Endpoint> {
        Some(&self.endpoint)
    }

    fn takes_cancels(&self) -> bool {
        self.cancel_url.is_some()
    }

    fn cancel<'a>(&'a self, turn: &'a Turn) -> Attempt<'a, ()> {
        Box::pin(async move {
            let Some(url) = &self.cancel_url else {
                return Ok(());
            };
            let body = Some(object! { "taskId": turn.id }.render());
            let call = Call {
                task: Some(turn),
                follows_found: false,
                ..Call::to(url.clone())
            };
            let reply = self.endpoint.send(call, body).await?;
            if reply.is_success() {
                return Ok(());
            }
            let fault = reply.fault().await;
            if fault.is_lasting() {
                Ok(())
            } else {
                Err(fault)
            }
        })
    }
}

impl Http {
    async fn attempt(&self, run: Run<'_>) -> Result<Outcome, Fault> {
        let reporter = run.reporter;
        let can_call_back = run.base_url.is_some();
        let answer = Answer::new(run.content.answer_id(run.task.number));

        let mut reply = self.post(run).await?;
        if !reply.is_success() || reply.status == 206 {
            return Err(reply.fault().await);
        }
        let format = self.format_of(&reply)?;
        let report = match Body::of(&reply, format) {
            _ if reply.status == 202 => accepted(&mut reply).await?,
            _ if matches!(reply.status, 204 | 205) => Report::ending_in(Outcome::COMPLETED),
            Body::Stream(format, framing) => {
                Reading::new(format, answer)
                    .follow(reply.events(framing), reporter)
                    .await
            }
            Body::Whole(format) => whole(&mut reply, format, answer).await?,
            Body::Page => return Err(Fault::invalid(PAGE).with_sample(&reply.error_body().await)),
            Body::File => file(&mut reply).await?,
        };
        match format::conclude(report, reporter)? {
            Outcome::Detach if !can_call_back => {
                Err(Fault::lasting(FailureCode::AgentError, NO_WAY_BACK))
            }
            outcome => Ok(outcome),
        }
    }

    /// A reply's own word counts before the setting.
    fn format_of(&self, reply: &AgentReply<'_>) -> Result<Format, Fault> {
        if reply.header("x-vercel-ai-data-stream").is_some() {
            return Err(Fault::invalid(DATA_STREAM));
        }
        if reply.header("x-vercel-ai-ui-message-stream").is_some() {
            return Ok(Format::AiSdk);
        }
        // What a JavaScript agent returns, unless that is a `Response`.
        if reply.media_type() == "application/vnd.a2a-edge.update+json" {
            return Ok(Format::Native);
        }
        Ok(self.format)
    }

    async fn post(&self, mut run: Run<'_>) -> Result<AgentReply<'_>, Fault> {
        let turn = run.task;
        let key = turn.turn_key().to_string();
        let mut headers = vec![("idempotency-key", key.as_str())];
        if let Some(extensions) = &turn.trace.wishes.extensions {
            headers.push(("a2a-extensions", extensions));
        }
        let call = Call {
            url: self.endpoint.url.clone(),
            headers,
            task: Some(turn),
            follows_found: false,
        };
        let make_body = async || {
            run.fetch_content().await?;
            run.scope_to_caller().await?;
            let body = request_body(&run)?;
            Ok(Some(run.put_content_into(body)))
        };
        self.endpoint.send_made(call, make_body).await
    }
}

fn request_body(run: &Run<'_>) -> Result<Rope, Fault> {
    let turn = run.task;
    let encoder = Encoder::new(Protocol::V1, &run.content);
    let callback = run.base_url.map(|base| {
        let url = format!("{base}/a2a/callbacks/{}/{}", turn.caller.owner, turn.id);
        object! { "url": url, "token": &turn.callback_token }
    });
    let body = object! {
        "task": encoder.task(&run.content, View::default()),
        "message": encoder.message(run.message()?),
        "metadata": run.content.turn_metadata(),
        "skill": run.content.skill.as_ref(),
        "acceptedOutputModes": Out::strings(&turn.trace.wishes.output_modes),
        "caller": object! { "owner": turn.caller.owner, "org": turn.caller.org.as_ref(), "sub": &turn.caller.sub },
        "attempt": turn.attempt,
        "callback": callback,
    };
    Ok(body.render())
}

/// What a reply's body is declared to be.
enum Body {
    Stream(Format, Framing),
    Whole(Format),
    Page,
    File,
}

impl Body {
    fn of(reply: &AgentReply<'_>, format: Format) -> Self {
        let media_type = reply.media_type();
        let is_text = media_type.starts_with("text/");
        let is_unlabelled = media_type.is_empty();
        if let Some(framing) = Framing::declared_by(&media_type) {
            return Self::Stream(format, framing);
        }
        match format {
            _ if http::is_json(&media_type) => Self::Whole(format),
            Format::Native if is_unlabelled => Self::Whole(format),
            _ if media_type == http::HTML && format != Format::Text => Self::Page,
            _ if !is_text && !is_unlabelled => Self::File,
            Format::OpenAi | Format::Anthropic | Format::AiSdk => {
                Self::Stream(format, Framing::ServerSent)
            }
            // A text of known length is not still being written.
            _ if reply.header("content-length").is_some() => Self::Whole(Format::Plain),
            _ => Self::Stream(Format::Plain, Framing::None),
        }
    }
}

async fn whole(
    reply: &mut AgentReply<'_>,
    format: Format,
    answer: Answer,
) -> Result<Report, Fault> {
    let mut body = reply.utf8_in_pieces().await?;
    if format == Format::Native
        && let Some(report) = update::of_long_reply(&mut body)
    {
        return report;
    }
    let body = body.into_vec();
    if body.is_empty() {
        return empty(reply.status);
    }
    // No model's reply has a `state`, so a handler can ask or fail in any format.
    if matches!(format, Format::OpenAi | Format::Anthropic) && update::has_state(&body) {
        return Ok(Reading::new(Format::Native, answer).whole(body));
    }
    Ok(Reading::new(format, answer).whole(body))
}

/// Its body is an update like any other. Text, such as a framework's `Accepted`, is a progress note.
async fn accepted(reply: &mut AgentReply<'_>) -> Result<Report, Fault> {
    let body = reply.utf8().await?;
    if body.trim_ascii().is_empty() {
        return Ok(Report::default());
    }
    if reply.media_type() == "text/plain" {
        let note = Message::from_agent(String::from_utf8_lossy(&body));
        return Ok(Report {
            updates: vec![Update::Progress(Some(note))],
            outcome: None,
        });
    }
    update::of_callback(&body).map_err(|error| {
        let message = format!("The body of the agent's 202 is no update: {error}. Send none, or add \"state\": \"working\".");
        Fault::invalid(message).with_sample(&body)
    })
}

/// A 201 says that the work is done, but a 200 promises an answer.
fn empty(status: u16) -> Result<Report, Fault> {
    if status == 201 {
        return Ok(Report::ending_in(Outcome::COMPLETED));
    }
    Err(Fault::invalid(
        "The agent gave no answer. Its reply had an empty body. An agent with nothing to say answers 204.",
    ))
}

async fn file(reply: &mut AgentReply<'_>) -> Result<Report, Fault> {
    let body = reply.bytes().await?;
    if body.is_empty() {
        return empty(reply.status);
    }
    if body.len() as u64 / 3 * 4 > MAX_TASK_BYTES {
        return Err(Fault::too_large());
    }
    let disposition = reply.header("content-disposition");
    let file = Part {
        media_type: Some(reply.media_type()),
        filename: disposition.as_deref().and_then(http::filename),
        ..Part::new(Content::Bytes(STANDARD.encode(body).into()))
    };
    let answer = Message::new(Role::Agent, vec![file]);
    Ok(Report::ending_in(Outcome::Rest(
        State::Completed,
        Some(answer),
    )))
}
