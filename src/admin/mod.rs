//! What `/admin` reads and writes, as plain values. `edge/admin` has its routes.

pub mod agents;
pub mod keys;
pub mod metrics;
pub mod owners;
pub mod views;

use crate::error::{Error, Kind, Result};
use crate::json::read::{self, Raw};
use crate::model::{Digest, FailureCode, Instant, Owner, Trace};
use crate::protocol::RetryOrder;

pub fn owner(text: &str) -> Result<Owner> {
    let owner = Digest::parse(text.trim()).ok_or_else(|| {
        Kind::OwnerNotFound
            .because("An owner is a UUID, not an org's name. /admin/owners?org= finds it.")
    })?;
    Ok(Owner(owner))
}

fn owner_field(raw: &Raw) -> Result<Owner> {
    owner(&read::string(raw)?).map_err(|error| error.with_kind(Kind::Invalid))
}

fn failure_code(raw: &Raw) -> Result<String> {
    read::choice(
        raw,
        &FailureCode::ALL.map(|code| (code.name(), code.name())),
    )
    .map(String::from)
}

pub fn retry_order(body: &[u8], now: Instant, trace: Trace) -> Result<RetryOrder> {
    let fields = read::body(body)?;
    // A misspelt or unset filter would run every customer's failures again.
    fields.allow_only(&["agent", "org", "owner", "code", "from"])?;
    let org = fields.get("org", |raw| match read::string(raw)?.trim() {
        "" => Err(Error::invalid("is empty; give it a value, or leave it out")),
        org => Ok(org.to_owned()),
    })?;
    Ok(RetryOrder {
        agent: fields.need_text("agent")?,
        org,
        owner: fields.get("owner", owner_field)?,
        code: fields.get("code", failure_code)?,
        from: fields.get("from", views::first_moment)?.unwrap_or_default(),
        until: now,
        trace,
    })
}
