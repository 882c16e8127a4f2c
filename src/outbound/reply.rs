//! An agent's reply: its body within limits, and what its status means for the task.

use super::{Endpoint, Events, Framing, Reason};
use crate::budget::{FREE_BYTES, MAX_SMALL_BYTES, Permit, STEP_WAIT};
use crate::error::excerpt;
use crate::http;
use crate::json::Rope;
use crate::model::{FailureCode, Fault, MAX_TASK_BYTES, Span, Timer};
use crate::platform::{self, Body, Response, Runtime, TextDecoder, Url};
use crate::protocol::framing::Pieces;
use std::rc::Rc;

pub(super) const MAX_REPLY_BYTES: usize = MAX_TASK_BYTES as usize;
/// A reply's permit grows in few steps, since replies that each hold one and wait for the next can
/// only go on one at a time.
const STEPS: [usize; 3] = [FREE_BYTES, 256 * 1024, MAX_SMALL_BYTES];
/// A file is seldom short, and a larger permit has it read in larger pieces.
const FILE_PERMIT_BYTES: usize = 256 * 1024;
/// Very short parts take about so many times their length once decoded, until an update has all that it may.
const EXPANSION: usize = 10;
const MAX_EXPANDED_BYTES: usize = 12 * 1024 * 1024;
const MAX_ERROR_BYTES: usize = 64 * 1024;
const ERROR_PATIENCE: Span = Span::seconds(5);

const IP_ADDRESS: &str = "The agent's url is an IP address, which a Worker on Cloudflare cannot fetch (error 1003). \
                          Give it a host name: a DNS record, or a Tunnel for a private host.";

pub struct AgentReply<'a> {
    endpoint: &'a Endpoint,
    pub status: u16,
    response: Response,
    is_from_ip_address: bool,
    body: Body,
    /// The end of a piece that was more than its reader asked for.
    unread: Vec<u8>,
    /// Made for the first piece of text, with the name of its charset.
    decoder: Option<(TextDecoder, String)>,
    permit: Rc<Permit>,
    /// What its reader has kept lies under the permit too.
    pub(super) kept_bytes: usize,
    /// What it has read and not yet decoded.
    gathered_bytes: usize,
    /// How much longer it may wait for room to decode that.
    patience: Span,
    pub(super) timer: Timer,
}

/// What the reader of a reply has kept of it, once that has ended.
pub struct Kept {
    permit: Rc<Permit>,
    bytes: usize,
}

impl Kept {
    pub fn under(permit: Rc<Permit>, bytes: usize) -> Self {
        permit.force(bytes);
        Self { permit, bytes }
    }

    pub fn set(&mut self, bytes: usize) {
        self.bytes = bytes;
        self.permit.force(bytes);
    }
}

impl<'a> AgentReply<'a> {
    pub(super) fn new(
        endpoint: &'a Endpoint,
        url: &Url,
        mut response: Response,
        permit: Permit,
    ) -> Self {
        Self {
            endpoint,
            status: response.status(),
            is_from_ip_address: url.is_ip_address(),
            body: response.body(),
            response,
            unread: Vec::new(),
            decoder: None,
            timer: Timer::default(),
            permit: Rc::new(permit),
            kept_bytes: 0,
            gathered_bytes: 0,
            patience: STEP_WAIT,
        }
    }

    /// Hangs up.
    pub fn into_kept(self) -> Kept {
        Kept {
            permit: self.permit,
            bytes: self.kept_bytes,
        }
    }

    /// Has it read under the same permit. With one of its own, it might wait for the room that its reader holds.
    pub(super) fn follow(&mut self, earlier: &Kept) {
        self.permit = earlier.permit.clone();
        self.kept_bytes = earlier.bytes;
    }

    pub fn header(&self, name: &'static str) -> Option<String> {
        self.response.header(name)
    }

    /// Empty if the reply declares none.
    pub fn media_type(&self) -> String {
        http::media_type(&self.header("content-type").unwrap_or_default())
    }

    /// A compressed body's length says nothing of what is read from it.
    pub fn declared_length(&self) -> Option<u64> {
        if self.header("content-encoding").is_some() {
            return None;
        }
        self.header("content-length")?.parse().ok()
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
        // A page says nothing that its status does not.
        let is_page = self.media_type() == http::HTML;
        let reason = Reason::in_body(if is_page { &[] } else { body });
        let words = self.endpoint.secrets.quote(&match self.status {
            400 | 422 => reason.whole_text(),
            _ => reason.text(),
        });
        let mut message = format!("The agent answered HTTP {}.", self.status);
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
        let asked_wait = self
            .header("retry-after")
            .and_then(|value| retry_after(&value));
        let mut fault = reason.for_status(self.status, asked_wait.is_some(), message);
        if !fault.is_lasting() {
            fault.retry_after = asked_wait.or(fault.retry_after);
        }
        fault
    }

    /// Reads no further until there is a permit for so much of the reply. The agent waits.
    pub(super) async fn cover(&mut self, bytes: usize) {
        self.cover_within(bytes, MAX_REPLY_BYTES).await;
    }

    /// The same, for a reader who will hold no more than `most`.
    async fn cover_within(&mut self, bytes: usize, most: usize) {
        let step = STEPS.into_iter().find(|step| bytes <= step + step / 8);
        let needed = match step {
            Some(FREE_BYTES) => bytes.min(FREE_BYTES),
            step => step.unwrap_or(most).min(most),
        };
        self.permit.cover(self.kept_bytes + needed, &Runtime).await;
        if bytes < self.gathered_bytes {
            self.patience = STEP_WAIT;
        }
        self.gathered_bytes = bytes;
        self.body.prepare_for(self.permit.size());
    }

    async fn next(&mut self) -> Result<Option<Vec<u8>>, Fault> {
        let piece = self
            .endpoint
            .patiently(&mut self.timer, self.body.next())
            .await?;
        // This piece may be the last of all that is then decoded.
        let bytes = self.gathered_bytes;
        let decoded_bytes = bytes.max((EXPANSION * bytes).min(MAX_EXPANDED_BYTES));
        let wait = self
            .permit
            .wait_to_work(decoded_bytes, self.patience, &Runtime);
        self.patience = wait.await;
        piece.map_err(|_| Fault::passing("The agent's reply broke off."))
    }

    /// The next piece, read by the charset that the reply declares.
    pub(super) async fn next_text(&mut self) -> Result<Option<String>, Fault> {
        let piece = self.next().await?;
        let bytes = piece.as_deref().unwrap_or_default();
        let (decoder, charset) = match &mut self.decoder {
            Some(made) => made,
            unmade => {
                let content_type = self.response.header("content-type");
                let charset = http::charset(bytes, content_type.as_deref());
                let decoder = TextDecoder::new(charset).map_err(|_| undecoded(charset))?;
                unmade.insert((decoder, charset.to_owned()))
            }
        };
        match decoder.decode(bytes, piece.is_none()) {
            Ok(text) => Ok(piece.map(|_| text)),
            // It may have been cut inside a character.
            Err(_) if piece.is_none() => Err(undecoded(charset).retried()),
            Err(_) => Err(undecoded(charset).with_sample(bytes)),
        }
    }

    async fn text_up_to(&mut self, limit: usize) -> Result<Rope, Fault> {
        let mut body = Rope::default();
        loop {
            self.cover(body.len()).await;
            match self.next_text().await? {
                Some(piece) if body.len() + piece.len() > limit => return Err(Fault::too_large()),
                Some(piece) => body.push(piece.as_bytes()),
                None => return Ok(body),
            }
        }
    }

    /// Adds to `bytes` until it has this length, or the reply has ended.
    pub async fn read_into(&mut self, bytes: &mut Rope, length: usize) -> Result<(), Fault> {
        while bytes.len() < length {
            if self.unread.is_empty() {
                self.cover_within(bytes.len().max(FILE_PERMIT_BYTES), length)
                    .await;
                match self.next().await? {
                    Some(piece) => self.unread = piece,
                    None => break,
                }
            }
            let wanted = self.unread.len().min(length - bytes.len());
            bytes.push(self.unread.drain(..wanted).as_slice());
        }
        Ok(())
    }

    /// A body that is text or JSON, in UTF-8.
    pub async fn utf8(&mut self) -> Result<Vec<u8>, Fault> {
        Ok(self.utf8_in_pieces().await?.into_vec())
    }

    /// The same, with a limit of the caller's.
    pub async fn utf8_up_to(&mut self, limit: usize) -> Result<Vec<u8>, Fault> {
        Ok(self.text_up_to(limit).await?.into_vec())
    }

    pub async fn utf8_in_pieces(&mut self) -> Result<Rope, Fault> {
        self.text_up_to(MAX_REPLY_BYTES).await
    }

    /// An error's body, or nothing if it is long or slow: the status already says enough.
    pub async fn error_body(&mut self) -> Vec<u8> {
        self.timer = Timer::allowing(ERROR_PATIENCE);
        self.utf8_up_to(MAX_ERROR_BYTES).await.unwrap_or_default()
    }

    pub fn events(self, framing: Framing) -> Events<'a> {
        Events::new(self, framing)
    }
}

fn undecoded(charset: &str) -> Fault {
    Fault::invalid(format!(
        "The agent's reply cannot be read as {}. Its Content-Type must name its charset, unless that is UTF-8.",
        excerpt(charset, 60)
    ))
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
