//! Lists. The index says which tasks and in what order; each task then comes from memory or
//! from its object, so a list is no more stale than a poll.

use super::{Port, TaskCopy, Tasks, cursor};
use crate::budget::{BRIEF_WAIT, Permit};
use crate::error::{Error, Kind, Result};
use crate::json::Rope;
use crate::model::{Filter, Instant, ListQuery, Nonce, TaskId};
use crate::protocol::{IndexCall, Listed, Log, Position, Read, Summary};
use futures_util::future::join_all;
use std::cmp::Reverse;
use std::ops::ControlFlow;
use std::rc::Rc;

/// A page ends early, with a cursor, before it would be longer than this, once it has had to read
/// this much, or when the isolate has no room for more.
const MAX_PAGE_BYTES: usize = 8 * 1024 * 1024;
const MAX_READ_BYTES: usize = 64 * 1024 * 1024;
/// Small tasks are read this many at a time, and larger ones one by one.
const BATCH: usize = 20;
const SMALL_TASK_BYTES: usize = 64 * 1024;

pub struct Page {
    /// Each was rendered as it came, so that only one had to be in memory at a time.
    pub tasks: Vec<Rope>,
    pub next_cursor: Option<String>,
    /// Of all pages together.
    pub total: u64,
}

enum Fetched {
    Task(Rc<TaskCopy>),
    Large(Box<Summary>),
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
    bytes_read: usize,
    /// Of what the request's permit has to cover.
    bytes_kept: usize,
}

impl Gathered {
    /// Returns whether the task fitted. The first does, or the list is refused.
    fn add(&mut self, copy: &TaskCopy, shown: Rope, permit: &Permit) -> Result<bool> {
        let mut shown = shown.for_sharing();
        let mut kept = self.bytes_kept + shown.bytes_to_send();
        // A short rendering is a copy. A longer one keeps what it refers to in memory.
        match &copy.permit {
            _ if shown.contiguous().is_some() => {}
            Some(its_permit) => shown = shown.keeping(its_permit.clone()),
            None => kept += copy.summary.weight,
        }
        if self.tasks.is_empty() {
            if let Some(its_permit) = &copy.permit {
                permit.pair_with(its_permit);
            }
            if !permit.try_cover(kept) {
                return Err(Error::no_room());
            }
        } else if self.bytes_shown + shown.len() > MAX_PAGE_BYTES || !permit.try_cover(kept) {
            return Ok(false);
        }
        self.bytes_kept = kept;
        self.bytes_shown += shown.len();
        self.bytes_read += copy.summary.weight;
        self.tasks.push((copy.task.status.at, shown));
        Ok(true)
    }

    /// Only a page with nothing in it yet waits for a permit.
    fn deadline(&self, now: Instant) -> Instant {
        if self.rows == 0 {
            now + BRIEF_WAIT
        } else {
            now
        }
    }
}

impl<P: Port> Tasks<'_, P> {
    pub async fn list(&self, query: ListQuery, render: &dyn Fn(&TaskCopy) -> Rope) -> Result<Page> {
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
            asker: self.principal.caller.clone(),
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
        if scopes.is_own_only && self.principal.caller.org.is_some() {
            filter.caller = Some(self.principal.key);
        }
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
        render: &dyn Fn(&TaskCopy) -> Rope,
    ) -> Result<Gathered> {
        let mut page = Gathered::default();
        for batch in rows.chunks(BATCH) {
            match self.gather_batch(batch, filter, render, &mut page).await {
                Ok(ControlFlow::Continue(())) => {}
                Ok(ControlFlow::Break(())) => break,
                Err(error) if error.kind == Kind::NoRoom && page.rows > 0 => break,
                Err(error) => return Err(error),
            }
        }
        Ok(page)
    }

    /// Breaks when the page is full.
    async fn gather_batch(
        &self,
        batch: &[Listed],
        filter: &Filter,
        render: &dyn Fn(&TaskCopy) -> Rope,
        page: &mut Gathered,
    ) -> Result<ControlFlow<()>> {
        let unread = batch
            .iter()
            .filter(|listed| self.listed_in_memory(listed).is_none());
        let reading = self.new_permit();
        reading
            .cover_by(
                unread.count() * SMALL_TASK_BYTES,
                page.deadline(self.port.now()),
                &self.port,
            )
            .await?;
        let small = join_all(batch.iter().map(|listed| self.fetch_listed(listed))).await;
        drop(reading);
        for (listed, fetched) in batch.iter().zip(small) {
            let copy = match fetched? {
                Fetched::Task(copy) => Some(copy),
                Fetched::Large(summary) => match self
                    .catch_up(&summary, page.deadline(self.port.now()))
                    .await
                {
                    Err(error) if error.kind == Kind::TaskNotFound => None,
                    copy => Some(copy?),
                },
                Fetched::Gone => None,
            };
            // The index may be a moment behind, and the task in another state by now.
            if let Some(copy) = copy
                && copy.summary.revision.nonce == listed.nonce
                && !self.is_hidden(&copy.summary)
                && filter.states.contains(&copy.summary.state)
                && !page.add(&copy, render(&copy), &self.port.permit())?
            {
                return Ok(ControlFlow::Break(()));
            }
            page.rows += 1;
            page.last_row = Some(listed.position);
            if page.bytes_read >= MAX_READ_BYTES {
                return Ok(ControlFlow::Break(()));
            }
        }
        Ok(ControlFlow::Continue(()))
    }

    fn listed_in_memory(&self, listed: &Listed) -> Option<Rc<TaskCopy>> {
        let copy = self.copy_in_memory(listed.position.id)?;
        (copy.summary.revision.nonce == listed.nonce).then_some(copy)
    }

    async fn fetch_listed(&self, listed: &Listed) -> Result<Fetched> {
        if let Some(copy) = self.listed_in_memory(listed) {
            return Ok(Fetched::Task(copy));
        }
        let read = Read::with(Log::UpTo(SMALL_TASK_BYTES as u64));
        let found = match self.read(listed.position.id, read).await {
            Ok(found) if found.summary.revision.nonce == listed.nonce => found,
            Err(error) if error.kind != Kind::TaskNotFound => return Err(error),
            Ok(_) | Err(_) => {
                // A write that was delayed can bring back a row after its removal.
                self.port
                    .spawn(self.unlist(listed.position.id, listed.nonce));
                return Ok(Fetched::Gone);
            }
        };
        let Some(task) = found.task else {
            return Ok(Fetched::Large(Box::new(found.summary)));
        };
        let copy = TaskCopy::new(found.summary, task, self.new_permit());
        if copy.summary.state.has_ended() {
            self.remember(&copy, self.arrived);
        }
        Ok(Fetched::Task(copy))
    }

    /// If it fails, the task's own word or the next list does the same.
    pub(super) fn unlist(&self, id: TaskId, nonce: Nonce) -> impl Future<Output = ()> + use<P> {
        let port = self.port.clone();
        let owner = self.principal.caller.owner;
        let parting = None;
        let call = IndexCall::Remove { id, nonce, parting };
        async move { drop(port.call_index(owner, &call).await) }
    }
}
