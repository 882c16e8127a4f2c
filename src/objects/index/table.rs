//! The index's SQL. A page costs the same however many tasks the owner has: each pair of agent and
//! state is one range of one index, and keeps its own total.

use super::{erasure, ledger};
use crate::error::{Kind, Result};
use crate::json::Out;
use crate::model::{ContextKey, Credential, Filter, Instant, Nonce, TaskId};
use crate::objects::meters;
use crate::platform::Value::{Number, Text, Time};
use crate::platform::{Database, Value};
use crate::protocol::{Found, Listed, Position, Row};
use std::cell::Cell;
use std::cmp::Reverse;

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
    ALTER TABLE usage ADD meters TEXT;
    ALTER TABLE tasks ADD credential TEXT DEFAULT '';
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

/// Writes may come late or twice, so only a newer version of the same task replaces a row.
const PUT: &str = "
    INSERT INTO tasks VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9, (SELECT coalesce(max(place), 0) + 1 FROM tasks WHERE context = ?7), ?10, ?11, ?12, ?13, ?14)
    ON CONFLICT DO UPDATE SET version = ?4, state = ?8, status_at = ?9, is_stalled = ?10, input_tokens = ?11, output_tokens = ?12, meters = ?13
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

const RANGES: &str = "
    SELECT agent, state, sum(total) FROM totals WHERE total > 0 AND credential IS NOT ? GROUP BY agent, state";

const RANGE_PAGE: &str = "
    SELECT status_at, id, nonce FROM tasks INDEXED BY by_state
    WHERE agent = ?1 AND state = ?2 AND status_at >= ?3 AND (status_at, id) < (?4, ?5) AND credential IS NOT ?7
    ORDER BY status_at DESC, id DESC LIMIT ?6";

const RANGE_TOTAL: &str = "
    SELECT count(*) FROM tasks INDEXED BY by_state
    WHERE agent = ?1 AND state = ?2 AND status_at >= ?3 AND credential IS NOT ?4";

const CONTEXT_TOTAL: &str = "
    SELECT count(*) FROM tasks INDEXED BY by_context
    WHERE context = ?1 AND agent || ' ' || state IN (SELECT value FROM json_each(?2)) AND status_at >= ?3
        AND credential IS NOT ?4";

const CONTEXT_PAGE: &str = "
    SELECT status_at, id, nonce FROM tasks INDEXED BY by_context
    WHERE context = ?1 AND agent || ' ' || state IN (SELECT value FROM json_each(?2)) AND status_at >= ?3
        AND (status_at, id) < (?4, ?5) AND credential IS NOT ?7
    ORDER BY status_at DESC, id DESC LIMIT ?6";

pub struct Table {
    database: Database,
    is_known_to_exist: Cell<bool>,
}

/// The tasks of one agent in one state.
struct Range {
    agent: String,
    state: String,
    total: u64,
}

/// Where a page starts, how long it is, and whose tasks it leaves out.
struct Window {
    hidden: Value<'static>,
    changed_since: Instant,
    after_time: Instant,
    after_id: String,
    limit: u32,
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
        self.database.run(TO_FORMAT_3, &[])?;
        self.database
            .run("UPDATE format SET version = ?", &[Number(FORMAT)])
    }

    pub fn remove(&self, id: TaskId, nonce: Nonce) -> Result<()> {
        let values = [Text(&id.to_string()), Text(&nonce.to_string())];
        self.database
            .run("DELETE FROM tasks WHERE id = ? AND nonce = ?", &values)
    }

    pub fn put(&self, row: &Row) -> Result<()> {
        let id = row.id.to_string();
        let nonce = row.nonce.to_string();
        // An id can come back after a purge. The row of its earlier life gives way.
        let earlier_life = "DELETE FROM tasks WHERE id = ? AND nonce <> ? AND created_at < ?";
        self.database.run(
            earlier_life,
            &[Text(&id), Text(&nonce), Time(row.created_at)],
        )?;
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
        ];
        self.database.run(PUT, &values)
    }

    /// The row has been put.
    pub fn join(&self, row: &Row, limit: u32, goes_last: bool) -> Result<Found> {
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
        Ok(Found {
            tasks: self.listed(EARLIER, &values)?,
            total: 0,
        })
    }

    pub fn list(
        &self,
        filter: &Filter,
        after: Option<Position>,
        limit: u32,
        hidden: Option<Credential>,
    ) -> Result<Found> {
        let window = Window {
            hidden: Value::text_or_null(hidden.map(Credential::name)),
            changed_since: filter.changed_since,
            after_time: after.map_or(Instant::NEVER, |after| after.status_at),
            after_id: after.map_or(String::new(), |after| after.id.to_string()),
            limit,
        };
        let ranges = self.ranges(filter, &window)?;
        match filter.context {
            Some(context) => self.list_context(context, &ranges, &window),
            None => self.list_ranges(&ranges, &window),
        }
    }

    /// Those that the filter lets through, and that are not empty.
    fn ranges(&self, filter: &Filter, window: &Window) -> Result<Vec<Range>> {
        let mut ranges = Vec::new();
        for [agent, state, total] in self.database.rows(RANGES, &[window.hidden])? {
            let range = Range {
                agent: agent.text()?,
                state: state.text()?,
                total: total.number()?,
            };
            let has_agent = filter
                .agents
                .as_ref()
                .is_none_or(|agents| agents.contains(&range.agent));
            if has_agent
                && filter
                    .states
                    .iter()
                    .any(|wanted| wanted.name() == range.state)
            {
                ranges.push(range);
            }
        }
        Ok(ranges)
    }

    fn list_context(
        &self,
        context: ContextKey,
        ranges: &[Range],
        window: &Window,
    ) -> Result<Found> {
        let context = context.to_string();
        let pairs = Out::list(
            ranges
                .iter()
                .map(|range| format!("{} {}", range.agent, range.state)),
        )
        .into_string();
        Ok(Found {
            tasks: self.page(CONTEXT_PAGE, [&context, &pairs], window)?,
            total: self.number(
                CONTEXT_TOTAL,
                &[
                    Text(&context),
                    Text(&pairs),
                    Time(window.changed_since),
                    window.hidden,
                ],
            )?,
        })
    }

    fn list_ranges(&self, ranges: &[Range], window: &Window) -> Result<Found> {
        let mut found = Found::default();
        for Range {
            agent,
            state,
            total,
        } in ranges
        {
            found
                .tasks
                .extend(self.page(RANGE_PAGE, [agent, state], window)?);
            found.total += match window.changed_since {
                Instant::EPOCH => *total,
                since => self.number(
                    RANGE_TOTAL,
                    &[Text(agent), Text(state), Time(since), window.hidden],
                )?,
            };
        }
        found
            .tasks
            .sort_unstable_by_key(|task| Reverse(task.position));
        found.tasks.truncate(window.limit as usize);
        Ok(found)
    }

    fn page(
        &self,
        query: &str,
        [first, second]: [&str; 2],
        window: &Window,
    ) -> Result<Vec<Listed>> {
        let values = [
            Text(first),
            Text(second),
            Time(window.changed_since),
            Time(window.after_time),
            Text(&window.after_id),
            Number(window.limit.into()),
            window.hidden,
        ];
        self.listed(query, &values)
    }

    fn listed(&self, query: &str, values: &[Value<'_>]) -> Result<Vec<Listed>> {
        let mut listed = Vec::new();
        for [status_at, id, nonce] in self.database.rows(query, values)? {
            let position = Position {
                status_at: status_at.time()?,
                id: TaskId(id.digest()?),
            };
            listed.push(Listed {
                position,
                nonce: Nonce(nonce.digest()?),
            });
        }
        Ok(listed)
    }

    fn number(&self, query: &str, values: &[Value<'_>]) -> Result<u64> {
        let [number] = self.database.one(query, values)?;
        number.number()
    }
}
