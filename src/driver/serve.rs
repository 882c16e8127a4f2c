//! Turns a call into its framed reply. A reader of the log is only an offset, so one that falls
//! behind costs no memory.

use super::{Driver, HEARTBEAT, Host};
use crate::error::{Error, Kind, Result};
use crate::http::Response;
use crate::json::Rope;
use crate::model::Nonce;
use crate::protocol::{TaskCall, TaskReply, framing};
use std::rc::Rc;

const MAX_WATCHERS: u32 = 256;
/// A log up to this long is sent with the reply in one piece.
const INLINE_LOG_BYTES: u64 = 128 * 1024;

pub struct Served<H: Host> {
    pub response: Response,
    /// More of the body, to be streamed after the response's own.
    pub rest: Option<LogReader<H>>,
}

pub struct LogReader<H: Host> {
    driver: Rc<Driver<H>>,
    nonce: Nonce,
    offset: u64,
    /// Absent for a watcher, who follows the log as it grows.
    end: Option<u64>,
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
        let watches_from = match call {
            TaskCall::Watch { from, .. } => Some(from),
            _ => None,
        };
        let reply = self.call(call).await?;
        let TaskReply::Task(summary) = &reply else {
            return whole(&reply, Rope::default());
        };
        let nonce = summary.revision.nonce;
        let rest = match watches_from {
            Some(offset) => self.watch(nonce, offset)?,
            None if summary.log > INLINE_LOG_BYTES => LogReader {
                driver: self.clone(),
                nonce,
                offset: summary.log_start,
                end: Some(summary.log_end()),
            },
            None => {
                return whole(
                    &reply,
                    self.store
                        .log(&self.host, summary.log_start..summary.log_end())?,
                );
            }
        };
        Ok(Served {
            response: framing::streamed_reply(&reply)?,
            rest: Some(rest),
        })
    }

    fn watch(self: &Rc<Self>, nonce: Nonce, offset: u64) -> Result<LogReader<H>> {
        if self.watchers.get() >= MAX_WATCHERS {
            return Err(Kind::TooManyStreams.because(format!(
                "A task can have at most {MAX_WATCHERS} open streams."
            )));
        }
        self.watchers.update(|count| count + 1);
        Ok(LogReader {
            driver: self.clone(),
            nonce,
            offset,
            end: None,
        })
    }
}

fn whole<H: Host>(reply: &TaskReply, log: Rope) -> Result<Served<H>> {
    Ok(Served {
        response: framing::whole_reply(reply, log)?,
        rest: None,
    })
}

impl<H: Host> LogReader<H> {
    /// More of the log, or a heartbeat after some quiet. `None` once all that will be sent is out.
    pub async fn next(&mut self) -> Result<Option<Vec<u8>>> {
        let driver = &self.driver;
        let quiet_until = driver.host.now() + HEARTBEAT;
        while self.end != Some(self.offset) {
            let head = driver.existing()?;
            if head.nonce != self.nonce {
                return Err(Error::task_not_found());
            }
            let end = self.end.unwrap_or(head.bytes);
            if self.offset < end {
                let piece = driver.store.piece(&driver.host, self.offset..end)?;
                self.offset += piece.len() as u64;
                return Ok(Some(piece));
            }
            if head.state.has_ended() {
                break;
            }
            // A reader that has gone is noticed only at the next write.
            if quiet_until <= driver.host.now() {
                driver.arm_if_overdue(&head)?;
                return Ok(Some(framing::HEARTBEAT.to_vec()));
            }
            driver
                .next_change_or(quiet_until - driver.host.now())
                .await?;
        }
        Ok(None)
    }
}

impl<H: Host> Drop for LogReader<H> {
    fn drop(&mut self) {
        if self.end.is_none() {
            self.driver.watchers.update(|count| count - 1);
        }
    }
}
