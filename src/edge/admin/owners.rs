//! The routes of one owner.

use super::{ask_about_keys, page};
use crate::admin::{self, owners};
use crate::error::{Error, Kind, Result};
use crate::exchange::{self, Exchange, Operator};
use crate::http::Response;
use crate::json::{Json, Out, object, read};
use crate::model::{Owner, TermsChange};
use crate::outbound::guard;
use crate::platform::{self, allowances};
use crate::protocol::{DirectoryCall, IndexCall, Objects, View, ViewQuery};

pub async fn get(exchange: &Exchange, owner: &str) -> Result<Response> {
    let (owner, listing) = find(exchange, owner).await?;
    account(exchange, owner, listing, None).await
}

pub async fn change(exchange: &Exchange, operator: &Operator<'_>, owner: &str) -> Result<Response> {
    let change = owners::decode_change(&exchange.short_body().await?)?;
    if let Some(webhook) = &change.webhook {
        let checked = guard::check(&webhook.url, &exchange.settings()?.agents.open_hosts);
        checked.map_err(|error| error.at("webhook"))?;
    }
    let (owner, listing) = find(exchange, owner).await?;
    let details = object! {
        "owner": owner,
        "monthly": if change.drops_caps { Out::NULL } else { Json::of_value(&change.caps)?.into() },
        "changes_webhook": change.drops_webhook || change.webhook.is_some(),
    };
    operator.log("change_owner", details);
    account(exchange, owner, listing, Some(change)).await
}

/// The keys go first.
pub async fn erase(exchange: &Exchange, operator: &Operator<'_>, owner: &str) -> Result<Response> {
    let (owner, _) = find(exchange, owner).await?;
    operator.log("erase_owner", object! { "owner": owner });
    let keys_revoked_at = ask_about_keys(exchange, DirectoryCall::RevokeKeysOf(owner)).await?;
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

/// With their item of the list. One whom the directory does not list yet may still have tasks.
async fn find(exchange: &Exchange, owner: &str) -> Result<(Owner, Option<Json>)> {
    let owner = admin::owner(owner)?;
    let query = ViewQuery {
        view: View::Owners,
        owner: Some(owner.to_string()),
        limit: 1,
        ..ViewQuery::default()
    };
    let listing = page(exchange, &query).await?.items.pop();
    if listing.is_none()
        && !exchange
            .env
            .call_index(owner, &IndexCall::Glance)
            .await?
            .is_known
    {
        return Err(Kind::OwnerNotFound.because(
            "No owner has this id. One exists from their first key or task, and /admin/owners?org= finds them.",
        ));
    }
    Ok((owner, listing))
}

async fn account(
    exchange: &Exchange,
    owner: Owner,
    listing: Option<Json>,
    change: Option<TermsChange>,
) -> Result<Response> {
    let found = exchange
        .env
        .call_index(owner, &IndexCall::Account { owner, change })
        .await?;
    let account = found
        .account
        .ok_or_else(|| Error::internal("the index gave no account"))?;
    // The isolate that sets an allowance holds to it at once.
    allowances::note(owner, !account.terms.monthly.is_empty(), platform::now());
    let listing = match &listing {
        Some(item) => read::object(item.raw())?,
        None => read::Object::EMPTY,
    };
    let names = object! {
        "owner": owner,
        "org": listing.text("org")?,
        "sub": listing.text("sub")?,
        "issuer": listing.text("issuer")?,
        "last_seen": listing.text("last_seen")?,
        "erasing": Out::from(true).when(listing.flag("erasing")?),
        "webhook": account.terms.webhook.as_ref().map(|webhook| object! { "url": webhook.url.clone() }),
    };
    Ok(Response::json(200, names.and(owners::allowance(&account)?)))
}
