//! Reads the completed tasks that came before a turn in its conversation. The index says which, and
//! has the logs that earlier turns have read, so a turn seldom calls more than one task.

use crate::budget::Permit;
use crate::error::{Kind, Result};
use crate::json;
use crate::model::{Entry, Event, Nonce, QueueKind, State, Task, TaskAddress, TaskId};
use crate::platform::Env;
use crate::protocol::framing::ReplyReader;
use crate::protocol::{
    IndexCall, Listed, Log, MAX_REMEMBERED_BYTES, Objects, Read, Row, TaskCall, retrying,
    total_bytes,
};
use crate::task::Head;
use futures_util::future::try_join_all;
use std::collections::HashMap;
use std::ops::RangeInclusive;

const MAX_EARLIER_TASKS: u32 = 50;
/// A longer log is read by itself when its turn comes, and is not remembered.
const SMALL_LOG_BYTES: usize = 64 * 1024;
/// Tasks are read before they are known to be wanted, so batches start small and double.
const BATCHES: RangeInclusive<usize> = 2..=16;

/// What a task's object has said.
enum Earlier {
    Small(String),
    Large {
        weight: usize,
    },
    /// It is gone, or has not completed. The index may be a moment behind.
    NoPartOfIt,
}

struct Conversation<'a> {
    env: &'a Env,
    head: &'a Head,
    permit: Permit,
    batch: usize,
    known: HashMap<Nonce, Earlier>,
    /// What the index does not have.
    newly_read: Vec<((TaskId, Nonce), String)>,
}

/// Newest first, until `visit` returns false. It lists this task first, so that the next one finds it.
pub async fn visit_earlier(
    env: &Env,
    head: &Head,
    permit: Permit,
    visit: &mut dyn FnMut(Task) -> bool,
) -> Result<()> {
    let join = IndexCall::Join {
        row: Row::of(head),
        limit: MAX_EARLIER_TASKS,
        goes_last: head.is_in(QueueKind::Conversation),
    };
    permit.cover(MAX_REMEMBERED_BYTES, env).await;
    let found = env.call_index(head.caller.owner, &join).await?;
    let remembered = found.logs.into_iter();
    let mut conversation = Conversation {
        env,
        head,
        permit,
        batch: *BATCHES.start(),
        known: remembered
            .map(|(nonce, log)| (nonce, Earlier::Small(log)))
            .collect(),
        newly_read: Vec::new(),
    };
    let mut unvisited = found.tasks.as_slice();
    while let Some((listed, older)) = unvisited.split_first() {
        if !conversation.known.contains_key(&listed.nonce) {
            conversation.read_batch(unvisited).await?;
        }
        if let Some(task) = conversation.take(listed).await?
            && !visit(task)
        {
            break;
        }
        unvisited = older;
    }
    if !conversation.newly_read.is_empty() {
        // If it fails, the next turn reads them again.
        let remember = IndexCall::Remember(conversation.newly_read);
        let _ = env.call_index(head.caller.owner, &remember).await;
    }
    Ok(())
}

impl Conversation<'_> {
    fn held_bytes(&self) -> usize {
        let known = self.known.values().map(|earlier| match earlier {
            Earlier::Small(log) => log.len(),
            Earlier::Large { .. } | Earlier::NoPartOfIt => 0,
        });
        known.sum::<usize>() + total_bytes(&self.newly_read)
    }

    async fn read_batch(&mut self, tasks: &[Listed]) -> Result<()> {
        let is_unknown = |listed: &&Listed| !self.known.contains_key(&listed.nonce);
        let batch: Vec<_> = tasks
            .iter()
            .take_while(is_unknown)
            .take(self.batch)
            .collect();
        self.batch = (2 * self.batch).min(*BATCHES.end());
        let bytes = self.held_bytes() + batch.len() * SMALL_LOG_BYTES;
        if !self.permit.try_cover(bytes) {
            // Turns that each held more than they need while they wait would hold each other up.
            self.permit.force(self.held_bytes());
            self.permit.cover(bytes, self.env).await;
        }
        let read = try_join_all(batch.iter().map(|listed| self.read_small(listed))).await?;
        for (listed, earlier) in batch.into_iter().zip(read) {
            if let Earlier::Small(log) = &earlier
                && total_bytes(&self.newly_read) + log.len() <= MAX_REMEMBERED_BYTES
            {
                self.newly_read
                    .push(((listed.position.id, listed.nonce), log.clone()));
            }
            self.known.insert(listed.nonce, earlier);
        }
        Ok(())
    }

    async fn read_small(&self, listed: &Listed) -> Result<Earlier> {
        let call = TaskCall::Read(Read::with(Log::UpTo(SMALL_LOG_BYTES as u64)));
        let found = retrying(self.env, async || {
            let mut reader =
                ReplyReader::new(self.env.try_task(self.address(listed), &call).await?);
            let summary = reader.summary().await?;
            if summary.revision.nonce != listed.nonce || summary.state != State::Completed {
                return Ok(Earlier::NoPartOfIt);
            }
            if !summary.has_entries() {
                let weight = summary.weight;
                return Ok(Earlier::Large { weight });
            }
            let entries = reader.entries(&summary).await?;
            let entries: Vec<_> = entries.into_iter().map(for_folding).collect();
            Ok(Earlier::Small(json::save(&entries)?.into_string()))
        });
        Ok(unless_gone(found.await)?.unwrap_or(Earlier::NoPartOfIt))
    }

    async fn take(&mut self, listed: &Listed) -> Result<Option<Task>> {
        match self.known.remove(&listed.nonce) {
            Some(Earlier::Small(log)) => {
                let mut task = Task::of_agent(&self.head.agent);
                for entry in json::load::<Vec<Entry>>(log.as_bytes())? {
                    task.fold(entry);
                }
                Ok(Some(task))
            }
            Some(Earlier::Large { weight }) => {
                let permit = self.permit.another();
                permit.cover(weight, self.env).await;
                let call = TaskCall::Read(Read::with(Log::Always));
                let found = unless_gone(self.env.call_task(self.address(listed), &call).await)?;
                let found = found.filter(|found| found.summary.revision.nonce == listed.nonce);
                Ok(found.and_then(|found| found.task))
            }
            Some(Earlier::NoPartOfIt) | None => Ok(None),
        }
    }

    fn address(&self, listed: &Listed) -> TaskAddress {
        TaskAddress {
            owner: self.head.caller.owner,
            id: listed.position.id,
        }
    }
}

/// Less what only streams and retries need.
fn for_folding(Entry { seq, mut event, .. }: Entry) -> Entry {
    if let Event::Status(status) = &mut event
        && status.recaps
    {
        status.message = None;
    }
    Entry::new(seq, event)
}

fn unless_gone<T>(found: Result<T>) -> Result<Option<T>> {
    match found {
        Err(error) if error.kind == Kind::TaskNotFound => Ok(None),
        found => found.map(Some),
    }
}
