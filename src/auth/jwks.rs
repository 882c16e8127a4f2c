//! A provider's public keys. Each key allows exactly one algorithm.

use super::claims::Jwt;
use crate::error::Result;
use crate::json::read::{self, Raw};
use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use jwt_compact::Algorithm;
use jwt_compact::alg::{Ed25519, Es256, Rsa, RsaPublicKey, StrongKey};
use jwt_compact::jwk::JsonWebKey;
use std::borrow::Cow;

pub struct Key {
    id: Option<String>,
    material: Material,
}

enum Material {
    Rsa(RsaPublicKey),
    P256(<Es256 as Algorithm>::VerifyingKey),
    Ed25519(<Ed25519 as Algorithm>::VerifyingKey),
}

impl Key {
    /// A token with no `kid` may be signed by any of the keys.
    pub fn may_have_signed(&self, jwt: &Jwt<'_>) -> bool {
        jwt.key_id().is_none_or(|id| self.id.as_deref() == Some(id))
    }

    pub fn has_signed(&self, jwt: &Jwt<'_>) -> bool {
        match &self.material {
            Material::Rsa(key) => jwt.is_signed(&Rsa::rs256(), key),
            Material::P256(key) => jwt.is_signed(&Es256, key),
            Material::Ed25519(key) => {
                jwt.is_signed(&Ed25519, key) || jwt.is_signed(&Ed25519::with_specific_name(), key)
            }
        }
    }
}

/// Keys that are weak, for encryption or of another kind are passed over: sets often hold some.
pub fn decode(body: &[u8]) -> Result<Vec<Key>> {
    Ok(read::body(body)?
        .need("keys", |raw| read::list(raw, |raw| Ok(key(raw))))?
        .into_iter()
        .flatten()
        .collect())
}

fn key(raw: &Raw) -> Option<Key> {
    let fields = read::object(raw).ok()?;
    let text = |name| fields.text(name).ok().flatten();
    if text("use").is_some_and(|purpose| purpose != "sig") {
        return None;
    }
    // `JsonWebKey` can deserialize itself, but that adds 26 KB of code.
    let bytes = |name| {
        URL_SAFE_NO_PAD
            .decode(text(name)?.trim_end_matches('='))
            .ok()
            .map(Cow::Owned)
    };
    let curve = || text("crv").map(Cow::Owned);
    let material = match (text("kty")?.as_str(), text("alg").as_deref()) {
        ("RSA", None | Some("RS256")) => {
            let jwk = JsonWebKey::Rsa {
                modulus: bytes("n")?,
                public_exponent: bytes("e")?,
                private_parts: None,
            };
            // `StrongKey` insists on 2,048 bits.
            Material::Rsa(
                StrongKey::try_from(RsaPublicKey::try_from(&jwk).ok()?)
                    .ok()?
                    .into_inner(),
            )
        }
        ("EC", None | Some("ES256")) => {
            let jwk = JsonWebKey::EllipticCurve {
                curve: curve()?,
                x: bytes("x")?,
                y: bytes("y")?,
                secret: None,
            };
            Material::P256((&jwk).try_into().ok()?)
        }
        ("OKP", None | Some("EdDSA" | "Ed25519")) => Material::Ed25519(
            (&JsonWebKey::KeyPair {
                curve: curve()?,
                x: bytes("x")?,
                secret: None,
            })
                .try_into()
                .ok()?,
        ),
        _ => return None,
    };
    Some(Key {
        id: text("kid"),
        material,
    })
}
