//! Tokens. Input: `HEADER CLAIMS`, which is signed here so that the claims are reached. It is also tried as a token.

#![no_main]

use a2a_edge_fuzz::auth::claims::Jwt;
use a2a_edge_fuzz::model::{Caller, Span};
use a2a_edge_fuzz::{check, word};
use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use jwt_compact::alg::{Hs256, Hs256Key};
use jwt_compact::{Algorithm, AlgorithmSignature};
use serde_json::Value;

const NOW: Span = 1_000_000;

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let (key, other_key) = (Hs256Key::new([1; 32]), Hs256Key::new([2; 32]));
    match Jwt::parse(&String::from_utf8_lossy(input)) {
        Ok(unsigned) => assert!(!unsigned.is_signed(&Hs256, &other_key)),
        Err(error) => assert_eq!(error.kind.status(), 401),
    }

    let (header, payload) = word(input);
    let signed = format!(
        "{}.{}",
        URL_SAFE_NO_PAD.encode(header),
        URL_SAFE_NO_PAD.encode(payload)
    );
    let token = format!(
        "{signed}.{}",
        URL_SAFE_NO_PAD.encode(Hs256.sign(&key, signed.as_bytes()).as_bytes())
    );
    let Ok(jwt) = Jwt::parse(&token) else { return };
    assert!(!jwt.is_signed(&Hs256, &other_key));
    if let Ok(header) = serde_json::from_str::<Value>(header) {
        assert!(header.get("crit").is_none_or(Value::is_null));
        assert!(header["alg"] == "HS256" || !jwt.is_signed(&Hs256, &key));
    }
    let claims = match jwt.claims("org", NOW) {
        Ok(claims) => claims,
        Err(error) => {
            assert_eq!(error.kind.status(), 401);
            return check::refusal(&error);
        }
    };
    assert!(claims.expires_at > NOW && (1..=1024).contains(&claims.sub.len()));
    assert!(
        claims
            .org
            .as_ref()
            .is_none_or(|org| (1..=1024).contains(&org.len()))
    );
    assert!(
        claims
            .scopes
            .iter()
            .all(|scope| !scope.is_empty() && !scope.contains(' '))
    );
    // A second parser must not see another subject, issuer or expiry in the same claims.
    if let Ok(plain) = serde_json::from_slice::<Value>(payload) {
        assert!(plain["sub"].as_str().is_none_or(|sub| sub == claims.sub));
        assert!(
            plain["iss"]
                .as_str()
                .is_none_or(|iss| Some(iss) == jwt.issuer().as_deref())
        );
        assert!(
            plain["exp"]
                .as_f64()
                .is_none_or(|exp| (exp + 10.0) * 1000.0 > NOW as f64)
        );
    }
    check::survives_storage(&Caller::new("", claims.org, claims.sub));
});
