//! A task's one table. Each page of the log is the row of its offset. The head is row -1, and the keys
//! of pruned callbacks are row -2. The journal runs downward from row -3, again by offset.

use super::host::Workerd;
use crate::driver::{HeadRow, Storage, Write};
use crate::error::Result;
use crate::model::Instant;
use crate::platform::Value::{self, Blob, Number, Text};

impl Storage for Workerd {
    fn head_row(&self) -> Result<Option<HeadRow>> {
        if !self.database.has_table("task")? {
            return Ok(None);
        }
        let Some([record, tail]) = self
            .database
            .row("SELECT record, log FROM task WHERE start = -1", &[])?
        else {
            return Ok(None);
        };
        Ok(Some(HeadRow {
            record: record.text()?,
            tail: tail.blob()?,
        }))
    }

    fn page(&self, offset: u64, limit: usize) -> Result<Option<(u64, Vec<u8>)>> {
        let query = "
            SELECT start, substr(log, max(?1 - start, 0) + 1, ?2) FROM task
            WHERE start >= (SELECT max(start) FROM task WHERE start BETWEEN 0 AND ?1) AND start + length(log) > ?1
            ORDER BY start LIMIT 1";
        let Some([start, bytes]) = self
            .database
            .row(query, &[Number(offset), Number(limit as u64)])?
        else {
            return Ok(None);
        };
        Ok(Some((start.number()?, bytes.blob()?)))
    }

    fn last_steps_record(&self) -> Result<Option<String>> {
        let query = "SELECT record FROM task WHERE start < -2 ORDER BY start LIMIT 1";
        match self.database.row(query, &[])? {
            Some([record]) => record.optional_text(),
            None => Ok(None),
        }
    }

    fn steps(&self, start: u64) -> Result<Option<Vec<u8>>> {
        let query = "SELECT log FROM task WHERE start = -3 - ?";
        let row = self.database.row(query, &[Number(start)])?;
        row.map(|[lines]| lines.blob()).transpose()
    }

    fn spent_keys(&self) -> Result<Vec<u8>> {
        match self
            .database
            .row("SELECT log FROM task WHERE start = -2", &[])?
        {
            Some([keys]) => keys.blob(),
            None => Ok(Vec::new()),
        }
    }

    fn touch(&self) -> Result<()> {
        self.database.has_table("task").map(drop)
    }

    fn write(&self, write: &Write<'_>) -> Result<()> {
        let database = &self.database;
        database.transaction(|| {
            if write.first {
                database.run(
                    "CREATE TABLE task (start INTEGER PRIMARY KEY, record TEXT, log BLOB)",
                    &[],
                )?;
            }
            if !write.erased.is_empty() {
                let range = [Number(write.erased.start), Number(write.erased.end)];
                database.run("DELETE FROM task WHERE start >= ? AND start < ?", &range)?;
            }
            match write.spent_keys {
                Some([]) => database.run("DELETE FROM task WHERE start = -2", &[])?,
                Some(keys) => database.run(
                    "REPLACE INTO task (start, log) VALUES (-2, ?)",
                    &[Blob(keys)],
                )?,
                None => {}
            }
            for (start, page) in write.pages() {
                database.run(
                    "INSERT INTO task (start, log) VALUES (?, ?)",
                    &[Number(start), Blob(&page)],
                )?;
            }
            if write.erases_steps {
                database.run("DELETE FROM task WHERE start < -2", &[])?;
            }
            for row in write.steps {
                let values = [
                    Number(row.start),
                    Value::text_or_null(row.record),
                    Blob(row.lines),
                ];
                database.run("INSERT INTO task VALUES (-3 - ?, ?, ?)", &values)?;
            }
            if let Some(row) = write.head_row {
                let values = [Text(&row.record), Blob(&row.tail)];
                database.run("REPLACE INTO task VALUES (-1, ?, ?)", &values)?;
            }
            if write.alarm.is_some() {
                database.set_alarm(write.alarm)?;
            }
            Ok(())
        })
    }

    fn set_alarm(&self, at: Option<Instant>) -> Result<()> {
        self.database.set_alarm(at)
    }

    fn wipe(&self) -> Result<()> {
        self.database.delete_all()
    }
}
