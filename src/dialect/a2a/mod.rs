//! Standard A2A under `/a2a/agents/{agent}/`: JSON-RPC in 1.0 and 0.3, and HTTP+JSON in 1.0.
//!
//! The two bindings differ only in how a call arrives and what is put around its result.

pub mod binding;
pub mod cards;
pub mod http_json;
pub mod jsonrpc;
mod operations;
pub mod params;
pub mod stream;

use super::Dialect;
use crate::a2a::Method;
use crate::a2a::card::Edition;
use crate::error::{Error, Result};
use crate::exchange::Exchange;
use crate::http::{self, A2A_JSON, JSON, Response};
use crate::platform::Outgoing;
use binding::Binding;
use operations::Operations;
use params::PathIds;
use std::rc::Rc;

pub struct Api;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Route<'a> {
    JsonRpc {
        agent: &'a str,
    },
    HttpJson {
        agent: &'a str,
        method: Method,
        ids: PathIds<'a>,
    },
    /// With no edition, the one that `A2A-Version` asks for.
    Card {
        agent: &'a str,
        edition: Option<Edition>,
    },
}

impl Dialect for Api {
    type Route<'a> = Route<'a>;

    fn owns(path: &[&str]) -> bool {
        matches!(path, ["a2a", "agents", _, ..])
    }

    fn route<'a>(verb: &str, path: &[&'a str]) -> Option<Route<'a>> {
        let ["a2a", "agents", agent, below @ ..] = path else {
            return None;
        };
        Some(match (verb, below) {
            ("POST", []) => Route::JsonRpc { agent },
            ("GET", [".well-known", "agent-card.json"]) => Route::Card {
                agent,
                edition: None,
            },
            ("GET", [".well-known", "agent.json"]) => Route::Card {
                agent,
                edition: Some(Edition::Rest),
            },
            _ => {
                let (method, ids) = http_json::route(verb, below)?;
                Route::HttpJson { agent, method, ids }
            }
        })
    }

    async fn serve(route: Self::Route<'_>, exchange: &Rc<Exchange>) -> Result<Outgoing> {
        let outgoing = match route {
            Route::JsonRpc { agent } => serve_json_rpc(exchange, agent).await?,
            Route::HttpJson { agent, method, ids } => {
                serve_http_json(exchange, agent, method, ids).await?
            }
            Route::Card { agent, edition } => {
                Box::pin(cards::serve(exchange, Some(agent), edition))
                    .await?
                    .into()
            }
        };
        Ok(outgoing.map(|response| in_preferred_type(response, exchange)))
    }

    fn encode_error(error: &Error, path: &[&str], exchange: &Exchange) -> Response {
        let binding = match path {
            [_, _, _agent] => Binding::UNKNOWN_JSON_RPC,
            _ => Binding::HttpJson,
        };
        in_preferred_type(binding.error(error), exchange)
    }

    fn advice(path: &[&str]) -> String {
        if let ["a2a", "agents", ".well-known", _] = path {
            return "The agent's id is missing from this URL. Some clients drop it unless their base URL ends with a \
                    trailing slash: /a2a/agents/{agent}/".into();
        }
        super::no_such_route(path)
    }
}

async fn serve_json_rpc(exchange: &Rc<Exchange>, agent: &str) -> Result<Outgoing> {
    let tasks = exchange.tasks(Some(agent)).await?;
    let (binding, call) =
        jsonrpc::decode(&json_body(exchange).await?, version(exchange).as_deref());
    // From here on an error is answered with the request's own id and version.
    let served = match call {
        Ok(call) => {
            Operations {
                exchange,
                tasks: &tasks,
                binding: &binding,
            }
            .execute(call)
            .await
        }
        Err(error) => Err(error),
    };
    Ok(served.unwrap_or_else(|error| exchange.refuse(error, |error| binding.error(error))))
}

async fn serve_http_json(
    exchange: &Rc<Exchange>,
    agent: &str,
    method: Method,
    ids: PathIds<'_>,
) -> Result<Outgoing> {
    let tasks = exchange.tasks(Some(agent)).await?;
    let body = match method {
        Method::Send | Method::Stream | Method::SetWebhook => json_body(exchange).await?,
        _ => Vec::new(),
    };
    let call = http_json::decode(
        method,
        ids,
        version(exchange).as_deref(),
        exchange.query(),
        &body,
    )?;
    drop(body);
    Operations {
        exchange,
        tasks: &tasks,
        binding: &Binding::HttpJson,
    }
    .execute(call)
    .await
}

/// Unlike the other dialects, this one has an error for a body that is not labelled as JSON.
async fn json_body(exchange: &Exchange) -> Result<Vec<u8>> {
    http::require_json(exchange.content_type())?;
    exchange.body().await
}

/// `A2A-Version`, from a header or else from the query.
fn version(exchange: &Exchange) -> Option<String> {
    if let Some(version) = exchange.header("a2a-version") {
        return Some(version);
    }
    let mut parameters = form_urlencoded::parse(exchange.query().as_bytes());
    let (_, version) = parameters.find(|(name, _)| name.eq_ignore_ascii_case("a2a-version"))?;
    Some(version.into_owned())
}

/// A2A's own media type is used only when the request names it.
fn in_preferred_type(mut response: Response, exchange: &Exchange) -> Response {
    let names_it = |value: &str| {
        value.len() >= A2A_JSON.len() && value.to_ascii_lowercase().contains(A2A_JSON)
    };
    if response.content_type == JSON
        && (exchange.content_type().is_some_and(names_it)
            || exchange.header("accept").as_deref().is_some_and(names_it))
    {
        response.content_type = A2A_JSON;
    }
    response
}
