//! A store for the tests and the simulation, which have no SQL.

use super::{Entry, Store, Throttle};
use crate::error::Result;
use crate::model::{Instant, Owner, QueueId, RunnerLoad, TicketId, TicketState};
use std::cell::{Cell, RefCell};

#[derive(Clone, Default)]
pub struct MemoryStore {
    /// Oldest first.
    pub entries: RefCell<Vec<Entry>>,
    pub owners: RefCell<Vec<(QueueId, Owner)>>,
    last_served: Cell<Option<Owner>>,
    throttle: Cell<Throttle>,
}

impl MemoryStore {
    fn all(&self, wanted: impl Fn(&Entry) -> bool) -> Vec<Entry> {
        self.entries
            .borrow()
            .iter()
            .filter(|entry| wanted(entry))
            .cloned()
            .collect()
    }

    /// Undoes all that was done since `earlier` was cloned.
    pub fn restore(&self, earlier: Self) {
        self.entries.swap(&earlier.entries);
        self.owners.swap(&earlier.owners);
        self.last_served.set(earlier.last_served.get());
        self.throttle.set(earlier.throttle.get());
    }
}

impl Store for MemoryStore {
    fn entry(&self, ticket: TicketId) -> Result<Option<Entry>> {
        Ok(self.all(|entry| entry.ticket == ticket).pop())
    }

    fn put(&self, entry: &Entry) -> Result<()> {
        let mut entries = self.entries.borrow_mut();
        match entries
            .iter_mut()
            .find(|known| known.ticket == entry.ticket)
        {
            Some(known) => *known = entry.clone(),
            None => entries.push(entry.clone()),
        }
        Ok(())
    }

    fn remove(&self, ticket: TicketId) -> Result<()> {
        self.entries
            .borrow_mut()
            .retain(|entry| entry.ticket != ticket);
        Ok(())
    }

    fn holding(&self, queue: &QueueId) -> Result<u64> {
        let holders =
            self.all(|entry| entry.queue == *queue && entry.state == TicketState::Holding);
        Ok(holders.len() as u64)
    }

    fn backlog(&self, queue: &QueueId, owner: Owner) -> Result<u64> {
        let backlog = self.all(|entry| {
            entry.queue == *queue && entry.task.owner == owner && entry.state < TicketState::Holding
        });
        Ok(backlog.len() as u64)
    }

    fn oldest_waiting(&self, queue: &QueueId, owner: Owner) -> Result<Option<Entry>> {
        let waiting = self.all(|entry| {
            entry.queue == *queue
                && entry.task.owner == owner
                && entry.state == TicketState::Waiting
        });
        Ok(waiting.into_iter().find(|entry| entry.backoff.is_none()))
    }

    fn busy_queue(&self) -> Result<Option<QueueId>> {
        let waiting = self.all(|entry| entry.state == TicketState::Waiting).pop();
        Ok(waiting.map(|entry| entry.queue))
    }

    fn next_checks(&self, limit: u32) -> Result<Vec<Entry>> {
        let mut checks = self.all(|entry| entry.check_at.is_some());
        checks.sort_by_key(|entry| entry.check_at);
        checks.truncate(limit as usize);
        Ok(checks)
    }

    fn next_owner(&self, queue: &QueueId) -> Result<Option<Owner>> {
        let owners = self.owners.borrow();
        Ok(owners
            .iter()
            .find(|(its_queue, _)| its_queue == queue)
            .map(|(_, owner)| *owner))
    }

    fn add_owner(&self, queue: &QueueId, owner: Owner) -> Result<()> {
        let member = (queue.clone(), owner);
        if !self.owners.borrow().contains(&member) {
            self.owners.borrow_mut().push(member);
        }
        Ok(())
    }

    fn move_to_back(&self, queue: &QueueId, owner: Owner) -> Result<()> {
        let member = (queue.clone(), owner);
        self.owners
            .borrow_mut()
            .sort_by_key(|other| *other == member);
        Ok(())
    }

    fn remove_owner(&self, queue: &QueueId, owner: Owner) -> Result<()> {
        let member = (queue.clone(), owner);
        self.owners.borrow_mut().retain(|other| *other != member);
        Ok(())
    }

    fn last_served(&self) -> Result<Option<Owner>> {
        Ok(self.last_served.get())
    }

    fn set_last_served(&self, owner: Owner) -> Result<()> {
        self.last_served.set(Some(owner));
        Ok(())
    }

    fn throttle(&self) -> Result<Throttle> {
        Ok(self.throttle.get())
    }

    fn set_throttle(&self, throttle: Throttle) -> Result<()> {
        self.throttle.set(throttle);
        Ok(())
    }

    fn holding_of(&self, owner: Owner) -> Result<u64> {
        let holders =
            self.all(|entry| entry.task.owner == owner && entry.state == TicketState::Holding);
        Ok(holders.len() as u64)
    }

    fn busy_runners(&self) -> Result<Vec<RunnerLoad>> {
        let mut runners: Vec<RunnerLoad> = Vec::new();
        for entry in self.all(|entry| entry.state == TicketState::Holding) {
            let Some((name, last_seen)) = entry.taken else {
                continue;
            };
            match runners.iter_mut().find(|runner| runner.name == name) {
                Some(runner) => {
                    runner.open_jobs += 1;
                    runner.last_seen = runner.last_seen.max(last_seen);
                }
                None => runners.push(RunnerLoad {
                    name,
                    open_jobs: 1,
                    last_seen,
                }),
            }
        }
        Ok(runners)
    }

    fn refused_of(&self, owner: Owner) -> Result<u64> {
        let refused = self.all(|entry| entry.task.owner == owner && entry.backoff.is_some());
        Ok(refused.len() as u64)
    }

    fn next_retry(&self) -> Result<Option<Entry>> {
        let refused = self.all(|entry| entry.backoff.is_some());
        Ok(refused.into_iter().min_by_key(Entry::retry_at))
    }

    fn oldest_refused(&self, now: Instant, except: Option<Owner>) -> Result<Option<Entry>> {
        let refused =
            self.all(|entry| entry.backoff.is_some_and(|backoff| backoff.early_at <= now));
        Ok(refused
            .into_iter()
            .find(|entry| Some(entry.task.owner) != except))
    }
}
