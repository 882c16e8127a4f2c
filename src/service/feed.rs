//! Streams. A feed follows the task's log and remembers how far it got, so when the object is reset
//! it asks again from there, and its reader notices nothing.

use super::{Port, Sent, Tasks};
use crate::error::{Error, Kind, Result};
use crate::model::{Cursor, Entry, Event, Instant, Nonce, Seq, Task, TaskAddress, TaskRef};
use crate::protocol::framing::{Incoming, Line, ReplyReader};
use crate::protocol::{Failure, Objects, Read, Retries, Summary, TaskCall, retrying};
use std::collections::HashSet;

impl<P: Port> Tasks<'_, P> {
    /// A subscription to a task that waits for input stays open through the next turn.
    pub async fn subscribe(&self, task: &TaskRef, resume: Option<Cursor>) -> Result<Feed<P>> {
        let found = self.find_to_read(task, Read::default()).await?;
        if found.state.has_ended() && resume.is_none() {
            let state = found.state.name();
            return Err(Kind::WrongState.because(format!(
                "The task is {state}, so there is nothing to subscribe to."
            )));
        }
        Feed::open(self, &found, resume, Stay::ThroughNextTurn).await
    }

    /// Follows a send until its turn is over.
    pub async fn follow(&self, sent: &Sent, resume: Option<Cursor>) -> Result<Feed<P>> {
        // An event's id says nothing about a stream that this send has only now begun.
        let resume = if sent.is_replay { resume } else { None };
        Feed::open(self, &sent.summary, resume, Stay::ThroughThisTurn).await
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Stay {
    ThroughThisTurn,
    ThroughNextTurn,
}

pub enum News {
    /// Always the first.
    Opening(Box<Opening>),
    Change {
        entry: Box<Entry>,
        is_last: bool,
    },
    /// Nothing has happened for a while.
    Heartbeat,
}

/// The task as it was where the stream starts.
pub struct Opening {
    pub task: Task,
    /// The artifacts that its current turn has written to.
    pub written: HashSet<String>,
    /// The turn was over already, so nothing follows.
    pub is_last: bool,
}

pub struct Feed<P: Objects> {
    port: P,
    address: TaskAddress,
    nonce: Nonce,
    reader: ReplyReader<<P::Reply as Incoming>::Body>,
    attached_at: Instant,
    retries: Retries,
    /// How much of the log has been read.
    offset: u64,
    /// Gathers the log up to `start`.
    opening: Option<Box<Opening>>,
    start: Seq,
    /// The log's last entry when the feed was opened.
    latest: Seq,
    stay: Stay,
    has_ended: bool,
}

impl<P: Port> Feed<P> {
    /// It is attached before it is returned, so that a refusal is an ordinary error.
    async fn open(
        tasks: &Tasks<'_, P>,
        task: &Summary,
        resume: Option<Cursor>,
        stay: Stay,
    ) -> Result<Self> {
        let latest = task.revision.seq;
        let start = match resume {
            Some(cursor) => resume_point(&cursor, latest)?,
            None => latest,
        };
        let port = tasks.port.clone();
        let address = tasks.address(task.id);
        let nonce = task.revision.nonce;
        let reader = retrying(&port, async || attach(&port, address, nonce, 0).await).await?;
        let opening = Opening {
            task: Task::of_agent(&task.agent),
            written: HashSet::new(),
            is_last: false,
        };
        Ok(Self {
            attached_at: port.now(),
            port,
            address,
            nonce,
            reader,
            retries: Retries::default(),
            offset: 0,
            opening: Some(Box::new(opening)),
            start,
            latest,
            stay,
            has_ended: false,
        })
    }

    pub fn has_ended(&self) -> bool {
        self.has_ended
    }

    /// The next news that has arrived. When there is none, call [`Self::receive`].
    pub fn next(&mut self) -> Result<Option<News>> {
        while !self.has_ended
            && let Some(line) = self.reader.line()?
        {
            let Line::Entry(entry, bytes) = line else {
                return Ok(Some(News::Heartbeat));
            };
            self.offset += bytes;
            let Some(mut opening) = self.opening.take() else {
                return Ok(Some(self.change(entry)));
            };
            opening.add(*entry);
            if opening.task.seq == self.start {
                return Ok(Some(self.begin(opening)));
            }
            self.opening = Some(opening);
        }
        Ok(None)
    }

    fn begin(&mut self, mut opening: Box<Opening>) -> News {
        let state = opening.task.status.state;
        let is_waiting_now = state.is_at_rest() && self.start == self.latest;
        self.has_ended =
            state.has_ended() || (is_waiting_now && self.stay == Stay::ThroughThisTurn);
        opening.is_last = self.has_ended;
        News::Opening(opening)
    }

    fn change(&mut self, entry: Box<Entry>) -> News {
        let ends_a_turn = entry
            .event
            .status()
            .is_some_and(|status| status.state.is_at_rest());
        // A resumed stream passes over questions that have been answered since.
        self.has_ended = ends_a_turn && entry.seq >= self.latest;
        News::Change {
            entry,
            is_last: self.has_ended,
        }
    }

    /// Waits for more of the log.
    pub async fn receive(&mut self) -> Result<()> {
        let mut failure: Failure = match self.reader.receive().await {
            Ok(()) => return Ok(()),
            Err(trouble) => trouble.into(),
        };
        loop {
            self.retries
                .pause_after(failure, self.attached_at, &self.port)
                .await?;
            self.attached_at = self.port.now();
            match attach(&self.port, self.address, self.nonce, self.offset).await {
                Ok(reader) => {
                    self.reader = reader;
                    return Ok(());
                }
                Err(next) => failure = next,
            }
        }
    }
}

impl Opening {
    fn add(&mut self, entry: Entry) {
        match &entry.event {
            Event::Answered { .. } => self.written.clear(),
            Event::Chunk(chunk) if !self.written.contains(&chunk.artifact.id) => {
                self.written.insert(chunk.artifact.id.clone());
            }
            Event::Opened(_) | Event::Status(_) | Event::Chunk(_) => {}
        }
        self.task.fold(entry);
    }
}

fn resume_point(cursor: &Cursor, latest: Seq) -> Result<Seq> {
    match cursor.text.parse::<Seq>() {
        Ok(seq) if seq <= latest => Ok(seq.max(1)),
        _ => Err(Error::invalid(format!(
            "{} is not the id of an event of this task.",
            cursor.name
        ))),
    }
}

async fn attach<P: Objects>(
    port: &P,
    address: TaskAddress,
    nonce: Nonce,
    from: u64,
) -> Result<ReplyReader<<P::Reply as Incoming>::Body>, Failure> {
    let mut reader = ReplyReader::new(
        port.try_task(address, &TaskCall::Watch { nonce, from })
            .await?,
    );
    reader.reply().await?;
    Ok(reader)
}
