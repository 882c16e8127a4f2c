//! What an agent is given for one attempt.

use crate::driver::Reporter;
use crate::error::{Error, Kind};
use crate::json::read::{self, Object};
use crate::model::{Digest, Fault, Message, Task, TaskId};
use crate::objects::{self, TaskObject};
use crate::platform::Env;
use crate::protocol::{IndexCall, Log, Row};
use crate::task::Head;
use std::rc::Rc;

/// Each of these is one call to an object.
const MAX_EARLIER_TASKS: u32 = 50;
const MAX_REFERENCES: u32 = 50;

pub struct Run<'a> {
    pub task: &'a Head,
    /// The task as this run found it, with whatever earlier attempts stored.
    pub content: Task,
    pub reporter: &'a Reporter,
    pub env: &'a Env,
    /// Where this server can be reached, if anything vouches for that.
    pub base_url: Option<&'a str>,
    /// `WEBHOOK_ALLOW_HOSTS`.
    pub open_hosts: &'a [String],
}

impl Run<'_> {
    /// The message to act on.
    pub fn message(&self) -> Result<&Message, Fault> {
        Ok(self
            .content
            .last_user_message()
            .ok_or_else(|| Error::internal("The task has no message."))?)
    }

    /// Whether an earlier run has been made for this turn.
    pub fn is_repeat(&self) -> bool {
        self.task.turn.attempt() > 1 || self.task.turn.interruptions > 0
    }

    /// The last checkpoint that any run of this task stored.
    #[allow(dead_code, reason = "It is for agents that users write.")]
    pub fn checkpoint(&self) -> Object<'_> {
        let note = self
            .task
            .checkpoint
            .as_ref()
            .and_then(|note| read::object(note.raw()).ok());
        note.unwrap_or_default()
    }

    /// Leaves nothing in the document by which a caller could name someone else's work at the agent:
    /// the context id is scoped, and only references to the owner's own tasks stay.
    pub async fn scope_to_caller(&mut self) -> Result<(), Fault> {
        self.content.context_id = self.task.agent_context().to_string();
        let mut lookups = 0..MAX_REFERENCES;
        for message in self
            .content
            .history
            .iter_mut()
            .rev()
            .filter(|message| !message.reference_task_ids.is_empty())
        {
            let references = &mut Rc::make_mut(message).reference_task_ids;
            for (id, _) in std::mem::take(references)
                .iter()
                .filter_map(|id| Digest::parse(id))
                .zip(&mut lookups)
            {
                let object = TaskObject {
                    env: self.env,
                    owner: self.task.caller.owner,
                    id: TaskId(id),
                };
                match object.read(Log::Never).await {
                    Ok(_) => references.push(id.to_string()),
                    Err(error) if error.kind == Kind::TaskNotFound => {}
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

    /// Visits the tasks that this caller sent this agent before in this context, newest first,
    /// until `visit` returns false. It records this task first, so that the next one finds it.
    pub async fn earlier_tasks(&self, mut visit: impl FnMut(Task) -> bool) -> Result<(), Fault> {
        let unreadable =
            |_| Fault::passing("The earlier turns of this conversation could not be read.");
        let (env, owner) = (self.env, self.task.caller.owner);
        let join = IndexCall::Join {
            row: Row::of(self.task),
            limit: MAX_EARLIER_TASKS,
        };
        for listed in objects::call_index(env, owner, &join)
            .await
            .map_err(unreadable)?
            .tasks
        {
            let found = match (TaskObject {
                env,
                owner,
                id: listed.position.id,
            })
            .read(Log::AtRest)
            .await
            {
                Err(error) if error.kind == Kind::TaskNotFound => continue,
                found => found.map_err(unreadable)?,
            };
            if found.summary.revision.nonce == listed.nonce
                && found.document.is_some_and(|content| !visit(content))
            {
                break;
            }
        }
        Ok(())
    }
}
