//! The Durable Objects: thin shells that give the pure code a database, a clock and the network.

mod alarm;
mod directory;
mod index;
mod meters;
mod queue;
mod task;

use crate::budget::Permit;
use crate::error::Result;
use crate::http::Response;
use crate::json::Rope;
use crate::platform::{Context, Outgoing, Request, Runtime};
use serde::de::DeserializeOwned;
use wasm_bindgen::JsValue;

/// Ends an insert into a table of usage, in an index or in the directory.
const ADD_USAGE: &str = "
    ON CONFLICT DO UPDATE SET completed = completed + excluded.completed, failed = failed + excluded.failed,
        cancelled = cancelled + excluded.cancelled, input_tokens = input_tokens + excluded.input_tokens,
        output_tokens = output_tokens + excluded.output_tokens";

/// A reply that is one piece of JSON.
fn plain_reply(json: Rope, context: &Context) -> Result<JsValue> {
    Outgoing::recurring(Response::new(200, "", json)).into_response(context)
}

async fn read_call<T: DeserializeOwned>(request: &Request, permit: &Permit) -> Result<T> {
    if let Some(length) = request.declared_length() {
        permit.cover_briefly(length as usize, &Runtime).await?;
    }
    request.call().await
}
