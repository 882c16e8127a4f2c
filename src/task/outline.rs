//! What the lifecycle must know about the log. It is rebuilt from the log, never stored.

use super::RETRY_WINDOW;
use crate::error::{Kind, Result};
use crate::model::{Digest, Entry, Event, Millis, Receipt, Seq};
use std::collections::{HashMap, HashSet};

/// One entry, less its content.
#[derive(Clone, Debug, PartialEq)]
pub struct Mark {
    pub seq: Seq,
    /// Where in the log the entry's line ends.
    pub end: u64,
    /// Anything but a chunk from the middle of an artifact.
    pub milestone: bool,
    /// The artifact that the entry starts or replaces.
    pub artifact: Option<String>,
    context_id: Option<String>,
    receipt: Option<Receipt>,
}

impl Mark {
    pub fn of(entry: &Entry, end: u64) -> Self {
        let (milestone, artifact, context_id) = match &entry.event {
            Event::Chunk(chunk) if chunk.append => (chunk.last, None, None),
            Event::Chunk(chunk) => (true, Some(chunk.artifact.id.clone()), None),
            Event::Opened(opening) => (true, None, Some(opening.context_id.clone())),
            Event::Answered { .. } | Event::Status(_) => (true, None, None),
        };
        Self { seq: entry.seq, end, milestone, artifact, context_id, receipt: entry.receipt }
    }
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Outline {
    pub context_id: String,
    ends: Vec<u64>,
    milestones: Vec<Seq>,
    artifacts: HashSet<String>,
    receipts: HashMap<Digest, Receipt>,
}

impl Outline {
    pub fn add(&mut self, mark: Mark) {
        self.ends.push(mark.end);
        self.milestones.extend(mark.milestone.then_some(mark.seq));
        self.artifacts.extend(mark.artifact);
        self.receipts.extend(mark.receipt.map(|receipt| (receipt.key, receipt)));
        if let Some(context_id) = mark.context_id {
            self.context_id = context_id;
        }
    }

    /// The length of the log up to and including this entry.
    pub fn end_of(&self, seq: Seq) -> u64 {
        seq.checked_sub(1).and_then(|place| self.ends.get(place as usize)).copied().unwrap_or(0)
    }

    /// The next milestone, or the newest if more than `backlog` have piled up.
    pub fn milestone_after(&self, seq: Seq, backlog: usize) -> Option<Seq> {
        let later = self.milestones.get(self.milestones.partition_point(|milestone| *milestone <= seq)..)?;
        if later.len() > backlog { later.last() } else { later.first() }.copied()
    }

    pub fn has_artifact(&self, id: &str) -> bool {
        self.artifacts.contains(id)
    }

    /// Whether this request has been applied already. Its key with other content is a refusal.
    pub fn has_seen(&self, key: Digest, content: Digest, now: Millis) -> Result<bool> {
        match self.receipts.get(&key).filter(|receipt| now < receipt.at + RETRY_WINDOW) {
            Some(receipt) if receipt.content != content => {
                Err(Kind::KeyConflict.because("This Idempotency-Key was already used with other content."))
            }
            seen => Ok(seen.is_some()),
        }
    }
}
