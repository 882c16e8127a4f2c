//! What an agent is given for one attempt.

use crate::driver::Reporter;
use crate::error::{Error, Kind};
use crate::json::read::{self, Object};
use crate::model::{Document, Fault, Message};
use crate::objects::{self, TaskObject};
use crate::platform::Env;
use crate::protocol::{IndexCall, Log, Row};
use crate::task::Task;

/// Each earlier task is one call to its object.
const MAX_EARLIER_TASKS: u32 = 50;

pub struct Run<'a> {
    pub task: &'a Task,
    /// The task as this run found it, with whatever earlier attempts stored.
    pub document: Document,
    pub reporter: &'a Reporter,
    pub env: &'a Env,
    /// Where this server can be reached.
    pub base_url: &'a str,
}

impl Run<'_> {
    /// The message to act on.
    pub fn message(&self) -> Result<&Message, Fault> {
        Ok(self.document.last_user_message().ok_or_else(|| Error::internal("The task has no message."))?)
    }

    /// The last checkpoint that any run of this task stored.
    pub fn checkpoint(&self) -> Object<'_> {
        checkpoint(self.task)
    }

    /// Visits the tasks that this caller sent this agent before in this context, newest first,
    /// until `visit` returns false. It records this task first, so that the next one finds it.
    pub async fn earlier_tasks(&self, mut visit: impl FnMut(Document) -> bool) -> Result<(), Fault> {
        let unreadable = |_| Fault::passing("The earlier turns of this conversation could not be read.");
        let (env, owner) = (self.env, self.task.caller.owner);
        let join = IndexCall::Join { row: Row::of(self.task), limit: MAX_EARLIER_TASKS };
        for listed in objects::call_index(env, owner, &join).await.map_err(unreadable)?.tasks {
            let found = match (TaskObject { env, owner, id: listed.position.id }).read(Log::AtRest).await {
                Err(error) if error.kind == Kind::TaskNotFound => continue,
                found => found.map_err(unreadable)?,
            };
            if found.summary.revision.nonce == listed.nonce && found.document.is_some_and(|document| !visit(document)) {
                break;
            }
        }
        Ok(())
    }
}

pub fn checkpoint(task: &Task) -> Object<'_> {
    task.checkpoint.as_ref().and_then(|note| read::object(note.raw()).ok()).unwrap_or_default()
}
