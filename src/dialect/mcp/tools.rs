//! Calls of tools.

use super::decode::{self, Arguments, ToolCall};
use super::extension::copy_of;
use super::{Request, catalog, errors, outcome};
use crate::error::{Error, Kind, Result, Step, excerpt};
use crate::json::{Json, read};
use crate::model::{Content, FileToken, Message, Part, Role, Span, State, Submit, TaskRef};
use crate::platform::{Bucket, Outgoing};
use crate::service::{Poll, Polled, Show};

/// Clients give up on a call after 60 s.
const HOLD: Span = Span::seconds(45);
/// A call that is done by then spares its client the polls of an MCP task.
const HOLD_BEFORE_TASK: Span = Span::seconds(2);

impl Request<'_> {
    pub(super) async fn call_tool(&self, call: ToolCall) -> Result<Outgoing> {
        let called = match call {
            ToolCall::Agent { tool, arguments } => self.send(&tool, arguments).await,
            ToolCall::Get(Ok(task)) => self.show(task, Some(self.hold())).await,
            ToolCall::Cancel(Ok(task)) => self.cancel(task).await,
            ToolCall::Get(Err(error)) | ToolCall::Cancel(Err(error)) => Err(error),
        };
        match called {
            Err(error) if errors::is_about_arguments(error.kind) => {
                Ok(self.reply(outcome::of_mistake(&error)).private().into())
            }
            called => called,
        }
    }

    async fn send(&self, tool: &str, arguments: Result<Box<Arguments>>) -> Result<Outgoing> {
        let Some(agent) = catalog::agent_of(self.tasks, tool) else {
            self.tasks.agents.find(tool)?;
            let message = format!("Unknown tool: {}", excerpt(tool, 64));
            return Err(Kind::UnknownAgent.because(message));
        };
        let agent = agent.id();
        let arguments = *arguments?;
        let mut message = self.message_for(agent, Part::text(arguments.message));
        for file in arguments.files {
            message.parts.push(self.described(file).await?);
        }
        let mut request = self.exchange.send_request(Submit {
            task: arguments.task,
            context_id: arguments.context_id,
            ..Submit::new(message)
        })?;
        if arguments.traceparent.is_some() {
            request.trace.traceparent = arguments.traceparent;
        }
        // An MCP task would be of no use to a token that may not poll it.
        let may_poll = self.tasks.principal.scopes.require_read(Some(agent));
        let gives_task = self.client.has_tasks && may_poll.is_ok();
        let hold = if gives_task {
            HOLD_BEFORE_TASK.min(self.hold())
        } else {
            self.hold()
        };
        let agents_tasks = self.exchange.tasks(Some(agent)).await?;
        let sent = agents_tasks
            .send(request, Show::By(self.tasks.arrived + hold))
            .await
            .map_err(in_own_terms)?;
        let copy = sent.shown()?;
        let task = &copy.task;
        let state = task.status.state;
        let is_done = state.has_ended() || (state.is_at_rest() && !self.client.has_forms);
        let response = if gives_task && !is_done {
            self.created_task(task)?
        } else if state == State::Canceled {
            self.reply(outcome::of_interrupted_call(task))
        } else {
            self.reply(outcome::shared(copy, self.client))
        };
        Ok(response.private().replayed(sent.is_replay).into())
    }

    /// A model may know no more of an upload than its URL.
    async fn described(&self, mut file: Part) -> Result<Part> {
        if let Some(token) = FileToken::in_part(&file, self.tasks.principal.caller.owner)
            && let Some(bucket) = Bucket::of(&self.exchange.env)
            && let Some(stored) = bucket.head(token.key()).await?
        {
            let (label, weight) = (stored.label()?, file.weight());
            file.filename = file.filename.or(label.name);
            file.media_type.get_or_insert(label.media_type);
            self.exchange.cover_more(file.weight() - weight).await?;
        }
        Ok(file)
    }

    async fn show(&self, task: TaskRef, wait: Option<Span>) -> Result<Outgoing> {
        let polled = self.look(task, wait).await?;
        let response = self.reply(outcome::shared(copy_of(&polled)?, self.client));
        Ok(self.exchange.polled(&polled, |_| response))
    }

    /// A cancel that comes too late is told how the task ended.
    async fn cancel(&self, task: TaskRef) -> Result<Outgoing> {
        let may_poll = self.tasks.principal.scopes.require_read(None).is_ok();
        match self.tasks.cancel(&task).await {
            Ok(copy) => Ok(self
                .reply(outcome::shared(&copy, self.client))
                .private()
                .into()),
            Err(error) if error.kind == Kind::NotCancelable && may_poll => {
                self.show(task, None).await
            }
            Err(error) => Err(error),
        }
    }

    pub(super) async fn look(&self, task: TaskRef, wait: Option<Span>) -> Result<Polled> {
        let poll = Poll {
            task,
            known: None,
            takes_unchanged: false,
            wait,
        };
        self.tasks.poll(&poll).await
    }

    /// A host that gives up sooner can say so with `Prefer: wait=N`.
    fn hold(&self) -> Span {
        self.exchange.preferred_wait().unwrap_or(HOLD).min(HOLD)
    }

    /// A tool's message is a string, so an agent that takes no text is sent the JSON in it as data.
    pub(super) fn message_for(&self, agent: &str, mut part: Part) -> Message {
        if let Some(agent) = self.tasks.agents.get(agent)
            && catalog::takes_only_data(agent)
            && let Some(text) = part.as_text()
            && let Ok(data) =
                read::document(text.as_bytes(), read::MAX_DEPTH).and_then(Json::compact)
        {
            part = Part::new(Content::Data(data));
        }
        Message::new(Role::User, vec![part])
    }
}

fn in_own_terms(error: Error) -> Error {
    match error.path.last() {
        Some(Step::Key(key)) if key == "contextId" => decode::about_context(error),
        _ => error,
    }
}
