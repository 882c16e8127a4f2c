//! The imports that the `worker` crate has not got, or not in a form that will do. Each that can
//! throw is marked `catch`: an exception that unwinds through wasm would leave its memory in an
//! unknown state.

use crate::error::{Error, Result};
use crate::json::Rope;
use crate::model::Span;
use std::cell::RefCell;
use std::rc::Rc;
use wasm_bindgen::prelude::*;
use worker::js_sys::{Function, JsString, Object, Promise, Reflect, Uint8Array};
use worker::wasm_bindgen_futures::{JsFuture, spawn_local};
use worker::web_sys::AbortSignal;

pub type Thrown<T> = std::result::Result<T, JsValue>;

// The hot poll. `worker::Request` parses the URL and reads the method, path and `cf` of each request,
// and its headers encode a name anew for each lookup. These take names that are made once.
#[wasm_bindgen]
extern "C" {
    pub type Headers;
    #[wasm_bindgen(constructor)]
    pub fn new() -> Headers;
    #[wasm_bindgen(method)]
    pub fn get(this: &Headers, name: &JsString) -> Option<String>;
    #[wasm_bindgen(method)]
    pub fn has(this: &Headers, name: &JsString) -> bool;
    #[wasm_bindgen(method, catch)]
    pub fn append(this: &Headers, name: &JsString, value: &str) -> Thrown<()>;
    #[wasm_bindgen(method, catch, js_name = set)]
    pub fn replace(this: &Headers, name: &JsString, value: &str) -> Thrown<()>;

    /// A `Request` or a `Response`.
    #[derive(Clone)]
    pub type Message;
    #[wasm_bindgen(method, getter)]
    pub fn url(this: &Message) -> String;
    #[wasm_bindgen(method, getter)]
    pub fn method(this: &Message) -> String;
    #[wasm_bindgen(method, getter)]
    pub fn status(this: &Message) -> u16;
    #[wasm_bindgen(method, getter)]
    pub fn headers(this: &Message) -> Headers;
    #[wasm_bindgen(method, getter)]
    pub fn body(this: &Message) -> Option<Readable>;
    #[wasm_bindgen(method, getter)]
    pub fn signal(this: &Message) -> AbortSignal;
    #[wasm_bindgen(method, catch)]
    pub fn bytes(this: &Message) -> Thrown<Promise>;
    #[wasm_bindgen(method, catch, js_name = clone)]
    pub fn duplicate(this: &Message) -> Thrown<Message>;

    #[wasm_bindgen(js_name = Response)]
    pub type NewResponse;
    #[wasm_bindgen(constructor, catch, js_class = "Response")]
    pub fn new(body: &JsValue, options: &Options) -> Thrown<NewResponse>;
    #[wasm_bindgen(constructor, catch, js_class = "Response")]
    pub fn of_text(body: &str, options: &Options) -> Thrown<NewResponse>;

    /// Headers as a plain object, which is cheaper to make than [`Headers`].
    #[wasm_bindgen(extends = Headers)]
    pub type PlainHeaders;
    #[wasm_bindgen(method, indexing_setter)]
    pub fn set(this: &PlainHeaders, name: &JsString, value: &str);

    /// The options of a `Response`, a `fetch`, a reader or a decoder.
    #[derive(Clone)]
    pub type Options;
    #[wasm_bindgen(method, setter)]
    pub fn set_status(this: &Options, status: u16);
    #[wasm_bindgen(method, setter)]
    pub fn set_headers(this: &Options, headers: &Headers);
    #[wasm_bindgen(method, setter)]
    pub fn set_method(this: &Options, method: &JsString);
    #[wasm_bindgen(method, setter)]
    fn set_body(this: &Options, body: &JsValue);
    #[wasm_bindgen(method, setter)]
    fn set_mode(this: &Options, mode: &JsString);
    #[wasm_bindgen(method, setter)]
    pub fn set_stream(this: &Options, more_follows: bool);
    #[wasm_bindgen(method, setter)]
    pub fn set_fatal(this: &Options, refuses_bad_bytes: bool);
    #[wasm_bindgen(method, setter)]
    pub fn set_redirect(this: &Options, redirect: &JsString);
    #[wasm_bindgen(method, setter)]
    pub fn set_signal(this: &Options, signal: &AbortSignal);
}

// The crate's `fetch`es drop the flags of what they throw (`remote`, `retryable`), by which a lost
// connection is told from an exception. Its `Cache::open` panics where there is no cache.
#[wasm_bindgen]
extern "C" {
    /// The global object, a service binding or an object's stub.
    #[derive(Clone)]
    pub type Fetcher;
    #[wasm_bindgen(method, catch)]
    pub fn fetch(this: &Fetcher, url: &JsValue, options: &Options) -> Thrown<Promise>;
    #[wasm_bindgen(method, catch, js_name = fetch)]
    pub fn get(this: &Fetcher, url: &str) -> Thrown<Promise>;

    #[wasm_bindgen(catch, js_namespace = caches, js_name = open)]
    pub fn open_cache(name: &str) -> Thrown<Promise>;
    pub type Cache;
    #[wasm_bindgen(method, catch, js_name = match)]
    pub fn find(this: &Cache, key: &str) -> Thrown<Promise>;
    #[wasm_bindgen(method, catch)]
    pub fn put(this: &Cache, key: &str, response: &JsValue) -> Thrown<Promise>;
    #[wasm_bindgen(method, catch)]
    pub fn delete(this: &Cache, key: &str) -> Thrown<Promise>;
}

// The crate's streams are JavaScript ones that queue what is written. A write to the runtime's own
// returns only once the reader has taken it, which is what bounds the memory of a slow reader.
#[wasm_bindgen]
extern "C" {
    pub type Readable;
    #[wasm_bindgen(method, catch, js_name = getReader)]
    fn get_reader(this: &Readable, options: &Options) -> Thrown<Reader>;
    pub type Reader;
    #[wasm_bindgen(method, catch)]
    pub fn read(this: &Reader, buffer: &Uint8Array) -> Thrown<Promise>;
    #[wasm_bindgen(method, catch)]
    pub fn cancel(this: &Reader) -> Thrown<Promise>;
    pub type Step;
    #[wasm_bindgen(method, getter)]
    pub fn done(this: &Step) -> bool;
    #[wasm_bindgen(method, getter)]
    pub fn value(this: &Step) -> Uint8Array;

    pub type IdentityTransformStream;
    #[wasm_bindgen(constructor)]
    pub fn new() -> IdentityTransformStream;
    #[wasm_bindgen(method, getter)]
    pub fn readable(this: &IdentityTransformStream) -> JsValue;
    #[wasm_bindgen(method, getter)]
    pub fn writable(this: &IdentityTransformStream) -> Writable;
    #[wasm_bindgen(extends = IdentityTransformStream)]
    pub type FixedLengthStream;
    #[wasm_bindgen(constructor)]
    pub fn new(length: f64) -> FixedLengthStream;
    pub type Writable;
    #[wasm_bindgen(method, js_name = getWriter)]
    pub fn writer(this: &Writable) -> Writer;
    pub type Writer;
    #[wasm_bindgen(method, catch)]
    pub fn write(this: &Writer, bytes: &Uint8Array) -> Thrown<Promise>;
    #[wasm_bindgen(method, catch)]
    pub fn close(this: &Writer) -> Thrown<Promise>;
    #[wasm_bindgen(method, catch)]
    pub fn abort(this: &Writer, reason: &str) -> Thrown<Promise>;
}

#[wasm_bindgen]
extern "C" {
    // `worker::Delay` wakes only whoever polled it first: see `wait.rs`.
    #[wasm_bindgen(catch, js_name = setTimeout)]
    pub fn set_timeout(callback: &Function, milliseconds: f64) -> Thrown<f64>;
    #[wasm_bindgen(catch, js_name = clearTimeout)]
    pub fn clear_timeout(timer: f64) -> Thrown<()>;

    // `worker::Url` is another parser than the one that `fetch` uses, and is 150 KB.
    #[wasm_bindgen(js_name = URL)]
    pub type Url;
    #[wasm_bindgen(constructor, catch, js_class = "URL")]
    pub fn new(text: &str, base: Option<&str>) -> Thrown<Url>;

    // The crate has neither of these.
    pub type TextDecoder;
    #[wasm_bindgen(constructor, catch)]
    pub fn new(charset: &str, options: &Options) -> Thrown<TextDecoder>;
    #[wasm_bindgen(method, catch)]
    pub fn decode(this: &TextDecoder, bytes: &[u8], options: &Options) -> Thrown<String>;

    pub type Storage;
    #[wasm_bindgen(method, catch, js_name = transactionSync)]
    pub fn transaction(this: &Storage, work: &mut dyn FnMut() -> Thrown<()>) -> Thrown<()>;
}

// `entry/traps.js`
#[wasm_bindgen(raw_module = "a2a-edge/traps")]
extern "C" {
    #[wasm_bindgen(js_name = onTrap)]
    pub fn on_trap();
    #[wasm_bindgen(js_name = guardWriter)]
    pub fn guard_writer(writer: &Writer);
}

// `entry/console.js`
#[wasm_bindgen(raw_module = "a2a-edge/console-files")]
extern "C" {
    #[wasm_bindgen(js_name = consoleFile)]
    pub fn console_file(name: &str) -> Option<String>;
}

// `entry/long-header.js`
#[wasm_bindgen(raw_module = "a2a-edge/long-header")]
extern "C" {
    #[wasm_bindgen(js_name = copyHeader)]
    pub fn copy_header(headers: &Headers, name: &JsString, into: &mut [u8]) -> usize;
}

// `entry/time-limit.js`
#[wasm_bindgen(raw_module = "a2a-edge/time-limit")]
extern "C" {
    #[wasm_bindgen(catch)]
    fn within(work: &Promise, milliseconds: f64) -> Thrown<Promise>;
}

impl Readable {
    /// One that reads into buffers of our own choosing.
    pub fn reader(&self) -> Thrown<Reader> {
        let options = Options::new();
        constant("byob", |mode| options.set_mode(mode));
        self.get_reader(&options)
    }
}

impl Options {
    pub fn new() -> Self {
        Object::new().unchecked_into()
    }

    pub fn post(&self, body: &JsValue) {
        constant("POST", |post| self.set_method(post));
        self.set_body(body);
    }
}

/// Uses the JavaScript string for a constant, which is made once: decoding text is most of what a
/// call into JavaScript costs. Constants are told apart by their addresses.
pub fn constant<T>(text: &'static str, with: impl FnOnce(&JsString) -> T) -> T {
    thread_local!(static KNOWN: RefCell<Vec<(&'static str, Rc<JsString>)>> = const { RefCell::new(Vec::new()) });
    let string = KNOWN.with_borrow_mut(|known| {
        if let Some((_, string)) = known.iter().find(|(each, _)| std::ptr::eq(*each, text)) {
            return string.clone();
        }
        let string = Rc::new(JsString::from(text));
        known.push((text, string.clone()));
        string
    });
    with(&string)
}

/// `undefined` if the value has no such member, or is no object.
pub fn member(object: &JsValue, name: &'static str) -> JsValue {
    constant(name, |name| Reflect::get(object, name)).unwrap_or(JsValue::UNDEFINED)
}

/// For a rope that is short.
pub fn bytes(rope: Rope) -> Uint8Array {
    rope.into_vec().as_slice().into()
}

pub async fn settled(promise: Thrown<Promise>) -> Thrown<JsValue> {
    JsFuture::from(promise?).await
}

/// `null` if it takes longer than `span`. Unlike [`super::within`] it races in JavaScript, so that the
/// wasm awaits one promise and not two, and a read that never ends keeps nothing here.
pub async fn settled_within(span: Span, promise: Thrown<Promise>) -> Thrown<JsValue> {
    settled(within(&promise?, span.as_millis() as f64)).await
}

/// Lets a promise go, with no complaint in the log if it is rejected.
pub fn ignore(promise: Thrown<Promise>) {
    spawn_local(async move { drop(settled(promise).await) });
}

pub fn describe(thrown: &JsValue) -> String {
    let words = member(thrown, "message")
        .as_string()
        .or_else(|| thrown.as_string());
    words.unwrap_or_else(|| "unknown exception".into())
}

pub fn checked<T>(result: Thrown<T>) -> Result<T> {
    result.map_err(|thrown| Error::internal(describe(&thrown)))
}
