//! An upstream's card: how to call it, and what our own card may show of it.

use super::langgraph;
use crate::a2a;
use crate::a2a::card::Skill;
use crate::error::{Error, Result};
use crate::json::read::{self, Object, Raw};
use crate::model::Protocol;
use std::rc::Rc;

/// AgentOS has a route for each method, and its card names the one for streams.
pub const AGENT_OS_ROUTES: [&str; 2] = ["/v1/message:stream", "/v1/message:send"];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Binding {
    JsonRpc(Protocol),
    HttpJson,
    AgentOs,
}

impl Binding {
    pub fn protocol(self) -> Protocol {
        match self {
            Self::JsonRpc(protocol) => protocol,
            Self::HttpJson => Protocol::V1,
            Self::AgentOs => Protocol::V03,
        }
    }
}

#[derive(Clone, Debug)]
pub struct Interface {
    pub binding: Binding,
    /// As the card spells it. It may be relative, or wrong.
    pub url: String,
    pub tenant: Option<String>,
}

#[derive(Clone, Debug)]
pub struct Card {
    /// The first that this server can speak: a card lists them as its agent prefers them.
    pub interface: Interface,
    pub streams: bool,
    pub is_langgraph: bool,
    pub description: Rc<str>,
    pub skills: Rc<[Skill]>,
}

impl Card {
    pub fn decode(raw: &Raw) -> Result<Self> {
        let card = read::object(raw)?;
        let Some(interface) = Interface::first_in(&card) else {
            return Err(Error::invalid(
                "Its card offers neither JSON-RPC 1.0 or 0.3 nor HTTP+JSON 1.0.",
            ));
        };
        Ok(Self {
            streams: card.loose("capabilities", offers_streams).unwrap_or(false),
            is_langgraph: langgraph::is_declared_by(&card),
            interface,
            description: card.loose_text("description").unwrap_or_default().into(),
            skills: card.loose_items("skills", Skill::decode_loosely).into(),
        })
    }
}

impl Interface {
    fn first_in(card: &Object<'_>) -> Option<Self> {
        for entry in card.loose_objects("supportedInterfaces") {
            if let Some(protocol) = listed_protocol(&entry)
                && let Some(interface) = Self::decode(&entry, protocol)
            {
                return Some(interface);
            }
        }
        // The rest is the 0.3 shape, in which `protocolVersion` is often the agent's own version.
        if let Some(interface) = Self::decode(card, Protocol::V03) {
            return Some(interface);
        }
        for entry in card.loose_objects("additionalInterfaces") {
            if let Some(interface) = Self::decode(&entry, Protocol::V03) {
                return Some(interface);
            }
        }
        Self::unnamed(card)
    }

    /// For a card that names no URL at all. The agent is then where the settings say.
    fn unnamed(card: &Object<'_>) -> Option<Self> {
        let names_none = card.loose_text("url").is_none()
            && card.loose_items("supportedInterfaces", Ok).is_empty();
        let marks_of_a_card = ["skills", "capabilities", "protocolVersion"];
        let is_card = card.has("name") && marks_of_a_card.iter().any(|name| card.has(name));
        if !names_none || !is_card {
            return None;
        }
        Some(Self {
            binding: Binding::JsonRpc(Protocol::V03),
            url: String::new(),
            tenant: None,
        })
    }

    fn decode(entry: &Object<'_>, protocol: Protocol) -> Option<Self> {
        let url = entry.loose_text("url")?;
        let transport = ["protocolBinding", "transport", "preferredTransport"]
            .iter()
            .find_map(|name| entry.loose_text(name));
        let transport = transport.as_deref().unwrap_or("JSONRPC");
        let is = |name| read::same_name(name, transport);
        let binding = match protocol {
            Protocol::V03
                if is("JSONRPC") && AGENT_OS_ROUTES.iter().any(|route| url.ends_with(route)) =>
            {
                Binding::AgentOs
            }
            _ if is("JSONRPC") => Binding::JsonRpc(protocol),
            Protocol::V1 if is("HTTP+JSON") || is("REST") => Binding::HttpJson,
            Protocol::V1 | Protocol::V03 => return None,
        };
        Some(Self {
            binding,
            url,
            tenant: entry.loose_text("tenant"),
        })
    }
}

/// The methods of 0.2 are those of 0.3, and a later minor version must serve 1.0.
fn listed_protocol(entry: &Object<'_>) -> Option<Protocol> {
    let Some(version) = entry.loose_text("protocolVersion") else {
        return Some(Protocol::V1);
    };
    let version = version.trim_start_matches('v');
    if version.starts_with("0.2") {
        return Some(Protocol::V03);
    }
    if version.starts_with("1.") {
        return Some(Protocol::V1);
    }
    a2a::protocol(Some(version)).ok()?
}

fn offers_streams(capabilities: &Raw) -> Result<bool> {
    if let Ok(flags) = read::object(capabilities) {
        return flags.flag("streaming");
    }
    Ok(read::words(capabilities)?
        .iter()
        .any(|name| read::same_name(name, "streaming")))
}
