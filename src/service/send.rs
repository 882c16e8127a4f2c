//! Sends: a new task or an answer, recognised when it comes again.

use super::{HELD_REQUEST_BYTES, Likeness, Port, SHORT_SUMMARY_BYTES, TaskCopy, Tasks};
use crate::agent::Agent;
use crate::budget::{BRIEF_WAIT, FREE_BYTES, Permit};
use crate::error::{Error, Kind, Result};
use crate::json;
use crate::model::{ContentHash, Digest, Instant, Message, RetryKey, Span, Submit, TaskRef, Trace};
use crate::protocol::{Action, Hold, Log, Read, SHORT_LOG_BYTES, Snapshot, Summary, Until};
use crate::task::{NewTask, Submission};
use std::rc::Rc;

/// A small send itself waits this long, which spares a quick task a second call. Any other wait
/// goes on without the message in memory.
const FIRST_WAIT: Span = Span::seconds(5);
/// An object goes on waiting this long for a caller who has hung up.
const FURTHER_WAIT: Span = Span::minutes(2);
/// While a send waits, its output modes are in memory three times. The usual permit covers a few.
const OUTPUT_MODE_BYTES: usize = 96;
const USUAL_OUTPUT_MODES: usize = 20;

#[derive(Clone)]
pub struct SendRequest {
    pub submit: Submit,
    /// The caller's own name for this send.
    pub key: Option<RetryKey>,
    /// For a new task with no such name.
    pub likeness: Option<Likeness>,
    /// For an answer: the new task to make instead, if its question is no longer open.
    pub if_closed: Option<Box<SendRequest>>,
    pub trace: Trace,
}

/// When a send is to return the task itself.
#[derive(Clone, Copy)]
pub enum Show {
    Never,
    AtOnce,
    /// Once it ends or needs input, if that is before this time.
    AtRest(Instant),
    /// Once it ends or needs input, or else as it is at this time.
    By(Instant),
}

pub struct Sent {
    pub summary: Summary,
    /// If it is short, and the send has not waited.
    context_id: Option<String>,
    pub copy: Option<Rc<TaskCopy>>,
    /// The caller had sent this before.
    pub is_replay: bool,
}

impl Sent {
    /// For a send that was to show the task at once or by some time, or to wait with no limit.
    pub fn shown(&self) -> Result<&TaskCopy> {
        let copy = self.copy.as_deref();
        copy.ok_or_else(|| Error::internal("the send returned no task"))
    }
}

/// How a send is to be answered. It is settled before anything is stored.
pub(super) struct Plan {
    show: Show,
    pub first_read: Read,
    /// For a send that waits.
    open: Option<Permit>,
}

impl<P: Port> Tasks<'_, P> {
    pub async fn send(&self, request: SendRequest, show: Show) -> Result<Sent> {
        let plan = self.plan(&request.submit, show)?;
        let stored = self.store(request, plan.first_read).await?;
        self.confirm(stored, plan).await
    }

    async fn store(&self, mut request: SendRequest, mut then: Read) -> Result<Snapshot> {
        if let Some(asking) = request.submit.task.clone() {
            let if_closed = request.if_closed.take();
            // It may be long, so it is not kept through a wait.
            then.hold.take_if(|_| if_closed.is_some());
            request = match (self.answer(&asking, request, then).await, if_closed) {
                (Err(error), Some(new_task))
                    if matches!(error.kind, Kind::WrongState | Kind::StaleAnswer) =>
                {
                    *new_task
                }
                (answered, _) => return answered,
            };
        }
        self.create(request, then).await
    }

    pub(super) fn plan(&self, submit: &Submit, show: Show) -> Result<Plan> {
        // A short send has needed no permit.
        if self.port.budget().is_full() {
            return Err(Error::no_room());
        }
        let mut first_read = Read::with(Log::UpTo(SHORT_LOG_BYTES));
        let mut open = None;
        match show {
            Show::Never => {
                first_read.log = Log::Never;
                first_read.context_id = true;
                first_read.room = Some(SHORT_SUMMARY_BYTES);
            }
            Show::AtOnce => {}
            Show::AtRest(deadline) | Show::By(deadline) => {
                let modes = submit.output_modes.len().saturating_sub(USUAL_OUTPUT_MODES);
                open = Some(self.stay_open(HELD_REQUEST_BYTES + modes * OUTPUT_MODE_BYTES)?);
                if submit.weight() <= FREE_BYTES / 2 {
                    first_read.hold = Some(Hold {
                        until: Until::Rest,
                        span: FIRST_WAIT.min(deadline - self.arrived),
                    });
                }
            }
        }
        Ok(Plan {
            show,
            first_read,
            open,
        })
    }

    pub(super) async fn confirm(&self, mut stored: Snapshot, plan: Plan) -> Result<Sent> {
        let is_replay = stored.summary.replayed;
        self.port.on_stored(is_replay);
        let context_id = stored.summary.context_id.take();
        if let (Show::AtRest(deadline) | Show::By(deadline), Some(open)) = (plan.show, &plan.open) {
            stored = self.wait_for_rest(stored, deadline, open).await?;
        }
        let mut summary = stored.summary.clone();
        let copy = match plan.show {
            Show::Never => None,
            Show::AtRest(_) if !summary.state.is_at_rest() => None,
            Show::AtRest(deadline) => match self.copy_of(stored, deadline).await {
                Err(error) if error.kind == Kind::NoRoom => None,
                copy => Some(copy?),
            },
            Show::AtOnce | Show::By(_) => {
                Some(self.copy_of(stored, self.reply_by(is_replay)).await?)
            }
        };
        if let Some(copy) = &copy {
            summary = copy.summary.clone();
        }
        Ok(Sent {
            summary,
            context_id,
            copy,
            is_replay,
        })
    }

    /// A refusal would say that the send had not been stored. A retry can be made again.
    fn reply_by(&self, is_replay: bool) -> Instant {
        if is_replay {
            self.port.now() + BRIEF_WAIT
        } else {
            Instant::NEVER
        }
    }

    /// For a reply that is about to be made with no task in it.
    pub async fn context_id_of(&self, sent: &Sent) -> Result<Option<String>> {
        if sent.context_id.is_some() {
            return Ok(sent.context_id.clone());
        }
        let read = Read {
            context_id: true,
            ..Read::default()
        };
        let deadline = self.reply_by(sent.is_replay);
        let found = self.read_by(sent.summary.id, read, deadline).await?;
        Ok(found.summary.context_id)
    }

    async fn wait_for_rest(
        &self,
        mut stored: Snapshot,
        deadline: Instant,
        open: &Permit,
    ) -> Result<Snapshot> {
        while !stored.summary.state.is_at_rest() && self.port.now() < deadline {
            open.renew();
            let id = stored.summary.id;
            drop(stored);
            let next_look = deadline.min(self.port.now() + FURTHER_WAIT);
            stored = self
                .hold(id, Until::Rest, Log::UpTo(SHORT_LOG_BYTES), next_look)
                .await?;
        }
        Ok(stored)
    }

    async fn create(&self, request: SendRequest, then: Read) -> Result<Snapshot> {
        let agent = self.choose_agent(request.submit.skill.as_deref()).await?;
        self.check_sendable(agent, &request.submit)?;
        let request = self.admit(request).await?;
        let identity = self.identify(&request, agent.id(), agent.dedupe)?;
        let likeness = request.likeness.filter(|_| request.key.is_none());
        let SendRequest {
            mut submit, trace, ..
        } = request;
        let context_id = match submit.context_id.take() {
            Some(chosen) => chosen,
            None => self.port.random()?.to_string(),
        };
        let task = NewTask {
            caller: self.principal.caller.clone(),
            agent: agent.id().to_owned(),
            context_id,
            history: std::mem::take(&mut submit.history),
            trailing: std::mem::take(&mut submit.trailing),
            skill: submit.skill.take(),
            submission: identity.submission(submit, trace),
            inheritance: None,
            repeat: likeness.map(|likeness| likeness.repeat),
            retry_of: None,
            webhooks: Vec::new(),
            needs_admission: self
                .port
                .may_have_allowance(self.principal.caller.owner)
                .await,
        };
        let Some(likeness) = likeness else {
            return Ok(identity.hide_own_repeat(self.place(task, then).await?));
        };
        self.place_from(self.first_alike(agent.id(), likeness.digest), task, then)
            .await
    }

    async fn answer(&self, asking: &TaskRef, request: SendRequest, then: Read) -> Result<Snapshot> {
        let found = self.find_to_manage(asking, Read::default()).await?;
        if found.contradicts(request.submit.context_id.as_deref()) {
            return Err(Error::invalid("is not the context of this task")
                .at("contextId")
                .at("message"));
        }
        if request
            .submit
            .seen
            .is_some_and(|seen| seen > found.revision.seq)
        {
            return Err(Error::invalid(
                "X-Seen-Event-ID is not the id of an event of this task.",
            ));
        }
        let agent = self.agents.find(&found.agent)?;
        match agent {
            Some(agent) => self.check_sendable(agent, &request.submit)?,
            None if self.has_sent(&found) => {}
            // The agent is gone from the settings for now, and with it any scope of its own.
            None => self.principal.scopes.require_named(&found.agent)?,
        }
        let dedupes = agent.is_none_or(|agent| agent.dedupe);
        let request = self.admit(request).await?;
        let identity = self.identify(&request, &found.agent, dedupes)?;
        let submission = identity.submission(request.submit, request.trace);
        Ok(identity.hide_own_repeat(
            self.act(&found, Action::Answer(Box::new(submission)), then)
                .await?,
        ))
    }

    pub(super) fn check_sendable(&self, agent: &Agent, submit: &Submit) -> Result<()> {
        self.principal
            .scopes
            .require_send(agent.id(), agent.scope.as_deref())?;
        for message in submit.messages() {
            agent.check(
                message,
                self.principal.caller.owner,
                &self.agents.open_hosts,
            )?;
        }
        Ok(())
    }

    /// Checks the webhook, and then the rate limit, so that a send which is refused is not counted.
    async fn admit(&self, request: SendRequest) -> Result<SendRequest> {
        if let Some(webhook) = &request.submit.webhook {
            self.port.check_webhook_url(&webhook.url)?;
        }
        self.count_send().await?;
        Ok(request)
    }

    pub(super) async fn count_send(&self) -> Result<()> {
        self.port.count_send(self.principal.caller.owner).await
    }

    /// For an upload, which does not say which agent it is for.
    pub fn require_some_send(&self) -> Result<()> {
        if self.agents.all().iter().any(|agent| self.may_send(agent)) {
            return Ok(());
        }
        self.principal.scopes.require_manage(None)
    }

    pub fn may_send(&self, agent: &Agent) -> bool {
        let scopes = &self.principal.scopes;
        scopes
            .require_send(agent.id(), agent.scope.as_deref())
            .is_ok()
    }

    fn identify(&self, request: &SendRequest, agent: &str, dedupes: bool) -> Result<Identity> {
        let submit = &request.submit;
        let is_callers = request.key.is_some() || (dedupes && !submit.message.id.is_empty());
        let content = if is_callers {
            content_hash(&submit.message, submit)?
        } else {
            // Only the edge can repeat this send, and a random name makes that safe.
            ContentHash(self.port.random()?)
        };
        let name = match request.key {
            Some(key) => key.0,
            None => name_by_content(content, submit),
        };
        let key = Digest::of(
            "retry",
            &[self.principal.key.0.bytes(), agent.as_bytes(), name.bytes()],
        );
        Ok(Identity {
            key: RetryKey(key),
            content,
            wording: if request.key.is_some() {
                Some(wording_hash(submit)?)
            } else {
                None
            },
            is_callers,
        })
    }
}

/// What a send is recognised by when it comes again.
struct Identity {
    key: RetryKey,
    content: ContentHash,
    wording: Option<ContentHash>,
    /// The key comes from what the caller sent, and was not drawn here.
    is_callers: bool,
}

impl Identity {
    /// A repeat under a key of the edge's own is the edge's, and none of the caller's business.
    fn hide_own_repeat(&self, mut stored: Snapshot) -> Snapshot {
        stored.summary.replayed &= self.is_callers;
        stored
    }

    fn submission(&self, submit: Submit, mut trace: Trace) -> Submission {
        trace.wishes.output_modes = submit.output_modes;
        Submission {
            message: submit.message,
            metadata: submit.metadata,
            webhook: submit.webhook,
            key: self.key,
            content: self.content,
            wording: self.wording,
            trace,
            is_timeless: false,
            seen: submit.seen,
        }
    }
}

/// The same words for another question are another answer.
fn name_by_content(content: ContentHash, submit: &Submit) -> Digest {
    match submit.seen {
        Some(seen) if submit.task.is_some() => content.0.derive("question", seen.into()),
        _ => content.0,
    }
}

/// Equal for two sends that differ only in key order, white space or dialect. Task ids derive from
/// it, so a change here makes retries across that deploy into new tasks.
fn content_hash(message: &Message, submit: &Submit) -> Result<ContentHash> {
    let content = (
        message,
        [&submit.history, &submit.trailing],
        &submit.metadata,
        [&submit.context_id, &submit.skill],
        submit.task.as_ref().map(|task| task.id),
    );
    let canonical = json::canonical(&json::save(&content)?.into_vec());
    Ok(ContentHash(Digest::of("content", &[&canonical])))
}

/// The same, less the message's id. Clients draw a new one when they repeat a call.
fn wording_hash(submit: &Submit) -> Result<ContentHash> {
    let unnamed = Message {
        id: String::new(),
        ..submit.message.clone()
    };
    content_hash(&unnamed, submit)
}
