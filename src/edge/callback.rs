//! Takes an `http` agent's updates. The task itself checks the token, which is its own.

use super::exchange::Exchange;
use crate::auth;
use crate::error::{Error, Kind, Result};
use crate::json::object;
use crate::model::{
    Digest, Fault, MAX_TASK_BYTES, Outcome, Owner, Report, RetryKey, State, TaskId,
};
use crate::objects::TaskObject;
use crate::platform;
use crate::protocol::TaskCall;
use crate::wire::http::Response;
use crate::wire::update;

pub async fn serve(exchange: &Exchange, owner: &str, task: &str) -> Result<Response> {
    let token = auth::bearer(exchange.request.header("authorization").as_deref())?.to_owned();
    let [Some(owner), Some(id), Some(_)] = [owner, task, &token].map(Digest::parse) else {
        return Err(Error::callback_token());
    };
    let object = TaskObject {
        env: &exchange.env,
        owner: Owner(owner),
        id: TaskId(id),
    };
    exchange.task.set(Some(object.id));
    if !exchange.request.is_small() {
        // An empty report changes nothing, and keeps a stranger from having a large body read.
        let probe = TaskCall::Callback {
            token: token.clone(),
            key: RetryKey(platform::random()?),
            report: Report::default(),
        };
        if let Err(error) = object.call(&probe).await
            && error.kind != Kind::WrongState
        {
            return Err(error);
        }
    }
    // A bad body goes on as an empty report, so that a wrong token or an ended task is told first.
    let (report, refusal) = match exchange.body_up_to(MAX_TASK_BYTES as usize).await? {
        Some(body) => match update::decode(&body, State::Working) {
            Ok(report) => (report, None),
            Err(error) => (Report::default(), Some(error)),
        },
        // The agent cannot deliver its answer, so the task must not be left to wait for it.
        None => {
            let refusal = Kind::TaskTooLarge
                .because("The update would take the task past 16 MiB, and the task has failed.");
            (
                Report::ending_in(Outcome::Fault(Fault::too_large())),
                Some(refusal),
            )
        }
    };
    // Without the agent's key, one of our own still makes a repeat of this call harmless.
    let key = exchange
        .idempotency_key()
        .map_or_else(platform::random, Ok)?;
    let stored = object
        .call(&TaskCall::Callback {
            token,
            key: RetryKey(key),
            report,
        })
        .await?
        .summary;
    refusal.map_or(Ok(()), Err)?;
    Ok(Response::json(
        200,
        object! { "id": stored.id, "state": stored.state.name() },
    )
    .replayed(stored.replayed))
}
