//! Answers the edge's calls.

use super::tickets::Applicant;
use super::{Driver, Host};
use crate::budget::Holder;
use crate::error::{Error, Result};
use crate::model::{Nonce, Report, RetryKey, Update};
use crate::protocol::{Action, Read, Summary, TaskCall, TaskReply, framing};
use crate::task::{Command, Head, Phase, Submission, Verdict};
use std::rc::Rc;

impl<H: Host> Driver<H> {
    pub(super) async fn call(&self, call: TaskCall) -> Result<TaskReply> {
        // All but the reads are boxed, so that their futures are not as large as the largest of them.
        let summary = match call {
            TaskCall::Create {
                id,
                place,
                task,
                then,
            } => {
                return Box::pin(self.create(id, place, Rc::unwrap_or_clone(task), then)).await;
            }
            TaskCall::Read(read) if read.expired_too => self.summary(&*self.unerased().await?),
            TaskCall::Read(read) => self.read(read, Verdict::Applied).await?,
            TaskCall::Recheck(bookmark) => {
                let head = self.visible().await?;
                let has_nothing_new = bookmark.nonce == head.nonce && bookmark.offset == head.bytes;
                if has_nothing_new && !self.has_live_text(&head) {
                    return Ok(TaskReply::Unchanged);
                }
                self.read(Read::short_after(bookmark), Verdict::Applied)
                    .await?
            }
            TaskCall::Act {
                nonce,
                action,
                then,
            } => Box::pin(self.act(nonce, action, then)).await?,
            TaskCall::Watch { nonce, .. } => self.summary(&*self.named(nonce).await?),
            TaskCall::Callback {
                token,
                key,
                key_is_drawn,
                report,
            } => Box::pin(self.callback(token, key, key_is_drawn, report)).await?,
            TaskCall::Ticket {
                ticket,
                round,
                state,
            } => Box::pin(self.on_notice(ticket, round, state)).await?,
            TaskCall::Files { nonce } => Box::pin(self.named_files(nonce)).await?,
            TaskCall::Latest => match self.stored()?.and_then(|head| head.successor) {
                Some(successor) => return Ok(TaskReply::Moved(successor)),
                None => self.summary(&*self.visible().await?),
            },
            TaskCall::Exists { nonce } => Box::pin(self.exists(nonce)).await?,
            TaskCall::TakeJob { .. } | TaskCall::Conversation { .. } => {
                return Err(framing::misfit());
            }
        };
        Ok(TaskReply::Task(summary))
    }

    pub(super) async fn visible(&self) -> Result<Rc<Head>> {
        let head = self.current().await?.ok_or_else(Error::task_not_found)?;
        self.arm_if_overdue(&head)?;
        if !head.is_visible() {
            return Err(Error::task_not_found());
        }
        Ok(head)
    }

    /// The very task that the edge means, and not a later one of the same id.
    pub(super) async fn named(&self, nonce: Nonce) -> Result<Rc<Head>> {
        let head = self.visible().await?;
        if head.nonce != nonce {
            return Err(Error::task_not_found());
        }
        Ok(head)
    }

    /// Also once it has been deleted.
    async fn exists(&self, nonce: Nonce) -> Result<Summary> {
        // A task that is being made has been admitted already, and must not deny that it is there.
        drop(self.ticket_lock.lock().await);
        let head = self.stored()?.filter(|head| head.nonce == nonce);
        let head = head.ok_or_else(Error::task_not_found)?;
        self.arm_if_overdue(&head)?;
        Ok(Summary {
            owes_index: head.owes_index(),
            ..Summary::of(&head)
        })
    }

    /// A task past its retention is hidden, but keeps its content while a webhook is owed it.
    async fn unerased(&self) -> Result<Rc<Head>> {
        match self.current().await? {
            Some(head) if head.phase != Phase::Erased => Ok(head),
            _ => Err(Error::task_not_found()),
        }
    }

    async fn answer(&self, nonce: Nonce, submission: Box<Submission>) -> Result<Verdict> {
        let ticket_lock = self.ticket_lock.lock().await;
        let head = self.named(nonce).await?;
        let is_repeat = self
            .store
            .outline(&self.host)?
            .has_seen(&submission.receipt(self.host.now()))?;
        let store = async |tickets| {
            self.apply(Command::Answer {
                submission,
                tickets,
            })
            .await
        };
        if is_repeat {
            return store(Vec::new()).await;
        }
        head.require_question()?;
        self.with_tickets(ticket_lock, Applicant::of(&head), store)
            .await
    }

    async fn act(&self, nonce: Nonce, action: Action, then: Read) -> Result<Summary> {
        let command = match action {
            Action::Answer(submission) => {
                let verdict = self.answer(nonce, submission).await?;
                return self.read(then, verdict).await;
            }
            Action::Cancel { key } => Command::Cancel { key },
            Action::SetWebhook(webhook) => Command::SetWebhook(webhook),
            Action::DeleteWebhook(id) => Command::DeleteWebhook(id),
            Action::NoteRetry(retry) => Command::NoteRetry(retry),
            Action::Delete => return self.delete(nonce).await,
        };
        self.named(nonce).await?;
        let verdict = self.apply(command).await?;
        self.read(then, verdict).await
    }

    async fn delete(&self, nonce: Nonce) -> Result<Summary> {
        if self.unerased().await?.nonce != nonce {
            return Err(Error::task_not_found());
        }
        self.apply(Command::Delete).await?;
        Ok(Summary::of(&*self.existing()?))
    }

    async fn callback(
        &self,
        token: String,
        key: RetryKey,
        key_is_drawn: bool,
        report: Report,
    ) -> Result<Summary> {
        // Checked before any wait, so that a stranger cannot keep leases from being granted.
        let head = self.stored()?.ok_or_else(Error::callback_token)?;
        let run = head.run_of(&token).ok_or_else(Error::callback_token)?;
        self.require_settings(&head)?;
        if report != Report::default() {
            let revisited = head.weight_revisited(run, report.outcome.as_ref());
            let added: usize = report.updates.iter().map(Update::weight).sum();
            let permit = self.host.budget().permit(Holder::Object);
            permit
                .wait_briefly_to_work(revisited + added * 2 / 3, &self.host)
                .await?;
        }
        if let Some(head) = self.current().await? {
            self.arm_if_overdue(&head)?;
        }
        if self.existing()?.awaits_job_stop() {
            // The refusal that follows is what tells it.
            self.apply(Command::JobStopped).await?;
        }
        let resumes = self.existing()?.is_resumed_by(&report);
        let store = async |tickets| {
            self.apply(Command::Callback {
                token,
                key,
                key_is_drawn,
                report,
                tickets,
            })
            .await
        };
        let verdict = if resumes {
            let applicant = Applicant {
                is_under_way: true,
                ..Applicant::of(&head)
            };
            self.with_tickets(self.ticket_lock.lock().await, applicant, store)
                .await?
        } else {
            store(Vec::new()).await?
        };
        if verdict == Verdict::Overflowed {
            return Err(Error::update_too_large());
        }
        let head = self.existing()?;
        Ok(Summary {
            replayed: verdict == Verdict::Replayed,
            runner: head.runner().map(String::from),
            ..Summary::of(&head)
        })
    }
}
