//! One run against an upstream: a poll, or a send that is followed for as long as its stream lasts.

use super::client::{self, Client, Replies};
use super::mirror::Mirror;
use crate::a2a::Method;
use crate::a2a::errors;
use crate::agent::a2a::upstream::{self, Address, Event, Snapshot};
use crate::model::time::SECOND;
use crate::model::{FailureCode, Fault, Message, Outcome, Span, State};
use crate::outbound::Events;
use crate::platform;

/// Some upstreams send their answer after their final status, and some never close the stream.
const AFTERMATH: Span = SECOND;
/// The pauses before each look at a task whose stream has ended. Its store may be a moment behind.
const CONFIRMATION_PAUSES: [Span; 3] = [Span::ZERO, Span::millis(100), Span::millis(400)];
const CONFIRMATION_TIMEOUT: Span = Span::seconds(10);

pub async fn run(client: &Client, mut mirror: Mirror<'_>) -> Result<Outcome, Fault> {
    if mirror.link.task_id.is_some() {
        // Also before an answer is sent: an earlier run may have sent it, and died before it could say so.
        let Some(task) = poll(client, &mirror, &mirror.link.address())
            .await
            .map_err(while_it_is_held)?
        else {
            return Err(mirror.on_loss()?);
        };
        if mirror.is_sent() || mirror.shows_answer(&task) {
            mirror.on_snapshot(task);
            return mirror.conclude();
        }
    }
    match send(client, &mut mirror).await? {
        Replies::One(event) => {
            take(&mut mirror, *event)?;
            if mirror.is_confirmed() {
                return mirror.conclude();
            }
        }
        Replies::Stream(events) => follow(&mut mirror, *events).await?,
    }
    if !mirror.is_sent() {
        return without_task(client, mirror).await;
    }
    // A stream is not trusted to carry all the output, nor a Message to be the last word.
    if mirror.rest_state().is_some() || mirror.has_speech() {
        let can_wait = mirror.keep_last_words()?;
        mirror.flush().await?;
        confirm(client, &mut mirror, can_wait).await?;
    }
    mirror.conclude()
}

/// `None` if the upstream does not have the task.
async fn poll(
    client: &Client,
    mirror: &Mirror<'_>,
    task: &Address,
) -> Result<Option<Snapshot>, Fault> {
    match client
        .ask(Method::Get, task, &mirror.run.task.turn.trace)
        .await?
    {
        Event::Task(task) => Ok(Some(task)),
        Event::Error {
            code: errors::TASK_NOT_FOUND,
            ..
        } => Ok(None),
        Event::Error { code, message } => Err(refusal(code, &message)),
        Event::Message { .. } | Event::Status { .. } | Event::Chunk { .. } => Err(Fault::lasting(
            FailureCode::InvalidAgentResponse,
            "The agent answered a poll with something other than the Task.",
        )),
    }
}

/// An upstream that holds the task is worth waiting for, whatever a gateway says meanwhile. Only a
/// task that is too large or cannot be read will be the same at the next poll.
fn while_it_is_held(fault: Fault) -> Fault {
    if fault.code == FailureCode::TaskTooLarge || client::is_garbled_task(&fault) {
        return fault;
    }
    fault.waited_out()
}

fn refusal(code: i64, message: &str) -> Fault {
    let fault = Fault::lasting(
        FailureCode::AgentError,
        format!("The agent answered with error {code}. {message}"),
    );
    if code == errors::INTERNAL {
        fault.retried()
    } else {
        fault
    }
}

async fn send<'a>(client: &'a Client, mirror: &mut Mirror<'_>) -> Result<Replies<'a>, Fault> {
    let task = mirror.run.task;
    // The upstream sees one client, so nothing that a caller can choose may name another's work there.
    let message = Message {
        id: task.turn_key().to_string(),
        reference_task_ids: Vec::new(),
        ..mirror.run.message()?.clone()
    };
    let context_id = mirror
        .link
        .context_id
        .clone()
        .unwrap_or_else(|| task.agent_context().to_string());
    let address = Address {
        task_id: mirror.link.task_id.clone(),
        context_id: Some(context_id),
    };
    let metadata = mirror.run.content.turn_metadata();
    let trace = &task.turn.trace;
    let params = |protocol| {
        upstream::send(
            protocol,
            &message,
            &address,
            metadata,
            &trace.wishes.output_modes,
        )
    };
    let replies = client.send(params, trace).await?;
    // The stream may stay open for minutes, and many may be open in one isolate.
    mirror.run.content.history = Vec::new();
    mirror.link.context_id = address.context_id;
    Ok(replies)
}

fn take(mirror: &mut Mirror<'_>, event: Event) -> Result<(), Fault> {
    match event {
        Event::Task(task) => mirror.on_snapshot(task),
        Event::Status { address, status } => mirror.on_status(address, status),
        Event::Chunk { address, chunk } => mirror.on_chunk(address, chunk),
        Event::Message { address, said } => mirror.on_message(address, said)?,
        Event::Error { code, message } => return Err(refusal(code, &message)),
    }
    Ok(())
}

async fn follow(mirror: &mut Mirror<'_>, mut events: Events<'_>) -> Result<(), Fault> {
    while mirror.rest_state().is_none() {
        match take_next(mirror, &mut events).await {
            Ok(true) => {}
            Ok(false) => return Ok(()),
            // A stream that breaks or falls silent has lost nothing: the task can be polled.
            Err(fault) if mirror.is_sent() && !fault.is_lasting() => return Ok(()),
            Err(fault) => return Err(fault),
        }
    }
    let aftermath = async { while take_next(mirror, &mut events).await == Ok(true) {} };
    platform::within(AFTERMATH, aftermath).await;
    Ok(())
}

/// Returns false once the stream has ended.
async fn take_next(mirror: &mut Mirror<'_>, events: &mut Events<'_>) -> Result<bool, Fault> {
    let Some(event) = client::next_event(events).await? else {
        return Ok(false);
    };
    take(mirror, event)?;
    if mirror.is_sent() {
        mirror.flush().await?;
    }
    Ok(true)
}

async fn without_task(client: &Client, mut mirror: Mirror<'_>) -> Result<Outcome, Fault> {
    if mirror.rest_state().is_some() {
        return mirror.conclude();
    }
    // The SDKs put a task's id in a Message whether or not they go on to make that task.
    if let Some(address) = mirror.mentioned()
        && let Ok(Some(task)) = poll_briefly(client, &mirror, address).await
    {
        mirror.on_snapshot(task);
        mirror.keep_last_words()?;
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

async fn poll_briefly(
    client: &Client,
    mirror: &Mirror<'_>,
    task: &Address,
) -> Result<Option<Snapshot>, Fault> {
    let polled = platform::within(CONFIRMATION_TIMEOUT, poll(client, mirror, task)).await;
    polled.unwrap_or_else(|| Err(Fault::away("The agent did not answer a poll in time.")))
}

/// Reads the task once its stream is over. `can_wait` is true if a later run would lose nothing that
/// the stream has said.
async fn confirm(client: &Client, mirror: &mut Mirror<'_>, can_wait: bool) -> Result<(), Fault> {
    let is_completed = mirror.rest_state() == Some(State::Completed);
    let mut trouble = Fault::away(
        "The agent's stream said that the task had completed, but the task does not show it.",
    );
    for pause in CONFIRMATION_PAUSES {
        platform::sleep(pause).await;
        match poll_briefly(client, mirror, &mirror.link.address()).await {
            Ok(Some(task)) => mirror.on_snapshot(task),
            Ok(None) => {
                trouble = Fault::lasting(FailureCode::AgentError, "The task was not found there.")
            }
            Err(fault) => trouble = fault,
        }
        if !is_completed || mirror.is_confirmed() {
            return Ok(());
        }
        if trouble.is_lasting() {
            break;
        }
    }
    let has_unreadable_task =
        trouble.code == FailureCode::TaskTooLarge || client::is_garbled_task(&trouble);
    if has_unreadable_task || (trouble.is_away && can_wait) {
        return Err(trouble);
    }
    // It cannot show its tasks, so the stream is all that there will ever be.
    if mirror.has_answer() {
        return Ok(());
    }
    trouble.message.insert_str(
        0,
        "The agent's stream completed with no answer, and its task could not be read. ",
    );
    Err(if trouble.is_lasting() {
        trouble
    } else {
        trouble.waited_out()
    })
}
