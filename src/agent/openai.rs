//! Streams an answer from any server that speaks OpenAI's chat completions.

use super::{Attempt, Kind, Run};
use crate::driver::Reporter;
use crate::error::{Error, Result};
use crate::json::read::{self, Object, Raw};
use crate::json::{Json, Out, Rope, object};
use crate::model::{
    AnswerPart, Artifact, Chunk, Content, Document, FailureCode, Fault, Message, Outcome, Part, Role, State, Update,
};
use crate::outbound::{Endpoint, Reply};
use crate::platform::Env;
use crate::wire::card::Profile;
use crate::wire::http;
use futures_util::future::LocalBoxFuture;

pub const SETTINGS: &[&str] = &["url", "service", "token_secret", "model", "system", "history_bytes", "parameters"];
/// Every attempt writes this one artifact, so a retry replaces partial output.
const ANSWER: &str = "answer";

pub fn build(settings: &Object<'_>, env: &Env) -> Result<Box<dyn Kind>> {
    let request = object! {
        "model": settings.need_text("model")?,
        "stream": true,
        "stream_options": object! { "include_usage": true },
    };
    let mut request = Json::build(request)?;
    if let Some(parameters) = settings.get("parameters", read::json_object)? {
        if read::object(parameters.raw())?.has("messages") {
            return Err(Error::invalid("cannot set messages").at("parameters"));
        }
        request = Json::merge([&request, &parameters])?;
    }
    Ok(Box::new(OpenAi {
        endpoint: Endpoint::from_settings(settings, env)?,
        request,
        system: settings.text("system")?,
        history_bytes: settings.get("history_bytes", |raw| read::count_within(raw, 0..=4 << 20))?.unwrap_or(32 << 10)
            as usize,
    }))
}

struct OpenAi {
    endpoint: Endpoint,
    /// All but the messages.
    request: Json,
    system: Option<String>,
    history_bytes: usize,
}

impl Kind for OpenAi {
    fn run<'a>(&'a self, run: Run<'a>) -> Attempt<'a> {
        Box::pin(async move {
            let reporter = run.reporter;
            let mut reply = self.ask(run).await?;
            if reply.status != 200 {
                return Err(self.refusal(reply).await);
            }
            let mut answer = Answer { reporter, begun: false, model: None, usage: None, finish_reason: None };
            if http::is_json(&reply.media_type()) {
                self.take(&reply.bytes().await?, &mut answer).await?;
                return answer.finish();
            }
            let mut events = reply.events();
            loop {
                match events.next().await {
                    Ok(Some(sent)) if sent.data.trim() == "[DONE]" => return answer.finish(),
                    Ok(Some(sent)) if sent.event == "error" => {
                        return Err(self.reported(read::document(sent.data.as_bytes(), read::MAX_DEPTH).ok()));
                    }
                    Ok(Some(sent)) => self.take(sent.data.as_bytes(), &mut answer).await?,
                    // Once the model has said why it stopped, only the usage can be missing.
                    Ok(None) | Err(_) if answer.finish_reason.is_some() => return answer.finish(),
                    Ok(None) => return Err(Fault::passing("The model's stream ended before its answer did.")),
                    Err(fault) => return Err(fault),
                }
            }
        })
    }

    fn endpoint(&self) -> Option<&Endpoint> {
        Some(&self.endpoint)
    }

    fn accepts(&self, part: &Part) -> bool {
        matches!(part.content, Content::Text(_) | Content::Data(_)) || part.mode().starts_with("image/")
    }

    fn profile(&self) -> LocalBoxFuture<'_, Profile> {
        let input_modes = ["text/plain", "application/json", "image/*"].map(String::from).into();
        Box::pin(async { Profile { input_modes, ..Profile::default() } })
    }
}

impl OpenAi {
    async fn ask(&self, run: Run<'_>) -> Result<Reply<'_>, Fault> {
        let request = read::object(self.request.raw())?;
        let system = self.system.as_ref().map(|system| object! { "role": "system", "content": system });
        let earlier = self.earlier_turns(&run).await?.into_iter().rev().flatten().map(Out::Rendered);
        let messages = system.into_iter().chain(earlier).chain(run.document.history.iter().map(|said| message(said)));
        // A parameter set to null takes out a default that the server does not know.
        let fields = request
            .members()
            .filter(|(_, value)| value.get() != "null")
            .map(|(name, value)| (name, Out::Raw(value.get())));
        let body = Out::Object(fields.collect()).and(object! { "messages": Out::list(messages) }).render();
        let task = run.task;
        // The call may stay open for minutes, and many may be open in one isolate.
        drop(run);
        let headers = [("accept", "text/event-stream"), ("idempotency-key", &*task.turn_key().to_string())];
        self.endpoint
            .send(&self.endpoint.below("/chat/completions"), &headers, Some(body), Some(&task.turn.trace))
            .await
    }

    /// Whole exchanges, newest first, for as long as they fit the budget.
    async fn earlier_turns(&self, run: &Run<'_>) -> Result<Vec<Vec<Rope>>, Fault> {
        let (mut turns, mut spent) = (Vec::new(), 0);
        if self.history_bytes > 0 {
            run.earlier_tasks(|task| {
                // A caller who sends the conversation along has sent this exchange already.
                let resent = |question: &Message| {
                    run.document.history.iter().rev().skip(1).any(|said| said.parts == question.parts)
                };
                let turn = if task.last_user_message().is_some_and(resent) { Vec::new() } else { exchange(&task) };
                spent += turn.iter().map(Rope::len).sum::<usize>();
                turns.extend((spent <= self.history_bytes).then_some(turn));
                spent < self.history_bytes
            })
            .await?;
        }
        Ok(turns)
    }

    /// A model server's reason is often what the caller needs: that the prompt is too long, say.
    async fn refusal(&self, mut reply: Reply<'_>) -> Fault {
        let mut fault = reply.fault();
        if matches!(reply.status, 400 | 404 | 413 | 422)
            && let Some(reason) = read::document(&reply.error_body().await, read::MAX_DEPTH).ok().and_then(reason)
        {
            fault.message = format!("{} {}", fault.message, self.endpoint.secrets.quote(&reason));
        }
        fault
    }

    fn reported(&self, error: Option<&Raw>) -> Fault {
        let reason = self.endpoint.secrets.quote(&error.and_then(reason).unwrap_or_default());
        Fault::lasting(FailureCode::AgentError, format!("The model reported an error. {reason}")).retried()
    }

    /// Takes one chunk of a stream, or a whole completion.
    async fn take(&self, json: &[u8], answer: &mut Answer<'_>) -> Result<(), Fault> {
        let chunk = read::body(json)?;
        if let Some(error) = chunk.raw("error") {
            return Err(self.reported(Some(error)));
        }
        answer.model = chunk.text("model")?.or(answer.model.take());
        answer.usage = chunk.get("usage", Json::compact)?.or(answer.usage.take());
        let Some(choice) = chunk.items("choices", read::object)?.into_iter().next() else { return Ok(()) };
        answer.finish_reason = choice.text("finish_reason")?.or(answer.finish_reason.take());
        let said = choice.get("delta", read::object)?.or(choice.get("message", read::object)?).unwrap_or_default();
        if let Some(text) = said.get("content", token)?.filter(|text| !text.is_empty()).or(said.text("refusal")?) {
            answer.reporter.send_text(ANSWER, &text, std::mem::replace(&mut answer.begun, true)).await;
        }
        Ok(())
    }
}

struct Answer<'a> {
    reporter: &'a Reporter,
    begun: bool,
    model: Option<String>,
    usage: Option<Json>,
    finish_reason: Option<String>,
}

impl Answer<'_> {
    fn finish(self) -> Result<Outcome, Fault> {
        if matches!(self.finish_reason.as_deref(), Some("abort" | "error")) {
            return Err(Fault::passing("The model's server cut the answer short."));
        }
        if !self.begun && self.finish_reason.is_none() {
            return Err(Fault::lasting(FailureCode::InvalidAgentResponse, "The model gave no answer.").retried());
        }
        let metadata = Json::build(
            object! { "model": self.model, "finish_reason": self.finish_reason, "usage": self.usage.as_ref() },
        )?;
        let artifact = Artifact { metadata: Some(metadata), ..Artifact::new(ANSWER, vec![Part::text("")]) };
        self.reporter.send_with_outcome([Update::Chunk(Chunk { append: self.begun, ..Chunk::whole(artifact) })]);
        Ok(Outcome::COMPLETED)
    }
}

/// Workers AI sends a token such as `6` or `true` as that JSON value, not as a string.
fn token(raw: &Raw) -> Result<String> {
    if raw.get().starts_with(['"', '[', '{']) { read::string(raw) } else { Ok(raw.get().to_owned()) }
}

/// Each server wraps its reason in its own way.
fn reason(error: &Raw) -> Option<String> {
    if let Ok(fields) = read::object(error) {
        return ["error", "errors", "message", "detail"].into_iter().find_map(|name| fields.raw(name)).and_then(reason);
    }
    read::string(error).ok().or_else(|| reason(read::list(error, Ok).ok()?.first()?))
}

/// A completed task's question and answer. History that came with its send is left out: a caller
/// who sends history sends it each time.
fn exchange(task: &Document) -> Vec<Rope> {
    let Some(question) = task.last_user_message().filter(|_| task.status.state == State::Completed) else {
        return Vec::new();
    };
    let text = task.answer().into_iter().flat_map(|part| match part {
        AnswerPart::Text(chunks) => chunks,
        AnswerPart::Other(_) => Vec::new(),
    });
    vec![message(question).render(), object! { "role": "assistant", "content": Out::Joined(text.collect()) }.render()]
}

/// Plain text where it can be, since some servers take nothing else.
fn message(message: &Message) -> Out<'_> {
    let content = if message.parts.iter().all(|part| image_url(part).is_none()) {
        Out::Joined(message.parts.iter().flat_map(|part| ["\n", part.payload()]).skip(1).collect())
    } else {
        Out::list(message.parts.iter().map(|part| match image_url(part) {
            Some(url) => object! { "type": "image_url", "image_url": object! { "url": url } },
            None => object! { "type": "text", "text": part.payload() },
        }))
    };
    object! { "role": if message.role == Role::User { "user" } else { "assistant" }, "content": content }
}

fn image_url(part: &Part) -> Option<Out<'_>> {
    match &part.content {
        Content::Url(url) => Some(url.into()),
        Content::Bytes(bytes) => {
            Some(Out::Joined(vec!["data:", part.media_type.as_deref().unwrap_or_default(), ";base64,", bytes]))
        }
        Content::Text(_) | Content::Data(_) => None,
    }
}
