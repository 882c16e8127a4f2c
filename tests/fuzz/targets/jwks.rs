//! A provider's key set. Input: its JSON.

#![no_main]

use a2a_edge_fuzz::auth::claims::Jwt;
use a2a_edge_fuzz::auth::jwks;
use a2a_edge_fuzz::check;
use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;

libfuzzer_sys::fuzz_target!(|body: &[u8]| {
    let keys = match jwks::decode(body) {
        Ok(keys) => keys,
        Err(error) => return check::refusal(&error),
    };
    // Each signature has its algorithm's length, so that the key is put to use.
    for (algorithm, length) in [
        ("none", 0),
        ("HS256", 32),
        ("ES256", 64),
        ("EdDSA", 64),
        ("RS256", 256),
    ] {
        let header = format!(r#"{{"alg":"{algorithm}"}}"#);
        let token = [header.as_bytes(), b"{}", &vec![7; length]]
            .map(|part| URL_SAFE_NO_PAD.encode(part))
            .join(".");
        let jwt = Jwt::parse(&token).unwrap();
        assert!(!keys.iter().any(|key| key.has_signed(&jwt)), "{algorithm}");
    }
});
