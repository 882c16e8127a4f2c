//! Finds an upstream's card, and from it the URLs at which the upstream may be.
//!
//! A card's URL is often wrong: frameworks put `localhost` and their default port there. The
//! operator's `url` is known to reach the server, so it supplies the origin, and the card the path.

use crate::agent::a2a::upstream::Card;
use crate::json::read;
use crate::model::{FailureCode, Fault, Secrets};
use crate::outbound::{Call, Endpoint, guard};
use crate::platform::Url;
use std::rc::Rc;

const CARD_PATHS: [&str; 2] = ["/.well-known/agent-card.json", "/.well-known/agent.json"];
/// It is kept for as long as the isolate lives. Its permit is a reply's first, so no fetch waits with a part.
const MAX_CARD_BYTES: usize = 256 * 1024;

pub struct Upstream {
    pub card: Card,
    /// The likeliest first. Never empty.
    pub urls: Vec<Url>,
    /// The card names a public origin to which the credentials may not go.
    pub is_elsewhere: bool,
}

pub async fn discover(endpoint: &Endpoint, card_url: Option<&Url>) -> Result<Upstream, Fault> {
    let mut trouble: Option<Fault> = None;
    for place in card_places(&endpoint.url, card_url) {
        let fault = match fetch(endpoint, place.url).await {
            Ok(card) => {
                let mut upstream = locate(endpoint, card, place.is_at_root);
                conceal(&mut upstream.card, &endpoint.secrets);
                return Ok(upstream);
            }
            Err(fault) => fault,
        };
        let is_away = fault.is_away;
        // The first trouble is told, unless a later one says more than that nothing was there.
        if trouble
            .as_ref()
            .is_none_or(|earlier| weight(&fault) > weight(earlier))
        {
            trouble = Some(fault);
        }
        if is_away {
            break;
        }
    }
    let fault = trouble
        .unwrap_or_else(|| Fault::lasting(FailureCode::AgentError, "There is nowhere to look."));
    Err(Fault {
        message: format!("The agent's card could not be read. {}", fault.message),
        ..fault
    })
}

/// Our own card shows these to anyone.
fn conceal(card: &mut Card, secrets: &Secrets) {
    card.description = secrets.conceal(&card.description).into();
    for skill in Rc::make_mut(&mut card.skills) {
        let texts = [&mut skill.name, &mut skill.description].into_iter();
        for text in texts.chain(&mut skill.tags).chain(&mut skill.examples) {
            *text = secrets.conceal(text);
        }
    }
}

fn weight(fault: &Fault) -> u8 {
    if fault.is_away {
        2
    } else {
        u8::from(!fault.is_lasting())
    }
}

struct CardPlace {
    url: Url,
    /// At the root of a host that may serve other agents too.
    is_at_root: bool,
}

fn card_places(url: &Url, card_url: Option<&Url>) -> Vec<CardPlace> {
    let own = |url: Url| CardPlace {
        url,
        is_at_root: false,
    };
    if let Some(card_url) = card_url {
        return vec![own(card_url.clone())];
    }
    if url.path.ends_with(".json") {
        return vec![own(url.clone())];
    }
    let mut places: Vec<_> = CARD_PATHS.iter().map(|path| own(url.below(path))).collect();
    if url.path != "/" {
        let root = Url {
            path: String::new(),
            ..url.clone()
        };
        places.extend(CARD_PATHS.iter().map(|path| CardPlace {
            url: root.below(path),
            is_at_root: true,
        }));
    }
    places.push(own(url.clone()));
    places
}

async fn fetch(endpoint: &Endpoint, url: Url) -> Result<Card, Fault> {
    let mut reply = endpoint
        .send(
            Call {
                headers: vec![("accept", "application/json")],
                ..Call::to(url)
            },
            None,
        )
        .await?;
    if !reply.is_success() {
        return Err(reply.fault().await);
    }
    let body = reply.utf8_up_to(MAX_CARD_BYTES).await.map_err(|fault| {
        if fault == Fault::too_large() {
            return Fault::lasting(FailureCode::AgentError, "It is over 256 KiB.");
        }
        fault
    })?;
    read::document(&body, read::MAX_PEER_DEPTH)
        .and_then(Card::decode)
        .map_err(|error| Fault::from(error).with_sample(&body))
}

fn locate(endpoint: &Endpoint, card: Card, is_at_root: bool) -> Upstream {
    let own = without_card_path(&endpoint.url);
    let mut upstream = Upstream {
        card,
        urls: vec![own.clone()],
        is_elsewhere: false,
    };
    let Some(named) = own.join(&upstream.card.interface.url) else {
        return upstream;
    };
    endpoint.conceal(&named);
    // The card at a host's root may be another agent's. Then it only says how the host is spoken to.
    if is_at_root && !named.below("/").path.starts_with(&own.below("/").path) {
        return upstream;
    }
    if endpoint.is_service() || named.origin() == own.origin() {
        upstream.urls = distinct([named, own]);
        return upstream;
    }

    let mut urls = on_own_origin(&own, &named);
    let is_public = guard::is_public(&named) && named.host != own.host;
    let is_downgrade = own.is_https() && !named.is_https();
    if endpoint.has_credentials() || is_downgrade {
        upstream.is_elsewhere = is_public;
    } else if is_public {
        urls.insert(0, named);
    } else if !guard::is_public(&own) && !is_behind_prefix(&own, &named) {
        // Both are private, so the card's may be right after all.
        urls.push(named);
    }
    upstream.urls = distinct(urls);
    upstream
}

/// The card's path on the operator's origin, and the operator's own URL. The likelier is first.
fn on_own_origin(own: &Url, named: &Url) -> Vec<Url> {
    let mut rebased = own.clone();
    rebased.path.clone_from(&named.path);
    if !named.query.is_empty() {
        rebased.query.clone_from(&named.query);
    }
    if is_behind_prefix(own, named) {
        return vec![own.clone(), rebased];
    }
    vec![rebased, own.clone()]
}

/// Behind a proxy that strips a prefix, the agent takes itself to be at the root.
fn is_behind_prefix(own: &Url, named: &Url) -> bool {
    own.path != "/" && named.path == "/"
}

/// The agent's URL, where the setting is its card's.
fn without_card_path(url: &Url) -> Url {
    if !url.path.ends_with(".json") {
        return url.clone();
    }
    let folder = url
        .path
        .rsplit_once("/.well-known/")
        .or_else(|| url.path.rsplit_once('/'));
    Url {
        path: format!("{}/", folder.map_or("", |(folder, _)| folder)),
        ..url.clone()
    }
}

fn distinct(urls: impl IntoIterator<Item = Url>) -> Vec<Url> {
    let mut distinct = Vec::new();
    for url in urls {
        if !distinct.contains(&url) {
            distinct.push(url);
        }
    }
    distinct
}
