//! The Model Context Protocol at `/mcp`, where each agent is a tool. It keeps no session, so one
//! request says all that is known of its client. Every reply is JSON: to close a stream would cancel.

mod catalog;
pub mod client;
mod content;
pub mod decode;
pub mod errors;
mod extension;
mod files;
mod handle;
mod metadata;
pub mod outcome;
mod tools;

use super::Dialect;
use crate::error::{Error, Result, excerpt};
use crate::exchange::{Exchange, Tasks};
use crate::http::{Response, jsonrpc};
use crate::json::{Json, Out, object};
use crate::platform::{Outgoing, Url};
use client::{Client, Mirrors};
use decode::{Call, Decoded};
use errors::{Refusal, Rule};
use std::rc::Rc;

pub struct Api;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Route {
    Rpc,
    Metadata,
}

impl Dialect for Api {
    type Route<'a> = Route;

    fn owns(path: &[&str]) -> bool {
        matches!(
            path,
            ["mcp", ..] | [".well-known", "oauth-protected-resource", ..]
        )
    }

    fn route(verb: &str, path: &[&str]) -> Option<Route> {
        match (verb, path) {
            ("POST", ["mcp"]) => Some(Route::Rpc),
            (
                "GET",
                [".well-known", "oauth-protected-resource"]
                | [".well-known", "oauth-protected-resource", "mcp"],
            ) => Some(Route::Metadata),
            _ => None,
        }
    }

    async fn serve(route: Self::Route<'_>, exchange: &Rc<Exchange>) -> Result<Outgoing> {
        if route == Route::Metadata {
            return Ok(metadata::serve(exchange)?.into());
        }
        if let Err(refusal) = check_origin(exchange) {
            return Ok(refuse(exchange, None, refusal));
        }
        let tasks = match exchange.tasks(None).await {
            Ok(tasks) => tasks,
            Err(error) => return Ok(refuse(exchange, None, error.into())),
        };
        let mirrors = || Mirrors {
            version: exchange.header("mcp-protocol-version"),
            method: exchange.header("mcp-method"),
            name: exchange.header("mcp-name"),
        };
        let Decoded { id, call } = decode::request(&exchange.body().await?, &mirrors());
        let served = match call {
            Ok((client, call)) => {
                let request = Request {
                    exchange,
                    tasks: &tasks,
                    id: id.as_ref(),
                    client,
                };
                request.serve(call).await
            }
            Err(refusal) => Err(refusal),
        };
        Ok(served.unwrap_or_else(|refusal| refuse(exchange, id.as_ref(), refusal)))
    }

    fn encode_error(error: &Error, _path: &[&str], _exchange: &Exchange) -> Response {
        errors::encode(None, error, None)
    }

    fn advice(_path: &[&str]) -> String {
        "MCP is served at POST /mcp, over Streamable HTTP.".into()
    }
}

/// The transport requires this against DNS rebinding, by which a site reaches a server on its
/// visitor's own machine or network. That cannot be done to one behind https, so there any page may call.
fn check_origin(exchange: &Exchange) -> Result<(), Refusal> {
    let Some(origin) = exchange.header("origin") else {
        return Ok(());
    };
    let settings = exchange.settings()?;
    // A desktop host's origin has a scheme of its own, and is no site.
    let is_other_site = Url::parse(&origin).is_some_and(|page| !page.is_loopback());
    if !is_other_site || exchange.base_url(&settings).starts_with("https:") {
        return Ok(());
    }
    Err(Rule::ValidOrigin.broken(Error::invalid(format!(
        "The Origin \"{}\" is refused. Over plain http, only pages on localhost may call /mcp.",
        excerpt(&origin, 100)
    ))))
}

fn refuse(exchange: &Exchange, id: Option<&Json>, refusal: Refusal) -> Outgoing {
    let Refusal { error, rule } = refusal;
    exchange
        .refuse(error, |error| errors::encode(id, error, rule.as_ref()))
        .map(|response| metadata::name_in_challenge(exchange, response))
}

/// One JSON-RPC request whose token and envelope are good.
struct Request<'a> {
    exchange: &'a Rc<Exchange>,
    tasks: &'a Tasks<'a>,
    id: Option<&'a Json>,
    client: Client,
}

impl Request<'_> {
    async fn serve(&self, call: Call) -> Result<Outgoing, Refusal> {
        // All but the poll are boxed, so that its future is not as large as the largest of them.
        let response = match call {
            Call::GetTask(handle) => return self.get_task(handle).await,
            Call::Tool(call) => return Ok(Box::pin(self.call_tool(call)).await?),
            Call::UpdateTask(handle, responses) => {
                Box::pin(self.update_task(handle, responses)).await?
            }
            Call::CancelTask(handle) => Box::pin(self.cancel_task(handle)).await?,
            Call::ListTools => self.reply(Box::pin(catalog::tools(self.tasks)).await),
            Call::Discover => self.reply(catalog::discovery()),
            Call::Initialize(version) => self.reply(catalog::greeting(version)),
            Call::Ping => self.reply(object! {}),
            Call::Notification => Response::empty(202),
        };
        Ok(response.private().into())
    }

    fn reply<'a>(&'a self, result: Out<'a>) -> Response {
        Response::json(200, jsonrpc::result(self.id, result))
    }
}
