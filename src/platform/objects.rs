//! The way to this Worker's Durable Objects.

use super::{Bindings, Env, Response};
use crate::json;
use crate::model::{Clock, Instant, Owner, Span, TaskAddress};
use crate::protocol::framing::{self, FramedCall, Incoming};
use crate::protocol::{Failure, IndexCall, IndexReply, Objects, TaskCall};
use serde::Serialize;
use serde::de::DeserializeOwned;

impl Clock for Env {
    fn now(&self) -> Instant {
        super::now()
    }

    async fn sleep(&self, span: Span) {
        super::sleep(span).await;
    }
}

impl Objects for Env {
    type Reply = Response;

    async fn try_task(&self, task: TaskAddress, call: &TaskCall) -> Result<Response, Failure> {
        let stub = self.stub("TASKS", &task.to_string())?;
        Ok(stub.call(framing::frame_call(call)?).await?)
    }

    async fn try_index(&self, owner: Owner, call: &IndexCall) -> Result<IndexReply, Failure> {
        try_plainly(self, "INDEX", &owner.to_string(), call).await
    }
}

/// For an object whose call and reply are each one short piece of JSON.
async fn try_plainly<T: DeserializeOwned>(
    env: &Env,
    binding: &'static str,
    name: &str,
    call: &impl Serialize,
) -> Result<T, Failure> {
    let response = env
        .stub(binding, name)?
        .call(FramedCall::InBody(json::save(call)?))
        .await?;
    let reply = response.into_body(Some(0)).all().await?;
    Ok(json::load(&reply)?)
}
