//! Drives one task: applies a command, commits it, and only then tells anyone.
//!
//! It knows the platform only as a [`Host`], so that tests run this very code on a virtual clock.

mod alarm;
mod delivery;
mod host;
mod leases;
mod reporter;
mod requests;
mod store;
mod watch;

pub use host::{Assignment, Head, Host, Post, Storage, Write};
pub use reporter::Reporter;

use crate::error::{Error, Result};
use crate::json::{Out, object};
use crate::model::time::SECOND;
use crate::model::{FailureCode, Millis};
use crate::task::{Change, Command, Rules, Task, Verdict};
use event_listener::Event;
use futures_util::future::select;
use leases::Leases;
use std::cell::Cell;
use std::pin::pin;
use std::rc::Rc;
use store::Store;

/// An alarm that is this late is taken to be lost.
const OVERDUE: Millis = 2 * SECOND;

pub struct Driver<H> {
    host: H,
    store: Store,
    leases: Leases,
    changed: Event,
    /// The alarm handler is running. It sets the next alarm itself, as it leaves.
    ringing: Cell<bool>,
    /// The alarm, if this instance has set it.
    armed: Cell<Option<Millis>>,
    watchers: Cell<u32>,
}

impl<H: Host> Driver<H> {
    pub fn new(host: H) -> Self {
        let leases = Leases::new(host.now());
        let (store, changed, ringing, armed, watchers) = Default::default();
        Self { host, store, leases, changed, ringing, armed, watchers }
    }

    fn stored(&self) -> Result<Option<Rc<Task>>> {
        self.store.task(&self.host)
    }

    fn existing(&self) -> Result<Rc<Task>> {
        self.stored()?.ok_or_else(Error::task_not_found)
    }

    /// The task once every timer that has run out has fired, so that nothing waits for a late alarm.
    async fn current(&self) -> Result<Option<Rc<Task>>> {
        let Some(task) = self.stored()? else { return Ok(None) };
        if task.timer_is_due(self.host.rules(&task.agent)?, self.host.now()) {
            self.change(Command::Tick).await?;
            return self.stored();
        }
        Ok(Some(task))
    }

    /// Commits a command that callers could notice, once no edge may still answer from its copy.
    async fn change(&self, command: Command) -> Result<Verdict> {
        self.leases_run_out().await?;
        self.commit(command)
    }

    async fn leases_run_out(&self) -> Result<()> {
        self.leases.run_out(&self.host, &*self.existing()?).await;
        Ok(())
    }

    fn commit(&self, command: Command) -> Result<Verdict> {
        self.commit_under(self.host.rules(&self.existing()?.agent)?, command)
    }

    fn commit_under(&self, rules: Rules, command: Command) -> Result<Verdict> {
        let task = self.existing()?;
        let change = task.apply(command, &*self.store.outline(&self.host)?, rules, self.host.now())?;
        let verdict = change.verdict;
        if change.task != *task {
            self.save(change, Some(&task))?;
        }
        Ok(verdict)
    }

    fn save(&self, change: Change, before: Option<&Task>) -> Result<()> {
        let (deadline, failure) = (change.task.next_deadline(), change.failure);
        let moved = !self.ringing.get() && deadline != before.and_then(Task::next_deadline);
        // An alarm that is no longer needed is left to ring: that is harmless.
        let alarm = deadline.filter(|_| moved).map(|due| self.not_in_the_past(due));
        let task = self.store.commit(&self.host, change, alarm)?;
        self.armed.set(alarm.or(self.armed.get()));
        if before.is_none_or(|before| before.state != task.state) {
            self.log(
                "task_state",
                &task,
                object! {
                    "state": task.state.name(),
                    "code": failure.map(FailureCode::name),
                    "turn": task.turn.number,
                },
            );
        }
        self.changed.notify(usize::MAX);
        Ok(())
    }

    /// The platform can lose an alarm that is set for now or earlier.
    fn not_in_the_past(&self, due: Millis) -> Millis {
        due.max(self.host.now() + 1)
    }

    fn arm(&self, due: Option<Millis>) -> Result<()> {
        let at = due.map(|due| self.not_in_the_past(due));
        self.host.set_alarm(at)?;
        self.armed.set(at);
        Ok(())
    }

    /// The platform gives up on an alarm without a word, so each request looks for overdue work.
    fn revive(&self, task: &Task) -> Result<()> {
        let expected = task.next_deadline().map(|due| due.max(self.armed.get().unwrap_or(0)));
        if !self.ringing.get() && expected.is_some_and(|at| at + OVERDUE < self.host.now()) {
            self.arm(expected)?;
        }
        Ok(())
    }

    async fn next_change_or(&self, span: Millis) {
        select(self.changed.listen(), pin!(self.host.sleep(span))).await;
    }

    fn log<'a>(&self, event: &'a str, task: &'a Task, details: Out<'a>) {
        let line = object! {
            "event": event,
            "task_id": task.id,
            "request_id": &task.turn.trace.request_id,
            "agent": &task.agent,
        };
        self.host.log(line.and(details));
    }
}
