//! An agent's reply: its body within limits, and what its status means for the task.

use super::{Endpoint, Events, Reason, reason};
use crate::error::Error;
use crate::http;
use crate::json::Rope;
use crate::model::{FailureCode, Fault, MAX_TASK_BYTES, Span};
use crate::platform::{self, Body, Response, Runtime, Undecoded, Url};
use crate::protocol::framing::Pieces;
use crate::room::{Claim, UNCOUNTED_BYTES};

pub(super) const MAX_REPLY_BYTES: usize = MAX_TASK_BYTES as usize;
const MAX_ERROR_BYTES: usize = 64 * 1024;
const ROOM_STEP: usize = 32 * 1024;
const ERROR_PATIENCE: Span = Span::seconds(5);

const IP_ADDRESS: &str = "The agent's url is an IP address, which a Worker on Cloudflare cannot fetch (error 1003). \
                          Give it a host name: a DNS record, or a Tunnel for a private host.";

pub struct AgentReply<'a> {
    endpoint: &'a Endpoint,
    pub status: u16,
    /// Empty if the reply has none.
    pub content_type: String,
    pub content_disposition: Option<String>,
    retry_after: Option<Span>,
    is_from_ip_address: bool,
    body: Body,
    /// A piece of the body that was looked at, and is still to be read.
    peeked: Option<Vec<u8>>,
    room: Claim,
}

impl<'a> AgentReply<'a> {
    pub(super) fn new(endpoint: &'a Endpoint, url: &Url, response: Response, room: Claim) -> Self {
        Self {
            endpoint,
            status: response.status(),
            content_type: response.header("content-type").unwrap_or_default(),
            content_disposition: response.header("content-disposition"),
            retry_after: response
                .header("retry-after")
                .and_then(|value| retry_after(&value)),
            is_from_ip_address: url.is_ip_address(),
            body: response.body(),
            peeked: None,
            room,
        }
    }

    pub fn media_type(&self) -> String {
        http::media_type(&self.content_type)
    }

    pub fn is_success(&self) -> bool {
        (200..300).contains(&self.status)
    }

    /// What this reply means for the task, when its status is not one that the agent's kind expects.
    pub async fn fault(mut self) -> Fault {
        let body = self.error_body().await;
        self.fault_with(&body)
    }

    /// The same, for a caller who has taken the body.
    pub fn fault_with(&self, body: &[u8]) -> Fault {
        if self.status == 403
            && self.is_from_ip_address
            && memchr::memmem::find(body, b"1003").is_some()
        {
            return Fault::lasting(FailureCode::AgentError, IP_ADDRESS);
        }
        let reason = Reason::in_body(body);
        let mut message = format!("The agent answered HTTP {}.", self.status);
        let words = self.endpoint.secrets.quote(&reason.text());
        if (300..400).contains(&self.status) {
            message.push_str(
                " Redirects are not followed, other than a 301, 307 or 308 within the origin.",
            );
        } else if self.status == 401 || (self.status == 403 && words.is_empty()) {
            message.push_str(" It does not accept this server's credentials.");
        }
        if !words.is_empty() && self.status >= 400 {
            message.extend([" ", &words]);
        }
        let fault = match self.status {
            _ if reason.is_quota() => return Fault::lasting(FailureCode::AgentError, message),
            status if reason::means_away(status) => Fault::away(message),
            408 | 500.. => Fault::passing(message),
            _ => return Fault::lasting(FailureCode::AgentError, message),
        };
        Fault {
            retry_after: self.retry_after.or(fault.retry_after),
            ..fault
        }
    }

    /// Reads no further until there is room for what is `kept` of the reply, and for what is still
    /// to be decoded, which is in memory twice meanwhile. The agent waits.
    pub(super) async fn make_room(&mut self, kept: usize, undecoded: usize) {
        let mut rounded = 0;
        if kept + undecoded > UNCOUNTED_BYTES {
            rounded = (kept + 2 * undecoded).next_multiple_of(ROOM_STEP);
        }
        self.room.wait_for_more(rounded, &Runtime).await;
        self.body.use_room(rounded);
    }

    pub(super) async fn next(&mut self) -> Result<Option<Vec<u8>>, Fault> {
        if let Some(piece) = self.peeked.take() {
            return Ok(Some(piece));
        }
        let piece = self.endpoint.patiently(self.body.next()).await?;
        piece.map_err(|_| Fault::passing("The agent's reply broke off."))
    }

    /// Whether the body is one JSON document. Servers mislabel it, so its start has a say.
    pub async fn is_one_document(&mut self) -> Result<bool, Fault> {
        let media_type = self.media_type();
        if media_type == http::EVENT_STREAM || http::is_json_lines(&media_type) {
            return Ok(false);
        }
        while let Some(piece) = self.next().await? {
            let Some(&first) = piece.trim_ascii_start().first() else {
                continue;
            };
            self.peeked = Some(piece);
            // An event begins with the name of a field, and a comment with a colon.
            let begins_event = first.is_ascii_lowercase() || first == b':';
            return Ok(first == b'{' || (http::is_json(&media_type) && !begins_event));
        }
        Ok(false)
    }

    async fn up_to(&mut self, limit: usize) -> Result<Vec<u8>, Fault> {
        let mut whole = Rope::default();
        while let Some(piece) = self.next().await? {
            whole.push(&piece);
            if whole.len() > limit {
                return Err(Fault::too_large());
            }
            self.make_room(0, whole.len()).await;
        }
        Ok(whole.into_vec())
    }

    pub async fn bytes(&mut self) -> Result<Vec<u8>, Fault> {
        self.up_to(MAX_REPLY_BYTES).await
    }

    /// A body that is meant to be JSON.
    pub fn recoded(&self, body: Vec<u8>) -> Result<Vec<u8>, Fault> {
        to_utf8(body, &self.content_type)
    }

    /// A body that is text, in the charset that it is labelled with.
    pub fn text(&self, body: Vec<u8>) -> Result<String, Fault> {
        let charset = http::charset(&self.content_type);
        match platform::decode_text(&body, charset, MAX_REPLY_BYTES) {
            Ok(decoded) => {
                drop(body);
                Ok(decoded.text.into_string())
            }
            Err(Undecoded::TooLong) => Err(Fault::too_large()),
            Err(Undecoded::UnknownCharset) => {
                Err(Error::invalid("Its charset is not known.").into())
            }
        }
    }

    /// An error's body, or nothing if it is long or slow: the status already says enough.
    pub async fn error_body(&mut self) -> Vec<u8> {
        match platform::within(ERROR_PATIENCE, self.up_to(MAX_ERROR_BYTES)).await {
            Some(Ok(body)) => body,
            Some(Err(_)) | None => Vec::new(),
        }
    }

    pub fn events(self) -> Events<'a> {
        Events::new(self)
    }
}

/// JSON and events are meant to be UTF-8, and often are under another label. So that is tried first.
/// Bytes that are not in the charset of their label either come back as they are.
pub(super) fn to_utf8(bytes: Vec<u8>, content_type: &str) -> Result<Vec<u8>, Fault> {
    let charset = http::charset(content_type);
    if charset.eq_ignore_ascii_case("utf-8") || str::from_utf8(&bytes).is_ok() {
        return Ok(bytes);
    }
    match platform::decode_text(&bytes, charset, MAX_REPLY_BYTES) {
        Ok(decoded) if !decoded.has_replacements => {
            drop(bytes);
            Ok(decoded.text.into_vec())
        }
        Ok(_) | Err(Undecoded::UnknownCharset) => Ok(bytes),
        Err(Undecoded::TooLong) => Err(Fault::too_large()),
    }
}

/// Seconds, or a date.
fn retry_after(value: &str) -> Option<Span> {
    if let Ok(seconds) = value.trim().parse() {
        return Some(Span::seconds(seconds));
    }
    // Some servers send a fraction. The standard library's parser would add 12 KB to the wasm.
    match serde_json::from_str(value) {
        Ok(seconds) => Some(Span::from_fractional_seconds(seconds)),
        Err(_) => platform::parse_http_date(value).map(|at| at - platform::now()),
    }
}
