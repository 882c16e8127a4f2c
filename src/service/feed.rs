//! Streams. A feed follows the task's log and remembers how far it got, so when the object is reset
//! it asks again from there, and its reader notices nothing.

use super::sources::Reader;
use super::{Port, SendRequest, Sent, Show, TaskCopy, Tasks};
use crate::budget::{FREE_BYTES, MAX_SMALL_BYTES, Permit};
use crate::error::{Error, Kind, Result};
use crate::json::Rope;
use crate::model::{
    Cursor, Entry, Event, Instant, MAX_TASK_WEIGHT, Nonce, Seq, Span, Task, TaskAddress, TaskId,
    TaskRef,
};
use crate::protocol::framing::{Line, ReplyReader};
use crate::protocol::{Failure, Objects, Read, Retries, Summary, TaskCall, retrying};
use std::collections::HashSet;
use std::rc::Rc;

/// About what a stream takes with a few short events on their way, here and in the object.
const STREAM_BYTES: usize = 24 * 1024;
/// A stream that waits for a permit falls behind, which costs nothing. So it waits longer than a request.
const LONGEST_WAIT: Span = Span::seconds(25);
/// The largest permit is for one task. A dialect that cannot take text back also keeps what was replaced.
const MAX_KEPT_BYTES: usize = MAX_TASK_WEIGHT as usize + MAX_SMALL_BYTES;

impl<P: Port> Tasks<'_, P> {
    /// A subscription to a task that waits for input stays open through the next turn.
    pub async fn subscribe(&self, task: &TaskRef, resume: Option<Cursor>) -> Result<Feed<P>> {
        self.follow(task, resume, Ownership::Shared).await
    }

    /// The same, for a dialect that keeps the task, and so needs a permit for a copy of its own.
    pub async fn subscribe_and_keep(&self, task: &TaskRef, resume: Cursor) -> Result<Feed<P>> {
        self.follow(task, Some(resume), Ownership::Own).await
    }

    async fn follow(
        &self,
        task: &TaskRef,
        resume: Option<Cursor>,
        ownership: Ownership,
    ) -> Result<Feed<P>> {
        let open = self.stay_open(STREAM_BYTES)?;
        let found = self.find_to_read(task, Read::default()).await?;
        if found.state.has_ended() && resume.is_none() {
            let state = found.state.name();
            return Err(Kind::WrongState.because(format!(
                "The task is {state}, so there is nothing to subscribe to."
            )));
        }
        let is_resumed = resume.is_some();
        let start = start_of(resume, &found)?;
        if ownership == Ownership::Shared
            && start == found.revision.seq
            && found.weight > FREE_BYTES
        {
            let copy = self
                .catch_up(&found, self.port.now() + LONGEST_WAIT)
                .await?;
            self.check_readable(task, &copy.summary)?;
            // The copy may be newer, and a resumed stream must not miss the events in between.
            if !is_resumed || copy.task.seq == start {
                return Feed::open(self, Start::Shared(copy), Stay::ThroughNextTurn, open).await;
            }
        }
        let start = Start::Folded(Box::new(found), start);
        Feed::open(self, start, Stay::ThroughNextTurn, open).await
    }

    /// Sends a message, and follows its turn to the end. Also returns whether it had been sent before.
    pub async fn send_and_follow(
        &self,
        request: SendRequest,
        resume: Option<Cursor>,
    ) -> Result<(Feed<P>, bool)> {
        let open = self.stay_open(STREAM_BYTES)?;
        // The rest may be long, and the opening may have to wait.
        let Sent {
            summary, is_replay, ..
        } = self.send(request, Show::Never).await?;
        // An event's id says nothing about a stream that this send has only now begun.
        let resume = if is_replay { resume } else { None };
        let start = start_of(resume, &summary)?;
        let feed = Feed::open(
            self,
            Start::Folded(Box::new(summary), start),
            Stay::ThroughThisTurn,
            open,
        )
        .await?;
        Ok((feed, is_replay))
    }
}

/// Of the copy from which a stream opens.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Ownership {
    Shared,
    Own,
}

/// Where a stream's opening comes from.
enum Start {
    /// The stream reads the log up to this entry by itself.
    Folded(Box<Summary>, Seq),
    Shared(Rc<TaskCopy>),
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
    pub copy: Rc<TaskCopy>,
    /// For a send's stream, the artifacts that the current turn has written to.
    pub written: HashSet<String>,
    /// The turn was over already, so nothing follows.
    pub is_last: bool,
}

/// The opening, while the log up to it is read.
struct Gathering {
    summary: Summary,
    start: Seq,
    task: Task,
    written: HashSet<String>,
    permit: Permit,
}

pub struct Feed<P: Objects> {
    port: P,
    address: TaskAddress,
    place: Place,
    reader: Reader<P>,
    attached_at: Instant,
    retries: Retries,
    gathering: Option<Box<Gathering>>,
    /// News that is told before any more is read.
    ready: Option<News>,
    /// The last entry that has come, until all its pieces have been told.
    untold: Option<Box<Entry>>,
    /// The log's last entry when the feed was opened.
    latest: Seq,
    stay: Stay,
    has_ended: bool,
    open: Permit,
    /// For a long event, and for what the stream's dialect keeps.
    permit: Rc<Permit>,
    /// That of a shared opening, until it has been sent.
    opening_permit: Option<Rc<Permit>>,
    /// The size of the long line that comes next, until there is a permit for it.
    awaited_line: Option<usize>,
    /// That line has been read and dropped, so it has to be asked for again.
    has_dropped_line: bool,
    /// The same, from then until it has been read.
    admitted_line: usize,
}

/// How far into which log a feed has got.
#[derive(Clone, Copy)]
struct Place {
    nonce: Nonce,
    seq: Seq,
}

impl<P: Port> Feed<P> {
    /// It is attached before it is returned, so that a refusal is an ordinary error.
    async fn open(tasks: &Tasks<'_, P>, start: Start, stay: Stay, open: Permit) -> Result<Self> {
        let port = tasks.port.clone();
        let permit = tasks.new_permit();
        let deadline = match stay {
            // The send has been stored, and a refusal would say that it had not.
            Stay::ThroughThisTurn => Instant::NEVER,
            Stay::ThroughNextTurn => port.now() + LONGEST_WAIT,
        };
        let (summary, seq) = match &start {
            Start::Folded(summary, _) => {
                tasks
                    .unless_hung_up(permit.cover_by(summary.weight, deadline, &port))
                    .await?;
                (&**summary, 0)
            }
            Start::Shared(copy) => (&copy.summary, copy.task.seq),
        };
        let address = tasks.address(summary.id);
        let place = Place {
            nonce: summary.revision.nonce,
            seq,
        };
        let reader = retrying(&port, async || attach(&port, address, place).await).await?;
        let mut feed = Self {
            attached_at: port.now(),
            port,
            address,
            place,
            reader,
            retries: Retries::default(),
            gathering: None,
            ready: None,
            untold: None,
            latest: summary.revision.seq,
            stay,
            has_ended: false,
            open,
            permit: Rc::new(tasks.new_permit()),
            opening_permit: None,
            awaited_line: None,
            has_dropped_line: false,
            admitted_line: 0,
        };
        match start {
            Start::Folded(summary, start) => {
                feed.gathering = Some(Box::new(Gathering {
                    task: Task::of_agent(&summary.agent),
                    summary: *summary,
                    start,
                    written: HashSet::new(),
                    permit,
                }));
            }
            Start::Shared(copy) => {
                feed.opening_permit.clone_from(&copy.permit);
                feed.ready = Some(feed.begin(copy, HashSet::new()));
            }
        }
        Ok(feed)
    }

    pub fn task(&self) -> TaskId {
        self.address.id
    }

    /// Whether all its news has been taken.
    pub fn has_ended(&self) -> bool {
        self.has_ended && self.ready.is_none()
    }

    /// The next news that has arrived. When there is none, call [`Self::receive`]. A reader who
    /// keeps all news says how much it has, and is given only what its permit covers too.
    pub fn next(&mut self, kept_bytes: Option<usize>) -> Result<Option<News>> {
        if let Some(news) = self.ready.take() {
            return Ok(Some(news));
        }
        while !self.has_ended && self.awaited_line.is_none() {
            if let Some(entry) = self.next_untold() {
                self.place.seq = entry.seq;
                match self.on_entry(entry) {
                    Some(news) => return Ok(Some(news)),
                    None => continue,
                }
            }
            match self.reader.line()? {
                None => break,
                Some(Line::Heartbeat) => return Ok(Some(News::Heartbeat)),
                // The opening has its permit.
                Some(Line::Warning(_)) if self.gathering.is_some() => {}
                Some(Line::Warning(length)) => {
                    // One that was dropped has been admitted by its weight.
                    self.awaited_line = Some(length.max(self.admitted_line));
                }
                Some(Line::Entry(entry)) => {
                    self.admitted_line = 0;
                    if entry.seq <= self.place.seq && self.gathering.is_none() {
                        // Live text that comes again has put off the object's heartbeat.
                        return Ok(Some(News::Heartbeat));
                    }
                    if self.has_room_for(&entry, kept_bytes) {
                        self.untold = Some(entry);
                    } else {
                        self.awaited_line = Some(entry.event.weight());
                        self.has_dropped_line = true;
                    }
                }
            }
        }
        Ok(None)
    }

    /// Decoded, a line can take ten times its length.
    fn has_room_for(&self, entry: &Entry, kept_bytes: Option<usize>) -> bool {
        let Some(kept_bytes) = kept_bytes.filter(|_| self.gathering.is_none()) else {
            return true;
        };
        let needed = kept_bytes + entry.event.weight();
        self.permit.try_cover(needed.max(self.permit.size()))
    }

    /// The next piece, or all of them that belong in the opening. Live text comes again once it is stored.
    fn next_untold(&mut self) -> Option<Box<Entry>> {
        self.untold.take_if(|entry| entry.seq <= self.place.seq);
        let entry = self.untold.as_ref()?;
        let first = entry.first_seq().max(self.place.seq + 1);
        let start = self.gathering.as_ref().map_or(0, |opening| opening.start);
        let ids = first..=start.clamp(first, entry.seq);
        if ids == (entry.first_seq()..=entry.seq) {
            return self.untold.take();
        }
        Some(Box::new(entry.slice(ids)))
    }

    fn on_entry(&mut self, entry: Box<Entry>) -> Option<News> {
        let Some(mut gathering) = self.gathering.take() else {
            return Some(self.change(entry));
        };
        // The entry at which the stream starts may have been pruned, or lost.
        let mut following = None;
        if entry.seq <= gathering.start {
            gathering.add(*entry);
            if gathering.task.seq < gathering.start {
                self.gathering = Some(gathering);
                return None;
            }
        } else {
            if entry.follows_loss {
                // What the stream's reader was shown under that id is gone.
                gathering.start = entry.seq - 1;
            }
            following = Some(entry);
        }
        let Gathering {
            summary,
            start,
            mut task,
            written,
            permit,
        } = *gathering;
        task.seq = start;
        let copy = TaskCopy::new(summary, task, permit);
        if let Some(permit) = &copy.permit {
            self.permit = permit.clone();
        }
        let opening = self.begin(copy, written);
        self.ready = following.map(|entry| self.change(entry));
        Some(opening)
    }

    fn begin(&mut self, copy: Rc<TaskCopy>, written: HashSet<String>) -> News {
        let state = copy.task.status.state;
        let is_waiting_now = state.is_at_rest() && copy.task.seq == self.latest;
        self.has_ended =
            state.has_ended() || (is_waiting_now && self.stay == Stay::ThroughThisTurn);
        News::Opening(Box::new(Opening {
            copy,
            written,
            is_last: self.has_ended,
        }))
    }

    /// What has been written of the news, with the permits that it needs until it has been sent.
    pub fn covered(&mut self, told: Rope) -> Result<Rope> {
        let told = told.keeping(self.permit.clone());
        let Some(opening_permit) = self.opening_permit.take() else {
            return Ok(told);
        };
        self.permit.pair_with(&opening_permit);
        // A shared copy's permit does not cover what each of its readers makes of it.
        if !self.permit.try_cover(told.bytes_to_send()) {
            return Err(Error::no_room());
        }
        Ok(told.keeping(opening_permit))
    }

    fn change(&mut self, entry: Box<Entry>) -> News {
        let state = entry.event.status().map(|status| status.state);
        // A resumed stream passes over questions that have been answered since.
        self.has_ended = state.is_some_and(|state| {
            state.has_ended() || (state.is_at_rest() && entry.seq >= self.latest)
        });
        News::Change {
            entry,
            is_last: self.has_ended,
        }
    }

    /// Waits for more of the log. The news so far must have been sent, and `kept_bytes` are all that
    /// is left of it.
    pub async fn receive(&mut self, kept_bytes: usize) -> Result<()> {
        self.open.renew();
        if kept_bytes > MAX_KEPT_BYTES {
            let message = "The agent has replaced more output than this stream can keep track of.";
            return Err(Kind::TaskTooLarge.because(message));
        }
        let awaited = self.awaited_line.take();
        if let Some(length) = awaited {
            self.admitted_line = length;
            self.permit.force(self.permit.size().min(kept_bytes));
        }
        let needed = kept_bytes + self.admitted_line;
        self.permit
            .cover_by(needed, self.port.now() + LONGEST_WAIT, &self.port)
            .await?;
        self.reader.prepare_for(self.admitted_line);
        let mut failure: Failure = if std::mem::take(&mut self.has_dropped_line) {
            match self.attach_again().await {
                Ok(()) => return Ok(()),
                Err(failure) => failure,
            }
        } else if awaited.is_some() {
            // The line may be in hand already.
            return Ok(());
        } else {
            match self.reader.receive().await {
                Ok(()) => return Ok(()),
                Err(trouble) => trouble.into(),
            }
        };
        loop {
            self.retries
                .pause_after(failure, self.attached_at, &self.port)
                .await?;
            match self.attach_again().await {
                Ok(()) => return Ok(()),
                Err(next) => failure = next,
            }
        }
    }

    async fn attach_again(&mut self) -> Result<(), Failure> {
        self.attached_at = self.port.now();
        self.reader = attach(&self.port, self.address, self.place).await?;
        Ok(())
    }
}

impl Gathering {
    fn add(&mut self, entry: Entry) {
        match &entry.event {
            Event::Answered { .. } => self.written.clear(),
            Event::Chunk(chunk) if !self.written.contains(&chunk.artifact.id) => {
                self.written.insert(chunk.artifact.id.clone());
            }
            Event::Opened(_) | Event::Status(_) | Event::Chunk(_) | Event::Retried(_) => {}
        }
        self.task.fold(entry);
    }
}

/// The entry as of which a stream opens.
fn start_of(resume: Option<Cursor>, task: &Summary) -> Result<Seq> {
    let latest = task.revision.seq;
    let Some(cursor) = resume else {
        return Ok(latest);
    };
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
    place: Place,
) -> Result<Reader<P>, Failure> {
    let call = TaskCall::Watch {
        nonce: place.nonce,
        after: place.seq,
    };
    let mut reader = ReplyReader::new(port.try_task(address, &call).await?);
    reader.reply().await?;
    Ok(reader)
}
