//! Forwards to an existing A2A agent, in 1.0 or 0.3.
//!
//! A turn's message is sent once, on a stream where the upstream has one. From the moment the
//! upstream's task id is stored, every later run only polls it.

mod client;
mod mirror;

use super::{Attempt, Kind, Run, run};
use crate::error::Result;
use crate::json::object;
use crate::json::read::Object;
use crate::model::{FailureCode, Fault, Message, Outcome, State};
use crate::outbound::Endpoint;
use crate::platform::Env;
use crate::task::Task;
use crate::wire::a2a::errors;
use crate::wire::a2a::params::Method;
use crate::wire::a2a::upstream::{self, Event};
use crate::wire::card::Profile;
use client::{Client, Replies};
use futures_util::future::LocalBoxFuture;
use mirror::{Link, Mirror};

pub const SETTINGS: &[&str] = &["url", "service", "token_secret"];

pub fn build(settings: &Object<'_>, env: &Env) -> Result<Box<dyn Kind>> {
    Ok(Box::new(A2a(Client::new(Endpoint::from_settings(settings, env)?))))
}

struct A2a(Client);

impl Kind for A2a {
    fn run<'a>(&'a self, run: Run<'a>) -> Attempt<'a> {
        Box::pin(async move {
            let mut mirror = Mirror::new(run, &self.0.endpoint)?;
            if let Some(id) = mirror.link.task_id.clone() {
                // Also before an answer is sent: an earlier run may have sent it, and died before it could say so.
                let event = self.0.call(Method::Get, Some(&id), object! {}, mirror.run.task).await?.only().await?;
                if mirror.is_sent() || mirror.shows_answer(&event) || matches!(event, Event::Error { .. }) {
                    return Ok(mirror.take(event, true).await?.unwrap_or_else(|| mirror.poll_later()));
                }
            }
            self.send(&mut mirror).await
        })
    }

    fn endpoint(&self) -> Option<&Endpoint> {
        Some(&self.0.endpoint)
    }

    fn recalls(&self) -> bool {
        true
    }

    fn recall<'a>(&'a self, task: &'a Task) -> Attempt<'a, ()> {
        Box::pin(async move {
            let Some(id) = Link::read(&run::checkpoint(task))?.task_id else { return Ok(()) };
            match async { self.0.call(Method::Cancel, Some(&id), object! {}, task).await?.only().await }.await {
                Ok(Event::Error { code: errors::INTERNAL, .. }) => {
                    Err(Fault::passing("The agent had an internal error."))
                }
                Err(fault) if fault.retry_after.is_some() => Err(fault),
                _ => Ok(()),
            }
        })
    }

    fn profile(&self) -> LocalBoxFuture<'_, Profile> {
        Box::pin(async {
            let Some(card) = self.0.card_for_display().await else { return Profile::default() };
            let conceal = |text: &mut String| *text = self.0.endpoint.secrets.conceal(text);
            let mut profile = Profile {
                description: card.description.clone().unwrap_or_default(),
                skills: card.skills.clone(),
                ..Profile::default()
            };
            conceal(&mut profile.description);
            for skill in &mut profile.skills {
                [&mut skill.name, &mut skill.description]
                    .into_iter()
                    .chain(&mut skill.tags)
                    .chain(&mut skill.examples)
                    .for_each(conceal);
            }
            profile
        })
    }
}

impl A2a {
    async fn send(&self, mirror: &mut Mirror<'_>) -> Result<Outcome, Fault> {
        let mut replies = self.post(mirror).await?;
        mirror.run.document.history = Vec::new();
        let mut last_word = None;
        loop {
            match replies.next().await {
                Ok(Some(event)) => {
                    last_word = if let Event::Message(message) = &event { message.clone() } else { None };
                    if let Some(outcome) = mirror.take(event, false).await? {
                        return Ok(outcome);
                    }
                }
                // Some agents answer within a task by a message, and close the stream on it.
                Ok(None) if last_word.is_some() => return Ok(Outcome::Rest(State::Completed, last_word)),
                Err(fault) if fault.retry_after.is_none() || !mirror.is_sent() => return Err(fault),
                // A stream that ends early or falls silent has lost nothing: the task can be polled.
                _ if mirror.is_sent() => return Ok(mirror.poll_later()),
                _ => {
                    return Err(
                        Fault::lasting(FailureCode::InvalidAgentResponse, "The agent's reply named no task.").retried()
                    );
                }
            }
        }
    }

    async fn post(&self, mirror: &Mirror<'_>) -> Result<Replies<'_>, Fault> {
        let (Run { task, document, .. }, link) = (&mirror.run, &mirror.link);
        let card = self.0.card().await?;
        // The upstream sees one client, so nothing that a caller can choose may name another's work there.
        let message = Message {
            id: task.turn_key().to_string(),
            reference_task_ids: Vec::new(),
            ..mirror.run.message()?.clone()
        };
        let address = object! {
            "taskId": link.task_id.as_ref(),
            "contextId": link.context_id.clone().unwrap_or(task.agent_context().to_string()),
        };
        let params = upstream::send(card.binding.protocol(), &message, address, document.turn_metadata());
        self.0.call(if card.streams { Method::Stream } else { Method::Send }, None, params, task).await
    }
}
