//! Answers the edge's calls.

use super::watch::HEARTBEAT;
use super::{Driver, Host};
use crate::error::{Error, Kind, Result};
use crate::model::{Instant, Nonce, Report, RetryKey, Span, TaskId};
use crate::protocol::{Action, Log, MAX_LEASE, Place, Read, Summary, TaskCall, TaskReply, Until};
use crate::task::{Command, Head, NewTask, Phase, Verdict};
use std::rc::Rc;

/// How long an edge may keep a task that has ended. It bounds how long a deleted one is seen.
const COPY_LIFETIME: Span = Span::minutes(5);
/// One row written allows leases for this long, and a restart in that time waits out the last one.
const LEASING_SPELL: Span = Span::minutes(2);
/// Bounds how long an edge whose clock is ahead can hold a change back.
const MAX_CLOCK_LAG: Span = Span::seconds(5);

impl<H: Host> Driver<H> {
    /// The log that the reply announces is read with [`Self::log_piece`] or [`Self::watch`].
    pub async fn call(&self, call: TaskCall) -> TaskReply {
        let reply = match call {
            TaskCall::Create {
                id,
                place,
                task,
                then,
            } => {
                self.create(id, place, Rc::unwrap_or_clone(task), then)
                    .await
            }
            TaskCall::Read(read) if read.expired_too => self
                .unerased()
                .await
                .map(|head| TaskReply::Task(Summary::of(&head))),
            TaskCall::Read(read) => self.read(read, Verdict::Applied).await,
            TaskCall::Act {
                nonce,
                action,
                then,
            } => self.act(nonce, action, then).await,
            TaskCall::Watch { nonce, .. } => self
                .named(nonce)
                .await
                .map(|head| TaskReply::Task(Summary::of(&head))),
            TaskCall::Callback { token, key, report } => self.callback(token, key, report).await,
        };
        reply.unwrap_or_else(TaskReply::Refused)
    }

    async fn visible(&self) -> Result<Rc<Head>> {
        let head = self.current().await?.ok_or_else(Error::task_not_found)?;
        self.revive(&head)?;
        Some(head)
            .filter(|head| head.is_visible())
            .ok_or_else(Error::task_not_found)
    }

    async fn named(&self, nonce: Nonce) -> Result<Rc<Head>> {
        Some(self.visible().await?)
            .filter(|head| head.nonce == nonce)
            .ok_or_else(Error::task_not_found)
    }

    async fn create(
        &self,
        id: TaskId,
        place: Place,
        new: NewTask,
        then: Read,
    ) -> Result<TaskReply> {
        let Some(head) = self.current().await? else {
            let rules = self.host.rules(&new.agent)?;
            if rules.policy.is_none() {
                // During a deploy the edge can know an agent before this object does.
                return Err(Kind::Unavailable
                    .because("The agent is being deployed or removed. Try again shortly."));
            }
            self.save(
                Head::open(id, new, self.host.random()?, rules, self.host.now())?,
                None,
            )?;
            return self.read(then, Verdict::Applied).await;
        };
        let receipt = new.submission.receipt(self.host.now());
        let webhook = new.submission.webhook.clone();
        drop(new);
        if head.is_visible() && self.store.outline(&self.host)?.has_seen(&receipt)? {
            webhook
                .map(|webhook| self.commit(Command::SetWebhook(webhook)))
                .transpose()?;
            return self.read(then, Verdict::Replayed).await;
        }
        let Place::First { spent } = place else {
            return Ok(TaskReply::Spent);
        };
        // Edges that race here all get the one successor that the first of them caused.
        let successor = match head.successor {
            Some(successor) if Some(successor) != spent => successor,
            _ => TaskId(self.host.random()?),
        };
        self.commit(Command::NameSuccessor(successor))?;
        Ok(TaskReply::Moved(successor))
    }

    async fn act(&self, nonce: Nonce, action: Action, then: Read) -> Result<TaskReply> {
        if !matches!(action, Action::Delete) {
            self.named(nonce).await?;
        }
        let verdict = match action {
            Action::Answer(submission) => self.change(Command::Answer(submission)).await?,
            Action::Cancel { key } => self.change(Command::Cancel { key }).await?,
            Action::SetWebhook(webhook) => self.commit(Command::SetWebhook(webhook))?,
            Action::DeleteWebhook(id) => self.commit(Command::DeleteWebhook(id))?,
            Action::Delete => return self.delete(nonce).await,
        };
        self.read(then, verdict).await
    }

    /// A task past its retention is hidden, but keeps its content while a webhook is owed it.
    async fn unerased(&self) -> Result<Rc<Head>> {
        match self.current().await? {
            Some(head) if head.phase != Phase::Erased => Ok(head),
            _ => Err(Error::task_not_found()),
        }
    }

    async fn delete(&self, nonce: Nonce) -> Result<TaskReply> {
        if self.unerased().await?.nonce != nonce {
            return Err(Error::task_not_found());
        }
        self.commit(Command::Delete)?;
        Ok(TaskReply::Task(Summary::of(&*self.existing()?)))
    }

    async fn callback(
        &self,
        token: String,
        key: RetryKey,
        mut report: Report,
    ) -> Result<TaskReply> {
        // Checked before any wait, so that a stranger cannot keep leases from being granted.
        if !self
            .stored()?
            .is_some_and(|head| head.accepts_callback_token(&token))
        {
            return Err(Error::callback_token());
        }
        if let Err(error) = self.host.rules(&self.existing()?.agent) {
            self.on_bad_settings()?;
            return Err(error);
        }
        if let Some(head) = self.current().await? {
            self.revive(&head)?;
            report
                .outcome
                .iter_mut()
                .for_each(|outcome| self.host.conceal(&head.agent, outcome));
        }
        match self
            .change(Command::Callback { token, key, report })
            .await?
        {
            Verdict::Overflowed => Err(Kind::TaskTooLarge
                .because("The update would take the task past 16 MiB, and the task has failed.")),
            verdict => Ok(TaskReply::Task(Summary {
                replayed: verdict == Verdict::Replayed,
                ..Summary::of(&*self.existing()?)
            })),
        }
    }

    async fn read(&self, read: Read, verdict: Verdict) -> Result<TaskReply> {
        let arrived = self.host.now();
        let mut head = self.visible().await?;
        while let Some(hold) = read.hold {
            let happened = match hold.until {
                Until::Rest => head.state.is_at_rest(),
                Until::Leaves(revision) => head.revision() != revision || head.state.has_ended(),
            };
            let left = arrived + hold.span - self.host.now();
            if happened || left.is_zero() {
                break;
            }
            // Looking again now and then lets this request notice a lost alarm, or a replaced object.
            self.next_change_or(left.min(HEARTBEAT)).await?;
            head = self.named(head.nonce).await?;
        }
        if !read.lease.is_zero() {
            self.leases.changes_pass().await;
            head = Some(self.existing()?)
                .filter(|head| head.is_visible())
                .ok_or_else(Error::task_not_found)?;
        }
        // A lease counted from a clock that lags would end here before it does at the edge.
        let arrived = read.sent.clamp(arrived, arrived + MAX_CLOCK_LAG);
        let waited = self.host.now() - arrived;
        let with_log = match read.log {
            Log::Never => false,
            Log::Always => true,
            Log::AtRest => head.state.is_at_rest(),
            Log::Unless(known) => known != head.revision(),
            Log::UpTo(bytes) => head.bytes <= bytes,
        };
        Ok(TaskReply::Task(Summary {
            log: if with_log { head.bytes } else { 0 },
            good_for: self.promise(&head, read.lease.min(MAX_LEASE), arrived)?,
            waited,
            replayed: verdict == Verdict::Replayed,
            webhooks: head
                .hooks
                .iter()
                .filter(|_| read.webhooks)
                .map(|hook| hook.config.without_secrets())
                .collect(),
            context_id: if read.context_id {
                Some(self.store.outline(&self.host)?.context_id.clone())
            } else {
                None
            },
            ..Summary::of(&head)
        }))
    }

    /// How long the task will stay as it is, counted from when the call `arrived`.
    fn promise(&self, head: &Head, lease: Span, arrived: Instant) -> Result<Span> {
        let now = self.host.now().max(arrived);
        if head.state.has_ended() {
            return Ok(head
                .purge_at()
                .map_or(COPY_LIFETIME, |at| (at - now).min(COPY_LIFETIME)));
        }
        if lease.is_zero() {
            return Ok(Span::ZERO);
        }
        // Half a spell of slack allows for the next instance's clock being ahead of this one's.
        if head.leasing_until < now + LEASING_SPELL / 2 {
            self.commit(Command::AllowLeases {
                until: now + LEASING_SPELL,
            })?;
        }
        self.leases.grant(head, lease, now);
        Ok(now - arrived + lease)
    }
}
