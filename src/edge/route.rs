//! Every route, as one match on the path's segments.

use crate::error::excerpt;
use crate::model::Protocol;
use crate::wire::Dialect;
use crate::wire::a2a::params::{Method, PathIds};
use crate::wire::card::Edition;
use crate::wire::rest::Endpoint;
use std::borrow::Cow;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Route<'a> {
    Api(Api<'a>),
    Home,
    Asset(&'a str),
    Health,
    Token,
    Agents,
    /// With no agent, the default one. With no edition, the one that `A2A-Version` asks for.
    Card {
        agent: Option<&'a str>,
        edition: Option<Edition>,
    },
    Callback {
        owner: &'a str,
        task: &'a str,
    },
}

/// The routes that decode to an operation.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Api<'a> {
    Rest(Endpoint<'a>),
    AgentOs {
        agent: &'a str,
        method: Method,
    },
    JsonRpc {
        agent: &'a str,
    },
    HttpJson {
        agent: &'a str,
        method: Method,
        ids: PathIds<'a>,
    },
}

/// Empty segments are dropped, so a trailing slash changes nothing.
pub fn segments(path: &str) -> Vec<Cow<'_, str>> {
    path.split('/')
        .filter(|segment| !segment.is_empty())
        .map(|segment| percent_encoding::percent_decode_str(segment).decode_utf8_lossy())
        .collect()
}

/// The dialect to answer in, also when there is no such route.
pub fn dialect(segments: &[&str]) -> Dialect {
    match segments {
        ["a2a", "agents", _] => Dialect::JsonRpc {
            id: None,
            protocol: Protocol::V1,
            streams: false,
        },
        ["a2a", "agents", _, "v1", ..] => Dialect::AgentOs { id: None },
        ["a2a", "agents", _, ..] => Dialect::HttpJson,
        _ => Dialect::Rest,
    }
}

pub fn find<'a>(method: &str, segments: &[&'a str]) -> Option<Route<'a>> {
    let method = if method == "HEAD" { "GET" } else { method };
    let rest = |endpoint| Route::Api(Api::Rest(endpoint));
    Some(match (method, segments) {
        ("GET", ["a2a", "tasks", id]) => rest(Endpoint::Get(id)),
        ("POST", ["a2a", "tasks"]) => rest(Endpoint::Submit),
        ("GET", ["a2a", "tasks"]) => rest(Endpoint::List),
        ("DELETE", ["a2a", "tasks", id]) => rest(Endpoint::Delete(id)),
        ("POST", ["a2a", "tasks", id, "cancel"]) => rest(Endpoint::Cancel(id)),
        ("POST", ["a2a", "tasks", id, "messages"]) => rest(Endpoint::Answer(id)),
        (_, ["a2a", "agents", agent, below @ ..]) => under_agent(method, agent, below)?,
        ("GET", ["a2a", "agents"]) => Route::Agents,
        ("POST", ["a2a", "callbacks", owner, task]) => Route::Callback { owner, task },
        ("POST", ["v1", "auth", "token"]) => Route::Token,
        ("GET", [".well-known", "agent-card.json"]) => Route::Card {
            agent: None,
            edition: None,
        },
        ("GET", [".well-known", "agent.json"]) => Route::Card {
            agent: None,
            edition: Some(Edition::Rest),
        },
        ("GET", ["healthz"]) => Route::Health,
        ("GET", []) => Route::Home,
        ("GET", ["console"]) => Route::Asset("index.html"),
        ("GET", ["console", name] | [name @ "openapi.json"]) => Route::Asset(name),
        _ => return None,
    })
}

fn under_agent<'a>(verb: &str, agent: &'a str, below: &[&'a str]) -> Option<Route<'a>> {
    let agent_os = |method| Api::AgentOs { agent, method };
    let standard = |method, task, webhook| Api::HttpJson {
        agent,
        method,
        ids: PathIds { task, webhook },
    };
    Some(Route::Api(match (verb, below) {
        ("POST", []) => Api::JsonRpc { agent },
        (_, ["tasks", last]) => match (verb, last.rsplit_once(':')) {
            ("POST", Some((id, "cancel"))) => standard(Method::Cancel, Some(id), None),
            ("GET" | "POST", Some((id, "subscribe"))) => {
                standard(Method::Subscribe, Some(id), None)
            }
            (_, Some((_, "cancel"))) => return None,
            ("GET", _) => standard(Method::Get, Some(last), None),
            _ => return None,
        },
        ("POST", ["message:send"]) => standard(Method::Send, None, None),
        ("POST", ["message:stream"]) => standard(Method::Stream, None, None),
        ("GET", ["tasks"]) => standard(Method::List, None, None),
        ("POST", ["tasks", id, "pushNotificationConfigs"]) => {
            standard(Method::SetWebhook, Some(id), None)
        }
        ("GET", ["tasks", id, "pushNotificationConfigs"]) => {
            standard(Method::ListWebhooks, Some(id), None)
        }
        ("GET", ["tasks", id, "pushNotificationConfigs", webhook]) => {
            standard(Method::GetWebhook, Some(id), Some(webhook))
        }
        ("DELETE", ["tasks", id, "pushNotificationConfigs", webhook]) => {
            standard(Method::DeleteWebhook, Some(id), Some(webhook))
        }
        ("GET", ["extendedAgentCard"]) => standard(Method::ExtendedCard, None, None),
        ("POST", ["v1", "tasks:get"]) => agent_os(Method::Get),
        ("POST", ["v1", "tasks:cancel"]) => agent_os(Method::Cancel),
        ("POST", ["v1", "message:send"]) => agent_os(Method::Send),
        ("POST", ["v1", "message:stream"]) => agent_os(Method::Stream),
        ("GET", [".well-known", "agent-card.json"]) => {
            return Some(Route::Card {
                agent: Some(agent),
                edition: None,
            });
        }
        ("GET", [".well-known", "agent.json"]) => {
            return Some(Route::Card {
                agent: Some(agent),
                edition: Some(Edition::Rest),
            });
        }
        _ => return None,
    }))
}

/// The methods that this path takes.
pub fn methods(segments: &[&str]) -> Vec<&'static str> {
    ["GET", "POST", "DELETE"]
        .into_iter()
        .filter(|method| find(method, segments).is_some())
        .collect()
}

/// What to tell someone who asked for a path that does not exist.
pub fn advice(segments: &[&str]) -> String {
    match segments {
        ["a2a", "agents", ".well-known", _] => {
            "The agent's id is missing from this URL. Some clients drop it unless their base URL ends with a trailing slash: /a2a/agents/{agent}/".into()
        }
        _ => format!("There is no route /{}. /openapi.json lists them all.", excerpt(&segments.join("/"), 100)),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_escaped_colon_and_a_trailing_slash_reach_the_same_route() {
        let segments = segments("/a2a/agents/echo/tasks/7%3Acancel/");
        let segments: Vec<&str> = segments.iter().map(|segment| &**segment).collect();
        let ids = PathIds {
            task: Some("7"),
            webhook: None,
        };
        assert_eq!(
            find("POST", &segments),
            Some(Route::Api(Api::HttpJson {
                agent: "echo",
                method: Method::Cancel,
                ids
            }))
        );
        assert_eq!(methods(&segments), ["POST"]);
    }
}
