//! What the lifecycle must know about the log. It is rebuilt from the log, never stored.

use super::RETRY_WINDOW;
use super::mark::{Mark, Size, Slot};
use crate::error::{Kind, Result};
use crate::model::{Instant, Receipt, RetryKey, Seq};
use std::collections::HashMap;
use std::ops::Range;

/// With its number among the milestones and in its slot.
const BYTES_FOR_PLACE: usize = 32;
/// A slot or a receipt.
const BYTES_FOR_KEY: usize = 96;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Outline {
    pub context_id: String,
    /// The entry that holds the message which the current turn acts on.
    pub turn_begun_by: Seq,
    /// The same for every turn so far.
    pub turn_starts: Vec<Seq>,
    pub(super) last_status: Seq,
    /// Of the entries that nothing has superseded.
    pub live: Size,
    /// Of the others that are still in the log.
    pub superseded_bytes: u64,
    /// The agent's own keys for the callbacks whose entries have been dropped, oldest first. These
    /// alone are stored apart from the log.
    pub spent_keys: Vec<SpentKey>,
    pub(super) places: Vec<Place>,
    pub(super) milestones: Vec<Seq>,
    turn_ends: Vec<(Seq, Instant)>,
    pub(super) slots: HashMap<Slot, Filling>,
    /// Of the artifacts' ids among them.
    id_bytes: usize,
    /// Each with its entry.
    pub(super) receipts: HashMap<RetryKey, (Seq, Receipt)>,
}

/// Half of a retry key, which is enough to tell those of one task apart.
pub type SpentKey = [u8; 8];

pub fn spent(key: RetryKey) -> SpentKey {
    let [a, b, c, d, e, f, g, h, ..] = *key.0.bytes();
    [a, b, c, d, e, f, g, h]
}

/// Where an entry lies in the log.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Place {
    pub seq: Seq,
    pub length: u32,
    pub end: u64,
    pub superseded_by: Option<Seq>,
}

impl Place {
    pub fn line(self) -> Range<u64> {
        self.end - u64::from(self.length)..self.end
    }
}

/// The entries that make up what a slot shows now.
#[derive(Clone, Debug, Default, PartialEq)]
pub(super) struct Filling {
    /// The first that the slot ever had.
    pub first: Seq,
    entries: Vec<Seq>,
    size: Size,
}

pub(super) struct Written<'a> {
    pub id: &'a str,
    /// The first entry that it ever had.
    pub first: Seq,
}

impl Outline {
    pub fn add(&mut self, mark: Mark) {
        self.places.push(Place {
            seq: mark.seq,
            length: mark.size.bytes as u32,
            end: mark.end,
            superseded_by: None,
        });
        self.live = self.live + mark.size;
        if let Some(slot) = mark.renews {
            self.renew(slot, mark.seq);
        }
        if let Some(slot) = mark.adds_to {
            let filling = self.slots.entry(slot).or_default();
            filling.entries.push(mark.seq);
            filling.size = filling.size + mark.size;
        }
        if mark.sets_status {
            self.last_status = mark.seq;
        }
        if mark.begins_turn {
            self.turn_begun_by = mark.seq;
            self.turn_starts.push(mark.seq);
        }
        if mark.milestone {
            self.milestones.push(mark.seq);
        }
        if mark.ends_turn {
            self.turn_ends.push((mark.seq, mark.at));
        }
        if let Some(receipt) = mark.receipt {
            self.receipts.insert(receipt.key, (mark.seq, *receipt));
        }
        if let Some(context_id) = mark.context_id {
            self.context_id = context_id;
        }
    }

    fn renew(&mut self, slot: Slot, by: Seq) {
        let id_bytes = match &slot {
            Slot::Artifact(id) => Some(id.len()),
            Slot::Note | Slot::Setback => None,
        };
        let filling = self.slots.entry(slot).or_default();
        if let Some(id_bytes) = id_bytes
            && filling.first == 0
        {
            filling.first = by;
            self.id_bytes += id_bytes;
        }
        let size = std::mem::take(&mut filling.size);
        self.live = self.live - size;
        self.superseded_bytes += size.bytes;
        for seq in filling.entries.drain(..) {
            let index = self.places.partition_point(|place| place.seq < seq);
            if let Some(place) = self.places.get_mut(index) {
                place.superseded_by = Some(by);
            }
        }
    }

    /// Roughly.
    pub fn bytes_in_memory(&self) -> usize {
        self.context_id.len()
            + self.id_bytes
            + self.places.capacity() * BYTES_FOR_PLACE
            + (self.slots.capacity() + self.receipts.capacity()) * BYTES_FOR_KEY
            + self.spent_keys.capacity() * size_of::<SpentKey>()
    }

    /// What would be superseded if this slot were begun anew. `None` if it has never had an entry.
    pub(super) fn size_of(&self, slot: &Slot) -> Option<Size> {
        self.slots.get(slot).map(|filling| filling.size)
    }

    /// The artifacts that have been written to after this entry and not withdrawn, oldest first.
    pub(super) fn written_after(&self, seq: Seq) -> Vec<Written<'_>> {
        let mut written = Vec::new();
        for (slot, filling) in &self.slots {
            if let Slot::Artifact(id) = slot
                && filling.entries.last().is_some_and(|last| *last > seq)
            {
                written.push(Written {
                    id,
                    first: filling.first,
                });
            }
        }
        written.sort_by_key(|written| written.first);
        written
    }

    /// The line of this entry, or of the last before it if it has been dropped.
    pub fn line_of(&self, seq: Seq) -> Range<u64> {
        let (earlier, _) = self
            .places
            .split_at(self.places.partition_point(|place| place.seq <= seq));
        earlier.last().map_or(0..0, |place| place.line())
    }

    pub fn seq_after(&self, seq: Seq) -> Option<Seq> {
        let later = self.places.partition_point(|place| place.seq <= seq);
        self.places.get(later).map(|place| place.seq)
    }

    /// The offset at which the log up to and including this entry ends.
    pub fn end_of(&self, seq: Seq) -> u64 {
        self.line_of(seq).end
    }

    /// About how much log has to be read for the task as of this entry.
    pub fn stored_through(&self, seq: Seq) -> u64 {
        self.end_of(seq)
            .min(self.live.bytes + self.superseded_bytes)
    }

    /// The lines that start in this part of the log.
    pub fn lines_starting_in(&self, part: Range<u64>) -> impl Iterator<Item = Range<u64>> {
        let first = self
            .places
            .partition_point(|place| place.line().start < part.start);
        let lines = self.places.iter().skip(first).map(|place| place.line());
        lines.take_while(move |line| line.start < part.end)
    }

    /// The next milestone, or the newest if more than `backlog` have piled up.
    pub fn milestone_after(&self, seq: Seq, backlog: usize) -> Option<Seq> {
        let (_, later) = self.milestones.split_at(
            self.milestones
                .partition_point(|milestone| *milestone <= seq),
        );
        let next = if later.len() > backlog {
            later.last()
        } else {
            later.first()
        };
        next.copied()
    }

    pub fn newest_milestone(&self) -> Option<Seq> {
        self.milestones.last().copied()
    }

    /// The first question or ending from this entry on.
    pub fn turn_end_from(&self, seq: Seq) -> Option<Seq> {
        self.turn_end_since(seq, Instant::EPOCH)
    }

    pub fn turn_end_since(&self, seq: Seq, since: Instant) -> Option<Seq> {
        let ends = &self.turn_ends;
        let place = ends.partition_point(|(end, at)| *end < seq || *at < since);
        ends.get(place).map(|(end, _)| *end)
    }

    /// Whether this request has been applied already. Its key with other content is a refusal.
    pub fn has_seen(&self, request: &Receipt) -> Result<bool> {
        let Some((_, earlier)) = self.receipts.get(&request.key) else {
            return Ok(self.spent_keys.contains(&spent(request.key)));
        };
        if request.at >= earlier.at + RETRY_WINDOW {
            return Ok(false);
        }
        if !earlier.has_content_of(request) {
            return Err(Kind::KeyConflict
                .because("This Idempotency-Key was already used with other content."));
        }
        Ok(true)
    }
}

#[cfg(test)]
impl Outline {
    /// All but which entry superseded which: one that is rebuilt may name a later one.
    pub fn has_layout_of(&self, other: &Self) -> bool {
        let layout = |place: &Place| (place.seq, place.line(), place.superseded_by.is_some());
        self.places
            .iter()
            .map(layout)
            .eq(other.places.iter().map(layout))
            && (self.live, self.superseded_bytes) == (other.live, other.superseded_bytes)
            && (&self.milestones, &self.slots) == (&other.milestones, &other.slots)
            && (&self.receipts, &self.spent_keys) == (&other.receipts, &other.spent_keys)
    }
}
