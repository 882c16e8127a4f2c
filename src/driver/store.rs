//! Lays a task out in rows: one head, and pages of log that are never rewritten.
//!
//! The newest part of the log rides in the head until it is worth a page, so a commit writes one
//! row, and most tasks never have a second.

use super::{HeadRow, Storage, Write};
use crate::error::{Error, Kind, Result};
use crate::json::{self, Rope};
use crate::model::{Entry, Instant, Lines, Task};
use crate::task::{Change, Head, Mark, Outline, Phase};
use serde::{Deserialize, Serialize};
use std::cell::RefCell;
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
        if loaded.is_none() {
            *loaded = storage.head_row()?.map(open).transpose()?;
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
    pub fn piece(&self, storage: &impl Storage, range: std::ops::Range<u64>) -> Result<Vec<u8>> {
        self.head(storage)?;
        let loaded = self.loaded.borrow();
        let Loaded { head, tail } = loaded
            .as_ref()
            .filter(|loaded| range.start < loaded.head.bytes)
            .ok_or_else(Error::task_not_found)?;
        let cut = |start: u64, bytes: &[u8]| {
            let wanted =
                (range.start - start) as usize..bytes.len().min((range.end - start) as usize);
            bytes
                .get(wanted)
                .filter(|piece| !piece.is_empty())
                .map(<[u8]>::to_vec)
                .ok_or_else(|| Error::internal("the log has a gap"))
        };
        let tail_start = head.bytes - tail.len() as u64;
        if range.start >= tail_start {
            return cut(tail_start, tail);
        }
        storage
            .page(range.start)
            .and_then(|(start, page)| cut(start, &page))
    }

    /// Visits the entries in `range`, each with the offset at which it ends.
    pub fn entries(
        &self,
        storage: &impl Storage,
        range: std::ops::Range<u64>,
        mut visit: impl FnMut(Entry, u64),
    ) -> Result<()> {
        let (mut lines, mut read, mut end) = (Lines::default(), range.start, range.start);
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
        let Change {
            head, log, marks, ..
        } = change;
        let (before, outline) = (self.loaded.take(), self.outline.take());
        let erased = head.phase == Phase::Erased;
        let mut unpaged = Rope::default();
        if !erased {
            unpaged.push(before.as_ref().map_or(&[][..], |before| &before.tail));
            unpaged.append(log);
        }
        let tail = unpaged
            .contiguous()
            .filter(|bytes| bytes.len() <= MAX_TAIL_BYTES);
        let mut offset = head.bytes - unpaged.len() as u64;
        let pages = unpaged.pieces().filter(|_| tail.is_none()).map(|page| {
            offset += page.len() as u64;
            (offset - page.len() as u64, page)
        });
        let record = String::from_utf8(
            json::save(&Record {
                format: FORMAT,
                head: &head,
            })?
            .into_vec(),
        )
        .map_err(Error::internal)?;
        let head_row = HeadRow {
            record,
            tail: tail.unwrap_or_default().to_vec(),
        };
        storage.write(&Write {
            first: before.is_none(),
            head_row: &head_row,
            pages: pages.collect(),
            erase_pages: erased,
            alarm,
        })?;

        let head = Rc::new(head);
        self.loaded.replace(Some(Loaded {
            head: head.clone(),
            tail: head_row.tail,
        }));
        if let Some(mut outline) = outline
            .or(before.is_none().then(Rc::default))
            .filter(|_| !erased)
        {
            marks
                .into_iter()
                .for_each(|mark| Rc::make_mut(&mut outline).add(mark));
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
