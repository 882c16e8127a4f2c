//! A response on its way to the runtime.

use super::{Context, Pipe, js, pipe};
use crate::error::Result;
use crate::http::Response;
use crate::json::Rope;
use hashlink::LruCache;
use std::cell::RefCell;
use wasm_bindgen::{JsCast, JsValue};

const REMEMBERED_HEADERS: usize = 4096;
/// A buffer costs the runtime more to make than a short string.
const CHEAPER_AS_TEXT_BYTES: usize = 4096;

pub struct Outgoing {
    response: Response,
    sending: Sending,
}

enum Sending {
    Once,
    /// The same headers are likely to be sent again, as a poll's are, so they are built only once.
    Recurring,
    /// The body is this stream, and not the response's own.
    Piped(JsValue),
}

impl From<Response> for Outgoing {
    fn from(response: Response) -> Self {
        Self {
            response,
            sending: Sending::Once,
        }
    }
}

impl Outgoing {
    pub fn recurring(response: Response) -> Self {
        Self {
            response,
            sending: Sending::Recurring,
        }
    }

    /// A response with these headers, and the pipe that writes its body.
    pub fn piped(headers: Response) -> (Self, Pipe) {
        let (pipe, body) = Pipe::open(None);
        (
            Self {
                response: headers,
                sending: Sending::Piped(body),
            },
            pipe,
        )
    }

    pub fn body(&self) -> &Rope {
        &self.response.body
    }

    pub fn map(self, change: impl FnOnce(Response) -> Response) -> Self {
        Self {
            response: change(self.response),
            ..self
        }
    }

    pub fn into_response(self, context: &Context) -> Result<JsValue> {
        let options = match self.sending {
            Sending::Piped(body) => return with_stream(&self.response, &body),
            Sending::Once => options(&self.response)?,
            Sending::Recurring => remembered_options(&self.response)?,
        };
        if !self.response.content_type.is_empty()
            && let Some(bytes @ [_, ..]) = self.response.body.contiguous()
            && bytes.len() <= CHEAPER_AS_TEXT_BYTES
            && let Ok(text) = str::from_utf8(bytes)
        {
            return js::checked(js::NewResponse::of_text(text, &options)).map(Into::into);
        }
        new_response(&body(self.response.body, context), &options)
    }
}

pub(super) fn with_stream(headers: &Response, body: &JsValue) -> Result<JsValue> {
    new_response(body, &options(headers)?)
}

fn new_response(body: &JsValue, options: &js::Options) -> Result<JsValue> {
    js::checked(js::NewResponse::new(body, options)).map(Into::into)
}

fn options(response: &Response) -> Result<js::Options> {
    let headers = js::Headers::new();
    let add =
        |name, value: &str| js::checked(js::constant(name, |name| headers.append(name, value)));
    if !response.content_type.is_empty() {
        add("content-type", response.content_type)?;
    }
    for (name, value) in &response.headers {
        add(name, value)?;
    }
    let options = js::Options::new();
    options.set_status(response.status);
    options.set_headers(&headers);
    Ok(options)
}

fn remembered_options(response: &Response) -> Result<js::Options> {
    thread_local! {
        static BUILT: RefCell<LruCache<(u16, String), js::Options>> = RefCell::new(LruCache::new(REMEMBERED_HEADERS));
    }
    let mut headers = String::with_capacity(320);
    headers.push_str(response.content_type);
    for (name, value) in &response.headers {
        headers.extend(["\n", name, ":", value]);
    }
    let key = (response.status, headers);
    BUILT.with_borrow_mut(|built| {
        if let Some(options) = built.get(&key) {
            return Ok(options.clone());
        }
        // Of all that can stand for options, a response is the quickest for the runtime to read.
        let options: js::Options =
            new_response(&JsValue::NULL, &options(response)?)?.unchecked_into();
        built.insert(key, options.clone());
        Ok(options)
    })
}

fn body(bytes: Rope, context: &Context) -> JsValue {
    if bytes.len() == 0 {
        return JsValue::NULL;
    }
    if bytes.len() <= pipe::WHOLE_BODY_BYTES {
        return js::bytes(bytes).into();
    }
    // Handing it over piece by piece means that it is never in memory twice.
    let (pipe, body) = Pipe::open(Some(bytes.len() as u64));
    context.spawn(pipe.send(bytes));
    body
}
