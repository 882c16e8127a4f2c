//! The edge: every request enters here, goes to the dialect that owns its path or else to the
//! operator's or the site's own routes, and leaves with its CORS headers.

mod admin;
mod assets;
mod callback;
mod files;
mod jobs;
pub mod site;
mod token;

use crate::dialect::{self, Dialect};
use crate::exchange::Exchange;
use crate::http::{self, Response};
use crate::platform::Outgoing;
use admin::Admin;
use site::Site;
use std::borrow::Cow;
use std::rc::Rc;

const EXPOSED_HEADERS: &str = "ETag, Location, Retry-After, WWW-Authenticate, X-Task-Source, X-Task-Id, X-Should-Retry, X-Request-Id, Idempotent-Replayed, Content-Disposition, Content-Range";

/// A poll's method is known without a copy into the wasm: the entry reads a body only for a `POST`.
pub async fn serve(exchange: &Rc<Exchange>, is_get: bool) -> Outgoing {
    let method = if is_get {
        Cow::Borrowed("GET")
    } else if exchange.has_body_in_hand() {
        Cow::Borrowed("POST")
    } else {
        Cow::Owned(exchange.request.method())
    };
    let outgoing = match &*method {
        "OPTIONS" => preflight(exchange).into(),
        "HEAD" => dispatch(exchange, "GET").await,
        verb => dispatch(exchange, verb).await,
    };
    outgoing.map(|response| open_to_any_origin(response, exchange))
}

async fn dispatch(exchange: &Rc<Exchange>, verb: &str) -> Outgoing {
    let segments = http::segments(exchange.path());
    let path: Vec<&str> = segments.iter().map(AsRef::as_ref).collect();
    // The path is an agent's, which the dialects would otherwise claim.
    if let ["a2a", "agents", _, "jobs:take" | "jobs:leave"] = path.as_slice() {
        return Box::pin(dialect::serve_in::<Site>(exchange, verb, &path)).await;
    }
    match dialect::serve(exchange, verb, &path).await {
        Some(outgoing) => outgoing,
        None if Admin::owns(&path) => {
            Box::pin(dialect::serve_in::<Admin>(exchange, verb, &path)).await
        }
        None => Box::pin(dialect::serve_in::<Site>(exchange, verb, &path)).await,
    }
}

/// Tokens are never cookies, so any origin may call: a page can act only with a token that it holds.
fn open_to_any_origin(response: Response, exchange: &Exchange) -> Response {
    let response = response.header("access-control-allow-origin", "*");
    // The list is 4% of a poll, and only a page needs it. No cache reuses a private reply without asking.
    if response.is_private() && !exchange.request.has_header("origin") {
        return response;
    }
    response.header("access-control-expose-headers", EXPOSED_HEADERS)
}

fn preflight(exchange: &Exchange) -> Response {
    // `*` would not cover `Authorization`, so the names that were asked for are sent back.
    let allowed = match exchange.header("access-control-request-headers") {
        Some(asked) if asked.is_ascii() => asked,
        _ => "Authorization, Content-Type".into(),
    };
    Response::empty(204)
        .header(
            "access-control-allow-methods",
            "GET, POST, PATCH, DELETE, OPTIONS",
        )
        .header("access-control-allow-headers", allowed)
        .header("access-control-max-age", "86400")
}
