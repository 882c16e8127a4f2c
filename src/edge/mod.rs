//! The edge: every request enters here, and leaves with its CORS headers and, on a fault, a log line.

mod api;
mod assets;
mod callback;
mod cards;
pub mod copies;
mod exchange;
mod route;
mod service;
mod token;

use crate::config::Settings;
use crate::error::{Error, Kind, Result};
use crate::json::object;
use crate::platform::{self, Context, Env, Request};
use crate::wire::Dialect;
use crate::wire::http::Response;
use exchange::{Exchange, Outgoing};
use route::Route;
use wasm_bindgen::JsValue;

/// Tokens are never cookies, so any origin may call: a page can act only with a token that it holds.
const CORS: [(&str, &str); 2] = [
    ("access-control-allow-origin", "*"),
    (
        "access-control-expose-headers",
        "ETag, Location, Retry-After, WWW-Authenticate, X-Task-Source, X-Request-Id, Idempotent-Replayed",
    ),
];

pub async fn serve(request: Request, env: Env, context: Context) -> Result<JsValue> {
    let exchange = Exchange::new(request, env, context);
    let segments = route::segments(exchange.path());
    let segments: Vec<&str> = segments.iter().map(|segment| &**segment).collect();
    let mut dialect = route::dialect(&segments);
    let reply = dispatch(&exchange, &segments, &mut dialect).await;
    let mut reply = reply.unwrap_or_else(|error| refuse(&exchange, &dialect, error).into());
    reply.response.content_type =
        api::content_type(&exchange, &dialect, reply.response.content_type);
    reply
        .response
        .headers
        .extend(CORS.map(|(name, value)| (name, value.into())));
    match reply.stream {
        Some(body) => platform::respond_with(&reply.response, &body),
        None if reply.recurs => platform::respond_again(reply.response, &exchange.context),
        None => platform::respond(reply.response, &exchange.context),
    }
}

async fn dispatch(
    exchange: &Exchange,
    segments: &[&str],
    dialect: &mut Dialect,
) -> Result<Outgoing> {
    let method = exchange.request.method();
    let Some(route) = route::find(&method, segments) else {
        return unrouted(exchange, &method, segments, dialect).map(Outgoing::from);
    };
    let settings = || Settings::of(&exchange.env);
    let response = match route {
        Route::Api(api) => return api::serve(exchange, settings()?, api, dialect).await,
        Route::Home => assets::home(exchange),
        Route::Asset(name) => assets::serve(exchange, name)?,
        Route::Health => settings().map(|_| {
            Response::json(200, object! { "status": "ok" }).header("cache-control", "no-store")
        })?,
        Route::Token => Box::pin(token::serve(exchange, &*settings()?)).await?,
        Route::Agents => Box::pin(cards::list(exchange, &*settings()?)).await?,
        Route::Card { agent, edition } => {
            Box::pin(cards::serve(exchange, &*settings()?, agent, edition)).await?
        }
        Route::Callback { owner, task } => Box::pin(callback::serve(exchange, owner, task)).await?,
    };
    Ok(response.into())
}

fn unrouted(
    exchange: &Exchange,
    method: &str,
    segments: &[&str],
    dialect: &Dialect,
) -> Result<Response> {
    if method == "OPTIONS" {
        // `*` would not cover `Authorization`, so the names that were asked for are sent back.
        let asked = exchange
            .request
            .header("access-control-request-headers")
            .filter(|names| names.is_ascii());
        return Ok(Response::empty(204)
            .header("access-control-allow-methods", "GET, POST, DELETE, OPTIONS")
            .header(
                "access-control-allow-headers",
                asked.unwrap_or("Authorization, Content-Type".into()),
            )
            .header("access-control-max-age", "86400"));
    }
    let allowed = route::methods(segments).join(", ");
    if allowed.is_empty() {
        return Err(Kind::UnknownRoute.because(route::advice(segments)));
    }
    Ok(refuse(
        exchange,
        dialect,
        Kind::MethodNotAllowed.because(format!("This route takes {allowed}.")),
    )
    .header("allow", allowed))
}

/// A fault of our own is told in full to the log, and only in outline to the caller.
fn refuse(exchange: &Exchange, dialect: &Dialect, error: Error) -> Response {
    let request_id = exchange.request_id();
    dialect
        .error(&exchange.disclose(error), request_id)
        .header("x-request-id", request_id.to_owned())
        .header("cache-control", "no-store")
}
