//! Waiting for a callback. `worker::Delay` wakes only whoever polled it first, which will not do
//! for a handler that is first polled outside the executor.

use super::js;
use crate::model::Span;
use futures_util::future::{Either, select};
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
    let _settle = scopeguard::guard((), |()| {
        settle
            .iter()
            .for_each(|resolve| drop(resolve.call0(&JsValue::NULL)))
    });
    let _ = js::settled(Ok(promise)).await;
}

/// Dropping this clears the timer, which would otherwise keep an object awake.
pub async fn sleep(span: Span) {
    let timer = std::cell::Cell::new(None);
    let _clear = scopeguard::guard((), |()| {
        timer
            .take()
            .into_iter()
            .for_each(|timer| drop(js::clear_timeout(timer)))
    });
    called(|wake| {
        timer.set(js::set_timeout(wake, span.as_millis().min(i32::MAX as u64) as f64).ok())
    })
    .await;
}

/// `None` if `work` takes longer than `span`.
pub async fn within<T>(span: Span, work: impl Future<Output = T>) -> Option<T> {
    match select(pin!(work), pin!(sleep(span))).await {
        Either::Left((result, _)) => Some(result),
        Either::Right(_) => None,
    }
}
