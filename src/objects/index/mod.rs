//! The Durable Object that lists one owner's tasks. Tasks write to it; it calls no one.

mod table;

use crate::http::Response;
use crate::json;
use crate::platform::{self, Context, Database, Outgoing, Request};
use crate::protocol::IndexReply;
use std::rc::Rc;
use table::Table;
use wasm_bindgen::JsValue;
use wasm_bindgen::prelude::wasm_bindgen;
use worker::worker_sys::DurableObjectState;

#[wasm_bindgen]
pub struct IndexObject {
    table: Rc<Table>,
    context: Rc<Context>,
}

#[wasm_bindgen]
impl IndexObject {
    #[wasm_bindgen(constructor)]
    pub fn new(state: DurableObjectState) -> Self {
        let state = worker::State::from(state);
        Self {
            table: Rc::new(Table::new(Database::of(&state))),
            context: Rc::new(Context::Object(state)),
        }
    }

    pub fn fetch(&self, request: JsValue) -> JsValue {
        let table = self.table.clone();
        let context = self.context.clone();
        platform::run(async move {
            let call = Request::new(request).call().await;
            let reply = match call.and_then(|call| table.answer(call)) {
                Ok(found) => IndexReply::Found(found),
                Err(error) => IndexReply::Refused(error),
            };
            Outgoing::recurring(Response::new(200, "", json::save(&reply)?)).into_response(&context)
        })
    }
}
