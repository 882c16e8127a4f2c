//! The Durable Object that holds one agent's queue. An owner's index has one too, for conversations.

mod host;
mod store;

use super::alarm::SharedAlarm;
use super::{plain_reply, read_call};
use crate::budget::Holder;
use crate::dispatcher::Dispatcher;
use crate::error::Result;
use crate::json;
use crate::platform::{self, Context, Env, Request};
use crate::protocol::{QueueCall, QueueReply};
use host::Workerd;
use std::rc::Rc;
use wasm_bindgen::JsValue;
use wasm_bindgen::prelude::wasm_bindgen;
use worker::worker_sys::DurableObjectState;

#[wasm_bindgen]
#[derive(Clone)]
pub struct QueueObject {
    dispatcher: Rc<Dispatcher<Workerd>>,
    context: Rc<Context>,
}

#[wasm_bindgen]
impl QueueObject {
    #[wasm_bindgen(constructor)]
    pub fn new(state: DurableObjectState, env: Env) -> Self {
        Self::with_alarm(state.into(), env, None)
    }

    pub fn fetch(&self, request: JsValue) -> JsValue {
        let queue = self.clone();
        platform::run(async move {
            let permit = platform::budget().permit(Holder::Object);
            match read_call(&Request::new(request), &permit).await {
                Ok(call) => queue.serve(call).await,
                Err(error) => plain_reply(json::save(&QueueReply::Refused(error))?, &queue.context),
            }
        })
    }

    pub fn alarm(&self) -> JsValue {
        let queue = self.clone();
        platform::run(async move { queue.on_alarm().await.map(|()| JsValue::UNDEFINED) })
    }
}

impl QueueObject {
    pub(super) fn with_alarm(
        state: worker::State,
        env: Env,
        shared: Option<Rc<SharedAlarm>>,
    ) -> Self {
        Self {
            dispatcher: Rc::new(Dispatcher::new(Workerd::new(&state, env, shared))),
            context: Rc::new(Context::Object(state)),
        }
    }

    pub(super) async fn on_alarm(&self) -> Result<()> {
        self.dispatcher.on_alarm().await
    }

    /// An error is thrown, so that the task asks again with a new stub.
    pub(super) async fn serve(&self, call: QueueCall) -> Result<JsValue> {
        let (reply, notices) = self.dispatcher.serve(call).await?;
        if !notices.is_empty() {
            let dispatcher = self.dispatcher.clone();
            self.context
                .spawn(async move { dispatcher.deliver(notices).await });
        }
        plain_reply(json::save(&reply)?, &self.context)
    }
}
