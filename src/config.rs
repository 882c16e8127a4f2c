//! The settings, read once for each isolate. A bad one of an agent's stops that agent, and any other
//! makes all of them an error, so that nothing runs on a guess.

use crate::agent::{Agent, Agents};
use crate::auth::Authority;
use crate::error::{Error, Kind, Result};
use crate::model::{Instant, Span};
use crate::outbound::guard;
use crate::platform::{self, Bindings, Env, LocationHint, Url};
use std::cell::RefCell;
use std::rc::Rc;
use wasm_bindgen::prelude::wasm_bindgen;
use worker::js_sys::Object;

pub const VERSION: &str = env!("CARGO_PKG_VERSION");

pub struct Settings {
    pub authority: Authority,
    pub agents: Rc<Agents>,
    /// With no slash at its end.
    pub public_url: Option<String>,
    pub retention: Option<Span>,
    pub read_at: Instant,
}

/// What was made of one `env`.
struct Reading {
    env: Env,
    settings: Result<Rc<Settings>>,
}

thread_local!(static LATEST: RefCell<Option<Reading>> = const { RefCell::new(None) });

impl Settings {
    /// A deploy that changes only a secret may keep the isolate, but gives it a new `env`.
    pub fn of(env: &Env) -> Result<Rc<Self>> {
        LATEST.with_borrow_mut(|latest| {
            if let Some(reading) = latest
                && Object::is(&reading.env, env)
            {
                return reading.settings.clone();
            }
            let settings = match Self::read(env) {
                Ok(settings) => Ok(Rc::new(settings)),
                Err(error) => Err(error.with_kind(Kind::BadSetting)),
            };
            if let Ok(settings) = &settings {
                let hint_of = |agent: &Agent| Some((agent.id().to_owned(), agent.location_hint?));
                LocationHint::set_for_agents(
                    settings.agents.all().iter().filter_map(hint_of).collect(),
                );
            }
            *latest = Some(Reading {
                env: env.clone(),
                settings: settings.clone(),
            });
            settings
        })
    }

    fn read(env: &Env) -> Result<Self> {
        let agents = Agents::from_settings(env)?;
        LocationHint::of_directory(env)?;
        Ok(Self {
            authority: Authority::from_settings(env, agents.own_scopes())?,
            agents: Rc::new(agents),
            public_url: env.setting("PUBLIC_URL", public_url)?,
            retention: env.structured("RETENTION_SECONDS", Span::from_setting)?,
            read_at: platform::now(),
        })
    }
}

/// For `a2a-edge check`: the [`Error`] that these settings would stop the server or an agent with, as JSON.
#[wasm_bindgen(js_name = firstBadSetting)]
pub fn first_bad_setting(env: &Env) -> Option<String> {
    let of_agents = Agents::from_settings(env).and_then(|agents| agents.check());
    let error = of_agents.and_then(|()| Settings::read(env)).err()?;
    Some(serde_json::to_string(&error).unwrap_or(error.into_message()))
}

/// For `a2a-edge check`: whether this is a URL whose host is an IP address or a local name.
#[wasm_bindgen(js_name = isLocalUrl)]
pub fn is_local_url(url: &str) -> bool {
    Url::parse(url).is_some_and(|url| !guard::is_public(&url))
}

fn public_url(url: &str) -> Result<String> {
    if Url::parse(url).is_none_or(|url| url.has_credentials) || url.contains(['?', '#']) {
        return Err(Error::invalid("must be an http or https URL with no query"));
    }
    Ok(url.trim_end_matches('/').to_owned())
}
