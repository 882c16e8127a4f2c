//! Drops progress notes and replaced output from the log, so that they do not pile up.
//!
//! An entry is dropped only once the one that supersedes it is no later than the **horizon**. So the
//! log folds to the same task as before, as of the horizon and of every later entry. A stream that
//! resumes from further back gets what is left, and by the horizon it has all that a poll shows.
//!
//! The horizon stays behind the newest entries, and behind every reader and webhook. One that has
//! fallen very far behind cannot hold it back: such a reader is cut off and asks again, and such a
//! webhook is sent the whole task.
//!
//! What is kept moves down within its stretch of the log, and leaves a gap after it. So offsets
//! further on stay as they are, and so does every entry's number.

use super::mark::{self, Mark, Slot};
use super::outline::{Place, spent};
use super::{Head, Outline};
use crate::error::Result;
use crate::json::{self, Rope};
use crate::model::{Instant, Seq};
use std::collections::{HashMap, HashSet};
use std::ops::Range;

/// This much of the log's end is always whole, for a stream that resumes after a short break.
pub const RECENT_BYTES: u64 = 64 * 1024;
/// Less than this is not worth the rows, and nor is less than an eighth of what is live.
const WORTH_PRUNING: u64 = 128 * 1024;
/// Past this, and past the size of what is live, no reader or webhook is waited for.
const MAX_HELD_BACK: u64 = 4 * 1024 * 1024;
/// One pruning moves at most this much, since it has that in memory.
const MAX_KEPT_BYTES: u64 = 512 * 1024;
/// More than a day of one a second, in a row of under 1 MB.
const MAX_SPENT_KEYS: usize = 100_000;

/// What is to become of one stretch of the log.
pub struct Pruning {
    pub stretch: Range<u64>,
    /// In order.
    pub kept: Vec<Kept>,
    horizon: Seq,
    dropped: HashSet<Seq>,
}

pub enum Kept {
    /// These lines of the log, as they are.
    Lines(Range<u64>),
    Placeholder(Box<Mark>, Rope),
}

impl Kept {
    fn len(&self) -> u64 {
        match self {
            Self::Lines(lines) => lines.end - lines.start,
            Self::Placeholder(mark, _) => mark.size.bytes,
        }
    }
}

impl Head {
    /// What is worth dropping now. `slowest_reader` is how far into the log that one has got.
    pub fn prunings(&self, outline: &Outline, slowest_reader: Option<u64>) -> Result<Vec<Pruning>> {
        if outline.superseded_bytes < WORTH_PRUNING.max(outline.live.bytes / 8) {
            return Ok(Vec::new());
        }
        let mut horizon = outline.first_recent(self.bytes);
        let mut limit = u64::MAX;
        if outline.superseded_bytes <= MAX_HELD_BACK.max(outline.live.bytes) {
            for owed in self.hooks.iter().filter_map(|hook| hook.next) {
                horizon = horizon.min(owed.seq);
            }
            limit = slowest_reader.unwrap_or(limit);
        }
        let mut dropped = outline.places.clone();
        dropped.retain(|place| {
            place.superseded_by.is_some_and(|by| by <= horizon) && place.end <= limit
        });
        let gain: u64 = dropped.iter().map(|place| u64::from(place.length)).sum();
        if gain < WORTH_PRUNING - RECENT_BYTES {
            return Ok(Vec::new());
        }
        outline.prunings_of(&dropped, horizon)
    }

    pub fn after_pruning(&self, pruning: &Pruning, now: Instant) -> Self {
        let mut head = self.clone();
        head.intact_from = head.intact_from.max(pruning.stretch.end);
        for hook in &mut head.hooks {
            hook.catch_up_if_before(pruning.horizon, self.seq, now);
        }
        head
    }
}

impl Outline {
    fn first_recent(&self, log_end: u64) -> Seq {
        let start = log_end.saturating_sub(RECENT_BYTES);
        let index = self.places.partition_point(|place| place.end <= start);
        self.places.get(index).map_or(0, |place| place.seq)
    }

    fn prunings_of(&self, dropped: &[Place], horizon: Seq) -> Result<Vec<Pruning>> {
        let mut artifacts_begun = HashMap::new();
        for (slot, filling) in &self.slots {
            if let Slot::Artifact(id) = slot {
                artifacts_begun.insert(filling.first, id);
            }
        }
        let mut prunings: Vec<Pruning> = Vec::new();
        let mut kept_bytes = 0;
        for place in dropped {
            let line = place.line();
            let mut between = Vec::new();
            if let Some(open) = prunings.last() {
                between.extend(
                    self.lines_starting_in(open.stretch.end..line.start)
                        .map(Kept::Lines),
                );
            }
            kept_bytes += between.iter().map(Kept::len).sum::<u64>();
            let mut pruning = match prunings.pop_if(|_| kept_bytes <= MAX_KEPT_BYTES) {
                Some(mut open) => {
                    open.keep(between);
                    open
                }
                None => {
                    kept_bytes = 0;
                    Pruning::at(line.start, horizon)
                }
            };
            pruning.stretch.end = line.end;
            pruning.dropped.insert(place.seq);
            if let Some(id) = artifacts_begun.get(&place.seq) {
                let placeholder = placeholder(place.seq, id)?;
                kept_bytes += placeholder.len();
                pruning.kept.push(placeholder);
            }
            prunings.push(pruning);
        }
        Ok(prunings)
    }

    /// Makes this the outline of the log as that pruning leaves it.
    pub fn prune(&mut self, pruning: &Pruning) {
        let mut placeholders = HashMap::new();
        for kept in &pruning.kept {
            if let Kept::Placeholder(mark, _) = kept {
                placeholders.insert(mark.seq, mark.size);
                self.live = self.live + mark.size;
            }
        }
        let mut end = pruning.stretch.start;
        self.places.retain_mut(|place| {
            if !pruning.stretch.contains(&place.line().start) {
                return true;
            }
            if pruning.dropped.contains(&place.seq) {
                self.superseded_bytes -= u64::from(place.length);
                let Some(size) = placeholders.get(&place.seq) else {
                    return false;
                };
                place.length = size.bytes as u32;
                place.superseded_by = None;
            }
            end += u64::from(place.length);
            place.end = end;
            true
        });
        self.milestones
            .retain(|seq| !pruning.dropped.contains(seq) || placeholders.contains_key(seq));
        self.spend_keys(&pruning.dropped);
    }

    /// An agent that starts over repeats its callbacks. Were an old one taken for new, it would put
    /// replaced output back.
    fn spend_keys(&mut self, dropped: &HashSet<Seq>) {
        let mut receipts: Vec<_> = self
            .receipts
            .extract_if(|_, (seq, _)| dropped.contains(seq))
            .map(|(_, found)| found)
            .collect();
        receipts.retain(|(_, receipt)| !receipt.is_drawn);
        receipts.sort_unstable_by_key(|(seq, _)| *seq);
        self.spent_keys
            .extend(receipts.iter().map(|(_, receipt)| spent(receipt.key)));
        let excess = self.spent_keys.len().saturating_sub(MAX_SPENT_KEYS);
        self.spent_keys.drain(..excess);
    }
}

impl Pruning {
    fn at(start: u64, horizon: Seq) -> Self {
        Self {
            stretch: start..start,
            kept: Vec::new(),
            horizon,
            dropped: HashSet::new(),
        }
    }

    /// Lines that touch are read in one go.
    fn keep(&mut self, more: Vec<Kept>) {
        for kept in more {
            match (self.kept.last_mut(), kept) {
                (Some(Kept::Lines(earlier)), Kept::Lines(next)) if earlier.end == next.start => {
                    earlier.end = next.end
                }
                (_, apart) => self.kept.push(apart),
            }
        }
    }
}

fn placeholder(seq: Seq, artifact: &str) -> Result<Kept> {
    let entry = mark::placeholder(seq, artifact);
    let mut line = json::save(&entry)?;
    line.push(b"\n");
    let mark = Mark::of(&entry, 0..line.len() as u64);
    Ok(Kept::Placeholder(Box::new(mark), line))
}
