//! Takes the indexes' reports. `index/ledger.rs` has the argument for their exactness.

use crate::error::Result;
use crate::json::object;
use crate::model::time::HOUR;
use crate::model::{Instant, Span};
use crate::objects::{ADD_USAGE, meters};
use crate::platform::Value::{self, Number, Text, Time};
use crate::platform::{self, Database};
use crate::protocol::{OwnerReport, OwnerStanding};

const FAILURE_LIFETIME: Span = Span::minutes(7 * 24 * 60);
/// Of each owner, so that one whose every task fails cannot fill the object that has everyone's keys.
const MAX_FAILURES: u64 = 10_000;

/// Format 1. An owner who is gone keeps a row, for its serial. `agents` is the sum of all owners' `loads`.
pub const SCHEMA: &str = "
    CREATE TABLE owners (
        owner TEXT PRIMARY KEY, serial INTEGER, last_seen INTEGER, loads TEXT,
        org TEXT, sub TEXT, issuer TEXT, is_erasing INTEGER, is_gone INTEGER
    ) WITHOUT ROWID;
    CREATE INDEX owners_listed ON owners (owner) WHERE NOT is_gone;
    CREATE INDEX owners_by_org ON owners (org, owner) WHERE NOT is_gone;
    CREATE TABLE agents (
        agent TEXT PRIMARY KEY, running INTEGER, waiting INTEGER, stalled INTEGER, asking INTEGER
    ) WITHOUT ROWID;
    CREATE TABLE usage (
        day TEXT, owner TEXT, agent TEXT, org TEXT, completed INTEGER, failed INTEGER, cancelled INTEGER,
        input_tokens INTEGER, output_tokens INTEGER, PRIMARY KEY (day, owner, agent)
    ) WITHOUT ROWID;
    CREATE INDEX usage_by_org ON usage (org, day, owner, agent);
    CREATE TABLE failures (
        at INTEGER, task_id TEXT, owner TEXT, org TEXT, agent TEXT, code TEXT, cause TEXT,
        PRIMARY KEY (at, task_id)
    ) WITHOUT ROWID;
    CREATE INDEX failures_by_agent ON failures (agent, at, task_id);
    CREATE INDEX failures_by_org ON failures (org, at, task_id);
    CREATE INDEX failures_by_owner ON failures (owner, at)";

pub const TO_FORMAT_2: &str = "ALTER TABLE usage ADD meters TEXT";

/// It sets no column that an index has, so it writes one row.
const SEE_OWNER: &str = "
    INSERT INTO owners (owner, serial, last_seen, loads) VALUES (?1, ?2, ?3, ?4)
    ON CONFLICT DO UPDATE SET serial = ?2, last_seen = max(last_seen, ?3), loads = ?4";

const NAME_OWNER: &str = "
    UPDATE owners SET (org, sub, issuer, is_erasing, is_gone) = (?2, ?3, ?4, ?5, ?6)
    WHERE owner = ?1 AND (org, sub, issuer, is_erasing, is_gone) IS NOT (?2, ?3, ?4, ?5, ?6)";

/// `?2` is 1 to add the loads, and -1 to take them off.
const ADD_LOADS: &str = "
    INSERT INTO agents
    SELECT value ->> 'agent', ?2 * (value ->> 'running'), ?2 * (value ->> 'waiting'),
        ?2 * (value ->> 'stalled'), ?2 * (value ->> 'asking')
    FROM json_each(?1) WHERE true
    ON CONFLICT DO UPDATE SET running = running + excluded.running, waiting = waiting + excluded.waiting,
        stalled = stalled + excluded.stalled, asking = asking + excluded.asking";

const INSERT_USAGE: &str = "
    INSERT INTO usage
    SELECT value ->> 'day', ?1, value ->> 'agent', ?2, value ->> 'completed', value ->> 'failed',
        value ->> 'cancelled', value ->> 'input_tokens', value ->> 'output_tokens', NULL
    FROM json_each(?3) WHERE true";

const METERED_LINES: &str = "
    SELECT value ->> 'day', value ->> 'agent', value ->> 'meters' FROM json_each(?)
    WHERE value ->> 'meters' IS NOT NULL";

const ADD_FAILURES: &str = "
    INSERT OR IGNORE INTO failures
    SELECT value ->> 'at', value ->> 'task_id', ?1, ?2, value ->> 'agent', value ->> 'code', value ->> 'cause'
    FROM json_each(?3)";

const DROP_SURPLUS_FAILURES: &str = "
    DELETE FROM failures WHERE owner = ?1
        AND at < (SELECT at FROM failures WHERE owner = ?1 ORDER BY at DESC LIMIT 1 OFFSET ?2 - 1)";

pub fn take(database: &Database, report: &OwnerReport, now: Instant) -> Result<()> {
    let standing = &report.standing;
    let owner = standing.owner.to_string();
    let mut earlier_loads = "[]".to_owned();
    let mut was_gone = false;
    let query = "SELECT serial, loads, is_gone FROM owners WHERE owner = ?";
    if let Some([serial, loads, is_gone]) = database.row(query, &[Text(&owner)])? {
        if report.serial <= serial.time()? {
            return Ok(());
        }
        earlier_loads = loads.text()?;
        was_gone = is_gone.is_true();
    }
    if standing.is_gone && !was_gone {
        let org = standing.org.as_ref();
        platform::log(object! { "event": "owner_erased", "owner": standing.owner, "org": org });
    }
    let loads = standing.loads.text();
    let seen = [
        Text(&owner),
        Time(report.serial),
        Time(standing.last_seen),
        Text(loads),
    ];
    database.run(SEE_OWNER, &seen)?;
    name_owner(database, standing)?;
    if loads != earlier_loads {
        database.run(ADD_LOADS, &[Text(&earlier_loads), Text("-1")])?;
        database.run(ADD_LOADS, &[Text(loads), Text("1")])?;
    }

    let org = Value::text_or_null(standing.org.as_deref());
    let usage = [Text(&owner), org, Text(report.usage.text())];
    database.run(&format!("{INSERT_USAGE} {ADD_USAGE}"), &usage)?;
    add_meters(database, &owner, report)?;
    let had_failures = oldest_failure(database)?.is_some();
    database.run(
        ADD_FAILURES,
        &[Text(&owner), org, Text(report.failures.text())],
    )?;
    if report.failures.text() != "[]" {
        database.run(DROP_SURPLUS_FAILURES, &[Text(&owner), Number(MAX_FAILURES)])?;
    }
    let erased = [Text(&owner), Time(standing.erased_at)];
    database.run("DELETE FROM failures WHERE owner = ? AND at <= ?", &erased)?;
    // The second is for an alarm that was lost.
    let is_overdue = |at| at + 2 * HOUR < oldest_shown(now);
    if !had_failures || oldest_failure(database)?.is_some_and(is_overdue) {
        drop_old_failures(database, now)?;
    }
    Ok(())
}

/// The report's lines have their rows.
fn add_meters(database: &Database, owner: &str, report: &OwnerReport) -> Result<()> {
    for [day, agent, counts] in database.rows(METERED_LINES, &[Text(report.usage.text())])? {
        let key = [Text(&day.text()?), Text(owner), Text(&agent.text()?)];
        let counts = meters::load(counts.optional_text()?)?;
        meters::add_to_usage(
            database,
            "day = ? AND owner = ? AND agent = ?",
            &key,
            counts,
        )?;
    }
    Ok(())
}

fn name_owner(database: &Database, standing: &OwnerStanding) -> Result<()> {
    let values = [
        Text(&standing.owner.to_string()),
        Value::text_or_null(standing.org.as_deref()),
        Value::text_or_null(standing.sub.as_deref()),
        Value::text_or_null(standing.issuer.as_deref()),
        Number(standing.is_erasing.into()),
        Number(standing.is_gone.into()),
    ];
    database.run(NAME_OWNER, &values)
}

/// The time of the oldest failure that is still listed.
pub fn oldest_shown(now: Instant) -> Instant {
    now.earlier_by(FAILURE_LIFETIME)
}

/// Sets the alarm to do so again, an hour's worth at a time.
pub fn drop_old_failures(database: &Database, now: Instant) -> Result<()> {
    database.run(
        "DELETE FROM failures WHERE at < ?",
        &[Time(oldest_shown(now))],
    )?;
    match oldest_failure(database)? {
        Some(at) => database.set_alarm(Some(at + FAILURE_LIFETIME + HOUR)),
        None => Ok(()),
    }
}

fn oldest_failure(database: &Database) -> Result<Option<Instant>> {
    match database.row("SELECT at FROM failures ORDER BY at LIMIT 1", &[])? {
        Some([at]) => at.time().map(Some),
        None => Ok(None),
    }
}
