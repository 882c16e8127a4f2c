//! One request in hand, and the reply to it.

use crate::error::{Error, Kind, Result, Step};
use crate::json::object;
use crate::model::{Digest, MAX_WISH_BYTES, TaskId, Trace, Wishes};
use crate::platform::{self, Context, Env, Request, Url};
use crate::wire::http::{self, MAX_BODY_BYTES, Response};
use std::cell::{Cell, OnceCell};
use wasm_bindgen::JsValue;

pub struct Exchange {
    pub request: Request,
    pub env: Env,
    pub context: Context,
    /// The task that the request is about, for the log.
    pub task: Cell<Option<TaskId>>,
    url: String,
    request_id: OnceCell<String>,
}

pub struct Outgoing {
    pub response: Response,
    /// The body, if it is still being written.
    pub stream: Option<JsValue>,
    /// The same headers are likely to be sent again.
    pub recurs: bool,
}

impl From<Response> for Outgoing {
    fn from(response: Response) -> Self {
        Self {
            response,
            stream: None,
            recurs: false,
        }
    }
}

impl Exchange {
    pub fn new(request: Request, env: Env, context: Context) -> Self {
        Self {
            url: request.url(),
            request,
            env,
            context,
            task: Cell::new(None),
            request_id: OnceCell::new(),
        }
    }

    /// The runtime has normalised the URL, so it can be cut up with no parser.
    fn split_url(&self) -> (&str, &str) {
        let path_start = self
            .url
            .match_indices('/')
            .nth(2)
            .map_or(self.url.len(), |(place, _)| place);
        self.url.split_at(path_start)
    }

    pub fn origin(&self) -> &str {
        self.split_url().0
    }

    pub fn path(&self) -> &str {
        self.split_url().1.split('?').next().unwrap_or_default()
    }

    pub fn query(&self) -> &str {
        self.url.split_once('?').map_or("", |(_, query)| query)
    }

    /// Cloudflare's own id where there is one, so that its logs and ours can be joined.
    pub fn request_id(&self) -> &str {
        self.request_id.get_or_init(|| {
            let plain = |id: &String| {
                id.len() <= 64
                    && id
                        .bytes()
                        .all(|byte| byte.is_ascii_alphanumeric() || byte == b'-')
            };
            self.request
                .header("cf-ray")
                .filter(plain)
                .unwrap_or_else(|| platform::random().unwrap_or_default().to_string())
        })
    }

    pub fn trace(&self, output_modes: Vec<String>) -> Result<Trace> {
        Ok(Trace {
            request_id: self.request_id().to_owned(),
            origin: self.vouched_origin(),
            traceparent: self
                .request
                .header("traceparent")
                .and_then(http::traceparent),
            wishes: Wishes {
                extensions: self.extensions()?,
                output_modes,
            },
        })
    }

    /// A caller writes the `Host` header, and an agent posts its output and token to this origin. So
    /// it is empty unless Cloudflare routed the request by it, or it cannot lead off the machine.
    fn vouched_origin(&self) -> String {
        match Url::parse(self.origin()) {
            Some(url) if url.is_loopback() => url.origin(),
            // Cloudflare routes by the name alone, whatever port the header gives.
            Some(url) if url.is_https() && self.request.has_data_centre() => {
                format!("https://{}", url.host)
            }
            _ => String::new(),
        }
    }

    fn extensions(&self) -> Result<Option<String>> {
        match self
            .request
            .header("a2a-extensions")
            .or_else(|| self.request.header("x-a2a-extensions"))
        {
            Some(uris) if uris.len() > MAX_WISH_BYTES || !http::is_printable(&uris) => Err(
                Error::invalid("A2A-Extensions must be at most 4 KiB of printable ASCII."),
            ),
            Some(uris) if !uris.is_empty() => Ok(Some(uris)),
            _ => Ok(None),
        }
    }

    /// `A2A-Version`, from a header or else from the query.
    pub fn version(&self) -> Option<String> {
        let in_query = || {
            form_urlencoded::parse(self.query().as_bytes())
                .find(|(name, _)| name.eq_ignore_ascii_case("a2a-version"))
        };
        self.request
            .header("a2a-version")
            .filter(|version| !version.is_empty())
            .or_else(|| in_query().map(|(_, value)| value.into_owned()))
    }

    pub fn idempotency_key(&self) -> Option<Digest> {
        let key = self
            .request
            .header("idempotency-key")
            .filter(|key| !key.is_empty())?;
        Some(Digest::of("idempotency key", &[key.as_bytes()]))
    }

    pub fn has_etag(&self, etag: &str) -> bool {
        self.request
            .header("if-none-match")
            .is_some_and(|tags| http::etag_matches(&tags, etag))
    }

    /// Gives a response an ETag of its content, and makes it a 304 if the caller has that.
    pub fn revalidated(&self, response: Response) -> Response {
        let etag = format!(
            "\"{}\"",
            Digest::of("etag", &response.body.pieces().collect::<Vec<_>>())
        );
        let response = if self.has_etag(&etag) {
            Response {
                headers: response.headers,
                ..Response::empty(304)
            }
        } else {
            response
        };
        response.header("etag", etag)
    }

    pub async fn body(&self) -> Result<Vec<u8>> {
        let read = self.body_up_to(MAX_BODY_BYTES).await?;
        read.ok_or_else(|| {
            Kind::BodyTooLarge.because("The request's body is larger than the limit of 4 MiB.")
        })
    }

    /// `None` if it is longer.
    pub async fn body_up_to(&self, limit: usize) -> Result<Option<Vec<u8>>> {
        self.request
            .body()
            .up_to(limit)
            .await
            .map_err(|_| Error::invalid("The request's body broke off."))
    }

    pub fn disclose(&self, error: Error) -> Error {
        disclose(error, self.request_id(), self.task.get())
    }
}

/// Logs a fault of the server's own, and returns as much of any error as its caller may see.
pub fn disclose(error: Error, request_id: &str, task: Option<TaskId>) -> Error {
    let outline = match (error.kind, error.path.first()) {
        (Kind::BadSetting, Some(Step::Key(name))) => {
            format!("The server's {name} setting is not valid. Its log says why.")
        }
        (Kind::BadSetting | Kind::Internal, _) => {
            "The server had an internal error. Its log says why.".into()
        }
        (Kind::Unavailable | Kind::Storage, _) => {
            "The server cannot do this just now. Try again shortly.".into()
        }
        _ => return error,
    };
    platform::log(
        object! { "event": error.log_event(), "task_id": task, "request_id": request_id, "cause": error.to_string() },
    );
    error.kind.because(outline)
}
