//! Live text: pieces of an answer that are shown at once, and stored later as one entry.
//!
//! A crash loses them, and the agent makes them again. Readers are not misled by that:
//!
//! 1. **Their ids are reserved first.** A commit that stores a run's text also names its artifact in the
//!    head. Only then may pieces of that artifact be shown, under the next [`MAX_PIECES`] ids.
//! 2. **They come before any other change.** Each command that callers could notice stores them
//!    first, under the ids that they were shown with. So all that is acknowledged follows from stored text.
//! 3. **A loss is made good before anything is read.** A head that names an artifact, with no [`Live`]
//!    for it in memory, is past a crash. The next change skips all the reserved ids, and replaces the
//!    artifact by what is stored of it.
//!
//! So no id is used twice, even if a replaced object streams on. A poll after a crash has a later id
//! than any that was shown, and whoever saw lost text finds the replacement next. A piece is shown
//! only once no lease is out, as any change is, so polls are not stale before a crash either.

use super::change::Draft;
use super::closing::OPENING;
use super::withheld::Withheld;
use super::{Context, Head, Phase};
use crate::error::Result;
use crate::model::{Chunk, Entry, Event, Seq};

const MAX_PIECES: Seq = 1024;
/// It lies under the permit of the run's open call.
const MAX_WEIGHT: usize = 8 * 1024;
/// The replacement is made with no permit. Output beyond this much log is stored before it is shown.
const MAX_LOG_BYTES: u64 = 2 * 1024 * 1024;

/// What has been shown since the last commit that callers could notice.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Live {
    /// The last entry of that commit.
    follows: Seq,
    entry: Option<Entry>,
    /// The head's, as the pieces have left it.
    withheld: Option<Vec<Withheld>>,
}

impl Live {
    pub fn following(head: &Head) -> Self {
        Self {
            follows: head.seq,
            ..Self::default()
        }
    }

    pub fn entry(&self, head: &Head) -> Option<&Entry> {
        self.entry.as_ref().filter(|_| self.follows == head.seq)
    }

    pub fn is_lost(&self, head: &Head) -> bool {
        head.turn.live.is_some() && self.follows != head.seq
    }

    /// What the agent has sent and the log does not hold.
    pub fn unstored(&self, head: &Head) -> Vec<Chunk> {
        let mut chunks = Vec::new();
        if let Some(Event::Chunk(shown)) = self.entry(head).map(|entry| &entry.event) {
            chunks.push(shown.clone());
        }
        chunks.extend(self.withheld(head).iter().filter_map(Withheld::to_chunk));
        chunks
    }

    fn withheld<'a>(&'a self, head: &'a Head) -> &'a [Withheld] {
        match &self.withheld {
            Some(withheld) if self.follows == head.seq => withheld,
            _ => &head.turn.withheld,
        }
    }

    fn has_room_for(&self, piece: &Chunk, head: &Head) -> bool {
        let shown = self.entry.as_ref();
        let withheld = self.withheld(head).iter().map(Withheld::stored_bytes);
        let weight = shown.map_or(0, |entry| entry.event.weight())
            + withheld.sum::<usize>()
            + piece.weight()
            + piece.artifact.id.len();
        weight <= MAX_WEIGHT && shown.is_none_or(|entry| entry.seq < head.seq + MAX_PIECES)
    }

    /// Takes a run's chunk, if that can be shown before it is stored. Returns whether it did.
    pub fn show(
        &mut self,
        head: &Head,
        run: u32,
        chunk: &Chunk,
        context: Context<'_>,
    ) -> Result<bool> {
        let is_reserved = head.runs == run && head.turn.live.as_ref() == Some(&chunk.artifact.id);
        if !is_reserved
            || self.is_lost(head)
            || chunk.as_piece().is_none()
            || !self.has_room_for(chunk, head)
        {
            return Ok(false);
        }
        let mut draft = Draft::new(head.clone(), context);
        draft.head.turn.withheld = self.withheld(head).to_vec();
        let mut piece = chunk.clone();
        let secrets = draft.secrets_of(run);
        secrets.conceal_chunk(&mut piece);
        draft.withhold(&mut piece, head.turn.author, &secrets)?;
        match &mut self.entry {
            Some(entry) => {
                if !entry.join(&piece) {
                    return Ok(false);
                }
            }
            None => self.entry = Some(Entry::new(head.seq + 1, Event::Chunk(piece))),
        }
        self.withheld = Some(draft.head.turn.withheld);
        Ok(true)
    }
}

impl Head {
    /// Whether pieces of text may be shown before they are stored.
    pub fn takes_live_text(&self) -> bool {
        self.turn.live.is_some()
    }
}

impl Draft<'_> {
    /// Rule 1, for a run's report that has just been taken.
    pub(super) fn reserve_ids(&mut self) {
        let Some(last) = self.chunks.last() else {
            return;
        };
        let goes_on = !last.last
            && last
                .artifact
                .parts
                .iter()
                .any(|part| part.as_text().is_some());
        let log_bytes = self.head.bytes - self.outline.end_of(OPENING);
        let may_be_live = goes_on && self.policy().can_repeat_output && log_bytes <= MAX_LOG_BYTES;
        self.head.turn.live = may_be_live.then(|| last.artifact.id.clone());
    }

    /// Rules 2 and 3.
    pub(super) fn store_live_text(&mut self, live: &Live) -> Result<()> {
        if live.is_lost(&self.head) {
            return self.replace_lost_text();
        }
        let Some(entry) = live.entry(&self.head) else {
            return Ok(());
        };
        self.head.turn.withheld = live.withheld(&self.head).to_vec();
        self.record_entry(entry.clone())
    }

    fn replace_lost_text(&mut self) -> Result<()> {
        let id = self.head.turn.live.take().unwrap_or_default();
        let chunk = match self.content_after(OPENING)?.artifact(&id) {
            Some(stored) => Chunk {
                last: false,
                ..Chunk::whole(stored.joined())
            },
            None => Chunk::withdrawal(&id),
        };
        self.record_entry(Entry {
            follows_loss: true,
            ..Entry::new(self.head.seq + MAX_PIECES + 2, Event::Chunk(chunk))
        })
    }

    pub(super) fn end_live_text_with_run(&mut self) {
        if self.head.phase != Phase::Running {
            self.head.turn.live = None;
        }
    }
}
