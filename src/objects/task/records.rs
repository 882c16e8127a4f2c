//! What a run may read, each under a claim for its memory.

use crate::agent::{Attempt, Records};
use crate::driver::Archive;
use crate::error::{Kind, Result};
use crate::json::Rope;
use crate::model::{Fault, QueueKind, State, Task, TaskAddress, TaskId};
use crate::platform::Env;
use crate::protocol::{IndexCall, Listed, Log, Objects, Read, Row, Snapshot, TaskCall};
use crate::room::Claim;
use crate::task::Head;
use futures_util::future::join_all;
use std::cell::RefCell;
use std::rc::Rc;

/// Each of these is one call to an object.
const MAX_EARLIER_TASKS: u32 = 50;
/// Earlier tasks up to this size are read all at once, and larger ones only when their turn comes.
const SMALL_TASK_BYTES: u64 = 64 * 1024;

pub struct Stored<'a> {
    pub head: &'a Head,
    pub env: &'a Env,
    pub archive: &'a dyn Archive,
    /// Covers the run's content.
    pub room: RefCell<Rc<Claim>>,
}

impl Records for Stored<'_> {
    fn put_away(&self, request: Rope) -> Rope {
        let room = self.room.replace_with(|room| Rc::new(room.sibling()));
        room.resize(room.bytes().max(request.own_bytes()));
        request.kept_by(room)
    }

    fn task(&self) -> Attempt<'_, Task> {
        Box::pin(async {
            let room = self.room.borrow().clone();
            room.wait(self.archive.weight()?, self.env).await;
            Ok(self.archive.task()?)
        })
    }

    fn has_task(&self, id: TaskId) -> Attempt<'_, bool> {
        Box::pin(async move {
            match self.read(id, Log::Never).await {
                Ok(found) => Ok(found.is_some()),
                Err(_) => Err(Fault::passing(
                    "A task that the message refers to could not be read.",
                )),
            }
        })
    }

    fn earlier_tasks<'a>(&'a self, visit: &'a mut dyn FnMut(Task) -> bool) -> Attempt<'a, ()> {
        Box::pin(async {
            let unreadable =
                |_| Fault::passing("The earlier turns of this conversation could not be read.");
            self.visit_earlier(visit).await.map_err(unreadable)
        })
    }
}

impl Stored<'_> {
    /// It records this task first, so that the next one finds it.
    async fn visit_earlier(&self, visit: &mut dyn FnMut(Task) -> bool) -> Result<()> {
        let join = IndexCall::Join {
            row: Row::of(self.head),
            limit: MAX_EARLIER_TASKS,
            goes_last: self.head.is_in(QueueKind::Conversation),
        };
        let earlier = self
            .env
            .call_index(self.head.caller.owner, &join)
            .await?
            .tasks;
        let small_room = self.room.borrow().sibling();
        small_room
            .wait_for_more(earlier.len() * SMALL_TASK_BYTES as usize, self.env)
            .await;
        let small = earlier
            .iter()
            .map(|listed| self.read_completed(listed, Log::UpTo(SMALL_TASK_BYTES)));
        for (listed, found) in earlier.iter().zip(join_all(small).await) {
            let large_room = small_room.sibling();
            let found = match found? {
                Some(Snapshot {
                    task: None,
                    summary,
                }) => {
                    large_room.wait_for_more(summary.weight, self.env).await;
                    self.read_completed(listed, Log::Always).await?
                }
                other => other,
            };
            if let Some(task) = found.and_then(|found| found.task)
                && !visit(task)
            {
                break;
            }
        }
        Ok(())
    }

    /// The index may be a moment behind, so only the task can say whether it has completed.
    async fn read_completed(&self, listed: &Listed, log: Log) -> Result<Option<Snapshot>> {
        let found = self.read(listed.position.id, log).await?;
        Ok(found.filter(|Snapshot { summary, .. }| {
            summary.revision.nonce == listed.nonce && summary.state == State::Completed
        }))
    }

    /// Another task of the same owner, if there is one.
    async fn read(&self, id: TaskId, log: Log) -> Result<Option<Snapshot>> {
        let address = TaskAddress {
            owner: self.head.caller.owner,
            id,
        };
        match self
            .env
            .call_task(address, &TaskCall::Read(Read::with(log)))
            .await
        {
            Ok(found) => Ok(Some(found)),
            Err(error) if error.kind == Kind::TaskNotFound => Ok(None),
            Err(error) => Err(error),
        }
    }
}
