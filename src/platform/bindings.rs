//! Requests to the internet, to a service binding or to an object.

use super::{Response, js};
use crate::json::Rope;
use wasm_bindgen::{JsCast, JsValue};

#[derive(Clone)]
pub struct Fetcher(pub(super) js::Fetcher);

/// No reply came, or it broke off.
#[derive(Debug)]
pub struct Unreachable {
    pub cause: String,
    /// The object has more requests than it can serve, and a retry would make that worse.
    pub overloaded: bool,
    /// The other Worker was reached, and its code threw.
    pub threw: bool,
}

/// A request's body, once it has left the wasm. It can be sent more than once.
pub struct Payload(JsValue);

impl From<Rope> for Payload {
    fn from(body: Rope) -> Self {
        Self(js::bytes(&body).into())
    }
}

const USER_AGENT: &str = concat!("a2a-edge/", env!("CARGO_PKG_VERSION"));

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
pub(super) struct Abort(js::AbortController);

impl Drop for Abort {
    fn drop(&mut self) {
        let _ = self.0.abort();
    }
}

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
        let abort = Abort(js::AbortController::new());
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
            js::constant("POST", |post| options.set_method(post));
            options.set_body(&body.0);
        }
        js::constant("manual", |manual| options.set_redirect(manual));
        options.set_signal(&abort.0.signal());
        let response = js::settled(self.0.fetch(&url.into(), &options)).await?;
        Ok(Response::new(response, Some(abort)))
    }

    /// A request to one of this Worker's own objects.
    pub async fn call(
        &self,
        headers: &[(&'static str, &str)],
        body: Option<&Rope>,
    ) -> Result<Response, Unreachable> {
        let options = options(headers, body)?;
        let response = js::settled(js::constant("http://object/", |url| {
            self.0.fetch(url, &options)
        }))
        .await?;
        Ok(Response::new(response, None))
    }
}

fn options(headers: &[(&'static str, &str)], body: Option<&Rope>) -> js::Thrown<js::Options> {
    let options = js::Options::new();
    if !headers.is_empty() {
        options.set_headers(&js::headers(headers.iter().copied())?);
    }
    if let Some(body) = body {
        js::constant("POST", |post| options.set_method(post));
        options.set_body(&js::bytes(body));
    }
    Ok(options)
}
