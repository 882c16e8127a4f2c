//! Readers of the log. Each is only an offset, so one that falls behind costs no memory.

use super::{Driver, Host};
use crate::error::{Error, Kind, Result};
use crate::model::{Nonce, Span};
use std::ops::Range;
use std::rc::Rc;

const MAX_WATCHERS: u32 = 256;
/// A reader that has gone is noticed only at the next write.
pub(super) const HEARTBEAT: Span = Span::seconds(5);

pub struct Watcher<H: Host> {
    driver: Rc<Driver<H>>,
    nonce: Nonce,
    offset: u64,
}

impl<H: Host> Driver<H> {
    /// Some of this task's log, from the start of `range`.
    pub fn log_piece(&self, nonce: Nonce, range: Range<u64>) -> Result<Vec<u8>> {
        if self.existing()?.nonce != nonce {
            return Err(Error::task_not_found());
        }
        self.store.piece(&self.host, range)
    }

    pub fn watch(self: &Rc<Self>, nonce: Nonce, offset: u64) -> Result<Watcher<H>> {
        if self.watchers.get() >= MAX_WATCHERS {
            return Err(Kind::TooManyStreams.because(format!(
                "A task can have at most {MAX_WATCHERS} open streams."
            )));
        }
        self.watchers.update(|count| count + 1);
        Ok(Watcher {
            driver: self.clone(),
            nonce,
            offset,
        })
    }
}

impl<H: Host> Watcher<H> {
    /// More of the log, or a blank line after some quiet. `None` once the whole of an ended task is out.
    pub async fn next(&mut self) -> Result<Option<Vec<u8>>> {
        let driver = &self.driver;
        let quiet_until = driver.host.now() + HEARTBEAT;
        loop {
            let head = driver.existing()?;
            if self.offset < head.bytes {
                let piece = driver.log_piece(self.nonce, self.offset..head.bytes)?;
                self.offset += piece.len() as u64;
                return Ok(Some(piece));
            }
            if head.state.has_ended() {
                return Ok(None);
            }
            let left = quiet_until - driver.host.now();
            if left.is_zero() {
                driver.revive(&head)?;
                return Ok(Some(b"\n".to_vec()));
            };
            driver.next_change_or(left).await?;
        }
    }
}

impl<H: Host> Drop for Watcher<H> {
    fn drop(&mut self) {
        self.driver.watchers.update(|count| count - 1);
    }
}
