//! Where a task is read from: this isolate's memory, this location's cache, or its object.

use super::copies::{Advice, Promise};
use super::{Poll, Port, TaskCopy, Tasks};
use crate::error::Result;
use crate::model::{Entry, Instant, Span, Task, TaskAddress, TaskId};
use crate::protocol::framing::{self, Incoming, ReplyReader};
use crate::protocol::{Failure, Log, Objects, Read, SHORT_LOG_BYTES, Summary, TaskCall, retrying};
use std::rc::Rc;

/// Between two looks for the lease that another request is fetching.
const GLANCE: Span = Span::millis(4);

pub(super) type Reader<P> = ReplyReader<<<P as Objects>::Reply as Incoming>::Body>;
/// A reply that has been read as far as its summary.
type Opened<P> = (Reader<P>, Summary, Promise);

#[derive(Clone, Copy, Debug)]
pub enum Source {
    Memory,
    Cache,
    Object,
}

/// What a poll has found out.
pub(super) enum Sighting {
    Copy(Rc<TaskCopy>),
    /// The log is long, and is read only if the poller turns out to need it.
    Summary(Box<Summary>),
}

impl Sighting {
    pub fn summary(&self) -> &Summary {
        match self {
            Self::Copy(copy) => &copy.summary,
            Self::Summary(summary) => summary,
        }
    }
}

impl<P: Port> Tasks<'_, P> {
    /// The task as it is now.
    pub(super) async fn current(&self, poll: &Poll) -> Result<(Sighting, Source)> {
        let address = self.address(poll.task.id);
        let mut advice = self
            .port
            .with_copies(|copies| copies.on_poll(address, self.arrived));
        loop {
            match advice {
                Advice::Answer(copy) => return Ok((Sighting::Copy(copy), Source::Memory)),
                Advice::Ask { known, lease } => {
                    return Box::pin(self.fetch(poll, known, lease)).await;
                }
                Advice::Wait => Box::pin(self.port.sleep(GLANCE)).await,
            }
            advice = self
                .port
                .with_copies(|copies| copies.advise(address, self.port.now()));
        }
    }

    pub(super) fn copy_in_memory(&self, id: TaskId) -> Option<Rc<TaskCopy>> {
        self.port
            .with_copies(|copies| copies.peek(self.address(id), self.port.now()))
    }

    /// For a copy that came with no lease. `sent` is when it was asked for.
    pub(super) fn remember(&self, copy: &Rc<TaskCopy>, sent: Instant) {
        self.keep(copy, Promise::until(sent + copy.summary.good_for));
    }

    pub(super) fn keep(&self, copy: &Rc<TaskCopy>, promise: Promise) {
        let address = self.address(copy.summary.id);
        let is_newest = self
            .port
            .with_copies(|copies| copies.keep(address, copy, promise, self.port.now()));
        if is_newest && let Some(permit) = &copy.permit {
            self.port.budget().keep_spare(address, copy.clone(), permit);
        }
    }

    pub(super) async fn forget(&self, id: TaskId) {
        let address = self.address(id);
        self.port.cache_delete(address).await;
        self.port.with_copies(|copies| copies.forget(address));
        self.port.budget().drop_spare(address);
    }

    async fn fetch(
        &self,
        poll: &Poll,
        known: Option<Rc<TaskCopy>>,
        lease: Span,
    ) -> Result<(Sighting, Source)> {
        let address = self.address(poll.task.id);
        if known.is_none()
            && let Some(sighting) = self.ask_cache(address).await
        {
            return Ok((sighting, Source::Cache));
        }
        let ask = async || self.ask_object(address, known.as_ref(), lease).await;
        let sighting = match retrying(&self.port, ask).await {
            Ok(sighting) => sighting,
            Err(error) => {
                // Other polls may be waiting for this one's lease.
                self.port.with_copies(|copies| copies.forget(address));
                return Err(error);
            }
        };
        Ok((sighting, Source::Object))
    }

    /// A long log is left where it is.
    async fn ask_cache(&self, address: TaskAddress) -> Option<Sighting> {
        let (reader, summary, promise) = self.open_cached(address).await?;
        if summary.log > SHORT_LOG_BYTES {
            return Some(Sighting::Summary(Box::new(summary)));
        }
        let entries = reader.entries(&summary).await.ok()?;
        Some(self.fold(None, summary, entries, promise))
    }

    /// The reply in the cache, as far as its summary.
    pub(super) async fn open_cached(&self, address: TaskAddress) -> Option<Opened<P>> {
        let found = self.port.cache_find(address).await?;
        let good_until = framing::cached_until(&found)?;
        if good_until <= self.port.now() {
            return None;
        }
        let mut reader = ReplyReader::new(found);
        let summary = reader.summary().await.ok()?;
        Some((reader, summary, Promise::until(good_until)))
    }

    async fn ask_object(
        &self,
        address: TaskAddress,
        known: Option<&Rc<TaskCopy>>,
        lease: Span,
    ) -> Result<Sighting, Failure> {
        if let Some(known) = known
            && lease.is_zero()
            && !known.summary.state.has_ended()
        {
            return self.recheck(address, known).await;
        }
        let opened = self
            .open_object(address, known, Log::UpTo(SHORT_LOG_BYTES), lease)
            .await?;
        self.fold_reply(known, opened).await
    }

    async fn recheck(
        &self,
        address: TaskAddress,
        known: &Rc<TaskCopy>,
    ) -> Result<Sighting, Failure> {
        let call = TaskCall::Recheck(known.bookmark());
        let reply = self.port.try_task(address, &call).await?;
        if framing::is_unchanged(&reply) {
            return Ok(Sighting::Copy(known.clone()));
        }
        let opened = self.open_reply(address, reply, self.arrived).await?;
        self.fold_reply(Some(known), opened).await
    }

    async fn fold_reply(
        &self,
        known: Option<&Rc<TaskCopy>>,
        (reader, summary, promise): Opened<P>,
    ) -> Result<Sighting, Failure> {
        let mut entries = Vec::new();
        if summary.has_entries() {
            entries = reader.entries(&summary).await?;
        }
        Ok(self.fold(known, summary, entries, promise))
    }

    /// The object's reply, as far as its summary. Any log in it follows on from `known`, unless it
    /// starts at the beginning.
    pub(super) async fn open_object(
        &self,
        address: TaskAddress,
        known: Option<&Rc<TaskCopy>>,
        log: Log,
        lease: Span,
    ) -> Result<Opened<P>, Failure> {
        let sent = self.port.now();
        let read = Read {
            after: known.map(|copy| copy.bookmark()),
            ..Read::leasing(lease, sent, log)
        };
        let reply = self.port.try_task(address, &TaskCall::Read(read)).await?;
        let (reader, summary, mut promise) = self.open_reply(address, reply, sent).await?;
        if !lease.is_zero() {
            promise.lease_round_trip = Some(self.port.now() - sent - summary.waited);
        }
        Ok((reader, summary, promise))
    }

    /// Its promise is counted from `sent`, before the object can have made it, so clocks need not agree.
    async fn open_reply(
        &self,
        address: TaskAddress,
        reply: P::Reply,
        sent: Instant,
    ) -> Result<Opened<P>, Failure> {
        self.port.cache_put(address, &reply, sent);
        let mut reader = ReplyReader::new(reply);
        let summary = reader.summary().await?;
        let promise = Promise::until(sent + summary.good_for);
        Ok((reader, summary, promise))
    }

    /// Lets go of a copy that a newer one is about to be made from.
    pub(super) fn retire(&self, known: Option<&Rc<TaskCopy>>) {
        if let Some(known) = known
            && known.permit.is_some()
        {
            known.give_permit_back();
            self.port
                .budget()
                .drop_spare(self.address(known.summary.id));
        }
    }

    /// Makes a copy from a few entries. It does not wait, so of all the polls that have been sent
    /// the same ones, only the first does that.
    fn fold(
        &self,
        known: Option<&Rc<TaskCopy>>,
        summary: Summary,
        entries: Vec<Entry>,
        promise: Promise,
    ) -> Sighting {
        let address = self.address(summary.id);
        let shared = self.port.with_copies(|copies| {
            copies.on_promise(address, summary.revision, promise);
            copies.at_least(address, summary.revision)
        });
        if let Some(copy) = shared {
            return Sighting::Copy(copy);
        }
        if entries.is_empty() {
            return Sighting::Summary(Box::new(summary));
        }
        let permit = self.new_permit();
        self.retire(known);
        if !permit.try_cover(summary.weight) {
            return Sighting::Summary(Box::new(summary));
        }
        let mut task = match known {
            Some(known) if summary.log_start > 0 => Task::clone(&known.task),
            _ => Task::of_agent(&summary.agent),
        };
        for entry in entries {
            task.fold(entry);
        }
        let copy = TaskCopy::new(summary, task, permit);
        self.keep(&copy, promise);
        Sighting::Copy(copy)
    }
}
