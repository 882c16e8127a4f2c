//! What an index owes the directory: each ending exactly once, at almost no cost in rows.
//!
//! **An ending enters the index once.** It is new only if the task's row has not ended. A task that
//! is removed brings its ending along, in case that is all that the index ever hears of it. Its row
//! then leaves a mark in `counted`, which stops repeats and late calls, unless the task says that
//! there can be none.
//!
//! **It is counted once.** Every ended row up to `swept_until` has been added to `usage`, and no
//! later one has. A sweep adds the later ones and moves the time, so most tasks write nothing here.
//! An ending that arrives behind that time is added at once, and a row is swept before it is removed.
//!
//! **It reaches the directory once.** One transaction moves `usage` and `failures` into a report.
//! That very report is sent until it is confirmed, and the directory knows a repeat by its serial.

use super::account;
use super::files::Files;
use crate::error::Result;
use crate::json::{self, object};
use crate::model::{Caller, Instant, Meters, Nonce, Owner, Span, TaskId};
use crate::objects::{ADD_USAGE, meters};
use crate::platform::Database;
use crate::platform::Value::{self, Number, Text, Time};
use crate::protocol::{OwnerReport, OwnerStanding, Row};
use std::collections::BTreeMap;

/// Of usage, and of failures. With meters and causes at their longest, a report is about 1 MB.
const MAX_LINES: u64 = 100;
/// A task that did not hear its removal confirmed asks again within a minute, if it can run at all.
const MARK_LIFETIME: Span = Span::minutes(30 * 24 * 60);

/// An edge trusts a key for 55 s, and its task reports within one more.
const LAST_SENDS: Span = Span::seconds(56);

/// As of format 2. `standing` is as last reported, and `pending` is the report that is not confirmed yet.
pub const SCHEMA: &str = "
    CREATE TABLE ledger (
        owner TEXT, org TEXT, sub TEXT, issuer TEXT, swept_until INTEGER DEFAULT 0,
        erased_at INTEGER DEFAULT 0, keys_revoked_at INTEGER DEFAULT 0, is_gone INTEGER DEFAULT 0,
        serial INTEGER DEFAULT 0, standing TEXT, pending TEXT
    );
    INSERT INTO ledger DEFAULT VALUES;
    CREATE TABLE usage (
        day TEXT, agent TEXT, completed INTEGER, failed INTEGER, cancelled INTEGER,
        input_tokens INTEGER, output_tokens INTEGER, PRIMARY KEY (day, agent)
    ) WITHOUT ROWID;
    CREATE TABLE failures (at INTEGER, task_id TEXT, agent TEXT, code TEXT, cause TEXT);
    CREATE TABLE counted (
        created_at INTEGER, nonce TEXT, removed_at INTEGER, PRIMARY KEY (created_at, nonce)
    ) WITHOUT ROWID";

/// `spent` is what the counted tasks add to the `month` that began then. `troubles` has each agent's failed calls.
pub const TO_FORMAT_3: &str = "
    ALTER TABLE usage ADD meters TEXT;
    ALTER TABLE usage ADD completed_at INTEGER DEFAULT 0;
    ALTER TABLE ledger ADD month INTEGER DEFAULT 0;
    ALTER TABLE ledger ADD spent TEXT;
    ALTER TABLE failures ADD retried_as TEXT;
    CREATE TABLE troubles (agent TEXT PRIMARY KEY, failed_calls INTEGER, latest TEXT) WITHOUT ROWID";

/// It comes before the task's row is put, and adds what that does not have yet.
const NOTE_TROUBLE: &str = "
    INSERT INTO troubles
    VALUES (?1, max(0, ?4 - coalesce((SELECT failed_calls FROM tasks WHERE id = ?2 AND nonce = ?3), 0)), ?5)
    ON CONFLICT DO UPDATE SET failed_calls = failed_calls + excluded.failed_calls,
        latest = iif(?5 ->> 'at' >= coalesce(latest ->> 'at', 0), ?5, latest)";

pub(super) const ENDED: &str = "state IN ('completed', 'failed', 'rejected', 'canceled')";

const DAY: &str = "date(status_at / 1000, 'unixepoch')";

const UNSWEPT: &str = "
    tasks INDEXED BY by_state
    WHERE agent IN (SELECT agent FROM totals) AND status_at > (SELECT swept_until FROM ledger)";

const NAME_OWNER: &str = "
    UPDATE ledger SET owner = ?1, org = ?2, sub = ?3, issuer = coalesce(?4, issuer), is_gone = 0
    WHERE (owner, org, sub, issuer, is_gone) IS NOT (?1, ?2, ?3, coalesce(?4, issuer), 0)";

const STANDING: &str = "
    SELECT owner, org, sub, issuer, erased_at, is_gone, EXISTS (SELECT 1 FROM doomed),
        max(swept_until, (
            SELECT coalesce(max((
                SELECT max(status_at) FROM tasks INDEXED BY by_state WHERE agent = totals.agent AND state = totals.state
            )), 0) FROM totals
        ))
    FROM ledger WHERE owner IS NOT NULL";

const LOADS: &str = "
    SELECT json_group_array(json_patch('{}', json_object(
        'agent', agent, 'running', working - stalled, 'waiting', waiting, 'stalled', stalled, 'asking', asking,
        'since', min(coalesce(waiting_since, stalled_since), coalesce(stalled_since, waiting_since)),
        'failed_calls', failed_calls, 'trouble', json(latest)
    ))) FROM (
        SELECT agent, sum(total * (state = 'working')) AS working, sum(total * (state = 'submitted')) AS waiting,
            sum(total * (state IN ('input-required', 'auth-required'))) AS asking,
            (SELECT count(*) FROM tasks INDEXED BY stalled WHERE is_stalled AND agent = totals.agent) AS stalled,
            (SELECT min(status_at) FROM tasks INDEXED BY stalled WHERE is_stalled AND agent = totals.agent) AS stalled_since,
            (SELECT min(status_at) FROM tasks INDEXED BY by_state WHERE agent = totals.agent AND state = 'submitted') AS waiting_since
        FROM totals GROUP BY agent
    ) LEFT JOIN troubles USING (agent) WHERE working + waiting + asking > 0 OR failed_calls IS NOT NULL";

const LINES: &str = "
    SELECT (
        SELECT json_group_array(json_object(
            'day', day, 'agent', agent, 'completed', completed, 'failed', failed, 'cancelled', cancelled,
            'input_tokens', input_tokens, 'output_tokens', output_tokens, 'meters', json(meters),
            'completed_at', completed_at
        )) FROM (SELECT * FROM usage ORDER BY day, agent LIMIT ?1)
    ), (
        SELECT json_group_array(json_object('at', at, 'task_id', task_id, 'agent', agent, 'code', code, 'cause', cause,
            'retried_as', retried_as))
        FROM (SELECT * FROM failures ORDER BY rowid LIMIT ?1)
    )";

const DROP_LINES: [&str; 2] = [
    "DELETE FROM usage WHERE (day, agent) IN (SELECT day, agent FROM usage ORDER BY day, agent LIMIT ?)",
    "DELETE FROM failures WHERE rowid IN (SELECT rowid FROM failures ORDER BY rowid LIMIT ?)",
];

/// What the index has that bears on a row. One query for all of it spares a short task two more.
pub struct Past {
    /// This task's ending has entered the index, after which no call of its has news.
    pub has_ending: bool,
    /// An id can come back after a purge.
    pub has_other_life: bool,
    /// Its time is behind the last sweep.
    pub is_late: bool,
}

/// Whatever writes here is called inside a transaction.
pub struct Ledger<'a>(pub &'a Database);

impl Ledger<'_> {
    /// An org's subjects are many, so only an owner with no org is named by one.
    pub fn name_owner(&self, caller: &Caller) -> Result<()> {
        let sub = caller.org.is_none().then_some(caller.sub.as_str());
        let values = [
            Text(&caller.owner.to_string()),
            Value::text_or_null(caller.org.as_deref()),
            Value::text_or_null(sub),
            Value::text_or_null(caller.issuer.as_deref()),
        ];
        self.0.run(NAME_OWNER, &values)
    }

    pub fn owner(&self) -> Result<Option<Owner>> {
        match self
            .0
            .row("SELECT owner FROM ledger WHERE owner IS NOT NULL", &[])?
        {
            Some([owner]) => Ok(Some(Owner(owner.digest()?))),
            None => Ok(None),
        }
    }

    pub fn org(&self) -> Result<Option<String>> {
        let [org] = self.0.one("SELECT org FROM ledger", &[])?;
        org.optional_text()
    }

    /// Whether there is anything of the owner that an erasure has not finished with.
    pub fn is_known(&self) -> Result<bool> {
        let query = "
            SELECT (owner IS NOT NULL AND NOT is_gone) OR EXISTS (SELECT 1 FROM tasks) OR EXISTS (SELECT 1 FROM doomed)
            FROM ledger";
        self.holds(query, &[])
    }

    /// When the last task of a revoked key will have reported, if the owner has been erased.
    pub fn closes_at(&self) -> Result<Option<Instant>> {
        let erased = self
            .0
            .row("SELECT erased_at FROM ledger WHERE is_gone", &[])?;
        erased.map(|[at]| Ok(at.time()? + LAST_SENDS)).transpose()
    }

    pub fn is_being_erased(&self, now: Instant) -> Result<bool> {
        let has_tasks_left = self.holds("SELECT EXISTS (SELECT 1 FROM doomed)", &[])?;
        Ok(self
            .closes_at()?
            .is_some_and(|at| now < at || has_tasks_left))
    }

    pub fn has_ever_reported(&self) -> Result<bool> {
        self.holds("SELECT serial > 0 FROM ledger", &[])
    }

    pub fn past_of(&self, row: &Row) -> Result<Past> {
        let query = format!(
            "SELECT EXISTS (SELECT 1 FROM tasks WHERE id = ?1 AND nonce = ?2 AND {ENDED})
                    OR EXISTS (SELECT 1 FROM counted WHERE created_at = ?3 AND nonce = ?2),
                EXISTS (SELECT 1 FROM tasks WHERE id = ?1 AND nonce <> ?2), ?4 <= swept_until
            FROM ledger"
        );
        let values = [
            Text(&row.id.to_string()),
            Text(&row.nonce.to_string()),
            Time(row.created_at),
            Time(row.status_at),
        ];
        let [has_ending, has_other_life, is_late] = self.0.one(&query, &values)?;
        Ok(Past {
            has_ending: has_ending.is_true(),
            has_other_life: has_other_life.is_true(),
            is_late: is_late.is_true(),
        })
    }

    /// The row has just been put, with an ending that is new and behind the last sweep.
    pub fn on_late_ending(&self, row: &Row) -> Result<()> {
        let if_late =
            "tasks WHERE id = ? AND nonce = ? AND status_at <= (SELECT swept_until FROM ledger)";
        let values = [Text(&row.id.to_string()), Text(&row.nonce.to_string())];
        if !self.holds(&format!("SELECT EXISTS (SELECT 1 FROM {if_late})"), &values)? {
            return Ok(());
        }
        self.count(if_late, &values)?;
        self.count_meters(if_late, &values)?;
        self.add_to_month(if_late, &values, Instant::EPOCH)
    }

    pub fn note_trouble(&self, row: &Row) -> Result<()> {
        let blame = row.blame.as_ref().or(row.trouble.as_ref());
        if blame.is_none() && row.failed_calls == 0 {
            return Ok(());
        }
        let latest = blame.map(|blame| {
            let at = row.status_at.as_millis();
            object! { "at": at, "task_id": row.id, "code": blame.code.name(), "cause": &blame.cause }.into_string()
        });
        let values = [
            Text(&row.agent),
            Text(&row.id.to_string()),
            Text(&row.nonce.to_string()),
            Number(row.failed_calls.into()),
            Value::text_or_null(latest.as_deref()),
        ];
        self.0.run(NOTE_TROUBLE, &values)
    }

    /// A repeat does no harm.
    pub fn note_retry(&self, row: &Row) -> Result<()> {
        let Some(retry) = row.retried_as else {
            return Ok(());
        };
        let values = [
            Time(row.status_at),
            Text(&row.id.to_string()),
            Text(&retry.to_string()),
        ];
        self.0.run(
            "INSERT INTO failures (at, task_id, retried_as) VALUES (?, ?, ?)",
            &values,
        )
    }

    pub fn note_failure(&self, row: &Row) -> Result<()> {
        let Some(blame) = &row.blame else {
            return Ok(());
        };
        let values = [
            Time(row.status_at),
            Text(&row.id.to_string()),
            Text(&row.agent),
            Text(blame.code.name()),
            Text(&blame.cause),
        ];
        self.0
            .run("INSERT INTO failures VALUES (?, ?, ?, ?, ?, NULL)", &values)
    }

    pub fn before_removal(
        &self,
        id: TaskId,
        nonce: Nonce,
        is_settled: bool,
        now: Instant,
    ) -> Result<()> {
        let query = format!(
            "SELECT created_at, status_at > swept_until FROM tasks, ledger WHERE id = ? AND nonce = ? AND {ENDED}"
        );
        let nonce = nonce.to_string();
        let ended = self.0.row(&query, &[Text(&id.to_string()), Text(&nonce)])?;
        let Some([created_at, is_unswept]) = ended else {
            return Ok(());
        };
        if is_unswept.is_true() {
            self.sweep()?;
        }
        if is_settled {
            return Ok(());
        }
        let mark = [Time(created_at.time()?), Text(&nonce), Time(now)];
        self.0
            .run("INSERT OR IGNORE INTO counted VALUES (?, ?, ?)", &mark)?;
        let oldest = now.earlier_by(MARK_LIFETIME);
        self.0.run(
            "DELETE FROM counted WHERE created_at < ?1 AND removed_at < ?1",
            &[Time(oldest)],
        )
    }

    /// The report that has been made and not confirmed.
    pub fn pending(&self) -> Result<Option<OwnerReport>> {
        let [pending] = self.0.one("SELECT pending FROM ledger", &[])?;
        match pending.optional_text()? {
            Some(report) => json::load(report.as_bytes()).map(Some),
            None => Ok(None),
        }
    }

    pub fn on_confirmed(&self) -> Result<()> {
        self.0.run("UPDATE ledger SET pending = NULL", &[])
    }

    /// Makes the next report, if none is pending and there is news.
    pub fn make_report(&self, now: Instant) -> Result<()> {
        let [is_pending, serial, reported] = self.0.one(
            "SELECT pending IS NOT NULL, serial, standing FROM ledger",
            &[],
        )?;
        if is_pending.is_true() {
            return Ok(());
        }
        self.sweep()?;
        let Some(standing) = self.standing(now)? else {
            return Ok(());
        };
        let standing_text = json::save(&standing)?.into_string();
        let [usage, failures] = self.0.one(LINES, &[Number(MAX_LINES)])?;
        let report = OwnerReport {
            serial: now.max(serial.time()? + Span::millis(1)),
            standing,
            usage: usage.json()?,
            failures: failures.json()?,
        };
        let has_lines = report.usage.text() != "[]" || report.failures.text() != "[]";
        if !has_lines && reported.optional_text()?.as_ref() == Some(&standing_text) {
            return Ok(());
        }
        for statement in DROP_LINES {
            self.0.run(statement, &[Number(MAX_LINES)])?;
        }
        let values = [
            Time(report.serial),
            Text(&standing_text),
            Text(&json::save(&report)?.into_string()),
        ];
        self.0.run(
            "UPDATE ledger SET serial = ?, standing = ?, pending = ?",
            &values,
        )
    }

    /// Whether more waits than the next report can hold.
    pub fn is_behind(&self) -> Result<bool> {
        let query = "
            SELECT EXISTS (SELECT 1 FROM usage LIMIT 1 OFFSET ?1) OR EXISTS (SELECT 1 FROM failures LIMIT 1 OFFSET ?1)";
        self.holds(query, &[Number(MAX_LINES)])
    }

    fn standing(&self, now: Instant) -> Result<Option<OwnerStanding>> {
        let Some(
            [
                owner,
                org,
                sub,
                issuer,
                erased_at,
                is_gone,
                is_erasing,
                last_seen,
            ],
        ) = self.0.row(STANDING, &[])?
        else {
            return Ok(None);
        };
        let [loads] = self.0.one(LOADS, &[])?;
        let files = Files {
            database: self.0,
            now,
        };
        let has_files_left =
            is_gone.is_true() && self.0.has_table("files")? && files.has_overdue()?;
        let is_erasing = is_erasing.is_true() || has_files_left;
        let is_gone = is_gone.is_true() && !is_erasing;
        let is_closed =
            is_gone && self.closes_at()?.is_some_and(|at| at <= now) && !self.is_behind()?;
        Ok(Some(OwnerStanding {
            is_closed,
            terms: account::shown_terms(self.0)?,
            owner: Owner(owner.digest()?),
            org: org.optional_text()?,
            sub: sub.optional_text()?,
            issuer: issuer.optional_text()?,
            last_seen: last_seen.time()?,
            erased_at: erased_at.time()?,
            is_erasing,
            is_gone,
            loads: loads.json()?,
        }))
    }

    pub fn sweep(&self) -> Result<()> {
        let query = format!("SELECT max(status_at), count(meters) > 0 FROM {UNSWEPT} AND {ENDED}");
        let [newest, has_meters] = self.0.one(&query, &[])?;
        if newest.is_null() {
            return Ok(());
        }
        self.count(UNSWEPT, &[])?;
        if has_meters.is_true() {
            self.count_meters(UNSWEPT, &[])?;
        }
        self.add_to_month(UNSWEPT, &[], newest.time()?)
    }

    /// Adds the ended ones among these tasks to the usage.
    fn count(&self, tasks: &str, values: &[Value<'_>]) -> Result<()> {
        let statement = format!(
            "INSERT INTO usage
            SELECT {DAY} AS day, agent, sum(state = 'completed'),
                sum(state IN ('failed', 'rejected')), sum(state = 'canceled'), sum(input_tokens), sum(output_tokens), NULL,
                max(iif(state = 'completed', status_at, 0))
            FROM {tasks} AND {ENDED} GROUP BY day, agent
            {ADD_USAGE}, completed_at = max(completed_at, excluded.completed_at)"
        );
        self.0.run(&statement, values)
    }

    /// Adds their meters, to the rows that [`Self::count`] has made.
    fn count_meters(&self, tasks: &str, values: &[Value<'_>]) -> Result<()> {
        let query =
            format!("SELECT {DAY}, agent, meters FROM {tasks} AND {ENDED} AND meters IS NOT NULL");
        let mut sums: BTreeMap<(String, String), Meters> = BTreeMap::new();
        for task in self.0.scan(&query, values)? {
            let [day, agent, counts] = task?;
            let sum = sums.entry((day.text()?, agent.text()?)).or_default();
            meters::add(sum, meters::load(counts.optional_text()?)?);
        }
        for ((day, agent), sum) in sums {
            meters::add_to_usage(
                self.0,
                "day = ? AND agent = ?",
                &[Text(&day), Text(&agent)],
                sum,
            )?;
        }
        Ok(())
    }

    fn holds(&self, query: &str, values: &[Value<'_>]) -> Result<bool> {
        let [answer] = self.0.one(query, values)?;
        Ok(answer.is_true())
    }
}
