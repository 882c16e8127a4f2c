//! The Durable Objects: thin shells that give the pure code a database, a clock and the network.

mod alarm;
mod directory;
mod index;
mod meters;
mod queue;
mod task;

use crate::budget::Permit;
use crate::error::{Kind, Result};
use crate::http::Response;
use crate::json::{self, Rope};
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

/// One that cannot be decoded comes from a newer release, and will be understood once the deploy is through.
async fn read_call<T: DeserializeOwned>(request: &Request, permit: &Permit) -> Result<T> {
    if let Some(length) = request.declared_length() {
        permit.cover_briefly(length as usize, &Runtime).await?;
    }
    let call = request.call().await?;
    permit.wait_briefly_to_work(call.len(), &Runtime).await?;
    json::load(&call).map_err(|error| Kind::Unavailable.because(error.into_message()))
}
