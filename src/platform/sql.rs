//! An object's SQLite database and its alarm.

use super::js;
use crate::error::{Error, Kind, Result};
use crate::model::Instant;
use wasm_bindgen::{JsCast, JsValue};
use worker::js_sys::{Array, Uint8Array};

/// A bound parameter. Numbers bind as doubles, which is exact for times, offsets and counts.
pub enum Value<'a> {
    Number(u64),
    Text(&'a str),
    Blob(&'a [u8]),
}

/// One column of a row that was read.
pub struct Column(JsValue);

impl Column {
    pub fn number(&self) -> u64 {
        self.0.as_f64().unwrap_or(0.0) as u64
    }

    pub fn text(&self) -> String {
        self.0.as_string().unwrap_or_default()
    }

    pub fn blob(&self) -> Vec<u8> {
        Uint8Array::new(&self.0).to_vec()
    }
}

pub struct Database {
    storage: js::Storage,
    sql: js::Sql,
}

impl Database {
    pub fn of(state: &JsValue) -> Self {
        let storage: js::Storage = js::member(state, "storage").unchecked_into();
        Self {
            sql: storage.sql(),
            storage,
        }
    }

    fn cursor(&self, query: &'static str, values: &[Value<'_>]) -> Result<js::Cursor> {
        let bound = values.iter().map(|value| match *value {
            Value::Number(number) => JsValue::from(number as f64),
            Value::Text(text) => text.into(),
            Value::Blob(bytes) => Uint8Array::from(bytes).into(),
        });
        stored(js::constant(query, |query| {
            self.sql.exec(query, &bound.collect())
        }))
    }

    pub fn run(&self, query: &'static str, values: &[Value<'_>]) -> Result<()> {
        self.cursor(query, values).map(drop)
    }

    pub fn rows<const N: usize>(
        &self,
        query: &'static str,
        values: &[Value<'_>],
    ) -> Result<Vec<[Column; N]>> {
        let rows = stored(
            self.cursor(query, values)?
                .raw()
                .and_then(|rows| js::collect(&rows)),
        )?;
        Ok(rows
            .iter()
            .map(|row| {
                std::array::from_fn(|column| {
                    Column(row.unchecked_ref::<Array>().get(column as u32))
                })
            })
            .collect())
    }

    /// Asks without writing, so that an object which holds nothing stays unbilled.
    pub fn has_table(&self, name: &str) -> Result<bool> {
        Ok(!self
            .rows::<1>(
                "SELECT 1 FROM sqlite_master WHERE name = ?",
                &[Value::Text(name)],
            )?
            .is_empty())
    }

    /// An error undoes all of `work`, its alarm too. A plain early return would not.
    pub fn transaction(&self, mut work: impl FnMut() -> Result<()>) -> Result<()> {
        stored(
            self.storage
                .transaction(&mut || work().map_err(|error: Error| error.to_string().into())),
        )
    }

    /// This and `delete_all` take effect at once. If the write then fails, the runtime resets the object
    /// before anyone hears of it, so their promises tell nothing more.
    pub fn set_alarm(&self, at: Option<Instant>) -> Result<()> {
        stored(at.map_or_else(
            || self.storage.delete_alarm(),
            |at| self.storage.set_alarm(at.as_millis() as f64),
        ))
        .map(drop)
    }

    pub fn delete_all(&self) -> Result<()> {
        stored(self.storage.delete_all()).map(drop)
    }
}

fn stored<T>(result: js::Thrown<T>) -> Result<T> {
    result.map_err(|thrown| Kind::Storage.because(js::describe(&thrown)))
}
