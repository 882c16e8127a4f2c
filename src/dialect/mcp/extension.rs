//! The methods of the tasks extension.

use super::decode::{self, Reaction};
use super::errors::{Refusal, Rule};
use super::handle::{self, Handle, Stage};
use super::{Request, catalog, content, outcome};
use crate::error::{Error, Kind, Result};
use crate::http::Response;
use crate::json::{Fragment, Json, Out, object};
use crate::model::{Digest, Part, RetryKey, State, Submit, Task, TaskId};
use crate::platform::Outgoing;
use crate::service::{Polled, Show, TaskCopy};

const ANSWER_FORM: &str = r#"{"type":"object","properties":{"answer":{"type":"string","title":"Answer"}},"required":["answer"]}"#;
/// The specification forbids asking for secrets in a form.
const AUTHORISATION_FORM: &str = r#"{"type":"object","properties":{"answer":{"type":"string","title":"Reply","description":"Say when you have given the authorisation. Enter no password or key here."}},"required":["answer"]}"#;

impl Request<'_> {
    /// The reply to a call that has left its task open.
    pub(super) fn created_task(&self, task: &Task) -> Result<Response> {
        let handle = Handle::new(task, self.client.has_forms);
        let fields = self.describe(handle, task, &handle.stage(task)?)?;
        Ok(self.reply(catalog::result("task").and(fields)))
    }

    pub(super) async fn get_task(&self, handle: Handle) -> Result<Outgoing, Refusal> {
        let polled = self.look(handle.task.into(), None).await?;
        let copy = copy_of(&polled)?;
        let task = &copy.task;
        let stage = handle.stage(task)?;
        let key;
        let details = match stage {
            Stage::Working | Stage::Cancelled => object! {},
            Stage::Completed => object! { "result": outcome::shared(copy, self.client) },
            Stage::Outlived(question) => {
                object! { "result": outcome::of_past_question(task, question) }
            }
            Stage::Asking if self.client.has_forms => {
                key = handle::question_key(task);
                object! { "inputRequests": Out::Object(vec![(&key, elicitation(task))]) }
            }
            Stage::Asking => {
                return Err(Rule::NeedsForms.broken(Error::invalid(
                    "The task asks a question, which needs the client capability elicitation. The tool get_task shows it without.",
                )));
            }
        };
        let fields = self.describe(handle, task, &stage)?;
        let response = self.reply(catalog::result("complete").and(fields).and(details));
        Ok(self.exchange.polled(&polled, |_| response))
    }

    /// A response to anything but the open question is ignored, as the extension asks.
    pub(super) async fn update_task(
        &self,
        handle: Handle,
        responses: Option<Json>,
    ) -> Result<Response> {
        let polled = self.look(handle.task.into(), None).await?;
        let task = &copy_of(&polled)?.task;
        let (Stage::Asking, Some(responses)) = (handle.stage(task)?, responses) else {
            return Ok(self.acknowledgement());
        };
        let key = handle::question_key(task);
        let agent = task.agent.clone();
        drop(polled);
        match decode::reaction(&responses, &key)? {
            Some(Reaction::Answered(part)) => self.answer(handle.task, &agent, &key, part).await?,
            // An agent can be sent only an answer. Left open, the form would be shown again at once.
            Some(Reaction::Declined) => self.cancel_if_open(handle.task).await?,
            None => {}
        }
        Ok(self.acknowledgement())
    }

    async fn answer(&self, task: TaskId, agent: &str, key: &str, part: Part) -> Result<()> {
        let mut request = self.exchange.send_request(Submit {
            task: Some(task.into()),
            ..Submit::new(self.message_for(agent, part))
        })?;
        // Two responses to one question may race. With one key, the later cannot answer the next.
        request.key = Some(RetryKey(Digest::of("mcp question", &[key.as_bytes()])));
        match self.tasks.send(request, Show::Never).await {
            Err(error) if !matches!(error.kind, Kind::WrongState | Kind::KeyConflict) => Err(error),
            _ => Ok(()),
        }
    }

    /// An MCP task that ended with a question must not cancel the turns after it.
    pub(super) async fn cancel_task(&self, handle: Handle) -> Result<Response> {
        if handle.is_confined() {
            let polled = self.look(handle.task.into(), None).await?;
            if !matches!(handle.stage(&copy_of(&polled)?.task)?, Stage::Working) {
                return Ok(self.acknowledgement());
            }
        }
        self.cancel_if_open(handle.task).await?;
        Ok(self.acknowledgement())
    }

    async fn cancel_if_open(&self, task: TaskId) -> Result<()> {
        match self.tasks.cancel(&task.into()).await {
            Err(error) if error.kind != Kind::NotCancelable => Err(error),
            _ => Ok(()),
        }
    }

    fn describe<'a>(&self, handle: Handle, task: &'a Task, stage: &Stage<'a>) -> Result<Out<'a>> {
        let retention = self.exchange.settings()?.retention;
        Ok(handle.describe(task, stage, retention, self.tasks.arrived))
    }

    fn acknowledgement(&self) -> Response {
        self.reply(catalog::result("complete"))
    }
}

pub(super) fn copy_of(polled: &Polled) -> Result<&TaskCopy> {
    polled
        .copy
        .as_deref()
        .ok_or_else(|| Error::internal("the poll returned no task"))
}

/// A form has only a message, so that holds what the agent has written, and then what it asks.
fn elicitation(task: &Task) -> Out<'_> {
    let mut message = content::readable(&task.answer());
    if message.is_empty() {
        message.push(Fragment::Short("The agent needs your input to go on."));
    }
    let form = if task.status.state == State::AuthRequired {
        AUTHORISATION_FORM
    } else {
        ANSWER_FORM
    };
    let params = object! {
        "mode": "form",
        "message": Out::Texts(message),
        "requestedSchema": Out::Raw(form),
    };
    object! { "method": "elicitation/create", "params": params }
}
