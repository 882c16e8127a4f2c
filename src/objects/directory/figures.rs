//! Takes the indexes' reports. `index/ledger.rs` has the argument for their exactness.

use super::agents;
use crate::error::Result;
use crate::json::{Json, object};
use crate::model::time::HOUR;
use crate::model::{Instant, Owner, Span};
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

/// An owner exists from their first key.
pub const TO_FORMAT_2: &str = "
    ALTER TABLE usage ADD meters TEXT;
    CREATE INDEX usage_by_owner ON usage (owner, day, agent);
    ALTER TABLE owners ADD terms TEXT;
    ALTER TABLE owners ADD is_closed INTEGER DEFAULT 0;
    UPDATE owners SET is_closed = 1 WHERE is_gone;
    INSERT INTO owners (owner, serial, last_seen, loads, org, is_erasing, is_gone)
    SELECT DISTINCT owner, 0, 0, '[]', org, 0, 0 FROM keys WHERE true
    ON CONFLICT DO UPDATE SET is_gone = 0 WHERE is_gone;
    ALTER TABLE failures ADD retried_as TEXT";

/// It sets no column that an index has, so it writes one row.
const SEE_OWNER: &str = "
    INSERT INTO owners (owner, serial, last_seen, loads, terms, is_closed) VALUES (?1, ?2, ?3, ?4, ?5, ?6)
    ON CONFLICT DO UPDATE SET serial = ?2, last_seen = max(last_seen, ?3), loads = ?4, terms = ?5, is_closed = ?6";

/// An index may not know its org yet, nor of a key that was made after an erasure.
const NAME_OWNER: &str = "
    WITH new (org, is_gone) AS (
        SELECT coalesce(?2, org), ?6 AND NOT EXISTS (SELECT 1 FROM keys WHERE owner = ?1) FROM owners WHERE owner = ?1
    )
    UPDATE owners SET (org, sub, issuer, is_erasing, is_gone) = (new.org, ?3, ?4, ?5, new.is_gone) FROM new
    WHERE owner = ?1
        AND (owners.org, sub, issuer, is_erasing, owners.is_gone) IS NOT (new.org, ?3, ?4, ?5, new.is_gone)";

const INSERT_USAGE: &str = "
    INSERT INTO usage
    SELECT value ->> 'day', ?1, value ->> 'agent', ?2, value ->> 'completed', value ->> 'failed',
        value ->> 'cancelled', value ->> 'input_tokens', value ->> 'output_tokens', NULL
    FROM json_each(?3) WHERE true";

const METERED_LINES: &str = "
    SELECT value ->> 'day', value ->> 'agent', value ->> 'meters' FROM json_each(?)
    WHERE value ->> 'meters' IS NOT NULL";

const ADD_FAILURES: &str = "
    INSERT OR IGNORE INTO failures (at, task_id, owner, org, agent, code, cause)
    SELECT value ->> 'at', value ->> 'task_id', ?1, ?2, value ->> 'agent', value ->> 'code', value ->> 'cause'
    FROM json_each(?3) WHERE value ->> 'retried_as' IS NULL";

const NOTE_RETRIES: &str = "
    UPDATE failures SET retried_as = value ->> 'retried_as', retry_refused = NULL FROM json_each(?)
    WHERE value ->> 'retried_as' IS NOT NULL AND at = value ->> 'at' AND task_id = value ->> 'task_id'";

const DROP_SURPLUS_FAILURES: &str = "
    DELETE FROM failures WHERE owner = ?1 AND retry_due IS NULL
        AND at < (SELECT at FROM failures WHERE owner = ?1 ORDER BY at DESC LIMIT 1 OFFSET ?2 - 1)";

pub fn take(database: &Database, report: &OwnerReport) -> Result<()> {
    let standing = &report.standing;
    let owner = standing.owner.to_string();
    let mut earlier_loads = "[]".to_owned();
    let mut was_closed = false;
    let query = "SELECT serial, loads, is_closed FROM owners WHERE owner = ?";
    if let Some([serial, loads, is_closed]) = database.row(query, &[Text(&owner)])? {
        if report.serial <= serial.time()? {
            return Ok(());
        }
        earlier_loads = loads.text()?;
        was_closed = is_closed.is_true();
    }
    if standing.is_closed && !was_closed {
        let org = standing.org.as_ref();
        platform::log(object! { "event": "owner_erased", "owner": standing.owner, "org": org });
    }
    let loads = standing.loads.text();
    let seen = [
        Text(&owner),
        Time(report.serial),
        Time(standing.last_seen),
        Text(loads),
        Value::text_or_null(standing.terms.as_ref().map(Json::text)),
        Number(standing.is_closed.into()),
    ];
    database.run(SEE_OWNER, &seen)?;
    name_owner(database, standing)?;
    agents::take(database, report, &earlier_loads)?;

    let org = Value::text_or_null(standing.org.as_deref());
    let usage = [Text(&owner), org, Text(report.usage.text())];
    database.run(&format!("{INSERT_USAGE} {ADD_USAGE}"), &usage)?;
    add_meters(database, &owner, report)?;
    database.run(
        ADD_FAILURES,
        &[Text(&owner), org, Text(report.failures.text())],
    )?;
    if report.failures.text() != "[]" {
        database.run(NOTE_RETRIES, &[Text(report.failures.text())])?;
        database.run(DROP_SURPLUS_FAILURES, &[Text(&owner), Number(MAX_FAILURES)])?;
    }
    let erased = [Text(&owner), Time(standing.erased_at)];
    database.run("DELETE FROM failures WHERE owner = ? AND at <= ?", &erased)
}

pub fn has_allowance(database: &Database, owner: Owner) -> Result<bool> {
    let query = "SELECT 1 FROM owners WHERE owner = ? AND terms -> 'monthly' IS NOT NULL";
    Ok(database
        .row::<1>(query, &[Text(&owner.to_string())])?
        .is_some())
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

pub fn drop_old_failures(database: &Database, now: Instant) -> Result<()> {
    database.run(
        "DELETE FROM failures WHERE at < ?",
        &[Time(oldest_shown(now))],
    )
}

/// They are dropped an hour's worth at a time.
pub fn next_drop(database: &Database) -> Result<Option<Instant>> {
    match database.row("SELECT at FROM failures ORDER BY at LIMIT 1", &[])? {
        Some([at]) => Ok(Some(at.time()? + FAILURE_LIFETIME + HOUR)),
        None => Ok(None),
    }
}
