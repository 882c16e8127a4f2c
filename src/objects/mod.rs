//! The Durable Objects: thin shells that give the pure code a database, a clock and the network.

mod alarm;
mod directory;
mod index;
mod meters;
mod queue;
mod task;

use crate::error::Result;
use crate::http::Response;
use crate::json;
use crate::platform::{Context, Outgoing};
use serde::Serialize;
use wasm_bindgen::JsValue;

/// Ends an insert into a table of usage, in an index or in the directory.
const ADD_USAGE: &str = "
    ON CONFLICT DO UPDATE SET completed = completed + excluded.completed, failed = failed + excluded.failed,
        cancelled = cancelled + excluded.cancelled, input_tokens = input_tokens + excluded.input_tokens,
        output_tokens = output_tokens + excluded.output_tokens";

/// A reply that is one short piece of JSON.
fn plain_reply(reply: &impl Serialize, context: &Context) -> Result<JsValue> {
    Outgoing::recurring(Response::new(200, "", json::save(reply)?)).into_response(context)
}
