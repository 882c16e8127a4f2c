//! OpenAI's Chat Completions and Responses, in which each agent is a model.

mod chat;
pub mod decode;
pub mod encode;
mod sending;
pub mod stream;
pub mod text;

use super::Dialect;
use crate::error::{Error, Kind, Result, excerpt};
use crate::exchange::{Exchange, Tasks};
use crate::http::Response;
use crate::json::{Out, object};
use crate::model::{Cursor, State};
use crate::platform::Outgoing;
use crate::service::{Form, TaskCopy};
use decode::Api as Endpoint;
use std::rc::Rc;
use stream::{Events, Narration};
use text::{ResponseId, TurnView};

pub struct Api;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Route<'a> {
    Get(&'a str),
    Send(Endpoint),
    Cancel(&'a str),
    Delete(&'a str),
    Models,
    Model(&'a str),
}

impl Dialect for Api {
    type Route<'a> = Route<'a>;

    fn owns(path: &[&str]) -> bool {
        matches!(path, ["v1", next, ..] if *next != "auth")
    }

    fn route<'a>(verb: &str, path: &[&'a str]) -> Option<Route<'a>> {
        Some(match (verb, path) {
            ("GET", ["v1", "responses", id]) => Route::Get(id),
            ("POST", ["v1", "chat", "completions"]) => Route::Send(Endpoint::Chat),
            ("POST", ["v1", "responses"]) => Route::Send(Endpoint::Responses),
            ("POST", ["v1", "responses", id, "cancel"]) => Route::Cancel(id),
            ("DELETE", ["v1", "responses", id]) => Route::Delete(id),
            ("GET", ["v1", "models"]) => Route::Models,
            ("GET", ["v1", "models", id]) => Route::Model(id),
            _ => return None,
        })
    }

    async fn serve(route: Self::Route<'_>, exchange: &Rc<Exchange>) -> Result<Outgoing> {
        let tasks = exchange.tasks(None).await?;
        // All but the poll are boxed, so that its future is not as large as the largest of them.
        let response = match route {
            Route::Get(id) => return get(exchange, &tasks, ResponseId::parse(id)?).await,
            Route::Send(endpoint) => {
                return Box::pin(sending::send(exchange, tasks, endpoint)).await;
            }
            Route::Cancel(id) => Box::pin(cancel(&tasks, ResponseId::parse(id)?)).await?,
            Route::Delete(id) => Box::pin(delete(&tasks, id)).await?,
            Route::Models => {
                let models = Out::list(models(&tasks).map(encode::model));
                Response::json(200, object! { "object": "list", "data": models })
            }
            Route::Model(id) => {
                let model = models(&tasks)
                    .find(|model| *model == id)
                    .ok_or_else(|| no_such_model(id))?;
                Response::json(200, encode::model(model))
            }
        };
        Ok(response.private().into())
    }

    fn encode_error(error: &Error, _path: &[&str], _exchange: &Exchange) -> Response {
        encode::refusal(error)
    }

    fn advice(_path: &[&str]) -> String {
        "Of OpenAI's API, this server has /v1/models, /v1/chat/completions and /v1/responses."
            .into()
    }
}

/// The agents that the token may run.
fn models<'a>(tasks: &'a Tasks<'_>) -> impl Iterator<Item = &'a str> {
    let agents = tasks.agents.all().iter();
    agents
        .filter(|agent| tasks.may_send(agent))
        .map(|agent| agent.id())
}

fn no_such_model(id: &str) -> Error {
    Kind::UnknownAgent.because(format!(
        "No agent is named \"{}\". /v1/models lists them.",
        excerpt(id, 64)
    ))
}

async fn get(exchange: &Rc<Exchange>, tasks: &Tasks<'_>, id: ResponseId) -> Result<Outgoing> {
    if let Some(after) = decode::stream_query(exchange.query())? {
        return Box::pin(follow(exchange, tasks, id, after)).await;
    }
    let polled = tasks.poll(&exchange.poll_request(id.task.into())).await?;
    let turn = polled
        .copy
        .as_ref()
        .map(|copy| id.turn_in(&copy.task))
        .transpose()?;
    Ok(exchange.polled(&polled, |copy| {
        let shown = show_response(copy, turn.unwrap_or(1), true);
        encode::about(id.task, Response::json(200, shown))
    }))
}

fn show_response<'o>(copy: &TaskCopy, turn: u32, is_background: bool) -> Out<'o> {
    let form = Form::of::<Api>(Some(turn.into())).variant(is_background.into());
    copy.show(form, move |task| {
        encode::response(TurnView { task, turn }, is_background)
    })
}

fn show_completion<'o>(copy: &TaskCopy, turn: u32) -> Out<'o> {
    let form = Form::of::<Endpoint>(Some(turn.into()));
    copy.show(form, move |task| {
        encode::completion(TurnView { task, turn })
    })
}

/// `after` is the last event that the reader has, if it has any.
async fn follow(
    exchange: &Rc<Exchange>,
    tasks: &Tasks<'_>,
    id: ResponseId,
    after: Option<u64>,
) -> Result<Outgoing> {
    let turn = id.turn_among(tasks.turns_of(&id.task.into()).await?)?;
    let cursor = Cursor {
        text: Events::entry_of(after).to_string(),
        name: "starting_after",
    };
    let feed = tasks.subscribe_and_keep(&id.task.into(), cursor).await?;
    let narration = Narration::resumed(turn, after);
    Ok(exchange
        .stream(feed, Box::new(narration))
        .map(|response| encode::about(id.task, response)))
}

/// One that is cancelled already is given as it is.
async fn cancel(tasks: &Tasks<'_>, id: ResponseId) -> Result<Response> {
    let turns = tasks.copy_to_manage(&id.task.into()).await?.task.turns();
    if id.turn_among(turns)? < turns {
        return Err(Kind::NotCancelable
            .because("This response is complete: its question has been answered."));
    }
    let copy = match tasks.cancel(&id.task.into()).await {
        Err(error) if error.kind == Kind::NotCancelable => {
            let copy = tasks.copy_to_show(&id.task.into()).await?;
            if copy.task.status.state != State::Canceled {
                return Err(error);
            }
            copy
        }
        cancelled => cancelled?,
    };
    let shown = show_response(&copy, copy.task.turns(), true);
    Ok(encode::about(id.task, Response::json(200, shown)))
}

async fn delete(tasks: &Tasks<'_>, id: &str) -> Result<Response> {
    let task = ResponseId::parse(id)?.task;
    tasks.delete(&task.into()).await?;
    Ok(encode::about(
        task,
        Response::json(
            200,
            object! { "id": id, "object": "response.deleted", "deleted": true },
        ),
    ))
}
