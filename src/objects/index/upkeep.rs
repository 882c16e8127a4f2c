//! What an index does on its alarm: it keeps its files, carries cancels and an erasure on, and reports to the directory.
//!
//! Each sets the next alarm before it calls anyone, so a handler that is cut off loses nothing.

use super::Index;
use crate::error::{Error, Kind, Result};
use crate::json::object;
use crate::model::time::MINUTE;
use crate::model::{Instant, Nonce, Owner, RetryKey, Span, TaskAddress, TaskId};
use crate::platform;
use crate::protocol::{Action, DirectoryCall, Objects, Read, Summary, TaskCall};
use futures_util::future::join_all;

/// A report costs about seven rows, whatever it holds. The operator's views may be 15 s behind.
pub const REPORT_INTERVAL: Span = Span::seconds(8);
/// After an erasure's round in which some task could not be reached, or a crash.
const ERASURE_PAUSE: Span = Span::seconds(5);
const CALL_TIMEOUT: Span = Span::seconds(10);
/// So many tasks are erased at once, and so many times in one handler.
const BATCH: u64 = 25;
const BATCHES: usize = 10;

impl Index {
    /// Fails only if not even an alarm can be set, which leaves the platform's own retries.
    pub(super) async fn keep_up(&self) -> Result<()> {
        let Err(error) = self.try_to_keep_up().await else {
            return Ok(());
        };
        platform::log(object! { "event": error.log_event(), "cause": error.to_string() });
        self.alarm.ring_by(platform::now() + REPORT_INTERVAL)
    }

    /// Has the alarm ring now, and report when it does.
    pub(super) fn hurry(&self) -> Result<()> {
        self.next_report_at.set(Instant::EPOCH);
        self.alarm.ring_by(platform::now())
    }

    async fn try_to_keep_up(&self) -> Result<()> {
        if !self.table.exists()? {
            return Ok(());
        }
        self.keep_files().await?;
        self.cancel_some().await?;
        let Some(owner) = self.ledger().owner()? else {
            return Ok(());
        };
        if !self.erasure().doomed(None, 1)?.is_empty() {
            self.erase_some(owner).await?;
        }
        if self.has_directory {
            if let Some(at) = self
                .ledger()
                .closes_at()?
                .filter(|at| platform::now() < *at)
            {
                self.alarm.ring_by(at)?;
            }
            self.report(owner).await?;
        }
        Ok(())
    }

    /// Goes through the doomed from where it left off, so that one which fails holds up no other.
    async fn erase_some(&self, owner: Owner) -> Result<()> {
        self.alarm.ring_by(platform::now() + ERASURE_PAUSE)?;
        for _ in 0..BATCHES {
            let batch = self.erasure().doomed(self.erased_up_to.get(), BATCH)?;
            self.erased_up_to.set(batch.last().map(|(_, nonce)| *nonce));
            if batch.is_empty() {
                self.next_report_at.set(Instant::EPOCH);
                return Ok(());
            }
            let erasures = batch
                .iter()
                .map(|(id, nonce)| self.erase(owner, *id, *nonce));
            join_all(erasures).await;
        }
        self.alarm.ring_by(platform::now())
    }

    /// A task stays doomed until its last word, which has its usage. If it has none to say, it is forgotten here.
    async fn erase(&self, owner: Owner, id: TaskId, nonce: Nonce) {
        let task = TaskAddress { owner, id };
        let erasure = async {
            self.cancel_and_delete(task, nonce).await?;
            match self.call_in_time(task, &TaskCall::Exists { nonce }).await {
                Ok(found) if found.owes_index => return Ok(()),
                Err(error) if error.kind != Kind::TaskNotFound => return Err(error),
                _ => {}
            }
            self.change(&|| {
                self.remove(id, nonce, false)?;
                self.erasure().on_erased(nonce)
            })
        };
        if let Err(error) = erasure.await {
            self.log_undelivered(Some(owner), Some(id), "task", &error);
        }
    }

    pub(super) async fn call_in_time(&self, task: TaskAddress, call: &TaskCall) -> Result<Summary> {
        let reply = platform::within(CALL_TIMEOUT, Box::pin(self.env.call_task(task, call))).await;
        Ok(reply
            .ok_or_else(|| Kind::Unavailable.because("no reply in time"))??
            .summary)
    }

    async fn cancel_and_delete(&self, task: TaskAddress, nonce: Nonce) -> Result<()> {
        let cancel = Action::Cancel {
            key: RetryKey(nonce.0.derive("erasure", 0)),
        };
        // Most tasks have ended, and need only the first call.
        for action in [Action::Delete, cancel, Action::Delete] {
            let is_delete = matches!(action, Action::Delete);
            let call = TaskCall::Act {
                nonce,
                action,
                then: Read::default(),
            };
            match self.call_in_time(task, &call).await {
                Ok(_) if is_delete => return Ok(()),
                Ok(_) => {}
                Err(error) => match error.kind {
                    Kind::TaskNotFound if is_delete => return Ok(()),
                    Kind::TaskNotFound | Kind::WrongState | Kind::NotCancelable => {}
                    _ => return Err(error),
                },
            }
        }
        Err(Error::internal("a task did not end when it was cancelled"))
    }

    async fn report(&self, owner: Owner) -> Result<()> {
        let ledger = self.ledger();
        let now = platform::now();
        if now < self.next_report_at.get() {
            // The alarm rang for another job.
            return self.alarm.ring_by(self.next_report_at.get());
        }
        self.database.transaction(|| ledger.make_report(now))?;
        let Some(report) = ledger.pending()? else {
            return Ok(());
        };
        // A directory that is down is asked less often, the longer it has been.
        let age = now - report.serial;
        let next = now + (age / 4).clamp(REPORT_INTERVAL, MINUTE);
        self.next_report_at.set(next);
        self.alarm.ring_by(next)?;
        let call = DirectoryCall::Report(report);
        if let Err(error) = platform::ask_directory(&self.env, &call).await {
            self.log_undelivered(Some(owner), None, "directory", &error);
            return Ok(());
        }
        ledger.on_confirmed()?;
        if !age.is_zero() || ledger.is_behind()? {
            self.hurry()?;
        }
        Ok(())
    }

    pub(super) fn log_undelivered(
        &self,
        owner: Option<Owner>,
        task: Option<TaskId>,
        target: &str,
        error: &Error,
    ) {
        platform::log(object! {
            "event": "delivery_failed",
            "task_id": task,
            "owner": owner,
            // The error may be that nothing can be read.
            "org": self.ledger().org().unwrap_or(None),
            "target": target,
            "cause": error.to_string(),
        });
    }
}
