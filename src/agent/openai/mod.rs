//! Streams an answer from any server that speaks OpenAI's chat completions.

pub mod completion;
mod history;
mod prompt;
pub mod transcript;

use super::{Attempt, Kind, Run};
use crate::a2a::card::Profile;
use crate::driver::Reporter;
use crate::error::{Error, Result};
use crate::http;
use crate::json::read::{self, Object, Raw};
use crate::json::settings::{Count, setting_type};
use crate::json::{Json, Out, Rope, object};
use crate::model::{
    Artifact, Chunk, Content, Ending, FailureCode, Fault, Message, Outcome, Part, Role, Update,
};
use crate::outbound::{AgentReply, Call, Endpoint, Events, guard};
use crate::platform::Env;
use completion::Completion;
use futures_util::future::LocalBoxFuture;
use serde::Deserialize;

pub const SETTINGS: &[&str] = &[
    "url",
    "service",
    "token_secret",
    "headers",
    "model",
    "system",
    "history_bytes",
    "parameters",
    "allow_truncated",
];
/// Every attempt writes this one artifact, so a retry replaces partial output.
const ANSWER: &str = "answer";
const KEEP_ALIVES: [&str; 3] = ["ping", "heartbeat", "keep-alive"];
const DEFAULT_HISTORY_BYTES: u32 = 32 * 1024;
const MAX_HISTORY_BYTES: u32 = 4 * 1024 * 1024;

#[derive(Deserialize)]
struct Settings {
    #[serde(deserialize_with = "crate::json::settings::need_text")]
    model: String,
    #[serde(default, deserialize_with = "crate::json::settings::text")]
    system: Option<String>,
    history_bytes: Option<Count<0, MAX_HISTORY_BYTES>>,
    parameters: Option<Parameters>,
    #[serde(default)]
    allow_truncated: bool,
}

setting_type!(Parameters(Json) = parameters);

fn parameters(raw: &Raw) -> Result<Json> {
    if read::object(raw)?.has("messages") {
        return Err(Error::invalid("cannot set messages"));
    }
    Json::compact(raw)
}

pub fn build(fields: &Object<'_>, env: &Env) -> Result<Box<dyn Kind>> {
    let settings: Settings = fields.settings()?;
    let mut request = Json::build(object! {
        "model": settings.model,
        "stream": true,
        "stream_options": object! { "include_usage": true },
    })?;
    if let Some(Parameters(parameters)) = &settings.parameters {
        request = Json::merge(&[&request, parameters])?;
    }
    Ok(Box::new(OpenAi {
        endpoint: Endpoint::from_settings(fields, env)?,
        request,
        system: settings.system,
        history_bytes: settings
            .history_bytes
            .map_or(DEFAULT_HISTORY_BYTES, |Count(bytes)| bytes) as usize,
        allow_truncated: settings.allow_truncated,
    }))
}

struct OpenAi {
    endpoint: Endpoint,
    /// All but the messages.
    request: Json,
    system: Option<String>,
    history_bytes: usize,
    allow_truncated: bool,
}

impl Kind for OpenAi {
    fn run<'a>(&'a self, run: Run<'a>) -> Attempt<'a> {
        Box::pin(async move {
            let mut answer = Answer {
                reporter: run.reporter,
                completion: Completion::default(),
                has_begun: false,
            };
            let mut reply = self.ask(run).await?;
            if reply.status != 200 {
                return Err(reply.fault().await);
            }
            if reply.is_one_document().await? {
                let body = reply.bytes().await?;
                let text = answer.completion.take(&reply.recoded(body)?)?;
                answer.send(text).await;
            } else {
                answer.take_stream(reply.events()).await?;
            }
            answer.finish(self.allow_truncated)
        })
    }

    fn endpoint(&self) -> Option<&Endpoint> {
        Some(&self.endpoint)
    }

    fn is_ordered(&self) -> bool {
        self.history_bytes > 0
    }

    fn accepts(&self, part: &Part) -> bool {
        !part.is_file() || part.mode().starts_with("image/")
    }

    /// The model's server fetches an image's URL, from inside its own network.
    fn check(&self, message: &Message, open_hosts: &[String]) -> Result<()> {
        if message.role == Role::User && prompt::is_empty(message) {
            return Err(Error::invalid("A message to a model must not be empty."));
        }
        for part in &message.parts {
            if let Content::Url(url) = &part.content {
                guard::check_image(url, open_hosts)?;
            }
        }
        Ok(())
    }

    fn profile(&self) -> LocalBoxFuture<'_, Profile> {
        let input_modes = ["text/plain", "application/json", "image/*"]
            .map(String::from)
            .into();
        Box::pin(async {
            Profile {
                input_modes,
                ..Profile::default()
            }
        })
    }
}

impl OpenAi {
    async fn ask(&self, mut run: Run<'_>) -> Result<AgentReply<'_>, Fault> {
        let head = run.task;
        let key = head.turn_key().to_string();
        let call = Call {
            headers: vec![("accept", http::EVENT_STREAM), ("idempotency-key", &key)],
            task: Some(head),
            ..Call::to(self.endpoint.url.below("/chat/completions"))
        };
        let make_body = async || {
            run.fetch_content().await?;
            let body = self.body(&run).await?;
            Ok(Some(run.put_content_into(body)))
        };
        self.endpoint.send_made(call, make_body).await
    }

    async fn body(&self, run: &Run<'_>) -> Result<Rope, Fault> {
        // The settings may have changed since the send.
        for said in &run.content.history {
            self.check(said, run.open_hosts)
                .map_err(|error| Fault::lasting(FailureCode::AgentError, error.into_message()))?;
        }
        let request = read::object(self.request.raw())?;
        let mut messages = Vec::new();
        if let Some(system) = &self.system {
            messages.push(object! { "role": "system", "content": system });
        }
        let earlier = history::earlier_turns(self, run).await?;
        messages.extend(earlier.into_iter().map(Out::Rendered));
        let own = run
            .content
            .history
            .iter()
            .filter(|said| !prompt::is_empty(said));
        messages.extend(own.map(|said| prompt::message(said)));

        let mut fields = Vec::new();
        for (name, value) in request.members() {
            // A parameter set to null takes out a default that the server does not know.
            if value.get() != "null" {
                fields.push((name, Out::Raw(value.get())));
            }
        }
        fields.push(("messages", Out::list(messages)));
        Ok(Out::Object(fields).render())
    }
}

/// A completion on its way into the task.
struct Answer<'a> {
    reporter: &'a Reporter,
    completion: Completion,
    has_begun: bool,
}

impl Answer<'_> {
    async fn take(&mut self, json: &[u8]) -> Result<(), Fault> {
        let text = self.completion.take(json)?;
        self.send(text).await;
        Ok(())
    }

    async fn send(&mut self, text: String) {
        if !text.is_empty() {
            self.reporter.send_text(ANSWER, text, self.has_begun).await;
            self.has_begun = true;
        }
    }

    async fn take_stream(&mut self, mut events: Events<'_>) -> Result<(), Fault> {
        let broken = loop {
            let sent = match events.next().await {
                Ok(Some(sent)) => sent,
                Ok(None) => {
                    break Fault::passing(completion::ENDED_EARLY)
                        .with_sample(events.stray_lines());
                }
                Err(fault) => break fault,
            };
            if sent.is_error() {
                return Err(completion::reported(sent.data.as_bytes()));
            }
            if sent.is_done() {
                self.completion.note_unread(events.stray_lines());
                return Ok(());
            }
            if read::is_among(&sent.name, &KEEP_ALIVES) {
                continue;
            }
            let data = sent.data.trim();
            if !data.starts_with('{') && !matches!(sent.name.as_str(), "" | "message") {
                let event = format!("event: {} {data}", sent.name);
                self.completion.note_unread(event.as_bytes());
                continue;
            }
            if data.is_empty() {
                continue;
            }
            match self.take(data.as_bytes()).await {
                Ok(()) => {}
                Err(_) if sent.is_cut => break Fault::passing(completion::ENDED_EARLY),
                // A gateway in trouble may put anything into a stream.
                Err(fault) if fault.code == FailureCode::InvalidAgentResponse => {
                    return Err(fault.retried());
                }
                Err(fault) => return Err(fault),
            }
        };
        // Once the model has said why it stopped, only the usage can be missing.
        if self.completion.has_finished() {
            Ok(())
        } else {
            Err(broken)
        }
    }

    fn finish(self, allow_truncated: bool) -> Result<Outcome, Fault> {
        let lack = self.completion.lack();
        let ending = match self.completion.ending() {
            Ending::TokenLimit if allow_truncated && lack.is_none() => Ending::Stopped,
            ending => ending,
        };
        if self.has_begun && !matches!(ending, Ending::Broken(_)) {
            let metadata = Some(self.completion.metadata()?);
            let artifact = Artifact {
                metadata,
                ..Artifact::new(ANSWER, vec![Part::text("")])
            };
            self.reporter.send_with_outcome([Update::Chunk(Chunk {
                append: true,
                ..Chunk::whole(artifact)
            })]);
        }
        self.reporter
            .send_with_outcome(self.completion.tokens().map(Update::Spent));
        let doubt = self.completion.doubt().unwrap_or_default();
        Ok(ending.outcome_showing(lack, doubt))
    }
}
