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

pub use bindings::{Fetcher, Unreachable};
pub use body::Body;
pub use env::Env;
pub use message::{Context, Request, Response, Url, respond, respond_again, respond_with};
pub use pipe::Pipe;
pub use sql::{Cell, Database, Value};

use crate::error::{Error, Result};
use crate::json::Out;
use crate::model::{Digest, Millis};
use futures_util::FutureExt;
use futures_util::future::{Either, select};
use std::pin::pin;
use wasm_bindgen::JsValue;
use worker::js_sys::{Date, Promise};

/// Runs an event handler. Its result goes back as it is if it never had to wait, as a poll from
/// memory does not, and otherwise as a promise.
pub fn run(handler: impl Future<Output = Result<JsValue>> + 'static) -> JsValue {
    let mut handler =
        Box::pin(async { handler.await.map_err(|error| worker::js_sys::Error::new(&error.to_string()).into()) });
    match (&mut handler).now_or_never() {
        Some(Ok(result)) => result,
        Some(Err(thrown)) => Promise::<JsValue>::reject(&thrown).into(),
        None => worker::wasm_bindgen_futures::future_to_promise(handler).into(),
    }
}

/// In production this advances only after I/O.
pub fn now() -> Millis {
    Date::now() as Millis
}

pub fn http_date(at: Millis) -> String {
    Date::new(&(at as f64).into()).to_utc_string().into()
}

pub fn parse_http_date(text: &str) -> Option<Millis> {
    Some(Date::parse(text)).filter(|at| at.is_finite()).map(|at| at as Millis)
}

/// Dropping this clears the timer, which would otherwise keep an object awake.
pub async fn sleep(span: Millis) {
    worker::Delay::from(std::time::Duration::from_millis(span.min(i32::MAX as u64))).await;
}

/// `None` if `work` takes longer than `span`.
pub async fn within<T>(span: Millis, work: impl Future<Output = T>) -> Option<T> {
    match select(pin!(work), pin!(sleep(span))).await {
        Either::Left((result, _)) => Some(result),
        Either::Right(_) => None,
    }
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
