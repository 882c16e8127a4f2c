//! The index's table of tasks: its formats, and the writes to it.

use super::ledger::{self, Ledger};
use super::pages::listed;
use super::{account, cancels, erasure};
use crate::error::{Kind, Result};
use crate::model::{Credential, Nonce, TaskId};
use crate::objects::meters;
use crate::platform::Value::{Number, Text, Time};
use crate::platform::{Database, Value};
use crate::protocol::{Listed, Row};
use std::cell::Cell;

const FORMAT: u64 = 3;

/// Format 1. `place` orders a context's tasks by arrival, because their clocks may agree or even disagree.
const SCHEMA: &str = "
    CREATE TABLE format (version INTEGER);
    CREATE TABLE tasks (
        id TEXT PRIMARY KEY, nonce TEXT, created_at INTEGER, version INTEGER, agent TEXT,
        caller TEXT, context TEXT, state TEXT, status_at INTEGER, place INTEGER
    ) WITHOUT ROWID;
    CREATE INDEX by_state ON tasks (agent, state, status_at);
    CREATE INDEX by_context ON tasks (context, place);
    CREATE TABLE totals (agent TEXT, state TEXT, total INTEGER, PRIMARY KEY (agent, state)) WITHOUT ROWID;
    CREATE TRIGGER added AFTER INSERT ON tasks BEGIN
        INSERT INTO totals VALUES (new.agent, new.state, 1) ON CONFLICT DO UPDATE SET total = total + 1;
    END;
    CREATE TRIGGER moved AFTER UPDATE OF state ON tasks WHEN old.state <> new.state BEGIN
        UPDATE totals SET total = total - 1 WHERE agent = old.agent AND state = old.state;
        INSERT INTO totals VALUES (new.agent, new.state, 1) ON CONFLICT DO UPDATE SET total = total + 1;
    END;
    CREATE TRIGGER removed AFTER DELETE ON tasks BEGIN
        UPDATE totals SET total = total - 1 WHERE agent = old.agent AND state = old.state;
    END";

const TO_FORMAT_2: &str = "
    ALTER TABLE tasks ADD is_stalled INTEGER DEFAULT 0;
    ALTER TABLE tasks ADD input_tokens INTEGER DEFAULT 0;
    ALTER TABLE tasks ADD output_tokens INTEGER DEFAULT 0;
    CREATE INDEX stalled ON tasks (agent) WHERE is_stalled";

/// A total is now of one `credential`, which is empty for a task that notes none.
const TO_FORMAT_3: &str = "
    ALTER TABLE tasks ADD meters TEXT;
    ALTER TABLE tasks ADD credential TEXT DEFAULT '';
    ALTER TABLE tasks ADD failed_calls INTEGER DEFAULT 0;
    DROP TRIGGER added;
    DROP TRIGGER moved;
    DROP TRIGGER removed;
    ALTER TABLE totals RENAME TO earlier_totals;
    CREATE TABLE totals (
        agent TEXT, state TEXT, credential TEXT, total INTEGER, PRIMARY KEY (agent, state, credential)
    ) WITHOUT ROWID;
    INSERT INTO totals SELECT agent, state, '', total FROM earlier_totals;
    DROP TABLE earlier_totals;
    CREATE TRIGGER added AFTER INSERT ON tasks BEGIN
        INSERT INTO totals VALUES (new.agent, new.state, new.credential, 1) ON CONFLICT DO UPDATE SET total = total + 1;
    END;
    CREATE TRIGGER moved AFTER UPDATE OF state ON tasks WHEN old.state <> new.state BEGIN
        UPDATE totals SET total = total - 1 WHERE agent = old.agent AND state = old.state AND credential = old.credential;
        INSERT INTO totals VALUES (new.agent, new.state, new.credential, 1) ON CONFLICT DO UPDATE SET total = total + 1;
    END;
    CREATE TRIGGER removed AFTER DELETE ON tasks BEGIN
        UPDATE totals SET total = total - 1 WHERE agent = old.agent AND state = old.state AND credential = old.credential;
    END";

/// Also format 3. A context's first 16 tasks are few enough to be read for any page. Only the later
/// ones pay for an index and for totals, like those of the owner's whole list.
const LONG_CONTEXTS: &str = "
    CREATE INDEX by_long_context ON tasks (context, agent, state, status_at) WHERE place > 16;
    CREATE TABLE context_totals (
        context TEXT, agent TEXT, state TEXT, credential TEXT, total INTEGER,
        PRIMARY KEY (context, agent, state, credential)
    ) WITHOUT ROWID;
    INSERT INTO context_totals SELECT context, agent, state, credential, count(*) FROM tasks WHERE place > 16 GROUP BY 1, 2, 3, 4;
    CREATE TRIGGER added_to_context AFTER INSERT ON tasks WHEN new.place > 16 BEGIN
        INSERT INTO context_totals VALUES (new.context, new.agent, new.state, new.credential, 1) ON CONFLICT DO UPDATE SET total = total + 1;
    END;
    CREATE TRIGGER moved_in_context AFTER UPDATE OF state, place ON tasks
    WHEN new.place > 16 AND (old.state <> new.state OR old.place <= 16) BEGIN
        UPDATE context_totals SET total = total - 1
        WHERE old.place > 16 AND (context, agent, state, credential) = (old.context, old.agent, old.state, old.credential);
        INSERT INTO context_totals VALUES (new.context, new.agent, new.state, new.credential, 1) ON CONFLICT DO UPDATE SET total = total + 1;
    END;
    CREATE TRIGGER removed_from_context AFTER DELETE ON tasks WHEN old.place > 16 BEGIN
        UPDATE context_totals SET total = total - 1
        WHERE (context, agent, state, credential) = (old.context, old.agent, old.state, old.credential);
        DELETE FROM context_totals WHERE context = old.context AND total = 0;
    END";

/// Writes may come late or twice, so only a newer version of the same task replaces a row.
const PUT: &str = "
    INSERT INTO tasks VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9, (SELECT coalesce(max(place), 0) + 1 FROM tasks WHERE context = ?7), ?10, ?11, ?12, ?13, ?14, ?15)
    ON CONFLICT DO UPDATE SET version = ?4, state = ?8, status_at = ?9, is_stalled = ?10, input_tokens = ?11, output_tokens = ?12, meters = ?13,
        failed_calls = ?15
    WHERE nonce = ?2 AND version < ?4";

/// Tasks that wait in line are listed in no certain order, so each takes its place when it runs.
const MOVE_LAST: &str = "
    UPDATE tasks SET place = last + 1 FROM (SELECT max(place) AS last FROM tasks WHERE context = ?1)
    WHERE id = ?2 AND place < last";

/// A task that has just completed may not have said so yet, and is still `working` here.
const EARLIER: &str = "
    SELECT status_at, id, nonce FROM tasks INDEXED BY by_context
    WHERE context = ?1 AND caller = ?2 AND agent = ?3 AND state IN ('completed', 'working')
        AND place < (SELECT place FROM tasks WHERE id = ?4)
    ORDER BY place DESC LIMIT ?5";

pub struct Table {
    database: Database,
    is_known_to_exist: Cell<bool>,
}

impl Table {
    pub fn new(database: Database) -> Self {
        Self {
            database,
            is_known_to_exist: Cell::new(false),
        }
    }

    /// Whether there are tables. Those of an earlier format are brought up to this one.
    pub fn exists(&self) -> Result<bool> {
        if self.is_known_to_exist.get() {
            return Ok(true);
        }
        if !self.database.has_table("format")? {
            return Ok(false);
        }
        let format = self.number("SELECT version FROM format", &[])?;
        if format > FORMAT {
            return Err(Kind::Unavailable
                .because("The task list is stored in a format newer than this release."));
        }
        if format < FORMAT {
            self.database.transaction(|| self.migrate(format))?;
        }
        self.is_known_to_exist.set(true);
        Ok(true)
    }

    /// A new index takes the same steps as an old one, so the two cannot differ.
    pub fn create(&self) -> Result<()> {
        self.database.transaction(|| {
            self.database.run(SCHEMA, &[])?;
            self.database.run("INSERT INTO format VALUES (1)", &[])?;
            self.migrate(1)
        })
    }

    fn migrate(&self, from: u64) -> Result<()> {
        if from < 2 {
            for statements in [TO_FORMAT_2, ledger::SCHEMA, erasure::SCHEMA] {
                self.database.run(statements, &[])?;
            }
        }
        for statements in [
            TO_FORMAT_3,
            LONG_CONTEXTS,
            ledger::TO_FORMAT_3,
            account::SCHEMA,
            cancels::SCHEMA,
        ] {
            self.database.run(statements, &[])?;
        }
        Ledger(&self.database).start_month()?;
        self.database
            .run("UPDATE format SET version = ?", &[Number(FORMAT)])
    }

    pub fn has(&self, id: TaskId, nonce: Nonce) -> Result<bool> {
        let values = [Text(&id.to_string()), Text(&nonce.to_string())];
        let query = "SELECT 1 FROM tasks WHERE id = ? AND nonce = ?";
        Ok(self.database.row::<1>(query, &values)?.is_some())
    }

    pub fn remove(&self, id: TaskId, nonce: Nonce) -> Result<()> {
        let values = [Text(&id.to_string()), Text(&nonce.to_string())];
        self.database
            .run("DELETE FROM tasks WHERE id = ? AND nonce = ?", &values)
    }

    pub fn remove_earlier_life(&self, row: &Row) -> Result<()> {
        let values = [
            Text(&row.id.to_string()),
            Text(&row.nonce.to_string()),
            Time(row.created_at),
        ];
        let query = "DELETE FROM tasks WHERE id = ? AND nonce <> ? AND created_at < ?";
        self.database.run(query, &values)
    }

    pub fn put(&self, row: &Row) -> Result<()> {
        let id = row.id.to_string();
        let nonce = row.nonce.to_string();
        let meters = meters::save(&row.meters)?;
        let values = [
            Text(&id),
            Text(&nonce),
            Time(row.created_at),
            Number(row.version.into()),
            Text(&row.agent),
            Text(&row.caller.to_string()),
            Text(&row.context.to_string()),
            Text(row.state.name()),
            Time(row.status_at),
            Number(row.is_stalled.into()),
            Number(row.tokens.input.into()),
            Number(row.tokens.output.into()),
            Value::text_or_null(meters.as_deref()),
            Text(row.sender.credential.map_or("", Credential::name)),
            Number(row.failed_calls.into()),
        ];
        self.database.run(PUT, &values)
    }

    /// The row has been put.
    pub fn join(&self, row: &Row, limit: u32, goes_last: bool) -> Result<Vec<Listed>> {
        if goes_last {
            let values = [Text(&row.context.to_string()), Text(&row.id.to_string())];
            self.database.run(MOVE_LAST, &values)?;
        }
        let values = [
            Text(&row.context.to_string()),
            Text(&row.caller.to_string()),
            Text(&row.agent),
            Text(&row.id.to_string()),
            Number(limit.into()),
        ];
        listed(&self.database, EARLIER, &values)
    }

    fn number(&self, query: &str, values: &[Value<'_>]) -> Result<u64> {
        let [number] = self.database.one(query, values)?;
        number.number()
    }
}
