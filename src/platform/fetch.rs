//! Requests to the internet, to a service binding or to an object.

use super::{Response, js};
use crate::json::Rope;
use crate::protocol::Unreachable;
use crate::protocol::framing::{CALL_HEADER, FramedCall};
use wasm_bindgen::{JsCast, JsValue};
use worker::AbortController;

const USER_AGENT: &str = concat!("a2a-edge/", env!("CARGO_PKG_VERSION"));

#[derive(Clone)]
pub struct Fetcher(pub(super) js::Fetcher);

/// A request's body, once it has left the wasm. It can be sent more than once.
pub struct Payload(JsValue);

impl From<Rope> for Payload {
    fn from(body: Rope) -> Self {
        Self(js::bytes(body).into())
    }
}

impl From<JsValue> for Unreachable {
    fn from(thrown: JsValue) -> Self {
        let has = |flag| js::member(&thrown, flag).is_truthy();
        Self {
            cause: js::describe(&thrown),
            overloaded: has("overloaded"),
            threw: has("remote") && !has("retryable"),
        }
    }
}

/// Aborts a request when dropped.
pub(super) type Abort = scopeguard::ScopeGuard<AbortController, fn(AbortController)>;

impl Fetcher {
    pub fn internet() -> Self {
        Self(worker::js_sys::global().unchecked_into())
    }

    /// A `POST` if there is a body, or else a `GET`. It follows no redirect, and dropping the future
    /// or the response aborts it.
    pub async fn send(
        &self,
        url: &str,
        headers: &[(&str, &str)],
        body: Option<&Payload>,
    ) -> Result<Response, Unreachable> {
        let abort: Abort = scopeguard::guard(AbortController::default(), AbortController::abort);
        let all = js::Headers::new();
        for (name, value) in headers {
            all.append(&(*name).into(), value)?;
        }
        if !headers.iter().any(|(name, _)| *name == "user-agent") {
            all.append(&"user-agent".into(), USER_AGENT)?;
        }
        let options = js::Options::new();
        options.set_headers(&all);
        if let Some(body) = body {
            options.post(&body.0);
        }
        js::constant("manual", |manual| options.set_redirect(manual));
        options.set_signal(&abort.signal());
        let response = js::settled(self.0.fetch(&url.into(), &options)).await?;
        Ok(Response::new(response, Some(abort)))
    }

    /// A request to one of this Worker's own objects.
    pub(super) async fn call(&self, call: FramedCall) -> Result<Response, Unreachable> {
        let options = js::Options::new();
        match call {
            FramedCall::InHeader(json) => {
                let headers = js::Headers::new();
                js::constant(CALL_HEADER, |name| headers.append(name, &json))?;
                options.set_headers(&headers);
            }
            FramedCall::InBody(json) => options.post(&js::bytes(json)),
        }
        let sent = js::constant("http://object/", |url| self.0.fetch(url, &options));
        drop(options);
        Ok(Response::new(js::settled(sent).await?, None))
    }
}
