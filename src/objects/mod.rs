//! The Durable Objects: thin shells that give the pure code a database, a clock and the network.

mod directory;
mod index;
mod queue;
mod task;

use crate::error::Result;
use crate::http::Response;
use crate::json;
use crate::platform::{Context, Outgoing};
use serde::Serialize;
use wasm_bindgen::JsValue;

/// A reply that is one short piece of JSON.
fn plain_reply(reply: &impl Serialize, context: &Context) -> Result<JsValue> {
    Outgoing::recurring(Response::new(200, "", json::save(reply)?)).into_response(context)
}
