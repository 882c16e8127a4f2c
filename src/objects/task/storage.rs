//! A task's one table. The head is row -1, and each page of the log is the row of its offset.

use super::host::Workerd;
use crate::driver::{HeadRow, Storage, Write};
use crate::error::{Error, Result};
use crate::model::Instant;
use crate::platform::Value::{Blob, Number, Text};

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

    fn page(&self, offset: u64) -> Result<(u64, Vec<u8>)> {
        let query =
            "SELECT start, log FROM task WHERE start BETWEEN 0 AND ? ORDER BY start DESC LIMIT 1";
        let Some([start, page]) = self.database.row(query, &[Number(offset)])? else {
            return Err(Error::internal("a page of the log is missing"));
        };
        Ok((start.number()?, page.blob()?))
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
            if write.erase_pages {
                database.run("DELETE FROM task WHERE start >= 0", &[])?;
            }
            for (start, page) in &write.pages {
                database.run(
                    "INSERT INTO task (start, log) VALUES (?, ?)",
                    &[Number(*start), Blob(page)],
                )?;
            }
            database.run(
                "REPLACE INTO task VALUES (-1, ?, ?)",
                &[Text(&write.head_row.record), Blob(&write.head_row.tail)],
            )?;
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
