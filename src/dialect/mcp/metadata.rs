//! Tells a host which identity providers give tokens for `/mcp` (RFC 9728).

use crate::error::{Kind, Result};
use crate::exchange::Exchange;
use crate::http::{self, Response};
use crate::json::{Out, object};

pub fn serve(exchange: &Exchange) -> Result<Response> {
    let settings = exchange.settings()?;
    let providers = settings.authority.providers();
    if providers.is_empty() {
        return Err(Kind::UnknownRoute.because(
            "This server has no ISSUERS to sign in with. Send an API key, as the header Authorization: Bearer <key>.",
        ));
    }
    let mut scopes = Vec::new();
    for provider in providers {
        for name in ["agents:read", "agents:run"] {
            let scope = [provider.scope_prefix.as_deref().unwrap_or(""), name].concat();
            if !scopes.contains(&scope) {
                scopes.push(scope);
            }
        }
    }
    let metadata = object! {
        "resource": format!("{}/mcp", exchange.base_url(&settings)),
        "resource_name": "a2a-edge",
        "authorization_servers": Out::list(providers.iter().map(|provider| &provider.issuer)),
        "scopes_supported": Out::list(scopes),
        "bearer_methods_supported": Out::list(["header"]),
    };
    Ok(Response::json(200, metadata).header("cache-control", "public, max-age=300"))
}

/// Adds the metadata's address to a refusal's `WWW-Authenticate`, if it has one.
pub fn name_in_challenge(exchange: &Exchange, mut response: Response) -> Response {
    let Ok(settings) = exchange.settings() else {
        return response;
    };
    let base = exchange.base_url(&settings);
    // The base may come from the `Host` header.
    let is_quotable = http::is_printable(base) && !base.contains(['"', '\\']);
    if settings.authority.providers().is_empty() || !is_quotable {
        return response;
    }
    for (name, challenge) in &mut response.headers {
        if *name == "www-authenticate" {
            *challenge.to_mut() += &format!(
                r#", resource_metadata="{base}/.well-known/oauth-protected-resource/mcp""#
            );
        }
    }
    response
}
