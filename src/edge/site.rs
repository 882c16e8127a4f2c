//! The routes that are about no task: discovery, tokens, jobs, callbacks, files and the console. Their errors are
//! the REST dialect's.

use super::{assets, callback, files, jobs, token};
use crate::a2a::card::{self, Edition};
use crate::agent::Agent;
use crate::auth::OPERATE;
use crate::config::VERSION;
use crate::dialect::a2a::cards;
use crate::dialect::{Dialect, rest};
use crate::error::{Error, Result};
use crate::exchange::Exchange;
use crate::http::Response;
use crate::json::{Out, object};
use crate::platform::{Bindings, Outgoing};
use futures_util::future::join_all;
use std::rc::Rc;

pub struct Site;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Route<'a> {
    Home,
    Asset(&'a str),
    Health,
    Token,
    Agents,
    DefaultCard(Option<Edition>),
    Callback { owner: &'a str, task: &'a str },
    Conversation { owner: &'a str, task: &'a str },
    TakeJob(&'a str),
    Leave(&'a str),
    Upload,
    Download(&'a str),
}

impl Dialect for Site {
    type Route<'a> = Route<'a>;

    fn owns(_path: &[&str]) -> bool {
        true
    }

    fn route<'a>(verb: &str, path: &[&'a str]) -> Option<Route<'a>> {
        Some(match (verb, path) {
            ("POST", ["a2a", "callbacks", owner, task]) => Route::Callback { owner, task },
            ("GET", ["a2a", "callbacks", owner, task, "conversation"]) => {
                Route::Conversation { owner, task }
            }
            ("POST", ["a2a", "agents", agent, "jobs:take"]) => Route::TakeJob(agent),
            ("POST", ["a2a", "agents", agent, "jobs:leave"]) => Route::Leave(agent),
            ("POST", ["a2a", "files"]) => Route::Upload,
            ("GET", ["a2a", "files", token]) => Route::Download(token),
            ("POST", ["v1", "auth", "token"]) => Route::Token,
            ("GET", ["a2a", "agents"]) => Route::Agents,
            ("GET", [".well-known", "agent-card.json"]) => Route::DefaultCard(None),
            ("GET", [".well-known", "agent.json"]) => Route::DefaultCard(Some(Edition::Rest)),
            ("GET", ["healthz"]) => Route::Health,
            ("GET", []) => Route::Home,
            ("GET", ["console"]) => Route::Asset("index.html"),
            ("GET", ["console", name] | [name @ "openapi.json"]) => Route::Asset(name),
            _ => return None,
        })
    }

    async fn serve(route: Self::Route<'_>, exchange: &Rc<Exchange>) -> Result<Outgoing> {
        let response = match route {
            Route::Home => assets::home(exchange),
            Route::Asset(name) => assets::serve(exchange, name)?,
            Route::Health => health(exchange)?,
            Route::Token => token::serve(exchange).await?,
            Route::Agents => agents(exchange).await?,
            Route::DefaultCard(edition) => cards::serve(exchange, None, edition).await?,
            Route::Callback { owner, task } => callback::serve(exchange, owner, task).await?,
            Route::Conversation { owner, task } => {
                return callback::conversation(exchange, owner, task).await;
            }
            Route::TakeJob(agent) => return jobs::take(exchange, agent).await,
            Route::Leave(agent) => jobs::leave(exchange, agent).await?,
            Route::Upload => files::upload(exchange).await?,
            Route::Download(token) => return files::download(exchange, token).await,
        };
        Ok(response.into())
    }

    fn encode_error(error: &Error, _path: &[&str], exchange: &Exchange) -> Response {
        rest::encode::error(error, exchange.request_id())
    }
}

/// Healthy means that the settings are valid. By `release`, a smoke check tells one deploy from the last.
fn health(exchange: &Exchange) -> Result<Response> {
    exchange.settings()?.agents.check()?;
    let release = exchange.env.text("RELEASE");
    let body = object! { "status": "ok", "version": VERSION, "release": release };
    Ok(Response::json(200, body).header("cache-control", "no-store"))
}

/// Any valid token may list them, and is told what it may do.
async fn agents(exchange: &Rc<Exchange>) -> Result<Response> {
    let tasks = exchange.tasks(None).await?;
    let agents = &tasks.agents;
    let scopes = &tasks.principal.scopes;
    let settings = exchange.settings()?;
    let profiles = join_all(agents.all().iter().map(Agent::profile)).await;
    let listed = agents.all().iter().zip(&profiles).map(|(agent, profile)| {
        object! {
            "id": &profile.id,
            "name": &profile.name,
            "description": &*profile.description,
            "url": card::agent_url(exchange.base_url(&settings), &profile.id),
            "can_run": tasks.may_send(agent),
            "can_manage": tasks.may_manage(agent),
            "can_read": scopes.require_read(Some(agent.id())).is_ok(),
        }
    });
    let default = agents.default_id().map_or(Out::NULL, Out::from);
    let caller = &tasks.principal.caller;
    let body = object! {
        "agents": Out::list(listed),
        "default": default,
        "caller": object! {
            "owner": caller.owner.to_string(),
            "org": caller.org.as_ref(),
            "sub": &caller.sub,
            "sender": tasks.principal.key.shown(),
            "sees_only_own": Out::from(true).when(scopes.is_own_only),
            "can_operate": scopes.has(&[OPERATE]),
        },
    };
    Ok(Response::json(200, body).private())
}
