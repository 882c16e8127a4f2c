//! Reads a log that is too long for each request to read by itself. Of all that want it, one gets
//! a permit and reads it, and the others share that copy.

use super::copies::{Promise, Share};
use super::sources::Reader;
use super::{Port, TaskCopy, Tasks};
use crate::budget::{self, MAX_SMALL_BYTES, Permit};
use crate::error::{Error, Result};
use crate::model::{Instant, Span};
use crate::protocol::{Failure, Log, Snapshot, Summary, retrying};
use scopeguard::defer;
use std::rc::Rc;

enum Reading {
    Done(Rc<TaskCopy>),
    /// The task has grown since its permit was taken, and now needs this much.
    Outgrown(usize),
}

impl<P: Port> Tasks<'_, P> {
    /// The task of a reply to something that has been done, and so cannot be refused any more. It
    /// waits for a permit until `deadline`, or until the caller hangs up.
    pub(super) async fn copy_of(&self, reply: Snapshot, deadline: Instant) -> Result<Rc<TaskCopy>> {
        let nonce = reply.summary.revision.nonce;
        let copy = match reply.task {
            Some(task) => TaskCopy::new(reply.summary, task, self.new_permit()),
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

    /// For a reply that is about to show the copy. It refers to the copy's texts, and may outlive it.
    pub(super) fn hold_for_reply(&self, copy: &TaskCopy) {
        if let Some(permit) = &copy.permit {
            self.port.hold_for_reply(permit.clone());
        }
    }

    /// The task as of this summary, or later. It waits for a permit until `deadline`.
    pub(super) async fn catch_up(
        &self,
        summary: &Summary,
        deadline: Instant,
    ) -> Result<Rc<TaskCopy>> {
        let address = self.address(summary.id);
        let since = self.port.now();
        let permit = self.new_permit();
        let mut needed = summary.weight;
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
                    if permit.try_cover_since(needed, since) {
                        match self.read_long(summary, known, &permit).await? {
                            Reading::Done(copy) => return Ok(copy),
                            Reading::Outgrown(more) => needed = more,
                        }
                        permit.force(0);
                    } else if self.port.now() >= deadline {
                        return Err(Error::no_room());
                    }
                }
            }
            self.port
                .sleep(budget::glance(self.port.now() - since))
                .await;
        }
    }

    async fn read_long(
        &self,
        wanted: &Summary,
        known: Option<Rc<TaskCopy>>,
        permit: &Permit,
    ) -> Result<Reading> {
        let address = self.address(wanted.id);
        let known = known.filter(|copy| copy.summary.revision.nonce == wanted.revision.nonce);
        if known.is_none()
            && wanted.state.has_ended()
            && let Some((reader, summary, promise)) = self.open_cached(address).await
            && summary.revision == wanted.revision
            && let Ok(reading) = self.fold_long(reader, summary, promise, None, permit).await
        {
            return Ok(reading);
        }
        retrying(&self.port, async || {
            let known = known.as_ref();
            let (reader, summary, promise) = self
                .open_object(address, known, Log::Always, Span::ZERO)
                .await?;
            self.fold_long(reader, summary, promise, known, permit)
                .await
        })
        .await
    }

    async fn fold_long(
        &self,
        reader: Reader<P>,
        summary: Summary,
        promise: Promise,
        known: Option<&Rc<TaskCopy>>,
        permit: &Permit,
    ) -> Result<Reading, Failure> {
        // Escapes can make a line six times its weight. The log's length counts its gaps too.
        let line_bytes = summary.log.min(MAX_SMALL_BYTES as u64) as usize;
        let needed = line_bytes.clamp(summary.weight, 6 * summary.weight);
        if !permit.try_cover(needed) {
            return Ok(Reading::Outgrown(needed));
        }
        let (summary, task) = reader
            .with_log(summary, known.map(|copy| &*copy.task))
            .await?
            .into_parts()?;
        permit.force(0);
        let copy = TaskCopy::new(summary, task, permit.another());
        self.keep(&copy, promise);
        Ok(Reading::Done(copy))
    }
}
