//! Calls to agents: their token, a limit on silence, size caps, and faults that give nothing away.

mod events;
pub mod guard;
mod secrets;

pub use events::Events;

use crate::error::{Error, Result};
use crate::json::Rope;
use crate::json::read::{self, Object, Raw};
use crate::model::time::SECOND;
use crate::model::{FailureCode, Fault, MAX_TASK_BYTES, Millis, Trace};
use crate::platform::{self, Body, Env, Fetcher, Url};
use crate::wire::http;
use secrets::Secrets;

const MAX_REPLY_BYTES: usize = MAX_TASK_BYTES as usize;
const MAX_ERROR_BYTES: usize = 64 * 1024;
/// A service binding ignores the host, but a request needs one.
const SERVICE_URL: &str = "https://service.invalid/";

/// Where an agent is, and how to be let in.
pub struct Endpoint {
    pub url: String,
    pub secrets: Secrets,
    via: Fetcher,
    token: Option<String>,
    silence: Millis,
}

impl Endpoint {
    pub fn from_settings(settings: &Object<'_>, env: &Env) -> Result<Self> {
        let service = settings.get("service", |raw| {
            env.service(&read::string(raw)?).ok_or_else(|| Error::invalid("names no service binding of this Worker"))
        })?;
        let token = settings.get("token_secret", |raw| {
            let token = env.text(&read::string(raw)?).map(|token| token.trim().to_owned());
            let usable = |token: &String| !token.is_empty() && http::is_printable(token);
            token
                .filter(usable)
                .ok_or_else(|| Error::invalid("must be the name of a secret that is set to printable ASCII"))
        })?;
        let url = settings.get("url", url)?.or(service.is_some().then(|| SERVICE_URL.to_owned()));
        let (url, secrets) = (url.ok_or_else(|| Error::invalid("needs a url or a service"))?, Secrets::default());
        secrets.add_url(&url);
        secrets.add(token.as_deref().unwrap_or_default());
        Ok(Self {
            url,
            secrets,
            via: service.unwrap_or_else(Fetcher::internet),
            token,
            silence: settings.get("timeout_seconds", read::seconds)?.unwrap_or(300 * SECOND),
        })
    }

    /// The URL with `path` added, before any query.
    pub fn below(&self, path: &str) -> String {
        let (base, query) = self.url.split_at(self.url.find('?').unwrap_or(self.url.len()));
        format!("{}{path}{query}", base.trim_end_matches('/'))
    }

    /// Whether the token is as safe on its way to this URL as to the endpoint's own.
    pub fn may_send_to(&self, url: &str) -> bool {
        let secure = self.url != SERVICE_URL && Url::parse(&self.url).is_some_and(|own| own.is_https());
        Url::parse(url).is_some_and(|url| url.is_https() || !secure)
    }

    /// Posts `body` as JSON, or with none makes a `GET`. Dropping the reply aborts the call.
    pub async fn send(
        &self,
        url: &str,
        headers: &[(&'static str, &str)],
        body: Option<Rope>,
        trace: Option<&Trace>,
    ) -> Result<Reply<'_>, Fault> {
        let authorization = self.token.as_ref().map(|token| format!("Bearer {token}"));
        let mut all = headers.to_vec();
        all.extend(authorization.as_deref().map(|value| ("authorization", value)));
        all.extend(trace.and_then(|trace| trace.traceparent.as_deref()).map(|value| ("traceparent", value)));
        all.extend(body.is_some().then_some(("content-type", http::JSON)));
        let response = self.patiently(self.via.send(url, &all, body), "The agent could not be reached.").await?;
        let retry_after = response.header("retry-after").and_then(|value| match value.trim().parse::<f64>() {
            Ok(seconds) => Some((seconds * SECOND as f64) as Millis),
            Err(_) => platform::parse_http_date(&value).map(|at| at.saturating_sub(platform::now())),
        });
        let content_type = response.header("content-type").unwrap_or_default();
        Ok(Reply { endpoint: self, status: response.status(), content_type, retry_after, body: response.body() })
    }

    async fn patiently<T, E>(&self, work: impl Future<Output = Result<T, E>>, if_broken: &str) -> Result<T, Fault> {
        let silent = || Fault::passing(format!("The agent was silent for {} s.", self.silence.div_ceil(SECOND)));
        platform::within(self.silence, work).await.ok_or_else(silent)?.map_err(|_| Fault::passing(if_broken))
    }
}

/// A setting that is an `http` or `https` URL.
pub fn url(raw: &Raw) -> Result<String> {
    let url = read::string(raw)?.trim().to_owned();
    match Url::parse(&url) {
        Some(parsed) if !parsed.has_credentials => Ok(url),
        _ => Err(Error::invalid("must be an http or https URL, with no user name or password")),
    }
}

pub struct Reply<'a> {
    endpoint: &'a Endpoint,
    pub status: u16,
    pub content_type: String,
    retry_after: Option<Millis>,
    body: Body,
}

impl<'a> Reply<'a> {
    pub fn media_type(&self) -> String {
        http::media_type(&self.content_type)
    }

    pub fn is_success(&self) -> bool {
        (200..300).contains(&self.status)
    }

    /// What this status means for the task, when it is not one that the agent's kind expects.
    pub fn fault(&self) -> Fault {
        let message = format!("The agent answered HTTP {}.", self.status);
        match self.status {
            408 | 429 | 500.. => Fault { retry_after: Some(self.retry_after.unwrap_or(0)), ..Fault::passing(message) },
            401 | 403 => Fault::lasting(
                FailureCode::AgentError,
                format!("{message} It does not accept this server's credentials."),
            ),
            300..=399 => Fault::lasting(FailureCode::AgentError, format!("{message} Redirects are not followed.")),
            _ => Fault::lasting(FailureCode::AgentError, message),
        }
    }

    async fn next(&mut self) -> Result<Option<Vec<u8>>, Fault> {
        self.endpoint.patiently(self.body.next(), "The agent's reply broke off.").await
    }

    async fn up_to(&mut self, limit: usize) -> Result<Vec<u8>, Fault> {
        let mut whole = Rope::default();
        while let Some(piece) = self.next().await? {
            whole.push(&piece);
            if whole.len() > limit {
                return Err(Fault::too_large());
            }
        }
        Ok(whole.into_vec())
    }

    pub async fn bytes(&mut self) -> Result<Vec<u8>, Fault> {
        self.up_to(MAX_REPLY_BYTES).await
    }

    /// An error's body, or nothing if it is long or slow: the status already says enough.
    pub async fn error_body(&mut self) -> Vec<u8> {
        platform::within(5 * SECOND, self.up_to(MAX_ERROR_BYTES)).await.and_then(Result::ok).unwrap_or_default()
    }

    pub fn events(self) -> Events<'a> {
        Events::new(self)
    }
}
