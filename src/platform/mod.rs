//! The Workers runtime. It is reached through the `worker` crate, and through a binding of our own
//! only where `js.rs` gives a reason.

pub mod allowances;
mod bindings;
mod body;
mod bucket;
pub mod cache;
mod charset;
mod context;
mod fetch;
mod function;
mod head;
mod js;
mod location;
mod message;
mod objects;
mod outgoing;
mod pipe;
mod sql;
mod url;
mod wait;

pub use bindings::Bindings;
pub use body::Body;
pub use bucket::{Bucket, Source, StoredFile, Stream};
pub use charset::{TextDecoder, Undecoded, decode_text};
pub use context::Context;
pub use fetch::Fetcher;
pub use function::{Execution, Function, Said};
pub use js::console_file;
pub use location::LocationHint;
pub use message::{Request, Response};
pub use objects::{DIRECTORY_TIMEOUT, ask_directory, ask_queue, hand_over, has_directory};
pub use outgoing::Outgoing;
pub use pipe::Pipe;
pub use sql::{Database, Value};
pub use url::Url;
pub use wait::{Runtime, sleep, within};
pub use worker::Env;

use crate::budget::Budget;
use crate::error::{Error, Result};
use crate::json::Out;
use crate::model::{Digest, Instant, without_file_tokens};
use cap::Cap;
use futures_util::{FutureExt, TryFutureExt};
use std::alloc::System;
use std::rc::Rc;
use wasm_bindgen::JsValue;
use wasm_bindgen::prelude::wasm_bindgen;
use worker::js_sys::{self, Date, Promise};
use worker::wasm_bindgen_futures::future_to_promise;

/// Runs an event handler. Its result goes back as it is if it never had to wait, as a poll from
/// memory does not, and otherwise as a promise.
pub fn run(handler: impl Future<Output = Result<JsValue>> + 'static) -> JsValue {
    let thrown = |error: Error| JsValue::from(js_sys::Error::new(&error.to_string()));
    let mut handler = handler.boxed_local();
    match (&mut handler).now_or_never() {
        Some(Ok(result)) => result,
        Some(Err(error)) => Promise::<JsValue>::reject(&thrown(error)).into(),
        None => future_to_promise(handler.map_err(thrown)).into(),
    }
}

/// The entry calls this on each new instance. An instance that has trapped can make just one more
/// call into JavaScript, and this is it.
#[wasm_bindgen(js_name = reportTraps)]
pub fn report_traps() {
    wasm_bindgen::handler::set_on_abort(js::on_trap);
}

/// It only counts: a failed allocation would be a trap.
#[cfg_attr(target_family = "wasm", global_allocator)]
static ALLOCATOR: Cap<System> = Cap::new(System, usize::MAX);

/// This isolate's memory.
pub fn budget() -> Rc<Budget> {
    thread_local!(static BUDGET: Rc<Budget> = Budget::new(now, || ALLOCATOR.allocated()));
    BUDGET.with(Rc::clone)
}

/// In production this advances only after I/O.
pub fn now() -> Instant {
    Instant::from_millis(Date::now() as u64)
}

/// When this isolate first asked.
pub fn up_since() -> Instant {
    thread_local!(static FIRST: Instant = now());
    FIRST.with(|first| *first)
}

pub fn http_date(at: Instant) -> String {
    Date::new(&(at.as_millis() as f64).into())
        .to_utc_string()
        .into()
}

pub fn parse_http_date(text: &str) -> Option<Instant> {
    let millis = Date::parse(text);
    if !millis.is_finite() {
        return None;
    }
    Some(Instant::from_millis(millis as u64))
}

pub fn random() -> Result<Digest> {
    let mut bytes = [0; 16];
    getrandom::getrandom(&mut bytes).map_err(Error::internal)?;
    Ok(Digest::from_bytes(bytes))
}

/// One line of JSON, in which users' text is escaped like any other. An agent's error may quote a file's URL.
pub fn log(line: Out<'_>) {
    worker::console_log!("{}", without_file_tokens(&line.into_string()));
}
