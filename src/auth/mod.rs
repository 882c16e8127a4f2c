//! Who is calling, and what they may do.

mod api_keys;
pub mod claims;
pub mod grant;
mod jwks;
mod provider;
mod scopes;

pub use scopes::{OPERATE, Scopes};

use crate::error::{Error, Kind, Result};
use crate::http;
use crate::json::read;
use crate::model::time::{HOUR, MINUTE};
use crate::model::{Caller, CallerKey, Instant, Span};
use crate::platform::{Bindings, Env};
use api_keys::ApiKey;
use claims::{Claims, Jwt};
use grant::Credentials;
use hashlink::LruCache;
use jwt_compact::alg::{Hs256, Hs256Key};
use provider::Provider;
use std::cell::RefCell;
use std::rc::Rc;

pub const TOKEN_LIFETIME: Span = HOUR;
const MAX_TOKEN_BYTES: usize = 8 * 1024;
const MIN_SECRET_BYTES: usize = 32;
/// All tokens signed with `JWT_SECRET` share this realm. No provider's name can be empty.
const LOCAL_REALM: &str = "";
/// With tokens at their largest, this is 8 MiB.
const REMEMBERED_TOKENS: usize = 1024;
/// A provider can withdraw a key at any time, so its tokens are checked again this often.
const PROVIDER_MEMORY: Span = MINUTE;

#[derive(Debug)]
pub struct Principal {
    pub caller: Caller,
    /// [`Caller::key`], which every poll would otherwise hash anew.
    pub key: CallerKey,
    pub scopes: Scopes,
}

pub struct Authority {
    secret: Hs256Key,
    previous_secret: Option<Hs256Key>,
    audience: String,
    api_keys: Vec<ApiKey>,
    providers: Vec<Provider>,
    /// The agents' `scope` settings.
    own_scopes: Vec<String>,
    /// It goes when the settings do, so it never outlives a revoked key or a changed secret.
    verified: RefCell<LruCache<String, (Rc<Principal>, Instant)>>,
}

impl Authority {
    pub fn from_settings(env: &Env, own_scopes: Vec<String>) -> Result<Self> {
        let audience = env.setting("AUDIENCE", |text| Ok(text.to_owned()))?;
        Ok(Self {
            secret: secret(env, "JWT_SECRET")?.ok_or_else(|| read::missing("JWT_SECRET"))?,
            previous_secret: secret(env, "JWT_SECRET_PREVIOUS")?,
            audience: audience.unwrap_or_else(|| "a2a-edge".into()),
            api_keys: env
                .structured("API_KEYS", ApiKey::list_from_settings)?
                .unwrap_or_default(),
            providers: env
                .structured("ISSUERS", Provider::list_from_settings)?
                .unwrap_or_default(),
            own_scopes,
            verified: RefCell::new(LruCache::new(REMEMBERED_TOKENS)),
        })
    }

    /// The outside providers whose tokens are accepted.
    pub fn issuers(&self) -> Vec<&str> {
        let providers = self.providers.iter();
        providers.map(|provider| provider.issuer.as_str()).collect()
    }

    pub async fn authenticate(
        &self,
        authorization: Option<&str>,
        now: Instant,
    ) -> Result<Rc<Principal>> {
        let token = bearer(authorization)?;
        if let Some((principal, until)) = self.verified.borrow_mut().get(token)
            && now < *until
        {
            return Ok(principal.clone());
        }
        let (principal, until) = Box::pin(self.verify(token, now)).await?;
        let principal = Rc::new(principal);
        self.verified
            .borrow_mut()
            .insert(token.to_owned(), (principal.clone(), until));
        Ok(principal)
    }

    /// The principal, and until when it need not be verified again.
    async fn verify(&self, token: &str, now: Instant) -> Result<(Principal, Instant)> {
        if let Some(key) = api_keys::find(&self.api_keys, token, None) {
            let caller = Caller::new(LOCAL_REALM, key.org.clone(), key.id.clone());
            return Ok((
                self.principal(caller, key.scopes().to_vec()),
                Instant::NEVER,
            ));
        }
        let jwt = Jwt::parse(token)?;
        let issuer = jwt.issuer();
        let Some(provider) = self
            .providers
            .iter()
            .find(|provider| issuer.as_ref() == Some(&provider.issuer))
        else {
            let claims = self.verify_local(&jwt, now)?;
            let caller = Caller::new(LOCAL_REALM, claims.org, claims.sub);
            return Ok((self.principal(caller, claims.scopes), claims.expires_at));
        };
        let mut claims = provider.verify(&jwt, now).await?;
        // Whoever can edit a provider's clients or roles must not thereby reach every owner's tasks.
        claims.scopes.retain(|scope| scope != OPERATE);
        let realm = if provider.shares_local_orgs && claims.org.is_some() {
            LOCAL_REALM
        } else {
            &provider.issuer
        };
        let until = claims.expires_at.min(now + PROVIDER_MEMORY);
        let caller = Caller::new(realm, claims.org, claims.sub);
        Ok((self.principal(caller, claims.scopes), until))
    }

    fn principal(&self, caller: Caller, scopes: Vec<String>) -> Principal {
        Principal {
            key: caller.key(),
            caller,
            scopes: Scopes::new(scopes, &self.own_scopes),
        }
    }

    fn verify_local(&self, jwt: &Jwt<'_>, now: Instant) -> Result<Claims> {
        if ![&self.secret]
            .into_iter()
            .chain(&self.previous_secret)
            .any(|secret| jwt.is_signed(&Hs256, secret))
        {
            return Err(claims::invalid(
                "it is signed neither with this server's secret nor by a known issuer",
            ));
        }
        let mut claims = jwt.claims("org", now)?;
        if claims
            .audiences
            .as_ref()
            .is_some_and(|audiences| !audiences.contains(&self.audience))
        {
            return Err(claims::invalid("it is meant for another audience"));
        }
        if let Some(fingerprint) = &claims.api_key {
            let key = self
                .api_keys
                .iter()
                .find(|key| key.fingerprint() == *fingerprint)
                .ok_or_else(|| claims::invalid("its API key was revoked"))?;
            claims.scopes.retain(|scope| key.scopes().contains(scope));
        } else if claims.org.is_none()
            && self
                .api_keys
                .iter()
                .any(|key| key.org.is_none() && key.id == claims.sub)
        {
            // With no org, a key's tasks are stored under its id, as this token's would be under its `sub`.
            return Err(claims::invalid(
                "it has no org, and its sub is the id of an API key",
            ));
        }
        Ok(claims)
    }

    /// Trades an API key for a token.
    pub fn issue(&self, credentials: &Credentials, now: Instant) -> Result<String> {
        let key = api_keys::find(&self.api_keys, &credentials.key, credentials.id.as_deref())
            .ok_or_else(|| Kind::TokenInvalid.because("The API key is not valid."))?;
        if !credentials
            .scopes
            .iter()
            .all(|scope| key.scopes().contains(scope))
        {
            return Err(Kind::ScopeRequired.because(format!(
                "This key has only these scopes: {}.",
                key.scopes().join(", ")
            )));
        }
        let scopes = if credentials.scopes.is_empty() {
            key.scopes()
        } else {
            &credentials.scopes
        };
        let issued = claims::Issued {
            sub: &key.id,
            org: key.org.as_deref(),
            scope: scopes.join(" "),
            aud: &self.audience,
            a2a_edge_key: key.fingerprint(),
            iat: now.as_seconds_rounded_down(),
            exp: (now + TOKEN_LIFETIME).as_seconds_rounded_down(),
        };
        issued.sign(&self.secret)
    }
}

/// It is not trimmed: other programs sign with exactly these bytes.
fn secret(env: &Env, name: &str) -> Result<Option<Hs256Key>> {
    match env.text(name) {
        None => Ok(None),
        Some(secret) if secret.is_empty() => Ok(None),
        Some(secret) if secret.len() < MIN_SECRET_BYTES => {
            Err(Error::invalid("must be at least 32 bytes").at(name))
        }
        Some(secret) => Ok(Some(Hs256Key::new(secret))),
    }
}

pub fn bearer(authorization: Option<&str>) -> Result<&str> {
    let token = authorization
        .and_then(|header| http::credentials(header, "Bearer"))
        .filter(|token| !token.is_empty());
    match token {
        None => Err(Kind::TokenMissing.because(
            "Send the header Authorization: Bearer <token>. An API key can be that token.",
        )),
        Some(token) if token.len() > MAX_TOKEN_BYTES => {
            Err(claims::invalid("it is longer than 8 KiB"))
        }
        Some(token) => Ok(token),
    }
}
