//! The result of a command, and the one way by which events enter the log.

use super::mark::{Size, Slot};
use super::{Context, Head, Log, Mark, Outline, Phase, Policy, Rules};
use crate::error::{Error, Kind, Result};
use crate::json::Rope;
use crate::model::{
    Chunk, Entry, Event, FailureCode, Fault, Instant, MAX_TASK_BYTES, MAX_TASK_WEIGHT, Message,
    Receipt, Secrets, Status,
};
use std::collections::HashMap;
use std::rc::Rc;

const TASK_LIMIT: Size = Size {
    bytes: MAX_TASK_BYTES,
    weight: MAX_TASK_WEIGHT,
};
/// For those that end a turn.
const SPARE_ENTRIES: usize = 4;
const NO_LIMIT: Size = Size {
    bytes: u64::MAX,
    weight: u64::MAX,
};

/// To be committed in one transaction, before anyone hears of it.
#[derive(Debug)]
pub struct Change {
    pub head: Head,
    /// New lines of the log.
    pub log: Rope,
    /// New lines of the journal.
    pub steps: Rope,
    /// One for each new line of the log.
    pub marks: Vec<Mark>,
    pub verdict: Verdict,
    /// Why the task failed, if this change is what failed it.
    pub failure: Option<Failure>,
    /// What went wrong with the agent's call, if this change is what records that.
    pub fault: Option<Fault>,
}

/// A failure as the operator is told of it, with no sample of the agent's answer.
#[derive(Debug)]
pub struct Failure {
    pub code: FailureCode,
    pub cause: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Verdict {
    Applied,
    /// The request had been applied before.
    Replayed,
    /// The agent's output did not fit, and the task has failed.
    Overflowed,
}

/// A change in the making. The files beside this one add the rules.
pub(super) struct Draft<'a> {
    pub head: Head,
    pub outline: &'a Outline,
    pub stored: &'a dyn Log,
    pub secrets: &'a Secrets,
    pub rules: Rules,
    pub now: Instant,
    pub verdict: Verdict,
    /// Goes into the next entry.
    pub receipt: Option<Receipt>,
    /// Those of the new entries.
    pub chunks: Vec<Chunk>,
    pub failure: Option<Failure>,
    pub fault: Option<Fault>,
    pub steps: Rope,
    log: Rope,
    marks: Vec<Mark>,
    /// Of the entries that nothing has superseded, with the new ones.
    pub live: Size,
    /// The slots that the new entries have changed.
    slots: HashMap<Slot, Size>,
}

impl<'a> Draft<'a> {
    pub fn new(head: Head, context: Context<'a>) -> Self {
        let Context {
            outline,
            log: stored,
            secrets,
            rules,
            now,
        } = context;
        Self {
            head,
            outline,
            stored,
            secrets,
            rules,
            now,
            verdict: Verdict::Applied,
            receipt: None,
            chunks: Vec::new(),
            failure: None,
            fault: None,
            steps: Rope::default(),
            log: Rope::default(),
            marks: Vec::new(),
            live: outline.live,
            slots: HashMap::new(),
        }
    }

    /// A runner's job stays one while its agent is gone from the settings.
    pub fn policy(&self) -> Policy {
        self.rules.policy.unwrap_or_else(|| Policy {
            has_runners: self.head.runner().is_some(),
            ..Policy::default()
        })
    }

    /// The time for a new status. Objects move between machines, whose clocks may disagree.
    pub fn stamp(&self) -> Instant {
        self.now.max(self.head.status_at)
    }

    pub fn finish(mut self) -> Change {
        self.leave_queues_if_at_rest();
        self.give_slot_back_if_jobless();
        self.end_live_text_with_run();
        self.keep_timeline();
        if self.head.phase == Phase::Expired
            && self.head.hooks.iter().all(|hook| hook.next.is_none())
        {
            self.erase();
        }
        Change {
            head: self.head,
            log: self.log,
            steps: self.steps,
            marks: self.marks,
            verdict: self.verdict,
            failure: self.failure,
            fault: self.fault,
        }
    }

    /// Of tens of thousands, lists that grew by doubling would take up to three times the room.
    pub fn expect_entries(&mut self, count: usize) {
        self.marks.reserve_exact(count + SPARE_ENTRIES);
        self.chunks.reserve_exact(count + SPARE_ENTRIES);
        self.slots.reserve(count);
    }

    pub fn has_recorded_status(&self) -> bool {
        self.marks.iter().any(|mark| mark.sets_status)
    }

    /// Records what a user or an agent said, if the task has room for it.
    pub fn record(&mut self, event: Event) -> Result<()> {
        let entry = self.next_entry(event);
        self.append(entry, TASK_LIMIT)
    }

    /// Records one of this server's own short statuses, for which there is always room.
    pub fn record_own(&mut self, event: Event) -> Result<()> {
        self.record_entry(self.next_entry(event))
    }

    /// The same, for an entry that has its id.
    pub fn record_entry(&mut self, entry: Entry) -> Result<()> {
        self.append(entry, NO_LIMIT)
    }

    fn next_entry(&self, mut event: Event) -> Entry {
        self.fill_in_ids(&mut event);
        match &mut event {
            Event::Chunk(chunk) => chunk.artifact.cut_long_parts(),
            Event::Status(status) if status.state.is_at_rest() => status.tokens = self.head.tokens,
            _ => {}
        }
        Entry {
            receipt: self.receipt,
            ..Entry::new(self.head.seq + 1, event)
        }
    }

    fn append(&mut self, mut entry: Entry, limit: Size) -> Result<()> {
        let line = entry.write_lines(limit.bytes)?.ok_or_else(too_large)?;
        let end = self.head.bytes + line.len() as u64;
        let mark = Mark::of(&entry, self.head.bytes..end);
        self.count(&mark, limit)?;
        self.head.seq = entry.seq;
        self.head.bytes = end;
        self.receipt = None;
        if let Some(status) = entry.event.status()
            && !status.repeats
        {
            self.head.state = status.state;
            self.head.status_at = status.at;
            self.head.status_seq = entry.seq;
            self.index_soon();
        }
        self.wake_webhooks(&mark);
        self.marks.push(mark);
        self.log.append(line);
        if let Event::Chunk(chunk) = entry.event {
            self.chunks.push(chunk);
        }
        Ok(())
    }

    /// Adds an entry to the task's size, and takes off what it supersedes.
    fn count(&mut self, mark: &Mark, limit: Size) -> Result<()> {
        let superseded = mark.renews.as_ref().and_then(|slot| self.size_of(slot));
        let live = self.live + mark.size - superseded.unwrap_or_default();
        if live.bytes > limit.bytes || live.weight > limit.weight {
            return Err(too_large());
        }
        self.live = live;
        // What has been replaced may still be in the log, and is in memory while that is read.
        self.head.weight = live.weight.max(self.head.weight() as u64);
        if let Some(slot) = &mark.renews {
            self.slots.insert(slot.clone(), Size::default());
        }
        if let Some(slot) = &mark.adds_to {
            let size = self.size_of(slot).unwrap_or_default() + mark.size;
            self.slots.insert(slot.clone(), size);
        }
        Ok(())
    }

    fn size_of(&self, slot: &Slot) -> Option<Size> {
        self.slots.get(slot).copied().or(self.outline.size_of(slot))
    }

    /// Senders may leave ids out.
    fn fill_in_ids(&self, event: &mut Event) {
        match event {
            Event::Opened(opening) => {
                for (place, message) in opening.messages.iter_mut().enumerate() {
                    self.name_message(message, place);
                }
            }
            Event::Answered { message, .. } => self.name_message(message, 0),
            Event::Status(Status {
                message: Some(message),
                ..
            }) => self.name_message(Rc::make_mut(message), 0),
            Event::Status(_) | Event::Chunk(_) | Event::Retried(_) => {}
        }
    }

    pub fn name_message(&self, message: &mut Message, place: usize) {
        if message.id.is_empty() {
            message.id = self.fresh_id("message", place);
        }
    }

    pub fn name_chunk(&self, chunk: &mut Chunk) {
        let id = &mut chunk.artifact.id;
        if id.is_empty() {
            // Appends that name no artifact all belong to one; anything else is its own.
            *id = if chunk.append {
                self.head.turn_key().to_string()
            } else {
                self.fresh_id("artifact", 0)
            };
        }
        // Clients drop an append to an artifact that they have not seen.
        chunk.append &= self.artifact_bytes(id) > 0;
    }

    /// As stored. Zero if it has not been begun, or has been withdrawn.
    pub fn artifact_bytes(&self, id: &str) -> u64 {
        self.artifact_size(id).bytes
    }

    pub fn artifact_size(&self, id: &str) -> Size {
        let size = self.size_of(&Slot::Artifact(id.to_owned()));
        size.unwrap_or_default()
    }

    /// An id for the thing at this place in the next entry.
    fn fresh_id(&self, purpose: &str, place: usize) -> String {
        let number = u64::from(self.head.seq) << 32 | place as u64;
        self.head.nonce.0.derive(purpose, number).to_string()
    }
}

fn too_large() -> Error {
    Kind::TaskTooLarge.because(
        "The message would take the task past its limit of 16 MiB, or give it too many parts.",
    )
}
