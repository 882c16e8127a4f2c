//! Streams. The edge follows the task's log and remembers how far it got, so when the object is
//! reset it asks again from there, and the caller notices nothing.

use super::Service;
use crate::edge::exchange::{self, Outgoing};
use crate::error::{Error, Kind, Result};
use crate::json::Rope;
use crate::model::{Nonce, Owner, Seq, TaskId, TaskRef};
use crate::objects::{self, Failure, TaskObject};
use crate::platform::{Env, Pipe};
use crate::protocol::{Read, Summary, TaskCall};
use crate::wire::http::Response;
use crate::wire::stream::{Start, Stream};

/// Events can be far longer than their lines of the log, so they are not left to pile up.
const FLUSH_BYTES: usize = 256 * 1024;

impl Service<'_> {
    pub(super) async fn subscribe(&self, task: &TaskRef) -> Result<Outgoing> {
        let found = self.read(task, Read::default()).await?;
        let resumed = self.last_event_id(&found)?;
        if found.state.has_ended() && resumed.is_none() {
            return Err(Kind::WrongState.because(format!(
                "The task is {}, so there is nothing to subscribe to.",
                found.state.name()
            )));
        }
        self.stream(&found, resumed, true).await
    }

    pub(super) async fn stream_send(&self, task: &Summary, replayed: bool) -> Result<Outgoing> {
        // An id says nothing about a stream that this send has only now begun.
        self.stream(
            task,
            if replayed {
                self.last_event_id(task)?
            } else {
                None
            },
            false,
        )
        .await
    }

    fn last_event_id(&self, task: &Summary) -> Result<Option<Seq>> {
        let Some(id) = self
            .exchange
            .request
            .header("last-event-id")
            .filter(|id| !id.is_empty())
        else {
            return Ok(None);
        };
        let seq = id
            .parse::<Seq>()
            .ok()
            .filter(|seq| *seq <= task.revision.seq);
        seq.map(|seq| Some(seq.max(1)))
            .ok_or_else(|| Error::invalid("Last-Event-ID is not the id of an event of this task."))
    }

    async fn stream(
        &self,
        task: &Summary,
        resumed: Option<Seq>,
        subscribes: bool,
    ) -> Result<Outgoing> {
        let start = Start {
            at: resumed.unwrap_or(task.revision.seq),
            latest: task.revision.seq,
            subscribes,
        };
        let (pipe, body) = Pipe::open(None);
        let mut relay = Relay {
            env: self.exchange.env.clone(),
            owner: self.principal.caller.owner,
            id: task.id,
            nonce: task.revision.nonce,
            offset: 0,
            stream: Stream::new(self.dialect.clone(), self.view, start),
            pipe,
        };
        // Attached before the response begins, so that a refusal is an ordinary error.
        let source = objects::retrying(async || relay.attach().await).await?;
        let request_id = self.exchange.request_id().to_owned();
        self.exchange.context.spawn(async move {
            let mut source = Some(source);
            if let Err(error) = objects::retrying(async || relay.follow(source.take()).await).await
            {
                let mut ending = Rope::default();
                relay.stream.fail(
                    &exchange::disclose(error, &request_id, Some(relay.id)),
                    &mut ending,
                );
                relay.pipe.write_all(ending).await;
            }
            relay.pipe.close();
        });
        let response = Response::new(200, "text/event-stream", Rope::default())
            .header("cache-control", "private, no-cache, no-transform");
        Ok(Outgoing {
            stream: Some(body),
            ..response.into()
        })
    }
}

struct Relay {
    env: Env,
    owner: Owner,
    id: TaskId,
    nonce: Nonce,
    /// How much of the log has gone into the stream.
    offset: u64,
    stream: Stream,
    pipe: Pipe,
}

impl Relay {
    async fn attach(&self) -> Result<objects::ReplyReader, Failure> {
        let object = TaskObject {
            env: &self.env,
            owner: self.owner,
            id: self.id,
        };
        let mut source = objects::ReplyReader::new(
            object
                .request(&TaskCall::Watch {
                    nonce: self.nonce,
                    from: self.offset,
                })
                .await?,
        );
        source.head().await.map(|_| source)
    }

    /// Returns when the stream is complete, or its reader has gone.
    async fn follow(&mut self, attached: Option<objects::ReplyReader>) -> Result<(), Failure> {
        let mut source = match attached {
            Some(source) => source,
            None => self.attach().await?,
        };
        loop {
            let mut out = Rope::default();
            while !self.stream.closed
                && out.len() < FLUSH_BYTES
                && let Some(line) = source.line()?
            {
                self.offset += line.bytes;
                match line.entry {
                    Some(entry) => self.stream.push(entry, &mut out),
                    None => out.push(self.stream.heartbeat()),
                }
            }
            let has_more = out.len() >= FLUSH_BYTES;
            if self.pipe.write_all(out).await.is_none() || self.stream.closed {
                return Ok(());
            }
            if !has_more {
                source.receive().await?;
            }
        }
    }
}
