//! The API keys in the settings, which hold only their hashes.

use crate::error::{Error, Result};
use crate::json::read::{self, Raw};
use crate::json::settings::{self, Words, setting_type};
use crate::model::Digest;
use serde::Deserialize;
use sha2::{Digest as _, Sha256};
use std::collections::HashSet;
use subtle::ConstantTimeEq;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ApiKey {
    #[serde(deserialize_with = "settings::need_text")]
    pub id: String,
    sha256: Hash,
    #[serde(default, deserialize_with = "settings::text")]
    pub org: Option<String>,
    scopes: Words,
}

setting_type!(Hash([u8; 32]) = hash);

fn hash(raw: &Raw) -> Result<[u8; 32]> {
    hex::FromHex::from_hex(read::string(raw)?)
        .map_err(|_| Error::invalid("must be 64 hexadecimal digits"))
}

impl ApiKey {
    pub fn list_from_settings(raw: &Raw) -> Result<Vec<Self>> {
        let keys: Vec<Self> = settings::decode(raw)?;
        let mut ids = HashSet::new();
        if let Some(place) = keys.iter().position(|key| !ids.insert(&key.id)) {
            return Err(
                Error::invalid("is the id of another key too; each needs its own")
                    .at("id")
                    .at_index(place),
            );
        }
        Ok(keys)
    }

    pub fn scopes(&self) -> &[String] {
        &self.scopes.0
    }

    /// Each token carries this, so replacing a key or moving it to another org revokes them too.
    pub fn fingerprint(&self) -> String {
        Digest::of(
            "api key",
            &[
                self.id.as_bytes(),
                &self.sha256.0,
                self.org.as_deref().unwrap_or("").as_bytes(),
            ],
        )
        .to_string()
    }
}

pub fn find<'a>(keys: &'a [ApiKey], text: &str) -> Option<&'a ApiKey> {
    let hash = Sha256::digest(text);
    keys.iter()
        .find(|key| bool::from(key.sha256.0.ct_eq(&hash)))
}
