//! What the lifecycle must know about the log. It is rebuilt from the log, never stored.

use super::RETRY_WINDOW;
use crate::error::{Kind, Result};
use crate::model::{Entry, Event, Receipt, RetryKey, Seq};
use std::collections::{HashMap, HashSet};

/// One entry, less its content.
#[derive(Clone, Debug, PartialEq)]
pub struct Mark {
    pub seq: Seq,
    /// Where in the log the entry's line ends.
    pub end: u64,
    /// Anything but a chunk from the middle of an artifact.
    pub milestone: bool,
    /// A question or the ending.
    pub ends_turn: bool,
    /// The artifact that the entry starts or replaces.
    pub artifact: Option<String>,
    begins_turn: bool,
    /// Webhooks are not woken for it.
    pub is_quiet: bool,
    context_id: Option<String>,
    receipt: Option<Receipt>,
}

impl Mark {
    pub fn of(entry: &Entry, end: u64) -> Self {
        let mut mark = Self {
            seq: entry.seq,
            end,
            milestone: true,
            ends_turn: false,
            artifact: None,
            begins_turn: false,
            is_quiet: false,
            context_id: None,
            receipt: entry.receipt,
        };
        match &entry.event {
            Event::Opened(opening) => {
                mark.begins_turn = true;
                mark.context_id = Some(opening.context_id.clone());
            }
            Event::Answered { .. } => mark.begins_turn = true,
            Event::Status(status) => {
                mark.is_quiet = status.repeats;
                mark.milestone = !status.repeats;
                mark.ends_turn = mark.milestone && status.state.is_at_rest();
            }
            Event::Chunk(chunk) if chunk.append => mark.milestone = chunk.last,
            Event::Chunk(chunk) => mark.artifact = Some(chunk.artifact.id.clone()),
        }
        mark
    }
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Outline {
    pub context_id: String,
    /// The entry that holds the message which the current turn acts on.
    pub turn_begun_by: Seq,
    ends: Vec<u64>,
    milestones: Vec<Seq>,
    turn_ends: Vec<Seq>,
    artifacts: HashSet<String>,
    receipts: HashMap<RetryKey, Receipt>,
}

impl Outline {
    pub fn add(&mut self, mark: Mark) {
        self.ends.push(mark.end);
        if mark.begins_turn {
            self.turn_begun_by = mark.seq;
        }
        if mark.milestone {
            self.milestones.push(mark.seq);
        }
        if mark.ends_turn {
            self.turn_ends.push(mark.seq);
        }
        self.artifacts.extend(mark.artifact);
        self.receipts
            .extend(mark.receipt.map(|receipt| (receipt.key, receipt)));
        if let Some(context_id) = mark.context_id {
            self.context_id = context_id;
        }
    }

    /// The length of the log up to and including this entry.
    pub fn end_of(&self, seq: Seq) -> u64 {
        seq.checked_sub(1)
            .and_then(|place| self.ends.get(place as usize))
            .copied()
            .unwrap_or(0)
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
        let place = self.turn_ends.partition_point(|end| *end < seq);
        self.turn_ends.get(place).copied()
    }

    pub fn has_artifact(&self, id: &str) -> bool {
        self.artifacts.contains(id)
    }

    /// Whether this request has been applied already. Its key with other content is a refusal.
    pub fn has_seen(&self, request: &Receipt) -> Result<bool> {
        let Some(earlier) = self.receipts.get(&request.key) else {
            return Ok(false);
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
