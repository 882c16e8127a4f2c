//! Cancels an owner's open tasks for one agent. What is left to do is stored, so a restart carries on with it.
//!
//! Those that wait go first, or the slot of each that is stopped would go to one of them. An order is kept, for the
//! tasks that are older than it and report only later.

use super::Index;
use crate::error::{Kind, Result};
use crate::model::{CallerKey, Instant, Nonce, Owner, RetryKey, Span, State, TaskAddress, TaskId};
use crate::platform;
use crate::platform::Value::{Number, Text, Time};
use crate::protocol::{Action, Read, Row, TaskCall};
use futures_util::future::join_all;

/// By then, every task that waits has reported.
const LAST_REPORTS: Span = Span::millis(1200);
/// After a round in which some task could not be reached, or a crash.
const PAUSE: Span = Span::seconds(5);
const BATCH: u64 = 25;

/// An empty `caller` is everyone.
pub const SCHEMA: &str = "
    CREATE TABLE cancel_orders (
        agent TEXT, caller TEXT, until INTEGER, PRIMARY KEY (agent, caller)
    ) WITHOUT ROWID;
    CREATE TABLE cancels (due INTEGER, nonce TEXT, id TEXT, owner TEXT, PRIMARY KEY (due, nonce)) WITHOUT ROWID";

const ORDER: &str = "
    INSERT INTO cancel_orders VALUES (?1, ?2, ?4) ON CONFLICT DO UPDATE SET until = max(until, ?4)";

const LISTED: &str = "
    INSERT OR IGNORE INTO cancels
    SELECT iif(state = 'submitted', 0, ?5), nonce, id, ?3 FROM tasks INDEXED BY by_state
    WHERE agent = ?1 AND state IN ('submitted', 'working', 'input-required', 'auth-required')
        AND ?2 IN ('', caller) AND created_at <= ?4";

const COVERING: &str =
    "SELECT until FROM cancel_orders WHERE agent = ?1 AND caller IN ('', ?2) AND until > ?3";

impl Index {
    pub(super) fn order_cancels(
        &self,
        owner: Owner,
        agent: &str,
        caller: Option<CallerKey>,
        until: Instant,
    ) -> Result<()> {
        let caller = caller.map_or(String::new(), |caller| caller.to_string());
        let owner = owner.to_string();
        let order = [Text(agent), Text(&caller), Text(&owner), Time(until)];
        self.database.run(ORDER, &order)?;
        self.database.run(
            LISTED,
            &[&order[..], &[Time(until + LAST_REPORTS)]].concat(),
        )?;
        self.alarm.ring_by(platform::now())
    }

    pub(super) fn cancel_if_ordered(&self, row: &Row) -> Result<()> {
        let values = [
            Text(&row.agent),
            Text(&row.caller.to_string()),
            Time(row.created_at),
        ];
        let Some([until]) = self.database.row(COVERING, &values)? else {
            return Ok(());
        };
        let due = match row.state {
            State::Submitted => Instant::EPOCH,
            _ => until.time()? + LAST_REPORTS,
        };
        let [nonce, id, owner] =
            [row.nonce.0, row.id.0, row.sender.owner.0].map(|id| id.to_string());
        let values = [Time(due), Text(&nonce), Text(&id), Text(&owner)];
        self.database
            .run("INSERT OR IGNORE INTO cancels VALUES (?, ?, ?, ?)", &values)?;
        self.alarm.ring_by(platform::now())
    }

    /// It sets the next alarm before it calls anyone, so a handler that is cut off loses nothing.
    pub(super) async fn cancel_some(&self) -> Result<()> {
        let query =
            "SELECT due, nonce, id, owner FROM cancels WHERE due <= ? ORDER BY due, nonce LIMIT ?";
        let batch = self
            .database
            .rows(query, &[Time(platform::now()), Number(BATCH)])?;
        if !batch.is_empty() {
            self.alarm.ring_by(platform::now() + PAUSE)?;
        }
        let cancels = batch.into_iter().map(async |[due, nonce, id, owner]| {
            let task = TaskAddress {
                owner: Owner(owner.digest()?),
                id: TaskId(id.digest()?),
            };
            self.cancel(task, Nonce(nonce.digest()?), due.time()?).await
        });
        join_all(cancels)
            .await
            .into_iter()
            .collect::<Result<()>>()?;
        match self
            .database
            .row("SELECT due FROM cancels ORDER BY due LIMIT 1", &[])?
        {
            Some([due]) => self.alarm.ring_by(due.time()?),
            None => Ok(()),
        }
    }

    async fn cancel(&self, task: TaskAddress, nonce: Nonce, due: Instant) -> Result<()> {
        let call = TaskCall::Act {
            nonce,
            action: Action::Cancel {
                key: RetryKey(nonce.0.derive("cancel", 0)),
            },
            then: Read::default(),
        };
        let row = [Time(due), Text(&nonce.to_string())];
        match self.call_in_time(task, &call).await {
            Err(error) if !matches!(error.kind, Kind::TaskNotFound | Kind::NotCancelable) => {
                self.log_undelivered(Some(task.owner), Some(task.id), "task", &error);
                let put_off =
                    "UPDATE OR REPLACE cancels SET due = ?3 WHERE due = ?1 AND nonce = ?2";
                self.database.run(
                    put_off,
                    &[&row[..], &[Time(platform::now() + PAUSE)]].concat(),
                )
            }
            _ => self
                .database
                .run("DELETE FROM cancels WHERE due = ? AND nonce = ?", &row),
        }
    }
}
