//! What an agent is given for one attempt: its turn, and a sink for what it makes.

use super::Attempt;
use crate::driver::Reporter;
use crate::error::Error;
use crate::files::ReplyStore;
use crate::json::Rope;
use crate::json::read::{self, Object};
use crate::model::{Digest, Fault, Message, Step, Task, TaskId, Turn, Update};
use crate::outbound::Kept;
use crate::platform::Env;
use std::rc::Rc;

/// Each of these is one call to an object.
const MAX_REFERENCES: usize = 50;

pub struct Run<'a> {
    /// The task's id, its caller, and the keys of this turn.
    pub task: &'a Turn,
    /// The task as this run found it, with whatever earlier attempts stored.
    pub content: Task,
    pub reporter: &'a Reporter,
    pub records: &'a dyn Records,
    /// The Worker's bindings, as the `worker` crate has them: Workers AI, KV, R2 and the rest.
    pub env: &'a Env,
    /// Where this server can be reached, if anything vouches for that.
    pub base_url: Option<&'a str>,
    /// `WEBHOOK_ALLOW_HOSTS`.
    pub open_hosts: &'a [String],
}

/// What is stored of a run's task, and of its owner's others.
pub trait Records {
    /// The run has let go of its content, but for what is in this request.
    fn put_away(&self, request: Rope) -> Rope;
    /// The run has let go of its content, but keeps so much that it has made of that.
    fn keep_only(&self, bytes: usize) -> Kept;
    fn task(&self) -> Attempt<'_, Task>;
    /// For so much more than its content, until that is put away.
    fn make_room_for(&self, bytes: usize) -> Attempt<'_, ()>;
    fn visit_steps(&self, visit: &mut dyn FnMut(Step)) -> Result<(), Fault>;
    /// Stores steps and usage before it returns. After an error the run must end with it.
    fn store_steps(&self, updates: Vec<Update>) -> Result<(), Fault>;
    fn has_task(&self, id: TaskId) -> Attempt<'_, bool>;
    fn earlier_tasks<'a>(&'a self, visit: &'a mut dyn FnMut(Task) -> bool) -> Attempt<'a, ()>;
    /// Those tasks' questions and answers as JSON, oldest first.
    fn exchanges(&self) -> Attempt<'_, Rope>;
}

impl<'a> Run<'a> {
    /// Fails if there is no bucket, or no URL to give a file.
    pub fn files(&self) -> Result<ReplyStore<'a>, Fault> {
        ReplyStore::new(self.env, self.task, self.base_url)
    }

    /// The message to act on.
    pub fn message(&self) -> Result<&Message, Fault> {
        self.content
            .last_user_message()
            .ok_or_else(|| Error::internal("The task has no message.").into())
    }

    /// The last checkpoint that any run of this task stored.
    #[allow(dead_code, reason = "It is for agents that users write.")]
    pub fn checkpoint(&self) -> Object<'_> {
        let note = self.task.checkpoint.as_ref();
        note.and_then(|note| read::object(note.raw()).ok())
            .unwrap_or(Object::EMPTY)
    }

    /// Empties [`Self::content`]. A call may stay open for minutes, and many may be open at once.
    pub fn put_content_away(&mut self) {
        self.put_content_into(Rope::default());
    }

    /// The same, for content that has been made into this request.
    pub fn put_content_into(&mut self, request: Rope) -> Rope {
        self.content = Task::default();
        self.records.put_away(request)
    }

    /// The same, for a run that keeps so much that it has made of its content.
    pub fn keep_only(&mut self, bytes: usize) -> Kept {
        self.content = Task::default();
        self.records.keep_only(bytes)
    }

    /// Reads the content again if it was put away, with all that the run has reported since.
    pub async fn fetch_content(&mut self) -> Result<(), Fault> {
        if self.content.history.is_empty() {
            self.reporter.taken().await;
            self.content = self.records.task().await?;
        }
        Ok(())
    }

    /// Leaves nothing in the task by which a caller could name someone else's work at the agent:
    /// the context id is scoped, and only references to the owner's own tasks stay.
    pub async fn scope_to_caller(&mut self) -> Result<(), Fault> {
        self.content.context_id = self.task.context.to_string().into();
        let mut lookups_left = MAX_REFERENCES;
        for message in self.content.history.iter_mut().rev() {
            if message.reference_task_ids.is_empty() {
                continue;
            }
            let references = &mut Rc::make_mut(message).reference_task_ids;
            let given = std::mem::take(references);
            let ids = given.iter().filter_map(|id| Digest::parse(id));
            for id in ids.take(lookups_left) {
                lookups_left -= 1;
                if self.records.has_task(TaskId(id)).await? {
                    references.push(id.to_string());
                }
            }
        }
        Ok(())
    }

    /// Visits the completed tasks that this caller sent this agent before in this context, newest
    /// first, until `visit` returns false.
    pub async fn earlier_tasks(&self, mut visit: impl FnMut(Task) -> bool) -> Result<(), Fault> {
        self.records.earlier_tasks(&mut visit).await
    }
}
