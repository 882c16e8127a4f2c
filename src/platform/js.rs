//! The imports. Each one that can throw is marked `catch`: an exception that unwinds through wasm
//! would leave its memory in an unknown state.

use crate::error::{Error, Result};
use crate::json::Rope;
use wasm_bindgen::prelude::*;
use worker::js_sys::{Array, Function, JsString, Object, Promise, Reflect, Uint8Array};
use worker::wasm_bindgen_futures::JsFuture;

pub type Thrown<T> = std::result::Result<T, JsValue>;

#[wasm_bindgen]
extern "C" {
    #[wasm_bindgen(js_namespace = console, js_name = log)]
    pub fn console_log(line: &str);

    #[wasm_bindgen(catch, js_name = setTimeout)]
    pub fn set_timeout(callback: &Function, milliseconds: f64) -> Thrown<f64>;
    #[wasm_bindgen(catch, js_name = clearTimeout)]
    pub fn clear_timeout(timer: f64) -> Thrown<()>;

    pub type Headers;
    #[wasm_bindgen(constructor)]
    pub fn new() -> Headers;
    #[wasm_bindgen(method)]
    pub fn get(this: &Headers, name: &JsString) -> Option<String>;
    #[wasm_bindgen(method, catch)]
    pub fn append(this: &Headers, name: &JsString, value: &str) -> Thrown<()>;

    /// A `Request` or a `Response`.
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
    pub fn signal(this: &Message) -> Signal;
    #[wasm_bindgen(method, catch)]
    pub fn bytes(this: &Message) -> Thrown<Promise>;
    #[wasm_bindgen(method, catch, js_name = clone)]
    pub fn duplicate(this: &Message) -> Thrown<Message>;

    #[wasm_bindgen(js_name = Response)]
    pub type NewResponse;
    #[wasm_bindgen(constructor, catch, js_class = "Response")]
    pub fn new(body: &JsValue, options: &Options) -> Thrown<NewResponse>;

    /// The options of a `Response` or of a `fetch`.
    #[derive(Clone)]
    pub type Options;
    #[wasm_bindgen(method, setter)]
    pub fn set_status(this: &Options, status: u16);
    #[wasm_bindgen(method, setter)]
    pub fn set_headers(this: &Options, headers: &Headers);
    #[wasm_bindgen(method, setter)]
    pub fn set_method(this: &Options, method: &JsString);
    #[wasm_bindgen(method, setter)]
    pub fn set_body(this: &Options, body: &JsValue);
    #[wasm_bindgen(method, setter)]
    pub fn set_redirect(this: &Options, redirect: &JsString);
    #[wasm_bindgen(method, setter)]
    pub fn set_signal(this: &Options, signal: &Signal);
    #[wasm_bindgen(method, setter)]
    pub fn set_key(this: &Options, key: &str);

    /// The global object, a service binding or an object's stub.
    #[derive(Clone)]
    pub type Fetcher;
    #[wasm_bindgen(method, catch)]
    pub fn fetch(this: &Fetcher, url: &JsValue, options: &Options) -> Thrown<Promise>;

    pub type AbortController;
    #[wasm_bindgen(constructor)]
    pub fn new() -> AbortController;
    #[wasm_bindgen(method, getter)]
    pub fn signal(this: &AbortController) -> Signal;
    #[wasm_bindgen(method, catch)]
    pub fn abort(this: &AbortController) -> Thrown<()>;
    pub type Signal;
    #[wasm_bindgen(method, setter)]
    pub fn set_onabort(this: &Signal, listener: &Function);

    pub type Readable;
    #[wasm_bindgen(method, catch, js_name = getReader)]
    pub fn reader(this: &Readable) -> Thrown<Reader>;
    pub type Reader;
    #[wasm_bindgen(method, catch)]
    pub fn read(this: &Reader) -> Thrown<Promise>;
    #[wasm_bindgen(method, catch)]
    pub fn cancel(this: &Reader) -> Thrown<Promise>;
    pub type Step;
    #[wasm_bindgen(method, getter)]
    pub fn value(this: &Step) -> Option<Uint8Array>;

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

    pub type Context;
    #[wasm_bindgen(method, catch, js_name = waitUntil)]
    pub fn wait_until(this: &Context, work: &Promise) -> Thrown<()>;

    pub type Namespace;
    #[wasm_bindgen(method, catch, js_name = getByName)]
    pub fn stub(this: &Namespace, name: &str) -> Thrown<Fetcher>;

    pub type Limiter;
    #[wasm_bindgen(method, catch)]
    pub fn limit(this: &Limiter, options: &Options) -> Thrown<Promise>;

    #[wasm_bindgen(catch, js_namespace = caches, js_name = open)]
    pub fn open_cache(name: &str) -> Thrown<Promise>;
    pub type Cache;
    #[wasm_bindgen(method, catch, js_name = match)]
    pub fn find(this: &Cache, key: &str) -> Thrown<Promise>;
    #[wasm_bindgen(method, catch)]
    pub fn put(this: &Cache, key: &str, response: &JsValue) -> Thrown<Promise>;
    #[wasm_bindgen(method, catch)]
    pub fn delete(this: &Cache, key: &str) -> Thrown<Promise>;

    #[wasm_bindgen(js_name = URL)]
    pub type Url;
    #[wasm_bindgen(constructor, catch, js_class = "URL")]
    pub fn new(text: &str, base: Option<&str>) -> Thrown<Url>;

    pub type TextDecoder;
    #[wasm_bindgen(constructor, catch)]
    pub fn new(charset: &str) -> Thrown<TextDecoder>;
    #[wasm_bindgen(method, catch)]
    pub fn decode(this: &TextDecoder, bytes: &[u8]) -> Thrown<String>;

    pub type Storage;
    #[wasm_bindgen(method, getter)]
    pub fn sql(this: &Storage) -> Sql;
    #[wasm_bindgen(method, catch, js_name = transactionSync)]
    pub fn transaction(this: &Storage, work: &mut dyn FnMut() -> Thrown<()>) -> Thrown<()>;
    #[wasm_bindgen(method, catch, js_name = setAlarm)]
    pub fn set_alarm(this: &Storage, at: f64) -> Thrown<Promise>;
    #[wasm_bindgen(method, catch, js_name = deleteAlarm)]
    pub fn delete_alarm(this: &Storage) -> Thrown<Promise>;
    #[wasm_bindgen(method, catch, js_name = deleteAll)]
    pub fn delete_all(this: &Storage) -> Thrown<Promise>;
    pub type Sql;
    #[wasm_bindgen(method, catch, variadic)]
    pub fn exec(this: &Sql, query: &JsString, bindings: &Array) -> Thrown<Cursor>;
    pub type Cursor;
    #[wasm_bindgen(method, catch)]
    pub fn raw(this: &Cursor) -> Thrown<JsValue>;
    #[wasm_bindgen(catch, js_namespace = Array, js_name = from)]
    pub fn collect(iterator: &JsValue) -> Thrown<Array>;
}

// `entry/traps.js`
#[wasm_bindgen(raw_module = "a2a-edge/traps")]
extern "C" {
    #[wasm_bindgen(js_name = onTrap)]
    pub fn on_trap();
    pub fn guard(promise: &Promise) -> Promise;
    #[wasm_bindgen(js_name = guardWriter)]
    pub fn guard_writer(writer: &Writer);
}

impl Options {
    pub fn new() -> Self {
        Object::new().unchecked_into()
    }
}

/// Uses the JavaScript string for a constant, which is made once: decoding text is most of what a
/// call into JavaScript costs.
pub fn constant<T>(text: &'static str, with: impl FnOnce(&JsString) -> T) -> T {
    type Known = Vec<(&'static str, std::rc::Rc<JsString>)>;
    thread_local!(static KNOWN: std::cell::RefCell<Known> = const { std::cell::RefCell::new(Vec::new()) });
    let string = KNOWN.with_borrow_mut(|known| {
        known
            .iter()
            .find(|(each, _)| *each == text)
            .map(|(_, string)| string.clone())
            .unwrap_or_else(|| {
                let string = std::rc::Rc::new(JsString::from(text));
                known.push((text, string.clone()));
                string
            })
    });
    with(&string)
}

pub fn member(object: &JsValue, name: &'static str) -> JsValue {
    constant(name, |name| Reflect::get(object, name)).unwrap_or_default()
}

pub fn headers<'a>(pairs: impl IntoIterator<Item = (&'static str, &'a str)>) -> Thrown<Headers> {
    let headers = Headers::new();
    pairs
        .into_iter()
        .try_for_each(|(name, value)| constant(name, |name| headers.append(name, value)))?;
    Ok(headers)
}

pub fn bytes(rope: &Rope) -> Uint8Array {
    if let Some(bytes) = rope.contiguous() {
        return bytes.into();
    }
    let (array, mut start) = (Uint8Array::new_with_length(rope.len() as u32), 0);
    for piece in rope.pieces() {
        array
            .subarray(start, start + piece.len() as u32)
            .copy_from(piece);
        start += piece.len() as u32;
    }
    array
}

pub async fn settled(promise: Thrown<Promise>) -> Thrown<JsValue> {
    JsFuture::from(promise?).await
}

/// Lets a promise go, with no complaint in the log if it is rejected.
pub fn ignore(promise: Thrown<Promise>) {
    worker::wasm_bindgen_futures::spawn_local(async move { drop(settled(promise).await) });
}

pub fn describe(thrown: &JsValue) -> String {
    member(thrown, "message")
        .as_string()
        .or_else(|| thrown.as_string())
        .unwrap_or_else(|| "unknown exception".into())
}

pub fn checked<T>(result: Thrown<T>) -> Result<T> {
    result.map_err(|thrown| Error::internal(describe(&thrown)))
}
