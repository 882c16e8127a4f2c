//! The routes of `/admin/keys`.

use super::{ask, ask_about_keys};
use crate::admin::keys::{self, Order};
use crate::config::Settings;
use crate::error::{Kind, Result};
use crate::exchange::{Exchange, Operator};
use crate::http::Response;
use crate::json::{Json, object};
use crate::model::{Digest, Instant, KeyId};
use crate::platform;
use crate::protocol::{DirectoryCall, KeyChange};

pub async fn make(exchange: &Exchange, operator: &Operator<'_>) -> Result<Response> {
    let settings = exchange.settings()?;
    let order = Order::decode(
        &exchange.short_body().await?,
        platform::now(),
        &knows(&settings),
    )?;
    let text = settings.authority.draw_key(None).await?;
    let mut key = order.fill(&text, platform::now());
    let scopes = key.scopes.join(" ");
    let details =
        object! { "key_id": key.id, "owner": key.owner, "org": &key.org, "scopes": scopes };
    operator.log("make_key", details);
    key.created_at = ask(exchange, DirectoryCall::AddKey(key.clone())).await?;
    Ok(Response::json(
        201,
        keys::encode(key).and(object! { "key": text.reveal() }),
    ))
}

pub async fn change(exchange: &Exchange, operator: &Operator<'_>, id: &str) -> Result<Response> {
    let (id, settings) = (key_id(id)?, exchange.settings()?);
    let edits = keys::decode_edits(
        &exchange.short_body().await?,
        platform::now(),
        &knows(&settings),
    )?;
    operator.log(
        "change_key",
        object! { "key_id": id, "changes": Json::of_value(&edits)? },
    );
    let key = ask_about_keys(
        exchange,
        DirectoryCall::ChangeKey(id, KeyChange::Edit(edits)),
    )
    .await?;
    Ok(Response::json(200, keys::encode(key)))
}

pub async fn rotate(exchange: &Exchange, operator: &Operator<'_>, id: &str) -> Result<Response> {
    let id = key_id(id)?;
    let grace = keys::decode_grace(&exchange.short_body().await?)?;
    let text = exchange.settings()?.authority.draw_key(Some(id)).await?;
    operator.log(
        "rotate_key",
        object! { "key_id": id, "grace_seconds": grace.as_seconds_rounded_up() },
    );
    let rotation = KeyChange::Rotate {
        sha256: text.sha256(),
        at: text.name().since,
        grace,
    };
    let key = ask_about_keys(exchange, DirectoryCall::ChangeKey(id, rotation)).await?;
    Ok(Response::json(
        200,
        keys::encode(key).and(object! { "key": text.reveal() }),
    ))
}

pub async fn revoke(exchange: &Exchange, operator: &Operator<'_>, id: &str) -> Result<Response> {
    let id = key_id(id)?;
    operator.log("revoke_key", object! { "key_id": id });
    ask_about_keys::<Instant>(exchange, DirectoryCall::RevokeKey(id)).await?;
    Ok(Response::empty(204))
}

fn key_id(text: &str) -> Result<KeyId> {
    Digest::parse(text).map(KeyId).ok_or_else(|| {
        Kind::KeyNotFound.because(
            "No key with this id was made through /admin. One in API_KEYS is changed there.",
        )
    })
}

fn knows(settings: &Settings) -> impl Fn(&str) -> bool {
    |scope| {
        settings
            .authority
            .knows_scope(scope, |id| settings.agents.get(id).is_some())
    }
}
