//! The token route's request. Input: `BASIC-CREDENTIALS BODY`, where the first may be empty.

#![no_main]

use a2a_edge_fuzz::wire::token::{self, Credentials};
use a2a_edge_fuzz::{check, word};

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let (basic, body) = word(input);
    let authorization = (!basic.is_empty()).then(|| format!("Basic {basic}"));
    for content_type in [None, Some("application/json")] {
        match token::decode(
            body,
            token::is_oauth(body, content_type),
            authorization.as_deref(),
        ) {
            Ok(Credentials {
                id: Some(id), key, ..
            }) if !id.is_empty() && !key.is_empty() => {
                let form = form_urlencoded::Serializer::new(String::new())
                    .extend_pairs([
                        ("grant_type", "client_credentials"),
                        ("client_id", &id),
                        ("client_secret", &key),
                    ])
                    .finish();
                let same = Credentials {
                    id: Some(id),
                    key,
                    scopes: Vec::new(),
                };
                assert_eq!(token::decode(form.as_bytes(), true, None), Ok(same));
            }
            Ok(Credentials { id: None, key, .. }) => assert_eq!(key, key.trim()),
            Ok(_) => assert!(
                authorization.is_some(),
                "only Basic credentials can have an empty half"
            ),
            Err(error) => check::refusal(&error),
        }
    }
});
