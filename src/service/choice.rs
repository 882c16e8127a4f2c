//! Which agent a new task goes to.

use super::{Port, Tasks};
use crate::agent::Agent;
use crate::error::{Error, Result, excerpt};
use futures_util::future::join_all;
use std::collections::HashSet;

impl<P: Port> Tasks<'_, P> {
    /// The one that the request names, or that has the skill as its id or in its card, or the default.
    pub(super) async fn choose_agent(&self, skill: Option<&str>) -> Result<&Agent> {
        if let Some(agent) = self.named_agent()? {
            return Ok(agent);
        }
        if let Some(id) = skill.or(self.agents.default_id())
            && let Some(agent) = self.agents.find(id)?
        {
            return Ok(agent);
        }
        // What follows may call upstream agents, and lists what the server has.
        self.check_manages(None)?;
        let chosen = match skill {
            Some(skill) => self.agent_with_skill(skill).await,
            None => Err(unknown(
                "is required, as this server has no default agent",
                &self.offers().await,
            )),
        };
        chosen.map_err(|error| error.at("skill"))
    }

    async fn agent_with_skill(&self, skill: &str) -> Result<&Agent> {
        let quoted = format!("\"{}\"", excerpt(skill, 64));
        let offers = self.offers().await;
        match ids_with_skill(&offers, skill).as_slice() {
            [] => Err(unknown(&format!("{quoted} is not known"), &offers)),
            [only] => self.agents.require(only),
            several => Err(Error::invalid(format!(
                "{quoted} is ambiguous: several agents have it. Name one of them: {}",
                several.join(", ")
            ))),
        }
    }

    async fn offers(&self) -> Vec<Offer<'_>> {
        let offer = async |agent| Offer {
            skills: Agent::skill_ids(agent).await,
            agent: agent.id(),
        };
        join_all(self.agents.all().iter().map(offer)).await
    }
}

struct Offer<'a> {
    agent: &'a str,
    skills: Vec<String>,
}

fn ids_with_skill<'a>(offers: &[Offer<'a>], wanted: &str) -> Vec<&'a str> {
    let mut ids = Vec::new();
    for offer in offers {
        if offer.skills.iter().any(|skill| skill == wanted) {
            ids.push(offer.agent);
        }
    }
    ids
}

fn unknown(problem: &str, offers: &[Offer<'_>]) -> Error {
    let mut known = Vec::new();
    let mut seen = HashSet::new();
    for offer in offers {
        known.push(offer.agent);
        known.extend(offer.skills.iter().map(String::as_str));
    }
    known.retain(|name| seen.insert(*name));
    Error::invalid(format!(
        "{problem}. The known ones are: {}",
        known.join(", ")
    ))
}
