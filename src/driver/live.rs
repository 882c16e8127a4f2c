//! Passes a run's updates on: text at once, and all else in batches, because rows cost money.
//! `task/live.rs` has the argument.

use super::{Driver, Host, Reporter};
use crate::error::Result;
use crate::model::{Instant, Outcome, Report, Revision, Seq, Span, files_in};
use crate::protocol::{Summary, framing};
use crate::task::{Command, Context, Head};
use std::collections::BTreeSet;
use std::convert::Infallible;

/// Text that comes faster than this is joined, since each piece costs every reader an event.
const PIECE_INTERVAL: Span = Span::millis(5);
/// The least time between two commits of an agent's output.
const BATCH_INTERVAL: Span = Span::millis(50);
/// The same with no stream open.
const UNWATCHED_INTERVAL: Span = Span::millis(500);

impl<H: Host> Driver<H> {
    /// For as long as the agent runs.
    pub(super) async fn pass_on(&self, run: u32, reporter: &Reporter) -> Result<Infallible> {
        let (mut shown_at, mut stored_at) = (Instant::EPOCH, Instant::EPOCH);
        loop {
            reporter.filled().await;
            if self.existing()?.takes_live_text() && reporter.starts_with_piece() {
                let left =
                    (shown_at + PIECE_INTERVAL - self.host.now()).max(self.host.wait_for_piece());
                if !left.is_zero() {
                    self.host.sleep(left).await;
                }
                self.show_text(run, reporter).await?;
                shown_at = self.host.now();
            }
            if reporter.is_empty() {
                continue;
            }
            while let left = stored_at + self.batch_interval(reporter) - self.host.now()
                && !left.is_zero()
            {
                self.host.sleep(left.min(BATCH_INTERVAL)).await;
            }
            self.store_report(run, reporter, None).await?;
            stored_at = self.host.now();
        }
    }

    fn batch_interval(&self, reporter: &Reporter) -> Span {
        if self.watchers.get() > 0 || reporter.is_urgent() {
            BATCH_INTERVAL
        } else {
            UNWATCHED_INTERVAL
        }
    }

    async fn show_text(&self, run: u32, reporter: &Reporter) -> Result<()> {
        let _quiet = self.quiet().await?;
        let head = self.existing()?;
        let outline = self.store.outline(&self.host)?;
        let secrets = self.host.secrets(&head.agent);
        let context = Context {
            outline: &outline,
            log: self,
            secrets: &secrets,
            rules: self.host.rules(&head.agent)?,
            now: self.host.now(),
        };
        reporter.take_chunks(|chunk| self.live.borrow_mut().show(&head, run, chunk, context))?;
        self.shown.notify(usize::MAX);
        Ok(())
    }

    pub(super) async fn store_report(
        &self,
        run: u32,
        reporter: &Reporter,
        outcome: Option<Outcome>,
    ) -> Result<()> {
        // This may be dropped while it waits, so the updates are taken only once the wait is over.
        let mut held = BTreeSet::new();
        let quiet = loop {
            let revisited = self.existing()?.weight_revisited(run, outcome.as_ref());
            reporter
                .wait_to_store(outcome.as_ref(), revisited, &self.host)
                .await;
            let quiet = self.quiet().await?;
            let owner = self.existing()?.caller.owner;
            let mut files = reporter.files(owner);
            files.extend(files_in(outcome.iter().flat_map(Outcome::parts), owner));
            if files.is_subset(&held) {
                break quiet;
            }
            drop(quiet);
            self.hold_files_of_run(&files).await?;
            held = files;
        };
        let head = self.existing()?;
        let report = Report {
            updates: reporter.take(),
            outcome,
        };
        self.commit(
            Command::Report { run, report },
            self.host.rules(&head.agent)?,
            Some(quiet),
        )?;
        Ok(())
    }

    pub(super) fn has_live_text(&self, head: &Head) -> bool {
        self.live.borrow().entry(head).is_some()
    }

    /// The latest that has been shown.
    pub(super) fn revision(&self, head: &Head) -> Revision {
        let mut revision = head.revision();
        if let Some(entry) = self.live.borrow().entry(head) {
            revision.seq = entry.seq;
        }
        revision
    }

    pub(super) fn summary(&self, head: &Head) -> Summary {
        let live = self.live.borrow();
        Summary {
            revision: self.revision(head),
            weight: head.weight() + live.entry(head).map_or(0, |entry| entry.event.weight()),
            ..Summary::of(head)
        }
    }

    /// The live text that follows this id, if there is any, with the id of its last piece.
    pub(super) fn live_line(&self, head: &Head, after: Seq) -> Result<Option<(Seq, Vec<u8>)>> {
        let live = self.live.borrow();
        let Some(entry) = live.entry(head).filter(|entry| entry.seq > after) else {
            return Ok(None);
        };
        let news = entry.slice(entry.first_seq().max(after + 1)..=entry.seq);
        Ok(Some((entry.seq, framing::live_line(&news)?)))
    }
}
