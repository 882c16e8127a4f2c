//! Where a task is read from: this isolate's memory, this location's cache, or its object.

use super::copies::{Advice, Promise};
use super::{Port, TaskCopy, Tasks};
use crate::error::Result;
use crate::model::{Instant, Span, TaskAddress, TaskId};
use crate::protocol::framing::{self, ReplyReader};
use crate::protocol::{Failure, Log, Read, TaskCall, retrying};
use std::rc::Rc;

/// Between two looks for the lease that another request is fetching.
const GLANCE: Span = Span::millis(4);

#[derive(Clone, Copy, Debug)]
pub enum Source {
    Memory,
    Cache,
    Object,
}

impl<P: Port> Tasks<'_, P> {
    /// The task as it is now.
    pub(super) async fn current(&self, id: TaskId) -> Result<(Rc<TaskCopy>, Source)> {
        let address = self.address(id);
        let mut advice = self
            .port
            .with_copies(|copies| copies.on_poll(address, self.arrived));
        loop {
            match advice {
                Advice::Answer(copy) => return Ok((copy, Source::Memory)),
                Advice::Ask { known, lease } => {
                    return Box::pin(self.fetch(address, known, lease)).await;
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
        address: TaskAddress,
        known: Option<Rc<TaskCopy>>,
        lease: Span,
    ) -> Result<(Rc<TaskCopy>, Source)> {
        if known.is_none()
            && let Some(copy) = self.ask_cache(address).await
        {
            return Ok((copy, Source::Cache));
        }
        match retrying(&self.port, async || {
            self.ask_object(address, known.as_ref(), lease).await
        })
        .await
        {
            Ok(copy) => Ok((copy, Source::Object)),
            Err(error) => {
                // Other polls may be waiting for this one's lease.
                self.port.with_copies(|copies| copies.forget(address));
                Err(error)
            }
        }
    }

    async fn ask_cache(&self, address: TaskAddress) -> Option<Rc<TaskCopy>> {
        let found = self.port.cache_find(address).await?;
        let good_until = framing::cached_until(&found)?;
        if good_until <= self.port.now() {
            return None;
        }
        let copy = TaskCopy::of(ReplyReader::new(found).snapshot().await.ok()?).ok()?;
        self.keep(&copy, Promise::until(good_until));
        Some(copy)
    }

    async fn ask_object(
        &self,
        address: TaskAddress,
        known: Option<&Rc<TaskCopy>>,
        lease: Span,
    ) -> Result<Rc<TaskCopy>, Failure> {
        let log = match known {
            Some(known) => Log::Unless(known.summary.revision),
            None => Log::Always,
        };
        // A promise is counted from here, before the object can have made it, so clocks need not agree.
        let sent = self.port.now();
        let reply = self
            .port
            .try_task(address, &TaskCall::Read(Read::leasing(lease, sent, log)))
            .await?;
        self.port.cache_put(address, &reply, sent);
        let snapshot = ReplyReader::new(reply).snapshot().await?;
        let mut promise = Promise::until(sent + snapshot.summary.good_for);
        if !lease.is_zero() {
            promise.lease_round_trip = Some(self.port.now() - sent - snapshot.summary.waited);
        }
        let copy = match known {
            Some(unchanged) if snapshot.task.is_none() => unchanged.clone(),
            _ => TaskCopy::of(snapshot)?,
        };
        self.keep(&copy, promise);
        Ok(copy)
    }
}
