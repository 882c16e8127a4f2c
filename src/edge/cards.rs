//! Discovery: each agent's card, and the list of agents.

use super::exchange::Exchange;
use crate::agent::Agent;
use crate::config::Settings;
use crate::error::{Error, Kind, Result, excerpt};
use crate::json::{Out, object};
use crate::model::Protocol;
use crate::platform;
use crate::wire::a2a::params;
use crate::wire::card::{self, Edition};
use crate::wire::http::Response;
use futures_util::future::join_all;

pub fn base_url<'a>(exchange: &'a Exchange, settings: &'a Settings) -> &'a str {
    settings
        .public_url
        .as_deref()
        .unwrap_or_else(|| exchange.origin())
}

pub fn unknown_agent(id: &str) -> Error {
    Kind::UnknownAgent.because(format!("Agent not found: {}", excerpt(id, 64)))
}

pub async fn serve(
    exchange: &Exchange,
    settings: &Settings,
    agent: Option<&str>,
    edition: Option<Edition>,
) -> Result<Response> {
    let agent = match agent {
        Some(id) => settings.agent(id).ok_or_else(|| unknown_agent(id))?,
        None => settings.default_agent().ok_or_else(|| {
            Kind::UnknownAgent
                .because("This server has no default agent. Each agent's card is below /a2a/agents/{agent}/.")
        })?,
    };
    // A client of any other version learns from the card which ones there are.
    let wants_v1 =
        params::protocol(&exchange.version().unwrap_or_default()) == Ok(Some(Protocol::V1));
    let edition = edition.unwrap_or(if wants_v1 { Edition::V1 } else { Edition::Both });
    let response = Response::json(
        200,
        card::card(
            &agent.profile().await,
            base_url(exchange, settings),
            edition,
        ),
    )
    .header("cache-control", "public, max-age=300")
    .header("vary", "A2A-Version")
    .header("last-modified", platform::http_date(settings.read_at));
    Ok(exchange.revalidated(response))
}

pub async fn list(exchange: &Exchange, settings: &Settings) -> Result<Response> {
    settings
        .authority
        .authenticate(
            exchange.request.header("authorization").as_deref(),
            platform::now(),
        )
        .await?;
    let profiles = join_all(settings.agents.iter().map(Agent::profile)).await;
    let agents = profiles.iter().map(|profile| {
        let url = card::agent_url(base_url(exchange, settings), &profile.id);
        object! { "id": &profile.id, "name": &profile.name, "description": &profile.description, "url": url }
    });
    let default = settings
        .default_agent()
        .map_or(Out::NULL, |agent| agent.id().into());
    Ok(Response::json(
        200,
        object! { "agents": Out::list(agents), "default": default },
    )
    .header("cache-control", "private, no-cache"))
}
