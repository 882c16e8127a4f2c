//! Serves an agent's card, which needs no token.

use crate::a2a;
use crate::a2a::card::{self, Edition};
use crate::error::{Kind, Result};
use crate::exchange::Exchange;
use crate::http::{JSON, Response};
use crate::json::Rope;
use crate::model::Protocol;
use crate::platform;

/// With no agent, the default one's. With no edition, the one that `A2A-Version` asks for.
pub async fn serve(
    exchange: &Exchange,
    agent: Option<&str>,
    edition: Option<Edition>,
) -> Result<Response> {
    let edition = match (edition, a2a::protocol(super::version(exchange).as_deref())) {
        (Some(edition), _) => edition,
        (None, Ok(Some(Protocol::V1))) => Edition::V1,
        // A client of any other version learns from the card which ones there are.
        (None, _) => Edition::Both,
    };
    let response = Response::new(200, JSON, render(exchange, agent, edition).await?)
        .header("cache-control", "public, max-age=300")
        .header("vary", "A2A-Version")
        .header(
            "last-modified",
            platform::http_date(exchange.settings()?.read_at),
        );
    Ok(exchange.revalidated(response))
}

pub(super) async fn render(
    exchange: &Exchange,
    agent: Option<&str>,
    edition: Edition,
) -> Result<Rope> {
    let settings = exchange.settings()?;
    let id = agent.or(settings.agents.default_id()).ok_or_else(|| {
        Kind::UnknownAgent.because(
            "This server has no default agent. Each agent's card is below /a2a/agents/{agent}/.",
        )
    })?;
    let agent = settings.agents.require(id)?;
    let profile = agent.profile().await;
    Ok(card::card(&profile, exchange.base_url(&settings), edition).render())
}
