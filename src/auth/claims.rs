//! JSON Web Tokens. jwt-compact checks the algorithm and the signature; the claims are checked here.

use crate::error::{Error, Kind, Result};
use crate::json::read::{self, Object, Raw};
use crate::model::{Instant, Span};
use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use jwt_compact::alg::{Hs256, Hs256Key};
use jwt_compact::{Algorithm, AlgorithmExt, AlgorithmSignature, Header, UntrustedToken};

const LEEWAY: Span = Span::seconds(5);
/// The subject and the org are stored in each task's head.
pub const MAX_NAME_BYTES: usize = 1024;

pub fn invalid(reason: &str) -> Error {
    Kind::TokenInvalid.because(format!("The token is not valid: {reason}."))
}

pub struct Jwt<'a> {
    token: UntrustedToken<'a>,
    signed: &'a str,
    payload: Vec<u8>,
}

#[derive(Debug)]
pub struct Claims {
    pub sub: String,
    pub org: Option<String>,
    pub scopes: Vec<String>,
    pub audiences: Option<Vec<String>>,
    /// The fingerprint of the key that the token was made from.
    pub api_key: Option<String>,
    pub expires_at: Instant,
}

/// Where an issuer's tokens say what.
pub struct ClaimNames {
    pub org: String,
    pub scopes: Vec<String>,
    pub audience: String,
}

impl Default for ClaimNames {
    fn default() -> Self {
        Self {
            org: "org".into(),
            scopes: ["scope", "scp", "scopes"].map(String::from).into(),
            audience: "aud".into(),
        }
    }
}

impl<'a> Jwt<'a> {
    pub fn parse(text: &'a str) -> Result<Self> {
        let malformed = || invalid("it is neither a known API key nor a signed JWT");
        let (signed, _signature) = text.rsplit_once('.').ok_or_else(malformed)?;
        let (header, payload) = signed.split_once('.').ok_or_else(malformed)?;
        let header = URL_SAFE_NO_PAD.decode(header).map_err(|_| malformed())?;
        if read::body(&header).map_err(|_| malformed())?.has("crit") {
            return Err(invalid(
                "it names a critical extension, and none is supported",
            ));
        }
        Ok(Self {
            token: UntrustedToken::new(text).map_err(|_| malformed())?,
            signed,
            payload: URL_SAFE_NO_PAD.decode(payload).map_err(|_| malformed())?,
        })
    }

    /// Not yet verified: it only says whose keys to try.
    pub fn issuer(&self) -> Option<String> {
        read::string(claim(&read::body(&self.payload).ok()?, "iss")?).ok()
    }

    pub fn key_id(&self) -> Option<&str> {
        self.token.header().key_id.as_deref()
    }

    /// The key decides the algorithm. A token that names another is not signed by it.
    pub fn is_signed<A: Algorithm>(&self, algorithm: &A, key: &A::VerifyingKey) -> bool {
        // `validate` would also read the time claims, and call a `null` among them a bad signature.
        let bytes = self.token.signature_bytes();
        // `try_from_slice` panics on any other length.
        let fits = A::Signature::LENGTH.is_none_or(|length| length.get() == bytes.len());
        let verifies =
            |signature| algorithm.verify_signature(&signature, key, self.signed.as_bytes());
        self.token.algorithm() == algorithm.name()
            && fits
            && A::Signature::try_from_slice(bytes).is_ok_and(verifies)
    }

    /// Call this only once the signature has been checked.
    pub fn claims(&self, names: &ClaimNames, now: Instant) -> Result<Claims> {
        let (claims, not_before) =
            decode(&self.payload, names).map_err(|error| invalid(&format!("claim {error}")))?;
        if now >= claims.expires_at {
            return Err(
                Kind::TokenExpired.because("Your session has expired. Please sign in again.")
            );
        }
        if now + LEEWAY < not_before {
            return Err(invalid("its time has not come yet"));
        }
        Ok(claims)
    }
}

/// Unlike the fields of a request, claims match only by their exact names: a provider may let
/// users set others.
fn claim<'a>(claims: &Object<'a>, name: &str) -> Option<&'a Raw> {
    claims
        .members()
        .filter(|(key, value)| *key == name && value.get() != "null")
        .map(|(_, value)| value)
        .last()
}

fn decode(payload: &[u8], names: &ClaimNames) -> Result<(Claims, Instant)> {
    fn get<T>(claims: &Object<'_>, name: &str, decode: fn(&Raw) -> Result<T>) -> Result<Option<T>> {
        claim(claims, name)
            .map(|raw| decode(raw).map_err(|error| error.at(name)))
            .transpose()
    }
    let claims = read::body(payload)?;
    let mut scopes = Vec::new();
    for name in &names.scopes {
        scopes.extend(get(&claims, name, scope_list)?.unwrap_or_default());
    }
    let decoded = Claims {
        sub: get(&claims, "sub", name)?
            .flatten()
            .ok_or_else(|| read::missing("sub"))?,
        org: get(&claims, &names.org, name)?.flatten(),
        scopes,
        audiences: get(&claims, &names.audience, one_or_many)?,
        api_key: get(&claims, "a2a_edge_key", read::string)?,
        expires_at: get(&claims, "exp", instant)?.ok_or_else(|| read::missing("exp"))? + LEEWAY,
    };
    Ok((
        decoded,
        get(&claims, "nbf", instant)?.unwrap_or(Instant::EPOCH),
    ))
}

fn instant(raw: &Raw) -> Result<Instant> {
    let seconds: f64 =
        serde_json::from_str(raw.get()).map_err(|_| Error::invalid("must be a number"))?;
    Ok(Instant::EPOCH + Span::seconds(seconds as u64))
}

pub fn one_or_many(raw: &Raw) -> Result<Vec<String>> {
    if read::is_string(raw) {
        Ok(vec![read::string(raw)?])
    } else {
        read::list(raw, read::string)
    }
}

fn scope_list(raw: &Raw) -> Result<Vec<String>> {
    Ok(one_or_many(raw)?
        .iter()
        .flat_map(|spaced| spaced.split_ascii_whitespace())
        .map(String::from)
        .collect())
}

/// A string, a number, or a list of one string, as Keycloak gives an organization.
fn name(raw: &Raw) -> Result<Option<String>> {
    let mut names = if raw.get().bytes().all(|byte| byte.is_ascii_digit()) {
        vec![raw.get().to_owned()]
    } else {
        one_or_many(raw)?
    };
    if names.len() > 1 || names.iter().any(|name| name.len() > MAX_NAME_BYTES) {
        return Err(Error::invalid("must be one name of at most 1 KiB"));
    }
    Ok(names.pop().filter(|name| !name.is_empty()))
}

#[derive(serde::Serialize)]
pub struct Issued<'a> {
    pub sub: &'a str,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub org: Option<&'a str>,
    pub scope: String,
    pub aud: &'a str,
    pub a2a_edge_key: String,
    pub iat: u64,
    pub exp: u64,
}

impl Issued<'_> {
    pub fn sign(self, secret: &Hs256Key) -> Result<String> {
        Hs256
            .token(
                &Header::empty().with_token_type("JWT"),
                &jwt_compact::Claims::new(self),
                secret,
            )
            .map_err(Error::internal)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn scopes_come_from_any_of_three_claims_and_names_match_exactly() {
        let payload = br#"{"sub":"s","exp":1.5,"scope":"a b","scp":["c"],"scopes":"d","Org":"other","s_c_o_p_e":"e"}"#;
        let (claims, _) = decode(payload, &ClaimNames::default()).unwrap();
        assert_eq!(claims.scopes, ["a", "b", "c", "d"]);
        assert_eq!(
            (claims.org, claims.expires_at),
            (None, Instant::from_millis(1000) + LEEWAY)
        );
    }

    #[test]
    fn a_signature_of_the_wrong_length_is_refused() {
        use jwt_compact::alg::{Ed25519, VerifyingKey};
        let edwards = VerifyingKey::<Ed25519>::from_slice(&[9; 32]).unwrap();
        for length in 0..100 {
            let token = |header: &str| {
                [header.as_bytes(), b"{}", &vec![0; length]]
                    .map(|part| URL_SAFE_NO_PAD.encode(part))
                    .join(".")
            };
            assert!(
                !Jwt::parse(&token(r#"{"alg":"HS256"}"#))
                    .unwrap()
                    .is_signed(&Hs256, &Hs256Key::new([1; 32]))
            );
            assert!(
                !Jwt::parse(&token(r#"{"alg":"EdDSA"}"#))
                    .unwrap()
                    .is_signed(&Ed25519, &edwards)
            );
        }
    }

    #[test]
    fn an_org_that_is_ambiguous_is_refused() {
        assert!(
            decode(
                br#"{"sub":"s","exp":1,"org":["a","b"]}"#,
                &ClaimNames::default()
            )
            .is_err()
        );
        assert_eq!(
            decode(
                br#"{"sub":"s","exp":1,"org":["a"]}"#,
                &ClaimNames::default()
            )
            .unwrap()
            .0
            .org
            .unwrap(),
            "a"
        );
    }
}
