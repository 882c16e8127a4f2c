//! Turns a call into its framed reply.

use super::{Driver, Host, LogReader};
use crate::error::{Kind, Result};
use crate::http::Response;
use crate::json::Rope;
use crate::protocol::{TaskCall, TaskReply, framing};
use std::rc::Rc;

/// A log up to this long is sent with the reply in one piece.
const INLINE_LOG_BYTES: u64 = 64 * 1024;

pub struct Served<H: Host> {
    pub response: Response,
    /// More of the body, to be streamed after the response's own.
    pub rest: Option<LogReader<H>>,
}

impl<H: Host> Driver<H> {
    /// An error is one of storage. The object throws it, so that the edge asks again with a new stub,
    /// and reaches whichever instance has taken this one's place.
    pub async fn serve(self: &Rc<Self>, call: TaskCall) -> Result<Served<H>> {
        match self.try_serve(call).await {
            Err(error) if error.kind != Kind::Storage => {
                whole(&TaskReply::Refused(error), Rope::default())
            }
            served => served,
        }
    }

    async fn try_serve(self: &Rc<Self>, call: TaskCall) -> Result<Served<H>> {
        let watches = match call {
            TaskCall::TakeJob { claim, base_url } => {
                return Box::pin(self.take_job(claim, &base_url))
                    .await
                    .map(document);
            }
            TaskCall::Conversation { token } => {
                return Box::pin(self.conversation(&token)).await.map(document);
            }
            TaskCall::Watch { after, .. } => Some(after),
            _ => None,
        };
        let reply = self.call(call).await?;
        let TaskReply::Task(summary) = &reply else {
            return whole(&reply, Rope::default());
        };
        let nonce = summary.revision.nonce;
        let stored = summary.log_start..summary.log_end();
        let mut live_line = Vec::new();
        if summary.has_live_text
            && let Some((_, line)) = self.live_line(&*self.existing()?, 0)?
        {
            live_line = line;
        }
        let rest = match watches {
            Some(after) => self.watcher(nonce, after)?,
            None if summary.log > INLINE_LOG_BYTES => self.reader(nonce, stored, live_line),
            None => {
                let mut log = self.store.log(&self.host, stored)?;
                log.push(&live_line);
                return whole(&reply, log);
            }
        };
        Ok(Served {
            response: framing::streamed_reply(&reply)?,
            rest: Some(rest),
        })
    }
}

fn whole<H: Host>(reply: &TaskReply, log: Rope) -> Result<Served<H>> {
    Ok(Served {
        response: framing::whole_reply(reply, log)?,
        rest: None,
    })
}

fn document<H: Host>(json: Rope) -> Served<H> {
    Served {
        response: framing::document(json),
        rest: None,
    }
}
