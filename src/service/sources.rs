//! Where a task is read from: this isolate's memory, this location's cache, or its object.

use super::copies::{Advice, Promise, Share};
use super::{Poll, Port, TaskCopy, Tasks};
use crate::error::{Error, Result};
use crate::model::{Instant, Span, TaskAddress, TaskId};
use crate::protocol::framing::{self, ReplyReader};
use crate::protocol::{Failure, Log, Read, SHORT_LOG_BYTES, Summary, TaskCall, retrying};
use scopeguard::defer;
use std::rc::Rc;

/// Between two looks for the lease that another request is fetching.
const GLANCE: Span = Span::millis(4);
/// Between two looks for the long log that another request is reading.
const LONG_GLANCE: Span = Span::millis(20);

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

    /// The task as of this summary, or later. Of all the polls that want it, one reads its log.
    pub(super) async fn catch_up(&self, summary: &Summary) -> Result<Rc<TaskCopy>> {
        let address = self.address(summary.id);
        let known = loop {
            match self
                .port
                .with_copies(|copies| copies.share(address, summary.revision, self.port.now()))
            {
                Share::Have(copy) => return Ok(copy),
                Share::Wait => self.port.sleep(LONG_GLANCE).await,
                Share::Read { known } => break known,
            }
        };
        defer!(self.port.with_copies(|copies| copies.end_reading(address)));
        let ask = async || {
            self.ask_object(address, known.as_ref(), Log::Always, Span::ZERO)
                .await
        };
        match retrying(&self.port, ask).await? {
            Sighting::Copy(copy) => Ok(copy),
            Sighting::Summary(_) => Err(Error::internal("the object sent no log")),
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

    fn keep(&self, copy: &Rc<TaskCopy>, promise: Promise) {
        let address = self.address(copy.summary.id);
        self.port
            .with_copies(|copies| copies.keep(address, copy.clone(), promise, self.port.now()));
    }

    pub(super) async fn forget(&self, id: TaskId) {
        self.port.cache_delete(self.address(id)).await;
        self.port
            .with_copies(|copies| copies.forget(self.address(id)));
    }

    async fn fetch(
        &self,
        poll: &Poll,
        known: Option<Rc<TaskCopy>>,
        lease: Span,
    ) -> Result<(Sighting, Source)> {
        let address = self.address(poll.task.id);
        if known.is_none()
            && let Some(sighting) = self.ask_cache(address, poll).await
        {
            return Ok((sighting, Source::Cache));
        }
        // One poll at a time asks for a lease, which is of use only with the whole task.
        let log = if lease.is_zero() {
            Log::UpTo(SHORT_LOG_BYTES)
        } else {
            Log::Always
        };
        let ask = async || self.ask_object(address, known.as_ref(), log, lease).await;
        match retrying(&self.port, ask).await {
            Ok(sighting) => Ok((sighting, Source::Object)),
            Err(error) => {
                // Other polls may be waiting for this one's lease.
                self.port.with_copies(|copies| copies.forget(address));
                Err(error)
            }
        }
    }

    async fn ask_cache(&self, address: TaskAddress, poll: &Poll) -> Option<Sighting> {
        let found = self.port.cache_find(address).await?;
        let good_until = framing::cached_until(&found)?;
        if good_until <= self.port.now() {
            return None;
        }
        let mut reader = ReplyReader::new(found);
        let summary = reader.summary().await.ok()?;
        if summary.log > SHORT_LOG_BYTES && poll.can_do_without(summary.revision) {
            return Some(Sighting::Summary(Box::new(summary)));
        }
        let copy = TaskCopy::of(reader.with_log(summary, None).await.ok()?).ok()?;
        self.keep(&copy, Promise::until(good_until));
        Some(Sighting::Copy(copy))
    }

    async fn ask_object(
        &self,
        address: TaskAddress,
        known: Option<&Rc<TaskCopy>>,
        log: Log,
        lease: Span,
    ) -> Result<Sighting, Failure> {
        // A promise is counted from here, before the object can have made it, so clocks need not agree.
        let sent = self.port.now();
        let read = Read {
            after: known.map(|copy| copy.bookmark()),
            ..Read::leasing(lease, sent, log)
        };
        let reply = self.port.try_task(address, &TaskCall::Read(read)).await?;
        self.port.cache_put(address, &reply, sent);
        let mut reader = ReplyReader::new(reply);
        let summary = reader.summary().await?;
        let mut promise = Promise::until(sent + summary.good_for);
        if !lease.is_zero() {
            promise.lease_round_trip = Some(self.port.now() - sent - summary.waited);
        }
        let copy = match known {
            Some(unchanged) if unchanged.summary.revision == summary.revision => unchanged.clone(),
            _ if summary.log == 0 => return Ok(Sighting::Summary(Box::new(summary))),
            _ => TaskCopy::of(
                reader
                    .with_log(summary, known.map(|copy| &copy.task))
                    .await?,
            )?,
        };
        self.keep(&copy, promise);
        Ok(Sighting::Copy(copy))
    }
}
