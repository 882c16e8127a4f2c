//! The one Durable Object that knows of all owners.

use super::plain_reply;
use crate::error::Kind;
use crate::platform::{self, Context, Env};
use std::rc::Rc;
use wasm_bindgen::JsValue;
use wasm_bindgen::prelude::wasm_bindgen;
use worker::worker_sys::DurableObjectState;

#[wasm_bindgen]
pub struct DirectoryObject {
    context: Rc<Context>,
}

#[wasm_bindgen]
impl DirectoryObject {
    #[wasm_bindgen(constructor)]
    pub fn new(state: DurableObjectState, _env: Env) -> Self {
        Self {
            context: Rc::new(Context::Object(state.into())),
        }
    }

    pub fn fetch(&self, _request: JsValue) -> JsValue {
        let context = self.context.clone();
        let refusal = Kind::Unavailable.because("the directory knows no such call");
        platform::run(async move { plain_reply(&refusal, &context) })
    }

    pub fn alarm(&self) {}
}
