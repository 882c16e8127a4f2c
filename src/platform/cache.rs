//! The Cache API, which is per data centre and may do nothing, so every failure is a miss.
//!
//! The cache is a named one: the default one is shared with the zone's ordinary traffic.

use super::{Context, Response, js};
use crate::http;
use wasm_bindgen::JsCast;

async fn open() -> js::Thrown<js::Cache> {
    js::settled(js::open_cache("a2a-edge"))
        .await
        .map(JsCast::unchecked_into)
}

pub async fn find(key: &str) -> Option<Response> {
    let found = js::settled(open().await.ok()?.find(key)).await.ok()?;
    if found.is_undefined() {
        return None;
    }
    Some(Response::new(found, None))
}

/// Stores a copy of this response's body under these headers, in the background.
pub fn put(key: String, source: &Response, headers: &http::Response, context: &Context) {
    let Some(body) = source.raw.duplicate().ok().and_then(|copy| copy.body()) else {
        return;
    };
    let Ok(response) = super::outgoing::with_stream(headers, &body) else {
        return;
    };
    context.spawn(async move {
        let _ = js::settled(open().await.and_then(|cache| cache.put(&key, &response))).await;
    });
}

pub async fn delete(key: &str) {
    let _ = js::settled(open().await.and_then(|cache| cache.delete(key))).await;
}
