//! The way to this Worker's Durable Objects.

use super::{Bindings, Env, LocationHint, Response};
use crate::budget::MAX_SMALL_BYTES;
use crate::error::{Error, Kind};
use crate::json::{self, Json, Rope};
use crate::model::{Clock, Instant, Owner, QueueId, QueueRequest, Span, TaskAddress, TicketState};
use crate::protocol::framing::{self, FramedCall, Incoming, ReplyReader};
use crate::protocol::{
    DirectoryCall, DirectoryReply, Failure, IndexCall, IndexReply, Objects, QueueCall, QueueReply,
    Summary, TaskCall, retrying,
};
use serde::Serialize;
use serde::de::DeserializeOwned;
use std::rc::Rc;

pub const DIRECTORY_TIMEOUT: Span = Span::seconds(5);
const DIRECTORY_NAME: &str = "directory";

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
        let hint = match call {
            TaskCall::Create { task, .. } => LocationHint::of_agent(&task.agent),
            _ => None,
        };
        let stub = self.stub("TASKS", &task.to_string(), hint)?;
        Ok(stub.call(framing::frame_call(call)?).await?)
    }

    async fn try_index(&self, owner: Owner, call: &IndexCall) -> Result<IndexReply, Failure> {
        try_plainly(self, "INDEX", &owner.to_string(), call).await
    }

    async fn try_queue(&self, agent: &str, call: &QueueCall) -> Result<QueueReply, Failure> {
        try_plainly(self, "QUEUES", agent, call).await
    }
}

/// For a call that is far larger decoded. Only its JSON is kept for another try, and only if that is
/// small: the object may be in this isolate. The sender of a large one is told to send it again.
pub async fn hand_over(env: &Env, task: TaskAddress, call: TaskCall) -> Result<Summary, Error> {
    let json = json::save(&call)?;
    drop(call);
    let send = async |json| -> Result<Summary, Failure> {
        let stub = env.stub("TASKS", &task.to_string(), None)?;
        let reply = stub.call(FramedCall::Body(json)).await?;
        ReplyReader::new(reply).summary().await
    };
    if json.len() > MAX_SMALL_BYTES {
        return send(json).await.map_err(Failure::into_error);
    }
    let json = Rc::new(json);
    retrying(env, async || send(Rope::of_shared(&json)).await).await
}

pub async fn ask_queue(env: &Env, request: QueueRequest) -> Result<TicketState, Error> {
    let (binding, name) = match &request.queue {
        QueueId::Conversation(_) => ("INDEX", request.task.owner.to_string()),
        QueueId::Agent(agent) => ("QUEUES", agent.clone()),
    };
    let call = QueueCall::Ticket(request);
    match retrying(env, async || try_plainly(env, binding, &name, &call).await).await? {
        QueueReply::TicketState(state) => Ok(state),
        other => Err(other.into_error()),
    }
}

pub fn has_directory(env: &Env) -> bool {
    env.stub("DIRECTORY", DIRECTORY_NAME, None).is_ok()
}

/// Gives what the call says that it gives. It fails within [`DIRECTORY_TIMEOUT`].
pub async fn ask_directory(env: &Env, call: &DirectoryCall) -> Result<Json, Error> {
    let ask = async || try_plainly(env, "DIRECTORY", DIRECTORY_NAME, call).await;
    match super::within(DIRECTORY_TIMEOUT, Box::pin(retrying(env, ask))).await {
        Some(Ok(DirectoryReply::Done(result))) => Ok(result),
        Some(Ok(DirectoryReply::Refused(error)) | Err(error)) => Err(error),
        None => Err(Kind::Unavailable.because("the directory gave no reply in time")),
    }
}

/// For an object whose call and reply are each one short piece of JSON.
async fn try_plainly<T: DeserializeOwned>(
    env: &Env,
    binding: &'static str,
    name: &str,
    call: &impl Serialize,
) -> Result<T, Failure> {
    let hint = match binding {
        "QUEUES" => LocationHint::of_agent(name),
        // Not even a bad setting may have the directory made in the wrong place.
        "DIRECTORY" => {
            LocationHint::of_directory(env).map_err(|error| error.with_kind(Kind::BadSetting))?
        }
        _ => None,
    };
    let response = env
        .stub(binding, name, hint)?
        .call(FramedCall::Body(json::save(call)?))
        .await?;
    // A length that is known to be small has the body read in one step.
    let reply = response.into_body(Some(0)).all(0).await?;
    Ok(json::load(&reply)?)
}
