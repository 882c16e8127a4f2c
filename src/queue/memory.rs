//! A book for the tests and the simulation, which have no SQL.

use super::{Book, Entry};
use crate::error::Result;
use crate::model::{Lane, Owner, Standing, Ticket};
use std::cell::{Cell, RefCell};

#[derive(Clone, Default)]
pub struct MemoryBook {
    /// Oldest first.
    pub entries: RefCell<Vec<Entry>>,
    pub rota: RefCell<Vec<(Lane, Owner)>>,
    last_served: Cell<Option<Owner>>,
}

impl MemoryBook {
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
        self.rota.swap(&earlier.rota);
        self.last_served.set(earlier.last_served.get());
    }
}

impl Book for MemoryBook {
    fn entry(&self, ticket: Ticket) -> Result<Option<Entry>> {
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

    fn remove(&self, ticket: Ticket) -> Result<()> {
        self.entries
            .borrow_mut()
            .retain(|entry| entry.ticket != ticket);
        Ok(())
    }

    fn holding(&self, lane: &Lane) -> Result<u64> {
        let holders = self.all(|entry| entry.lane == *lane && entry.standing == Standing::Holding);
        Ok(holders.len() as u64)
    }

    fn backlog(&self, lane: &Lane, owner: Owner) -> Result<u64> {
        let backlog = self.all(|entry| {
            entry.lane == *lane && entry.task.owner == owner && entry.standing < Standing::Holding
        });
        Ok(backlog.len() as u64)
    }

    fn oldest_waiting(&self, lane: &Lane, owner: Owner) -> Result<Option<Entry>> {
        let waiting = self.all(|entry| {
            entry.lane == *lane && entry.task.owner == owner && entry.standing == Standing::Waiting
        });
        Ok(waiting.into_iter().next())
    }

    fn busy_lane(&self) -> Result<Option<Lane>> {
        let waiting = self.all(|entry| entry.standing == Standing::Waiting).pop();
        Ok(waiting.map(|entry| entry.lane))
    }

    fn next_checks(&self, limit: u32) -> Result<Vec<Entry>> {
        let mut checks = self.all(|entry| entry.check_at.is_some());
        checks.sort_by_key(|entry| entry.check_at);
        checks.truncate(limit as usize);
        Ok(checks)
    }

    fn first_in_rota(&self, lane: &Lane) -> Result<Option<Owner>> {
        let rota = self.rota.borrow();
        Ok(rota
            .iter()
            .find(|(its_lane, _)| its_lane == lane)
            .map(|(_, owner)| *owner))
    }

    fn join_rota(&self, lane: &Lane, owner: Owner) -> Result<()> {
        let member = (lane.clone(), owner);
        if !self.rota.borrow().contains(&member) {
            self.rota.borrow_mut().push(member);
        }
        Ok(())
    }

    fn move_to_back(&self, lane: &Lane, owner: Owner) -> Result<()> {
        let member = (lane.clone(), owner);
        self.rota.borrow_mut().sort_by_key(|other| *other == member);
        Ok(())
    }

    fn leave_rota(&self, lane: &Lane, owner: Owner) -> Result<()> {
        let member = (lane.clone(), owner);
        self.rota.borrow_mut().retain(|other| *other != member);
        Ok(())
    }

    fn last_served(&self) -> Result<Option<Owner>> {
        Ok(self.last_served.get())
    }

    fn set_last_served(&self, owner: Owner) -> Result<()> {
        self.last_served.set(Some(owner));
        Ok(())
    }
}
