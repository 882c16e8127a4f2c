//! One run against an upstream: a poll, or a send that is followed for as long as its stream lasts.

use super::client::Client;
use super::mirror::{Mirror, Polled};
use super::replies::{self, Reading, Replies, refusal};
use super::upstream::{self, Address, Binding, Event, langgraph};
use crate::a2a::{Method, errors};
use crate::agent::Run;
use crate::json::{Json, object, read};
use crate::model::time::SECOND;
use crate::model::{Digest, FailureCode, Fault, Message, Outcome, Span};
use crate::outbound::{Events, FollowUp};
use crate::platform::now;

/// Some upstreams send their answer after their final status, and some never close the stream.
/// So it is read until there has been no output and no thought for this long.
const AFTERMATH: Span = SECOND;
const CONFIRMATION_TIMEOUT: Span = Span::seconds(10);

struct Follower<'a> {
    client: &'a Client,
    run: Run<'a>,
    mirror: Mirror<'a>,
    is_langgraph: bool,
}

pub async fn run<'a>(client: &'a Client, run: Run<'a>) -> Result<Outcome, Fault> {
    let mut follower = Follower {
        client,
        mirror: Mirror::new(run.task, &run.content)?,
        run,
        is_langgraph: false,
    };
    let outcome = follower.attempt().await;
    let updates = follower.mirror.take_updates()?;
    follower.run.reporter.send_with_outcome(updates);
    outcome
}

impl<'a> Follower<'a> {
    async fn attempt(&mut self) -> Result<Outcome, Fault> {
        if self.mirror.is_sent() {
            let follow_up = FollowUp {
                kept: &self.run.keep_only(self.mirror.weight()),
                time_limit: None,
            };
            let polled = self.poll(Some(follow_up)).await?;
            return self.mirror.on_poll(polled, now());
        }
        // An earlier run may have sent this turn's answer, and died before it could say so.
        if self.mirror.link.task_id.is_some() {
            match self.poll(None).await? {
                Polled::Task(task) if self.mirror.shows_answer(&task) => {
                    self.mirror.on_snapshot(*task, now());
                    return self.mirror.conclude(now());
                }
                Polled::NoSuchTask => return Err(self.mirror.on_loss()),
                Polled::Task(_) | Polled::NoSuchMethod => {}
            }
        }
        let replies = self.send().await?;
        self.run.put_content_away();
        let mut kept = match replies {
            Replies::One(reading, kept) => {
                self.take(reading.into_event()?)?;
                kept
            }
            Replies::Stream(mut events) => {
                self.follow(&mut events).await?;
                events.close()
            }
        };
        kept.set(self.mirror.weight());
        if !self.mirror.on_reply_end(now())? {
            return self.mirror.conclude(now());
        }
        self.flush().await?;
        let follow_up = FollowUp {
            kept: &kept,
            time_limit: Some(CONFIRMATION_TIMEOUT),
        };
        match self.poll(Some(follow_up)).await {
            Ok(polled) => self.mirror.on_poll(polled, now()),
            Err(fault) => self.mirror.on_unread(fault, now()),
        }
    }

    /// An upstream that holds the task is worth waiting for, so a poll that fails means that it is away.
    /// Only a Task that is too large or cannot be read will be the same at the next poll.
    async fn poll(&self, follow_up: Option<FollowUp<'_>>) -> Result<Polled, Fault> {
        let address = self.mirror.link.address();
        let upstream = self.client.upstream().await.map_err(Fault::waited_out)?;
        let asked = self
            .client
            .ask(Method::Get, &address, self.run.task, follow_up);
        let mut event = match asked.await {
            Ok(Reading::Garbled { fault, task_id }) if task_id == address.task_id => {
                return Err(fault);
            }
            Ok(reading) => reading.into_event().map_err(Fault::waited_out)?,
            Err(fault) if fault.code == FailureCode::TaskTooLarge => return Err(fault),
            Err(fault) => return Err(fault.waited_out()),
        };
        if upstream.card.is_langgraph {
            langgraph::adapt(&mut event);
        }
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
            Event::Message { .. } | Event::Status { .. } | Event::Chunk { .. } => Err(
                Fault::passing("The agent answered a poll with something other than the Task.")
                    .waited_out(),
            ),
        }
    }

    /// The upstream sees one client, so nothing that a caller can choose may name another's work there.
    async fn send(&mut self) -> Result<Replies<'a>, Fault> {
        let turn = self.run.task;
        let card = &self.client.upstream().await?.card;
        self.is_langgraph = card.is_langgraph;
        let mut message = Message {
            id: turn.turn_key().to_string(),
            reference_task_ids: Vec::new(),
            ..self.run.message()?.clone()
        };
        if card.interface.binding == Binding::AgentOs {
            message.metadata = Some(self.with_scoped_user(message.metadata.as_ref())?);
        }
        let mut address = self.mirror.link.address();
        address
            .context_id
            .get_or_insert_with(|| turn.context.to_string());
        let metadata = self.run.content.turn_metadata();
        let modes = &turn.trace.wishes.output_modes;
        let params = |protocol| upstream::send(protocol, &message, &address, metadata, modes);
        let reporter = &self.run.reporter;
        reporter.expect_checkpoint(address.task_id.is_none());
        let replies = self.client.send(params, turn).await?;
        let Address { context_id, .. } = address;
        self.mirror.link.context_id = context_id;
        Ok(replies)
    }

    /// AgentOS keeps memories by `userId`, and gives all who name none the same.
    fn with_scoped_user(&self, metadata: Option<&Json>) -> Result<Json, Fault> {
        let named = metadata.and_then(|metadata| read::object(metadata.raw()).ok()?.raw("userId"));
        let named = named.map_or("", |user| user.get());
        let caller = self.run.task.caller.key();
        let user = Digest::of("agent user", &[caller.0.bytes(), named.as_bytes()]);
        let scoped = Json::build(object! { "userId": user })?;
        Ok(Json::merge(
            &metadata.into_iter().chain([&scoped]).collect::<Vec<_>>(),
        )?)
    }

    fn take(&mut self, mut event: Event) -> Result<(), Fault> {
        if self.is_langgraph {
            langgraph::adapt(&mut event);
        }
        self.mirror.take(event, now())
    }

    async fn flush(&mut self) -> Result<(), Fault> {
        self.run.reporter.send(self.mirror.take_updates()?).await;
        Ok(())
    }

    async fn follow(&mut self, events: &mut Events<'_>) -> Result<(), Fault> {
        events.keep(self.mirror.weight());
        while !self.mirror.is_at_rest() {
            match self.take_next(events).await {
                Ok(true) => {}
                Ok(false) => return Ok(()),
                // Whatever is wrong with the stream, the task itself can be polled.
                Err(fault) if self.mirror.is_sent() && fault.code != FailureCode::TaskTooLarge => {
                    self.mirror.on_broken_stream(fault);
                    return Ok(());
                }
                Err(fault) => return Err(fault),
            }
        }
        events.end_within(AFTERMATH);
        loop {
            match self.take_next(events).await {
                Ok(true) => {}
                Err(fault) if fault.code == FailureCode::TaskTooLarge => return Err(fault),
                Ok(false) | Err(_) => return Ok(()),
            }
        }
    }

    /// Returns false once the stream has ended.
    async fn take_next(&mut self, events: &mut Events<'_>) -> Result<bool, Fault> {
        let event = match replies::next(events).await? {
            None => return Ok(false),
            // Skipped only where a task will show how the work ended. Else it may be an error.
            Some(Reading::Foreign(_)) if self.mirror.is_sent() => return Ok(true),
            Some(reading) => reading.into_event()?,
        };
        let is_thought = matches!(event, Event::Chunk { chunk: None, .. });
        self.take(event)?;
        if self.mirror.is_at_rest() && (is_thought || self.mirror.has_new_output()) {
            events.end_within(AFTERMATH);
        }
        if !self.mirror.is_sent() {
            // It answers with no task, so only a hang-up can stop it.
            self.run.reporter.expect_checkpoint(false);
        }
        events.keep(self.mirror.weight());
        self.flush().await?;
        Ok(true)
    }
}
