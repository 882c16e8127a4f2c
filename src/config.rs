//! The settings, read once for each isolate. One bad setting makes all of them an error, so that
//! nothing runs on a guess.

use crate::agent::Agent;
use crate::auth::Authority;
use crate::error::{Error, Kind, Result};
use crate::json::read::{self, Raw};
use crate::model::{Instant, Span};
use crate::platform::{self, Env, Url};
use std::cell::RefCell;
use std::rc::Rc;

pub struct Settings {
    pub authority: Authority,
    pub agents: Vec<Agent>,
    default_agent: Option<String>,
    /// With no slash at its end.
    pub public_url: Option<String>,
    pub retention: Option<Span>,
    pub webhook_hosts: Vec<String>,
    pub read_at: Instant,
}

impl Settings {
    /// A deploy that changes only a secret may keep the isolate, but gives it a new `env`.
    pub fn of(env: &Env) -> Result<Rc<Self>> {
        thread_local!(static READ: RefCell<Option<(Env, Result<Rc<Settings>>)>> = const { RefCell::new(None) });
        READ.with_borrow_mut(|read| match read {
            Some((from, settings)) if from.is(env) => settings.clone(),
            _ => read
                .insert((
                    env.clone(),
                    Self::read(env).map(Rc::new).map_err(|error| Error {
                        kind: Kind::BadSetting,
                        ..error
                    }),
                ))
                .1
                .clone(),
        })
    }

    fn read(env: &Env) -> Result<Self> {
        let agents = env.structured("AGENTS", |raw| {
            read::object(raw)?
                .members()
                .map(|(id, raw)| Agent::from_settings(id, raw, env).map_err(|error| error.at(id)))
                .collect()
        })?;
        let agents: Vec<Agent> = agents.ok_or_else(|| read::missing("AGENTS"))?;
        let default_agent = env.setting("DEFAULT_AGENT", |id| {
            agents
                .iter()
                .any(|agent| agent.id() == id)
                .then(|| id.to_owned())
                .ok_or_else(|| Error::invalid("names no agent in AGENTS"))
        })?;
        Ok(Self {
            authority: Authority::from_settings(env)?,
            default_agent: default_agent.or_else(|| only_agent(&agents)),
            agents,
            public_url: env.setting("PUBLIC_URL", public_url)?,
            retention: env.structured("RETENTION_SECONDS", read::seconds)?,
            webhook_hosts: env
                .setting("WEBHOOK_ALLOW_HOSTS", webhook_hosts)?
                .unwrap_or_default(),
            read_at: platform::now(),
        })
    }

    pub fn agent(&self, id: &str) -> Option<&Agent> {
        self.agents.iter().find(|agent| agent.id() == id)
    }

    pub fn default_agent(&self) -> Option<&Agent> {
        self.agent(self.default_agent.as_deref()?)
    }
}

fn only_agent(agents: &[Agent]) -> Option<String> {
    let mut candidates = agents
        .iter()
        .map(Agent::id)
        .filter(|id| agents.len() == 1 || *id != "echo");
    candidates
        .next()
        .filter(|_| candidates.next().is_none())
        .map(String::from)
}

fn public_url(url: &str) -> Result<String> {
    if Url::parse(url).is_none_or(|url| url.has_credentials) || url.contains(['?', '#']) {
        return Err(Error::invalid("must be an http or https URL with no query"));
    }
    Ok(url.trim_end_matches('/').to_owned())
}

/// A list, or one string with commas.
fn webhook_hosts(text: &str) -> Result<Vec<String>> {
    let hosts = match serde_json::from_str::<&Raw>(text) {
        Ok(raw) => read::words(raw)?,
        Err(_) => read::split_words(text),
    };
    let has_port = |host: &String| {
        !host.contains('/')
            && host
                .rsplit_once(':')
                .is_some_and(|(_, port)| port.parse::<u16>().is_ok())
    };
    if !hosts.iter().all(has_port) {
        return Err(Error::invalid("must be a list of host:port"));
    }
    Ok(hosts.iter().map(|host| host.to_ascii_lowercase()).collect())
}
