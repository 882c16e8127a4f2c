//! One entry of the log, less its content.

use crate::model::{Artifact, Chunk, Entry, Event, Instant, Receipt, Seq, State};
use std::ops::{Add, Sub};

#[derive(Clone, Debug, PartialEq)]
pub struct Mark {
    pub seq: Seq,
    /// Where in the log the entry's line ends.
    pub end: u64,
    pub size: Size,
    /// Anything but a chunk from the middle of an artifact.
    pub milestone: bool,
    /// A question or the ending.
    pub ends_turn: bool,
    /// Of a status.
    pub(super) at: Instant,
    /// Webhooks are not woken for it.
    pub is_quiet: bool,
    /// What it adds to, if a later entry may supersede it.
    pub adds_to: Option<Slot>,
    /// What it begins anew, superseding all the entries that added to that.
    pub renews: Option<Slot>,
    pub(super) begins_turn: bool,
    pub(super) sets_status: bool,
    pub(super) context_id: Option<String>,
    pub(super) receipt: Option<Box<Receipt>>,
}

/// Something of which a task shows only the latest.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Slot {
    Note,
    /// A status that counts the attempts. The count outlasts any plain note after it.
    Setback,
    Artifact(String),
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Size {
    /// In the log.
    pub bytes: u64,
    /// In memory.
    pub weight: u64,
}

impl Mark {
    pub fn of(entry: &Entry, line: std::ops::Range<u64>) -> Self {
        let mut mark = Self {
            seq: entry.seq,
            end: line.end,
            size: Size {
                bytes: line.end - line.start,
                weight: entry.event.weight() as u64,
            },
            milestone: true,
            ends_turn: false,
            at: Instant::EPOCH,
            is_quiet: false,
            adds_to: None,
            renews: None,
            begins_turn: false,
            sets_status: !matches!(entry.event, Event::Chunk(_) | Event::Retried(_)),
            context_id: None,
            receipt: entry.receipt.map(Box::new),
        };
        match &entry.event {
            Event::Opened(opening) => {
                mark.begins_turn = true;
                mark.context_id = Some(opening.context_id.clone());
            }
            Event::Answered { .. } => mark.begins_turn = true,
            Event::Retried(_) => (mark.is_quiet, mark.milestone) = (true, false),
            Event::Status(status) => {
                mark.at = status.at;
                mark.is_quiet = status.repeats;
                mark.milestone = !status.repeats;
                mark.ends_turn = mark.milestone && status.state.is_at_rest();
                if status.state == State::Working && !status.begins_work {
                    let slot = if status.attempts.is_some() {
                        Slot::Setback
                    } else {
                        Slot::Note
                    };
                    mark.renews = Some(slot.clone());
                    mark.adds_to = Some(slot);
                }
            }
            Event::Chunk(chunk) => {
                let slot = Slot::Artifact(chunk.artifact.id.clone());
                if chunk.append {
                    mark.milestone = chunk.last;
                } else {
                    mark.renews = Some(slot.clone());
                }
                if !chunk.is_withdrawal() && *entry != placeholder(entry.seq, &chunk.artifact.id) {
                    mark.adds_to = Some(slot);
                }
            }
        }
        mark
    }
}

/// Stands for an artifact's first entry once that has been dropped, and so keeps the artifact's
/// place among the others. It is never dropped itself.
pub fn placeholder(seq: Seq, artifact: &str) -> Entry {
    let chunk = Chunk {
        last: false,
        ..Chunk::whole(Artifact::new(artifact, Vec::new()))
    };
    Entry::new(seq, Event::Chunk(chunk))
}

impl Add for Size {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self {
            bytes: self.bytes + other.bytes,
            weight: self.weight + other.weight,
        }
    }
}

impl Sub for Size {
    type Output = Self;

    fn sub(self, other: Self) -> Self {
        Self {
            bytes: self.bytes - other.bytes,
            weight: self.weight - other.weight,
        }
    }
}
