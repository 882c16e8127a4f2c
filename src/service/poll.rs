//! Polls, which may wait for a change.

use super::{Port, Source, TaskCopy, Tasks};
use crate::error::{Error, Result};
use crate::model::{Instant, Known, Span, TaskId, TaskRef};
use crate::protocol::framing::ReplyReader;
use crate::protocol::{Hold, Log, Read, Snapshot, Summary, TaskCall, Until, retrying};
use futures_util::future::{Either, select};
use std::pin::pin;
use std::rc::Rc;

pub struct Poll {
    pub task: TaskRef,
    pub known: Option<Known>,
    /// With `known`, how long to wait for any change. Without, for the task to end or need input.
    pub wait: Option<Span>,
}

pub struct Polled {
    pub copy: Rc<TaskCopy>,
    pub source: Source,
    /// The poller has this revision already.
    pub is_known: bool,
}

impl<P: Port> Tasks<'_, P> {
    pub async fn poll(&self, poll: &Poll) -> Result<Polled> {
        self.principal.scopes.require_read(self.agent)?;
        let (copy, source) = self.current(poll.task.id).await?;
        self.check_readable(&poll.task, &copy.summary)?;
        let (Some(span), Some(until)) = (poll.wait, poll.awaited(&copy.summary)) else {
            return Ok(poll.answer(copy, source));
        };
        drop(copy);
        // Boxed, so that the future of a poll from memory stays small.
        let held =
            Box::pin(self.hold(poll.task.id, until, Log::Always, self.arrived + span)).await?;
        self.check_readable(&poll.task, &held.summary)?;
        let copy = TaskCopy::of(held)?;
        self.remember(&copy, self.arrived);
        Ok(poll.answer(copy, Source::Object))
    }

    /// Waits at the object until something happens, or until `deadline`.
    pub(super) async fn hold(
        &self,
        id: TaskId,
        until: Until,
        log: Log,
        deadline: Instant,
    ) -> Result<Snapshot> {
        let held = retrying(&self.port, async || {
            let hold = Hold {
                until,
                span: deadline - self.port.now(),
            };
            let call = TaskCall::Read(Read {
                hold: Some(hold),
                ..Read::with(log)
            });
            ReplyReader::new(self.port.try_task(self.address(id), &call).await?)
                .snapshot()
                .await
        });
        match select(pin!(held), pin!(self.port.hang_up())).await {
            Either::Left((snapshot, _)) => snapshot,
            Either::Right(_) => Err(Error::invalid("The caller hung up.")),
        }
    }
}

impl Poll {
    /// What there is to wait for, if anything.
    fn awaited(&self, task: &Summary) -> Option<Until> {
        match &self.known {
            Some(known) if known.includes(task.revision) && !task.state.has_ended() => {
                Some(Until::Leaves(task.revision))
            }
            None if !task.state.is_at_rest() => Some(Until::Rest),
            Some(_) | None => None,
        }
    }

    fn answer(&self, copy: Rc<TaskCopy>, source: Source) -> Polled {
        let is_known = self
            .known
            .as_ref()
            .is_some_and(|known| known.includes(copy.summary.revision));
        Polled {
            copy,
            source,
            is_known,
        }
    }
}
