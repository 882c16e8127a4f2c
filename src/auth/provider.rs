//! An outside identity provider, and when to fetch its keys.

use super::claims::{self, ClaimNames, Claims, Jwt};
use super::jwks::{self, Key};
use crate::error::{Error, Kind, Result};
use crate::json::object;
use crate::json::read::{self, Raw};
use crate::model::time::MINUTE;
use crate::model::{Instant, Span};
use crate::platform::{self, Fetcher, Url};
use std::cell::{Cell, RefCell};
use std::collections::HashSet;

const KEYS_LIFETIME: Span = Span::minutes(10);
/// Anyone can send a token with an unknown `kid`, so this bounds what they can make us fetch.
const LEAST_INTERVAL: Span = Span::seconds(5);
/// While the provider is down, its known keys are held up by a timeout only this often.
const STALE_INTERVAL: Span = MINUTE;
const TIMEOUT: Span = Span::seconds(4);
const MAX_JWKS_BYTES: usize = 512 * 1024;

pub struct Provider {
    pub issuer: String,
    pub shares_local_orgs: bool,
    jwks_url: String,
    audiences: Vec<String>,
    claim_names: ClaimNames,
    pub scope_prefix: Option<String>,
    keys: RefCell<Vec<Key>>,
    fetched_at: Cell<Instant>,
    tried_at: Cell<Instant>,
    /// Whether the latest try has come to an end, and a good one.
    succeeded: Cell<Option<bool>>,
}

const SETTINGS: &[&str] = &[
    "issuer",
    "jwks_url",
    "audience",
    "org_claim",
    "scope_claim",
    "scope_prefix",
    "audience_claim",
    "shares_local_orgs",
];

fn keys_url(raw: &Raw) -> Result<String> {
    let text = read::string(raw)?;
    match Url::parse(&text) {
        Some(url) if url.is_https() || url.is_loopback() => Ok(text),
        _ => Err(Error::invalid("must be an https URL")),
    }
}

fn names(raw: &Raw) -> Result<Vec<String>> {
    let names = claims::one_or_many(raw)?;
    if names.is_empty() || names.iter().any(String::is_empty) {
        return Err(Error::invalid("must not be empty"));
    }
    Ok(names)
}

impl Provider {
    pub fn list_from_settings(raw: &Raw) -> Result<Vec<Self>> {
        let listed = read::list(raw, Self::from_settings)?;
        let mut issuers = HashSet::new();
        if let Some(place) = listed.iter().position(|each| !issuers.insert(&each.issuer)) {
            let twice =
                Error::invalid("is listed twice; one entry can have a list as its audience");
            return Err(twice.at("issuer").at_index(place));
        }
        Ok(listed)
    }

    fn from_settings(raw: &Raw) -> Result<Self> {
        let fields = read::object(raw)?;
        fields.allow_only(SETTINGS)?;
        let usual = ClaimNames::default();
        Ok(Self {
            issuer: fields.need_text("issuer")?,
            jwks_url: fields.need("jwks_url", keys_url)?,
            audiences: fields.need("audience", names)?,
            claim_names: ClaimNames {
                org: fields.text("org_claim")?.unwrap_or(usual.org),
                scopes: fields.get("scope_claim", names)?.unwrap_or(usual.scopes),
                audience: fields.text("audience_claim")?.unwrap_or(usual.audience),
            },
            scope_prefix: fields.text("scope_prefix")?,
            shares_local_orgs: fields.flag("shares_local_orgs")?,
            keys: RefCell::default(),
            fetched_at: Cell::new(Instant::EPOCH),
            tried_at: Cell::new(Instant::EPOCH),
            succeeded: Cell::new(None),
        })
    }

    pub async fn verify(&self, jwt: &Jwt<'_>, now: Instant) -> Result<Claims> {
        if !self.check_signature(jwt, now).await {
            let knows_key = self
                .keys
                .borrow()
                .iter()
                .any(|key| key.may_have_signed(jwt));
            if !knows_key && self.succeeded.get() != Some(true) {
                return Err(Kind::Unavailable
                    .because(format!("the keys of {} could not be fetched", self.issuer)));
            }
            return Err(claims::invalid(
                "it is not signed by a current, strong key of its issuer",
            ));
        }
        let mut claims = jwt.claims(&self.claim_names, now)?;
        if !claims
            .audiences
            .iter()
            .flatten()
            .any(|audience| self.audiences.contains(audience))
        {
            return Err(claims::invalid("it is not meant for this audience"));
        }
        if let Some(prefix) = &self.scope_prefix {
            // A scope without it was granted for another API.
            let own = claims
                .scopes
                .iter()
                .filter_map(|scope| scope.strip_prefix(prefix));
            claims.scopes = own.map(String::from).collect();
        }
        Ok(claims)
    }

    async fn check_signature(&self, jwt: &Jwt<'_>, now: Instant) -> bool {
        if !self.has_signed(jwt) {
            // The key may be new, also under an id that is not.
            self.refresh_at_most_every(LEAST_INTERVAL, now).await;
        } else if now > self.fetched_at.get() + KEYS_LIFETIME {
            // The key may have been withdrawn.
            self.refresh_at_most_every(STALE_INTERVAL, now).await;
        } else {
            return true;
        }
        self.has_signed(jwt)
    }

    fn has_signed(&self, jwt: &Jwt<'_>) -> bool {
        self.keys
            .borrow()
            .iter()
            .any(|key| key.may_have_signed(jwt) && key.has_signed(jwt))
    }

    /// On a failure the keys that are known stay in use.
    async fn refresh_at_most_every(&self, interval: Span, now: Instant) {
        if now < self.tried_at.get() + interval {
            // Another request may be fetching. It runs in its own context, so it cannot wake this one.
            while self.succeeded.get().is_none() && platform::now() < self.tried_at.get() + TIMEOUT
            {
                platform::sleep(Span::millis(10)).await;
            }
            return;
        }
        self.tried_at.set(now);
        self.succeeded.set(None);
        let fetched = platform::within(TIMEOUT, self.fetch())
            .await
            .unwrap_or(Err("no reply in time".into()));
        self.succeeded.set(Some(fetched.is_ok()));
        match fetched {
            Ok(keys) => {
                self.keys.replace(keys);
                self.fetched_at.set(now);
            }
            Err(cause) => platform::log(
                object! { "event": "keys_unavailable", "issuer": &self.issuer, "cause": cause },
            ),
        }
    }

    async fn fetch(&self) -> Result<Vec<Key>, String> {
        let mut response = Fetcher::internet()
            .send(&self.jwks_url, &[("accept", "application/json")], None)
            .await
            .map_err(|fault| fault.cause)?;
        if response.status() != 200 {
            return Err(format!("HTTP {}", response.status()));
        }
        let body = response
            .body()
            .up_to(MAX_JWKS_BYTES)
            .await
            .map_err(|fault| fault.cause)?
            .ok_or("the key set is too large")?;
        jwks::decode(&body).map_err(|error| error.to_string())
    }
}
