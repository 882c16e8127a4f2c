//! An outside identity provider, and when to fetch its keys.

use super::claims::{self, Claims, Jwt};
use super::jwks::{self, Key};
use crate::error::{Error, Kind, Result};
use crate::json::object;
use crate::json::read::{self, Raw};
use crate::model::time::MINUTE;
use crate::model::{Instant, Span};
use crate::platform::{self, Fetcher, Url};
use std::cell::{Cell, RefCell};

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
    org_claim: String,
    keys: RefCell<Vec<Key>>,
    fetched_at: Cell<Instant>,
    tried_at: Cell<Instant>,
    /// Whether the latest try has come to an end, and a good one.
    succeeded: Cell<Option<bool>>,
}

fn audiences(raw: &Raw) -> Result<Vec<String>> {
    let usable =
        |names: &Vec<String>| !names.is_empty() && names.iter().all(|name| !name.is_empty());
    Some(claims::one_or_many(raw)?)
        .filter(usable)
        .ok_or_else(|| Error::invalid("must not be empty"))
}

impl Provider {
    pub fn list_from_settings(raw: &Raw) -> Result<Vec<Self>> {
        let mut issuers = std::collections::HashSet::new();
        read::list(raw, |raw| {
            let twice = || {
                Error::invalid("is listed twice; one entry can have a list as its audience")
                    .at("issuer")
            };
            Some(Self::from_settings(raw)?)
                .filter(|provider| issuers.insert(provider.issuer.clone()))
                .ok_or_else(twice)
        })
    }

    fn from_settings(raw: &Raw) -> Result<Self> {
        let settings = read::object(raw)?;
        settings.allow_only(&[
            "issuer",
            "jwks_url",
            "audience",
            "org_claim",
            "shares_local_orgs",
        ])?;
        let jwks_url = settings.need_text("jwks_url")?;
        if !Url::parse(&jwks_url).is_some_and(|url| {
            url.is_https() || ["localhost", "127.0.0.1", "[::1]"].contains(&url.host.as_str())
        }) {
            return Err(Error::invalid("must be an https URL").at("jwks_url"));
        }
        Ok(Self {
            issuer: settings.need_text("issuer")?,
            shares_local_orgs: settings.flag("shares_local_orgs")?,
            jwks_url,
            audiences: settings.need("audience", audiences)?,
            org_claim: settings.text("org_claim")?.unwrap_or("org".into()),
            keys: RefCell::default(),
            fetched_at: Cell::new(Instant::EPOCH),
            tried_at: Cell::new(Instant::EPOCH),
            succeeded: Cell::new(None),
        })
    }

    pub async fn verify(&self, jwt: &Jwt<'_>, now: Instant) -> Result<Claims> {
        // A token with no `kid` may be signed by any of the keys.
        let named = |key: &&Key| jwt.key_id().is_none_or(|id| key.id.as_deref() == Some(id));
        let is_signed = || {
            self.keys
                .borrow()
                .iter()
                .filter(named)
                .any(|key| key.has_signed(jwt))
        };
        let (mut signed, stale) = (is_signed(), now > self.fetched_at.get() + KEYS_LIFETIME);
        // A key may be new, also under an id that is not. One that is old may have been withdrawn.
        if !signed || stale {
            self.refresh_at_most_every(
                if signed {
                    STALE_INTERVAL
                } else {
                    LEAST_INTERVAL
                },
                now,
            )
            .await;
            signed = is_signed();
        }
        if !self.keys.borrow().iter().any(|key| named(&key)) && self.succeeded.get() != Some(true) {
            return Err(Kind::Unavailable
                .because(format!("the keys of {} could not be fetched", self.issuer)));
        }
        if !signed {
            return Err(claims::invalid(
                "it is not signed by a current, strong key of its issuer",
            ));
        }
        let claims = jwt.claims(&self.org_claim, now)?;
        if !claims
            .audiences
            .iter()
            .flatten()
            .any(|audience| self.audiences.contains(audience))
        {
            return Err(claims::invalid("it is not meant for this audience"));
        }
        Ok(claims)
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
        let response = Fetcher::internet()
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
