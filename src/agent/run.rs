//! What an agent is given for one attempt.

use super::Shelf;
use crate::driver::Reporter;
use crate::error::{Error, Kind};
use crate::json::read::{self, Object};
use crate::model::{Digest, Fault, Line, Message, State, Task, TaskAddress, TaskId};
use crate::platform::Env;
use crate::protocol::{IndexCall, Listed, Log, Objects, Read, Row, Snapshot, TaskCall};
use crate::task::Head;
use futures_util::future::join_all;
use std::rc::Rc;

/// Each of these is one call to an object.
const MAX_EARLIER_TASKS: u32 = 50;
const MAX_REFERENCES: usize = 50;
/// Earlier tasks up to this size are read all at once, and larger ones only when their turn comes.
const SMALL_TASK_BYTES: u64 = 64 * 1024;

pub struct Run<'a> {
    /// The task's head: its id, its caller, and the keys of this turn.
    pub task: &'a Head,
    /// The task as this run found it, with whatever earlier attempts stored.
    pub content: Task,
    pub reporter: &'a Reporter,
    pub shelf: Shelf<'a>,
    /// The Worker's bindings, as the `worker` crate has them: Workers AI, KV, R2 and the rest.
    pub env: &'a Env,
    /// Where this server can be reached, if anything vouches for that.
    pub base_url: Option<&'a str>,
    /// `WEBHOOK_ALLOW_HOSTS`.
    pub open_hosts: &'a [String],
}

impl Run<'_> {
    /// The message to act on.
    pub fn message(&self) -> Result<&Message, Fault> {
        self.content
            .last_user_message()
            .ok_or_else(|| Error::internal("The task has no message.").into())
    }

    /// Whether an earlier run has been made for this turn.
    pub fn is_repeat(&self) -> bool {
        self.task.turn.attempt() > 1 || self.task.turn.interruptions > 0
    }

    /// The last checkpoint that any run of this task stored.
    #[allow(dead_code, reason = "It is for agents that users write.")]
    pub fn checkpoint(&self) -> Object<'_> {
        match self
            .task
            .checkpoint
            .as_ref()
            .map(|note| read::object(note.raw()))
        {
            Some(Ok(fields)) => fields,
            Some(Err(_)) | None => Object::EMPTY,
        }
    }

    /// Leaves nothing in the task by which a caller could name someone else's work at the agent:
    /// the context id is scoped, and only references to the owner's own tasks stay.
    pub async fn scope_to_caller(&mut self) -> Result<(), Fault> {
        self.content.context_id = self.task.agent_context().to_string();
        let mut lookups_left = MAX_REFERENCES;
        for message in self.content.history.iter_mut().rev() {
            if message.reference_task_ids.is_empty() {
                continue;
            }
            let references = &mut Rc::make_mut(message).reference_task_ids;
            let given = std::mem::take(references);
            for id in given
                .iter()
                .filter_map(|id| Digest::parse(id))
                .take(lookups_left)
            {
                lookups_left -= 1;
                match read_sibling(self.env, self.task, TaskId(id), Log::Never).await {
                    Ok(Some(_)) => references.push(id.to_string()),
                    Ok(None) => {}
                    Err(_) => {
                        return Err(Fault::passing(
                            "A task that the message refers to could not be read.",
                        ));
                    }
                }
            }
        }
        Ok(())
    }

    /// Visits the completed tasks that this caller sent this agent before in this context, newest
    /// first, until `visit` returns false. It records this task first, so the next one finds it.
    pub async fn earlier_tasks(&self, mut visit: impl FnMut(Task) -> bool) -> Result<(), Fault> {
        let unreadable =
            |_| Fault::passing("The earlier turns of this conversation could not be read.");
        let join = IndexCall::Join {
            row: Row::of(self.task),
            limit: MAX_EARLIER_TASKS,
            goes_last: self.task.is_in(Line::Conversation),
        };
        let earlier = self
            .env
            .call_index(self.task.caller.owner, &join)
            .await
            .map_err(unreadable)?;
        let small_room = self.shelf.room.sibling();
        small_room
            .wait_for_more(earlier.tasks.len() * SMALL_TASK_BYTES as usize, self.env)
            .await;
        let small = earlier
            .tasks
            .iter()
            .map(|listed| self.read_completed(listed, Log::UpTo(SMALL_TASK_BYTES)));
        for (listed, found) in earlier.tasks.iter().zip(join_all(small).await) {
            let large_room = self.shelf.room.sibling();
            let found = match found.map_err(unreadable)? {
                Some(Snapshot {
                    task: None,
                    summary,
                }) => {
                    large_room.wait_for_more(summary.weight, self.env).await;
                    self.read_completed(listed, Log::Always)
                        .await
                        .map_err(unreadable)?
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
    async fn read_completed(&self, listed: &Listed, log: Log) -> Result<Option<Snapshot>, Error> {
        let Some(found) = read_sibling(self.env, self.task, listed.position.id, log).await? else {
            return Ok(None);
        };
        if found.summary.revision.nonce != listed.nonce || found.summary.state != State::Completed {
            return Ok(None);
        }
        Ok(Some(found))
    }
}

/// Another task of the same owner, if there is one.
async fn read_sibling(
    env: &Env,
    own: &Head,
    id: TaskId,
    log: Log,
) -> Result<Option<Snapshot>, Error> {
    let address = TaskAddress {
        owner: own.caller.owner,
        id,
    };
    match env
        .call_task(address, &TaskCall::Read(Read::with(log)))
        .await
    {
        Ok(found) => Ok(Some(found)),
        Err(error) if error.kind == Kind::TaskNotFound => Ok(None),
        Err(error) => Err(error),
    }
}
