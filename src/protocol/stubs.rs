//! Calls our own objects, from the edge or from a task, and repeats a call that does not get through.

use super::framing::{self, Incoming, ReplyReader, Snapshot};
use super::{Found, IndexCall, IndexReply, QueueCall, QueueReply, TaskCall};
use crate::error::{Error, Kind, Result};
use crate::model::time::SECOND;
use crate::model::{Clock, Instant, Owner, Span, TaskAddress};

/// A deploy or an eviction resets an object, which is back within moments.
const PAUSES: [Span; 5] = [
    Span::ZERO,
    Span::millis(50),
    Span::millis(200),
    Span::millis(500),
    Span::millis(1500),
];
/// Bounds the retries of a call that fails slowly each time.
const MAX_FRESH_STARTS: u32 = 30;

/// The way to the objects. Each of the first three makes one try.
pub trait Objects: Clock + Sized {
    type Reply: Incoming;

    async fn try_task(&self, task: TaskAddress, call: &TaskCall) -> Result<Self::Reply, Failure>;
    async fn try_index(&self, owner: Owner, call: &IndexCall) -> Result<IndexReply, Failure>;
    /// An agent's.
    async fn try_queue(&self, agent: &str, call: &QueueCall) -> Result<QueueReply, Failure>;

    async fn call_task(&self, task: TaskAddress, call: &TaskCall) -> Result<Snapshot> {
        retrying(self, async || {
            ReplyReader::new(self.try_task(task, call).await?)
                .snapshot()
                .await
        })
        .await
    }

    /// For a call whose reply is a document, which is passed on unread.
    async fn fetch_document(&self, task: TaskAddress, call: &TaskCall) -> Result<Self::Reply> {
        retrying(self, async || {
            let reply = self.try_task(task, call).await?;
            if framing::is_document(&reply) {
                return Ok(reply);
            }
            ReplyReader::new(reply).reply().await?;
            Err(framing::misfit().into())
        })
        .await
    }

    async fn call_queue(&self, agent: &str, call: &QueueCall) -> Result<QueueReply> {
        retrying(self, async || self.try_queue(agent, call).await).await
    }

    async fn call_index(&self, owner: Owner, call: &IndexCall) -> Result<Found> {
        match retrying(self, async || self.try_index(owner, call).await).await? {
            IndexReply::Found(found) => Ok(found),
            IndexReply::Refused(error) => Err(error),
        }
    }
}

/// No reply came, or it broke off.
#[derive(Debug)]
pub struct Unreachable {
    pub cause: String,
    /// The object has more requests than it can serve, and a retry would make that worse.
    pub overloaded: bool,
    /// The other side was reached, and its code threw.
    pub threw: bool,
}

impl Unreachable {
    pub fn broken_off() -> Self {
        Self {
            cause: "the object's reply broke off".into(),
            overloaded: false,
            threw: false,
        }
    }
}

/// Why a try gave no result.
pub enum Failure {
    Refused(Error),
    Unreachable(Unreachable),
}

impl Failure {
    pub fn into_error(self) -> Error {
        match self {
            Self::Refused(error) => error,
            Self::Unreachable(trouble) => Kind::Unavailable.because(trouble.cause),
        }
    }
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        Self::Refused(error)
    }
}

impl From<Unreachable> for Failure {
    fn from(trouble: Unreachable) -> Self {
        Self::Unreachable(trouble)
    }
}

/// Every call is safe to repeat, so callers need not notice a reset.
pub async fn retrying<T>(
    clock: &impl Clock,
    mut call: impl AsyncFnMut() -> Result<T, Failure>,
) -> Result<T> {
    let mut retries = Retries::default();
    loop {
        let began = clock.now();
        match call().await {
            Ok(result) => return Ok(result),
            Err(failure) => retries.pause_after(failure, began, clock).await?,
        }
    }
}

/// How often one call has been tried.
#[derive(Default)]
pub struct Retries {
    failures: usize,
    fresh_starts: u32,
}

impl Retries {
    /// Returns when the next try is due, or with the error if there is to be none.
    pub async fn pause_after(
        &mut self,
        failure: Failure,
        began: Instant,
        clock: &impl Clock,
    ) -> Result<()> {
        let trouble = match failure {
            Failure::Refused(error) => return Err(error),
            Failure::Unreachable(trouble) => trouble,
        };
        // A call that was held open for a while was working, so its end starts a new count.
        if clock.now() - began > SECOND && self.fresh_starts < MAX_FRESH_STARTS {
            self.fresh_starts += 1;
            self.failures = 0;
        }
        match PAUSES.get(self.failures) {
            Some(pause) if !trouble.overloaded => clock.sleep(*pause).await,
            _ => return Err(Kind::Unavailable.because(trouble.cause)),
        }
        self.failures += 1;
        Ok(())
    }
}
