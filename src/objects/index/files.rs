//! Which of an owner's files exist, and which tasks keep them alive. The bucket only has the bytes.
//!
//! **No file is leaked.**
//! - Its row is stored before its first byte, and is removed only after its bytes have been.
//! - An upload that has not finished may still land. So that row stays until none can, and its bytes
//!   are then deleted once more.
//! - A file that no task holds always has a time at which it is due, and the alarm is set for it.
//! - A task owes the index its removal, which lets go of all that it holds, in the same transaction.
//! - A hold may outlive a send that was cut off, or output that was replaced. So each holder is
//!   checked until it is found gone, or has ended and holds only what it names.
//!
//! **No file is lost.**
//! - A task holds a file before the commit that names it, and no file that is held is ended.
//! - A file is marked as ended before its bytes are deleted, and from then on cannot be held.
//! - Only a task's own word takes a hold from it. One that is being made answers once it is stored.
//!
//! An erasure ends every file at once.

use crate::error::{Kind, Result};
use crate::model::time::{DAY, MINUTE};
use crate::model::{FileHolder, FileKey, Instant, Nonce, Owner, Span, TaskAddress, TaskId};
use crate::platform::Database;
use crate::platform::Value::{self, Number, Text, Time};
use crate::protocol::LONGEST_UPLOAD;
use std::collections::BTreeSet;

/// For a file that no task names.
const UNNAMED_LIFETIME: Span = DAY;
/// Most tasks have ended by then, and are checked only once.
const FIRST_CHECK: Span = MINUTE;

/// They are made with the owner's first file. `lands_by` is set until the upload has finished.
pub const SCHEMA: &str = "
    CREATE TABLE files (
        key TEXT PRIMARY KEY, kept_until INTEGER, lands_by INTEGER, upload_id TEXT,
        is_ended INTEGER DEFAULT 0, due INTEGER
    ) WITHOUT ROWID;
    CREATE INDEX files_by_due ON files (due) WHERE due IS NOT NULL;
    CREATE TABLE holds (nonce TEXT, file TEXT, PRIMARY KEY (nonce, file)) WITHOUT ROWID;
    CREATE INDEX holds_by_file ON holds (file);
    CREATE TABLE checks (nonce TEXT PRIMARY KEY, owner TEXT, task TEXT, due INTEGER) WITHOUT ROWID;
    CREATE INDEX checks_by_due ON checks (due)";

/// Both are for the file `?1`, at the time `?2`.
const SETTLE: [&str; 2] = [
    "UPDATE files SET is_ended = 1 WHERE key = ?1 AND NOT is_ended
        AND (lands_by <= ?2 OR (kept_until <= ?2 AND NOT EXISTS (SELECT 1 FROM holds WHERE file = ?1)))",
    "UPDATE files SET due = new_due FROM (
        SELECT CASE
            WHEN is_ended THEN ?2
            WHEN lands_by IS NOT NULL THEN lands_by
            WHEN NOT EXISTS (SELECT 1 FROM holds WHERE file = ?1) THEN kept_until
        END AS new_due FROM files WHERE key = ?1
    ) WHERE key = ?1 AND due IS NOT new_due",
];

const NEXT_DUE: &str = "
    SELECT min(due) FROM (
        SELECT min(due) AS due FROM files WHERE due IS NOT NULL UNION ALL SELECT min(due) FROM checks
    )";

/// A file whose bytes are to be deleted.
pub struct Ended {
    pub file: FileKey,
    pub upload_id: Option<String>,
    /// Its upload may still land.
    may_return: bool,
}

/// Whatever writes here is called inside a transaction.
pub struct Files<'a> {
    pub database: &'a Database,
    pub now: Instant,
}

impl Files<'_> {
    pub fn begin(&self, file: FileKey, holder: Option<FileHolder>) -> Result<()> {
        let lands_by = self.now + 2 * LONGEST_UPLOAD;
        let values = [
            Text(&file.to_string()),
            Time(self.now + UNNAMED_LIFETIME),
            Time(lands_by),
        ];
        let insert =
            "INSERT OR IGNORE INTO files (key, kept_until, lands_by, due) VALUES (?1, ?2, ?3, ?3)";
        self.database.run(insert, &values)?;
        match holder {
            Some(holder) => self.hold(holder, &BTreeSet::from([file])).map(drop),
            None => Ok(()),
        }
    }

    pub fn note_parts(&self, file: FileKey, upload_id: &str) -> Result<()> {
        let update = "UPDATE files SET upload_id = ? WHERE key = ? AND lands_by IS NOT NULL";
        self.database
            .run(update, &[Text(upload_id), Text(&file.to_string())])
    }

    pub fn finish(&self, file: FileKey) -> Result<()> {
        self.change(file, "lands_by = NULL, upload_id = NULL")
    }

    pub fn abandon(&self, file: FileKey) -> Result<()> {
        self.change(file, "is_ended = 1")
    }

    pub fn require_live(&self, file: FileKey) -> Result<()> {
        if self.is_live(file)? {
            return Ok(());
        }
        Err(Kind::WrongState
            .because("The file's task was deleted, or its owner erased, during the upload."))
    }

    fn is_live(&self, file: FileKey) -> Result<bool> {
        let query = "SELECT 1 FROM files WHERE key = ? AND NOT is_ended";
        let found = self.database.row::<1>(query, &[Text(&file.to_string())])?;
        Ok(found.is_some())
    }

    /// Gives those that are not there.
    pub fn hold(&self, holder: FileHolder, files: &BTreeSet<FileKey>) -> Result<Vec<FileKey>> {
        let nonce = holder.nonce.to_string();
        let mut missing = Vec::new();
        for file in files {
            if !self.is_live(*file)? {
                missing.push(*file);
                continue;
            }
            let values = [Text(&nonce), Text(&file.to_string())];
            self.database
                .run("INSERT OR IGNORE INTO holds VALUES (?, ?)", &values)?;
            self.settle(*file)?;
        }
        if missing.len() < files.len() {
            let values = [
                Text(&nonce),
                Text(&holder.task.owner.to_string()),
                Text(&holder.task.id.to_string()),
                Time(self.now + FIRST_CHECK),
            ];
            self.database
                .run("INSERT OR IGNORE INTO checks VALUES (?, ?, ?, ?)", &values)?;
        }
        Ok(missing)
    }

    pub fn held_by(&self, nonce: Nonce) -> Result<BTreeSet<FileKey>> {
        let query = "SELECT file FROM holds WHERE nonce = ?";
        let mut files = BTreeSet::new();
        for row in self.database.scan(query, &[Text(&nonce.to_string())])? {
            let [file] = row?;
            files.insert(FileKey(file.digest()?));
        }
        Ok(files)
    }

    /// The task has been deleted or has expired, so a file that no other holds goes at once.
    pub fn on_removal(&self, nonce: Nonce) -> Result<()> {
        let update =
            "UPDATE files SET kept_until = 0 WHERE key IN (SELECT file FROM holds WHERE nonce = ?)";
        self.database.run(update, &[Text(&nonce.to_string())])?;
        self.on_no_such_task(nonce)
    }

    /// Its send may have been cut off, and may come again.
    pub fn on_no_such_task(&self, nonce: Nonce) -> Result<()> {
        for file in self.held_by(nonce)? {
            self.release(nonce, file)?;
        }
        self.check_no_more(nonce)
    }

    /// A task that has ended keeps a file that it does not name for that file's day, so that a delete reaches it.
    pub fn on_ending(&self, nonce: Nonce, named: &BTreeSet<FileKey>) -> Result<()> {
        let mut check_at = Instant::NEVER;
        for file in self.held_by(nonce)?.difference(named) {
            let query = "SELECT kept_until FROM files WHERE key = ?";
            let [kept_until] = self.database.one(query, &[Text(&file.to_string())])?;
            match kept_until.time()? {
                until if until > self.now => check_at = check_at.min(until),
                _ => self.release(nonce, *file)?,
            }
        }
        if check_at == Instant::NEVER {
            return self.check_no_more(nonce);
        }
        self.check_at(nonce, check_at)
    }

    pub fn check_at(&self, nonce: Nonce, due: Instant) -> Result<()> {
        let values = [Time(due), Text(&nonce.to_string())];
        self.database
            .run("UPDATE checks SET due = ? WHERE nonce = ?", &values)
    }

    pub fn check_no_more(&self, nonce: Nonce) -> Result<()> {
        let values = [Text(&nonce.to_string())];
        self.database
            .run("DELETE FROM checks WHERE nonce = ?", &values)
    }

    pub fn end_all(&self) -> Result<()> {
        let statements =
            "DELETE FROM holds; DELETE FROM checks; UPDATE files SET is_ended = 1, due = ?";
        self.database.run(statements, &[Time(self.now)])
    }

    /// Whether the bytes of some file should be gone by now, and are not known to be.
    pub fn has_overdue(&self) -> Result<bool> {
        let query = "SELECT 1 FROM files WHERE due <= ? LIMIT 1";
        Ok(self.database.row::<1>(query, &[Time(self.now)])?.is_some())
    }

    pub fn next_due(&self) -> Result<Option<Instant>> {
        let [due] = self.database.one(NEXT_DUE, &[])?;
        if due.is_null() {
            return Ok(None);
        }
        due.time().map(Some)
    }

    pub fn due_checks(&self, limit: u64) -> Result<Vec<FileHolder>> {
        let query = "SELECT nonce, owner, task FROM checks WHERE due <= ? ORDER BY due LIMIT ?";
        let mut holders = Vec::new();
        for [nonce, owner, id] in self
            .database
            .rows(query, &[Time(self.now), Number(limit)])?
        {
            let task = TaskAddress {
                owner: Owner(owner.digest()?),
                id: TaskId(id.digest()?),
            };
            let nonce = Nonce(nonce.digest()?);
            holders.push(FileHolder { task, nonce });
        }
        Ok(holders)
    }

    /// Marks some of those that are due as ended.
    pub fn end_due(&self, limit: u64) -> Result<Vec<Ended>> {
        let query = "
            UPDATE files SET is_ended = 1 WHERE key IN (SELECT key FROM files WHERE due <= ?1 ORDER BY due LIMIT ?2)
            RETURNING key, upload_id, lands_by > ?1";
        let mut ended = Vec::new();
        for [key, upload_id, may_return] in self
            .database
            .rows(query, &[Time(self.now), Number(limit)])?
        {
            ended.push(Ended {
                file: FileKey(key.digest()?),
                upload_id: upload_id.optional_text()?,
                may_return: may_return.is_true(),
            });
        }
        Ok(ended)
    }

    /// It goes by what was so before the bytes were deleted, since the upload may have landed since.
    pub fn on_deleted(&self, ended: &Ended) -> Result<()> {
        let key = ended.file.to_string();
        if ended.may_return {
            let update = "UPDATE files SET due = coalesce(lands_by, due) WHERE key = ?";
            return self.database.run(update, &[Text(&key)]);
        }
        self.database
            .run("DELETE FROM holds WHERE file = ?", &[Text(&key)])?;
        self.database
            .run("DELETE FROM files WHERE key = ?", &[Text(&key)])
    }

    fn release(&self, nonce: Nonce, file: FileKey) -> Result<()> {
        let values = [Text(&nonce.to_string()), Text(&file.to_string())];
        self.database
            .run("DELETE FROM holds WHERE nonce = ? AND file = ?", &values)?;
        self.settle(file)
    }

    fn change(&self, file: FileKey, assignments: &str) -> Result<()> {
        let update = format!("UPDATE files SET {assignments} WHERE key = ?");
        self.database.run(&update, &[Text(&file.to_string())])?;
        self.settle(file)
    }

    /// Every change to a file or its holds ends with this.
    fn settle(&self, file: FileKey) -> Result<()> {
        let key = file.to_string();
        let values: [Value<'_>; 2] = [Text(&key), Time(self.now)];
        for statement in SETTLE {
            self.database.run(statement, &values)?;
        }
        Ok(())
    }
}
