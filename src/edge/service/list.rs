//! Lists. The index says which tasks and in what order; each task then comes from memory or
//! from its object, so a list is no more stale than a poll.

use super::Service;
use crate::edge::copies::TaskCopy;
use crate::error::{Error, Kind, Result};
use crate::model::{Filter, Instant, ListQuery};
use crate::objects::{self, Snapshot, TaskObject};
use crate::protocol::{IndexCall, Listed, Log, Position};
use crate::wire::http::Response;
use crate::wire::{Page, cursor};
use futures_util::future::join_all;
use std::rc::Rc;

/// A page ends early, with a cursor, once it holds this much or has had to read this much.
const MAX_PAGE_BYTES: usize = 8 * 1024 * 1024;
const MAX_READ_BYTES: u64 = 64 * 1024 * 1024;
/// Small tasks are read this many at a time, and larger ones one by one.
const BATCH: usize = 20;
const SMALL_TASK_BYTES: u64 = 128 * 1024;

enum Fetched {
    Task(Rc<TaskCopy>),
    Large,
    Gone,
}

impl Service<'_> {
    pub(super) async fn list(&self, ListQuery { filter, paging }: ListQuery) -> Result<Response> {
        let (filter, owner) = (self.within_scope(filter)?, self.principal.caller.owner);
        let after = paging.cursor.as_deref().map(|text| {
            let (status_at, id) =
                cursor::decode(owner, text).ok_or_else(|| paging.foreign_cursor())?;
            Ok::<_, Error>(Position { status_at, id })
        });
        let call = IndexCall::List {
            filter: filter.clone(),
            after: after.transpose()?,
            limit: paging.size + 1,
        };
        let found = objects::call_index(&self.exchange.env, owner, &call).await?;
        if found.total == 0 && self.agent.is_some() {
            self.routed_agent()?;
        }

        let (mut tasks, mut taken, mut bytes, mut read) = (Vec::<(Instant, _)>::new(), 0, 0, 0);
        'page: for batch in found
            .tasks
            .get(..paging.size as usize)
            .unwrap_or(&found.tasks)
            .chunks(BATCH)
        {
            let small = join_all(
                batch
                    .iter()
                    .map(|listed| self.fetch_listed(listed, Log::UpTo(SMALL_TASK_BYTES))),
            )
            .await;
            for (listed, fetched) in batch.iter().zip(small) {
                let fetched = match fetched? {
                    Fetched::Large => self.fetch_listed(listed, Log::Always).await?,
                    other => other,
                };
                // The index may be a moment behind, and the task in another state by now.
                if let Fetched::Task(copy) = fetched
                    && filter.states.contains(&copy.summary.state)
                {
                    let shown = self
                        .dialect
                        .shape()
                        .task(&copy.document, self.view)
                        .render();
                    (bytes, read) = (bytes + shown.len(), read + copy.summary.log);
                    tasks.push((copy.document.status.at, shown));
                }
                taken += 1;
                if bytes >= MAX_PAGE_BYTES || read >= MAX_READ_BYTES {
                    break 'page;
                }
            }
        }
        tasks.sort_by_key(|(status_at, _)| std::cmp::Reverse(*status_at));
        let last = found
            .tasks
            .get(..taken)
            .and_then(<[_]>::last)
            .filter(|_| taken < found.tasks.len());
        let next_cursor =
            last.map(|last| cursor::encode(owner, last.position.status_at, last.position.id));
        let tasks = tasks.into_iter().map(|(_, shown)| shown).collect();
        Ok(self.dialect.page(Page {
            tasks,
            next_cursor,
            size: paging.size,
            total: found.total,
        }))
    }

    /// Narrows the filter to the route's agent, and to those that the token may read.
    fn within_scope(&self, filter: Filter) -> Result<Filter> {
        let named = self.agent.or(filter
            .agents
            .as_ref()
            .and_then(|agents| agents.first())
            .map(String::as_str));
        self.principal.scopes.require_read(named)?;
        let agents = named
            .map(|agent| vec![agent.to_owned()])
            .or_else(|| self.principal.scopes.readable_agents());
        Ok(Filter { agents, ..filter })
    }

    async fn fetch_listed(&self, listed: &Listed, log: Log) -> Result<Fetched> {
        let (env, owner, id) = (
            &self.exchange.env,
            self.principal.caller.owner,
            listed.position.id,
        );
        if let Some(copy) = self
            .copy_in_memory(id)
            .filter(|copy| copy.summary.revision.nonce == listed.nonce)
        {
            return Ok(Fetched::Task(copy));
        }
        match (TaskObject { env, owner, id }).read(log).await {
            Ok(Snapshot { summary, document }) if summary.revision.nonce == listed.nonce => {
                let copy = document.map(|document| Rc::new(TaskCopy::new(summary, document)));
                copy.iter()
                    .filter(|copy| copy.summary.state.has_ended())
                    .for_each(|copy| self.remember(copy, self.now));
                Ok(copy.map_or(Fetched::Large, Fetched::Task))
            }
            Err(error) if error.kind != Kind::TaskNotFound => Err(error),
            _ => {
                // A write that was delayed can bring back a row after its removal, and no task is left to mend it.
                let (env, remove) = (
                    env.clone(),
                    IndexCall::Remove {
                        id,
                        nonce: listed.nonce,
                    },
                );
                self.exchange
                    .context
                    .spawn(async move { drop(objects::call_index(&env, owner, &remove).await) });
                Ok(Fetched::Gone)
            }
        }
    }
}
