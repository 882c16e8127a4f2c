//! Where a caller wants a task's changes posted.

use super::is_default;
use crate::error::{Error, Result};
use base64::Engine;
use base64::engine::{DecodePaddingMode, GeneralPurpose, GeneralPurposeConfig};
use serde::{Deserialize, Serialize};

/// How Standard Webhooks marks a shared secret, and a private key. Only the first can sign here.
const SECRET_PREFIX: &str = "whsec_";
const PRIVATE_KEY_PREFIX: &str = "whsk_";
const SECRET_ENCODING: GeneralPurpose = GeneralPurpose::new(
    &base64::alphabet::STANDARD,
    GeneralPurposeConfig::new()
        .with_decode_padding_mode(DecodePaddingMode::Indifferent)
        .with_decode_allow_trailing_bits(true),
);

/// A version of A2A.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Protocol {
    #[serde(rename = "1.0")]
    V1,
    #[serde(rename = "0.3")]
    V03,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Webhook {
    /// Empty until the task records it, where the caller gave none.
    pub id: String,
    pub url: String,
    /// The version that it was registered in, which is what its receiver understands.
    pub protocol: Protocol,
    /// It came with a REST send, and gets the REST task at the end of each turn.
    #[serde(default, skip_serializing_if = "is_default")]
    pub is_rest: bool,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub token: Option<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub schemes: Vec<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub credentials: Option<String>,
}

impl Webhook {
    /// With no id it is the task's default webhook, which has the task's.
    pub fn default_id(&mut self, task: super::TaskId) {
        if self.id.is_empty() {
            self.id = task.to_string();
        }
    }

    /// `None` for a token that may be sent. One with a Standard Webhooks secret anywhere in it never is:
    /// it signs, or it is an error.
    pub fn signing_key(&self) -> Result<Option<Vec<u8>>> {
        let Some(token) = &self.token else {
            return Ok(None);
        };
        if let Some(encoded) = token.strip_prefix(SECRET_PREFIX)
            && let Ok(key) = SECRET_ENCODING.decode(encoded)
            && !key.is_empty()
        {
            return Ok(Some(key));
        }
        let token = token.to_ascii_lowercase();
        if !token.contains(SECRET_PREFIX) && !token.contains(PRIVATE_KEY_PREFIX) {
            return Ok(None);
        }
        Err(Error::invalid(
            "starts with whsec_ if it is a signing secret, and then has only base64; leave out any \"v1,\" or white space",
        )
        .at("token"))
    }

    pub fn without_secrets(&self) -> Self {
        Self {
            token: None,
            credentials: None,
            ..self.clone()
        }
    }
}
