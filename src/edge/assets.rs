//! The console and the OpenAPI document. They are in the Worker, so that they need no binding.

use crate::config::VERSION;
use crate::error::{Kind, Result};
use crate::exchange::Exchange;
use crate::http::{JSON, Response};
use crate::json::object;
use crate::platform;

const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' data:; connect-src 'self'; \
                      base-uri 'none'; form-action 'none'; frame-ancestors 'none'";

/// Sends a browser to the console, and tells a program where to start.
pub fn home(exchange: &Exchange) -> Response {
    let response = if exchange
        .request
        .header("accept")
        .is_some_and(|accept| accept.contains("text/html"))
    {
        Response::empty(302).header("location", "/console")
    } else {
        Response::json(
            200,
            object! {
                "name": "a2a-edge",
                "version": VERSION,
                "card": "/.well-known/agent-card.json",
                "openapi": "/openapi.json",
                "console": "/console",
            },
        )
    };
    response.header("vary", "Accept")
}

pub fn serve(exchange: &Exchange, name: &str) -> Result<Response> {
    let found = match name {
        "openapi.json" => Some(include_str!("../openapi.json").to_owned()),
        _ => platform::console_file(name),
    };
    let text = found.ok_or_else(|| Kind::UnknownRoute.because("The console has no such file."))?;
    let content_type = match name.rsplit('.').next() {
        Some("html") => "text/html; charset=utf-8",
        Some("css") => "text/css; charset=utf-8",
        Some("js") => "text/javascript; charset=utf-8",
        Some("svg") => "image/svg+xml",
        _ => JSON,
    };
    let response = Response::new(200, content_type, text.as_str().into())
        .header("cache-control", "no-cache")
        .header("content-security-policy", POLICY)
        .header("x-content-type-options", "nosniff")
        .header("referrer-policy", "no-referrer");
    Ok(exchange.revalidated(response))
}
