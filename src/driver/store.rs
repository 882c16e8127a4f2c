//! Lays a task out in rows: one head, and pages of log.
//!
//! The newest part of the log rides in the head until it is worth a page, so a commit writes one
//! row, and most tasks never have a second. Pruning leaves gaps between pages, but never in a line.
//!
//! A finished step is one row too. If the log has not changed, the head goes into that row in place of
//! its own, so the head that counts is the one of the two whose journal is longer.

use super::{HeadRow, StepRow, Storage, Write};
use crate::budget::{Budget, Memory};
use crate::error::{Error, Kind, Result};
use crate::json::{self, Rope};
use crate::model::{Entries, Entry, Instant, Lines, Seq, Task};
use crate::task::{Change, Head, Kept, Mark, Outline, Phase, Pruning};
use serde::{Deserialize, Serialize};
use std::cell::RefCell;
use std::ops::Range;
use std::rc::Rc;

const FORMAT: u32 = 3;
const MAX_TAIL_BYTES: usize = 16 * 1024;
/// A step with the largest result fits, and a row may have 2 MB.
const MAX_STEP_ROW_BYTES: usize = 1536 * 1024;
/// Each step's row keeps its head for good, so a longer one has its own row written.
const MAX_RECORD_WITH_STEP: usize = 4 * 1024;
/// More than any page has.
const WHOLE_PAGE: usize = 1 << 20;

#[derive(Serialize, Deserialize)]
struct Record<T> {
    format: u32,
    #[serde(rename = "task")]
    head: T,
}

/// Remembers the head and the outline, but no page of the log: objects share the isolate's memory.
/// Any other object's store may make it forget, so nothing is sure to be here after an `await`.
pub struct Store {
    memory: Rc<Remembered>,
    budget: Rc<Budget>,
}

#[derive(Default)]
struct Remembered {
    loaded: RefCell<Option<Loaded>>,
    outline: RefCell<Option<Rc<Outline>>>,
}

struct Loaded {
    head: Rc<Head>,
    /// The length of the head as it is stored.
    record_bytes: usize,
    tail: Vec<u8>,
}

impl Loaded {
    fn new(head: Rc<Head>, row: HeadRow) -> Self {
        Self {
            head,
            record_bytes: row.record.len(),
            tail: row.tail,
        }
    }
}

impl Memory for Remembered {
    fn forget(&self) {
        self.loaded.take();
        self.outline.take();
    }
}

impl Drop for Store {
    fn drop(&mut self) {
        self.forget();
    }
}

impl Store {
    pub fn new(budget: Rc<Budget>) -> Self {
        Self {
            memory: Rc::default(),
            budget,
        }
    }

    pub fn head(&self, storage: &impl Storage) -> Result<Option<Rc<Head>>> {
        if let Some(loaded) = &*self.memory.loaded.borrow() {
            return Ok(Some(loaded.head.clone()));
        }
        let Some(row) = storage.head_row()? else {
            return Ok(None);
        };
        let mut head = open(&row.record)?;
        if !head.state.has_ended()
            && let Some(record) = storage.last_steps_record()?
        {
            let with_step = open(&record)?;
            if with_step.journal.end > head.journal.end {
                head = with_step;
            }
        }
        let head = Rc::new(head);
        self.memory
            .loaded
            .replace(Some(Loaded::new(head.clone(), row)));
        self.count_memory();
        Ok(Some(head))
    }

    fn count_memory(&self) {
        let mut bytes = 0;
        if let Some(loaded) = &*self.memory.loaded.borrow() {
            bytes += loaded.record_bytes + loaded.tail.len();
        }
        if let Some(outline) = &*self.memory.outline.borrow() {
            bytes += outline.bytes_in_memory();
        }
        self.budget.memories().on_change(self.memory.clone(), bytes);
    }

    pub fn outline(&self, storage: &impl Storage) -> Result<Rc<Outline>> {
        if let Some(outline) = &*self.memory.outline.borrow() {
            return Ok(outline.clone());
        }
        let mut outline = Outline::default();
        if let Some(head) = self.head(storage)? {
            self.entries(storage, 0..head.bytes, |entry, line| {
                outline.add(Mark::of(&entry, line))
            })?;
            if head.intact_from > 0 {
                outline.spent_keys = storage.spent_keys()?.as_chunks().0.to_vec();
            }
        }
        let outline = Rc::new(outline);
        self.memory.outline.replace(Some(outline.clone()));
        self.count_memory();
        Ok(outline)
    }

    /// The first of the log that lies in `range`, up to `limit` bytes, with the offset at which it
    /// starts. `None` if the range is all gap.
    pub fn piece(
        &self,
        storage: &impl Storage,
        range: Range<u64>,
        limit: usize,
    ) -> Result<Option<(u64, Vec<u8>)>> {
        if range.is_empty() {
            return Ok(None);
        }
        self.head(storage)?;
        let loaded = self.memory.loaded.borrow();
        let Loaded { head, tail, .. } = loaded.as_ref().ok_or_else(Error::task_not_found)?;
        if range.start >= head.bytes {
            // The log has been erased since the reader began.
            return Err(Error::task_not_found());
        }
        let tail_start = head.bytes - tail.len() as u64;
        let mut page = None;
        if range.start < tail_start {
            page = storage.page(range.start, limit)?;
        }
        let (start, mut bytes) = match page {
            Some((page_start, bytes)) => (page_start.max(range.start), bytes),
            None => {
                let start = tail_start.max(range.start);
                let (_, unread) = tail.split_at((start - tail_start) as usize);
                (start, unread.to_vec())
            }
        };
        if bytes.is_empty() || (start > range.start && start > head.intact_from) {
            return Err(Error::internal("a page of the log is missing"));
        }
        if start >= range.end {
            return Ok(None);
        }
        bytes.truncate((range.end - start).min(limit as u64) as usize);
        Ok(Some((start, bytes)))
    }

    pub fn log(&self, storage: &impl Storage, mut range: Range<u64>) -> Result<Rope> {
        let mut log = Rope::default();
        while let Some((start, piece)) = self.piece(storage, range.clone(), WHOLE_PAGE)? {
            log.push(&piece);
            range.start = start + piece.len() as u64;
        }
        Ok(log)
    }

    /// Visits the entries in `range`, each with the offsets of its line.
    pub fn entries(
        &self,
        storage: &impl Storage,
        mut range: Range<u64>,
        mut visit: impl FnMut(Entry, Range<u64>),
    ) -> Result<()> {
        let (mut lines, mut entries) = (Lines::default(), Entries::default());
        let mut entry_bytes = 0;
        while let Some((start, piece)) = self.piece(storage, range.clone(), WHOLE_PAGE)? {
            range.start = start + piece.len() as u64;
            lines.feed(piece);
            while let Some((entry, length)) =
                lines.next(|line| Ok((entries.read(line)?, line.len())))?
            {
                entry_bytes += length as u64 + 1;
                if let Some(entry) = entry {
                    let end = range.start - lines.unended() as u64;
                    visit(entry, end - std::mem::take(&mut entry_bytes)..end);
                }
            }
        }
        Ok(())
    }

    pub fn entry(&self, storage: &impl Storage, seq: Seq) -> Result<Entry> {
        let mut found = None;
        let line = self.outline(storage)?.line_of(seq);
        self.entries(storage, line, |entry, _| found = Some(entry))?;
        found.ok_or_else(|| Error::internal("an entry of the log is missing"))
    }

    /// The task that the lines between these offsets make.
    pub fn task(&self, storage: &impl Storage, lines: Range<u64>) -> Result<Task> {
        let head = self.head(storage)?.ok_or_else(Error::task_not_found)?;
        let mut task = Task::of_agent(&head.agent);
        self.entries(storage, lines, |entry, _| task.fold(entry))?;
        Ok(task)
    }

    /// Memory follows storage: after a failure, it is read afresh.
    pub fn commit(
        &self,
        storage: &impl Storage,
        change: Change,
        alarm: Option<Instant>,
    ) -> Result<Rc<Head>> {
        let before = self.memory.loaded.take();
        let mut outline = self.memory.outline.take();
        if before.is_none() {
            outline = Some(Rc::default());
        }
        let row = write(
            storage,
            before,
            &change.head,
            change.log,
            change.steps,
            alarm,
        )?;

        let head = Rc::new(change.head);
        self.memory
            .loaded
            .replace(Some(Loaded::new(head.clone(), row)));
        if head.phase != Phase::Erased
            && let Some(mut outline) = outline
        {
            for mark in change.marks {
                Rc::make_mut(&mut outline).add(mark);
            }
            self.memory.outline.replace(Some(outline));
        }
        self.count_memory();
        Ok(head)
    }

    /// For a head that can wait for the next commit, and do without it. Its log must be as it was.
    pub fn remember(&self, head: Head) {
        if let Some(loaded) = &mut *self.memory.loaded.borrow_mut() {
            loaded.head = Rc::new(head);
        }
    }

    /// Rewrites one stretch of the log, in one transaction.
    pub fn prune(&self, storage: &impl Storage, pruning: &Pruning, now: Instant) -> Result<()> {
        let missing = || Error::internal("a page of the log is missing");
        let Range { start, end } = pruning.stretch;
        // The pages at its two ends also hold what lies outside it.
        let (first_page, _) = storage.page(start, 1)?.ok_or_else(missing)?;
        let (_, last_page_from_last_byte) =
            storage.page(end - 1, WHOLE_PAGE)?.ok_or_else(missing)?;
        let (_, after) = last_page_from_last_byte.split_first().ok_or_else(missing)?;
        let mut rewritten = self.log(storage, first_page..start)?;
        for kept in &pruning.kept {
            rewritten.append(match kept {
                Kept::Lines(lines) => self.log(storage, lines.clone())?,
                Kept::Placeholder(_, line) => line.clone(),
            });
        }
        let log = [(first_page, rewritten), (end, after.to_vec().into())];

        let mut outline = self.outline(storage)?;
        self.memory.outline.take();
        let Loaded { head, tail, .. } = self
            .memory
            .loaded
            .take()
            .ok_or_else(Error::task_not_found)?;
        let newest_key = outline.spent_keys.last().copied();
        Rc::make_mut(&mut outline).prune(pruning);
        let has_spent_keys = outline.spent_keys.last().copied() != newest_key;
        let head = head.after_pruning(pruning, now);
        let head_row = head_row(&head, tail)?;
        storage.write(&Write {
            first: false,
            head_row: Some(&head_row),
            steps: &[],
            erases_steps: false,
            log: &log,
            erased: first_page..end,
            spent_keys: has_spent_keys.then(|| outline.spent_keys.as_flattened()),
            alarm: None,
        })?;
        self.memory
            .loaded
            .replace(Some(Loaded::new(Rc::new(head), head_row)));
        self.memory.outline.replace(Some(outline));
        self.count_memory();
        Ok(())
    }

    /// Frees memory now. An evicted object's is freed only at some later garbage collection.
    pub fn forget(&self) {
        self.memory.forget();
        self.budget.memories().remove(&*self.memory);
    }
}

/// Writes a head and new lines of the log and the journal, and returns the head's new row.
fn write(
    storage: &impl Storage,
    before: Option<Loaded>,
    head: &Head,
    lines: Rope,
    steps: Rope,
    alarm: Option<Instant>,
) -> Result<HeadRow> {
    let is_erased = head.phase == Phase::Erased;
    let has_same_log = before.is_some() && lines.len() == 0;
    let mut unpaged = Rope::default();
    if !is_erased {
        if let Some(before) = &before {
            unpaged.push(&before.tail);
        }
        unpaged.append(lines);
    }
    // The log's end is all in pages, or all in the tail.
    let mut tail = Vec::new();
    if unpaged.len() <= MAX_TAIL_BYTES {
        tail = std::mem::take(&mut unpaged).into_vec();
    }
    let head_row = head_row(head, tail)?;
    let erased_bytes = match &before {
        Some(before) if is_erased => before.head.bytes,
        _ => 0,
    };
    let steps = steps.into_vec();
    let mut step_rows = step_rows(&steps, head.journal.end);
    let mut own_row = Some(&head_row);
    if let Some(last) = step_rows.last_mut()
        && has_same_log
        && head_row.record.len() <= MAX_RECORD_WITH_STEP
    {
        last.record = own_row.take().map(|row| row.record.as_str());
    }
    storage.write(&Write {
        first: before.is_none(),
        head_row: own_row,
        steps: &step_rows,
        erases_steps: erased_bytes > 0,
        log: &[(head.bytes - unpaged.len() as u64, unpaged)],
        erased: 0..erased_bytes,
        spent_keys: (erased_bytes > 0).then_some(&[]),
        alarm,
    })?;
    Ok(head_row)
}

/// For the lines with which a journal ends at `end`.
fn step_rows(lines: &[u8], end: u64) -> Vec<StepRow<'_>> {
    let starts = (end - lines.len() as u64..).step_by(MAX_STEP_ROW_BYTES);
    let parts = starts.zip(lines.chunks(MAX_STEP_ROW_BYTES));
    let row = |(start, lines)| StepRow {
        start,
        lines,
        record: None,
    };
    parts.map(row).collect()
}

fn head_row(head: &Head, tail: Vec<u8>) -> Result<HeadRow> {
    let record = Record {
        format: FORMAT,
        head,
    };
    Ok(HeadRow {
        record: json::save(&record)?.into_string(),
        tail,
    })
}

fn open(record: &str) -> Result<Head> {
    let record: Record<&json::read::Raw> = json::load(record.as_bytes())?;
    if record.format > FORMAT {
        return Err(Kind::Unavailable.because(format!(
            "The task is stored in format {}, which is newer than this release.",
            record.format
        )));
    }
    json::load(record.head.get().as_bytes())
}
