//! Calls to the task and index objects, from the edge or from a task.

use crate::error::{Error, Kind, Result};
use crate::json;
use crate::model::time::SECOND;
use crate::model::{Entry, Lines, Owner, Span, Task, TaskId};
use crate::platform::{self, Body, Env, Response, Unreachable};
use crate::protocol::{Found, IndexCall, IndexReply, Log, Read, Summary, TaskCall, TaskReply};

/// A read travels in this header, which spares the object reading a body.
pub const CALL_HEADER: &str = "x-call";
/// Likewise a reply that is one short line.
pub const REPLY_HEADER: &str = "x-reply";
/// The length of a reply that is not a stream.
pub const LENGTH_HEADER: &str = "x-length";
/// On a reply that holds the whole of an ended task: for how long it may be cached.
pub const FINAL_HEADER: &str = "x-final-for";
/// A deploy or an eviction resets an object, which is back within moments.
const PAUSES: [Span; 5] = [
    Span::ZERO,
    Span::millis(50),
    Span::millis(200),
    Span::millis(500),
    Span::millis(1500),
];
/// Bounds the retries of a call that fails slowly each time.
const MAX_RESETS: u32 = 30;

/// Why a call gave no result.
pub enum Failure {
    Refused(Error),
    Unreachable(Unreachable),
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        Self::Refused(error)
    }
}

impl From<Unreachable> for Failure {
    fn from(fault: Unreachable) -> Self {
        Self::Unreachable(fault)
    }
}

impl Failure {
    pub fn broken_off() -> Self {
        Self::Unreachable(Unreachable {
            cause: "the object's reply broke off".into(),
            overloaded: false,
            threw: false,
        })
    }
}

/// Repeats a call that did not get through, so that callers do not notice a reset.
pub async fn retrying<T>(mut call: impl AsyncFnMut() -> Result<T, Failure>) -> Result<T> {
    let (mut pauses, mut resets) = (PAUSES.iter(), 0..MAX_RESETS);
    loop {
        let began = platform::now();
        let fault = match call().await {
            Ok(result) => return Ok(result),
            Err(Failure::Refused(error)) => return Err(error),
            Err(Failure::Unreachable(fault)) => fault,
        };
        // A call that was held open for a while was working, so its end starts a new count.
        if platform::now() > began + SECOND && resets.next().is_some() {
            pauses = PAUSES.iter();
        }
        match pauses.next().filter(|_| !fault.overloaded) {
            Some(pause) => platform::sleep(*pause).await,
            None => return Err(Kind::Unavailable.because(fault.cause)),
        }
    }
}

#[derive(Clone, Copy)]
pub struct TaskObject<'a> {
    pub env: &'a Env,
    pub owner: Owner,
    pub id: TaskId,
}

impl TaskObject<'_> {
    /// The owner is part of the object's name, so one owner's calls cannot reach another's task.
    pub async fn request(self, call: &TaskCall) -> Result<Response, Failure> {
        let object = self
            .env
            .object("TASKS", &format!("{}/{}", self.owner, self.id))?;
        let text = json::save(call)?;
        let short = text
            .contiguous()
            .filter(|_| matches!(call, TaskCall::Read(_)))
            .and_then(|bytes| str::from_utf8(bytes).ok());
        Ok(match short {
            Some(text) => object.call(&[(CALL_HEADER, text)], None).await?,
            None => object.call(&[], Some(&text)).await?,
        })
    }

    pub async fn call(self, call: &TaskCall) -> Result<Snapshot> {
        retrying(async || ReplyReader::new(self.request(call).await?).snapshot().await).await
    }

    pub async fn read(self, log: Log) -> Result<Snapshot> {
        self.call(&TaskCall::Read(Read::with(log))).await
    }
}

pub struct Snapshot {
    pub summary: Summary,
    /// Present if the reply carried the log.
    pub document: Option<Task>,
}

impl Snapshot {
    pub fn into_document(self) -> Result<Task> {
        self.document
            .ok_or_else(|| Error::internal("the object sent no log"))
    }
}

/// A task object's reply, read line by line.
pub struct ReplyReader {
    body: Body,
    lines: Lines,
}

pub struct Line {
    /// Absent for a heartbeat.
    pub entry: Option<Entry>,
    /// How much of the log it is.
    pub bytes: u64,
}

impl ReplyReader {
    pub fn new(response: Response) -> Self {
        let mut lines = Lines::default();
        if let Some(line) = response.header(REPLY_HEADER) {
            lines.feed((line + "\n").into_bytes());
            return Self {
                body: Body::empty(),
                lines,
            };
        }
        let length = response
            .header(LENGTH_HEADER)
            .and_then(|length| length.parse().ok());
        Self {
            body: response.own_body(length),
            lines,
        }
    }

    /// Takes in more of the body. Call it when [`Self::line`] has nothing more.
    pub async fn receive(&mut self) -> Result<(), Failure> {
        self.lines
            .feed(self.body.next().await?.ok_or_else(Failure::broken_off)?);
        Ok(())
    }

    pub async fn head(&mut self) -> Result<TaskReply, Failure> {
        loop {
            match self.lines.next(|line| json::load(line))? {
                Some(TaskReply::Refused(error)) => return Err(error.into()),
                Some(reply) => return Ok(reply),
                None => self.receive().await?,
            }
        }
    }

    /// The next line that has arrived.
    pub fn line(&mut self) -> Result<Option<Line>> {
        self.lines.next(|line| match line {
            [] => Ok(Line {
                entry: None,
                bytes: 0,
            }),
            _ => Ok(Line {
                entry: Some(json::load(line)?),
                bytes: line.len() as u64 + 1,
            }),
        })
    }

    pub async fn snapshot(mut self) -> Result<Snapshot, Failure> {
        match self.head().await? {
            TaskReply::Task(summary) => self.fold(summary).await,
            _ => Err(Error::internal("the object's reply does not fit the call").into()),
        }
    }

    pub async fn fold(mut self, summary: Summary) -> Result<Snapshot, Failure> {
        let mut document = (summary.log > 0).then(|| Task::of_agent(&summary.agent));
        while let Some(document) = document
            .as_mut()
            .filter(|document| document.seq < summary.revision.seq)
        {
            match self.line()? {
                Some(line) => line
                    .entry
                    .into_iter()
                    .for_each(|entry| document.fold(entry)),
                None => self.receive().await?,
            }
        }
        Ok(Snapshot { summary, document })
    }
}

pub async fn call_index(env: &Env, owner: Owner, call: &IndexCall) -> Result<Found> {
    retrying(async || {
        let response = env
            .object("INDEX", &owner.to_string())?
            .call(&[], Some(&json::save(call)?))
            .await?;
        // A reply names a page of tasks at most.
        let reply = response
            .own_body(Some(0))
            .next()
            .await?
            .ok_or_else(Failure::broken_off)?;
        match json::load(&reply)? {
            IndexReply::Found(found) => Ok(found),
            IndexReply::Refused(error) => Err(error.into()),
        }
    })
    .await
}

/// Reads a call, in an object. One that cannot be read comes from a newer release, and will be
/// understood once the deploy is through.
pub async fn receive<T: serde::de::DeserializeOwned>(request: &platform::Request) -> Result<T> {
    let bytes = match request.header(CALL_HEADER) {
        Some(call) => Some(call.into_bytes()),
        None => request
            .body()
            .up_to(usize::MAX)
            .await
            .map_err(|fault| Kind::Unavailable.because(fault.cause))?,
    };
    json::load(&bytes.unwrap_or_default()).map_err(|error| Kind::Unavailable.because(error.message))
}
