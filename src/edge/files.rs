//! `/a2a/files`: uploads and downloads. The bytes pass between the runtime's own streams.

use super::callback;
use crate::auth;
use crate::budget::Permit;
use crate::error::{Kind, Result};
use crate::exchange::Exchange;
use crate::files::{self, Upload};
use crate::http::{self, ByteRange, Response};
use crate::json::{Out, object, read};
use crate::model::time::MINUTE;
use crate::model::{CallbackToken, FileHolder, FileLabel, FileToken, MAX_FILE_BYTES};
use crate::platform::{self, Outgoing, StoredFile};
use crate::protocol::{LONGEST_UPLOAD, Uploader};
use std::pin::pin;
use std::rc::Rc;

/// What a browser may fetch a file as, and be told its type: none of these runs in the page that asks.
const HARMLESS_USES: [&str; 6] = ["document", "empty", "image", "audio", "video", "track"];

pub async fn upload(exchange: &Rc<Exchange>) -> Result<Response> {
    let uploader = uploader(exchange).await?;
    let bucket = files::bucket(&exchange.env)?;
    let label = label(exchange)?;
    let size = size(exchange)?;
    let open = exchange.open_upload().await?;
    let source = exchange.body_as_source()?;
    exchange.count_send(uploader.owner()).await?;
    let upload = Upload::begin(&exchange.env, uploader).await?;
    let put = in_time(bucket.put(upload.key(), &label, source), &open).await;
    let settings = exchange.settings()?;
    let url = upload.end(put, exchange.base_url(&settings)).await?;
    let name = label.name.map_or(Out::NULL, Out::from);
    let body = object! { "url": &url, "name": name, "media_type": label.media_type, "size": size };
    Ok(Response::json(201, body).header("cache-control", "no-store"))
}

async fn uploader(exchange: &Rc<Exchange>) -> Result<Uploader> {
    let authorization = exchange.header("authorization");
    if let Some(token) = CallbackToken::parse(auth::bearer(authorization.as_deref())?) {
        let task = callback::open_turn(exchange, token.task).await?;
        let holder = FileHolder {
            task: token.task,
            nonce: task.revision.nonce,
        };
        let created_at = task.created_at;
        return Ok(Uploader::Task { holder, created_at });
    }
    let tasks = exchange.tasks(None).await?;
    tasks.require_some_send()?;
    Ok(Uploader::Caller(tasks.principal.caller.clone()))
}

fn label(exchange: &Exchange) -> Result<FileLabel> {
    let content_type = match exchange.content_type().map(http::media_type).as_deref() {
        Some("multipart/form-data") => {
            let advice =
                "The body is a form. Send the file's bytes alone, as with curl --data-binary.";
            return Err(Kind::UnsupportedBody.because(advice));
        }
        // It is what curl says when it is told nothing.
        Some("application/x-www-form-urlencoded") => None,
        Some(_) | None => exchange.content_type(),
    };
    let query = http::query(exchange.query())?;
    files::label(read::object(query.raw())?.text("name")?, content_type)
}

fn size(exchange: &Exchange) -> Result<u64> {
    match exchange.request.declared_length() {
        None => Err(Kind::LengthRequired.because(
            "An upload needs a Content-Length. Send a file or bytes, or set that header for a stream.",
        )),
        Some(size) if size > MAX_FILE_BYTES => Err(Kind::BodyTooLarge.because(format!(
            "The file has {size} bytes, and the limit is 100 MiB."
        ))),
        Some(size) => Ok(size),
    }
}

/// The request's end cancels a put that is given up.
async fn in_time(put: impl Future<Output = Result<()>>, open: &Permit) -> Result<()> {
    let deadline = platform::now() + LONGEST_UPLOAD;
    let mut put = pin!(put);
    while platform::now() < deadline {
        open.renew();
        if let Some(stored) = platform::within(MINUTE, put.as_mut()).await {
            return stored;
        }
    }
    Err(Kind::BodyTimeout.because("The upload took more than an hour. Nothing of it is kept."))
}

/// It takes no token: the URL is the secret.
pub async fn download(exchange: &Exchange, token: &str) -> Result<Outgoing> {
    let bucket = files::bucket(&exchange.env)?;
    let not_found = || {
        Kind::FileNotFound.because("There is no such file. A file goes with the last task that names it, or after a day if none does.")
    };
    let file = FileToken::parse(token).ok_or_else(not_found)?.key();
    let is_head = exchange.request.method() == "HEAD";
    let mut range = None;
    if is_head || exchange.request.has_header("range") {
        let stored = bucket.head(file).await?.ok_or_else(not_found)?;
        if is_head {
            let response = headers(200, &stored, exchange)?;
            return Ok(response
                .header("content-length", stored.size().to_string())
                .into());
        }
        match wanted(exchange, &stored) {
            ByteRange::Whole => {}
            ByteRange::Part(part) => range = Some(part),
            ByteRange::Unsatisfiable => {
                let content_range = format!("bytes */{}", stored.size());
                return Ok(Response::empty(416)
                    .header("content-range", content_range)
                    .into());
            }
        }
    }
    let stored = bucket
        .get(file, range.clone())
        .await?
        .ok_or_else(not_found)?;
    let response = match range {
        Some(range) => {
            let content_range =
                format!("bytes {}-{}/{}", range.start, range.end - 1, stored.size());
            headers(206, &stored, exchange)?.header("content-range", content_range)
        }
        None => headers(200, &stored, exchange)?,
    };
    Ok(Outgoing::streamed(response, stored.stream()?))
}

fn wanted(exchange: &Exchange, stored: &StoredFile) -> ByteRange {
    match (exchange.header("range"), exchange.header("if-range")) {
        (Some(range), tag) if tag.as_ref().is_none_or(|tag| *tag == stored.etag()) => {
            ByteRange::of(&range, stored.size())
        }
        _ => ByteRange::Whole,
    }
}

/// A file shares its origin with the console, so it must be neither a page nor a page's script.
fn headers(status: u16, stored: &StoredFile, exchange: &Exchange) -> Result<Response> {
    let FileLabel {
        name,
        mut media_type,
    } = stored.label()?;
    if let Some(purpose) = exchange.header("sec-fetch-dest")
        && !HARMLESS_USES.contains(&purpose.as_str())
    {
        media_type = FileLabel::ANY_TYPE.into();
    }
    Ok(Response::empty(status)
        .header("content-type", media_type)
        .header("content-disposition", http::attachment(name.as_deref()))
        .header("x-content-type-options", "nosniff")
        .header("content-security-policy", "sandbox; default-src 'none'")
        .header("cache-control", "no-store, no-transform")
        .header("accept-ranges", "bytes")
        .header("etag", stored.etag()))
}
