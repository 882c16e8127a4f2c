//! Posts each turn to any HTTP handler, which answers at once or calls back later.

use super::{Attempt, Kind, Run};
use crate::error::Result;
use crate::json::object;
use crate::json::read::Object;
use crate::model::{FailureCode, Fault, Message, Outcome, Protocol, State};
use crate::outbound::{self, Endpoint, Reply};
use crate::platform::{self, Env};
use crate::task::Task;
use crate::wire::a2a::Encoder;
use crate::wire::{View, http, update};

pub const SETTINGS: &[&str] = &["url", "service", "token_secret", "cancel_url"];

pub fn build(settings: &Object<'_>, env: &Env) -> Result<Box<dyn Kind>> {
    Ok(Box::new(Http {
        endpoint: Endpoint::from_settings(settings, env)?,
        cancel_url: settings.get("cancel_url", outbound::url)?,
    }))
}

struct Http {
    endpoint: Endpoint,
    cancel_url: Option<String>,
}

impl Kind for Http {
    fn run<'a>(&'a self, mut run: Run<'a>) -> Attempt<'a> {
        Box::pin(async move {
            run.confine().await?;
            let reporter = run.reporter;
            let mut reply = self.post(run).await?;
            if reply.status == 202 {
                return Ok(Outcome::Detach);
            }
            if reply.status != 200 {
                return Err(reply.fault());
            }
            let media_type = reply.media_type();
            if media_type.starts_with("text/") {
                let text = platform::decode_text(&reply.bytes().await?, http::charset(&reply.content_type))?;
                return Ok(Outcome::Rest(State::Completed, Some(Message::from_agent(text))));
            }
            if !http::is_json(&media_type) {
                let message = "The agent's reply is neither text nor JSON. It needs a Content-Type of text/* or application/json.";
                return Err(Fault::lasting(FailureCode::InvalidAgentResponse, message));
            }
            let report = update::decode(&reply.bytes().await?, State::Completed)?;
            // Stored with the outcome: were they stored first, a crash between would double them.
            reporter.send_with_outcome(report.updates);
            Ok(report.outcome.unwrap_or(Outcome::Detach))
        })
    }

    fn endpoint(&self) -> Option<&Endpoint> {
        Some(&self.endpoint)
    }

    fn recalls(&self) -> bool {
        self.cancel_url.is_some()
    }

    fn recall<'a>(&'a self, task: &'a Task) -> Attempt<'a, ()> {
        Box::pin(async move {
            let Some(url) = &self.cancel_url else { return Ok(()) };
            let reply = self
                .endpoint
                .send(url, &[], Some(object! { "taskId": task.id }.render()), Some(&task.turn.trace))
                .await?;
            Some(reply.fault()).filter(|fault| fault.retry_after.is_some()).map_or(Ok(()), Err)
        })
    }
}

impl Http {
    async fn post(&self, run: Run<'_>) -> Result<Reply<'_>, Fault> {
        let (task, encoder) = (run.task, Encoder::new(Protocol::V1, &run.document));
        let callback_url = format!("{}/a2a/callbacks/{}/{}", run.base_url, task.caller.owner, task.id);
        let body = object! {
            "task": encoder.task(&run.document, View::default()),
            "message": encoder.message(run.message()?),
            "metadata": run.document.turn_metadata(),
            "skill": run.document.skill.as_ref(),
            "caller": object! { "owner": task.caller.owner, "org": task.caller.org.as_ref(), "sub": &task.caller.sub },
            "attempt": task.turn.failures + 1,
            "callback": object! { "url": callback_url, "token": task.callback_token() },
        };
        let body = body.render();
        // The call may stay open for minutes, and many may be open in one isolate.
        drop(run);
        let headers = [("idempotency-key", &*task.turn_key().to_string())];
        self.endpoint.send(&self.endpoint.url, &headers, Some(body), Some(&task.turn.trace)).await
    }
}
