//! An object's SQLite database and its alarm.

use super::js;
use crate::error::{Error, Kind, Result};
use crate::json::{self, Json};
use crate::model::{Digest, Instant};
use wasm_bindgen::{JsCast, JsValue};
use worker::js_sys::{Date, Uint8Array};
use worker::{SqlCursor, SqlStorage, SqlStorageValue, State, Storage};

/// A bound parameter. It borrows, where `SqlStorageValue` would copy each page of a log. Numbers bind
/// as doubles, which is exact for times, offsets and counts.
#[derive(Clone, Copy)]
pub enum Value<'a> {
    Null,
    Number(u64),
    Time(Instant),
    Text(&'a str),
    Blob(&'a [u8]),
}

impl<'a> Value<'a> {
    pub fn text_or_null(text: Option<&'a str>) -> Self {
        text.map_or(Self::Null, Self::Text)
    }
}

impl From<Value<'_>> for JsValue {
    fn from(value: Value<'_>) -> Self {
        match value {
            Value::Null => Self::NULL,
            Value::Number(number) => Self::from(number as f64),
            Value::Time(at) => Self::from(at.as_millis() as f64),
            Value::Text(text) => text.into(),
            Value::Blob(bytes) => Uint8Array::from(bytes).into(),
        }
    }
}

/// One column of a row that was read.
pub struct Column(SqlStorageValue);

impl Column {
    pub fn is_null(&self) -> bool {
        matches!(self.0, SqlStorageValue::Null)
    }

    pub fn number(self) -> Result<u64> {
        match self.0 {
            SqlStorageValue::Integer(number) => u64::try_from(number).map_err(Error::internal),
            _ => Err(Error::internal("a column is not a number")),
        }
    }

    pub fn time(self) -> Result<Instant> {
        self.number().map(Instant::from_millis)
    }

    pub fn text(self) -> Result<String> {
        match self.0 {
            SqlStorageValue::String(text) => Ok(text),
            _ => Err(Error::internal("a column is not text")),
        }
    }

    pub fn optional_text(self) -> Result<Option<String>> {
        if self.is_null() {
            return Ok(None);
        }
        self.text().map(Some)
    }

    pub fn is_true(&self) -> bool {
        matches!(self.0, SqlStorageValue::Integer(1))
    }

    pub fn json(self) -> Result<Json> {
        json::load(self.text()?.as_bytes())
    }

    pub fn digest(self) -> Result<Digest> {
        Digest::parse(&self.text()?).ok_or_else(|| Error::internal("a column is not an id"))
    }

    pub fn blob(self) -> Result<Vec<u8>> {
        match self.0 {
            SqlStorageValue::Blob(bytes) => Ok(bytes),
            // An empty blob can come back as this.
            SqlStorageValue::Null => Ok(Vec::new()),
            _ => Err(Error::internal("a column is not a blob")),
        }
    }
}

pub struct Database {
    storage: Storage,
    sql: SqlStorage,
}

impl Database {
    pub fn of(state: &State) -> Self {
        let storage = state.storage();
        Self {
            sql: storage.sql(),
            storage,
        }
    }

    fn cursor(&self, query: &str, values: &[Value<'_>]) -> Result<SqlCursor> {
        let bound: Vec<JsValue> = values.iter().copied().map(JsValue::from).collect();
        self.sql.exec_raw(query, bound).map_err(storage_error)
    }

    pub fn run(&self, query: &str, values: &[Value<'_>]) -> Result<()> {
        self.cursor(query, values).map(drop)
    }

    pub fn rows<const N: usize>(
        &self,
        query: &str,
        values: &[Value<'_>],
    ) -> Result<Vec<[Column; N]>> {
        self.scan(query, values)?.collect()
    }

    /// The rows one at a time, for a query that may give more than fit in memory.
    pub fn scan<const N: usize>(
        &self,
        query: &str,
        values: &[Value<'_>],
    ) -> Result<impl Iterator<Item = Result<[Column; N]>> + use<N>> {
        // Of a cursor's ways to read, only `raw` catches what the runtime throws.
        let rows = self.cursor(query, values)?.raw();
        Ok(rows.map(|row| {
            let columns: [SqlStorageValue; N] = row
                .map_err(storage_error)?
                .try_into()
                .map_err(|_| Error::internal("a row has another width"))?;
            Ok(columns.map(Column))
        }))
    }

    /// The first row, if there is any.
    pub fn row<const N: usize>(
        &self,
        query: &str,
        values: &[Value<'_>],
    ) -> Result<Option<[Column; N]>> {
        Ok(self.rows(query, values)?.into_iter().next())
    }

    /// For a query that always gives a row.
    pub fn one<const N: usize>(&self, query: &str, values: &[Value<'_>]) -> Result<[Column; N]> {
        self.row(query, values)?
            .ok_or_else(|| Error::internal("a query gave no row"))
    }

    /// Asks without writing, so that an object which holds nothing stays unbilled.
    pub fn has_table(&self, name: &str) -> Result<bool> {
        Ok(self
            .row::<1>(
                "SELECT 1 FROM sqlite_master WHERE name = ?",
                &[Value::Text(name)],
            )?
            .is_some())
    }

    /// An error undoes all of `work`, its alarm too. A plain early return would not.
    pub fn transaction(&self, mut work: impl FnMut() -> Result<()>) -> Result<()> {
        let storage: &js::Storage = self.storage.as_raw().unchecked_ref();
        storage
            .transaction(&mut || work().map_err(|error| error.to_string().into()))
            .map_err(storage_error)
    }

    /// This and `delete_all` take effect at once, so they can be part of a transaction, which
    /// `Storage`'s async methods cannot. If the write then fails, the runtime resets the object before
    /// anyone hears of it, so their promises tell nothing more.
    pub fn set_alarm(&self, at: Option<Instant>) -> Result<()> {
        let storage = self.storage.as_raw();
        let set = match at {
            Some(at) => storage.set_alarm(
                Date::new(&Value::Time(at).into()),
                JsValue::UNDEFINED.unchecked_into(),
            ),
            None => storage.delete_alarm(JsValue::UNDEFINED.unchecked_into()),
        };
        set.map(drop).map_err(storage_error)
    }

    /// `None` also while the alarm handler runs, unless it has set another.
    pub async fn alarm(&self) -> Result<Option<Instant>> {
        let millis = self.storage.get_alarm().await.map_err(storage_error)?;
        Ok(millis.map(|millis| Instant::from_millis(millis.cast_unsigned())))
    }

    pub fn delete_all(&self) -> Result<()> {
        self.storage
            .as_raw()
            .delete_all()
            .map(drop)
            .map_err(storage_error)
    }
}

fn storage_error(thrown: impl Into<worker::Error>) -> Error {
    Kind::Storage.because(thrown.into().to_string())
}
