//! Sends: a new task or an answer, recognised when it comes again.

use super::Service;
use crate::agent::Agent;
use crate::edge::exchange::Outgoing;
use crate::error::{Error, Kind, Result, excerpt};
use crate::json;
use crate::model::{
    ContentHash, Digest, Instant, RetryKey, SendMode, Span, Submit, TaskId, Webhook,
};
use crate::objects::{self, Snapshot};
use crate::platform;
use crate::protocol::{Action, Hold, Log, Place, Read, Summary, TaskCall, TaskReply, Until};
use crate::task::{NewTask, Submission};
use crate::wire::card::Profile;
use crate::wire::http;
use crate::wire::rest;
use futures_util::future::join_all;
use std::ops::ControlFlow::{Break, Continue};
use std::rc::Rc;

/// The send itself waits this long, which spares a quick task a second call. A longer wait goes on
/// without the message in memory.
const FIRST_WAIT: Span = Span::seconds(5);
/// An object goes on waiting this long for a caller who has hung up.
const FURTHER_WAIT: Span = Span::minutes(2);
/// The first object, a spent successor, the first again and a new successor, with room for a race.
const MAX_HOPS: usize = 8;

impl Service<'_> {
    pub(super) async fn send(&self, send: Submit) -> Result<Outgoing> {
        let mode = send.mode;
        let deadline = match mode {
            SendMode::Blocking => Some(Instant::NEVER),
            SendMode::Acknowledge => self.preferred_wait().map(|span| self.now + span),
            SendMode::Immediate | SendMode::Stream => None,
        };
        let then = match deadline {
            Some(deadline) => Read {
                hold: Some(Hold {
                    until: Until::Rest,
                    span: FIRST_WAIT.min(deadline - self.now),
                }),
                ..Read::with(Log::AtRest)
            },
            None => Read::with(if mode == SendMode::Immediate {
                Log::Always
            } else {
                Log::Never
            }),
        };
        let then = Read {
            context_id: mode == SendMode::Acknowledge,
            ..then
        };
        let (mut sent, replayed) = self.submit(send, then).await?;
        let context_id = sent.summary.context_id.take();
        while let Some(deadline) =
            deadline.filter(|deadline| sent.document.is_none() && platform::now() < *deadline)
        {
            sent = self
                .hold(
                    sent.summary.id,
                    Until::Rest,
                    Log::AtRest,
                    deadline.min(platform::now() + FURTHER_WAIT),
                )
                .await?;
        }
        let Snapshot { summary, document } = sent;
        let mut reply: Outgoing = match document {
            _ if mode == SendMode::Stream => self.stream_send(&summary, replayed).await?,
            Some(task) => self
                .dialect
                .sent(&task, self.view, mode != SendMode::Immediate)
                .header("etag", http::etag(summary.revision))
                .into(),
            None => rest::accepted(
                summary.id,
                summary.state,
                summary.created_at,
                context_id.as_deref(),
            )
            .into(),
        };
        reply.response = reply.response.replayed(replayed);
        Ok(reply)
    }

    /// Returns the task, and whether the caller had sent this before.
    async fn submit(&self, mut send: Submit, then: Read) -> Result<(Snapshot, bool)> {
        let asked = self.asked_task(&send).await?;
        let agent = match &asked {
            Some(task) => self.settings.agent(&task.agent),
            None => Some(self.choose_agent(send.skill.as_deref()).await?),
        };
        if let Some(agent) = agent {
            self.principal
                .scopes
                .require_send(agent.id(), agent.scope.as_deref())?;
            send.history
                .iter()
                .chain([&send.message])
                .chain(&send.trailing)
                .try_for_each(|message| {
                    agent.check_parts(message)?;
                    agent.kind.check(message, &self.settings.webhook_hosts)
                })?;
        } else if let Some(task) = &asked
            && task.caller != self.principal.key
        {
            // The agent is gone from the settings for now, and with it the scope that it may have had.
            self.principal
                .scopes
                .require_send(&task.agent, Some(&format!("agents:{}:run", task.agent)))?;
        }
        // Some clients attach their webhook to every message, so the same one must get the same id.
        let by_url = |webhook: &Webhook| Ok(Digest::of("webhook", &[webhook.url.as_bytes()]));
        send.webhook = send
            .webhook
            .map(|webhook| self.admit_webhook(webhook, by_url))
            .transpose()?;
        if !self
            .exchange
            .env
            .within_limit("SEND_LIMIT", || self.principal.caller.owner.to_string())
            .await
        {
            return Err(Kind::RateLimited.because("Too many messages from this owner."));
        }

        let agent_id = asked
            .as_ref()
            .map(|task| task.agent.as_str())
            .or(agent.map(Agent::id))
            .unwrap_or_default();
        let content = content_digest(&send)?;
        let dedupes = !send.message.id.is_empty() && agent.is_none_or(|agent| agent.dedupe);
        let retry_key = self
            .exchange
            .idempotency_key()
            .or(dedupes.then_some(content));
        // With no key from the caller, a random one still makes the edge's own retries safe.
        let key = Digest::of(
            "retry",
            &[
                self.principal.key.0.bytes(),
                agent_id.as_bytes(),
                retry_key.map_or_else(platform::random, Ok)?.bytes(),
            ],
        );
        let wording = match self.exchange.idempotency_key() {
            Some(_) => Some(wording_digest(&mut send)?),
            None => None,
        };
        let Submit {
            history,
            message,
            trailing,
            skill,
            metadata,
            webhook,
            context_id,
            output_modes,
            ..
        } = send;
        let trace = self.exchange.trace(output_modes)?;
        let submission = Submission {
            message,
            metadata,
            webhook,
            key: RetryKey(key),
            content: ContentHash(content),
            wording: wording.map(ContentHash),
            trace,
        };
        let sent = match &asked {
            Some(task) => {
                self.act(task, Action::Answer(Box::new(submission)), then)
                    .await?
            }
            None => {
                let context_id =
                    context_id.map_or_else(|| platform::random().map(|id| id.to_string()), Ok)?;
                let task = NewTask {
                    caller: self.principal.caller.clone(),
                    agent: agent_id.to_owned(),
                    context_id,
                    history,
                    trailing,
                    skill,
                    submission,
                };
                self.create(task, then).await?
            }
        };
        let replayed = sent.summary.replayed && retry_key.is_some();
        Ok((sent, replayed))
    }

    async fn asked_task(&self, send: &Submit) -> Result<Option<Summary>> {
        let Some(task) = &send.task else {
            return Ok(None);
        };
        let found = self.manageable(task).await?;
        if found.contradicts(send.context_id.as_deref()) {
            return Err(Error::invalid("is not the context of this task")
                .at("contextId")
                .at("message"));
        }
        Ok(Some(found))
    }

    /// By the route, by an agent's id, by one of its skills' ids, or by default.
    async fn choose_agent(&self, skill: Option<&str>) -> Result<&Agent> {
        let settings = self.settings;
        if let Some(agent) = self.routed_agent()? {
            return Ok(agent);
        }
        let named = match skill {
            Some(id) => settings.agent(id),
            None => settings.default_agent(),
        };
        if let Some(agent) = named {
            return Ok(agent);
        }
        // What follows may call upstream agents, and lists what the server has.
        self.check_manages(None)?;
        let has_skill = |profile: &Profile| {
            profile
                .skills
                .iter()
                .any(|each| Some(each.id.as_str()) == skill)
        };
        let mut matches: Vec<&Agent> = settings
            .agents
            .iter()
            .filter(|agent| has_skill(&agent.declared))
            .collect();
        let mut known = Vec::new();
        if matches.is_empty() {
            let profiles = join_all(settings.agents.iter().map(Agent::profile)).await;
            for (agent, profile) in settings.agents.iter().zip(profiles) {
                if has_skill(&profile) {
                    matches.push(agent);
                }
                known.push(agent.id().to_owned());
                known.extend(
                    profile
                        .skills
                        .into_iter()
                        .map(|each| each.id)
                        .filter(|id| id != agent.id()),
                );
            }
        }
        let problem = match (skill, matches.as_slice()) {
            (_, [agent]) => return Ok(agent),
            (None, _) => {
                format!(
                    "is required, as this server has no default agent. The known ones are: {}",
                    known.join(", ")
                )
            }
            (Some(skill), []) => {
                format!(
                    "\"{}\" is not known. The known ones are: {}",
                    excerpt(skill, 64),
                    known.join(", ")
                )
            }
            (Some(skill), several) => {
                let ids: Vec<_> = several.iter().map(|agent| agent.id()).collect();
                format!(
                    "\"{}\" is ambiguous: several agents have it. Name one of them: {}",
                    excerpt(skill, 64),
                    ids.join(", ")
                )
            }
        };
        Err(Error::invalid(problem).at("skill"))
    }

    /// The task's id is its retry key, so a retry reaches the same object with no second store.
    async fn create(&self, task: NewTask, then: Read) -> Result<Snapshot> {
        let first = TaskId(task.submission.key.0.derive("task", 0));
        let (task, mut target) = (Rc::new(task), (first, Place::First { spent: None }));
        for _ in 0..MAX_HOPS {
            let (id, place) = target;
            let call = TaskCall::Create {
                id,
                place,
                task: task.clone(),
                then,
            };
            let hop = objects::retrying(async || {
                let mut reply = objects::ReplyReader::new(self.object(id).request(&call).await?);
                Ok(match reply.head().await? {
                    TaskReply::Task(summary) => Break(reply.fold(summary).await?),
                    TaskReply::Moved(successor) => Continue((successor, Place::Successor)),
                    _ => Continue((first, Place::First { spent: Some(id) })),
                })
            });
            match hop.await? {
                Break(snapshot) => return Ok(snapshot),
                Continue(next) => target = next,
            }
        }
        Err(Kind::Unavailable.because("the retry key's task kept moving"))
    }
}

/// Equal for two sends that differ only in key order, white space or dialect. Task ids derive from
/// it, so a change here makes retries across that deploy into new tasks.
fn content_digest(send: &Submit) -> Result<Digest> {
    let content = (
        &send.message,
        [&send.history, &send.trailing],
        &send.metadata,
        [&send.context_id, &send.skill],
        send.task.as_ref().map(|task| task.id),
    );
    Ok(Digest::of(
        "content",
        &[&json::canonical(&json::save(&content)?.into_vec())],
    ))
}

/// The same, less the message's id. Clients draw a new one when they repeat a call.
fn wording_digest(send: &mut Submit) -> Result<Digest> {
    let id = std::mem::take(&mut send.message.id);
    let wording = content_digest(send);
    send.message.id = id;
    wording
}
