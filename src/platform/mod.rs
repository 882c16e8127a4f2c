//! The Workers runtime, bound directly where the `worker` crate would panic, pass numbers through
//! doubles, link a URL parser, or cross into JavaScript more often than a poll can afford.

mod bindings;
mod body;
pub mod cache;
mod env;
mod js;
mod message;
mod pipe;
mod sql;
mod wait;

pub use bindings::{Fetcher, Payload, Unreachable};
pub use body::Body;
pub use env::Env;
pub use message::{Context, Request, Response, Url, respond, respond_again, respond_with};
pub use pipe::Pipe;
pub use sql::{Column, Database, Value};
pub use wait::{sleep, within};

use crate::error::{Error, Result};
use crate::json::Out;
use crate::model::{Digest, Instant};
use futures_util::FutureExt;
use wasm_bindgen::JsValue;
use worker::js_sys::{Date, Promise};

/// Runs an event handler. Its result goes back as it is if it never had to wait, as a poll from
/// memory does not, and otherwise as a promise.
pub fn run(handler: impl Future<Output = Result<JsValue>> + 'static) -> JsValue {
    // Each new instance starts with the `worker` crate's handler, which only replaces the instance.
    wasm_bindgen::handler::set_on_abort(|| {
        js::on_trap();
        wasm_bindgen::handler::schedule_reinit();
    });
    let mut handler = Box::pin(async {
        handler
            .await
            .map_err(|error| worker::js_sys::Error::new(&error.to_string()).into())
    });
    match (&mut handler).now_or_never() {
        Some(Ok(result)) => result,
        Some(Err(thrown)) => Promise::<JsValue>::reject(&thrown).into(),
        None => worker::wasm_bindgen_futures::future_to_promise(handler).into(),
    }
}

/// In production this advances only after I/O.
pub fn now() -> Instant {
    Instant::from_millis(Date::now() as u64)
}

pub fn http_date(at: Instant) -> String {
    Date::new(&(at.as_millis() as f64).into())
        .to_utc_string()
        .into()
}

pub fn parse_http_date(text: &str) -> Option<Instant> {
    Some(Date::parse(text))
        .filter(|at| at.is_finite())
        .map(|at| Instant::from_millis(at as u64))
}

pub fn decode_text(bytes: &[u8], charset: &str) -> Result<String> {
    let text = js::TextDecoder::new(charset).and_then(|decoder| decoder.decode(bytes));
    text.map_err(|_| Error::invalid("Its charset is not known."))
}

pub fn random() -> Result<Digest> {
    let mut bytes = [0; 16];
    getrandom::getrandom(&mut bytes).map_err(Error::internal)?;
    Ok(Digest::from_bytes(bytes))
}

/// One line of JSON, in which users' text is escaped like any other.
pub fn log(line: Out<'_>) {
    js::console_log(&line.into_string());
}
