//! Which tasks an erasure must still reach. The list is stored, so a restart carries on with it.
//!
//! The index does not know every task when an erasure starts. Some have yet to report, and a revoked
//! key may go on sending for a minute. So the erasure's time is kept for good, and a task that reports
//! later is doomed then, if it is older than that time or its key is. Any other task is the owner's
//! fresh start, and is left alone.

use crate::error::Result;
use crate::model::{Instant, Nonce, Owner, TaskId};
use crate::platform::Database;
use crate::platform::Value::{self, Null, Number, Text, Time};
use crate::protocol::Row;

/// `lingering` has the tasks that have left the list and keep their content for a webhook.
pub const SCHEMA: &str = "
    CREATE TABLE doomed (nonce TEXT PRIMARY KEY, id TEXT) WITHOUT ROWID;
    CREATE TABLE lingering (nonce TEXT PRIMARY KEY, id TEXT) WITHOUT ROWID";

const START: &str = "
    INSERT OR IGNORE INTO doomed SELECT nonce, id FROM tasks;
    INSERT OR IGNORE INTO doomed SELECT nonce, id FROM lingering;
    DELETE FROM failures;
    DELETE FROM terms;
    UPDATE troubles SET latest = NULL;
    UPDATE ledger SET owner = ?, sub = NULL, is_gone = 1, erased_at = ?, keys_revoked_at = ?";

const COVERS: &str = "
    SELECT 1 FROM ledger
    WHERE ?1 <= erased_at OR ?2 < keys_revoked_at OR EXISTS (SELECT 1 FROM doomed WHERE nonce = ?3)";

/// Whatever writes here is called inside a transaction.
pub struct Erasure<'a>(pub &'a Database);

impl Erasure<'_> {
    /// Returns false for a repeat.
    pub fn start(&self, owner: Owner, keys_revoked_at: Instant, now: Instant) -> Result<bool> {
        let repeat = "SELECT 1 FROM ledger WHERE keys_revoked_at >= ?";
        if self.0.row::<1>(repeat, &[Time(keys_revoked_at)])?.is_some() {
            // It may come after the operator has had the reply, and the owner has started afresh.
            return Ok(false);
        }
        self.0.run(
            START,
            &[Text(&owner.to_string()), Time(now), Time(keys_revoked_at)],
        )?;
        Ok(true)
    }

    /// Whether a task or a key of that age is older than an erasure.
    pub fn predates(
        &self,
        created_at: Option<Instant>,
        key_made_at: Option<Instant>,
    ) -> Result<bool> {
        let values = [
            created_at.map_or(Null, Time),
            key_made_at.map_or(Null, Time),
            Null,
        ];
        Ok(self.0.row::<1>(COVERS, &values)?.is_some())
    }

    pub fn covers(&self, row: &Row) -> Result<bool> {
        let values = [
            Time(row.created_at),
            row.sender.key_made_at.map_or(Null, Time),
            Text(&row.nonce.to_string()),
        ];
        Ok(self.0.row::<1>(COVERS, &values)?.is_some())
    }

    pub fn doom(&self, row: &Row) -> Result<()> {
        self.add("INSERT OR IGNORE INTO doomed VALUES (?, ?)", row)
    }

    /// The usage of an erased owner is still listed under their org.
    pub fn name_org(&self, row: &Row) -> Result<()> {
        self.0.run(
            "UPDATE ledger SET org = ?1 WHERE org IS NULL AND ?1 IS NOT NULL",
            &[Value::text_or_null(row.sender.org.as_deref())],
        )
    }

    pub fn on_lingering(&self, row: &Row) -> Result<()> {
        self.add("INSERT OR IGNORE INTO lingering VALUES (?, ?)", row)
    }

    /// The task has no content any more.
    pub fn on_erased(&self, nonce: Nonce) -> Result<()> {
        let values = [Text(&nonce.to_string())];
        self.0.run("DELETE FROM doomed WHERE nonce = ?", &values)?;
        self.0.run("DELETE FROM lingering WHERE nonce = ?", &values)
    }

    /// Some of the doomed, in the order of their nonces.
    pub fn doomed(&self, after: Option<Nonce>, limit: u64) -> Result<Vec<(TaskId, Nonce)>> {
        let after = after.map_or(String::new(), |nonce| nonce.to_string());
        let query = "SELECT id, nonce FROM doomed WHERE nonce > ? ORDER BY nonce LIMIT ?";
        let mut doomed = Vec::new();
        for [id, nonce] in self.0.rows(query, &[Text(&after), Number(limit)])? {
            doomed.push((TaskId(id.digest()?), Nonce(nonce.digest()?)));
        }
        Ok(doomed)
    }

    fn add(&self, statement: &str, row: &Row) -> Result<()> {
        self.0.run(
            statement,
            &[Text(&row.nonce.to_string()), Text(&row.id.to_string())],
        )
    }
}
