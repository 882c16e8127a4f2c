//! A change to an owner's terms, and their account as it is shown.

use crate::a2a::decode;
use crate::error::Result;
use crate::json::read::{self, Raw};
use crate::json::{Json, Out, object};
use crate::model::{Account, Protocol, TermsChange, Webhook, check_meter_name};

/// A member that is `null` is taken away, and one that is left out stays.
pub fn decode_change(body: &[u8]) -> Result<TermsChange> {
    let fields = read::body(body)?;
    // A misspelt `monthly` would leave a customer with no cap.
    fields.allow_only(&["monthly", "webhook"])?;
    let is_dropped = |name| fields.nullable(name).is_some() && !fields.has(name);
    let caps = fields.get("monthly", |raw| {
        read::object(raw)?.members().map(cap).collect()
    })?;
    Ok(TermsChange {
        drops_caps: is_dropped("monthly"),
        caps: caps.unwrap_or_default(),
        drops_webhook: is_dropped("webhook"),
        webhook: fields.get("webhook", webhook)?,
    })
}

fn cap((name, raw): (&str, &Raw)) -> Result<(String, Option<u64>)> {
    check_meter_name(name)?;
    let cap = match raw.get() {
        "null" => None,
        _ => Some(read::count(raw).map_err(|error| error.at(name))?),
    };
    // Any other name is a meter's, which has whatever case its agent gives it.
    let known = ["tasks", "input_tokens", "output_tokens"]
        .into_iter()
        .find(|known| read::same_name(known, name));
    Ok((known.unwrap_or(name).to_owned(), cap))
}

fn webhook(raw: &Raw) -> Result<Webhook> {
    Ok(Webhook {
        is_rest: true,
        ..decode::webhook(&read::object(raw)?, Protocol::V03)?
    })
}

/// As its owner may see it. Each cap's use is there, also if it is none.
pub fn allowance(account: &Account) -> Result<Out<'static>> {
    let mut used = account.used.clone();
    for name in account.terms.monthly.keys() {
        used.entry(name.clone()).or_default();
    }
    Ok(object! {
        "month": account.at.month(),
        "monthly": Json::of_value(&account.terms.monthly)?,
        "used": Json::of_value(&used)?,
    })
}
