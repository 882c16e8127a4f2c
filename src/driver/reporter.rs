//! Carries a run's updates to its task.

use crate::budget::Permit;
use crate::error::Result;
use crate::json::{Json, Text};
use crate::model::{
    Artifact, Chunk, Clock, Content, FileKey, Outcome, Owner, Part, Update, files_in,
};
use event_listener::Event;
use std::cell::{Cell, RefCell};
use std::collections::{BTreeSet, VecDeque};

/// Past this, or sooner if the isolate is short of memory, [`Reporter::send`] makes the agent wait.
const MAX_PENDING_BYTES: usize = 1024 * 1024;

pub struct Reporter {
    pending: RefCell<VecDeque<Update>>,
    /// Only the latest counts.
    checkpoint: RefCell<Option<Json>>,
    bytes: Cell<usize>,
    permit: Permit,
    /// The agent waits until what is pending has been taken.
    is_full: Cell<bool>,
    moved: Event,
    expects_checkpoint: Cell<bool>,
}

impl Reporter {
    pub(super) fn new(permit: Permit) -> Self {
        Self {
            pending: RefCell::default(),
            checkpoint: RefCell::default(),
            bytes: Cell::new(0),
            permit,
            is_full: Cell::new(false),
            moved: Event::new(),
            expects_checkpoint: Cell::new(false),
        }
    }

    /// Updates that are sent together are stored together.
    pub async fn send(&self, updates: impl IntoIterator<Item = Update>) {
        self.add(updates);
        self.moved.notify(usize::MAX);
        let bytes = self.bytes.get();
        if bytes > MAX_PENDING_BYTES || !self.permit.try_cover(bytes) {
            self.taken().await;
        }
    }

    /// For a run that starts work which cannot be cancelled until its reply has named it. If the task
    /// is stopped meanwhile, the run has a minute to send that checkpoint, and the cancel follows.
    pub fn expect_checkpoint(&self, is_expected: bool) {
        self.expects_checkpoint.set(is_expected);
    }

    pub(super) fn expects_checkpoint(&self) -> bool {
        self.expects_checkpoint.get()
    }

    fn add(&self, updates: impl IntoIterator<Item = Update>) {
        for update in updates {
            if let Update::Checkpoint(note) = update {
                self.checkpoint.replace(Some(note));
                continue;
            }
            self.bytes
                .update(|pending| pending + update.weight() + size_of::<Update>());
            self.pending.borrow_mut().push_back(update);
        }
    }

    pub(super) fn is_empty(&self) -> bool {
        self.pending.borrow().is_empty() && self.checkpoint.borrow().is_none()
    }

    /// The owner's files that the pending updates name.
    pub(super) fn files(&self, owner: Owner) -> BTreeSet<FileKey> {
        files_in(self.pending.borrow().iter().flat_map(Update::parts), owner)
    }

    /// Sends updates that are stored in one commit with the outcome, which the run must return next.
    pub fn send_with_outcome(&self, updates: impl IntoIterator<Item = Update>) {
        self.add(updates);
    }

    /// Sends more text for an artifact, joined to any that has not been taken yet.
    pub async fn send_text(&self, artifact_id: &str, text: impl Into<Text>, append: bool) {
        let text = text.into();
        if append && text.len() <= MAX_PENDING_BYTES && self.join(artifact_id, &text) {
            return self.send([]).await;
        }
        let artifact = Artifact::new(artifact_id, vec![Part::new(Content::Text(text))]);
        self.send([Update::Chunk(Chunk {
            append,
            last: false,
            ..Chunk::whole(artifact)
        })])
        .await;
    }

    /// Returns whether the last pending update was text of this artifact, and so has taken this too.
    fn join(&self, artifact_id: &str, text: &str) -> bool {
        let mut pending = self.pending.borrow_mut();
        let Some(Update::Chunk(Chunk { artifact, .. })) = pending.back_mut() else {
            return false;
        };
        if artifact.id != artifact_id {
            return false;
        }
        let Some(Part {
            content: Content::Text(earlier),
            ..
        }) = artifact.parts.last_mut()
        else {
            return false;
        };
        earlier.to_mut().push_str(text);
        self.bytes.update(|pending| pending + text.len());
        true
    }

    /// Returns once all that has been sent is with the task.
    pub async fn taken(&self) {
        while !self.is_empty() {
            self.is_full.set(true);
            self.moved.listen().await;
        }
    }

    /// For room to commit what is pending and the outcome, with so much of the task.
    pub(super) async fn wait_to_store(
        &self,
        outcome: Option<&Outcome>,
        revisited: usize,
        clock: &impl Clock,
    ) {
        let held = || self.bytes.get() + outcome.map_or(0, Outcome::weight);
        self.permit.wait_to_commit(held, revisited, clock).await;
    }

    /// The agent is held up, others may be waiting for the permit, or a crash now would cost the agent its place.
    pub(super) fn is_urgent(&self) -> bool {
        self.is_full.get() || self.permit.size() > 0 || self.checkpoint.borrow().is_some()
    }

    pub(super) async fn filled(&self) {
        while self.is_empty() {
            self.moved.listen().await;
        }
    }

    /// Nothing passes a checkpoint, which is to be stored with the output that came with it.
    pub(super) fn starts_with_piece(&self) -> bool {
        let is_piece =
            |update: &Update| matches!(update, Update::Chunk(chunk) if chunk.as_piece().is_some());
        self.checkpoint.borrow().is_none() && self.pending.borrow().front().is_some_and(is_piece)
    }

    /// Drops the first updates, for as long as they are chunks that `takes` has taken.
    pub(super) fn take_chunks(&self, mut takes: impl FnMut(&Chunk) -> Result<bool>) -> Result<()> {
        if !self.starts_with_piece() {
            return Ok(());
        }
        let mut pending = self.pending.borrow_mut();
        while let Some(Update::Chunk(chunk)) = pending.front()
            && takes(chunk)?
        {
            pending.pop_front();
        }
        if pending.is_empty() {
            self.on_taken();
        }
        Ok(())
    }

    fn on_taken(&self) {
        self.bytes.set(0);
        self.permit.force(0);
        self.is_full.set(false);
        self.moved.notify(usize::MAX);
    }

    pub(super) fn take(&self) -> Vec<Update> {
        self.on_taken();
        // It comes first, so that output which fails the task leaves word of what to cancel.
        let checkpoint = self.checkpoint.take().map(Update::Checkpoint);
        if checkpoint.is_some() {
            self.expect_checkpoint(false);
        }
        checkpoint.into_iter().chain(self.pending.take()).collect()
    }
}
