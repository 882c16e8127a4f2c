//! The API keys in the settings, which hold only their hashes.

use crate::error::{Error, Result};
use crate::json::read::{self, Raw};
use crate::model::Digest;
use sha2::{Digest as _, Sha256};
use std::collections::HashSet;
use subtle::ConstantTimeEq;

pub struct ApiKey {
    pub id: String,
    sha256: [u8; 32],
    pub org: Option<String>,
    scopes: Vec<String>,
}

fn hash(raw: &Raw) -> Result<[u8; 32]> {
    hex::FromHex::from_hex(read::string(raw)?)
        .map_err(|_| Error::invalid("must be 64 hexadecimal digits"))
}

impl ApiKey {
    pub fn list_from_settings(raw: &Raw) -> Result<Vec<Self>> {
        let keys = read::list(raw, Self::from_settings)?;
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

    fn from_settings(raw: &Raw) -> Result<Self> {
        let fields = read::object(raw)?;
        fields.allow_only(&["id", "sha256", "org", "scopes"])?;
        Ok(Self {
            id: fields.need_text("id")?,
            sha256: fields.need("sha256", hash)?,
            org: fields.text("org")?,
            scopes: fields.need("scopes", read::words)?,
        })
    }

    pub fn scopes(&self) -> &[String] {
        &self.scopes
    }

    /// Each token carries this, so replacing a key or moving it to another org revokes them too.
    pub fn fingerprint(&self) -> String {
        Digest::of(
            "api key",
            &[
                self.id.as_bytes(),
                &self.sha256,
                self.org.as_deref().unwrap_or("").as_bytes(),
            ],
        )
        .to_string()
    }
}

pub fn find<'a>(keys: &'a [ApiKey], text: &str) -> Option<&'a ApiKey> {
    let hash = Sha256::digest(text);
    keys.iter().find(|key| bool::from(key.sha256.ct_eq(&hash)))
}
