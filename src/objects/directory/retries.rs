//! Runs failures again in bulk. Each is marked first, and stays so until its retry is stored, so a restart carries
//! on. A retry's key comes from the old task alone, so one that is made again is the same task.
//!
//! An order is kept for a while, for the failures that are older than it and are reported only later.

use super::port::Errand;
use super::{Directory, figures};
use crate::config::Settings;
use crate::error::{Kind, Result};
use crate::json::{self, object};
use crate::model::time::HOUR;
use crate::model::{Instant, Owner, Span, TaskId};
use crate::platform::Value::{self, Number, Text, Time};
use crate::platform::{self, Database};
use crate::protocol::RetryOrder;
use crate::service::{Show, Tasks};
use futures_util::future::join_all;
use std::rc::Rc;

/// After a retry that may yet succeed, or a crash.
const PAUSE: Span = Span::seconds(5);
const CALL_TIMEOUT: Span = Span::seconds(30);
/// Keys are checked in this object too, so it takes on little at a time.
const BATCH: u64 = 8;

/// `retry_trace` is that of the operator's request. `retry_refused` is the code of a retry that was refused.
pub const TO_FORMAT_2: &str = "
    ALTER TABLE failures ADD retry_due INTEGER;
    ALTER TABLE failures ADD retry_trace TEXT;
    ALTER TABLE failures ADD retry_refused TEXT;
    CREATE INDEX failures_to_retry ON failures (retry_due) WHERE retry_due IS NOT NULL;
    CREATE TABLE retry_orders (agent TEXT, org TEXT, owner TEXT, code TEXT, since INTEGER, until INTEGER, trace TEXT);
    CREATE TRIGGER failure_added AFTER INSERT ON failures BEGIN
        UPDATE failures SET retry_due = 0, retry_trace = orders.trace FROM retry_orders AS orders
        WHERE (at, task_id) = (new.at, new.task_id) AND orders.agent = new.agent AND at BETWEEN since AND until
            AND new.org IS coalesce(orders.org, new.org) AND new.owner = coalesce(orders.owner, new.owner)
            AND new.code = coalesce(orders.code, new.code);
    END";

const MARK: &str = "
    UPDATE failures INDEXED BY failures_by_agent SET retry_due = 0, retry_trace = ?7, retry_refused = NULL
    WHERE agent = ?1 AND org IS coalesce(?2, org) AND owner = coalesce(?3, owner) AND code = coalesce(?4, code)
        AND at BETWEEN ?5 AND ?6 AND retried_as IS NULL";

const DUE: &str = "
    SELECT at, task_id, owner, retry_trace FROM failures INDEXED BY failures_to_retry
    WHERE retry_due <= ? ORDER BY retry_due, at LIMIT ?";

const SETTLE: &str = "
    UPDATE failures SET retried_as = coalesce(?3, retried_as), retry_refused = ?4, retry_due = ?5,
        retry_trace = iif(?5 IS NULL, NULL, retry_trace)
    WHERE at = ?1 AND task_id = ?2";

/// Gives how many it has marked.
pub fn order(database: &Database, order: &RetryOrder, now: Instant) -> Result<u64> {
    let owner = order.owner.map(|owner| owner.to_string());
    let values = [
        Text(&order.agent),
        Value::text_or_null(order.org.as_deref()),
        Value::text_or_null(owner.as_deref()),
        Value::text_or_null(order.code.as_deref()),
        Time(order.from.max(figures::oldest_shown(now))),
        Time(order.until),
        Text(&json::save(&order.trace)?.into_string()),
    ];
    database.run(
        "DELETE FROM retry_orders WHERE until < ?",
        &[Time(now.earlier_by(HOUR))],
    )?;
    database.run(
        "INSERT INTO retry_orders VALUES (?, ?, ?, ?, ?, ?, ?)",
        &values,
    )?;
    database.run(MARK, &values)?;
    let [marked] = database.one("SELECT changes()", &[])?;
    marked.number()
}

pub fn next_due(database: &Database) -> Result<Option<Instant>> {
    let query =
        "SELECT retry_due FROM failures WHERE retry_due IS NOT NULL ORDER BY retry_due LIMIT 1";
    let row = database.row(query, &[])?;
    row.map(|[due]| due.time()).transpose()
}

impl Directory {
    /// It sets the next alarm before it calls anyone, so a handler that is cut off loses nothing.
    pub(super) async fn retry_some(self: &Rc<Self>) -> Result<()> {
        let batch = self
            .database
            .rows(DUE, &[Time(platform::now()), Number(BATCH)])?;
        if !batch.is_empty() {
            self.alarm.ring_by(platform::now() + PAUSE)?;
        }
        let retries = batch.into_iter().map(async |[at, id, owner, trace]| {
            let (id, owner) = (TaskId(id.digest()?), Owner(owner.digest()?));
            let trace = trace.text()?;
            let outcome =
                platform::within(CALL_TIMEOUT, Box::pin(self.retry(owner, id, &trace))).await;
            let outcome =
                outcome.unwrap_or_else(|| Err(Kind::Unavailable.because("no reply in time")));
            self.settle(at.time()?, owner, id, outcome)
        });
        join_all(retries).await.into_iter().collect()
    }

    async fn retry(self: &Rc<Self>, owner: Owner, id: TaskId, trace: &str) -> Result<TaskId> {
        let settings = Settings::of(&self.env)?;
        let tasks = Tasks {
            port: Errand::new(self.clone(), owner),
            agents: settings.agents.clone(),
            principal: Rc::new(settings.authority.stand_in(owner)),
            agent: None,
            arrived: platform::now(),
        };
        let sent = tasks
            .retry(
                &id.into(),
                false,
                json::load(trace.as_bytes())?,
                Show::Never,
            )
            .await?;
        Ok(sent.summary.id)
    }

    fn settle(&self, at: Instant, owner: Owner, id: TaskId, outcome: Result<TaskId>) -> Result<()> {
        let retry = outcome.as_ref().ok().map(TaskId::to_string);
        let (mut refused, mut due) = (Value::Null, Value::Null);
        if let Err(error) = &outcome {
            let is_passing = error.kind.status() >= 500 || error.kind == Kind::QueueFull;
            let event = if is_passing {
                "retry_put_off"
            } else {
                "retry_refused"
            };
            platform::log(
                object! { "event": event, "task_id": id, "owner": owner, "cause": error.to_string() },
            );
            if is_passing {
                due = Time(platform::now() + PAUSE);
            } else {
                refused = Text(error.kind.code());
            }
        }
        let values = [
            Time(at),
            Text(&id.to_string()),
            Value::text_or_null(retry.as_deref()),
            refused,
            due,
        ];
        self.database.run(SETTLE, &values)
    }
}
