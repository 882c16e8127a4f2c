//! The way of every task request: check the token, decode the dialect, execute.

use super::exchange::{Exchange, Outgoing};
use super::route::Api;
use super::service::Service;
use crate::config::Settings;
use crate::error::Result;
use crate::platform;
use crate::wire::a2a::params::Method;
use crate::wire::http::{self, A2A_JSON, JSON};
use crate::wire::rest::{self, Endpoint};
use crate::wire::{Call, Dialect, agentos, http_json, jsonrpc};
use std::rc::Rc;

pub async fn serve(
    exchange: &Exchange,
    settings: Rc<Settings>,
    api: Api<'_>,
    dialect: &mut Dialect,
) -> Result<Outgoing> {
    let now = platform::now();
    let principal = settings
        .authority
        .authenticate(exchange.request.header("authorization").as_deref(), now)
        .await?;
    let Call { operation, view } = decode(exchange, api, dialect).await?;
    let agent = match api {
        Api::Rest(_) => None,
        Api::AgentOs { agent, .. } | Api::JsonRpc { agent } | Api::HttpJson { agent, .. } => {
            Some(agent)
        }
    };
    Service {
        exchange,
        settings: &settings,
        principal: &principal,
        agent,
        dialect,
        view,
        now,
    }
    .execute(operation)
    .await
}

async fn decode(exchange: &Exchange, api: Api<'_>, dialect: &mut Dialect) -> Result<Call> {
    let has_body = match api {
        Api::Rest(endpoint) => matches!(endpoint, Endpoint::Submit | Endpoint::Answer(_)),
        Api::HttpJson { method, .. } => {
            matches!(method, Method::Send | Method::Stream | Method::SetWebhook)
        }
        Api::AgentOs { .. } | Api::JsonRpc { .. } => true,
    };
    // The other two dialects take JSON under any label, as `curl -d` sends it.
    if has_body && matches!(api, Api::JsonRpc { .. } | Api::HttpJson { .. }) {
        http::require_json(exchange.request.header("content-type").as_deref())?;
    }
    let body = if has_body {
        exchange.body().await?
    } else {
        Vec::new()
    };
    match api {
        Api::Rest(endpoint) => rest::decode(endpoint, exchange.query(), &body).map(Call::from),
        Api::AgentOs { method, .. } => agentos::decode(method, &body, dialect),
        Api::JsonRpc { .. } => jsonrpc::decode(&body, exchange.version().as_deref(), dialect),
        Api::HttpJson { method, ids, .. } => http_json::decode(
            method,
            ids,
            exchange.version().as_deref(),
            exchange.query(),
            &body,
        ),
    }
}

/// Standard A2A answers in its own media type when the request names it.
pub fn content_type(exchange: &Exchange, dialect: &Dialect, planned: &'static str) -> &'static str {
    let names_it = |header| {
        exchange
            .request
            .header(header)
            .is_some_and(|value| value.to_ascii_lowercase().contains(A2A_JSON))
    };
    let standard = matches!(dialect, Dialect::JsonRpc { .. } | Dialect::HttpJson);
    if planned == JSON && standard && (names_it("accept") || names_it("content-type")) {
        A2A_JSON
    } else {
        planned
    }
}
