//! What a token's scopes allow.

use crate::error::{Error, Kind, Result, excerpt};

const READ: [&str; 3] = ["discovery", "agents:read", "agents:*:read"];
const RUN: [&str; 3] = ["purchase", "agents:run", "agents:*:run"];

#[derive(Debug)]
pub struct Scopes(pub Vec<String>);

impl Scopes {
    pub fn has(&self, wanted: &[&str]) -> bool {
        self.0.iter().any(|scope| wanted.contains(&scope.as_str()))
    }

    /// The agents that are named in a scope `agents:<id><suffix>`.
    fn agents(&self, suffix: &'static str) -> impl Iterator<Item = &str> {
        self.0
            .iter()
            .filter_map(move |scope| scope.strip_prefix("agents:")?.strip_suffix(suffix))
    }

    /// `None` means all of them.
    pub fn readable_agents(&self) -> Option<Vec<String>> {
        (!self.has(&READ)).then(|| self.agents(":read").map(String::from).collect())
    }

    /// With no agent, whether there is any that the token may read.
    pub fn require_read(&self, agent: Option<&str>) -> Result<()> {
        let allowed = self.has(&READ)
            || self
                .agents(":read")
                .any(|named| agent.is_none_or(|agent| agent == named));
        allowed
            .then_some(())
            .ok_or_else(|| self.lacks(agent, ":read", READ[0]))
    }

    /// To cancel, delete or change webhooks. `own_scope` is the agent's `scope` setting.
    pub fn require_manage(&self, agent: Option<&str>, own_scope: Option<&str>) -> Result<()> {
        let named = self
            .agents(":run")
            .any(|named| agent.is_none_or(|agent| agent == named));
        (named || self.has(&RUN) || self.has(own_scope.as_slice()))
            .then_some(())
            .ok_or_else(|| self.lacks(agent, ":run", RUN[0]))
    }

    /// An agent with a scope of its own is closed to the general ones.
    pub fn require_send(&self, agent: &str, own_scope: Option<&str>) -> Result<()> {
        let Some(scope) = own_scope else {
            return self.require_manage(Some(agent), None);
        };
        (self.has(&[scope]) || self.agents(":run").any(|named| named == agent))
            .then_some(())
            .ok_or_else(|| self.lacks(Some(agent), ":run", scope))
    }

    /// A token that is kept to some agents is told of the scope for one more, not of one that opens all.
    fn lacks(&self, agent: Option<&str>, suffix: &'static str, general: &str) -> Error {
        let is_narrow = self
            .agents(":run")
            .chain(self.agents(":read"))
            .any(|named| named != "*");
        match agent {
            Some(agent) if is_narrow => required(&format!("agents:{}{suffix}", excerpt(agent, 64))),
            None if is_narrow => required(&format!("agents:<id>{suffix}")),
            _ => required(general),
        }
    }
}

fn required(scope: &str) -> Error {
    Kind::ScopeRequired.because(format!("This endpoint requires the {scope} scope."))
}

#[cfg(test)]
mod tests {
    use super::Scopes;

    fn scopes(spaced: &str) -> Scopes {
        Scopes(spaced.split(' ').map(String::from).collect())
    }

    #[test]
    fn a_scope_for_one_agent_reaches_no_other() {
        let token = scopes("agents:a:read agents:a:run");
        assert!(token.require_read(Some("a")).is_ok() && token.require_send("a", None).is_ok());
        assert!(token.require_read(Some("b")).is_err() && token.require_send("b", None).is_err());
        assert_eq!(token.readable_agents().unwrap(), ["a"]);
    }

    #[test]
    fn an_agents_own_scope_shuts_out_the_general_ones() {
        assert!(
            scopes("purchase agents:run agents:*:run")
                .require_send("a", Some("billing"))
                .is_err()
        );
        assert!(scopes("billing").require_send("a", Some("billing")).is_ok());
        assert!(
            scopes("agents:a:run")
                .require_send("a", Some("billing"))
                .is_ok()
        );
    }
}
