//! Takes an `http` agent's updates. The task itself checks the token, which is its own.

use super::exchange::Exchange;
use crate::auth;
use crate::error::{Error, Result};
use crate::json::object;
use crate::model::{Digest, Outcome, Owner, Report, State, TaskId};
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
    let object = TaskObject { env: &exchange.env, owner: Owner(owner), id: TaskId(id) };
    exchange.task.set(Some(object.id));
    // A bad body goes on as an empty report, so that a wrong token or an ended task is told first.
    let (report, refusal) = match update::decode(&exchange.body().await?, State::Working) {
        Ok(report @ Report { outcome: Some(Outcome::Fault(_)), .. }) => {
            (report, Some(Error::invalid(update::NO_FIELDS)))
        }
        Ok(report) => (report, None),
        Err(error) => (Report::default(), Some(error)),
    };
    // Without the agent's key, one of our own still makes a repeat of this call harmless.
    let key = exchange.idempotency_key().map_or_else(platform::random, Ok)?;
    let stored = object.call(&TaskCall::Callback { token, key, report }).await?.summary;
    refusal.map_or(Ok(()), Err)?;
    Ok(Response::json(200, object! { "id": stored.id, "state": stored.state.name() }).replayed(stored.replayed))
}
