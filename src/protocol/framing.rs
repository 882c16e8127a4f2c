//! How a call and a task object's reply travel over HTTP. Both ends are here.
//!
//! A reply is one line of JSON, a [`TaskReply`], and then the part of the log that it announces.
//! It takes one of three forms, the cheapest that fits:
//!
//! | Form | When | Marked by |
//! |---|---|---|
//! | The line in a header, and no body | It is short, and no log follows | `x-reply` |
//! | One body | The log is in hand | `x-length` |
//! | A stream, in which a blank line is a heartbeat | The log is long, or still growing | |
//!
//! Most polls of a running task find nothing new. Headers would be a tenth of what those cost, so
//! their call is a bare URL, and their reply a bare 304.
//!
//! A job or a conversation is a document for a runner. It is the whole body, under a status of its own.
//!
//! A reply that holds the whole of an ended task also has `x-final-for`. The edge puts that very body
//! into the Cache API, under `x-good-until`, and reads it back as it would a reply.

use super::{Bookmark, Failure, Summary, TaskCall, TaskReply, Unreachable};
use crate::error::{Error, Result};
use crate::http::{self, Response};
use crate::json::{self, Rope};
use crate::model::{Digest, Entries, Entry, Instant, Lines, Nonce, Span, Task};

const RECHECK_URL: &str = "http://object/recheck/";
const UNCHANGED_STATUS: u16 = 304;
const DOCUMENT_STATUS: u16 = 203;
/// A read travels in this header, which spares the object reading a body.
pub const CALL_HEADER: &str = "x-call";
const REPLY_HEADER: &str = "x-reply";
const LENGTH_HEADER: &str = "x-length";
const FINAL_HEADER: &str = "x-final-for";
const UNTIL_HEADER: &str = "x-good-until";
const MAX_HEADER_BYTES: usize = 1024;

/// The runtime buffers what the cache has not taken yet, so a larger task is not put there.
pub const MAX_CACHED_WEIGHT: usize = 2 * 1024 * 1024;
pub const LONG_LINE_BYTES: u64 = 8 * 1024;

pub const HEARTBEAT: &[u8] = b"\n";

/// What precedes a line of over [`LONG_LINE_BYTES`] in a stream, so that its reader can get a permit first.
pub fn warning(length: u64) -> Vec<u8> {
    format!("#{length}\n").into_bytes()
}

/// It is marked, so that an edge which would take it for a line of the log fails instead.
pub fn live_line(entry: &Entry) -> Result<Vec<u8>> {
    Ok([b"+", json::save(entry)?.into_vec().as_slice(), b"\n"].concat())
}

pub enum FramedCall {
    Url(String),
    Header(String),
    Body(Rope),
}

pub fn frame_call(call: &TaskCall) -> Result<FramedCall> {
    Ok(match call {
        TaskCall::Recheck(Bookmark { nonce, offset }) => {
            FramedCall::Url(format!("{RECHECK_URL}{nonce}/{offset}"))
        }
        // It holds only ids and numbers.
        TaskCall::Read(_) => FramedCall::Header(json::save(call)?.into_string()),
        _ => FramedCall::Body(json::save(call)?),
    })
}

pub fn call_in_url(url: &str) -> Option<TaskCall> {
    let (nonce, offset) = url.strip_prefix(RECHECK_URL)?.split_once('/')?;
    Some(TaskCall::Recheck(Bookmark {
        nonce: Nonce(Digest::parse(nonce)?),
        offset: offset.parse().ok()?,
    }))
}

pub fn is_unchanged(reply: &impl Incoming) -> bool {
    reply.status() == UNCHANGED_STATUS
}

pub fn document(json: Rope) -> Response {
    Response::new(DOCUMENT_STATUS, "", json)
}

pub fn is_document(reply: &impl Incoming) -> bool {
    reply.status() == DOCUMENT_STATUS
}

/// A reply whose log, if it has any, is in hand.
pub fn whole_reply(reply: &TaskReply, log: Rope) -> Result<Response> {
    if matches!(reply, TaskReply::Unchanged) {
        return Ok(Response::empty(UNCHANGED_STATUS));
    }
    let mut body = json::save(reply)?;
    if log.len() == 0 && body.len() <= MAX_HEADER_BYTES {
        let line = body.clone().into_string();
        if http::is_printable(&line) {
            return Ok(Response::empty(200).header(REPLY_HEADER, line));
        }
    }
    body.push(b"\n");
    body.append(log);
    let length = body.len().to_string();
    Ok(with_body(reply, body).header(LENGTH_HEADER, length))
}

/// The start of a reply whose log is yet to be written.
pub fn streamed_reply(reply: &TaskReply) -> Result<Response> {
    let mut body = json::save(reply)?;
    body.push(b"\n");
    Ok(with_body(reply, body))
}

fn with_body(reply: &TaskReply, body: Rope) -> Response {
    let response = Response::new(200, "", body);
    match reply {
        TaskReply::Task(summary)
            if summary.state.has_ended()
                && summary.log > 0
                && summary.log_start == 0
                && summary.weight <= MAX_CACHED_WEIGHT =>
        {
            response.header(FINAL_HEADER, summary.good_for.as_millis().to_string())
        }
        _ => response,
    }
}

/// A reply as it arrives, from an object or from the cache.
pub trait Incoming {
    type Body: Pieces;

    fn status(&self) -> u16;
    fn header(&self, name: &'static str) -> Option<String>;
    /// A body that is known to be short can be taken in one step.
    fn into_body(self, length: Option<u64>) -> Self::Body;
}

pub trait Pieces {
    /// Says how much its reader has a permit for. Each piece takes a turn of the event loop, so in a
    /// busy isolate larger pieces give that permit back much sooner.
    fn prepare_for(&mut self, _bytes: usize) {}

    async fn next(&mut self) -> Result<Option<Vec<u8>>, Unreachable>;
}

/// The headers under which to cache this reply, if it may be. `sent` is when it was asked for.
pub fn cache_headers(reply: &impl Incoming, sent: Instant) -> Option<Response> {
    let good_for = Span::millis(reply.header(FINAL_HEADER)?.parse().ok()?);
    // The cache counts whole seconds, so the exact time goes along.
    let headers = Response::empty(200)
        .header(
            "cache-control",
            format!("max-age={}", good_for.as_seconds_rounded_up()),
        )
        .header(UNTIL_HEADER, (sent + good_for).as_millis().to_string());
    Some(match reply.header(LENGTH_HEADER) {
        Some(length) => headers.header(LENGTH_HEADER, length),
        None => headers,
    })
}

/// The time from which a cached reply must not be used.
pub fn cached_until(reply: &impl Incoming) -> Option<Instant> {
    reply
        .header(UNTIL_HEADER)?
        .parse()
        .ok()
        .map(Instant::from_millis)
}

pub fn misfit() -> Error {
    Error::internal("the object's reply does not fit the call")
}

/// Reads a reply line by line.
pub struct ReplyReader<B> {
    body: Option<B>,
    lines: Lines,
    entries: Entries,
}

pub enum Line {
    Heartbeat,
    /// The next line has this many bytes.
    Warning(usize),
    Entry(Box<Entry>),
}

/// A task's summary, and the task itself if the reply carried its log.
pub struct Snapshot {
    pub summary: Summary,
    pub task: Option<Task>,
}

impl Snapshot {
    /// For a reply that was asked to carry the log.
    pub fn into_parts(self) -> Result<(Summary, Task)> {
        let task = self
            .task
            .ok_or_else(|| Error::internal("the object sent no log"))?;
        Ok((self.summary, task))
    }
}

impl<B: Pieces> ReplyReader<B> {
    pub fn new(reply: impl Incoming<Body = B>) -> Self {
        let mut lines = Lines::default();
        if let Some(line) = reply.header(REPLY_HEADER) {
            lines.feed((line + "\n").into_bytes());
            return Self {
                body: None,
                lines,
                entries: Entries::default(),
            };
        }
        let length = reply
            .header(LENGTH_HEADER)
            .and_then(|length| length.parse().ok());
        Self {
            body: Some(reply.into_body(length)),
            lines,
            entries: Entries::default(),
        }
    }

    /// See [`Pieces::prepare_for`].
    pub fn prepare_for(&mut self, bytes: usize) {
        if let Some(body) = &mut self.body {
            body.prepare_for(bytes);
        }
    }

    /// Takes in more of the body. Call it when [`Self::line`] has nothing more.
    pub async fn receive(&mut self) -> Result<(), Unreachable> {
        let body = self.body.as_mut().ok_or_else(Unreachable::broken_off)?;
        let piece = body.next().await?.ok_or_else(Unreachable::broken_off)?;
        self.lines.feed(piece);
        Ok(())
    }

    /// The first line. A refusal is an error.
    pub async fn reply(&mut self) -> Result<TaskReply, Failure> {
        loop {
            match self.lines.next(|line| json::load(line))? {
                Some(TaskReply::Refused(error)) => return Err(error.into()),
                Some(reply) => return Ok(reply),
                None => self.receive().await?,
            }
        }
    }

    /// The next line of the log, if it has arrived.
    pub fn line(&mut self) -> Result<Option<Line>> {
        while let Some(line) = self.lines.next_line() {
            match &*line {
                [] => return Ok(Some(Line::Heartbeat)),
                [b'#', length @ ..] => return Ok(Some(Line::Warning(json::load(length)?))),
                [b'+', line @ ..] | line => {
                    if let Some(entry) = self.entries.read(line)? {
                        return Ok(Some(Line::Entry(Box::new(entry))));
                    }
                }
            }
        }
        Ok(None)
    }

    pub async fn snapshot(mut self) -> Result<Snapshot, Failure> {
        let summary = self.summary().await?;
        self.with_log(summary, None).await
    }

    pub async fn summary(&mut self) -> Result<Summary, Failure> {
        match self.reply().await? {
            TaskReply::Task(summary) => Ok(summary),
            _ => Err(misfit().into()),
        }
    }

    /// The entries that this summary announces, which must be few.
    pub async fn entries(mut self, summary: &Summary) -> Result<Vec<Entry>, Failure> {
        let mut entries: Vec<Entry> = Vec::new();
        while entries
            .last()
            .is_none_or(|last| last.seq < summary.revision.seq)
        {
            entries.push(self.entry().await?);
        }
        Ok(entries)
    }

    async fn entry(&mut self) -> Result<Entry, Failure> {
        loop {
            match self.line()? {
                Some(Line::Entry(entry)) => return Ok(*entry),
                Some(Line::Heartbeat | Line::Warning(_)) => {}
                None => self.receive().await?,
            }
        }
    }

    /// Folds the log that this summary announces. `known` is the task as of the call's bookmark.
    pub async fn with_log(
        mut self,
        summary: Summary,
        known: Option<&Task>,
    ) -> Result<Snapshot, Failure> {
        if !summary.has_entries() {
            return Ok(Snapshot {
                summary,
                task: None,
            });
        }
        self.prepare_for(summary.weight);
        let mut task = match known {
            Some(known) if summary.log_start > 0 => known.clone(),
            _ => Task::of_agent(&summary.agent),
        };
        while task.seq < summary.revision.seq {
            task.fold(self.entry().await?);
        }
        Ok(Snapshot {
            summary,
            task: Some(task),
        })
    }
}
