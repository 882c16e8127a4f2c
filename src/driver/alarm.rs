//! The alarm handler: the only place where agents, webhooks and the index are called.
//!
//! Handlers never overlap, so while one awaits an agent it must serve deadlines and the outbox too.
//! It keeps no head while it waits: one with many webhooks is large, and only the store's is counted.

use super::{Driver, HEARTBEAT, Host, PAUSE};
use crate::budget::{Holder, LONGEST_GLANCE, Permit};
use crate::error::{Error, Result};
use crate::json::object;
use crate::model::time::MINUTE;
use crate::model::{Fault, Instant, Outcome, Report, Seq, Span};
use crate::task::{Command, Effect, Head, Phase};
use futures_util::FutureExt;
use futures_util::future::LocalBoxFuture;
use scopeguard::defer;
use std::ops::ControlFlow;
use std::pin::pin;
use std::rc::Rc;
use std::task::Poll;

/// The platform ends a handler after 15 minutes.
const LIFETIME: Span = Span::minutes(14);
/// A run that comes due later than this gets a handler of its own, and so a whole lifetime.
const LATEST_START: Span = MINUTE;
/// About what an open call to an agent takes.
const RUN_BYTES: usize = 24 * 1024;
/// The platform allows one invocation 10,000 subrequests.
const MAX_EFFECTS: usize = 9000;

/// The effects that one handler has under way. Dropping one aborts it.
#[derive(Default)]
struct Jobs<'a> {
    running: Vec<(Effect, LocalBoxFuture<'a, Result<()>>)>,
    started: usize,
    /// For the call of the run that is due or under way.
    open_run: Option<Permit>,
    /// For the task of the run that is due, and since when it has been asked for.
    content: Option<(Permit, Instant)>,
    /// An entry, and when the live text that follows it is to be stored.
    live_text: (Seq, Instant),
}

#[derive(PartialEq)]
enum Progress {
    Made,
    TimeIsUp,
}

impl Jobs<'_> {
    fn may_start(&self, effect: Effect) -> bool {
        let is_behind_run = effect == Effect::CancelAtAgent && self.has_run();
        self.started < MAX_EFFECTS
            && !is_behind_run
            && self.running.iter().all(|(running, _)| *running != effect)
    }

    fn has_run(&self) -> bool {
        self.running.iter().any(|(effect, _)| effect.is_run())
    }
}

impl<H: Host> Driver<H> {
    /// Fails only if not even an alarm can be set, which leaves the platform's own retries.
    pub async fn on_alarm(&self) -> Result<()> {
        self.is_in_alarm.set(true);
        defer!(self.is_in_alarm.set(false));
        let Err(error) = self.work().await.and_then(|()| self.leave()) else {
            return Ok(());
        };
        self.log_error(&error);
        self.arm(Some(self.host.now() + PAUSE))
    }

    async fn work(&self) -> Result<()> {
        let Some(head) = self.stored()? else {
            return Ok(());
        };
        let born = self.host.now();
        let mut watchdog_due = self.arm_watchdog_if(self.watchdog_due())?;
        self.require_settings(&head)?;
        let was_running = head.phase == Phase::Running;
        drop(head);
        if was_running {
            // Runs live only inside a handler, and this one has started none.
            self.apply(Command::Interrupt).await?;
        }
        let mut jobs = Jobs::default();
        while let Some(head) = self.current_after_wait().await? {
            if self.host.now() >= born + LIFETIME {
                drop(jobs);
                return self.on_time_up(&head).await;
            }
            watchdog_due = self.arm_watchdog_if(watchdog_due)?;
            if self
                .step(&mut jobs, head, born, watchdog_due)
                .await?
                .is_break()
            {
                break;
            }
        }
        Ok(())
    }

    /// A run that waits for memory is given its time back in advance, to beyond this handler's next look.
    async fn current_after_wait(&self) -> Result<Option<Rc<Head>>> {
        if let Some(head) = self.stored()?
            && self.host.budget().holds_up(head.address())
            && !head.is_postponed(self.host.now() + HEARTBEAT)
        {
            drop(head);
            self.apply(Command::HoldUp(2 * HEARTBEAT)).await?;
        }
        self.current().await
    }

    /// Begins the run that is due, or else works on the effects. Breaks when this handler is done.
    async fn step<'a>(
        &'a self,
        jobs: &mut Jobs<'a>,
        head: Rc<Head>,
        born: Instant,
        watchdog_due: Instant,
    ) -> Result<ControlFlow<()>> {
        let now = self.host.now();
        if head.run_is_due(now) {
            if now > born + LATEST_START || jobs.started >= MAX_EFFECTS {
                return Ok(ControlFlow::Break(()));
            }
            self.try_to_begin(jobs, head, now).await?;
            return Ok(ControlFlow::Continue(()));
        }
        match &jobs.open_run {
            Some(open) if head.phase == Phase::Running || self.hears_run_out(&head) => open.renew(),
            Some(_) | None => jobs.open_run = None,
        }
        self.match_jobs(jobs, &head, now);
        jobs.content = None;
        if jobs.running.is_empty() {
            return Ok(ControlFlow::Break(()));
        }
        let next_deadline = head.next_deadline_besides(|effect| !jobs.may_start(effect));
        if jobs.live_text.0 != head.seq || !self.has_live_text(&head) {
            jobs.live_text = (head.seq, now + HEARTBEAT);
        }
        drop(head);
        let (_, text_due) = jobs.live_text;
        let wake = next_deadline.unwrap_or(Instant::NEVER).min(born + LIFETIME);
        let span = wake.min(watchdog_due).min(text_due) - now;
        if self.progress(jobs, span).await? == Progress::TimeIsUp {
            self.on_lull(text_due).await?;
        }
        Ok(ControlFlow::Continue(()))
    }

    /// Nothing has changed for a while. Storage is reached either way, since a replaced object must
    /// drop its call to the agent, which its successor will make again.
    async fn on_lull(&self, text_due: Instant) -> Result<()> {
        let has_live_text = self.stored()?.is_some_and(|head| self.has_live_text(&head));
        if has_live_text && self.host.now() >= text_due {
            return self.apply(Command::Tick).await.map(drop);
        }
        self.host.touch()
    }

    /// A run waits for its permits before it begins, so that the wait is no part of its call's time.
    async fn try_to_begin<'a>(
        &'a self,
        jobs: &mut Jobs<'a>,
        head: Rc<Head>,
        now: Instant,
    ) -> Result<()> {
        let (budget, holder) = (self.host.budget(), Holder::Run(head.address()));
        match &jobs.open_run {
            Some(open) => open.renew(),
            None => jobs.open_run = budget.open(holder, RUN_BYTES).ok(),
        }
        if jobs.open_run.is_none() {
            return self.apply(Command::Defer).await.map(drop);
        }
        let (content, since) = jobs
            .content
            .get_or_insert_with(|| (budget.permit(holder), now));
        if content.try_cover_since(head.weight_of_run(), *since) {
            return self.apply(Command::Begin).await.map(drop);
        }
        self.match_jobs(jobs, &head, now);
        drop(head);
        self.progress(jobs, LONGEST_GLANCE).await.map(drop)
    }

    /// Aborts each job that the head no longer lists, and starts each that is due.
    fn match_jobs<'a>(&'a self, jobs: &mut Jobs<'a>, head: &Rc<Head>, now: Instant) {
        jobs.running.retain(|(running, _)| {
            head.effects().any(|(effect, _)| effect == *running)
                || (running.is_run() && self.hears_run_out(head))
        });
        for (effect, due) in head.effects() {
            if due <= now && jobs.may_start(effect) {
                let content = jobs.content.take_if(|_| effect.is_run());
                let content = content.map(|(permit, _)| permit);
                let job = self.perform(effect, head.clone(), content);
                jobs.running.push((effect, job.boxed_local()));
                jobs.started += 1;
            }
        }
    }

    /// Whether the task has been stopped before its run could learn what there is to cancel.
    fn hears_run_out(&self, head: &Head) -> bool {
        let reporter = self.reporter.borrow().upgrade();
        self.host.now() < head.keeps_turn_until()
            && reporter.is_some_and(|reporter| reporter.expects_checkpoint())
    }

    /// Runs the jobs until one finishes, the task changes, or the time is up.
    async fn progress(&self, jobs: &mut Jobs<'_>, span: Span) -> Result<Progress> {
        let mut changed = self.changed.listen();
        let mut timer = pin!(self.host.sleep(span));
        std::future::poll_fn(|context| {
            for (place, (_, job)) in jobs.running.iter_mut().enumerate() {
                // After a change, the jobs that are left may no longer be wanted.
                if changed.poll_unpin(context).is_ready() {
                    return Poll::Ready(Ok(Progress::Made));
                }
                if let Poll::Ready(result) = job.poll_unpin(context) {
                    drop(jobs.running.remove(place));
                    return Poll::Ready(result.map(|()| Progress::Made));
                }
            }
            timer.poll_unpin(context).map(|()| Ok(Progress::TimeIsUp))
        })
        .await
    }

    /// An agent that has left itself a note, or has finished a step, can be carried on by the next handler.
    /// One that is waiting for memory has not taken too long.
    async fn on_time_up(&self, head: &Head) -> Result<()> {
        let is_held_up = self.host.budget().holds_up(head.address());
        let outcome = if is_held_up || head.checkpoint.is_some() || head.has_advanced_in_this_run()
        {
            Outcome::Sleep(0)
        } else {
            Outcome::Fault(Fault::call_too_long())
        };
        self.apply(Command::Report {
            run: head.runs,
            report: Report::ending_in(outcome),
        })
        .await?;
        Ok(())
    }

    /// Replaces the watchdog with the task's next deadline.
    fn leave(&self) -> Result<()> {
        let Some(head) = self.stored()? else {
            return Ok(());
        };
        if head.state.has_ended() {
            self.store.forget();
        }
        if head.is_spent(self.host.now()) {
            self.armed.set(None);
            return self.host.wipe();
        }
        self.arm_on_leaving(head.next_deadline())
    }

    pub(super) fn log_error(&self, error: &Error) {
        // The error may be that the head cannot be read.
        let head = self.stored().unwrap_or(None);
        self.host.log(object! {
            "event": error.log_event(),
            "task_id": head.as_ref().map(|head| head.id),
            "owner": head.as_ref().map(|head| head.caller.owner),
            "org": head.as_ref().and_then(|head| head.caller.org.as_ref()),
            "request_id": head.as_ref().map(|head| &head.turn.trace.request_id),
            "cause": error.to_string(),
        });
    }
}
