//! The Durable Object of one owner: the list of their tasks, and the lines of their conversations.

mod table;

use super::plain_reply;
use super::queue::QueueObject;
use crate::error::Kind;
use crate::platform::{self, Context, Database, Env, Request};
use crate::protocol::{IndexCall, IndexReply, QueueCall};
use serde::Deserialize;
use std::rc::Rc;
use table::Table;
use wasm_bindgen::prelude::wasm_bindgen;
use wasm_bindgen::{JsCast, JsValue};

#[derive(Deserialize)]
#[serde(untagged)]
enum Call {
    List(IndexCall),
    Conversations(QueueCall),
}

#[wasm_bindgen]
#[derive(Clone)]
pub struct IndexObject {
    table: Rc<Table>,
    conversations: QueueObject,
    context: Rc<Context>,
}

#[wasm_bindgen]
impl IndexObject {
    #[wasm_bindgen(constructor)]
    pub fn new(state: JsValue, env: Env) -> Self {
        let conversations = QueueObject::new(state.clone().unchecked_into(), env);
        let state =
            worker::State::from(state.unchecked_into::<worker::worker_sys::DurableObjectState>());
        Self {
            table: Rc::new(Table::new(Database::of(&state))),
            conversations,
            context: Rc::new(Context::Object(state)),
        }
    }

    pub fn fetch(&self, request: JsValue) -> JsValue {
        let index = self.clone();
        platform::run(async move {
            let found = match Request::new(request).call().await {
                Ok(Call::Conversations(call)) => return index.conversations.serve(call),
                Ok(Call::List(call)) => index.table.answer(call),
                Err(error) => Err(error),
            };
            let reply = match found {
                Ok(found) => IndexReply::Found(found),
                // Thrown, so that the call is made again with a new stub.
                Err(error) if error.kind == Kind::Storage => return Err(error),
                Err(error) => IndexReply::Refused(error),
            };
            plain_reply(&reply, &index.context)
        })
    }

    pub fn alarm(&self) -> JsValue {
        self.conversations.alarm()
    }
}
