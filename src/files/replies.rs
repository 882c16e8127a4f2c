//! Streams what an agent gives into the bucket. An alarm handler ends long before an upload must.

use super::{NO_BUCKET, Upload};
use crate::error::{Error, Result};
use crate::json::Rope;
use crate::model::{FailureCode, Fault, FileHolder, FileLabel, MAX_FILE_BYTES, Part, Turn};
use crate::outbound::AgentReply;
use crate::platform::{Bucket, Env, Source};
use crate::protocol::{FileCall, Uploader};
use futures_util::TryFutureExt;
use futures_util::future::try_join;

/// The least that R2 takes. A file of unknown length is in memory this much at a time.
const PART_BYTES: usize = 5 * 1024 * 1024;
/// The same for one of known length.
const STRETCH_BYTES: usize = 256 * 1024;

const NO_URL: &str = "The agent has a file, but there is no URL to give it: nothing vouches for the host that the \
                      task was sent to. Set PUBLIC_URL.";

/// Where one run's files go.
pub struct ReplyStore<'a> {
    env: &'a Env,
    bucket: Bucket,
    base_url: &'a str,
    turn: &'a Turn,
}

/// An [`Error`] here is the server's, and must not be taken for a reply that is not valid.
struct Trouble(Fault);

impl From<Fault> for Trouble {
    fn from(fault: Fault) -> Self {
        Self(fault)
    }
}

impl From<Error> for Trouble {
    fn from(error: Error) -> Self {
        Self(Fault {
            exception: Some(error.to_string()),
            ..Fault::passing("The agent's file could not be stored.")
        })
    }
}

impl<'a> ReplyStore<'a> {
    pub fn new(env: &'a Env, turn: &'a Turn, base_url: Option<&'a str>) -> Result<Self, Fault> {
        let lacking = |message| Fault::lasting(FailureCode::AgentError, message);
        Ok(Self {
            env,
            bucket: Bucket::of(env).ok_or_else(|| lacking(NO_BUCKET))?,
            base_url: base_url.ok_or_else(|| lacking(NO_URL))?,
            turn,
        })
    }

    /// `start` is what has been read of the reply.
    pub async fn put(
        &self,
        reply: &mut AgentReply<'_>,
        start: Rope,
        label: FileLabel,
    ) -> Result<Part, Fault> {
        let url = self.try_to_put(reply, start, &label).await;
        Ok(label.part(url.map_err(|Trouble(fault)| fault)?))
    }

    async fn try_to_put(
        &self,
        reply: &mut AgentReply<'_>,
        start: Rope,
        label: &FileLabel,
    ) -> Result<String, Trouble> {
        let length = reply.declared_length();
        require_within_limit(length.unwrap_or(0))?;
        let uploader = Uploader::Task {
            holder: FileHolder {
                task: self.turn.address(),
                nonce: self.turn.nonce,
            },
            created_at: self.turn.created_at,
        };
        let upload = Upload::begin(self.env, uploader).await?;
        let put = match length {
            Some(length) => self.put_whole(&upload, label, reply, start, length).await,
            None => self.put_in_parts(&upload, label, reply, start).await,
        };
        upload.end(put, self.base_url).await
    }

    async fn put_whole(
        &self,
        upload: &Upload<'_>,
        label: &FileLabel,
        reply: &mut AgentReply<'_>,
        mut stretch: Rope,
        length: u64,
    ) -> Result<(), Trouble> {
        let (source, mut pipe) = Source::piped(length);
        let misfit =
            || Fault::passing("The agent's file is not as long as its Content-Length says.");
        let feed = async {
            let mut fed = 0;
            loop {
                reply.read_into(&mut stretch, STRETCH_BYTES).await?;
                fed += stretch.len() as u64;
                if stretch.len() == 0 || fed > length {
                    break;
                }
                let written = pipe.write(std::mem::take(&mut stretch)).await;
                written.map_err(|_| Error::internal("the bucket stopped reading"))?;
            }
            if fed != length {
                return Err(Trouble(misfit()));
            }
            pipe.close();
            Ok(())
        };
        let put = self.bucket.put(upload.key(), label, source).err_into();
        try_join(feed, put).await.map(drop)
    }

    async fn put_in_parts(
        &self,
        upload: &Upload<'_>,
        label: &FileLabel,
        reply: &mut AgentReply<'_>,
        mut part: Rope,
    ) -> Result<(), Trouble> {
        let file = upload.key();
        reply.read_into(&mut part, PART_BYTES).await?;
        if part.len() < PART_BYTES {
            return Ok(feed(part, |source| self.bucket.put(file, label, source)).await?);
        }
        let mut parts = self.bucket.begin_parts(file, label).await?;
        let upload_id = parts.id().await;
        upload.tell(FileCall::InParts { file, upload_id }).await?;
        let mut length = 0;
        while part.len() > 0 {
            length += part.len() as u64;
            require_within_limit(length)?;
            feed(std::mem::take(&mut part), |source| parts.add(source)).await?;
            reply.read_into(&mut part, PART_BYTES).await?;
        }
        Ok(parts.join().await?)
    }
}

/// Hands the bytes over in pieces, so that they are never in memory twice.
async fn feed<Taking>(bytes: Rope, take: impl FnOnce(Source) -> Taking) -> Result<()>
where
    Taking: Future<Output = Result<()>>,
{
    let (source, pipe) = Source::piped(bytes.len() as u64);
    let send = async {
        pipe.send(bytes).await;
        Ok(())
    };
    try_join(send, take(source)).await.map(drop)
}

fn require_within_limit(length: u64) -> Result<(), Fault> {
    if length > MAX_FILE_BYTES {
        let message = "The agent's file is larger than 100 MiB.";
        return Err(Fault::lasting(FailureCode::TaskTooLarge, message));
    }
    Ok(())
}
