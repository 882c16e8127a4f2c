//! The alarm handler: the only place where agents, webhooks and the index are called.
//!
//! Handlers never overlap, so while one awaits an agent it must serve deadlines and the outbox too.

use super::{Assignment, Driver, Host, PAUSE, Reporter};
use crate::error::Result;
use crate::json::object;
use crate::model::time::MINUTE;
use crate::model::{FailureCode, Fault, Instant, Outcome, Report, Span};
use crate::protocol::IndexCall;
use crate::task::{Command, Effect, Head, Phase};
use futures_util::FutureExt;
use futures_util::future::{Either, LocalBoxFuture, select};
use std::pin::pin;
use std::rc::Rc;
use std::task::Poll;

/// The platform retries a handler that was cut off only six times. This alarm needs no retry: it
/// comes due behind the running handler, and rings if that one never gets to replace it.
const WATCHDOG: Span = Span::seconds(5);
/// The platform ends a handler after 15 minutes.
const LIFETIME: Span = Span::minutes(14);
/// A run that comes due later than this gets a handler of its own, and so a whole lifetime.
const LATEST_START: Span = MINUTE;
/// The platform allows one invocation 10,000 subrequests.
const MAX_EFFECTS: usize = 9000;
/// The least time between two commits of an agent's output.
const BATCH_INTERVAL: Span = Span::millis(50);
/// With no stream open, output may wait for this many intervals, which saves that many rows.
const UNWATCHED_INTERVALS: u32 = 10;

type Job<'a> = (Effect, LocalBoxFuture<'a, Result<()>>);

impl<H: Host> Driver<H> {
    /// Fails only if not even an alarm can be set, which leaves the platform's own retries.
    pub async fn on_alarm(&self) -> Result<()> {
        self.is_in_alarm.set(true);
        let _leaving = scopeguard::guard((), |()| self.is_in_alarm.set(false));
        let worked = self.work().await.and_then(|()| self.settle());
        worked.or_else(|error| {
            let head = self.stored().ok().flatten();
            let (task_id, request_id) = head
                .as_ref()
                .map(|head| (head.id, &head.turn.trace.request_id))
                .unzip();
            self.host.log(object! {
                "event": error.log_event(),
                "task_id": task_id,
                "request_id": request_id,
                "cause": error.to_string(),
            });
            self.arm(Some(self.host.now() + PAUSE))
        })
    }

    async fn work(&self) -> Result<()> {
        let Some(head) = self.stored()? else {
            return Ok(());
        };
        let born = self.host.now();
        self.arm(Some(born + WATCHDOG))?;
        if let Err(error) = self.host.rules(&head.agent) {
            self.on_bad_settings()?;
            return Err(error);
        }
        if head.phase == Phase::Running {
            // Runs live only inside a handler, and this one has started none.
            self.change(Command::Interrupt).await?;
        }
        let (mut jobs, mut started) = (Vec::<Job<'_>>::new(), 0);
        while let Some(head) = self.current().await? {
            let now = self.host.now();
            if now >= born + LIFETIME {
                drop(jobs);
                return self.time_up(&head).await;
            }
            if head.run_is_due(now) {
                if now > born + LATEST_START || started >= MAX_EFFECTS {
                    break;
                }
                self.change(Command::Begin).await?;
                continue;
            }
            jobs.retain(|(running, _)| head.effects().any(|(effect, _)| effect == *running));
            for (effect, due) in head.effects() {
                if due <= now
                    && started < MAX_EFFECTS
                    && jobs.iter().all(|(running, _)| *running != effect)
                {
                    jobs.push((effect, self.perform(effect, head.clone()).boxed_local()));
                    started += 1;
                }
            }
            if jobs.is_empty() {
                break;
            }
            let taken = |effect| {
                started >= MAX_EFFECTS || jobs.iter().any(|(running, _)| *running == effect)
            };
            let wake = head
                .next_deadline_besides(taken)
                .unwrap_or(Instant::NEVER)
                .min(born + LIFETIME);
            self.progress(&mut jobs, wake - now).await?;
        }
        Ok(())
    }

    /// Runs the jobs until one finishes, the task changes, or the time is up.
    async fn progress(&self, jobs: &mut Vec<Job<'_>>, span: Span) -> Result<()> {
        let (mut changed, mut timer) = (self.changed.listen(), pin!(self.host.sleep(span)));
        std::future::poll_fn(|context| {
            for (place, (_, job)) in jobs.iter_mut().enumerate() {
                // After a change, the jobs that are left may no longer be wanted.
                if changed.poll_unpin(context).is_ready() {
                    return Poll::Ready(Ok(()));
                }
                if let Poll::Ready(result) = job.poll_unpin(context) {
                    drop(jobs.remove(place));
                    return Poll::Ready(result);
                }
            }
            timer.poll_unpin(context).map(Ok)
        })
        .await
    }

    fn settle(&self) -> Result<()> {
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
        self.arm(head.next_deadline())
    }

    async fn time_up(&self, head: &Head) -> Result<()> {
        let message = "One call to the agent may last 14 minutes at most. Longer work needs an agent that reports back later.";
        let outcome = match head.checkpoint {
            Some(_) => Outcome::Sleep(0),
            None => Outcome::Fault(Fault::lasting(FailureCode::DeadlineExceeded, message)),
        };
        let report = Report {
            updates: Vec::new(),
            outcome: Some(outcome),
        };
        self.change(Command::Report {
            run: head.runs,
            report,
        })
        .await
        .map(drop)
    }

    async fn perform(&self, effect: Effect, head: Rc<Head>) -> Result<()> {
        let succeeded = |target, result: Result<(), String>| {
            result
                .map_err(|cause| {
                    self.log(
                        "delivery_failed",
                        &head,
                        object! { "target": target, "cause": cause },
                    )
                })
                .is_ok()
        };
        let command = match effect {
            Effect::Run { run } => return self.run(run, head).await,
            Effect::CancelAtAgent => Command::CancelSent {
                ok: succeeded("agent_cancel", self.host.cancel_at_agent(&head).await),
            },
            Effect::Index => {
                let result = self
                    .host
                    .index(head.caller.owner, IndexCall::update(&head))
                    .await;
                Command::Indexed {
                    version: head.index_version(),
                    ok: succeeded("index", result),
                }
            }
            Effect::Deliver { serial, seq } => {
                let result = self.host.post(self.webhook_post(&head, serial)?).await;
                Command::Delivered {
                    serial,
                    seq,
                    ok: succeeded("webhook", result),
                }
            }
        };
        self.commit(command).map(drop)
    }

    async fn run(&self, run: u32, head: Rc<Head>) -> Result<()> {
        let attempt = head.turn.attempt();
        self.log("attempt", &head, object! { "attempt": attempt, "run": run });
        let reporter = Rc::<Reporter>::default();
        let task = self.store.task(&self.host, head.bytes)?;
        let store = async |outcome| {
            self.leases_run_out().await?;
            self.commit(Command::Report {
                run,
                report: Report {
                    updates: reporter.take(),
                    outcome,
                },
            })
            .map(drop)
        };
        let batches = async {
            loop {
                reporter.filled().await;
                if let Err(error) = store(None).await {
                    return error;
                }
                for _ in 0..UNWATCHED_INTERVALS {
                    self.host.sleep(BATCH_INTERVAL).await;
                    if self.watchers.get() > 0 || reporter.is_urgent() {
                        break;
                    }
                }
            }
        };
        let agent = self.host.run_agent(Assignment {
            head: head.clone(),
            task,
            reporter: reporter.clone(),
        });
        let mut outcome = match select(pin!(agent), pin!(batches)).await {
            Either::Left((outcome, _)) => outcome,
            Either::Right((error, _)) => return Err(error),
        };
        self.host.conceal(&head.agent, &mut outcome);
        if let Outcome::Fault(fault) = &outcome {
            self.log_fault(&head, fault);
        }
        store(Some(outcome)).await
    }
}
