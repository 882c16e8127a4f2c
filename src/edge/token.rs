//! `POST /v1/auth/token`: a token for an API key.

use super::exchange::Exchange;
use crate::auth::TOKEN_LIFETIME_SECONDS;
use crate::config::Settings;
use crate::error::{Kind, Result};
use crate::platform;
use crate::wire::http::Response;
use crate::wire::token;

pub async fn serve(exchange: &Exchange, settings: &Settings) -> Result<Response> {
    let request = &exchange.request;
    if !exchange
        .env
        .within_limit("TOKEN_LIMIT", || {
            request
                .header("cf-connecting-ip")
                .unwrap_or("unknown".into())
        })
        .await
    {
        return Err(Kind::RateLimited.because(
            "Too many token requests from this address. A token lasts an hour: reuse it.",
        ));
    }
    let body = exchange.body().await?;
    let oauth = token::is_oauth(&body, request.header("content-type").as_deref());
    let credentials = token::decode(&body, oauth, request.header("authorization").as_deref());
    match credentials
        .and_then(|credentials| settings.authority.issue(&credentials, platform::now()))
    {
        Ok(issued) => Ok(token::granted(&issued, TOKEN_LIFETIME_SECONDS)),
        Err(error) => token::oauth_error(&error, exchange.request_id())
            .filter(|_| oauth)
            .ok_or(error),
    }
}
