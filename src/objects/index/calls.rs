//! Answers the calls about an owner's tasks. Each change to the list, the ledger, the erasure and
//! the alarm is one transaction.

use super::pages::Page;
use super::upkeep::REPORT_INTERVAL;
use super::{Index, logs};
use crate::error::Result;
use crate::model::{Caller, Instant, Nonce, Span, TaskId};
use crate::platform;
use crate::protocol::{Found, IndexCall, Parting, Row};

const LAST_PARTINGS: Span = Span::millis(200);

impl Index {
    pub(super) async fn answer(&self, call: IndexCall) -> Result<Found> {
        if !self.table.exists()? {
            if matches!(
                call,
                IndexCall::List { .. }
                    | IndexCall::Remove { parting: None, .. }
                    | IndexCall::Glance
            ) {
                return Ok(Found::default());
            }
            self.table.create()?;
        }
        let mut found = Found::default();
        match call {
            IndexCall::Put(row) => {
                self.change(&|| self.put(&row))?;
                let terms = self.terms()?;
                found.webhook = terms.webhook.map(|webhook| (webhook, terms.webhook_since));
            }
            IndexCall::Admit { task, nonce } => {
                found.at = Box::pin(self.admit_task(task, nonce)).await?
            }
            IndexCall::Glance => {
                found.has_allowance = !self.terms()?.monthly.is_empty();
                found.is_known = self.ledger().is_known()?;
            }
            IndexCall::Account { owner, change } => {
                if let Some(change) = change {
                    self.change_terms(owner, &change)?;
                }
                found.account = Some(Box::new(Box::pin(self.account(owner)).await?));
            }
            IndexCall::CancelAll {
                owner,
                agent,
                caller,
                until,
            } => {
                self.database
                    .transaction(|| self.order_cancels(owner, &agent, caller, until))?;
            }
            IndexCall::Remove { id, nonce, parting } => self.change(&|| match &parting {
                Some(parting) => self.part(parting),
                None => self.remove(id, nonce, false),
            })?,
            IndexCall::Join {
                row,
                limit,
                goes_last,
            } => {
                self.change(&|| self.put(&row))?;
                let tasks = self.table.join(&row, limit, goes_last)?;
                return Ok(Found {
                    logs: logs::of(&tasks),
                    tasks,
                    ..Found::default()
                });
            }
            IndexCall::Remember(all) => {
                for ((id, nonce), lines) in all {
                    // It may have been deleted since it was read.
                    if self.table.has(id, nonce)? {
                        logs::remember(nonce, lines);
                    }
                }
            }
            IndexCall::List {
                filter,
                after,
                limit,
                asker,
            } => {
                self.introduce(&asker)?;
                let page = Page {
                    database: &self.database,
                    filter: &filter,
                    after,
                    limit: limit as usize,
                    hidden: asker.namesake(),
                };
                return page.read();
            }
            IndexCall::Erase {
                owner,
                keys_revoked_at,
            } => self.change(&|| {
                if self
                    .erasure()
                    .start(owner, keys_revoked_at, platform::now())?
                {
                    self.change_files(|files| files.end_all())?;
                }
                self.hurry()
            })?,
            IndexCall::Files(call) => return self.answer_about_files(call),
        }
        Ok(found)
    }

    /// Commits a change, of which the directory will hear in the next report.
    pub(super) fn change(&self, work: &dyn Fn() -> Result<()>) -> Result<()> {
        self.database.transaction(|| {
            work()?;
            if self.has_directory {
                self.alarm.ring_by(platform::now() + REPORT_INTERVAL)?;
            }
            Ok(())
        })
    }

    fn put(&self, row: &Row) -> Result<()> {
        if self.record(row)? {
            self.doom(row)?;
        }
        if !row.state.has_ended() {
            self.cancel_if_ordered(row)?;
        }
        Ok(())
    }

    /// Returns whether an erasure covers the task.
    fn record(&self, row: &Row) -> Result<bool> {
        let ledger = self.ledger();
        let is_doomed = self.erasure().covers(row)?;
        if is_doomed {
            self.erasure().name_org(row)?;
        } else {
            ledger.name_owner(&row.sender)?;
        }
        let is_listed = self.has_directory && !is_doomed;
        let past = ledger.past_of(row)?;
        if !past.has_ending {
            if is_listed {
                ledger.note_trouble(row)?;
            }
            if past.has_other_life {
                self.table.remove_earlier_life(row)?;
            }
            self.table.put(row)?;
            if row.state.has_ended() {
                if past.is_late {
                    ledger.on_late_ending(row)?;
                }
                if is_listed {
                    ledger.note_failure(row)?;
                }
            }
        }
        if is_listed {
            ledger.note_retry(row)?;
        }
        Ok(is_doomed)
    }

    fn doom(&self, row: &Row) -> Result<()> {
        self.erasure().doom(row)?;
        self.alarm.ring_by(platform::now())
    }

    fn part(&self, parting: &Parting) -> Result<()> {
        let row = &parting.row;
        if !parting.is_counted {
            self.record(row)?;
        }
        self.remove(row.id, row.nonce, parting.is_settled)?;
        if !parting.lingers {
            if self.erasure().covers(row)? {
                // It may be the last that an erasure waits for.
                self.next_report_at.set(Instant::EPOCH);
                self.alarm.ring_by(platform::now() + LAST_PARTINGS)?;
            }
            return self.erasure().on_erased(row.nonce);
        }
        self.erasure().on_lingering(row)?;
        if self.erasure().covers(row)? {
            self.doom(row)?;
        }
        Ok(())
    }

    pub(super) fn remove(&self, id: TaskId, nonce: Nonce, is_settled: bool) -> Result<()> {
        self.ledger()
            .before_removal(id, nonce, is_settled, platform::now())?;
        logs::forget(nonce);
        self.change_files(|files| files.on_removal(nonce))?;
        self.table.remove(id, nonce)
    }

    /// An owner from before the directory appears there once they ask for their list.
    fn introduce(&self, asker: &Caller) -> Result<()> {
        let ledger = self.ledger();
        if !self.has_directory || asker.is_stand_in() || ledger.has_ever_reported()? {
            return Ok(());
        }
        self.change(&|| {
            if ledger.owner()?.is_none() {
                ledger.name_owner(asker)?;
            }
            Ok(())
        })
    }
}
