//! Those who read the log piece by piece. A reader is only an offset, so one that falls behind costs
//! no memory.

use super::{Driver, HEARTBEAT, Host};
use crate::error::{Error, Kind, Result};
use crate::model::{Clock, Instant, Nonce, Seq, Span, Timer};
use crate::protocol::framing;
use crate::task::Outline;
use std::cell::{Cell, RefCell};
use std::ops::Range;
use std::rc::{Rc, Weak};

const MAX_WATCHERS: u32 = 256;
const LONG_LINES_AHEAD: usize = 128;

/// How far a reader has got. `None` once the log has been pruned under it.
type Offset = Cell<Option<u64>>;

#[derive(Default)]
pub struct Readers(RefCell<Vec<Weak<Offset>>>);

impl Readers {
    fn add(&self, start: u64) -> Rc<Offset> {
        let offset = Rc::new(Cell::new(Some(start)));
        let mut offsets = self.0.borrow_mut();
        offsets.retain(|offset| offset.strong_count() > 0);
        offsets.push(Rc::downgrade(&offset));
        offset
    }

    fn slowest(&self) -> Option<u64> {
        let offsets = self.0.borrow();
        offsets
            .iter()
            .filter_map(|offset| offset.upgrade()?.get())
            .min()
    }

    fn cut_off_before(&self, end: u64) {
        for offset in self.0.borrow().iter().filter_map(Weak::upgrade) {
            offset.update(|offset| offset.filter(|offset| *offset >= end));
        }
    }
}

pub struct LogReader<H: Host> {
    driver: Rc<Driver<H>>,
    nonce: Nonce,
    offset: Rc<Offset>,
    /// Absent for a watcher, who follows the log as it grows.
    end: Option<u64>,
    /// What follows that end.
    live_line: Vec<u8>,
    /// The last piece of live text that a watcher has had.
    seq: Seq,
    timer: Timer,
    /// Only a watcher is warned of them.
    long_lines: Option<LongLines>,
}

impl<H: Host> Driver<H> {
    pub(super) fn reader(
        self: &Rc<Self>,
        nonce: Nonce,
        part: Range<u64>,
        live_line: Vec<u8>,
    ) -> LogReader<H> {
        LogReader {
            driver: self.clone(),
            nonce,
            offset: self.readers.add(part.start),
            end: Some(part.end),
            live_line,
            seq: 0,
            timer: Timer::default(),
            long_lines: None,
        }
    }

    /// Follows the log from the entry after this one.
    pub(super) fn watcher(self: &Rc<Self>, nonce: Nonce, after: Seq) -> Result<LogReader<H>> {
        if self.watchers.get() >= MAX_WATCHERS {
            return Err(Kind::TooManyStreams.because(format!(
                "A task can have at most {MAX_WATCHERS} open streams."
            )));
        }
        let start = self.store.outline(&self.host)?.end_of(after);
        self.watchers.update(|count| count + 1);
        Ok(LogReader {
            driver: self.clone(),
            nonce,
            offset: self.readers.add(start),
            end: None,
            live_line: Vec::new(),
            seq: after,
            timer: Timer::default(),
            long_lines: Some(LongLines::default()),
        })
    }

    pub(super) fn prune(&self) -> Result<()> {
        let head = self.existing()?;
        let prunings = head.prunings(&*self.store.outline(&self.host)?, self.readers.slowest())?;
        for pruning in prunings {
            self.readers.cut_off_before(pruning.stretch.end);
            self.store.prune(&self.host, &pruning, self.host.now())?;
        }
        Ok(())
    }
}

impl<H: Host> Clock for Rc<Driver<H>> {
    fn now(&self) -> Instant {
        self.host.now()
    }

    async fn sleep(&self, span: Span) {
        self.host.sleep(span).await;
    }
}

impl<H: Host> LogReader<H> {
    pub fn is_watcher(&self) -> bool {
        self.end.is_none()
    }

    /// Up to `limit()` more bytes of the log, or a heartbeat after some quiet. `None` once all that
    /// will be sent is out.
    pub async fn next(&mut self, limit: impl Fn() -> usize) -> Result<Option<Vec<u8>>> {
        let driver = self.driver.clone();
        let quiet_until = driver.host.now() + HEARTBEAT;
        loop {
            let Some(offset) = self.offset.get() else {
                return Err(Kind::Unavailable.because("the log has been pruned"));
            };
            if self.end == Some(offset) {
                return Ok(self.take_live_line());
            }
            let head = driver.existing()?;
            if head.nonce != self.nonce {
                return Err(Error::task_not_found());
            }
            let unread = offset..self.end.unwrap_or(head.bytes);
            if let Some((start, piece)) = driver.store.piece(&driver.host, unread, limit())? {
                return self.take(start, piece).map(Some);
            }
            if head.state.has_ended() || self.end.is_some() {
                return Ok(self.take_live_line());
            }
            if let Some((seq, line)) = driver.live_line(&head, self.seq)? {
                self.seq = seq;
                return Ok(Some(line));
            }
            // A reader that has gone is noticed only at the next write.
            if quiet_until <= driver.host.now() {
                driver.arm_if_overdue(&head)?;
                return Ok(Some(framing::HEARTBEAT.to_vec()));
            }
            drop(head);
            let (news, left) = (driver.shown.listen(), quiet_until - driver.host.now());
            if self.timer.within(&driver, left, news).await.is_none() {
                // As `Driver::wait_for` does.
                driver.host.touch()?;
            }
        }
    }

    fn take_live_line(&mut self) -> Option<Vec<u8>> {
        Some(std::mem::take(&mut self.live_line)).filter(|line| !line.is_empty())
    }

    /// Moves past a piece. A long line always begins one, after its warning.
    fn take(&mut self, start: u64, mut piece: Vec<u8>) -> Result<Vec<u8>> {
        let mut warning = Vec::new();
        if let Some(ahead) = &mut self.long_lines {
            let end = start + piece.len() as u64;
            if ahead.known_until < end {
                *ahead = LongLines::from(start, &*self.driver.store.outline(&self.driver.host)?);
            }
            for line in ahead
                .lines
                .iter()
                .filter(|line| (start..end).contains(&line.start))
            {
                if line.start > start {
                    piece.truncate((line.start - start) as usize);
                    break;
                }
                warning = framing::warning(line.end - line.start);
            }
        }
        self.offset.set(Some(start + piece.len() as u64));
        Ok([warning, piece].concat())
    }
}

/// The next long lines of the log. The store may have to read all of it for its outline, so a reader
/// does not ask for that with each piece.
#[derive(Default)]
struct LongLines {
    lines: Vec<Range<u64>>,
    /// No other starts before this offset.
    known_until: u64,
}

impl LongLines {
    fn from(start: u64, outline: &Outline) -> Self {
        let lines: Vec<_> = outline
            .lines_starting_in(start..u64::MAX)
            .filter(|line| line.end - line.start > framing::LONG_LINE_BYTES)
            .take(LONG_LINES_AHEAD)
            .collect();
        let known_until = match lines.get(LONG_LINES_AHEAD - 1) {
            Some(last) => last.end,
            None => outline.end_of(Seq::MAX),
        };
        Self { lines, known_until }
    }
}

impl<H: Host> Drop for LogReader<H> {
    fn drop(&mut self) {
        if self.is_watcher() {
            self.driver.watchers.update(|count| count - 1);
        }
    }
}
