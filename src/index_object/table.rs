//! The index's SQL. A page costs the same however many tasks the owner has: each pair of agent and
//! state is one range of one index, and keeps its own total.

use crate::error::{Error, Kind, Result};
use crate::json::Out;
use crate::model::{Digest, Filter, Instant, Nonce, TaskId};
use crate::platform::Value::{Number, Text};
use crate::platform::{Column, Database};
use crate::protocol::{Found, IndexCall, Listed, Position, Row};

const FORMAT: u64 = 1;

/// `place` orders a context's tasks by arrival, because their clocks may agree or even disagree.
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

/// Writes may come late or twice, so only a newer version of the same task replaces a row.
const PUT: &str = "
    INSERT INTO tasks VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9, (SELECT coalesce(max(place), 0) + 1 FROM tasks WHERE context = ?7))
    ON CONFLICT DO UPDATE SET version = ?4, state = ?8, status_at = ?9 WHERE nonce = ?2 AND version < ?4";

const EARLIER: &str = "
    SELECT status_at, id, nonce FROM tasks INDEXED BY by_context
    WHERE context = ?1 AND caller = ?2 AND agent = ?3 AND place < (SELECT place FROM tasks WHERE id = ?4)
    ORDER BY place DESC LIMIT ?5";

const RANGE_PAGE: &str = "
    SELECT status_at, id, nonce FROM tasks INDEXED BY by_state
    WHERE agent = ?1 AND state = ?2 AND status_at >= ?3 AND (status_at, id) < (?4, ?5)
    ORDER BY status_at DESC, id DESC LIMIT ?6";

const RANGE_TOTAL: &str = "SELECT count(*) FROM tasks INDEXED BY by_state WHERE agent = ? AND state = ? AND status_at >= ?";

/// The total comes first, with no id, then the page.
const CONTEXT_PAGE: &str = "
    WITH matching AS (
        SELECT status_at, id, nonce FROM tasks INDEXED BY by_context
        WHERE context = ?1 AND agent || ' ' || state IN (SELECT value FROM json_each(?2)) AND status_at >= ?3
    )
    SELECT count(*), NULL, NULL FROM matching UNION ALL
    SELECT * FROM (SELECT * FROM matching WHERE (status_at, id) < (?4, ?5) ORDER BY status_at DESC, id DESC LIMIT ?6)";

pub struct Table {
    database: Database,
    checked: std::cell::Cell<bool>,
}

impl Table {
    pub fn new(database: Database) -> Self {
        Self {
            database,
            checked: false.into(),
        }
    }

    pub fn answer(&self, call: IndexCall) -> Result<Found> {
        if !self.exists()? {
            if matches!(call, IndexCall::List { .. } | IndexCall::Remove { .. }) {
                return Ok(Found::default());
            }
            self.database.transaction(|| {
                self.database.run(SCHEMA, &[])?;
                self.database
                    .run("INSERT INTO format VALUES (?)", &[Number(FORMAT)])
            })?;
        }
        match call {
            IndexCall::Put(row) => self.put(&row).map(|()| Found::default()),
            IndexCall::Remove { id, nonce } => {
                let values = [Text(&id.to_string()), Text(&nonce.to_string())];
                self.database
                    .run("DELETE FROM tasks WHERE id = ? AND nonce = ?", &values)
                    .map(|()| Found::default())
            }
            IndexCall::Join { row, limit } => {
                self.put(&row)?;
                let (context, caller, id) = (
                    row.context.to_string(),
                    row.caller.to_string(),
                    row.id.to_string(),
                );
                let rows = self.database.rows(
                    EARLIER,
                    &[
                        Text(&context),
                        Text(&caller),
                        Text(&row.agent),
                        Text(&id),
                        Number(limit.into()),
                    ],
                )?;
                Ok(Found {
                    tasks: listed(&rows)?,
                    total: 0,
                })
            }
            IndexCall::List {
                filter,
                after,
                limit,
            } => self.list(&filter, after, limit),
        }
    }

    fn exists(&self) -> Result<bool> {
        if !self.checked.get() && self.database.has_table("format")? {
            if self
                .database
                .rows("SELECT version FROM format", &[])?
                .iter()
                .any(|[version]| version.number() > FORMAT)
            {
                return Err(Kind::Unavailable
                    .because("The task list is stored in a format newer than this release."));
            }
            self.checked.set(true);
        }
        Ok(self.checked.get())
    }

    fn put(&self, row: &Row) -> Result<()> {
        let [id, nonce, caller, context] =
            [row.id.0, row.nonce.0, row.caller.0, row.context.0].map(|digest| digest.to_string());
        let key = [Text(&id), Text(&nonce), Number(row.created_at.as_millis())];
        // An id can come back after a purge. The row of its earlier life gives way.
        self.database.run(
            "DELETE FROM tasks WHERE id = ? AND nonce <> ? AND created_at < ?",
            &key,
        )?;
        let rest = [
            Number(row.version.into()),
            Text(&row.agent),
            Text(&caller),
            Text(&context),
            Text(row.state.name()),
            Number(row.status_at.as_millis()),
        ];
        self.database
            .run(PUT, &key.into_iter().chain(rest).collect::<Vec<_>>())
    }

    fn list(&self, filter: &Filter, after: Option<Position>, limit: u32) -> Result<Found> {
        let (after_time, after_id) = after.map_or((Instant::NEVER, String::new()), |after| {
            (after.status_at, after.id.to_string())
        });
        let page = |first: &str, second: &str, query| {
            let values = [
                Text(first),
                Text(second),
                Number(filter.changed_since.as_millis()),
                Number(after_time.as_millis()),
                Text(&after_id),
                Number(limit.into()),
            ];
            self.database.rows(query, &values)
        };
        let totals = self.database.rows(
            "SELECT agent, state, total FROM totals WHERE total > 0",
            &[],
        )?;
        let ranges = totals
            .iter()
            .map(|[agent, state, total]| (agent.text(), state.text(), total.number()))
            .filter(|(agent, state, _)| {
                filter
                    .agents
                    .as_ref()
                    .is_none_or(|agents| agents.contains(agent))
                    && filter.states.iter().any(|wanted| wanted.name() == state)
            });
        if let Some(context) = filter.context {
            let pairs =
                Out::list(ranges.map(|(agent, state, _)| format!("{agent} {state}"))).into_string();
            let rows: Vec<[Column; 3]> = page(&context.to_string(), &pairs, CONTEXT_PAGE)?;
            let ([total, ..], rows) = rows
                .split_first()
                .ok_or_else(|| Error::internal("the index gave no total"))?;
            return Ok(Found {
                tasks: listed(rows)?,
                total: total.number(),
            });
        }
        let mut found = Found::default();
        for (agent, state, total) in ranges {
            found
                .tasks
                .extend(listed(&page(&agent, &state, RANGE_PAGE)?)?);
            found.total += match filter.changed_since {
                Instant::EPOCH => total,
                since => self
                    .database
                    .rows(
                        RANGE_TOTAL,
                        &[Text(&agent), Text(&state), Number(since.as_millis())],
                    )?
                    .iter()
                    .map(|[total]| total.number())
                    .sum(),
            };
        }
        found
            .tasks
            .sort_unstable_by_key(|task| std::cmp::Reverse(task.position));
        found.tasks.truncate(limit as usize);
        Ok(found)
    }
}

fn listed(rows: &[[Column; 3]]) -> Result<Vec<Listed>> {
    let digest = |cell: &Column| {
        Digest::parse(&cell.text())
            .ok_or_else(|| Error::internal("the index holds an unreadable id"))
    };
    rows.iter()
        .map(|[at, id, nonce]| {
            Ok(Listed {
                position: Position {
                    status_at: Instant::from_millis(at.number()),
                    id: TaskId(digest(id)?),
                },
                nonce: Nonce(digest(nonce)?),
            })
        })
        .collect()
}
