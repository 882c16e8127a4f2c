//! Requests, responses and URLs.

use super::bindings::Abort;
use super::{Body, Pipe, js};
use crate::error::Result;
use crate::wire::http;
use hashlink::LruCache;
use std::cell::RefCell;
use wasm_bindgen::{JsCast, JsValue};
use worker::wasm_bindgen_futures::future_to_promise;

/// Up to this length, a body whose length is declared is read in one step.
const SMALL_BODY_BYTES: u64 = 256 * 1024;

pub struct Request {
    raw: js::Message,
    headers: js::Headers,
}

impl Request {
    pub fn new(raw: JsValue) -> Self {
        let raw: js::Message = raw.unchecked_into();
        Self {
            headers: raw.headers(),
            raw,
        }
    }

    pub fn method(&self) -> String {
        self.raw.method()
    }

    pub fn url(&self) -> String {
        self.raw.url()
    }

    pub fn header(&self, name: &'static str) -> Option<String> {
        js::constant(name, |name| self.headers.get(name))
    }

    pub fn body(&self) -> Body {
        Body::new(
            JsValue::clone(&self.raw).unchecked_into(),
            is_small(self.header("content-length")),
            None,
        )
    }

    /// Whether the request came through one of Cloudflare's data centres. A caller cannot set this.
    pub fn has_data_centre(&self) -> bool {
        js::member(&js::member(&self.raw, "cf"), "colo").is_string()
    }

    /// Whether the body is declared to be short.
    pub fn is_small(&self) -> bool {
        is_small(self.header("content-length"))
    }

    /// Returns when the caller hangs up, in a runtime that says so.
    pub async fn hung_up(&self) {
        let signal = self.raw.signal();
        if !js::member(&signal, "aborted").is_truthy() {
            super::wait::called(|listener| signal.set_onabort(listener)).await;
        }
    }
}

fn is_small(content_length: Option<String>) -> bool {
    content_length
        .and_then(|length| length.parse::<u64>().ok())
        .is_some_and(|length| length <= SMALL_BODY_BYTES)
}

pub struct Response {
    pub(super) raw: js::Message,
    headers: js::Headers,
    abort: Option<Abort>,
}

impl Response {
    pub(super) fn new(raw: JsValue, abort: Option<Abort>) -> Self {
        let raw: js::Message = raw.unchecked_into();
        Self {
            headers: raw.headers(),
            raw,
            abort,
        }
    }

    pub fn status(&self) -> u16 {
        self.raw.status()
    }

    pub fn header(&self, name: &'static str) -> Option<String> {
        js::constant(name, |name| self.headers.get(name))
    }

    /// Someone else's body. Its declared length says nothing, since it may be compressed.
    pub fn body(self) -> Body {
        Body::new(self.raw, false, self.abort)
    }

    /// A body that this Worker wrote, of this length if it has one.
    pub fn own_body(self, length: Option<u64>) -> Body {
        Body::new(
            self.raw,
            length.is_some_and(|length| length <= SMALL_BODY_BYTES),
            self.abort,
        )
    }
}

/// An `ExecutionContext`, or an object's state.
#[derive(Clone)]
pub struct Context(std::rc::Rc<js::Context>);

impl Context {
    pub fn new(raw: JsValue) -> Self {
        Self(std::rc::Rc::new(raw.unchecked_into()))
    }

    /// Runs `work` on after the response has gone.
    pub fn spawn(&self, work: impl Future<Output = ()> + 'static) {
        let done = future_to_promise(async move {
            work.await;
            Ok(JsValue::UNDEFINED)
        });
        let _ = self.0.wait_until(&js::guard(&done));
    }
}

fn options(response: &http::Response) -> Result<js::Options> {
    let options = js::Options::new();
    options.set_status(response.status);
    let content_type =
        Some(("content-type", response.content_type)).filter(|(_, value)| !value.is_empty());
    let others = response
        .headers
        .iter()
        .map(|(name, value)| (*name, &**value));
    options.set_headers(&js::checked(js::headers(
        content_type.into_iter().chain(others),
    ))?);
    Ok(options)
}

pub fn respond(response: http::Response, context: &Context) -> Result<JsValue> {
    finish(&options(&response)?, response, context)
}

/// The same for a response whose headers are likely to recur, as a poll's do. They are built once.
pub fn respond_again(response: http::Response, context: &Context) -> Result<JsValue> {
    thread_local!(static BUILT: RefCell<LruCache<String, js::Options>> = RefCell::new(LruCache::new(4096)));
    let mut key = String::with_capacity(256);
    key.push(char::from_u32(response.status.into()).unwrap_or_default());
    key.push_str(response.content_type);
    response
        .headers
        .iter()
        .for_each(|(name, value)| key.extend(["\n", name, ":", value]));
    let options = BUILT.with_borrow_mut(|built| match built.get(&key) {
        Some(options) => Ok(options.clone()),
        None => options(&response).inspect(|options| drop(built.insert(key, options.clone()))),
    })?;
    finish(&options, response, context)
}

/// The same with a body from a [`Pipe`].
pub fn respond_with(response: &http::Response, body: &JsValue) -> Result<JsValue> {
    js::checked(js::NewResponse::new(body, &options(response)?)).map(Into::into)
}

fn finish(options: &js::Options, response: http::Response, context: &Context) -> Result<JsValue> {
    let body = match response.body.contiguous() {
        Some([]) => JsValue::NULL,
        Some(_) => js::bytes(&response.body).into(),
        None => {
            // Handing it over piece by piece means that it is never in memory twice.
            let (mut pipe, body) = Pipe::open(Some(response.body.len() as u64));
            context.spawn(async move {
                if pipe.write_all(response.body).await.is_some() {
                    pipe.close();
                }
            });
            body
        }
    };
    js::checked(js::NewResponse::new(&body, options)).map(Into::into)
}

/// A URL as `fetch` will read it, which is the only reading that a guard may trust.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Url {
    /// With its colon.
    pub scheme: String,
    pub host: String,
    /// Empty for the scheme's default.
    pub port: String,
    pub path: String,
    pub query: String,
    pub has_credentials: bool,
}

impl Url {
    /// `None` unless it is an absolute `http` or `https` URL.
    pub fn parse(text: &str) -> Option<Self> {
        Self::read(js::Url::new(text, None).ok()?)
    }

    /// Where a link or a redirect leads from here.
    pub fn join(&self, reference: &str) -> Option<Self> {
        Self::read(js::Url::new(reference, Some(&self.to_string())).ok()?)
    }

    fn read(url: js::Url) -> Option<Self> {
        let part = |name| js::member(&url, name).as_string();
        let scheme = part("protocol")?;
        if scheme != "https:" && scheme != "http:" {
            return None;
        }
        Some(Self {
            scheme,
            host: part("hostname")?,
            port: part("port")?,
            path: part("pathname")?,
            query: part("search")?,
            has_credentials: !part("username")?.is_empty() || !part("password")?.is_empty(),
        })
    }

    pub fn is_https(&self) -> bool {
        self.scheme == "https:"
    }

    pub fn is_loopback(&self) -> bool {
        let is_local_address = self
            .host
            .parse::<std::net::Ipv4Addr>()
            .is_ok_and(|address| address.is_loopback());
        is_local_address || self.host == "localhost" || self.host == "[::1]"
    }

    /// The parser has already turned every spelling of an IPv4 address into dotted decimal.
    pub fn is_ip_address(&self) -> bool {
        self.host.starts_with('[') || self.host.parse::<std::net::Ipv4Addr>().is_ok()
    }

    pub fn origin(&self) -> String {
        let colon = if self.port.is_empty() { "" } else { ":" };
        format!("{}//{}{colon}{}", self.scheme, self.host, self.port)
    }

    /// The same URL with more at the end of its path.
    pub fn below(&self, path: &str) -> Self {
        Self {
            path: format!("{}{path}", self.path.trim_end_matches('/')),
            ..self.clone()
        }
    }
}

impl std::fmt::Display for Url {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{}{}{}", self.origin(), self.path, self.query)
    }
}
