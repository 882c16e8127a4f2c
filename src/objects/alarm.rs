//! One alarm for several jobs. It is only ever moved earlier. When it rings every job runs, and
//! asks again for the time that it needs.

use crate::error::Result;
use crate::model::{Instant, Span};
use crate::platform::{self, Database};
use std::cell::Cell;

/// An alarm that is this late is taken to be lost.
const OVERDUE: Span = Span::seconds(2);

pub struct SharedAlarm {
    database: Database,
    /// `None` until it has been read. [`Instant::NEVER`] if no alarm is set.
    set_for: Cell<Option<Instant>>,
}

impl SharedAlarm {
    pub fn new(database: Database) -> Self {
        Self {
            database,
            set_for: Cell::new(None),
        }
    }

    /// Each request begins with this, since an earlier instance may have set the alarm.
    pub async fn load(&self) -> Result<()> {
        if self.set_for.get().is_none() {
            let stored = self.database.alarm().await?;
            self.set_for.set(Some(stored.unwrap_or(Instant::NEVER)));
        }
        Ok(())
    }

    pub fn on_ring(&self) {
        self.set_for.set(Some(Instant::NEVER));
    }

    pub fn ring_by(&self, due: Instant) -> Result<()> {
        let now = platform::now();
        let set_for = self.set_for.get().unwrap_or(Instant::NEVER);
        if set_for <= due && now <= set_for + OVERDUE {
            return Ok(());
        }
        // An alarm for now or earlier can be lost.
        let at = due.min(set_for).max(now + Span::millis(1));
        self.database.set_alarm(Some(at))?;
        self.set_for.set(Some(at));
        Ok(())
    }
}
