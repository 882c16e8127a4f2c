//! The methods of the tasks extension.

use super::decode::{self, Reaction};
use super::errors::{Refusal, Rule};
use super::handle::{self, Handle, Stage};
use super::{Request, catalog, content, outcome};
use crate::error::{Error, Kind, Result};
use crate::http::Response;
use crate::json::{Fragment, Json, Out, object};
use crate::model::{Instant, Span, State, Submit, Task};
use crate::platform::Outgoing;
use crate::service::{Form, Polled, Show, TaskCopy};

const ANSWER_FORM: &str = r#"{"type":"object","properties":{"answer":{"type":"string","title":"Answer"}},"required":["answer"]}"#;
/// The specification forbids asking for secrets in a form.
const AUTHORISATION_FORM: &str = r#"{"type":"object","properties":{"answer":{"type":"string","title":"Reply","description":"Say when you have given the authorisation. Enter no password or key here."}},"required":["answer"]}"#;

/// Those of a completed MCP task differ in their ids.
struct WholeTask;
struct LastTurn;
struct Elicitation;

/// What `tasks/get` says of any MCP task.
#[derive(Clone, Copy)]
struct Description {
    handle: Handle,
    stage: Stage,
    retention: Option<Span>,
    now: Instant,
}

impl Description {
    fn of<'o>(self, task: &Task) -> Out<'o> {
        let fields = self
            .handle
            .describe(task, self.stage, self.retention, self.now);
        catalog::result("complete").and(fields)
    }
}

impl Request<'_> {
    /// The reply to a call that has left its task open.
    pub(super) fn created_task(&self, task: &Task) -> Result<Response> {
        let handle = Handle::new(task, self.client.has_forms);
        let retention = self.exchange.settings()?.retention;
        let fields = handle.describe(task, handle.stage(task)?, retention, self.tasks.arrived);
        Ok(self.reply(catalog::result("task").and(fields)))
    }

    pub(super) async fn get_task(&self, handle: Handle) -> Result<Outgoing, Refusal> {
        let polled = self.look(handle.task.into(), None).await?;
        let copy = copy_of(&polled)?;
        let task = &copy.task;
        let stage = handle.stage(task)?;
        let retention = self.exchange.settings()?.retention;
        let client = self.client;
        let description = Description {
            handle,
            stage,
            retention,
            now: self.tasks.arrived,
        };
        let key;
        let result = match stage {
            Stage::Working | Stage::Cancelled => description.of(task),
            Stage::Completed => {
                let form = if handle.is_confined() {
                    Form::of::<LastTurn>(None)
                } else {
                    Form::of::<WholeTask>(None)
                };
                copy.show(form, move |task| {
                    description
                        .of(task)
                        .and(object! { "result": outcome::of(task, client) })
                })
            }
            // The old question would draw an answer, and that would go to whichever one is open now.
            Stage::Outlived(_) => description
                .of(task)
                .and(object! { "result": outcome::shared(copy, client) }),
            Stage::Asking if self.client.has_forms => {
                key = handle::question_key(task);
                let form = copy.show(Form::of::<Elicitation>(None), elicitation);
                description
                    .of(task)
                    .and(object! { "inputRequests": Out::Object(vec![(&key, form)]) })
            }
            Stage::Asking => {
                return Err(Rule::NeedsForms.broken(Error::invalid(
                    "The task asks a question, which needs the client capability elicitation. The tool get_task shows it without.",
                )));
            }
        };
        let response = self.reply(result);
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
        let part = match decode::reaction(&responses, &handle::question_key(task))? {
            Some(Reaction::Answered(part)) => part,
            Some(Reaction::Declined) => return Err(unanswered(task, "declined")),
            Some(Reaction::Dismissed) => return Err(unanswered(task, "dismissed")),
            None => return Ok(self.acknowledgement()),
        };
        let request = self.exchange.send_request(Submit {
            task: Some(task.id.into()),
            seen: Some(task.seq),
            ..Submit::new(self.message_for(&task.agent, part))
        })?;
        drop(polled);
        match self.tasks.send(request, Show::Never).await {
            // Either means that the question has just been closed.
            Err(error) if !matches!(error.kind, Kind::WrongState | Kind::StaleAnswer) => Err(error),
            _ => Ok(self.acknowledgement()),
        }
    }

    /// An MCP task that ended with a question must not cancel the turns after it.
    pub(super) async fn cancel_task(&self, handle: Handle) -> Result<Response> {
        if handle.is_confined() {
            let copy = self.tasks.copy_to_manage(&handle.task.into()).await?;
            if !matches!(handle.stage(&copy.task)?, Stage::Working) {
                return Ok(self.acknowledgement());
            }
        }
        match self.tasks.cancel(&handle.task.into()).await {
            Err(error) if error.kind != Kind::NotCancelable => Err(error),
            _ => Ok(self.acknowledgement()),
        }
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

/// To close a form is not to give up the work, and an agent can be sent only an answer. So the task
/// stays as it is. This is an error, since a client that was told nothing would show the form again.
fn unanswered(task: &Task, reaction: &str) -> Error {
    Kind::WrongState.because(format!(
        "The user {reaction} the agent's question, so the task still waits. Its task_id is {}. Call get_task to read the question, {} with the task_id and a message to answer it, or cancel_task if the user no longer wants the work.",
        task.id,
        catalog::tool_of(&task.agent),
    ))
}

/// A form has only a message, so that holds what the agent has written, and then what it asks.
fn elicitation(task: &Task) -> Out<'_> {
    let mut message = content::readable(task.answer()).peekable();
    let is_empty = message.peek().is_none();
    let if_empty = is_empty.then_some(Fragment::Short("The agent needs your input to go on."));
    let form = if task.status.state == State::AuthRequired {
        AUTHORISATION_FORM
    } else {
        ANSWER_FORM
    };
    let params = object! {
        "mode": "form",
        "message": Out::texts(message.chain(if_empty)),
        "requestedSchema": Out::Raw(form),
    };
    object! { "method": "elicitation/create", "params": params }
}
