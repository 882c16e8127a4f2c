//! All that the driver needs from the world. A Durable Object provides it, and so does the simulation.

use super::Reporter;
use crate::error::Result;
use crate::http::Headers;
use crate::json::{Out, Rope};
use crate::model::{Clock, Digest, Instant, Outcome, Owner, Report, SeatRequest, Standing, Task};
use crate::protocol::IndexCall;
use crate::task::{Head, Rules};
use std::borrow::Cow;
use std::rc::Rc;

/// The row that each commit rewrites: the task, and the end of its log.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct HeadRow {
    pub record: String,
    pub tail: Vec<u8>,
}

/// One transaction.
pub struct Write<'a> {
    /// Nothing is stored yet, not even a table.
    pub first: bool,
    pub head_row: &'a HeadRow,
    /// More of the log, by the offset at which each page starts.
    pub pages: Vec<(u64, Cow<'a, [u8]>)>,
    pub erase_pages: bool,
    /// Absent: the alarm stays as it is.
    pub alarm: Option<Instant>,
}

pub trait Storage {
    /// Writes nothing, so that an id which never existed is never billed.
    fn head_row(&self) -> Result<Option<HeadRow>>;
    /// The page that holds this offset, and the offset at which it starts.
    fn page(&self, offset: u64) -> Result<(u64, Vec<u8>)>;
    /// Reads as little as can be. It fails if another instance has taken this one's place.
    fn touch(&self) -> Result<()>;
    fn write(&self, write: &Write<'_>) -> Result<()>;
    fn set_alarm(&self, at: Option<Instant>) -> Result<()>;
    /// Removes everything, the alarm too.
    fn wipe(&self) -> Result<()>;
}

/// One run of an agent.
pub struct Assignment {
    pub head: Rc<Head>,
    /// The task as the run found it.
    pub task: Task,
    pub reporter: Rc<Reporter>,
}

/// One try at a webhook.
pub struct Post {
    pub url: String,
    pub headers: Headers,
    pub body: Rope,
}

/// Dropping one of these futures aborts the work.
pub trait Host: Storage + Clock {
    fn random(&self) -> Result<Digest>;
    /// Fails when a setting is bad.
    fn rules(&self, agent: &str) -> Result<Rules>;
    /// Takes the agent's secrets, and the turn's, out of what it says.
    fn conceal(&self, head: &Head, report: &mut Report);
    fn log(&self, line: Out<'_>);

    async fn ask_queue(&self, request: SeatRequest) -> Result<Standing>;
    async fn run_agent(&self, assignment: Assignment) -> Outcome;
    /// An error is a cause for the log, and means that the work is to be tried again.
    async fn cancel_at_agent(&self, head: &Head) -> Result<(), String>;
    async fn post(&self, post: Post) -> Result<(), String>;
    async fn index(&self, owner: Owner, call: IndexCall) -> Result<(), String>;
}
