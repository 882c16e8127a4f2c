//! What an index does for files: it answers the calls about them, checks on their holders, and deletes
//! those that are due. `files.rs` has the argument.

use super::Index;
use super::files::{self, Ended, Files};
use crate::error::{Kind, Result};
use crate::json::object;
use crate::model::time::{DAY, HOUR, MINUTE};
use crate::model::{FileHolder, Span};
use crate::platform::{self, Bucket};
use crate::protocol::{FileCall, Found, Objects, TaskCall, Uploader};
use futures_util::future::join_all;

/// After a crash, or a delete that failed.
const PAUSE: Span = Span::seconds(10);
const CALL_TIMEOUT: Span = Span::seconds(10);
const CHECKS_AT_ONCE: u64 = 25;
const DELETES_AT_ONCE: u64 = 200;

impl Index {
    fn files(&self) -> Files<'_> {
        Files {
            database: &self.database,
            now: platform::now(),
        }
    }

    /// An owner with no files pays for no tables.
    pub(super) fn has_files(&self) -> Result<bool> {
        if self.has_files.get().is_none() {
            self.has_files.set(Some(self.database.has_table("files")?));
        }
        Ok(self.has_files.get() == Some(true))
    }

    /// Does nothing for an owner who has never had a file. It is called inside a transaction.
    pub(super) fn change_files(&self, work: impl FnOnce(&Files<'_>) -> Result<()>) -> Result<()> {
        if !self.has_files()? {
            return Ok(());
        }
        let files = self.files();
        work(&files)?;
        match files.next_due()? {
            Some(due) => self.alarm.ring_by(due),
            None => Ok(()),
        }
    }

    fn commit_files(&self, mut work: impl FnMut(&Files<'_>) -> Result<()>) -> Result<()> {
        self.database.transaction(|| self.change_files(&mut work))
    }

    pub(super) fn answer_about_files(&self, call: FileCall) -> Result<Found> {
        let mut found = Found::default();
        match call {
            FileCall::Begin { file, uploader } => {
                let holder = self.admit(&uploader)?;
                self.commit_files(|files| files.begin(file, holder))?;
            }
            FileCall::InParts { file, upload_id } => {
                self.commit_files(|files| files.note_parts(file, &upload_id))?;
            }
            FileCall::Finish(file) => {
                self.commit_files(|files| files.finish(file))?;
                self.files().require_live(file)?;
            }
            FileCall::Abandon(file) => self.commit_files(|files| files.abandon(file))?,
            FileCall::Hold {
                holder,
                files: named,
                inherited_from,
            } => {
                found.missing_files.extend(&named);
                self.commit_files(|files| {
                    if let Some(nonce) = inherited_from {
                        files.hold(holder, &files.held_by(nonce)?)?;
                    }
                    found.missing_files = files.hold(holder, &named)?;
                    Ok(())
                })?;
            }
        }
        Ok(found)
    }

    /// Gives the task that is to hold the file.
    fn admit(&self, uploader: &Uploader) -> Result<Option<FileHolder>> {
        let (created_at, key_made_at) = match uploader {
            Uploader::Caller(caller) => (None, caller.key_made_at),
            Uploader::Task { created_at, .. } => (Some(*created_at), None),
        };
        if self.erasure().predates(created_at, key_made_at)? {
            return Err(Kind::WrongState.because("The file's owner has been erased."));
        }
        if !self.has_files()? {
            self.database
                .transaction(|| self.database.run(files::SCHEMA, &[]))?;
            self.has_files.set(Some(true));
        }
        match uploader {
            Uploader::Caller(caller) => {
                // So that an operator can find, and erase, someone who has only uploaded.
                self.change(&|| self.ledger().name_owner(caller))?;
                Ok(None)
            }
            Uploader::Task { holder, .. } => Ok(Some(*holder)),
        }
    }

    /// It sets the next alarm before it calls anyone, so a handler that is cut off loses nothing.
    pub(super) async fn keep_files(&self) -> Result<()> {
        if !self.has_files()? {
            return Ok(());
        }
        let Some(due) = self.files().next_due()? else {
            return Ok(());
        };
        let now = platform::now();
        if due > now {
            return self.alarm.ring_by(due);
        }
        let Some(bucket) = Bucket::of(&self.env) else {
            let cause = "FILES is not bound, so files that are due cannot be deleted";
            platform::log(object! { "event": "bad_setting", "cause": cause });
            return self.alarm.ring_by(now + HOUR);
        };
        self.alarm.ring_by(now + PAUSE)?;
        let holders = self.files().due_checks(CHECKS_AT_ONCE)?;
        let checked = join_all(holders.iter().map(|holder| self.check(*holder))).await;
        checked.into_iter().collect::<Result<()>>()?;
        let ended = self.files().end_due(DELETES_AT_ONCE)?;
        if let Err(error) = delete(&bucket, &ended).await {
            self.log_undelivered(self.ledger().owner()?, None, "bucket", &error);
            return Ok(());
        }
        self.commit_files(|files| ended.iter().try_for_each(|file| files.on_deleted(file)))
    }

    async fn check(&self, FileHolder { task, nonce }: FileHolder) -> Result<()> {
        let call = TaskCall::Files { nonce };
        let reply = platform::within(CALL_TIMEOUT, self.env.call_task(task, &call))
            .await
            .unwrap_or_else(|| Err(Kind::Unavailable.because("no reply in time")));
        self.commit_files(|files| match reply.as_ref().map(|reply| &reply.summary) {
            Ok(summary) if !summary.state.has_ended() => files.check_at(nonce, files.now + DAY),
            // A retry goes on from its steps, which may have the URL of any of them.
            Ok(summary) if summary.step_bytes.is_some() => files.check_no_more(nonce),
            Ok(summary) => files.on_ending(nonce, &summary.files),
            Err(error) if error.kind == Kind::TaskNotFound => files.on_no_such_task(nonce),
            Err(error) => {
                self.log_undelivered(Some(task.owner), Some(task.id), "task", error);
                files.check_at(nonce, files.now + MINUTE)
            }
        })
    }
}

async fn delete(bucket: &Bucket, ended: &[Ended]) -> Result<()> {
    for Ended {
        file, upload_id, ..
    } in ended
    {
        if let Some(upload_id) = upload_id {
            bucket.drop_parts(*file, upload_id).await;
        }
    }
    bucket.delete(ended.iter().map(|ended| ended.file)).await
}
