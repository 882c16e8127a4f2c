//! Reads a request's body, within its limits of size and time.

use super::Exchange;
use crate::error::{Error, Kind, Result, excerpt};
use crate::http;
use crate::model::Span;
use crate::platform::{self, Body, Source, Undecoded};
use crate::protocol::framing::Pieces;

const MAX_BODY_BYTES: usize = 4 * 1024 * 1024;
/// What anyone may have read, with no token.
const MAX_SHORT_BODY_BYTES: usize = 8 * 1024;
/// A body of no declared length has a permit for each of these in turn, and then for its limit.
const STEPS: [usize; 2] = [64 * 1024, 1152 * 1024];
const LONGEST_PAUSE: Span = Span::seconds(20);
const LONGEST_UPLOAD: Span = Span::minutes(5);

impl Exchange {
    /// The body of a caller whose token has been checked.
    pub async fn body(&self) -> Result<Vec<u8>> {
        self.utf8_body(MAX_BODY_BYTES).await
    }

    /// The body of a caller who may be anyone.
    pub async fn short_body(&self) -> Result<Vec<u8>> {
        if let Some(length) = self.request.declared_length()
            && length > MAX_SHORT_BODY_BYTES as u64
        {
            return Err(too_large(MAX_SHORT_BODY_BYTES));
        }
        self.utf8_body(MAX_SHORT_BODY_BYTES).await
    }

    /// The body, unread, for the bucket.
    pub fn body_as_source(&self) -> Result<Source> {
        self.refuse_compression()?;
        match self.body_in_hand.take() {
            Some(body) if body.is_empty() => Err(too_slow()),
            Some(body) => Ok(Source::Bytes(body)),
            None => Ok(self
                .request
                .stream()
                .map_or(Source::Bytes(Vec::new()), Source::Stream)),
        }
    }

    /// Whether the entry has read the body, which is then short.
    pub fn has_body_in_hand(&self) -> bool {
        self.body_in_hand.borrow().is_some()
    }

    async fn utf8_body(&self, limit: usize) -> Result<Vec<u8>> {
        let Some(body) = self.body_up_to(limit).await? else {
            return Err(too_large(limit));
        };
        self.refuse_compression()?;
        let charset = http::charset(&body, self.content_type());
        match platform::decode_text(body, charset, limit) {
            Ok(text) => Ok(text.into_bytes()),
            Err(trouble) => Err(unreadable(trouble, charset, limit)),
        }
    }

    /// The bytes as they came. `None` if there are more.
    pub async fn body_up_to(&self, limit: usize) -> Result<Option<Vec<u8>>> {
        match self.body_in_hand.take() {
            Some(body) if body.is_empty() => Err(too_slow()),
            Some(body) => Ok(Some(body)),
            None => Box::pin(self.read_body(limit)).await,
        }
    }

    async fn read_body(&self, limit: usize) -> Result<Option<Vec<u8>>> {
        let open = || self.request.body().timed(LONGEST_PAUSE, LONGEST_UPLOAD);
        let mut covered = MAX_SHORT_BODY_BYTES.min(limit);
        let mut _upload = None;
        match self.request.declared_length() {
            Some(length) if length > limit as u64 => {
                self.discard(open(), limit).await;
                return Ok(None);
            }
            Some(length) if length > covered as u64 => {
                covered = length as usize;
                if let Err(refusal) = self.cover_body(covered).await {
                    self.discard(open(), limit).await;
                    return Err(refusal);
                }
            }
            Some(_) | None => _upload = Some(self.open_upload().await?),
        }
        let mut body = open();
        let mut whole = Vec::new();
        body.prepare_for(covered);
        while let Some(piece) = next_piece(&mut body).await? {
            let length = whole.len() + piece.len();
            if length > limit {
                return Ok(None);
            }
            if length > covered {
                let step = STEPS.into_iter().find(|step| length <= *step);
                covered = step.unwrap_or(limit);
                if let Err(refusal) = self.cover_body(covered).await {
                    drop(whole);
                    self.discard(body, limit).await;
                    return Err(refusal);
                }
            }
            body.prepare_for(covered);
            if whole.is_empty() && body.has_ended() {
                return Ok(Some(piece));
            }
            whole.reserve_exact(covered - whole.len());
            whole.extend_from_slice(&piece);
        }
        whole.shrink_to_fit();
        self.on_body_read(whole.len()).await?;
        Ok(Some(whole))
    }

    /// For a request that is refused before its body has been looked at.
    pub(super) async fn discard_body(&self) {
        if self.request.declared_length() > Some(MAX_SHORT_BODY_BYTES as u64) {
            let body = self.request.body().timed(LONGEST_PAUSE, LONGEST_UPLOAD);
            self.discard(body, MAX_BODY_BYTES).await;
        }
    }

    /// Most clients read no reply until they have sent their body, and would see only a broken connection.
    async fn discard(&self, mut body: Body, mut limit: usize) {
        let Ok(_upload) = self.try_to_open_upload() else {
            return;
        };
        while let Ok(Some(piece)) = body.next().await
            && let Some(left) = limit.checked_sub(piece.len())
        {
            limit = left;
        }
    }

    fn refuse_compression(&self) -> Result<()> {
        match self.header("content-encoding") {
            Some(coding) if !coding.eq_ignore_ascii_case("identity") => Err(Kind::UnsupportedBody
                .because(format!(
                    "Content-Encoding is {}; send the body uncompressed.",
                    excerpt(&coding, 60)
                ))),
            _ => Ok(()),
        }
    }
}

async fn next_piece(body: &mut Body) -> Result<Option<Vec<u8>>> {
    match body.next().await {
        Ok(piece) => Ok(piece),
        Err(_) if body.is_late() => Err(too_slow()),
        Err(_) => Err(Error::invalid("The request's body broke off.")),
    }
}

fn too_slow() -> Error {
    Kind::BodyTimeout.because(
        "The request's body came too slowly: it may stall for 20 seconds, and take 5 minutes in all.",
    )
}

fn too_large(limit: usize) -> Error {
    let (size, advice) = match limit / 1024 {
        kib @ ..1024 => (format!("{kib} KiB"), ""),
        kib => (
            format!("{} MiB", kib / 1024),
            " Upload a large file to /a2a/files, and send its URL.",
        ),
    };
    Kind::BodyTooLarge.because(format!(
        "The request's body is larger than the limit of {size}.{advice}"
    ))
}

fn unreadable(trouble: Undecoded, charset: &str, limit: usize) -> Error {
    let charset = excerpt(charset, 60);
    match trouble {
        Undecoded::TooLong => too_large(limit),
        Undecoded::UnknownCharset => Kind::UnsupportedBody
            .because(format!("The charset {charset} is not known; send UTF-8.")),
        Undecoded::Invalid => Kind::MalformedJson.because(format!(
            "The body is not valid {charset}. Name its charset in Content-Type, or send UTF-8."
        )),
    }
}
