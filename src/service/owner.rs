//! What concerns more of an owner than one task.

use super::{Port, Tasks};
use crate::error::{Error, Kind, Result};
use crate::model::{Account, Filter, State};
use crate::protocol::IndexCall;

impl<P: Port> Tasks<'_, P> {
    pub async fn account(&self) -> Result<Account> {
        let scopes = &self.principal.scopes;
        if scopes.is_own_only {
            return Err(Kind::ScopeRequired
                .because("The allowance is the whole owner's, so tasks:own may not read it."));
        }
        scopes
            .require_read(None)
            .or_else(|_| self.require_some_send())?;
        let owner = self.principal.caller.owner;
        let call = IndexCall::Account {
            owner,
            change: None,
        };
        let account = self.port.call_index(owner, &call).await?.account;
        Ok(*account.ok_or_else(|| Error::internal("the index gave no account"))?)
    }

    /// Those that the caller could cancel one by one. It returns once the index has taken that on.
    pub async fn cancel_all(&self, agent: &str) -> Result<()> {
        self.check_manages(Some(agent))?;
        let principal = &self.principal;
        let reaches_all = !principal.scopes.is_own_only
            && principal.scopes.require_read(Some(agent)).is_ok()
            && principal.caller.credential.is_none();
        let owner = principal.caller.owner;
        if let Err(unknown) = self.agents.require(agent) {
            // An agent that was removed may still have tasks.
            let filter = Filter {
                agents: Some(vec![agent.to_owned()]),
                states: State::ALL.to_vec(),
                ..Filter::default()
            };
            let call = IndexCall::List {
                filter,
                after: None,
                limit: 1,
                asker: principal.caller.clone(),
            };
            if self.port.call_index(owner, &call).await?.total == 0 {
                return Err(unknown);
            }
        }
        let call = IndexCall::CancelAll {
            owner,
            agent: agent.to_owned(),
            caller: (!reaches_all).then_some(principal.key),
            until: self.port.now(),
        };
        self.port.call_index(owner, &call).await.map(drop)
    }
}
