//! What a run may read, each under a permit.

use crate::agent::{Attempt, Records};
use crate::budget::{MAX_SMALL_BYTES, Permit};
use crate::driver::Archive;
use crate::error::{Kind, Result};
use crate::json::Rope;
use crate::model::{Fault, QueueKind, State, Task, TaskAddress, TaskId};
use crate::platform::Env;
use crate::protocol::{IndexCall, Listed, Log, Objects, Read, Row, Snapshot, TaskCall};
use crate::task::Head;
use futures_util::future::join_all;
use std::cell::RefCell;
use std::rc::Rc;

/// Each of these is one call to an object.
const MAX_EARLIER_TASKS: u32 = 50;
/// Earlier tasks up to this size are read all at once, and larger ones only when their turn comes.
const SMALL_TASK_BYTES: usize = 64 * 1024;

pub struct Stored<'a> {
    pub head: &'a Head,
    pub env: &'a Env,
    pub archive: &'a dyn Archive,
    /// Covers the run's content.
    pub permit: RefCell<Rc<Permit>>,
}

impl Records for Stored<'_> {
    fn put_away(&self, request: Rope) -> Rope {
        let permit = self.permit.replace_with(|permit| Rc::new(permit.another()));
        request.keeping(permit)
    }

    fn task(&self) -> Attempt<'_, Task> {
        Box::pin(async {
            let permit = self.permit.borrow().clone();
            permit.cover(self.archive.weight()?, self.env).await;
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
        let small_bytes = SMALL_TASK_BYTES.min(MAX_SMALL_BYTES / earlier.len().max(1));
        let small_permit = self.permit.borrow().another();
        small_permit
            .cover(earlier.len() * small_bytes, self.env)
            .await;
        let small = earlier
            .iter()
            .map(|listed| self.read_completed(listed, Log::UpTo(small_bytes as u64)));
        for (listed, found) in earlier.iter().zip(join_all(small).await) {
            let large_permit = small_permit.another();
            let found = match found? {
                Some(Snapshot {
                    task: None,
                    summary,
                }) => {
                    large_permit.cover(summary.weight, self.env).await;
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
