//! Where a queue keeps its entries. No question here costs more for there being more of them.

use crate::error::Result;
use crate::model::{Instant, Lane, Owner, Standing, TaskAddress, Ticket};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Entry {
    pub ticket: Ticket,
    pub lane: Lane,
    pub task: TaskAddress,
    /// Never `Gone`.
    pub standing: Standing,
    /// When to ask the task whether it still has this ticket.
    pub check_at: Option<Instant>,
}

pub trait Book {
    fn entry(&self, ticket: Ticket) -> Result<Option<Entry>>;
    /// A new ticket is the youngest. A known one keeps its age.
    fn put(&self, entry: &Entry) -> Result<()>;
    fn remove(&self, ticket: Ticket) -> Result<()>;

    fn holding(&self, lane: &Lane) -> Result<u64>;
    /// How many of this owner's are reserved or waiting.
    fn backlog(&self, lane: &Lane, owner: Owner) -> Result<u64>;
    fn oldest_waiting(&self, lane: &Lane, owner: Owner) -> Result<Option<Entry>>;
    /// Some lane in which an entry waits.
    fn busy_lane(&self) -> Result<Option<Lane>>;
    /// The entries whose checks come first.
    fn next_checks(&self, limit: u32) -> Result<Vec<Entry>>;

    /// A lane's rota lists the owners who have an entry waiting there, in the order of their turns.
    fn first_in_rota(&self, lane: &Lane) -> Result<Option<Owner>>;
    /// At the back, unless they are in it already.
    fn join_rota(&self, lane: &Lane, owner: Owner) -> Result<()>;
    /// Does nothing if they are not in it.
    fn move_to_back(&self, lane: &Lane, owner: Owner) -> Result<()>;
    fn leave_rota(&self, lane: &Lane, owner: Owner) -> Result<()>;

    /// One for the whole book: only an agent's lane has several owners, and it has a book to itself.
    fn last_served(&self) -> Result<Option<Owner>>;
    fn set_last_served(&self, owner: Owner) -> Result<()>;
}
