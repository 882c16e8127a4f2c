//! The Durable Object that lists one owner's tasks. Tasks write to it; it calls no one.

mod table;

use crate::json;
use crate::objects;
use crate::platform::{self, Context, Database, Request};
use crate::protocol::IndexReply;
use crate::wire::http::Response;
use std::rc::Rc;
use table::Table;
use wasm_bindgen::JsValue;
use wasm_bindgen::prelude::wasm_bindgen;

#[wasm_bindgen]
pub struct IndexObject(Rc<(Table, Context)>);

#[wasm_bindgen]
impl IndexObject {
    #[wasm_bindgen(constructor)]
    pub fn new(state: JsValue) -> Self {
        Self(Rc::new((
            Table::new(Database::of(&state)),
            Context::new(state),
        )))
    }

    pub fn fetch(&self, request: JsValue) -> JsValue {
        let inner = self.0.clone();
        platform::run(async move {
            let (table, context) = &*inner;
            let found = objects::receive(&Request::new(request))
                .await
                .and_then(|call| table.answer(call));
            let reply = found.map_or_else(IndexReply::Refused, IndexReply::Found);
            platform::respond_again(Response::new(200, "", json::save(&reply)?), context)
        })
    }
}
