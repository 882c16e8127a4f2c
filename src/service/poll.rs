//! Polls, which may wait for a change.

use super::sources::Sighting;
use super::{HELD_REQUEST_BYTES, Port, Source, TaskCopy, Tasks};
use crate::budget::{BRIEF_WAIT, Permit};
use crate::error::Result;
use crate::model::{Instant, Known, Revision, Span, TaskId, TaskRef};
use crate::protocol::framing::ReplyReader;
use crate::protocol::{
    Hold, Log, Read, SHORT_LOG_BYTES, Snapshot, Summary, TaskCall, Until, retrying,
};
use std::rc::Rc;

pub struct Poll {
    pub task: TaskRef,
    pub known: Option<Known>,
    /// The poller can be told that its revision still stands, in place of being sent the task.
    pub takes_unchanged: bool,
    /// With `known`, how long to wait for any change. Without, for the task to end or need input.
    pub wait: Option<Span>,
}

pub struct Polled {
    pub revision: Revision,
    pub source: Source,
    /// Absent if the poller has this revision, and takes word of that.
    pub copy: Option<Rc<TaskCopy>>,
}

impl<P: Port> Tasks<'_, P> {
    pub async fn poll(&self, poll: &Poll) -> Result<Polled> {
        self.principal.scopes.require_read(self.agent)?;
        let _open = self.stay_open_for(poll)?;
        let (mut sighting, mut source) = self.current(poll).await?;
        self.check_readable(&poll.task, sighting.summary())?;
        // The slow ways are boxed, so that the future of a poll from memory stays small.
        if let (Some(span), Some(until)) = (poll.wait, poll.awaited(sighting.summary())) {
            drop(sighting);
            sighting = Box::pin(self.hold_poll(poll, until, self.arrived + span)).await?;
            source = Source::Object;
        }
        let revision = sighting.summary().revision;
        if poll.can_do_without(revision) {
            return Ok(Polled {
                revision,
                source,
                copy: None,
            });
        }
        let copy = match sighting {
            Sighting::Copy(copy) => copy,
            Sighting::Summary(summary) => {
                Box::pin(self.catch_up(&summary, self.port.now() + BRIEF_WAIT)).await?
            }
        };
        if copy.summary.revision.nonce != revision.nonce {
            // The id has been used again since the caller's rights were checked.
            self.check_readable(&poll.task, &copy.summary)?;
        }
        self.hold_for_reply(&copy);
        Ok(Polled {
            revision: copy.summary.revision,
            source,
            copy: Some(copy),
        })
    }

    /// One that may have to wait is counted before it calls the object, so a crowd is refused cheaply.
    fn stay_open_for(&self, poll: &Poll) -> Result<Option<Permit>> {
        if poll.wait.is_none() {
            return Ok(None);
        }
        match self.copy_in_memory(poll.task.id) {
            Some(copy) if poll.awaited(&copy.summary).is_none() => Ok(None),
            _ => self.stay_open(HELD_REQUEST_BYTES).map(Some),
        }
    }

    /// All the polls that are held for a task return at once, so none of them is sent a long log.
    async fn hold_poll(&self, poll: &Poll, until: Until, deadline: Instant) -> Result<Sighting> {
        let held = self
            .hold(poll.task.id, until, Log::UpTo(SHORT_LOG_BYTES), deadline)
            .await?;
        self.check_readable(&poll.task, &held.summary)?;
        let Some(task) = held.task else {
            return Ok(Sighting::Summary(Box::new(held.summary)));
        };
        let copy = TaskCopy::new(held.summary, task, self.new_permit());
        self.remember(&copy, self.arrived);
        Ok(Sighting::Copy(copy))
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
        let snapshot = self.unless_hung_up(held).await?;
        self.port.check_key().await?;
        Ok(snapshot)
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

    pub(super) fn can_do_without(&self, revision: Revision) -> bool {
        self.takes_unchanged
            && self
                .known
                .as_ref()
                .is_some_and(|known| known.includes(revision))
    }
}
