//! A request or a response that has come to us.

use super::fetch::Abort;
use super::{Body, Stream, js};
use crate::error::{Kind, Result};
use crate::protocol::framing::{CALL_HEADER, Incoming};
use std::cell::OnceCell;
use wasm_bindgen::{JsCast, JsValue};

/// Up to this length, a body whose length is declared is read in one step.
const SMALL_BODY_BYTES: u64 = 80 * 1024;
/// Enough for nearly any provider's token.
const LONG_HEADER_BYTES: usize = 2048;

/// A message's headers, for which the runtime makes an object only once they are asked for.
#[derive(Default)]
struct LazyHeaders(OnceCell<js::Headers>);

impl LazyHeaders {
    fn of(&self, message: &js::Message) -> &js::Headers {
        self.0.get_or_init(|| message.headers())
    }

    fn get(&self, message: &js::Message, name: &'static str) -> Option<String> {
        js::constant(name, |name| self.of(message).get(name))
    }
}

pub struct Request {
    raw: js::Message,
    headers: LazyHeaders,
}

impl Request {
    pub fn new(raw: JsValue) -> Self {
        Self {
            raw: raw.unchecked_into(),
            headers: LazyHeaders::default(),
        }
    }

    pub fn method(&self) -> String {
        self.raw.method()
    }

    pub fn url(&self) -> String {
        self.raw.url()
    }

    pub fn header(&self, name: &'static str) -> Option<String> {
        self.headers.get(&self.raw, name)
    }

    /// The same, but quicker for one that is likely to be there, and hundreds of bytes long.
    pub fn long_header(&self, name: &'static str) -> Option<String> {
        let mut bytes = vec![0; LONG_HEADER_BYTES];
        let headers = self.headers.of(&self.raw);
        let length = js::constant(name, |name| js::copy_header(headers, name, &mut bytes));
        if length == 0 {
            return self.header(name);
        }
        bytes.truncate(length);
        String::from_utf8(bytes).ok()
    }

    pub fn has_header(&self, name: &'static str) -> bool {
        js::constant(name, |name| self.headers.of(&self.raw).has(name))
    }

    /// Whether the body is declared to be short.
    pub fn is_small(&self) -> bool {
        is_small(self.declared_length())
    }

    pub fn declared_length(&self) -> Option<u64> {
        self.header("content-length")?.parse().ok()
    }

    pub fn body(&self) -> Body {
        Body::new(self.raw.clone(), self.is_small(), None)
    }

    pub fn stream(&self) -> Option<Stream> {
        self.raw.body().map(|body| Stream(body.into()))
    }

    /// Reads a call, in an object.
    pub async fn call(&self) -> Result<Vec<u8>> {
        if let Some(call) = self.header(CALL_HEADER) {
            return Ok(call.into_bytes());
        }
        let length = self.declared_length();
        let mut body = Body::new(self.raw.clone(), is_small(length), None);
        let read = body.all(length.unwrap_or(0) as usize).await;
        read.map_err(|trouble| Kind::Unavailable.because(trouble.cause))
    }

    /// Whether the request came through one of Cloudflare's data centres. A caller cannot set this.
    pub fn has_data_centre(&self) -> bool {
        js::member(&js::member(&self.raw, "cf"), "colo").is_string()
    }

    /// Returns when the caller hangs up, in a runtime that says so.
    pub async fn hung_up(&self) {
        let signal = self.raw.signal();
        if !signal.aborted() {
            super::wait::called(|listener| signal.set_onabort(Some(listener))).await;
        }
    }
}

fn is_small(length: Option<u64>) -> bool {
    length.is_some_and(|length| length <= SMALL_BODY_BYTES)
}

pub struct Response {
    pub(super) raw: js::Message,
    headers: LazyHeaders,
    abort: Option<Abort>,
}

impl Response {
    pub(super) fn new(raw: JsValue, abort: Option<Abort>) -> Self {
        Self {
            raw: raw.unchecked_into(),
            headers: LazyHeaders::default(),
            abort,
        }
    }

    pub fn status(&self) -> u16 {
        self.raw.status()
    }

    pub fn header(&self, name: &'static str) -> Option<String> {
        self.headers.get(&self.raw, name)
    }

    pub fn stream(self) -> Stream {
        Stream(self.raw.body().into())
    }

    /// Someone else's body. Its declared length says nothing, since it may be compressed.
    pub fn body(&mut self) -> Body {
        Body::new(self.raw.clone(), false, self.abort.take())
    }
}

impl Incoming for Response {
    type Body = Body;

    fn status(&self) -> u16 {
        Response::status(self)
    }

    fn header(&self, name: &'static str) -> Option<String> {
        Response::header(self, name)
    }

    fn into_body(self, length: Option<u64>) -> Body {
        Body::new(self.raw, is_small(length), self.abort)
    }
}
