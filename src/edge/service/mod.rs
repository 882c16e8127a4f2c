//! The one service: it authorises each operation and executes it, whatever the dialect.

mod list;
mod poll;
mod send;
mod sources;
mod stream;
mod webhooks;

use super::cards;
use super::exchange::{Exchange, Outgoing};
use crate::agent::Agent;
use crate::auth::Principal;
use crate::config::Settings;
use crate::error::{Error, Kind, Result};
use crate::json::object;
use crate::model::{Instant, Operation, Protocol, RetryKey, TaskId, TaskRef};
use crate::objects::{Snapshot, TaskObject};
use crate::platform;
use crate::protocol::{Action, Log, Read, Summary, TaskCall};
use crate::wire::card::{self, Edition};
use crate::wire::http::Response;
use crate::wire::{Dialect, View};

pub struct Service<'a> {
    pub exchange: &'a Exchange,
    pub settings: &'a Settings,
    pub principal: &'a Principal,
    /// The agent that the route names. REST routes name none.
    pub agent: Option<&'a str>,
    pub dialect: &'a Dialect,
    pub view: View,
    /// When the request arrived.
    pub now: Instant,
}

impl Service<'_> {
    pub async fn execute(&self, operation: Operation) -> Result<Outgoing> {
        // All but the poll are boxed, so that its future is not as large as the largest of them.
        let plain = |response: Result<Response>| {
            Ok(response?
                .header("cache-control", "private, no-cache")
                .into())
        };
        let result = match operation {
            Operation::Get(task) => self.get(&task).await,
            Operation::Send(send) => Box::pin(self.send(*send)).await,
            Operation::Subscribe(task) => Box::pin(self.subscribe(&task)).await,
            Operation::Cancel(task) => plain(Box::pin(self.cancel(&task)).await),
            Operation::Delete(task) => plain(Box::pin(self.delete(&task)).await),
            Operation::List(query) => plain(Box::pin(self.list(query)).await),
            Operation::SetWebhook(task, webhook) => {
                plain(Box::pin(self.set_webhook(&task, webhook)).await)
            }
            Operation::GetWebhook(task, id) => plain(Box::pin(self.get_webhook(&task, id)).await),
            Operation::ListWebhooks(task, paging) => {
                plain(Box::pin(self.list_webhooks(&task, &paging)).await)
            }
            Operation::DeleteWebhook(task, id) => {
                plain(Box::pin(self.delete_webhook(&task, id)).await)
            }
            Operation::ExtendedCard => plain(Box::pin(self.extended_card()).await),
        };
        // An agent that was removed still has its tasks, so its id is doubted only when there is none.
        result.map_err(|error| match self.agent {
            Some(agent)
                if error.kind == Kind::TaskNotFound && self.settings.agent(agent).is_none() =>
            {
                cards::unknown_agent(agent)
            }
            _ => error,
        })
    }

    fn object(&self, id: TaskId) -> TaskObject<'_> {
        self.exchange.task.set(Some(id));
        TaskObject {
            env: &self.exchange.env,
            owner: self.principal.caller.owner,
            id,
        }
    }

    fn routed_agent(&self) -> Result<Option<&Agent>> {
        self.agent
            .map(|id| {
                self.settings
                    .agent(id)
                    .ok_or_else(|| cards::unknown_agent(id))
            })
            .transpose()
    }

    /// A task under another agent or context is not the one that was asked for.
    fn check_address(&self, task: &TaskRef, found: &Summary) -> Result<()> {
        let elsewhere = self.agent.is_some_and(|agent| agent != found.agent)
            || found.contradicts(task.context_id.as_deref());
        if elsewhere {
            Err(Error::task_not_found())
        } else {
            Ok(())
        }
    }

    fn check_readable(&self, task: &TaskRef, found: &Summary) -> Result<()> {
        self.check_address(task, found)?;
        self.principal.scopes.require_read(Some(&found.agent))
    }

    async fn read(&self, task: &TaskRef, read: Read) -> Result<Summary> {
        self.principal.scopes.require_read(self.agent)?;
        let found = self
            .object(task.id)
            .call(&TaskCall::Read(read))
            .await?
            .summary;
        self.check_readable(task, &found).map(|()| found)
    }

    fn check_manages(&self, agent: Option<&str>) -> Result<()> {
        let scopes = &self.principal.scopes;
        let candidates = self
            .settings
            .agents
            .iter()
            .filter(|each| agent.is_none_or(|agent| agent == each.id()));
        let mut own_scopes = candidates.filter_map(|each| each.scope.as_deref());
        scopes.require_manage(agent, own_scopes.find(|scope| scopes.has(&[scope])))
    }

    /// Finds a task that the caller may act on. A token with no such scope at all is refused before
    /// any object is asked.
    async fn manageable(&self, task: &TaskRef) -> Result<Summary> {
        self.manageable_by(task, Read::default()).await
    }

    async fn manageable_by(&self, task: &TaskRef, read: Read) -> Result<Summary> {
        self.check_manages(self.agent)?;
        let found = self
            .object(task.id)
            .call(&TaskCall::Read(read))
            .await?
            .summary;
        self.check_address(task, &found)?;
        self.check_manages(Some(&found.agent))?;
        if found.caller != self.principal.key {
            // The reply shows the task, which is someone else's work.
            self.principal.scopes.require_read(Some(&found.agent))?;
        }
        Ok(found)
    }

    async fn act(&self, task: &Summary, action: Action, then: Read) -> Result<Snapshot> {
        self.object(task.id)
            .call(&TaskCall::Act {
                nonce: task.revision.nonce,
                action,
                then,
            })
            .await
    }

    async fn cancel(&self, task: &TaskRef) -> Result<Response> {
        let action = Action::Cancel {
            key: RetryKey(platform::random()?),
        };
        let cancelled = self
            .act(
                &self.manageable(task).await?,
                action,
                Read::with(Log::Always),
            )
            .await?;
        Ok(self.dialect.cancelled(&cancelled.into_document()?))
    }

    async fn delete(&self, task: &TaskRef) -> Result<Response> {
        let found = self
            .manageable_by(
                task,
                Read {
                    expired_too: true,
                    ..Read::default()
                },
            )
            .await?;
        let deleted = self.act(&found, Action::Delete, Read::default()).await;
        self.forget(task.id).await;
        deleted.map(|_| Response::json(202, object! { "id": task.id, "deleted": true }))
    }

    /// The same as the public card. It lets a client check its token against an agent.
    async fn extended_card(&self) -> Result<Response> {
        let agent = self
            .routed_agent()?
            .ok_or_else(|| cards::unknown_agent(""))?;
        let edition = if self.dialect.protocol() == Protocol::V1 {
            Edition::V1
        } else {
            Edition::V03
        };
        Ok(self.dialect.reply(card::card(
            &agent.profile().await,
            cards::base_url(self.exchange, self.settings),
            edition,
        )))
    }
}
