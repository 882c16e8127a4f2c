//! Waiting for a callback. `worker::Delay` wakes only whoever polled it first, which will not do
//! for a handler that is first polled outside the executor.

use super::js;
use crate::model::{Clock, Instant, Span};
use futures_util::future::{Either, select};
use scopeguard::defer;
use std::cell::Cell;
use std::pin::pin;
use wasm_bindgen::JsValue;
use worker::js_sys::{Function, Promise};

/// Returns once the function that `register` is given has been called.
pub(super) async fn called(mut register: impl FnMut(&Function)) {
    let mut settle = None;
    let promise = Promise::new(&mut |resolve, _| {
        register(&resolve);
        settle = Some(resolve);
    });
    // A promise that is awaited and never settles is never freed.
    defer! {
        if let Some(resolve) = &settle {
            let _ = resolve.call0(&JsValue::NULL);
        }
    }
    let _ = js::settled(Ok(promise)).await;
}

/// Dropping this clears the timer, which would otherwise keep an object awake.
pub async fn sleep(span: Span) {
    // A longer timer would fire at once.
    let millis = span.as_millis().min(i32::MAX as u64) as f64;
    let timer = Cell::new(None);
    defer! {
        if let Some(timer) = timer.get() {
            let _ = js::clear_timeout(timer);
        }
    }
    called(|wake| timer.set(js::set_timeout(wake, millis).ok())).await;
}

/// The runtime's clock.
#[derive(Clone)]
pub struct Runtime;

impl Clock for Runtime {
    fn now(&self) -> Instant {
        super::now()
    }

    async fn sleep(&self, span: Span) {
        sleep(span).await;
    }
}

/// `None` if `work` takes longer than `span`.
pub async fn within<T>(span: Span, work: impl Future<Output = T>) -> Option<T> {
    match select(pin!(work), pin!(sleep(span))).await {
        Either::Left((result, _)) => Some(result),
        Either::Right(_) => None,
    }
}
