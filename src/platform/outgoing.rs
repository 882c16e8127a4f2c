//! A response on its way to the runtime.

use super::{Context, Pipe, Stream, head, js, pipe};
use crate::error::Result;
use crate::http::Response;
use crate::json::Rope;
use std::cell::RefCell;
use std::rc::{Rc, Weak};
use wasm_bindgen::JsValue;

/// A buffer costs the runtime more to make than a short string.
const CHEAPER_AS_TEXT_BYTES: usize = 4096;

pub struct Outgoing {
    response: Response,
    sending: Sending,
}

enum Sending {
    Once,
    /// Much the same headers are likely to be sent again, as a poll's are.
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

    pub fn streamed(headers: Response, body: Stream) -> Self {
        Self {
            response: headers,
            sending: Sending::Piped(body.0),
        }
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
            Sending::Once => Rc::new(head::build(&self.response)?),
            Sending::Recurring => head::reuse(&self.response)?,
        };
        // With no type of ours, the runtime would give a string one of its own.
        if !self.response.content_type.is_empty() {
            if let Some(text) = self.response.body.as_shared().and_then(shared_text) {
                return new_response(&text, &options);
            }
            if let Some(text) = short_text(&self.response.body) {
                return js::checked(js::NewResponse::of_text(text, &options)).map(Into::into);
            }
        }
        new_response(&body(self.response.body, context), &options)
    }
}

pub(super) fn with_stream(headers: &Response, body: &JsValue) -> Result<JsValue> {
    new_response(body, &head::build(headers)?)
}

fn new_response(body: &JsValue, options: &js::Options) -> Result<JsValue> {
    js::checked(js::NewResponse::new(body, options)).map(Into::into)
}

fn short_text(body: &Rope) -> Option<&str> {
    let bytes = body.contiguous()?;
    if bytes.is_empty() || bytes.len() > CHEAPER_AS_TEXT_BYTES {
        return None;
    }
    str::from_utf8(bytes).ok()
}

/// A task that is polled hard is sent again and again, so the latest string is kept.
fn shared_text(body: &Rc<Rope>) -> Option<Rc<JsValue>> {
    thread_local!(static LATEST: RefCell<Option<(Weak<Rope>, Rc<JsValue>)>> = const { RefCell::new(None) });
    LATEST.with_borrow_mut(|latest| {
        // No other rope can come to lie at this address while there is a `Weak` for it.
        if let Some((rope, text)) = latest
            && rope.as_ptr() == Rc::as_ptr(body)
        {
            return Some(text.clone());
        }
        let text = Rc::new(JsValue::from_str(short_text(body)?));
        *latest = Some((Rc::downgrade(body), text.clone()));
        Some(text)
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
