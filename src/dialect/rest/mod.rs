//! The REST dialect under `/a2a/tasks`: five statuses, and parts that are text or data.

pub mod decode;
pub mod encode;
mod timeline;
mod views;

use super::Dialect;
use crate::admin::owners;
use crate::error::{Error, Result};
use crate::exchange::{Exchange, Tasks};
use crate::http::{self, Response};
use crate::json::{Out, object};
use crate::model::{Submit, TaskRef};
use crate::platform::Outgoing;
use crate::service::{Poll, Sent, Show};
use std::rc::Rc;
use views::View;

pub struct Api;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Route<'a> {
    Get(&'a str),
    Submit,
    Answer(&'a str),
    List,
    Cancel(&'a str),
    Retry(&'a str),
    Delete(&'a str),
    CancelAll,
    Allowance,
}

impl Dialect for Api {
    type Route<'a> = Route<'a>;

    fn owns(path: &[&str]) -> bool {
        matches!(
            path,
            ["a2a", "tasks", ..] | ["a2a", "tasks:cancel" | "allowance"]
        )
    }

    fn route<'a>(verb: &str, path: &[&'a str]) -> Option<Route<'a>> {
        match (verb, path) {
            ("GET", ["a2a", "tasks", id]) => Some(Route::Get(id)),
            ("POST", ["a2a", "tasks"]) => Some(Route::Submit),
            ("GET", ["a2a", "tasks"]) => Some(Route::List),
            ("DELETE", ["a2a", "tasks", id]) => Some(Route::Delete(id)),
            ("POST", ["a2a", "tasks", id, "cancel"]) => Some(Route::Cancel(id)),
            ("POST", ["a2a", "tasks", id, "retry"]) => Some(Route::Retry(id)),
            ("POST", ["a2a", "tasks", id, "messages"]) => Some(Route::Answer(id)),
            ("POST", ["a2a", "tasks:cancel"]) => Some(Route::CancelAll),
            ("GET", ["a2a", "allowance"]) => Some(Route::Allowance),
            _ => None,
        }
    }

    async fn serve(route: Self::Route<'_>, exchange: &Rc<Exchange>) -> Result<Outgoing> {
        let tasks = match route {
            Route::Submit | Route::Answer(_) => exchange.tasks(None).await?,
            _ => exchange.tasks_or_owners().await?,
        };
        // All but the poll are boxed, so that its future is not as large as the largest of them.
        let response = match route {
            Route::Get(id) => return get(exchange, &tasks, id).await,
            Route::Submit => {
                let submit = decode::submission(&exchange.body().await?)?;
                Box::pin(send(exchange, &tasks, submit)).await?
            }
            Route::Answer(id) => {
                let submit = decode::answer(id, &exchange.body().await?)?;
                Box::pin(send(exchange, &tasks, submit)).await?
            }
            Route::List => Box::pin(list(exchange, &tasks)).await?,
            Route::Cancel(id) => Box::pin(cancel(&tasks, id)).await?,
            Route::Retry(id) => Box::pin(retry(exchange, &tasks, id)).await?,
            Route::Delete(id) => Box::pin(delete(&tasks, id)).await?,
            Route::CancelAll => Box::pin(cancel_all(exchange, &tasks)).await?,
            Route::Allowance => {
                Response::json(200, owners::allowance(&Box::pin(tasks.account()).await?)?).private()
            }
        };
        Ok(response.into())
    }

    fn encode_error(error: &Error, _path: &[&str], exchange: &Exchange) -> Response {
        encode::error(error, exchange.request_id())
    }
}

async fn get(exchange: &Exchange, tasks: &Tasks<'_>, id: &str) -> Result<Outgoing> {
    let Some(view) = View::of_query(exchange.query())? else {
        return Box::pin(get_timeline(tasks, id)).await;
    };
    let poll = exchange.poll_request(TaskRef::parse(id)?);
    let polled = tasks.poll(&poll).await?;
    Ok(exchange.polled(&polled, |copy| Response::json(200, view.show(copy))))
}

/// It changes with no entry in the log, so it has no ETag, and no edge keeps it.
async fn get_timeline(tasks: &Tasks<'_>, id: &str) -> Result<Outgoing> {
    let task = TaskRef::parse(id)?;
    let timeline = tasks.timeline(&task).await?;
    let poll = Poll {
        task,
        known: None,
        takes_unchanged: false,
        wait: None,
    };
    let copy = tasks
        .poll(&poll)
        .await?
        .copy
        .ok_or_else(|| Error::internal("a poll gave no task"))?;
    let body = encode::standing(&copy.task)
        .and(object! { "timeline": timeline::encode(&timeline, &copy.task) });
    Ok(Response::json(200, body).private().into())
}

async fn cancel_all(exchange: &Exchange, tasks: &Tasks<'_>) -> Result<Response> {
    let agent = decode::agent_to_cancel(&exchange.short_body().await?)?;
    tasks.cancel_all(&agent).await?;
    Ok(Response::json(202, object! { "agent": agent, "cancelling": true }).private())
}

async fn send(exchange: &Exchange, tasks: &Tasks<'_>, submit: Submit) -> Result<Response> {
    let sent = tasks
        .send(exchange.send_request(submit)?, show(exchange, tasks))
        .await?;
    sent_response(tasks, &sent).await
}

async fn retry(exchange: &Exchange, tasks: &Tasks<'_>, id: &str) -> Result<Response> {
    let task = TaskRef::parse(id)?;
    let is_fresh = decode::is_fresh(&exchange.body().await?)?;
    let sent = tasks
        .retry(&task, is_fresh, exchange.trace()?, show(exchange, tasks))
        .await?;
    sent_response(tasks, &sent).await
}

/// A send only confirms that it is stored, unless the caller prefers to wait.
fn show(exchange: &Exchange, tasks: &Tasks<'_>) -> Show {
    match exchange.preferred_wait() {
        Some(span) => Show::AtRest(tasks.arrived + span),
        None => Show::Never,
    }
}

async fn sent_response(tasks: &Tasks<'_>, sent: &Sent) -> Result<Response> {
    let response = match &sent.copy {
        Some(copy) => Response::json(200, View::Default.show(copy))
            .header("etag", http::etag(sent.summary.revision)),
        None => Response::json(202, encode::receipt(sent, tasks.context_id_of(sent).await?)),
    };
    Ok(response
        .header("location", format!("/a2a/tasks/{}", sent.summary.id))
        .replayed(sent.is_replay))
}

async fn list(exchange: &Exchange, tasks: &Tasks<'_>) -> Result<Response> {
    let view = View::of_query(exchange.query())?;
    let view =
        view.ok_or_else(|| Error::invalid("timeline is for one task, not for a list").at("view"))?;
    let page = tasks
        .list(decode::list_query(exchange.query())?, &|copy| {
            view.show(copy).render()
        })
        .await?;
    let body = object! {
        "tasks": Out::list(page.tasks.into_iter().map(Out::Rendered)),
        "next_cursor": page.next_cursor.map_or(Out::NULL, Out::from),
    };
    Ok(Response::json(200, body).private())
}

async fn cancel(tasks: &Tasks<'_>, id: &str) -> Result<Response> {
    let task = &tasks.cancel(&TaskRef::parse(id)?).await?.task;
    Ok(Response::json(
        200,
        object! { "id": task.id, "status": encode::status(task.status.state) },
    )
    .private())
}

async fn delete(tasks: &Tasks<'_>, id: &str) -> Result<Response> {
    let task = TaskRef::parse(id)?;
    tasks.delete(&task).await?;
    Ok(Response::json(202, object! { "id": task.id, "deleted": true }).private())
}
