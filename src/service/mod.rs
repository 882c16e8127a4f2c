//! [`Tasks`], the one service behind every dialect. It takes whole requests, authorises them, and
//! returns values. It reaches objects, cache and clock only through its [`Port`], so the simulation
//! runs this very code.

mod access;
mod choice;
mod copies;
mod copy;
pub mod cursor;
mod feed;
mod jobs;
mod list;
mod long_logs;
mod owner;
mod placing;
mod poll;
mod port;
mod retry;
mod send;
mod sources;
mod webhooks;

pub use copies::Copies;
pub use copy::{Form, TaskCopy};
pub use feed::{Feed, News, Opening};
pub use placing::Likeness;
pub use poll::{Poll, Polled};
pub use port::Port;
pub use send::{SendRequest, Sent, Show};
pub use sources::Source;

use crate::agent::{Agent, Agents};
use crate::auth::Principal;
use crate::budget::{BRIEF_WAIT, FREE_BYTES, Holder, Permit};
use crate::error::{Error, Kind, Result};
use crate::model::{Instant, RetryKey, State, TaskAddress, TaskId, TaskRef, Timeline};
use crate::protocol::{Action, Log, Read, SHORT_LOG_BYTES, Snapshot, Summary, TaskCall};
use futures_util::future::{Either, select};
use std::pin::pin;
use std::rc::Rc;

/// About what a request takes while it waits at an object, here and there.
const HELD_REQUEST_BYTES: usize = 16 * 1024;
/// A summary is in memory twice while it is read, so one of this length needs no permit.
const SHORT_SUMMARY_BYTES: usize = FREE_BYTES / 2;

/// The tasks of one caller, for the length of one request.
pub struct Tasks<'a, P> {
    pub port: P,
    pub agents: Rc<Agents>,
    pub principal: Rc<Principal>,
    /// If the request names an agent, only that one's tasks are found.
    pub agent: Option<&'a str>,
    pub arrived: Instant,
}

impl<P: Port> Tasks<'_, P> {
    pub async fn cancel(&self, task: &TaskRef) -> Result<Rc<TaskCopy>> {
        let found = self.find_to_manage(task, Read::default()).await?;
        let action = Action::Cancel {
            key: RetryKey(self.port.random()?),
        };
        let cancelled = self
            .act(&found, action, Read::with(Log::UpTo(SHORT_LOG_BYTES)))
            .await?;
        self.port.on_stored(false);
        self.copy_of(cancelled, Instant::NEVER).await
    }

    /// For a caller who is about to go on from it. No reply may refer to its texts.
    pub async fn copy_to_manage(&self, task: &TaskRef) -> Result<Rc<TaskCopy>> {
        let found = self.find_to_manage(task, Read::default()).await?;
        let copy = self.catch_up(&found, self.port.now() + BRIEF_WAIT).await?;
        if copy.summary.revision.nonce != found.revision.nonce {
            return Err(Error::task_not_found());
        }
        if let Some(permit) = &copy.permit {
            self.port.permit().pair_with(permit);
        }
        Ok(copy)
    }

    /// The same, for a reply that shows it.
    pub async fn copy_to_show(&self, task: &TaskRef) -> Result<Rc<TaskCopy>> {
        let copy = self.copy_to_manage(task).await?;
        self.hold_for_reply(&copy);
        Ok(copy)
    }

    pub async fn turns_of(&self, task: &TaskRef) -> Result<u32> {
        Ok(self.find_to_read(task, Read::default()).await?.answers + 1)
    }

    pub async fn timeline(&self, task: &TaskRef) -> Result<Timeline> {
        let read = Read {
            timeline: true,
            ..Read::default()
        };
        let timeline = self.find_to_read(task, read).await?.timeline;
        Ok(*timeline.ok_or_else(|| Kind::Unavailable.because("the task gave no timeline"))?)
    }

    pub async fn delete(&self, task: &TaskRef) -> Result<()> {
        let found = self
            .find_to_manage(
                task,
                Read {
                    expired_too: true,
                    ..Read::default()
                },
            )
            .await?;
        let deleted = self.act(&found, Action::Delete, Read::default()).await;
        // Also after an error, which may hide a delete that went through.
        self.forget(task.id).await;
        deleted?;
        if found.state == State::Completed {
            // The task tells its index too, but a turn that is sent next must not find it there.
            self.unlist(found.id, found.revision.nonce).await;
        }
        Ok(())
    }

    /// The agent that the request names, if it names one.
    pub fn named_agent(&self) -> Result<Option<&Agent>> {
        self.agent.map(|id| self.agents.require(id)).transpose()
    }

    /// An agent that was removed still has its tasks, so its id is doubted only when there is none.
    pub fn explain(&self, error: Error) -> Error {
        match self.named_agent() {
            Err(unknown_agent) if error.kind == Kind::TaskNotFound => unknown_agent,
            _ => error,
        }
    }

    /// For a copy or a stream, which outlives the request. It covers nothing yet.
    fn new_permit(&self) -> Permit {
        let owner = self.principal.caller.owner;
        let permit = self.port.budget().permit(Holder::Request(owner));
        permit.pair_with(&self.port.permit());
        permit
    }

    /// Counts this request among those that stay open.
    fn stay_open(&self, bytes: usize) -> Result<Permit> {
        self.port
            .budget()
            .open(Holder::Request(self.principal.caller.owner), bytes)
    }

    async fn unless_hung_up<T>(&self, wait: impl Future<Output = Result<T>>) -> Result<T> {
        match select(pin!(wait), pin!(self.port.hang_up())).await {
            Either::Left((result, _)) => result,
            Either::Right(_) => Err(Error::invalid("The caller hung up.")),
        }
    }

    fn address(&self, id: TaskId) -> TaskAddress {
        TaskAddress {
            owner: self.principal.caller.owner,
            id,
        }
    }

    async fn read(&self, id: TaskId, read: Read) -> Result<Snapshot> {
        self.read_by(id, read, self.port.now() + BRIEF_WAIT).await
    }

    /// The door for a long summary, which is asked for again once there is a permit for it.
    async fn read_by(&self, id: TaskId, mut read: Read, deadline: Instant) -> Result<Snapshot> {
        read.room.get_or_insert(SHORT_SUMMARY_BYTES);
        loop {
            let call = TaskCall::Read(read);
            let snapshot = self.port.call_task(self.address(id), &call).await?;
            let Some(length) = snapshot.summary.needs_room else {
                return Ok(snapshot);
            };
            let permit = self.port.permit();
            let bytes = permit.size().max(2 * length);
            permit.cover_by(bytes, deadline, &self.port).await?;
            // The task may change meanwhile.
            read.room = Some(length + SHORT_SUMMARY_BYTES);
        }
    }

    async fn act(&self, task: &Summary, action: Action, then: Read) -> Result<Snapshot> {
        let call = TaskCall::Act {
            nonce: task.revision.nonce,
            action,
            then,
        };
        self.port.call_task(self.address(task.id), &call).await
    }
}
