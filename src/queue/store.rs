//! Where a queue keeps its entries. No question here costs more for there being more that wait.

use super::{Backoff, Throttle};
use crate::error::Result;
use crate::model::{Instant, Owner, QueueId, RunnerLoad, TaskAddress, TicketId, TicketState};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Entry {
    pub ticket: TicketId,
    pub queue: QueueId,
    pub task: TaskAddress,
    /// Never `Gone`.
    pub state: TicketState,
    /// When to ask the task whether it still has this ticket.
    pub check_at: Option<Instant>,
    /// How often the turn has given its slot back.
    pub round: u32,
    /// Set while it waits after a refusal.
    pub backoff: Option<Backoff>,
    /// How many of its last grants in a row came before its time to retry.
    pub early_tries: u32,
    /// The runner that it was last granted to, and when.
    pub taken: Option<(String, Instant)>,
}

pub trait Store {
    fn entry(&self, ticket: TicketId) -> Result<Option<Entry>>;
    /// A new ticket is the youngest. A known one keeps its age.
    fn put(&self, entry: &Entry) -> Result<()>;
    fn remove(&self, ticket: TicketId) -> Result<()>;

    fn holding(&self, queue: &QueueId) -> Result<u64>;
    /// How many of this owner's are reserved or waiting.
    fn backlog(&self, queue: &QueueId, owner: Owner) -> Result<u64>;
    /// Of those that have not been refused.
    fn oldest_waiting(&self, queue: &QueueId, owner: Owner) -> Result<Option<Entry>>;
    /// Some queue in which an entry waits.
    fn busy_queue(&self) -> Result<Option<QueueId>>;
    /// The entries whose checks come first.
    fn next_checks(&self, limit: u32) -> Result<Vec<Entry>>;

    /// The owners who have an entry waiting in a queue are kept in round-robin order.
    fn next_owner(&self, queue: &QueueId) -> Result<Option<Owner>>;
    /// At the back, unless they are in it already.
    fn add_owner(&self, queue: &QueueId, owner: Owner) -> Result<()>;
    /// Does nothing if they are not in it.
    fn move_to_back(&self, queue: &QueueId, owner: Owner) -> Result<()>;
    fn remove_owner(&self, queue: &QueueId, owner: Owner) -> Result<()>;

    // The rest are of the whole store. Only an agent's queue has several owners or refusals, and it
    // has a store to itself.
    fn last_served(&self) -> Result<Option<Owner>>;
    fn set_last_served(&self, owner: Owner) -> Result<()>;
    fn throttle(&self) -> Result<Throttle>;
    fn set_throttle(&self, throttle: Throttle) -> Result<()>;
    fn holding_of(&self, owner: Owner) -> Result<u64>;
    /// Those that hold slots, each as of its last take.
    fn busy_runners(&self) -> Result<Vec<RunnerLoad>>;
    fn refused_of(&self, owner: Owner) -> Result<u64>;
    /// The refused entry whose `retry_at` comes first.
    fn next_retry(&self) -> Result<Option<Entry>>;
    /// Of the refused entries whose `early_at` has come.
    fn oldest_refused(&self, now: Instant, except: Option<Owner>) -> Result<Option<Entry>>;
}
