//! Reads a log that is too long for each request to read by itself. Of all that want it, one finds
//! room for it and reads it, and the others share that copy.

use super::copies::{Promise, Share};
use super::sources::Reader;
use super::{Port, TaskCopy, Tasks};
use crate::error::{Error, Result};
use crate::model::{Instant, Span};
use crate::protocol::framing::MAX_CACHED_WEIGHT;
use crate::protocol::{Failure, Log, Snapshot, Summary, retrying};
use crate::room::{self, Claim};
use scopeguard::defer;
use std::rc::Rc;

/// What is on its way between the object and the task.
const BUFFER_BYTES: usize = 64 * 1024;

enum Reading {
    Done(Rc<TaskCopy>),
    /// The task has grown since room was found for it, and now needs this much.
    Outgrown(usize),
}

/// A line is in memory twice while it is decoded.
fn room_to_read(task: &Summary) -> usize {
    let buffered_for_cache = if task.weight <= MAX_CACHED_WEIGHT {
        task.weight
    } else {
        0
    };
    task.weight + buffered_for_cache.max(task.longest_line) + BUFFER_BYTES
}

impl<P: Port> Tasks<'_, P> {
    /// The task of a reply to something that has been done, and so cannot be refused any more. It
    /// waits for room until `deadline`, or until the caller hangs up.
    pub(super) async fn copy_of(&self, reply: Snapshot, deadline: Instant) -> Result<Rc<TaskCopy>> {
        let nonce = reply.summary.revision.nonce;
        let copy = match reply.task {
            Some(task) => TaskCopy::new(reply.summary, task, self.claim()),
            None => {
                let reading = Box::pin(self.catch_up(&reply.summary, deadline));
                self.unless_hung_up(reading).await?
            }
        };
        // The id may have been used again since the caller's rights were checked.
        if copy.summary.revision.nonce != nonce {
            return Err(Error::task_not_found());
        }
        self.hold_for_reply(&copy);
        Ok(copy)
    }

    /// The task as of this summary, or later. It waits for room until `deadline`.
    pub(super) async fn catch_up(
        &self,
        summary: &Summary,
        deadline: Instant,
    ) -> Result<Rc<TaskCopy>> {
        let address = self.address(summary.id);
        let since = self.port.now();
        let room = self.claim();
        let mut needed = room_to_read(summary);
        loop {
            match self
                .port
                .with_copies(|copies| copies.share(address, summary.revision, self.port.now()))
            {
                Share::Have(copy) => return Ok(copy),
                Share::Wait => {}
                Share::Read { known } => {
                    defer!(self.port.with_copies(|copies| copies.end_reading(address)));
                    self.retire(known.as_ref());
                    if room.try_resize_since(needed, since) {
                        match self.read_long(summary, known, &room).await? {
                            Reading::Done(copy) => return Ok(copy),
                            Reading::Outgrown(more) => needed = more,
                        }
                        room.resize(0);
                    } else if self.port.now() >= deadline {
                        return Err(Error::no_room());
                    }
                }
            }
            self.port.sleep(room::glance(self.port.now() - since)).await;
        }
    }

    async fn read_long(
        &self,
        wanted: &Summary,
        known: Option<Rc<TaskCopy>>,
        room: &Claim,
    ) -> Result<Reading> {
        let address = self.address(wanted.id);
        let known = known.filter(|copy| copy.summary.revision.nonce == wanted.revision.nonce);
        if known.is_none()
            && wanted.state.has_ended()
            && let Some((reader, summary, promise)) = self.open_cached(address).await
            && summary.revision == wanted.revision
            && let Ok(reading) = self.fold_long(reader, summary, promise, None, room).await
        {
            return Ok(reading);
        }
        retrying(&self.port, async || {
            let known = known.as_ref();
            let (reader, summary, promise) = self
                .open_object(address, known, Log::Always, Span::ZERO)
                .await?;
            self.fold_long(reader, summary, promise, known, room).await
        })
        .await
    }

    async fn fold_long(
        &self,
        reader: Reader<P>,
        summary: Summary,
        promise: Promise,
        known: Option<&Rc<TaskCopy>>,
        room: &Claim,
    ) -> Result<Reading, Failure> {
        if !room.try_resize(room_to_read(&summary)) {
            return Ok(Reading::Outgrown(room_to_read(&summary)));
        }
        let (summary, task) = reader
            .with_log(summary, known.map(|copy| &copy.task))
            .await?
            .into_parts()?;
        room.resize(0);
        let copy = TaskCopy::new(summary, task, room.sibling());
        self.keep(&copy, promise);
        Ok(Reading::Done(copy))
    }
}
