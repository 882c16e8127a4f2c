//! `/admin`: the operator's routes. Their errors are the REST dialect's.

use super::jobs;
use crate::admin::views::{self, Configured};
use crate::admin::{self, keys};
use crate::dialect::{Dialect, rest};
use crate::error::{Error, Kind, Result};
use crate::exchange::{self, Exchange, Operator};
use crate::http::Response;
use crate::json::{self, Json, object};
use crate::model::{Digest, Instant, KeyId};
use crate::platform::{self, Outgoing};
use crate::protocol::{DirectoryCall, IndexCall, Objects, View};
use futures_util::future::try_join_all;
use std::rc::Rc;

const NO_DIRECTORY: &str = "/admin needs the Durable Object class DirectoryObject, bound as DIRECTORY. \
    In wrangler.toml, add { name = \"DIRECTORY\", class_name = \"DirectoryObject\" } to durable_objects.bindings, \
    and [exports.DirectoryObject] with type = \"durable-object\" and storage = \"sqlite\".";

/// More than a row of a list usually takes.
const ROW_BYTES: usize = 2 * 1024;

pub struct Admin;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Route<'a> {
    List(View),
    MakeKey,
    RevokeKey(&'a str),
    Erase(&'a str),
}

impl Dialect for Admin {
    type Route<'a> = Route<'a>;

    fn owns(path: &[&str]) -> bool {
        matches!(path, ["admin", ..])
    }

    fn route<'a>(verb: &str, path: &[&'a str]) -> Option<Route<'a>> {
        Some(match (verb, path) {
            ("GET", ["admin", "keys"]) => Route::List(View::Keys),
            ("GET", ["admin", "owners"]) => Route::List(View::Owners),
            ("GET", ["admin", "agents"]) => Route::List(View::Agents),
            ("GET", ["admin", "failures"]) => Route::List(View::Failures),
            ("GET", ["admin", "usage"]) => Route::List(View::Usage),
            ("POST", ["admin", "keys"]) => Route::MakeKey,
            ("DELETE", ["admin", "keys", id]) => Route::RevokeKey(id),
            ("DELETE", ["admin", "owners", owner]) => Route::Erase(owner),
            _ => return None,
        })
    }

    async fn serve(route: Self::Route<'_>, exchange: &Rc<Exchange>) -> Result<Outgoing> {
        let operator = exchange.operator().await?;
        if !platform::has_directory(&exchange.env) {
            return Err(Kind::NotConfigured.because(NO_DIRECTORY));
        }
        let response = match route {
            Route::List(view) => list(exchange, view).await?,
            Route::MakeKey => make_key(exchange, &operator).await?,
            Route::RevokeKey(id) => revoke_key(exchange, &operator, id).await?,
            Route::Erase(owner) => erase(exchange, &operator, owner).await?,
        };
        Ok(response.header("cache-control", "no-store").into())
    }

    fn encode_error(error: &Error, _path: &[&str], exchange: &Exchange) -> Response {
        rest::encode::error(error, exchange.request_id())
    }
}

async fn list(exchange: &Exchange, view: View) -> Result<Response> {
    let query = views::decode(view, exchange.query())?;
    let permit = exchange.permit();
    permit
        .cover_briefly(query.limit as usize * ROW_BYTES, &exchange.env)
        .await?;
    let page = platform::ask_directory(&exchange.env, &DirectoryCall::View(query.clone())).await?;
    let page = json::load(page.text().as_bytes())?;
    if view != View::Agents {
        return Ok(Response::json(200, views::encode(&query, page)?));
    }
    let settings = exchange.settings()?;
    let configured = try_join_all(settings.agents.all().iter().map(async |agent| {
        let mut runners = None;
        if agent.policy.has_runners {
            runners = Some(jobs::runners(exchange, agent.id()).await?);
        }
        let (id, cap) = (agent.id(), agent.policy.cap);
        Ok::<_, Error>(Configured { id, cap, runners })
    }))
    .await?;
    Ok(Response::json(200, views::agents(&configured, &page)?))
}

async fn make_key(exchange: &Exchange, operator: &Operator<'_>) -> Result<Response> {
    let order = keys::Order::decode(&exchange.short_body().await?, platform::now())?;
    let text = exchange.settings()?.authority.draw_key().await?;
    let mut key = order.fill(&text, platform::now());
    let scopes = key.scopes.join(" ");
    let details =
        object! { "key_id": key.id, "owner": key.owner, "org": &key.org, "scopes": scopes };
    operator.log("make_key", details);
    let added = platform::ask_directory(&exchange.env, &DirectoryCall::AddKey(key.clone())).await?;
    key.created_at = time(&added)?;
    Ok(Response::json(
        201,
        keys::encode(key).and(object! { "key": text.reveal() }),
    ))
}

async fn revoke_key(exchange: &Exchange, operator: &Operator<'_>, id: &str) -> Result<Response> {
    let id = Digest::parse(id).map(KeyId).ok_or_else(|| {
        Kind::KeyNotFound.because(
            "No key with this id was made through /admin. One in API_KEYS is revoked there.",
        )
    })?;
    operator.log("revoke_key", object! { "key_id": id });
    revoke(exchange, DirectoryCall::RevokeKey(id)).await?;
    Ok(Response::empty(204))
}

/// The keys go first. An owner whom the directory does not list may still have tasks.
async fn erase(exchange: &Exchange, operator: &Operator<'_>, owner: &str) -> Result<Response> {
    let owner = admin::owner(owner)?;
    operator.log("erase_owner", object! { "owner": owner });
    let keys_revoked_at = revoke(exchange, DirectoryCall::RevokeKeysOf(owner)).await?;
    exchange::distrust_copies(owner);
    let call = IndexCall::Erase {
        owner,
        keys_revoked_at,
    };
    exchange.env.call_index(owner, &call).await?;
    Ok(Response::json(
        202,
        object! { "owner": owner, "erasing": true },
    ))
}

async fn revoke(exchange: &Exchange, call: DirectoryCall) -> Result<Instant> {
    let revoked = platform::ask_directory(&exchange.env, &call).await;
    // Also after an error, which may hide a revocation that went through.
    exchange.settings()?.authority.on_revocation();
    time(&revoked?)
}

fn time(reply: &Json) -> Result<Instant> {
    json::load(reply.text().as_bytes())
}
