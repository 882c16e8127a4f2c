//! Posts each turn to any HTTP handler, which answers at once, streams, or calls back later.

mod draft;
mod label;
mod stream;
mod text;
pub mod update;

use super::{Attempt, Kind, Run};
use crate::a2a::{Encoder, View};
use crate::error::Result;
use crate::http;
use crate::json::read::{self, Object};
use crate::json::{Out, Rope, object};
use crate::model::{
    Artifact, Chunk, Content, Ending, FailureCode, Fault, MAX_TASK_BYTES, Message, Outcome, Part,
    Protocol, Report, Span, State, Update,
};
use crate::outbound::{AgentReply, Call, Endpoint, HttpUrl};
use crate::platform::{self, Env, Url};
use crate::task::Head;
use base64::Engine;
use draft::Draft;
use serde::Deserialize;
use stream::Stream;

pub const SETTINGS: &[&str] = &[
    "url",
    "service",
    "token_secret",
    "headers",
    "cancel_url",
    "heartbeat_seconds",
];

/// The driver would start a call again that has left a checkpoint, so this ends before its handler does.
const LONGEST_CALL: Span = Span::seconds(13 * 60 - 5);

const NO_WAY_BACK: &str = "The agent wants to call back, but was given no callback URL: nothing vouches for the host \
                           that the task was sent to. Set PUBLIC_URL.";

#[derive(Deserialize)]
struct Settings {
    cancel_url: Option<HttpUrl>,
}

pub fn build(fields: &Object<'_>, env: &Env) -> Result<Box<dyn Kind>> {
    let mut endpoint = Endpoint::from_settings(fields, env)?;
    let cancel_url = fields
        .settings::<Settings>()?
        .cancel_url
        .map(|HttpUrl(url)| url);
    if let Some(url) = &cancel_url {
        endpoint.trust(url);
    }
    Ok(Box::new(Http {
        endpoint,
        cancel_url,
    }))
}

struct Http {
    endpoint: Endpoint,
    cancel_url: Option<Url>,
}

impl Kind for Http {
    fn run<'a>(&'a self, run: Run<'a>) -> Attempt<'a> {
        Box::pin(async move {
            let attempt = platform::within(LONGEST_CALL, self.attempt(run)).await;
            attempt.unwrap_or_else(|| Err(Fault::call_too_long()))
        })
    }

    fn endpoint(&self) -> Option<&Endpoint> {
        Some(&self.endpoint)
    }

    fn takes_cancels(&self) -> bool {
        self.cancel_url.is_some()
    }

    fn cancel<'a>(&'a self, head: &'a Head) -> Attempt<'a, ()> {
        Box::pin(async move {
            let Some(url) = &self.cancel_url else {
                return Ok(());
            };
            let body = Some(object! { "taskId": head.id }.render());
            let call = Call {
                task: Some(head),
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
        let answer_id = answer_id(run.task);
        let mut draft = Draft::of(&run)?;

        let mut reply = self.post(run).await?;
        if !reply.is_success() || reply.status == 206 {
            return Err(reply.fault().await);
        }
        reporter.send(draft.discard()?).await;
        let media_type = reply.media_type();
        let report = if reply.status == 202 {
            update::accepted(&reply.error_body().await)
        } else if media_type == http::EVENT_STREAM || http::is_json_lines(&media_type) {
            Stream::new(reporter, answer_id, draft)
                .follow(reply.events())
                .await?
        } else {
            whole_reply(reply, &answer_id).await?
        };
        // Stored with the outcome: were they stored first, a crash between would double them.
        reporter.send_with_outcome(report.updates);
        match report.outcome {
            Some(outcome) => Ok(outcome),
            None if can_call_back => Ok(Outcome::Detach),
            None => Err(Fault::lasting(FailureCode::AgentError, NO_WAY_BACK)),
        }
    }

    async fn post(&self, mut run: Run<'_>) -> Result<AgentReply<'_>, Fault> {
        let head = run.task;
        let key = head.turn_key().to_string();
        let mut headers = vec![("idempotency-key", key.as_str())];
        if let Some(extensions) = &head.turn.trace.wishes.extensions {
            headers.push(("a2a-extensions", extensions));
        }
        let call = Call {
            url: self.endpoint.url.clone(),
            headers,
            task: Some(head),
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
    let head = run.task;
    let encoder = Encoder::new(Protocol::V1, &run.content);
    let callback = run.base_url.map(|base| {
        let url = format!("{base}/a2a/callbacks/{}/{}", head.caller.owner, head.id);
        object! { "url": url, "token": head.callback_token() }
    });
    let body = object! {
        "task": encoder.task(&run.content, View::default()),
        "message": encoder.message(run.message()?),
        "metadata": run.content.turn_metadata(),
        "skill": run.content.skill.as_ref(),
        "acceptedOutputModes": Out::strings(&head.turn.trace.wishes.output_modes),
        "caller": object! { "owner": head.caller.owner, "org": head.caller.org.as_ref(), "sub": &head.caller.sub },
        "attempt": head.turn.attempt(),
        "callback": callback,
    };
    Ok(body.render())
}

/// The artifact for a reply that is a stream or a file.
fn answer_id(head: &Head) -> String {
    match head.turn.number {
        1 => "answer".into(),
        turn => format!("answer-{turn}"),
    }
}

async fn whole_reply(mut reply: AgentReply<'_>, answer_id: &str) -> Result<Report, Fault> {
    let body = reply.bytes().await?;
    if body.is_empty() {
        // 201, 204 and 205 say that the work is done. A 200 promises an answer.
        let ending = if matches!(reply.status, 201 | 204 | 205) {
            Ending::Declared
        } else {
            Ending::Stopped
        };
        let lack = "Its reply had an empty body. An agent with nothing to say answers 204.";
        return Ok(Report::ending_in(ending.outcome(Some(lack), None)));
    }
    let media_type = reply.media_type();
    let is_unlabelled = media_type.is_empty();
    if http::is_json(&media_type) || (is_unlabelled && read::body(&body).is_ok()) {
        let body = reply.recoded(body)?;
        return update::decode(&body, State::Completed)
            .map_err(|error| Fault::from(error).with_sample(&body));
    }
    if media_type.starts_with("text/") || (is_unlabelled && str::from_utf8(&body).is_ok()) {
        let text = reply.text(body)?;
        let lack = text
            .trim()
            .is_empty()
            .then_some("Its reply was empty but for white space.");
        return Ok(Report::ending_in(
            Ending::Stopped.outcome(lack, Some(Message::from_agent(text))),
        ));
    }
    if body.len() as u64 / 3 * 4 > MAX_TASK_BYTES {
        return Err(Fault::too_large());
    }
    let file = Part {
        media_type: Some(if is_unlabelled {
            "application/octet-stream".into()
        } else {
            media_type
        }),
        filename: reply
            .content_disposition
            .as_deref()
            .and_then(http::filename),
        ..Part::new(Content::Bytes(
            base64::engine::general_purpose::STANDARD
                .encode(body)
                .into(),
        ))
    };
    let updates = vec![Update::Chunk(Chunk::whole(Artifact::new(
        answer_id,
        vec![file],
    )))];
    Ok(Report {
        updates,
        outcome: Some(Ending::Stopped.outcome(None, None)),
    })
}
