//! One request in hand: what HTTP says about it, and the way from it to [`Tasks`].

mod body;
mod joining;
mod operator;
mod permit;
mod port;
mod replies;
mod stream;

pub use operator::Operator;
pub use port::{Location, distrust_copies};
pub use stream::Narrator;

use crate::auth::Principal;
use crate::config::Settings;
use crate::error::{Error, Result};
use crate::http;
use crate::model::{
    Cursor, Digest, Instant, MAX_WISH_BYTES, RetryKey, Seq, Span, Submit, TaskId, TaskRef, Trace,
    Wishes,
};
use crate::platform::{self, Context, Env, Request, Url};
use crate::service::{self, Poll, SendRequest};
use std::cell::{Cell, OnceCell, RefCell};
use std::ops::Range;
use std::rc::Rc;

/// It is kept for as long as the request lasts.
const MAX_CONTENT_TYPE_BYTES: usize = 1024;

pub type Tasks<'a> = service::Tasks<'a, Location>;

pub struct Exchange {
    pub request: Request,
    pub env: Env,
    pub context: Context,
    /// A short body, which the entry has read. It is empty only if it came too slowly.
    body_in_hand: RefCell<Option<Vec<u8>>>,
    subject: Cell<Subject>,
    /// Whose tasks it is about, for the log.
    principal: OnceCell<Rc<Principal>>,
    url: String,
    /// Where the path lies in the URL.
    path: Range<usize>,
    content_type: OnceCell<Option<String>>,
    request_id: OnceCell<String>,
    permits: permit::Permits,
}

/// What a request is about, for the log.
#[derive(Clone, Copy, PartialEq)]
enum Subject {
    Unknown,
    Task(TaskId),
    /// A list reads many tasks at once, and is about none of them.
    List,
}

impl Exchange {
    pub fn new(request: Request, body: Option<Vec<u8>>, env: Env, context: Context) -> Rc<Self> {
        let url = request.url();
        Rc::new(Self {
            path: http::path_in(&url),
            url,
            request,
            body_in_hand: RefCell::new(body),
            env,
            context,
            subject: Cell::new(Subject::Unknown),
            principal: OnceCell::new(),
            content_type: OnceCell::new(),
            request_id: OnceCell::new(),
            permits: permit::Permits::default(),
        })
    }

    /// Names this task in the log, if the request fails.
    pub fn note_task(&self, id: TaskId) {
        if self.subject.get() != Subject::List {
            self.subject.set(Subject::Task(id));
        }
    }

    pub fn settings(&self) -> Result<Rc<Settings>> {
        Settings::of(&self.env)
    }

    /// Checks the token, and gives its caller's tasks. `agent` is the one that the path names.
    pub async fn tasks<'a>(self: &Rc<Self>, agent: Option<&'a str>) -> Result<Tasks<'a>> {
        if self.request.has_header("x-owner") {
            return Err(Box::pin(self.refuse_stand_in()).await);
        }
        self.own_tasks(agent).await
    }

    async fn own_tasks<'a>(self: &Rc<Self>, agent: Option<&'a str>) -> Result<Tasks<'a>> {
        let arrived = platform::now();
        let settings = self.settings()?;
        let principal = self.authenticate(&settings, arrived).await?;
        let tasks = self.tasks_of(principal, settings, agent, arrived);
        if tasks.is_err() {
            Box::pin(self.discard_body()).await;
        }
        tasks
    }

    async fn authenticate(&self, settings: &Settings, now: Instant) -> Result<Rc<Principal>> {
        let authorization = self.request.long_header("authorization");
        let check = settings
            .authority
            .authenticate(authorization.as_deref(), now);
        let token_bytes = authorization.as_ref().map_or(0, String::len);
        self.as_stranger(token_bytes, check).await
    }

    fn tasks_of<'a>(
        self: &Rc<Self>,
        principal: Rc<Principal>,
        settings: Rc<Settings>,
        agent: Option<&'a str>,
        arrived: Instant,
    ) -> Result<Tasks<'a>> {
        self.principal.get_or_init(|| principal.clone());
        self.admit(&principal)?;
        Ok(Tasks {
            agents: settings.agents.clone(),
            port: Location::new(self.clone(), settings, principal.caller.owner),
            principal,
            agent,
            arrived,
        })
    }

    fn origin(&self) -> &str {
        self.url.get(..self.path.start).unwrap_or_default()
    }

    /// Where callers reach this server.
    pub fn base_url<'a>(&'a self, settings: &'a Settings) -> &'a str {
        settings.public_url.as_deref().unwrap_or(self.origin())
    }

    pub fn path(&self) -> &str {
        self.url.get(self.path.clone()).unwrap_or_default()
    }

    pub fn query(&self) -> &str {
        self.url.get(self.path.end + 1..).unwrap_or_default()
    }

    /// A header that is there and not empty.
    pub fn header(&self, name: &'static str) -> Option<String> {
        self.request.header(name).filter(|value| !value.is_empty())
    }

    pub fn content_type(&self) -> Option<&str> {
        self.content_type
            .get_or_init(|| {
                let mut value = self.header("content-type")?;
                value.truncate(value.floor_char_boundary(MAX_CONTENT_TYPE_BYTES));
                value.shrink_to_fit();
                Some(value)
            })
            .as_deref()
    }

    /// Cloudflare's own id where there is one, so that its logs and ours can be joined.
    pub fn request_id(&self) -> &str {
        self.request_id.get_or_init(|| {
            if let Some(ray) = self.header("cf-ray")
                && ray.len() <= 64
                && ray
                    .bytes()
                    .all(|byte| byte.is_ascii_alphanumeric() || byte == b'-')
            {
                return ray;
            }
            platform::random().map_or_else(|_| "unknown".into(), |id| id.to_string())
        })
    }

    /// A poll of this task, with what the headers say of it.
    pub fn poll_request(&self, task: TaskRef) -> Poll {
        let known = self
            .request
            .header("if-none-match")
            .map(|tags| http::known_revisions(&tags));
        Poll {
            task,
            // A `POST` has no 304.
            takes_unchanged: known.is_some() && self.request.method() != "POST",
            known,
            wait: self.preferred_wait(),
        }
    }

    pub fn preferred_wait(&self) -> Option<Span> {
        http::preferred_wait(&self.request.header("prefer")?)
    }

    /// A send of this message, with what the headers say of it.
    pub fn send_request(&self, mut submit: Submit) -> Result<SendRequest> {
        if submit.seen.is_none() {
            submit.seen = self.seen_event()?;
        }
        Ok(SendRequest {
            submit,
            key: self.idempotency_key(),
            likeness: None,
            if_closed: None,
            trace: self.trace()?,
        })
    }

    pub fn trace(&self) -> Result<Trace> {
        Ok(Trace {
            request_id: self.request_id().to_owned(),
            origin: self.vouched_origin(),
            traceparent: self.header("traceparent").and_then(http::traceparent),
            wishes: Wishes {
                extensions: self.extensions()?,
                output_modes: Vec::new(),
            },
        })
    }

    pub fn idempotency_key(&self) -> Option<RetryKey> {
        let key = self.header("idempotency-key")?;
        Some(RetryKey(Digest::of("idempotency key", &[key.as_bytes()])))
    }

    /// An empty one is refused too: its sender meant to name a question, and must not answer just any.
    fn seen_event(&self) -> Result<Option<Seq>> {
        let Some(id) = self.request.header("x-seen-event-id") else {
            return Ok(None);
        };
        match id.parse() {
            Ok(seq) => Ok(Some(seq)),
            Err(_) => Err(Error::invalid("X-Seen-Event-ID is not the id of an event.")),
        }
    }

    pub fn resume_point(&self) -> Option<Cursor> {
        Some(Cursor {
            text: self.header("last-event-id")?,
            name: "Last-Event-ID",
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
        let Some(uris) = self
            .header("a2a-extensions")
            .or_else(|| self.header("x-a2a-extensions"))
        else {
            return Ok(None);
        };
        if uris.len() > MAX_WISH_BYTES || !http::is_printable(&uris) {
            return Err(Error::invalid(
                "A2A-Extensions must be at most 4 KiB of printable ASCII.",
            ));
        }
        Ok(Some(uris))
    }
}
