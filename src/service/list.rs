//! Lists. The index says which tasks and in what order; each task then comes from memory or
//! from its object, so a list is no more stale than a poll.

use super::{Port, TaskCopy, Tasks, cursor};
use crate::error::{Kind, Result};
use crate::json::Rope;
use crate::model::{Filter, Instant, ListQuery, Task};
use crate::protocol::{IndexCall, Listed, Log, Position, Read};
use futures_util::future::join_all;
use std::cmp::Reverse;
use std::rc::Rc;

/// A page ends early, with a cursor, once it holds this much or has had to read this much.
const MAX_PAGE_BYTES: usize = 8 * 1024 * 1024;
const MAX_READ_BYTES: u64 = 64 * 1024 * 1024;
/// Small tasks are read this many at a time, and larger ones one by one.
const BATCH: usize = 20;
const SMALL_TASK_BYTES: u64 = 128 * 1024;

pub struct Page {
    /// Each was rendered as it came, so that only one had to be in memory at a time.
    pub tasks: Vec<Rope>,
    pub next_cursor: Option<String>,
    /// Of all pages together.
    pub total: u64,
}

enum Fetched {
    Task(Rc<TaskCopy>),
    Large,
    Gone,
}

/// A page in the making.
#[derive(Default)]
struct Gathered {
    tasks: Vec<(Instant, Rope)>,
    /// How many of the index's rows have been dealt with.
    rows: usize,
    last_row: Option<Position>,
    bytes_shown: usize,
    bytes_read: u64,
}

impl Gathered {
    fn add(&mut self, copy: &TaskCopy, shown: Rope) {
        self.bytes_shown += shown.len();
        self.bytes_read += copy.summary.log_end();
        self.tasks.push((copy.task.status.at, shown));
    }

    fn is_full(&self) -> bool {
        self.bytes_shown >= MAX_PAGE_BYTES || self.bytes_read >= MAX_READ_BYTES
    }
}

impl<P: Port> Tasks<'_, P> {
    pub async fn list(&self, query: ListQuery, render: &dyn Fn(&Task) -> Rope) -> Result<Page> {
        let owner = self.principal.caller.owner;
        let filter = self.within_scope(query.filter)?;
        let after = match &query.cursor {
            Some(given) => Some(cursor::decode(owner, &given.text).ok_or_else(|| given.foreign())?),
            None => None,
        };
        // One row more than the page shows whether there is another page.
        let call = IndexCall::List {
            filter: filter.clone(),
            after,
            limit: query.size + 1,
            asker: Some(self.principal.caller.clone()),
        };
        let found = self.port.call_index(owner, &call).await?;
        if found.total == 0 {
            self.named_agent()?;
        }
        let mut rows = found.tasks;
        let has_row_beyond = rows.len() > query.size as usize;
        rows.truncate(query.size as usize);
        let mut page = self.gather(&rows, &filter, render).await?;

        let has_more = has_row_beyond || page.rows < rows.len();
        let next_cursor = match page.last_row {
            Some(position) if has_more => Some(cursor::encode(owner, position)),
            _ => None,
        };
        // A task may have changed since the index last heard of it.
        page.tasks.sort_by_key(|(status_at, _)| Reverse(*status_at));
        let tasks = page.tasks.into_iter().map(|(_, shown)| shown).collect();
        Ok(Page {
            tasks,
            next_cursor,
            total: found.total,
        })
    }

    /// Narrows the filter to the agent that is named, or to those that the token may read.
    fn within_scope(&self, mut filter: Filter) -> Result<Filter> {
        if let Some(agent) = self.agent {
            filter.agents = Some(vec![agent.to_owned()]);
        }
        let scopes = &self.principal.scopes;
        match &filter.agents {
            Some(named) => {
                for agent in named {
                    scopes.require_read(Some(agent))?;
                }
            }
            None => {
                scopes.require_read(None)?;
                filter.agents = scopes.readable_agents();
            }
        }
        Ok(filter)
    }

    async fn gather(
        &self,
        rows: &[Listed],
        filter: &Filter,
        render: &dyn Fn(&Task) -> Rope,
    ) -> Result<Gathered> {
        let mut page = Gathered::default();
        for batch in rows.chunks(BATCH) {
            let small = batch
                .iter()
                .map(|listed| self.fetch_listed(listed, Log::UpTo(SMALL_TASK_BYTES)));
            for (listed, fetched) in batch.iter().zip(join_all(small).await) {
                let fetched = match fetched? {
                    Fetched::Large => self.fetch_listed(listed, Log::Always).await?,
                    other => other,
                };
                // The index may be a moment behind, and the task in another state by now.
                if let Fetched::Task(copy) = fetched
                    && filter.states.contains(&copy.summary.state)
                {
                    page.add(&copy, render(&copy.task));
                }
                page.rows += 1;
                page.last_row = Some(listed.position);
                if page.is_full() {
                    return Ok(page);
                }
            }
        }
        Ok(page)
    }

    async fn fetch_listed(&self, listed: &Listed, log: Log) -> Result<Fetched> {
        let id = listed.position.id;
        if let Some(copy) = self.copy_in_memory(id)
            && copy.summary.revision.nonce == listed.nonce
        {
            return Ok(Fetched::Task(copy));
        }
        let found = match self.read(id, Read::with(log)).await {
            Ok(found) if found.summary.revision.nonce == listed.nonce => found,
            Err(error) if error.kind != Kind::TaskNotFound => return Err(error),
            Ok(_) | Err(_) => {
                self.remove_from_index(listed);
                return Ok(Fetched::Gone);
            }
        };
        if found.task.is_none() {
            return Ok(Fetched::Large);
        }
        let copy = TaskCopy::of(found)?;
        if copy.summary.state.has_ended() {
            self.remember(&copy, self.arrived);
        }
        Ok(Fetched::Task(copy))
    }

    /// A write that was delayed can bring back a row after its removal, and no task is left to mend it.
    fn remove_from_index(&self, listed: &Listed) {
        let port = self.port.clone();
        let owner = self.principal.caller.owner;
        let call = IndexCall::Remove {
            id: listed.position.id,
            nonce: listed.nonce,
            parting: None,
        };
        self.port.spawn(async move {
            // If it fails, the next list tries again.
            let _ = port.call_index(owner, &call).await;
        });
    }
}
