//! Who may do what with a task. Another owner's task cannot be reached at all, so this is about
//! the scopes of one owner's tokens.
//!
//! Each check is made twice: for any agent before an object is asked, so that a token with no such
//! scope wakes nothing, and then for the agent that the task turns out to have.

use super::{Port, Tasks};
use crate::agent::Agent;
use crate::error::{Error, Result};
use crate::model::TaskRef;
use crate::protocol::{Read, Summary};

impl<P: Port> Tasks<'_, P> {
    pub(super) async fn find_to_read(&self, task: &TaskRef, read: Read) -> Result<Summary> {
        self.principal.scopes.require_read(self.agent)?;
        let found = self.read(task.id, read).await?.summary;
        self.check_readable(task, &found)?;
        Ok(found)
    }

    /// To answer, cancel, delete, or change webhooks.
    pub(super) async fn find_to_manage(&self, task: &TaskRef, read: Read) -> Result<Summary> {
        self.check_manages(self.agent)?;
        let found = self.read(task.id, read).await?.summary;
        self.check_address(task, &found)?;
        self.check_manages(Some(&found.agent))?;
        if !self.has_sent(&found) {
            // The reply shows the task, which is someone else's work.
            self.principal.scopes.require_read(Some(&found.agent))?;
        }
        Ok(found)
    }

    pub(super) fn check_readable(&self, task: &TaskRef, found: &Summary) -> Result<()> {
        self.check_address(task, found)?;
        self.principal.scopes.require_read(Some(&found.agent))
    }

    /// With no org, every task that a caller can see is their own.
    pub(super) fn has_sent(&self, found: &Summary) -> bool {
        found.caller == self.principal.key || self.principal.caller.credential.is_some()
    }

    /// The owner's task is not there for this caller.
    pub(super) fn is_hidden(&self, found: &Summary) -> bool {
        let is_namesakes =
            found.credential.is_some() && found.credential == self.principal.caller.namesake();
        is_namesakes || (self.principal.scopes.is_own_only && !self.has_sent(found))
    }

    /// A task under another agent or context is not the one that was asked for.
    fn check_address(&self, task: &TaskRef, found: &Summary) -> Result<()> {
        let has_other_agent = self.agent.is_some_and(|agent| agent != found.agent);
        if has_other_agent || found.contradicts(task.context_id.as_deref()) || self.is_hidden(found)
        {
            return Err(Error::task_not_found());
        }
        Ok(())
    }

    pub fn may_manage(&self, agent: &Agent) -> bool {
        self.check_manages(Some(agent.id())).is_ok()
    }

    /// With no agent, whether the token manages any.
    pub(super) fn check_manages(&self, agent: Option<&str>) -> Result<()> {
        let scopes = &self.principal.scopes;
        for candidate in self.agents.all() {
            let is_meant = agent.is_none_or(|id| id == candidate.id());
            if is_meant && scopes.has(candidate.scope.as_deref().as_slice()) {
                return Ok(());
            }
        }
        scopes.require_manage(agent)
    }
}
