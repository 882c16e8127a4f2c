//! API keys. Only their hashes are in the settings.

use crate::error::{Error, Result};
use crate::json::read::{self, Raw};
use crate::model::Digest;
use crate::wire::token::Credentials;
use sha2::{Digest as _, Sha256};
use std::collections::HashSet;
use subtle::ConstantTimeEq;

pub struct ApiKey {
    pub id: String,
    sha256: [u8; 32],
    pub org: Option<String>,
    pub scopes: Vec<String>,
}

impl ApiKey {
    pub fn list_from_settings(raw: &Raw) -> Result<Vec<Self>> {
        let mut ids = HashSet::new();
        read::list(raw, |raw| {
            let key = Self::from_settings(raw)?;
            if !ids.insert(key.id.clone()) {
                return Err(
                    Error::invalid("is the id of another key too; each needs its own").at("id"),
                );
            }
            Ok(key)
        })
    }

    fn from_settings(raw: &Raw) -> Result<Self> {
        let key = read::object(raw)?;
        key.allow_only(&["id", "sha256", "org", "scopes"])?;
        let hash = |raw| {
            hex::FromHex::from_hex(read::string(raw)?)
                .map_err(|_| Error::invalid("must be 64 hexadecimal digits"))
        };
        Ok(Self {
            id: key.need_text("id")?,
            sha256: key.need("sha256", hash)?,
            org: key.text("org")?,
            scopes: key.need("scopes", read::words)?,
        })
    }

    /// Each token carries this, so replacing a key or moving it to another org revokes them too.
    pub fn fingerprint(&self) -> String {
        Digest::of(
            "api key",
            &[
                self.id.as_bytes(),
                &self.sha256,
                self.org.as_deref().unwrap_or_default().as_bytes(),
            ],
        )
        .to_string()
    }
}

pub fn find<'a>(keys: &'a [ApiKey], credentials: &Credentials) -> Option<&'a ApiKey> {
    let hash = Sha256::digest(&credentials.key);
    keys.iter().find(|key| {
        bool::from(key.sha256.ct_eq(&hash))
            && credentials.id.as_ref().is_none_or(|id| *id == key.id)
    })
}
