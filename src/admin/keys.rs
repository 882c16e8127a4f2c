//! An order for a key, and a key as the operator sees it.

use crate::auth::claims::MAX_NAME_BYTES;
use crate::auth::{self, KeyText, OPERATE};
use crate::error::{Error, Result, excerpt};
use crate::json::read::{self, Raw};
use crate::json::{Out, object};
use crate::model::{Instant, Span};
use crate::protocol::{KeyEdit, MadeKey};

/// With the org, they must fit in a token that is made from the key.
const MAX_SCOPES_BYTES: usize = 2048;
const MAX_GRACE_SECONDS: u32 = 90 * 24 * 60 * 60;

#[derive(Debug)]
pub struct Order {
    org: String,
    scopes: Vec<String>,
    name: Option<String>,
    expires_at: Option<Instant>,
}

impl Order {
    /// `knows` says whether the server has any use for a scope.
    pub fn decode(body: &[u8], now: Instant, knows: &dyn Fn(&str) -> bool) -> Result<Self> {
        let fields = read::body(body)?;
        // A misspelt `expires_at` would make a key that lasts for good.
        fields.allow_only(&["org", "scopes", "name", "expires_at"])?;
        Ok(Self {
            org: fields
                .get("org", label)?
                .flatten()
                .ok_or_else(|| read::missing("org"))?,
            scopes: fields.need("scopes", |raw| scopes(raw, knows))?,
            name: fields.get("name", label)?.flatten(),
            expires_at: fields.get("expires_at", |raw| expiry(raw, now))?,
        })
    }

    pub fn fill(self, text: &KeyText, now: Instant) -> MadeKey {
        MadeKey {
            id: text.name().id,
            sha256: text.sha256(),
            owner: auth::owner_of_org(&self.org),
            org: self.org,
            scopes: self.scopes,
            name: self.name,
            created_at: now,
            expires_at: self.expires_at,
            rotated_at: Instant::EPOCH,
            old_texts: Vec::new(),
        }
    }
}

/// A `name` or an `expires_at` that is `null` is taken away.
pub fn decode_edits(
    body: &[u8],
    now: Instant,
    knows: &dyn Fn(&str) -> bool,
) -> Result<Vec<KeyEdit>> {
    let fields = read::body(body)?;
    fields.allow_only(&["scopes", "name", "expires_at"])?;
    let mut edits = Vec::new();
    edits.extend(
        fields
            .get("scopes", |raw| scopes(raw, knows))?
            .map(KeyEdit::Scopes),
    );
    if fields.nullable("name").is_some() {
        edits.push(KeyEdit::Name(fields.get("name", label)?.flatten()));
    }
    if fields.nullable("expires_at").is_some() {
        edits.push(KeyEdit::ExpiresAt(
            fields.get("expires_at", |raw| expiry(raw, now))?,
        ));
    }
    Ok(edits)
}

/// The body of a rotation, which may be empty.
pub fn decode_grace(body: &[u8]) -> Result<Span> {
    if body.trim_ascii().is_empty() {
        return Ok(Span::ZERO);
    }
    let fields = read::body(body)?;
    fields.allow_only(&["grace_seconds"])?;
    let seconds = fields.get("grace_seconds", |raw| {
        read::count_within(raw, 0..=MAX_GRACE_SECONDS)
    })?;
    Ok(Span::seconds(seconds.unwrap_or(0).into()))
}

/// A blank one is absent. A space that was pasted with an org's name must not make another owner.
fn label(raw: &Raw) -> Result<Option<String>> {
    let text = read::string(raw)?.trim().to_owned();
    if text.len() > MAX_NAME_BYTES || text.contains(char::is_control) {
        return Err(Error::invalid(
            "must be at most 1 KiB, with no control characters",
        ));
    }
    Ok((!text.is_empty()).then_some(text))
}

fn scopes(raw: &Raw, knows: &dyn Fn(&str) -> bool) -> Result<Vec<String>> {
    if raw.get().len() > MAX_SCOPES_BYTES {
        return Err(Error::invalid("must be at most 2 KiB in all"));
    }
    // A token's scopes are split at white space, so a key's must be too, also inside a list.
    let given = read::words(raw)?.join(" ").replace(',', " ");
    let scopes: Vec<String> = given.split_whitespace().map(String::from).collect();
    if scopes.iter().any(|scope| scope == OPERATE) {
        return Err(Error::invalid(format!(
            "must not have {OPERATE}: only a key in API_KEYS can operate"
        )));
    }
    if let Some(unknown) = scopes.iter().find(|scope| !knows(scope)) {
        return Err(Error::invalid(format!(
            "\"{}\" is no scope of this server. It has agents:read, agents:run, tasks:own, an agent's own `scope`, and \
             agents:<id>:read, :run or :serve for each of its agents",
            excerpt(unknown, 100)
        )));
    }
    read::filled(scopes)
}

fn expiry(raw: &Raw, now: Instant) -> Result<Instant> {
    match Instant::parse(&read::string(raw)?) {
        Some(at) if at > now => Ok(at),
        Some(_) => Err(Error::invalid("must be in the future")),
        None => Err(Error::invalid(
            "must be an RFC 3339 time, such as 2030-01-01T00:00:00Z",
        )),
    }
}

/// It has neither the key nor its hash.
pub fn encode(key: MadeKey) -> Out<'static> {
    object! {
        "id": key.id,
        "name": key.name,
        "org": key.org,
        "owner": key.owner,
        "scopes": Out::list(key.scopes),
        "created_at": key.created_at.to_rfc3339(),
        "expires_at": key.expires_at.map(Instant::to_rfc3339),
        "rotated_at": Out::from(key.rotated_at.to_rfc3339()).when(key.rotated_at > Instant::EPOCH),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn decode(fields: &str) -> Result<Order> {
        let now = Instant::parse("2030-01-01T00:00:00Z").unwrap();
        Order::decode(format!("{{{fields}}}").as_bytes(), now, &|_| true)
    }

    #[test]
    fn no_spelling_of_the_scopes_can_operate() {
        for scopes in [
            r#"["edge:operate"]"#,
            r#""purchase,edge:operate""#,
            r#"["purchase edge:operate"]"#,
            r#"["purchase,edge:operate"]"#,
            r#"["purchase\tedge:operate\n"]"#,
            r#"["edge\u003aoperate"]"#,
        ] {
            let error = decode(&format!(r#""org":"acme","scopes":{scopes}"#)).unwrap_err();
            assert!(
                error.to_string().starts_with("scopes: must not have"),
                "{scopes}"
            );
        }
    }

    #[test]
    fn stray_spaces_and_commas_are_no_part_of_a_name() {
        let order = decode(r#""org":" acme\n","scopes":["agents:read, agents:run"]"#).unwrap();
        assert_eq!(order.org, "acme");
        assert_eq!(order.scopes, ["agents:read", "agents:run"]);
    }

    #[test]
    fn a_refusal_names_its_field() {
        for (fields, name) in [
            (r#""scopes":["a"]"#, "org"),
            (r#""org":" ","scopes":["a"]"#, "org"),
            (r#""org":"a\u0000","scopes":["a"]"#, "org"),
            (r#""org":"a""#, "scopes"),
            (r#""org":"a","scopes":[" "]"#, "scopes"),
            (r#""org":"a","scopes":["a"],"expires":1"#, "expires"),
            (
                r#""org":"a","scopes":["a"],"expires_at":"soon""#,
                "expires_at",
            ),
            (
                r#""org":"a","scopes":["a"],"expires_at":"2029-12-31T23:59:59Z""#,
                "expires_at",
            ),
        ] {
            let error = decode(fields).unwrap_err();
            assert_eq!(error.kind.status(), 400);
            assert!(error.to_string().starts_with(name), "{fields}: {error}");
        }
        let order = decode(
            r#""org":"a","scopes":"b c","name":null,"expiresAt":"2030-01-02T00:00:00+01:00""#,
        );
        assert_eq!(order.unwrap().scopes, ["b", "c"]);
    }
}
