//! All that the driver needs from the world. A Durable Object provides it, and so does the simulation.

use super::Reporter;
use crate::budget::{Budget, Permit};
use crate::error::Result;
use crate::http::Headers;
use crate::json::{Out, Rope};
use crate::model::{
    Clock, Digest, Fault, Instant, Outcome, Owner, QueueRequest, Secrets, Span, Step, Task,
    TicketState, Update,
};
use crate::protocol::{Found, IndexCall};
use crate::task::{Head, Rules};
use std::ops::Range;
use std::rc::Rc;

/// The row that each commit rewrites: the task, and the end of its log.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct HeadRow {
    pub record: String,
    pub tail: Vec<u8>,
}

/// A part of the journal, which is nearly always one step.
pub struct StepRow<'a> {
    pub start: u64,
    pub lines: &'a [u8],
    /// The head as of this part, in place of a write of the head's own row.
    pub record: Option<&'a str>,
}

/// One transaction.
pub struct Write<'a> {
    /// Nothing is stored yet, not even a table.
    pub first: bool,
    /// Absent if the head has gone with the steps.
    pub head_row: Option<&'a HeadRow>,
    pub steps: &'a [StepRow<'a>],
    /// The whole journal is erased first.
    pub erases_steps: bool,
    /// Parts of the log, each with the offset at which it starts.
    pub log: &'a [(u64, Rope)],
    /// The pages that start in this range are erased first.
    pub erased: Range<u64>,
    /// Absent: they stay as they are. Empty: they are erased.
    pub spent_keys: Option<&'a [u8]>,
    /// Absent: the alarm stays as it is.
    pub alarm: Option<Instant>,
}

impl Write<'_> {
    /// Each with its offset. They are made one at a time, since the log may refer to megabytes.
    pub fn pages(&self) -> impl Iterator<Item = (u64, Vec<u8>)> {
        self.log.iter().flat_map(|(start, part)| {
            part.pages().scan(*start, |end, page| {
                let start = *end;
                *end += page.len() as u64;
                Some((start, page))
            })
        })
    }
}

pub trait Storage {
    /// Writes nothing, so that an id which never existed is never billed.
    fn head_row(&self) -> Result<Option<HeadRow>>;
    /// The first page that ends after this offset: where it starts, and at most `limit` of its bytes
    /// from the offset on.
    fn page(&self, offset: u64, limit: usize) -> Result<Option<(u64, Vec<u8>)>>;
    /// The head in the journal's last part, if that has one.
    fn last_steps_record(&self) -> Result<Option<String>>;
    /// The part of the journal that starts at this offset.
    fn steps(&self, start: u64) -> Result<Option<Vec<u8>>>;
    fn spent_keys(&self) -> Result<Vec<u8>>;
    /// Reads as little as can be. It fails if another instance has taken this one's place.
    fn touch(&self) -> Result<()>;
    fn write(&self, write: &Write<'_>) -> Result<()>;
    fn set_alarm(&self, at: Option<Instant>) -> Result<()>;
    /// Removes everything, the alarm too.
    fn wipe(&self) -> Result<()>;
}

/// One run of an agent.
pub struct Assignment<'a> {
    pub head: Rc<Head>,
    /// The task as the run found it.
    pub task: Task,
    /// Covers `task`, and the steps.
    pub permit: Rc<Permit>,
    pub archive: &'a dyn Archive,
    pub reporter: Rc<Reporter>,
}

/// The stored task, from which a run can read again what it has let go of, and its journal.
pub trait Archive {
    fn weight(&self) -> Result<usize>;
    fn task(&self) -> Result<Task>;
    /// Those that the run's function has finished, oldest first.
    fn visit_steps(&self, visit: &mut dyn FnMut(Step)) -> Result<()>;
    /// Stores steps and usage at once. After an error the run must end with it.
    fn store_steps(&self, run: u32, updates: Vec<Update>) -> Result<(), Fault>;
}

/// What a runner may ask a task for.
#[derive(Clone, Copy)]
pub enum Document<'a> {
    Job { base_url: &'a str },
    Conversation,
}

/// One try at a webhook.
pub struct Post {
    pub url: String,
    pub headers: Headers,
    pub body: Rope,
}

/// Dropping one of these futures aborts the work.
pub trait Host: Storage + Clock + 'static {
    fn random(&self) -> Result<Digest>;
    fn budget(&self) -> Rc<Budget>;
    /// How long the next piece of live text must wait for its turn, among all of the isolate's.
    fn wait_for_piece(&self) -> Span;
    /// Fails when a setting is bad.
    fn rules(&self, agent: &str) -> Result<Rules>;
    /// What callers must not read in this agent's words.
    fn secrets(&self, agent: &str) -> Secrets;
    /// `PUBLIC_URL`.
    fn public_url(&self) -> Option<String>;
    fn log(&self, line: Out<'_>);
    /// The task in the REST dialect, which the driver does not know.
    fn rest_task(&self, task: &Rc<Task>) -> Rope;

    async fn ask_queue(&self, request: QueueRequest) -> Result<TicketState>;
    async fn run_agent(&self, assignment: Assignment<'_>) -> Outcome;
    async fn make_document(
        &self,
        wanted: Document<'_>,
        assignment: Assignment<'_>,
    ) -> Result<Rope, Fault>;
    async fn index(&self, owner: Owner, call: IndexCall) -> Result<Found>;
    /// An error is a cause for the log, and means that the work is to be tried again.
    async fn cancel_at_agent(&self, head: &Head) -> Result<(), String>;
    async fn post(&self, post: Post) -> Result<(), String>;
}
