//! Drives one queue: commits a step, and only then tells its tasks.
//!
//! It knows the platform only as a [`QueueHost`], so that the simulation runs this very code.

mod takes;

use crate::error::{Kind, Result};
use crate::json::{Out, object};
use crate::model::{Clock, Instant, QueueId, Span, TaskAddress, TicketState};
use crate::protocol::{QueueCall, QueueReply, Summary, TaskCall};
use crate::queue::{Answer, Notice, Step, Store};
use futures_util::future::join_all;
use std::cell::Cell;
use takes::Takes;

/// The pause after a storage fault.
const PAUSE: Span = Span::seconds(10);

/// An alarm that is this late is taken to be lost. One that is less so may be about to ring.
const OVERDUE: Span = Span::seconds(2);
/// An agent's grants go out at least this far apart, divided by its cap. That lets each slot be used
/// twelve times a second.
const GRANT_ROUND: Span = Span::millis(80);
const WIDEST_SPACING: Span = Span::millis(20);

pub trait QueueHost: Clock {
    type Store: Store;

    fn store(&self) -> &Self::Store;
    /// An error undoes all of `work`, its alarm too.
    fn transaction(&self, work: impl FnMut() -> Result<()>) -> Result<()>;
    fn set_alarm(&self, at: Instant) -> Result<()>;
    /// Zero while a setting is bad or the agent is gone, since it may come back with any cap.
    fn cap(&self, agent: &str) -> Option<u32>;
    fn log(&self, line: Out<'_>);
    async fn call_task(&self, task: TaskAddress, call: &TaskCall) -> Result<Summary>;
}

pub struct Dispatcher<H> {
    host: H,
    /// The alarm, if this instance has set it and it has not rung.
    armed: Cell<Option<Instant>>,
    next_grant_at: Cell<Instant>,
    takes: Takes,
}

impl<H: QueueHost> Dispatcher<H> {
    pub fn new(host: H) -> Self {
        Self {
            host,
            armed: Cell::new(None),
            next_grant_at: Cell::new(Instant::EPOCH),
            takes: Takes::default(),
        }
    }

    /// The notices are for [`Self::deliver`], which the reply must not wait for: the task that asks
    /// may be one of those to be told.
    pub async fn serve(&self, call: QueueCall) -> Result<(QueueReply, Vec<Notice>)> {
        let mut notices = Vec::new();
        let reply = match call {
            QueueCall::Ticket(request) => {
                let mut state = TicketState::Gone;
                notices = self.commit(|step| {
                    state = step.on_request(&request)?;
                    Ok(())
                })?;
                QueueReply::TicketState(state)
            }
            QueueCall::Take(take) => QueueReply::Claim(self.take(take).await?),
            QueueCall::Withdraw(id) => {
                self.takes.reply(id, None);
                QueueReply::Done
            }
            QueueCall::Leave(runner) => {
                self.takes.let_go(&runner);
                QueueReply::Done
            }
            QueueCall::Contact(runner) => {
                self.takes.note_contact(runner, self.host.now());
                QueueReply::Done
            }
            QueueCall::Runners => QueueReply::Runners(self.runners()?),
        };
        Ok((reply, notices))
    }

    /// The next alarm is set before any task is called, so a handler that is cut off loses nothing.
    pub async fn on_alarm(&self) -> Result<()> {
        self.armed.set(None);
        match self.commit(|step| step.on_alarm()) {
            Ok(notices) => self.deliver(notices).await,
            Err(error) => {
                self.host
                    .log(object! { "event": error.log_event(), "cause": error.to_string() });
                self.host.set_alarm(self.host.now() + PAUSE)?;
            }
        }
        Ok(())
    }

    /// Whatever goes wrong here is made good by the entry's next check.
    pub async fn deliver(&self, mut notices: Vec<Notice>) {
        while !notices.is_empty() {
            let further = join_all(notices.iter().map(|notice| self.tell(notice))).await;
            notices = further.concat();
        }
    }

    /// Returns the notices that follow from the task's answer.
    async fn tell(&self, notice: &Notice) -> Vec<Notice> {
        if !notice.is_check {
            self.space_out(&notice.entry.queue).await;
        }
        self.try_to_tell(notice).await.unwrap_or_else(|error| {
            self.host.log(object! {
                "event": "delivery_failed",
                "task_id": notice.entry.task.id,
                "owner": notice.entry.task.owner,
                "target": "task",
                "cause": error.to_string(),
            });
            Vec::new()
        })
    }

    /// Turns that start together tend to end together. Where their objects share a thread, each
    /// hand-over then waits for all the others, and they stay in step for good.
    async fn space_out(&self, queue: &QueueId) {
        let QueueId::Agent(agent) = queue else { return };
        let Some(cap @ 1..) = self.host.cap(agent) else {
            return;
        };
        let now = self.host.now();
        let at = self.next_grant_at.get().max(now);
        self.next_grant_at
            .set(at + (GRANT_ROUND / u64::from(cap)).min(WIDEST_SPACING));
        if at > now {
            self.host.sleep(at - now).await;
        }
    }

    async fn try_to_tell(&self, Notice { entry, is_check }: &Notice) -> Result<Vec<Notice>> {
        let call = TaskCall::Ticket {
            ticket: entry.ticket,
            round: entry.round,
            state: entry.state,
        };
        let answer = match self.host.call_task(entry.task, &call).await {
            Ok(_) if !is_check => return Ok(Vec::new()),
            Ok(summary) if summary.waits_for_slot => Answer::WaitsForSlot,
            Ok(_) => Answer::HasTicket,
            Err(error) if error.kind == Kind::TaskNotFound => Answer::HasNoSuchTicket,
            Err(error) => return Err(error),
        };
        self.commit(|step| step.on_answer(entry, answer))
    }

    /// Every step ends by serving the runners that wait, so none idles while there is a job.
    fn commit(
        &self,
        mut change: impl FnMut(&mut Step<'_, H::Store>) -> Result<()>,
    ) -> Result<Vec<Notice>> {
        let now = self.host.now();
        let caps = |agent: &str| self.host.cap(agent);
        let mut notices = Vec::new();
        let mut claims = Vec::new();
        let mut moved_alarm = None;
        self.host.transaction(|| {
            let mut step = Step::new(self.host.store(), &caps, now);
            change(&mut step)?;
            claims = self.takes.claim(&mut step)?;
            let outcome = step.finish()?;
            notices = outcome.notices;
            moved_alarm = outcome.alarm.and_then(|due| self.alarm_to_set(due, now));
            match moved_alarm {
                Some(at) => self.host.set_alarm(at),
                None => Ok(()),
            }
        })?;
        if moved_alarm.is_some() {
            self.armed.set(moved_alarm);
        }
        for (take, claim) in claims {
            self.takes.reply(take, Some(claim));
        }
        Ok(notices)
    }

    /// Each setting of the alarm is a row written, so one that will ring in time is left alone.
    fn alarm_to_set(&self, due: Instant, now: Instant) -> Option<Instant> {
        // An alarm for now or earlier can be lost.
        let due = due.max(now + Span::millis(1));
        match self.armed.get() {
            Some(armed) if armed + OVERDUE < now => Some(now + Span::millis(1)),
            Some(armed) if armed <= due => None,
            _ => Some(due),
        }
    }
}
