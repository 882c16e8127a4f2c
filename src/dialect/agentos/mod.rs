//! The AgentOS dialect: A2A 0.3 objects, a loose JSON-RPC envelope, and HTTP statuses for errors.

pub mod decode;
pub mod encode;
pub mod stream;

use super::Dialect;
use crate::a2a::{SendParams, View};
use crate::error::{Error, Result};
use crate::exchange::{Exchange, Tasks};
use crate::http::{self, Response};
use crate::json::Out;
use crate::model::{Instant, Submit, TaskRef};
use crate::platform::Outgoing;
use crate::service::{Form, Show, TaskCopy};
use decode::{Action, Call};
use encode::Envelope;
use std::rc::Rc;
use stream::Transcript;

pub struct Api;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Route<'a> {
    agent: &'a str,
    action: Action,
}

impl Dialect for Api {
    type Route<'a> = Route<'a>;

    fn owns(path: &[&str]) -> bool {
        matches!(path, ["a2a", "agents", _, "v1", ..])
    }

    fn route<'a>(verb: &str, path: &[&'a str]) -> Option<Route<'a>> {
        let ("POST", ["a2a", "agents", agent, "v1", action]) = (verb, path) else {
            return None;
        };
        let action = match *action {
            "tasks:get" => Action::Get,
            "tasks:cancel" => Action::Cancel,
            "message:send" => Action::Send,
            "message:stream" => Action::Stream,
            _ => return None,
        };
        Some(Route { agent, action })
    }

    async fn serve(route: Self::Route<'_>, exchange: &Rc<Exchange>) -> Result<Outgoing> {
        let tasks = exchange.tasks(Some(route.agent)).await?;
        let (envelope, call) = decode::request(route.action, &exchange.body().await?)?;
        let served = match call {
            Call::Get(task, view) => get(exchange, &tasks, &envelope, task, view).await,
            Call::Cancel(task) => Box::pin(cancel(&tasks, &envelope, &task)).await,
            Call::Send(params) => Box::pin(send(exchange, &tasks, &envelope, *params)).await,
            Call::Stream(params) => {
                Box::pin(stream(exchange, &tasks, envelope, params.submit)).await
            }
        };
        served.map_err(|error| tasks.explain(error))
    }

    fn encode_error(error: &Error, _path: &[&str], _exchange: &Exchange) -> Response {
        encode::error(error)
    }
}

async fn get(
    exchange: &Exchange,
    tasks: &Tasks<'_>,
    envelope: &Envelope,
    task: TaskRef,
    view: View,
) -> Result<Outgoing> {
    let polled = tasks.poll(&exchange.poll_request(task)).await?;
    Ok(exchange.polled(&polled, |copy| {
        Response::json(200, envelope.around(show(copy, view)))
    }))
}

fn show<'o>(copy: &TaskCopy, view: View) -> Out<'o> {
    let form = Form::of::<Api>(view.history_length);
    copy.show(form, move |task| encode::task(task, view))
}

async fn cancel(tasks: &Tasks<'_>, envelope: &Envelope, task: &TaskRef) -> Result<Outgoing> {
    let cancelled = tasks.cancel(task).await?;
    let body = envelope.around(show(&cancelled, View::default()));
    Ok(Response::json(200, body).private().into())
}

async fn send(
    exchange: &Exchange,
    tasks: &Tasks<'_>,
    envelope: &Envelope,
    params: SendParams,
) -> Result<Outgoing> {
    let (when, status) = if params.blocks {
        (Show::AtRest(Instant::NEVER), 200)
    } else {
        (Show::AtOnce, 202)
    };
    let sent = tasks
        .send(exchange.send_request(params.submit)?, when)
        .await?;
    let response = Response::json(status, envelope.around(show(sent.shown()?, params.view)));
    Ok(response
        .header("etag", http::etag(sent.summary.revision))
        .replayed(sent.is_replay)
        .into())
}

async fn stream(
    exchange: &Rc<Exchange>,
    tasks: &Tasks<'_>,
    envelope: Envelope,
    submit: Submit,
) -> Result<Outgoing> {
    let request = exchange.send_request(submit)?;
    let (feed, is_replay) = tasks
        .send_and_follow(request, exchange.resume_point())
        .await?;
    Ok(exchange
        .stream(feed, Box::new(Transcript::new(envelope)))
        .map(|response| response.replayed(is_replay)))
}
