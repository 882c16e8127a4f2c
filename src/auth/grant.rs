//! The token route's two request forms: `{"api_key"}`, and OAuth 2 client credentials.

use crate::error::{Error, Kind, Result, Step};
use crate::http::{self, Response};
use crate::json::read::Object;
use crate::json::{object, read};
use crate::model::Span;
use base64::Engine;

#[derive(Debug, PartialEq)]
pub struct Credentials {
    /// OAuth names the key's id as well.
    pub id: Option<String>,
    pub key: String,
    /// Some of the key's scopes. Empty means all of them.
    pub scopes: Vec<String>,
}

/// Goes by the body and not by `Content-Type`, since `curl -d` calls JSON a form.
pub fn is_oauth(body: &[u8], content_type: Option<&str>) -> bool {
    let looks_like_json = body
        .strip_prefix("\u{feff}".as_bytes())
        .unwrap_or(body)
        .trim_ascii_start()
        .starts_with(b"{");
    !looks_like_json && !content_type.is_some_and(|given| http::is_json(&http::media_type(given)))
}

pub fn decode(body: &[u8], is_form: bool, authorization: Option<&str>) -> Result<Credentials> {
    if !is_form {
        let fields = read::body(body)?;
        return from_fields(&fields, fields.has("grant_type"), authorization);
    }
    let form = http::query(String::from_utf8_lossy(body).trim())?;
    from_fields(&read::object(form.raw())?, true, authorization)
}

fn from_fields(
    fields: &Object<'_>,
    is_oauth: bool,
    authorization: Option<&str>,
) -> Result<Credentials> {
    let scopes = fields.get("scope", read::words)?.unwrap_or_default();
    if fields.has("api_key") || !is_oauth {
        return Ok(Credentials {
            id: None,
            key: fields.need_text("api_key")?.trim().to_owned(),
            scopes,
        });
    }
    fields.need("grant_type", |raw| {
        read::choice(raw, &[("client_credentials", ())])
    })?;
    if let Some(encoded) = authorization.and_then(|header| http::credentials(header, "Basic")) {
        let (id, key) = basic(encoded)
            .ok_or_else(|| Kind::TokenInvalid.because("The Basic credentials cannot be read."))?;
        return Ok(Credentials {
            id: Some(id),
            key,
            scopes,
        });
    }
    let (Some(id), Some(key)) = (fields.text("client_id")?, fields.text("client_secret")?) else {
        return Err(Kind::TokenInvalid.because("Send the key's id and the key, as client_id and client_secret or as Basic credentials."));
    };
    Ok(Credentials {
        id: Some(id),
        key,
        scopes,
    })
}

/// RFC 6749, section 2.3.1, has clients percent-encode both halves first.
fn basic(encoded: &str) -> Option<(String, String)> {
    let pair = String::from_utf8(
        base64::engine::general_purpose::STANDARD
            .decode(encoded)
            .ok()?,
    )
    .ok()?;
    let (id, key) = pair.split_once(':')?;
    let unescape = |text| {
        percent_encoding::percent_decode_str(text)
            .decode_utf8_lossy()
            .into_owned()
    };
    Some((unescape(id), unescape(key)))
}

pub fn granted(token: &str, lifetime: Span) -> Response {
    Response::json(
        200,
        object! { "access_token": token, "token_type": "bearer", "expires_in": lifetime.as_seconds_rounded_up() },
    )
    .header("cache-control", "no-store")
}

/// An error in the words of RFC 6749, section 5.2, where it has any.
pub fn oauth_error(error: &Error, request_id: &str) -> Option<Response> {
    let (status, code) = match error.kind {
        Kind::TokenInvalid | Kind::TokenExpired => (401, "invalid_client"),
        Kind::ScopeRequired => (400, "invalid_scope"),
        Kind::Invalid if error.path == [Step::Key("grant_type".into())] => {
            (400, "unsupported_grant_type")
        }
        Kind::Invalid | Kind::MissingField => (400, "invalid_request"),
        _ => return None,
    };
    let response = Response::json(
        status,
        object! { "error": code, "error_description": error.to_string(), "request_id": request_id },
    );
    Some(if status == 401 {
        response.header("www-authenticate", r#"Basic realm="a2a-edge""#)
    } else {
        response
    })
}
