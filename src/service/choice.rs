//! Which agent a new task goes to.

use super::{Port, Tasks};
use crate::a2a::card::Profile;
use crate::agent::Agent;
use crate::error::{Error, Result, excerpt};
use futures_util::future::join_all;

impl<P: Port> Tasks<'_, P> {
    /// The one that the request names, or that has the skill as its id or in its card, or the default.
    pub(super) async fn choose_agent(&self, skill: Option<&str>) -> Result<&Agent> {
        if let Some(agent) = self.named_agent()? {
            return Ok(agent);
        }
        let obvious = match skill {
            Some(id) => self.agents.get(id),
            None => self.agents.default(),
        };
        if let Some(agent) = obvious {
            return Ok(agent);
        }
        // What follows may call upstream agents, and lists what the server has.
        self.check_manages(None)?;
        let chosen = match skill {
            Some(skill) => self.agent_with_skill(skill).await,
            None => Err(unknown(
                "is required, as this server has no default agent",
                &self.profiles().await,
            )),
        };
        chosen.map_err(|error| error.at("skill"))
    }

    async fn agent_with_skill(&self, skill: &str) -> Result<&Agent> {
        let quoted = format!("\"{}\"", excerpt(skill, 64));
        let profiles = self.profiles().await;
        match ids_with_skill(&profiles, skill).as_slice() {
            [] => Err(unknown(&format!("{quoted} is not known"), &profiles)),
            [only] => self.agents.require(only),
            several => Err(Error::invalid(format!(
                "{quoted} is ambiguous: several agents have it. Name one of them: {}",
                several.join(", ")
            ))),
        }
    }

    async fn profiles(&self) -> Vec<Profile> {
        join_all(self.agents.all().iter().map(Agent::profile)).await
    }
}

fn ids_with_skill(profiles: &[Profile], wanted: &str) -> Vec<String> {
    let mut ids = Vec::new();
    for profile in profiles {
        if profile.skills.iter().any(|skill| skill.id == wanted) {
            ids.push(profile.id.clone());
        }
    }
    ids
}

fn unknown(problem: &str, profiles: &[Profile]) -> Error {
    let mut known = Vec::new();
    for profile in profiles {
        known.push(profile.id.as_str());
        for skill in &profile.skills {
            if skill.id != profile.id {
                known.push(&skill.id);
            }
        }
    }
    Error::invalid(format!(
        "{problem}. The known ones are: {}",
        known.join(", ")
    ))
}
