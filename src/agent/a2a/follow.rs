//! One run against an upstream: a poll, or a send that is followed for as long as its stream lasts.

use super::client::Client;
use super::link::Unchecked;
use super::mirror::Mirror;
use super::replies::{self, Reading, Replies, refusal};
use crate::a2a::Method;
use crate::a2a::errors;
use crate::agent::a2a::upstream::{self, Address, Event, Snapshot};
use crate::model::time::SECOND;
use crate::model::{FailureCode, Fault, Message, Outcome, Span};
use crate::outbound::Events;
use crate::platform;

/// Some upstreams send their answer after their final status, and some never close the stream.
const AFTERMATH: Span = SECOND;
const CONFIRMATION_TIMEOUT: Span = Span::seconds(10);

/// What the upstream itself has said of its task.
enum Polled {
    Task(Box<Snapshot>),
    NoSuchTask,
    NoSuchMethod,
}

pub async fn run(client: &Client, mut mirror: Mirror<'_>) -> Result<Outcome, Fault> {
    if mirror.is_sent() {
        let polled = poll(client, &mirror).await?;
        return on_poll(mirror, polled);
    }
    // An earlier run may have sent this turn's answer, and died before it could say so.
    if mirror.link.task_id.is_some() {
        match poll(client, &mirror).await? {
            Polled::Task(task) if mirror.shows_answer(&task) => {
                mirror.on_snapshot(*task);
                return mirror.conclude();
            }
            Polled::NoSuchTask => return Err(mirror.on_loss()?),
            Polled::Task(_) | Polled::NoSuchMethod => {}
        }
    }
    match send(client, &mut mirror).await? {
        Replies::One(reading) => {
            take(&mut mirror, reading.into_event()?)?;
            if mirror.is_confirmed() {
                return mirror.conclude();
            }
        }
        Replies::Stream(events) => {
            mirror.put_output_away_if_large();
            follow(&mut mirror, *events).await?;
            mirror.fetch_output().await?;
        }
    }
    mirror.link_to_mentioned();
    if !mirror.is_sent() {
        return without_task(mirror);
    }
    if mirror.is_at_rest() || mirror.has_speech() {
        return confirm(client, mirror).await;
    }
    mirror.conclude()
}

/// Reads the task once the reply is over. A stream is not trusted to carry all the output, nor a
/// Message to be the last word.
async fn confirm(client: &Client, mut mirror: Mirror<'_>) -> Result<Outcome, Fault> {
    mirror.on_reply_end()?;
    mirror.flush().await?;
    let polled = match platform::within(CONFIRMATION_TIMEOUT, poll(client, &mirror)).await {
        Some(polled) => polled,
        None => Err(Fault::away("The agent did not answer a poll in time.")),
    };
    match polled {
        Ok(polled @ Polled::Task(_)) => on_poll(mirror, polled),
        // The outcome does not hang on this poll.
        _ if mirror.link.unchecked.is_none() => mirror.conclude(),
        Ok(polled) => on_poll(mirror, polled),
        Err(fault) => {
            mirror.put_off()?;
            Err(fault)
        }
    }
}

fn on_poll(mut mirror: Mirror<'_>, polled: Polled) -> Result<Outcome, Fault> {
    match (polled, mirror.link.unchecked) {
        // The Messages have left the task as it was, at its old question.
        (Polled::Task(task), Some(Unchecked::Messages)) if mirror.has_seen(&task.status) => {
            Ok(mirror.conclude_without_task())
        }
        (Polled::Task(task), _) => {
            mirror.on_snapshot(*task);
            mirror.conclude()
        }
        (_, Some(Unchecked::Messages)) => Ok(mirror.conclude_without_task()),
        (_, Some(Unchecked::Completion)) => mirror.conclude_on_stream_alone(),
        (Polled::NoSuchTask, None) => Err(mirror.on_loss()?),
        (Polled::NoSuchMethod, None) => Err(Fault::lasting(
            FailureCode::AgentError,
            "The agent's task cannot be followed: it has no method to get a task.",
        )),
    }
}

/// An upstream that holds the task is worth waiting for, so a poll that fails means that it is away.
/// Only a Task that is too large or cannot be read will be the same at the next poll.
async fn poll(client: &Client, mirror: &Mirror<'_>) -> Result<Polled, Fault> {
    let address = mirror.link.address();
    let event = match client.ask(Method::Get, &address, mirror.run.task).await {
        Ok(Reading::Garbled { fault, task_id }) if task_id == address.task_id => return Err(fault),
        Ok(reading) => reading.into_event().map_err(Fault::waited_out)?,
        Err(fault) if fault.code == FailureCode::TaskTooLarge => return Err(fault),
        Err(fault) => return Err(fault.waited_out()),
    };
    match event {
        Event::Task(task) => Ok(Polled::Task(Box::new(task))),
        Event::Error { code, .. } if code == errors::TASK_NOT_FOUND => Ok(Polled::NoSuchTask),
        Event::Error { code, .. } if upstream::NO_SUCH_METHOD.contains(&code) => {
            Ok(Polled::NoSuchMethod)
        }
        Event::Error {
            code,
            message,
            reason,
        } => Err(refusal(code, &message, &reason).waited_out()),
        Event::Message { .. } | Event::Status { .. } | Event::Chunk { .. } => Err(Fault::away(
            "The agent answered a poll with something other than the Task.",
        )),
    }
}

async fn send<'a>(client: &'a Client, mirror: &mut Mirror<'_>) -> Result<Replies<'a>, Fault> {
    let head = mirror.run.task;
    // The upstream sees one client, so nothing that a caller can choose may name another's work there.
    let message = Message {
        id: head.turn_key().to_string(),
        reference_task_ids: Vec::new(),
        ..mirror.run.message()?.clone()
    };
    let context_id = mirror
        .link
        .context_id
        .clone()
        .unwrap_or_else(|| head.agent_context().to_string());
    let address = Address {
        task_id: mirror.link.task_id.clone(),
        context_id: Some(context_id),
    };
    let metadata = mirror.run.content.turn_metadata();
    let trace = &head.turn.trace;
    let params = |protocol| {
        upstream::send(
            protocol,
            &message,
            &address,
            metadata,
            &trace.wishes.output_modes,
        )
    };
    let replies = client.send(params, head).await?;
    mirror.link.context_id = address.context_id;
    Ok(replies)
}

fn take(mirror: &mut Mirror<'_>, event: Event) -> Result<(), Fault> {
    match event {
        Event::Task(task) => mirror.on_snapshot(task),
        Event::Status { address, status } => mirror.on_status(address, status),
        Event::Chunk { address, chunk } => mirror.on_chunk(address, chunk),
        Event::Message { address, said } => mirror.on_message(address, said)?,
        Event::Error {
            code,
            message,
            reason,
        } => return Err(refusal(code, &message, &reason)),
    }
    Ok(())
}

async fn follow(mirror: &mut Mirror<'_>, mut events: Events<'_>) -> Result<(), Fault> {
    while !mirror.is_at_rest() {
        match take_next(mirror, &mut events).await {
            Ok(true) => {}
            Ok(false) => return Ok(()),
            // Whatever is wrong with the stream, the task itself can be polled.
            Err(fault) if mirror.is_sent() && fault.code != FailureCode::TaskTooLarge => {
                mirror.on_broken_stream(fault);
                return Ok(());
            }
            Err(fault) => return Err(fault),
        }
    }
    // A wait for room must not use up the aftermath's time, with an event already in hand.
    mirror.fetch_output().await?;
    let aftermath = async { while take_next(mirror, &mut events).await == Ok(true) {} };
    platform::within(AFTERMATH, aftermath).await;
    Ok(())
}

/// Returns false once the stream has ended.
async fn take_next(mirror: &mut Mirror<'_>, events: &mut Events<'_>) -> Result<bool, Fault> {
    events.kept_bytes = mirror.kept_bytes();
    let event = match replies::next(events).await? {
        None => return Ok(false),
        // Skipped only where a task will show how the work ended. Else it may be an error.
        Some(Reading::Foreign(_)) if mirror.is_sent() => return Ok(true),
        Some(reading) => reading.into_event()?,
    };
    let is_compared = is_compared_with_our_output(&event, mirror);
    if is_compared {
        mirror.fetch_output().await?;
    }
    take(mirror, event)?;
    if mirror.is_sent() {
        mirror.flush().await?;
    }
    // An upstream that sends an artifact whole is likely to do so again.
    let is_worth_keeping = is_compared || mirror.is_output_often_fetched();
    if mirror.is_at_rest() {
        mirror.keep_output();
    } else if !is_worth_keeping || !mirror.has_room_for_output() {
        mirror.put_output_away_if_large();
    }
    Ok(true)
}

fn is_compared_with_our_output(event: &Event, mirror: &Mirror<'_>) -> bool {
    match event {
        Event::Task(task) => !task.artifacts.is_empty(),
        Event::Chunk {
            chunk: Some(chunk), ..
        } => {
            let id = &chunk.artifact.id;
            id.is_empty() || (!chunk.append && mirror.has_artifact(id))
        }
        Event::Chunk { .. }
        | Event::Status { .. }
        | Event::Message { .. }
        | Event::Error { .. } => false,
    }
}

fn without_task(mirror: Mirror<'_>) -> Result<Outcome, Fault> {
    if mirror.is_at_rest() {
        return mirror.conclude();
    }
    if mirror.has_speech() || mirror.has_thoughts() {
        return Ok(mirror.conclude_without_task());
    }
    Err(Fault::lasting(
        FailureCode::InvalidAgentResponse,
        "The agent's reply named no task, and held no answer.",
    )
    .retried())
}
