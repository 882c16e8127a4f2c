//! Lays a task out in rows: one head, and pages of log that are never rewritten.
//!
//! The newest part of the log rides in the head until it is worth a page, so a commit writes one
//! row, and most tasks never have a second.

use super::{HeadRow, Storage, Write};
use crate::error::{Error, Kind, Result};
use crate::json::{self, Rope};
use crate::model::{Entry, Instant, Lines, Seq, Task};
use crate::task::{Change, Head, Mark, Outline, Phase};
use serde::{Deserialize, Serialize};
use std::borrow::Cow;
use std::cell::RefCell;
use std::ops::Range;
use std::rc::Rc;

const FORMAT: u32 = 2;
const MAX_TAIL_BYTES: usize = 16 * 1024;

#[derive(Serialize, Deserialize)]
struct Record<T> {
    format: u32,
    #[serde(rename = "task")]
    head: T,
}

/// Remembers the head and the outline, but never the content: objects share the isolate's memory.
#[derive(Default)]
pub struct Store {
    loaded: RefCell<Option<Loaded>>,
    outline: RefCell<Option<Rc<Outline>>>,
}

struct Loaded {
    head: Rc<Head>,
    tail: Vec<u8>,
}

impl Store {
    pub fn head(&self, storage: &impl Storage) -> Result<Option<Rc<Head>>> {
        let mut loaded = self.loaded.borrow_mut();
        if loaded.is_none()
            && let Some(row) = storage.head_row()?
        {
            *loaded = Some(open(row)?);
        }
        Ok(loaded.as_ref().map(|loaded| loaded.head.clone()))
    }

    pub fn outline(&self, storage: &impl Storage) -> Result<Rc<Outline>> {
        if let Some(outline) = &*self.outline.borrow() {
            return Ok(outline.clone());
        }
        let mut outline = Outline::default();
        let end = self.head(storage)?.map_or(0, |head| head.bytes);
        self.entries(storage, 0..end, |entry, end| {
            outline.add(Mark::of(&entry, end))
        })?;
        Ok(self.outline.borrow_mut().insert(Rc::new(outline)).clone())
    }

    /// Some of the log from the start of `range`: a page at most.
    pub fn piece(&self, storage: &impl Storage, range: Range<u64>) -> Result<Vec<u8>> {
        self.head(storage)?;
        let loaded = self.loaded.borrow();
        let Loaded { head, tail } = loaded.as_ref().ok_or_else(Error::task_not_found)?;
        if range.start >= head.bytes {
            // The log has been erased since the reader began.
            return Err(Error::task_not_found());
        }
        let tail_start = head.bytes - tail.len() as u64;
        if range.start >= tail_start {
            return overlap(tail_start, tail, range);
        }
        let (page_start, page) = storage.page(range.start)?;
        overlap(page_start, &page, range)
    }

    pub fn log(&self, storage: &impl Storage, range: Range<u64>) -> Result<Rope> {
        let mut log = Rope::default();
        while range.start + (log.len() as u64) < range.end {
            log.push(&self.piece(storage, range.start + log.len() as u64..range.end)?);
        }
        Ok(log)
    }

    /// Visits the entries in `range`, each with the offset at which it ends.
    pub fn entries(
        &self,
        storage: &impl Storage,
        range: Range<u64>,
        mut visit: impl FnMut(Entry, u64),
    ) -> Result<()> {
        let mut lines = Lines::default();
        let mut read = range.start;
        let mut end = range.start;
        while read < range.end {
            let piece = self.piece(storage, read..range.end)?;
            read += piece.len() as u64;
            lines.feed(piece);
            while let Some((entry, length)) =
                lines.next(|line| Ok((json::load(line)?, line.len())))?
            {
                end += length as u64 + 1;
                visit(entry, end);
            }
        }
        Ok(())
    }

    pub fn entry(&self, storage: &impl Storage, seq: Seq) -> Result<Entry> {
        let outline = self.outline(storage)?;
        let line = self.log(
            storage,
            outline.end_of(seq.saturating_sub(1))..outline.end_of(seq),
        )?;
        json::load(&line.into_vec())
    }

    /// The task as of the entry that ends at this offset.
    pub fn task(&self, storage: &impl Storage, end: u64) -> Result<Task> {
        let head = self.head(storage)?.ok_or_else(Error::task_not_found)?;
        let mut task = Task::of_agent(&head.agent);
        self.entries(storage, 0..end, |entry, _| task.fold(entry))?;
        Ok(task)
    }

    /// Memory follows storage: after a failure, it is read afresh.
    pub fn commit(
        &self,
        storage: &impl Storage,
        change: Change,
        alarm: Option<Instant>,
    ) -> Result<Rc<Head>> {
        let before = self.loaded.take();
        let mut outline = self.outline.take();
        if before.is_none() {
            outline = Some(Rc::default());
        }
        let tail = write(storage, before, &change.head, change.log, alarm)?;

        let head = Rc::new(change.head);
        self.loaded.replace(Some(Loaded {
            head: head.clone(),
            tail,
        }));
        if head.phase != Phase::Erased
            && let Some(mut outline) = outline
        {
            for mark in change.marks {
                Rc::make_mut(&mut outline).add(mark);
            }
            self.outline.replace(Some(outline));
        }
        Ok(head)
    }

    /// Frees memory now. An evicted object's is freed only at some later garbage collection.
    pub fn forget(&self) {
        self.loaded.take();
        self.outline.take();
    }
}

/// Writes a head and new lines of the log, and returns the log's new tail.
fn write(
    storage: &impl Storage,
    before: Option<Loaded>,
    head: &Head,
    lines: Rope,
    alarm: Option<Instant>,
) -> Result<Vec<u8>> {
    let is_erased = head.phase == Phase::Erased;
    let mut unpaged = Rope::default();
    if !is_erased {
        if let Some(before) = &before {
            unpaged.push(&before.tail);
        }
        unpaged.append(lines);
    }
    let (pages, tail) = lay_out(&unpaged, head.bytes);
    let record = Record {
        format: FORMAT,
        head,
    };
    let head_row = HeadRow {
        record: json::save(&record)?.into_string(),
        tail: tail.to_vec(),
    };
    storage.write(&Write {
        first: before.is_none(),
        head_row: &head_row,
        pages,
        erase_pages: is_erased,
        alarm,
    })?;
    Ok(head_row.tail)
}

/// The pages, and the tail, for the end of a log that is `length` bytes long. It is all one or the other.
fn lay_out(unpaged: &Rope, length: u64) -> (Vec<(u64, Cow<'_, [u8]>)>, &[u8]) {
    if let Some(tail) = unpaged.contiguous()
        && tail.len() <= MAX_TAIL_BYTES
    {
        return (Vec::new(), tail);
    }
    let mut pages = Vec::new();
    let mut start = length - unpaged.len() as u64;
    for page in unpaged.pieces() {
        let end = start + page.len() as u64;
        pages.push((start, page));
        start = end;
    }
    (pages, &[])
}

/// What `range` covers of these bytes, which lie at `start` in the log.
fn overlap(start: u64, bytes: &[u8], range: Range<u64>) -> Result<Vec<u8>> {
    let from = (range.start - start) as usize;
    let to = bytes.len().min((range.end - start) as usize);
    match bytes.get(from..to) {
        Some(piece) if !piece.is_empty() => Ok(piece.to_vec()),
        _ => Err(Error::internal("the log has a gap")),
    }
}

fn open(head_row: HeadRow) -> Result<Loaded> {
    let record: Record<&json::read::Raw> = json::load(head_row.record.as_bytes())?;
    if record.format > FORMAT {
        return Err(Kind::Unavailable.because(format!(
            "The task is stored in format {}, which is newer than this release.",
            record.format
        )));
    }
    Ok(Loaded {
        head: Rc::new(json::load(record.head.get().as_bytes())?),
        tail: head_row.tail,
    })
}
