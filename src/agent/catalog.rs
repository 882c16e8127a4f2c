//! All the agents of the settings.

use super::Agent;
use crate::error::{Error, Kind, Result, excerpt};
use crate::json::read::{self, Raw};
use crate::model::Secrets;
use crate::platform::{Bindings, Env};

/// An `echo` that every server has, so that a smoke check can make tasks without calling a paid agent.
/// It is listed nowhere, and the general scopes do not run it.
const SMOKE_CHECK_ID: &str = "smoke-check";
const SMOKE_CHECK_SETTINGS: &[u8] = br#"{"kind": "echo", "scope": "agents:smoke-check:run"}"#;

pub struct Agents {
    all: Vec<Agent>,
    broken: Vec<Broken>,
    smoke_check: Option<Agent>,
    default_id: Option<String>,
    /// `WEBHOOK_ALLOW_HOSTS`: each `host:port`, in lower case, that the address guard lets through.
    pub open_hosts: Vec<String>,
}

/// An agent with a bad setting. It takes no sends and its tasks wait, while the others go on.
struct Broken {
    id: String,
    /// It still narrows the tokens that have it.
    scope: Option<String>,
    error: Error,
}

impl Agents {
    pub fn new(all: Vec<Agent>) -> Self {
        Self {
            default_id: obvious_default(all.iter().map(Agent::id).collect()),
            all,
            broken: Vec::new(),
            smoke_check: None,
            open_hosts: Vec::new(),
        }
    }

    pub fn from_settings(env: &Env) -> Result<Self> {
        let agents = env.structured("AGENTS", |raw| Self::decode(raw, env))?;
        let mut agents = agents.ok_or_else(|| read::missing("AGENTS"))?;
        if let Some(id) = env.setting("DEFAULT_AGENT", |id| Ok(id.to_owned()))? {
            if agents.find(&id).is_ok_and(|agent| agent.is_none()) {
                return Err(Error::invalid("names no agent in AGENTS").at("DEFAULT_AGENT"));
            }
            agents.default_id = Some(id);
        }
        if let Some(hosts) = env.setting("WEBHOOK_ALLOW_HOSTS", open_hosts)? {
            agents.open_hosts = hosts;
        }
        let settings = read::syntax(SMOKE_CHECK_SETTINGS)?;
        agents.smoke_check = Some(Agent::from_settings(SMOKE_CHECK_ID, settings, env)?);
        Ok(agents)
    }

    fn decode(raw: &Raw, env: &Env) -> Result<Self> {
        let mut agents = Self::new(Vec::new());
        let members = read::object(raw)?;
        let mut ids = Vec::new();
        for (id, settings) in members.members() {
            ids.push(id);
            match Agent::from_settings(id, settings, env) {
                Ok(agent) => agents.all.push(agent),
                Err(error) => agents.broken.push(Broken {
                    id: id.to_owned(),
                    scope: Agent::scope_in(settings).map_err(|error| error.at(id))?,
                    error: error.at(id).at("AGENTS").with_kind(Kind::BadSetting),
                }),
            }
        }
        agents.default_id = obvious_default(ids);
        Ok(agents)
    }

    /// Fails with the first bad setting of any agent.
    pub fn check(&self) -> Result<()> {
        match self.broken.first() {
            Some(broken) => Err(broken.error.clone()),
            None => Ok(()),
        }
    }

    /// The agents' `scope` settings.
    pub fn own_scopes(&self) -> Vec<String> {
        let of_broken = self.broken.iter().map(|broken| &broken.scope);
        let scopes = self.all.iter().map(|agent| &agent.scope).chain(of_broken);
        scopes.flatten().cloned().collect()
    }

    /// Those whose settings are valid.
    pub fn all(&self) -> &[Agent] {
        &self.all
    }

    pub fn get(&self, id: &str) -> Option<&Agent> {
        let mut agents = self.all.iter().chain(&self.smoke_check);
        agents.find(|agent| agent.id() == id)
    }

    /// As [`Self::get`], but an agent with a bad setting is that error, and not absent.
    pub fn find(&self, id: &str) -> Result<Option<&Agent>> {
        match self.broken.iter().find(|broken| broken.id == id) {
            Some(broken) => Err(broken.error.clone()),
            None => Ok(self.get(id)),
        }
    }

    pub fn require(&self, id: &str) -> Result<&Agent> {
        self.find(id)?.ok_or_else(|| {
            Kind::UnknownAgent.because(format!("Agent not found: {}", excerpt(id, 64)))
        })
    }

    pub fn default_id(&self) -> Option<&str> {
        self.default_id.as_deref()
    }

    /// An agent that is not in the settings may have been renamed, so then all their secrets go.
    pub fn secrets(&self, id: &str) -> Secrets {
        let suspects = self.get(id).map_or(self.all(), std::slice::from_ref);
        let secrets = Secrets::default();
        for endpoint in suspects.iter().filter_map(|agent| agent.kind.endpoint()) {
            secrets.add_all(&endpoint.secrets);
        }
        secrets
    }
}

/// The only agent, or the only one besides `echo`.
fn obvious_default(mut ids: Vec<&str>) -> Option<String> {
    if ids.len() > 1 {
        ids.retain(|id| *id != "echo");
    }
    match ids.as_slice() {
        [only] => Some((*only).to_owned()),
        _ => None,
    }
}

/// A list, or one string with commas.
fn open_hosts(text: &str) -> Result<Vec<String>> {
    let mut hosts = match serde_json::from_str::<&Raw>(text) {
        Ok(raw) => read::words(raw)?,
        Err(_) => read::split_words(text),
    };
    for host in &mut hosts {
        let has_port = host
            .rsplit_once(':')
            .is_some_and(|(_, port)| port.parse::<u16>().is_ok());
        if !has_port || host.contains('/') {
            return Err(Error::invalid("must be a list of host:port"));
        }
        host.make_ascii_lowercase();
    }
    Ok(hosts)
}
