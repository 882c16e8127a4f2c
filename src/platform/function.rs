//! A JavaScript agent's function, as `package/execution.js` runs it.

use super::{Env, Response, js};
use crate::json::Rope;
use crate::protocol::Unreachable;
use wasm_bindgen::prelude::*;
use worker::js_sys::{JsString, Promise};

#[wasm_bindgen]
extern "C" {
    pub type Function;
    #[wasm_bindgen(method, catch)]
    fn prepare(this: &Function) -> js::Thrown<Handle>;

    type Handle;
    #[wasm_bindgen(method, catch, js_name = addStep)]
    fn add_step(this: &Handle, json: &str) -> js::Thrown<()>;
    #[wasm_bindgen(method, catch)]
    fn start(this: &Handle, turn: &str, headers: &str) -> js::Thrown<()>;
    #[wasm_bindgen(method, catch)]
    fn next(this: &Handle, reply: Option<String>) -> js::Thrown<Promise>;
    #[wasm_bindgen(method, catch)]
    fn stop(this: &Handle) -> js::Thrown<()>;
}

impl Function {
    pub fn bound_as(name: &str, env: &Env) -> Option<Self> {
        let binding = worker::js_sys::Reflect::get(env, &name.into()).ok()?;
        let is_one = js::member(&binding, "prepare").is_function();
        is_one.then(|| binding.unchecked_into())
    }

    pub fn execution(&self) -> Result<Execution, Unreachable> {
        Ok(Execution(self.prepare()?))
    }
}

/// One call of the function. Dropping it aborts the function's signal, and it is heard no more.
pub struct Execution(Handle);

impl Execution {
    pub fn add_step(&self, json: Rope) -> Result<(), Unreachable> {
        Ok(self.0.add_step(&json.into_string())?)
    }

    pub fn start(&self, turn: Rope, headers: Rope) -> Result<(), Unreachable> {
        Ok(self.0.start(&turn.into_string(), &headers.into_string())?)
    }

    /// To ask for it tells the function that what it said last has been dealt with, and how.
    pub async fn next(&self, reply: Option<String>) -> Result<Said, Unreachable> {
        Ok(Said(js::settled(self.0.next(reply)).await?))
    }
}

impl Drop for Execution {
    fn drop(&mut self) {
        let _ = self.0.stop();
    }
}

/// Its text stays in JavaScript until there is a permit for it.
pub struct Said(JsValue);

impl Said {
    pub fn kind(&self) -> String {
        js::member(&self.0, "kind").as_string().unwrap_or_default()
    }

    /// Of the step or the file that it is about, or for a misuse what only the log may show.
    pub fn name(&self) -> Option<String> {
        js::member(&self.0, "name").as_string()
    }

    /// In UTF-16's units.
    pub fn length(&self) -> usize {
        let text = js::member(&self.0, "text");
        text.dyn_ref().map_or(0, JsString::length) as usize
    }

    pub fn text(&self) -> String {
        js::member(&self.0, "text").as_string().unwrap_or_default()
    }

    /// For what the function did not wait for before it said more. `how` is `resolve` or `reject`.
    pub fn answer(&self, how: &'static str, text: &str) -> Result<(), Unreachable> {
        let settle: worker::js_sys::Function = js::member(&self.0, how).unchecked_into();
        settle.call1(&JsValue::NULL, &text.into())?;
        Ok(())
    }

    pub fn response(&self) -> Response {
        Response::new(js::member(&self.0, "response"), None)
    }
}
