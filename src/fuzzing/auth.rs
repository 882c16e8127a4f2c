//! A token's claims, and the token route's request. Keys and signatures are a library's work.

use super::{check, word};
use crate::auth::claims::{ClaimNames, Claims, Jwt};
use crate::auth::grant::{self, Credentials};
use crate::model::{Caller, Instant};
use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use serde_json::Value;

const NOW: Instant = Instant::from_millis(1_000_000);

/// Input: `HEADER CLAIMS`, which is made into a token. It is also tried as one.
pub fn claims(input: &[u8]) {
    if let Err(error) = Jwt::parse(&String::from_utf8_lossy(input)) {
        assert_eq!(error.kind.status(), 401);
    }

    let (header, payload) = word(input);
    let token = [header.as_bytes(), payload, b"signature"]
        .map(|part| URL_SAFE_NO_PAD.encode(part))
        .join(".");
    let Ok(jwt) = Jwt::parse(&token) else {
        return;
    };
    if let Ok(header) = serde_json::from_str::<Value>(header) {
        assert!(header["crit"].is_null());
    }
    let claims = match jwt.claims(&ClaimNames::default(), NOW) {
        Ok(claims) => claims,
        Err(error) => {
            assert_eq!(error.kind.status(), 401);
            return check::refusal(&error);
        }
    };
    assert!(claims.expires_at > NOW);
    for name in claims.org.iter().chain([&claims.sub]) {
        assert!((1..=1024).contains(&name.len()));
    }
    for scope in &claims.scopes {
        assert!(!scope.is_empty() && !scope.contains(' '), "{scope:?}");
    }
    if let Ok(plain) = serde_json::from_slice::<Value>(payload) {
        second_parser_agrees(&plain, &jwt, &claims);
    }
    check::survives_storage(&Caller::new("", claims.org, claims.sub));
}

fn second_parser_agrees(plain: &Value, jwt: &Jwt<'_>, claims: &Claims) {
    if let Some(subject) = plain["sub"].as_str() {
        assert_eq!(claims.sub, subject);
    }
    if let Some(issuer) = plain["iss"].as_str() {
        assert_eq!(jwt.issuer().as_deref(), Some(issuer));
    }
    if let Some(expiry) = plain["exp"].as_f64() {
        let most_leeway = 10.0;
        assert!(expiry + most_leeway > NOW.as_seconds_rounded_down() as f64);
    }
}

/// Input: `BASIC-CREDENTIALS BODY`, where the first may be empty.
pub fn credentials(input: &[u8]) {
    let (basic, body) = word(input);
    let mut authorization = None;
    if !basic.is_empty() {
        authorization = Some(format!("Basic {basic}"));
    }
    for content_type in [None, Some("application/json")] {
        let is_form = grant::is_oauth(body, content_type);
        match grant::decode(body, is_form, authorization.as_deref()) {
            Ok(Credentials { id: None, key, .. }) => assert_eq!(key, key.trim()),
            Ok(Credentials {
                id: Some(id), key, ..
            }) => {
                if id.is_empty() || key.is_empty() {
                    assert!(authorization.is_some(), "only Basic has empty halves");
                } else {
                    reads_back_from_a_form(id, key);
                }
            }
            Err(error) => check::refusal(&error),
        }
    }
}

fn reads_back_from_a_form(id: String, key: String) {
    let form = form_urlencoded::Serializer::new(String::new())
        .append_pair("grant_type", "client_credentials")
        .append_pair("client_id", &id)
        .append_pair("client_secret", &key)
        .finish();
    let expected = Credentials {
        id: Some(id),
        key,
        scopes: Vec::new(),
    };
    assert_eq!(grant::decode(form.as_bytes(), true, None), Ok(expected));
}
