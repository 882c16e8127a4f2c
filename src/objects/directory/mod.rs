//! The one Durable Object that knows of all owners: the keys that were made through `/admin`, and
//! the figures that the indexes report. It calls no one, and no send waits for it.

mod figures;
mod keys;
mod views;

use super::plain_reply;
use crate::error::{Kind, Result};
use crate::json::{self, Json};
use crate::platform::Value::{Number, Text};
use crate::platform::{self, Context, Database, Env, Request};
use crate::protocol::{DirectoryCall, DirectoryReply};
use std::cell::Cell;
use std::rc::Rc;
use wasm_bindgen::JsValue;
use wasm_bindgen::prelude::wasm_bindgen;
use worker::worker_sys::DurableObjectState;

const FORMAT: u64 = 2;
const SCHEMA: &str = "CREATE TABLE directory (format INTEGER, stamp TEXT)";

#[wasm_bindgen]
pub struct DirectoryObject(Rc<Directory>);

struct Directory {
    database: Database,
    is_open: Cell<bool>,
    context: Context,
}

#[wasm_bindgen]
impl DirectoryObject {
    #[wasm_bindgen(constructor)]
    pub fn new(state: DurableObjectState, _env: Env) -> Self {
        let state = worker::State::from(state);
        Self(Rc::new(Directory {
            database: Database::of(&state),
            is_open: Cell::new(false),
            context: Context::Object(state),
        }))
    }

    pub fn fetch(&self, request: JsValue) -> JsValue {
        let directory = self.0.clone();
        platform::run(async move {
            let call = Request::new(request).call().await;
            let reply = match call.and_then(|call| directory.answer(call)) {
                Ok(result) => DirectoryReply::Done(result),
                // Thrown, so that the call is made again with a new stub.
                Err(error) if error.kind == Kind::Storage => return Err(error),
                Err(error) => DirectoryReply::Refused(error),
            };
            plain_reply(json::save(&reply)?, &directory.context)
        })
    }

    pub fn alarm(&self) -> JsValue {
        let directory = self.0.clone();
        platform::run(async move {
            directory.open()?;
            figures::drop_old_failures(&directory.database, platform::now())?;
            Ok(JsValue::UNDEFINED)
        })
    }
}

impl Directory {
    fn answer(&self, call: DirectoryCall) -> Result<Json> {
        self.open()?;
        let database = &self.database;
        let now = platform::now();
        match call {
            DirectoryCall::Check(id) => return Json::of_value(&keys::check(database, id)?),
            DirectoryCall::View(query) => {
                return Json::of_value(&views::page(database, &query, now)?);
            }
            DirectoryCall::AddKey(key) => keys::add(database, key, now)?,
            DirectoryCall::RevokeKey(id) => keys::revoke(database, id)?,
            DirectoryCall::RevokeKeysOf(owner) => keys::revoke_all(database, owner)?,
            DirectoryCall::Report(report) => {
                database.transaction(|| figures::take(database, &report, now))?;
            }
        }
        Json::of_value(&now)
    }

    /// Makes the tables, or brings them up to this format. New ones take the same steps as old ones.
    fn open(&self) -> Result<()> {
        if self.is_open.get() {
            return Ok(());
        }
        let database = &self.database;
        if !database.has_table("directory")? {
            let stamp = platform::random()?.to_string();
            database.transaction(|| {
                for statements in [SCHEMA, keys::SCHEMA, figures::SCHEMA] {
                    database.run(statements, &[])?;
                }
                database.run("INSERT INTO directory VALUES (1, ?)", &[Text(&stamp)])
            })?;
        }
        let [format] = database.one("SELECT format FROM directory", &[])?;
        let format = format.number()?;
        if format > FORMAT {
            return Err(Kind::Unavailable
                .because("The directory is stored in a format newer than this release."));
        }
        if format < FORMAT {
            database.transaction(|| {
                database.run(figures::TO_FORMAT_2, &[])?;
                database.run("UPDATE directory SET format = ?", &[Number(FORMAT)])
            })?;
        }
        self.is_open.set(true);
        Ok(())
    }
}
