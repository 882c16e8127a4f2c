//! The headers that an agent's settings add to each call: `token_secret` and `headers`.

use crate::error::{Error, Result};
use crate::http;
use crate::json::read::{self, Raw};
use crate::model::Secrets;
use crate::platform::{Bindings, Env};

/// The runtime or this server writes these itself.
const RESERVED: [&str; 9] = [
    "a2a-version",
    "connection",
    "content-length",
    "content-type",
    "host",
    "idempotency-key",
    "traceparent",
    "transfer-encoding",
    "upgrade",
];

pub struct Header {
    /// In lower case.
    pub name: String,
    pub value: String,
}

pub fn from_settings(
    token_secret: Option<&str>,
    table: Option<&Raw>,
    env: &Env,
    secrets: &Secrets,
) -> Result<Vec<Header>> {
    let mut headers = Vec::new();
    if let Some(name) = token_secret {
        let token = secret(name, env, secrets).map_err(|error| error.at("token_secret"))?;
        headers.push(Header {
            name: "authorization".into(),
            value: format!("Bearer {token}"),
        });
    }
    let Some(table) = table else {
        return Ok(headers);
    };
    for (name, raw) in read::object(table)
        .map_err(|error| error.at("headers"))?
        .members()
    {
        if raw.get() == "null" {
            continue;
        }
        let place = |error: Error| error.at(name).at("headers");
        let name = checked_name(name, &headers).map_err(place)?;
        headers.push(Header {
            name,
            value: value(raw, env, secrets).map_err(place)?,
        });
    }
    Ok(headers)
}

fn checked_name(name: &str, earlier: &[Header]) -> Result<String> {
    let name = name.to_ascii_lowercase();
    if name.is_empty()
        || !name
            .bytes()
            .all(|byte| byte.is_ascii_alphanumeric() || b"!#$%&'*+-.^_`|~".contains(&byte))
    {
        return Err(Error::invalid("is not a valid name for a header"));
    }
    if RESERVED.contains(&name.as_str()) {
        return Err(Error::invalid("is a header that this server sets itself"));
    }
    if earlier.iter().any(|header| header.name == name) {
        return Err(Error::invalid("is set twice, here or by token_secret"));
    }
    Ok(name)
}

fn value(raw: &Raw, env: &Env, secrets: &Secrets) -> Result<String> {
    if let Ok(table) = read::object(raw) {
        table.allow_only(&["secret"])?;
        return table.need("secret", |raw| secret(&read::string(raw)?, env, secrets));
    }
    let text = if read::is_string(raw) {
        read::string(raw)?
    } else {
        raw.get().to_owned()
    };
    if raw.get().starts_with('[') || !http::is_printable(&text) {
        return Err(Error::invalid(
            "must be printable ASCII, or { secret = \"NAME\" }",
        ));
    }
    Ok(text)
}

/// The value of a secret, which is concealed from now on.
fn secret(name: &str, env: &Env, secrets: &Secrets) -> Result<String> {
    let unusable = || Error::invalid("must be the name of a secret that is set to printable ASCII");
    let value = env.text(name).ok_or_else(unusable)?;
    let value = value.trim();
    if value.is_empty() || !http::is_printable(value) {
        return Err(unusable());
    }
    secrets.add(value);
    // A server that quotes `Basic abc` may leave out the scheme.
    if let Some((_, credentials)) = value.rsplit_once(' ') {
        secrets.add(credentials);
    }
    Ok(value.to_owned())
}
