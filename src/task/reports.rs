//! Takes what an agent says, in its run or by a callback.

use super::attempts::{Author, UNNUMBERED};
use super::change::Draft;
use super::{Head, Phase, Ticket, Verdict};
use crate::error::{Error, Kind, Result};
use crate::json;
use crate::model::{
    Chunk, ContentHash, Digest, Event, FailureCode, Fault, Meters, Outcome, Receipt, Report,
    RetryKey, Secrets, Span, State, Status, Step, Update,
};
use std::rc::Rc;

/// The checkpoint and the meters are rewritten with every commit.
const MAX_CHECKPOINT_BYTES: usize = 64 * 1024;
const MAX_METERS: usize = 32;
/// Any JSON reader keeps a count up to this exact.
const MAX_COUNT: u64 = (1 << 53) - 1;

impl Head {
    /// About how much of the task a commit has to go through, besides these new updates. An ending
    /// looks at the answer, and a later call may take back that of an earlier one.
    pub fn weight_revisited(&self, run: u32, outcome: Option<&Outcome>) -> usize {
        let may_take_back = self.runs > 1 && self.turn.author.run != run;
        if may_take_back || matches!(outcome, Some(Outcome::Rest(..))) {
            return self.weight();
        }
        0
    }

    /// Why a run's updates must fail the task, such as that the head has no room for them.
    pub fn fault_in(&self, updates: &[Update], run: u32) -> Option<Fault> {
        let mut meters: Vec<&String> = self.meters.keys().collect();
        for update in updates {
            match update {
                Update::Checkpoint(note) if note.text().len() > MAX_CHECKPOINT_BYTES => {
                    let message = "The agent's checkpoint is larger than 64 KiB.";
                    return Some(Fault::lasting(FailureCode::TaskTooLarge, message));
                }
                Update::Metered(counts) => meters.extend(counts.keys()),
                _ => {}
            }
        }
        meters.sort_unstable();
        meters.dedup();
        if meters.len() > MAX_METERS {
            let message = format!("The agent's `usage` has more than {MAX_METERS} names.");
            return Some(Fault::invalid(message));
        }
        self.fault_in_steps(updates, run)
    }
}

impl Draft<'_> {
    pub fn report(&mut self, run: u32, report: Report) -> Result<()> {
        if self.head.cancel_owed.is_some() && self.head.runs == run {
            self.address_cancel(report);
            return Ok(());
        }
        // A cancel, a deadline, a callback or a later run may have got here first.
        if self.head.phase != Phase::Running || self.head.runs != run {
            return Ok(());
        }
        if has_content(&report) {
            self.replace_runs_before(run);
        }
        let author = Author {
            run,
            is_streaming: report.outcome != Some(Outcome::Detach),
        };
        self.take(report, author, None)?;
        self.reserve_ids();
        Ok(())
    }

    /// Of what a stopped run reports, only its checkpoint counts: it says what there is to cancel.
    fn address_cancel(&mut self, report: Report) {
        for update in report.updates {
            if let Update::Checkpoint(note) = update
                && note.text().len() <= MAX_CHECKPOINT_BYTES
            {
                self.head.checkpoint = Some(note);
            }
        }
    }

    /// A callback counts in any phase of its turn: it may overtake the reply that announces it.
    pub fn callback(
        &mut self,
        token: &str,
        key: RetryKey,
        key_is_drawn: bool,
        report: Report,
        tickets: Vec<Ticket>,
    ) -> Result<()> {
        let run = self.head.run_of(token).ok_or_else(Error::callback_token)?;
        // The latest run may repeat the callback by which it ended its own job.
        if run < self.head.runs {
            self.head.require_unreplaced(run)?;
        }
        let is_heartbeat = report == Report::default();
        let mut receipt = Receipt::of_key(self.head.callback_key(key, run), self.now);
        if !key_is_drawn && run != UNNUMBERED {
            receipt.content = content_of(&report)?;
        }
        if !is_heartbeat && self.replays(receipt)? {
            return Ok(());
        }
        self.head.require_unreplaced(run)?;
        if self.head.state == State::AuthRequired && is_heartbeat {
            // Its job waits for credentials.
            return Ok(());
        }
        if self.head.is_resumed_by(&report) {
            self.head.tickets.extend(tickets);
            self.head.phase = Phase::Detached;
            self.set_deadline(self.policy().deadline);
            self.begin_work()?;
            self.take_question_back()?;
        } else if self.head.state.is_at_rest() {
            return Err(self
                .head
                .refuse(Kind::WrongState, "takes no more updates for this turn"));
        }
        // An agent may repeat itself for as long as the turn lasts, which can be more than a day.
        self.receipt = Some(Receipt {
            at: self.head.turn.deadline,
            is_drawn: key_is_drawn,
            ..receipt
        });
        self.replace_runs_before(run);
        self.head.turn.live = None;
        self.on_job_heard()?;
        self.expect_heartbeat();
        self.end_job_on(report.outcome.as_ref(), run)?;
        let author = Author {
            run,
            is_streaming: false,
        };
        let has_news = !report.updates.is_empty() || report.outcome.is_some();
        self.take(report, author, Some(key))?;
        if has_news && self.receipt.is_some() {
            return self.repeat_status();
        }
        Ok(())
    }

    /// Usage, a step or a release alone makes no entry, and without one a repeat of it would not be known.
    fn repeat_status(&mut self) -> Result<()> {
        let line = self.outline.line_of(self.outline.last_status);
        self.record_own(Event::Status(Status {
            repeats: true,
            begins_work: false,
            ..self.stored.fold(line)?.status
        }))
    }

    /// A callback has a `key`.
    fn take(&mut self, mut report: Report, author: Author, key: Option<RetryKey>) -> Result<()> {
        let secrets = self.secrets_of(author.run);
        secrets.conceal_report(&mut report);
        if let Some(fault) = self.head.fault_in(&report.updates, author.run) {
            return self.fail(fault, None);
        }
        if key.is_some() || self.policy().starts_over {
            self.take_over(&report, author, key)?;
        }
        let works_on = matches!(report.outcome, Some(Outcome::Detach | Outcome::Sleep(_)));
        if works_on || report.updates.iter().any(|update| !update.is_usage()) {
            self.on_sign_of_life()?;
        }
        match self.take_if_it_fits(report, author, &secrets) {
            Err(error) if error.kind == Kind::TaskTooLarge => {
                self.verdict = Verdict::Overflowed;
                self.receipt = None;
                self.fail(Fault::too_large(), None)
            }
            taken => taken,
        }
    }

    fn take_if_it_fits(&mut self, report: Report, author: Author, secrets: &Secrets) -> Result<()> {
        self.expect_entries(report.updates.len());
        for update in report.updates {
            self.update(update, author, secrets)?;
        }
        let Some(mut outcome) = report.outcome else {
            return Ok(());
        };
        if let Outcome::Rest(_, Some(message)) = &mut outcome {
            self.withhold_in_message(message, false, secrets)?;
        }
        self.conclude(outcome)
    }

    fn update(&mut self, update: Update, author: Author, secrets: &Secrets) -> Result<()> {
        match update {
            Update::Progress(mut note) => {
                if let Some(note) = &mut note {
                    self.withhold_in_message(note, true, secrets)?;
                }
                self.record(Event::Status(Status {
                    message: note.map(Rc::new),
                    ..Status::new(State::Working, self.stamp())
                }))
            }
            Update::Chunk(mut chunk) => {
                self.name_chunk(&mut chunk);
                // A runner cannot know whether an earlier one has left text, so it always takes that back.
                if self.policy().has_runners
                    && chunk.is_withdrawal()
                    && self.artifact_bytes(&chunk.artifact.id) == 0
                {
                    return Ok(());
                }
                self.withhold(&mut chunk, author, secrets)?;
                match self.news_in(chunk)? {
                    Some(news) => self.record_chunk(news),
                    None => Ok(()),
                }
            }
            unseen => self.note(unseen, author.run),
        }
    }

    /// Takes an update that adds nothing to the log.
    pub(super) fn note(&mut self, update: Update, run: u32) -> Result<()> {
        match update {
            Update::Spent(tokens) => self.head.tokens += tokens,
            Update::Metered(counts) => self.add_to_meters(counts),
            Update::Checkpoint(note) => self.head.checkpoint = Some(note),
            Update::Step(step) => self.finish_step(
                &Step {
                    at: self.now,
                    ..step
                },
                run,
            )?,
            Update::Once(name) => self.start_once(name, run),
            Update::Wait(name) => self.wait_in(name),
            Update::Progress(_) | Update::Chunk(_) => {
                return Err(Error::internal("output came among steps"));
            }
        }
        Ok(())
    }

    /// The mark of the last chunk moves from appended text to an empty chunk after it. Google's ADK
    /// takes a marked chunk for a whole answer.
    pub fn record_chunk(&mut self, mut chunk: Chunk) -> Result<()> {
        self.head.turn.is_in_pieces |= chunk.append || !chunk.last;
        let mut texts = chunk
            .artifact
            .parts
            .iter()
            .filter_map(|part| part.as_text());
        if chunk.append && chunk.last && texts.any(|text| !text.is_empty()) {
            let end = Chunk::end(&chunk.artifact.id);
            chunk.last = false;
            self.record(Event::Chunk(chunk))?;
            return self.record(Event::Chunk(end));
        }
        self.record(Event::Chunk(chunk))
    }

    fn add_to_meters(&mut self, counts: Meters) {
        for (name, count) in counts {
            let total = self.head.meters.entry(name).or_default();
            *total = total.saturating_add(count).min(MAX_COUNT);
        }
    }

    fn conclude(&mut self, outcome: Outcome) -> Result<()> {
        self.on_good_settings();
        self.close_function_on(&outcome);
        match outcome {
            Outcome::Rest(state, message) => return self.rest(state, message),
            Outcome::Fault(fault) => return self.on_fault(fault),
            Outcome::Detach => {
                self.head.phase = Phase::Detached;
                self.head.turn.has_job = true;
                self.expect_heartbeat();
            }
            Outcome::Release => self.run_after(Span::ZERO),
            Outcome::Sleep(span) => {
                // An upstream works on between two polls.
                self.head.turn.has_job = self.policy().takes_cancels;
                // The agent got somewhere, so its earlier troubles no longer count.
                self.head.turn.failures = 0;
                self.head.turn.interruptions = 0;
                self.run_after(Span::millis(span));
            }
        }
        if self.head.index.is_some() {
            self.index_soon();
        }
        Ok(())
    }
}

fn has_content(report: &Report) -> bool {
    let is_content = |update: &Update| {
        !matches!(update, Update::Progress(None) | Update::Checkpoint(_)) && !update.is_usage()
    };
    matches!(report.outcome, Some(Outcome::Rest(..))) || report.updates.iter().any(is_content)
}

fn content_of(report: &Report) -> Result<ContentHash> {
    let mut digest = Digest::default();
    for piece in json::save(report)?.pieces() {
        digest = Digest::of("callback", &[digest.bytes(), &piece]);
    }
    Ok(ContentHash(digest))
}
