//! Drives one task: applies a command, commits it, and only then tells anyone.
//!
//! It knows the platform only as a [`Host`], so that tests run this very code on a virtual clock.

mod alarm;
mod delivery;
mod host;
mod journal;
mod leases;
mod reporter;
mod requests;
mod store;
mod watch;

pub use host::{Assignment, HeadRow, Host, Post, Storage, Write};
pub use reporter::Reporter;

use crate::error::{Error, Result};
use crate::model::{Instant, Span};
use crate::task::{Change, Command, Head, Recap, Rules, Verdict};
use event_listener::Event;
use futures_util::future::select;
use leases::Leases;
use std::cell::Cell;
use std::pin::pin;
use std::rc::Rc;
use store::Store;

/// An alarm that is this late is taken to be lost.
const OVERDUE: Span = Span::seconds(2);

/// The pause after a bad setting or a storage fault.
const PAUSE: Span = Span::seconds(10);

pub struct Driver<H> {
    host: H,
    store: Store,
    leases: Leases,
    changed: Event,
    /// The alarm handler is running. It sets the next alarm itself, as it leaves.
    is_in_alarm: Cell<bool>,
    /// The alarm, if this instance has set it.
    armed: Cell<Option<Instant>>,
    watchers: Cell<u32>,
}

impl<H: Host> Driver<H> {
    pub fn new(host: H) -> Self {
        let leases = Leases::new(host.now());
        let (store, changed, is_in_alarm, armed, watchers) = Default::default();
        Self {
            host,
            store,
            leases,
            changed,
            is_in_alarm,
            armed,
            watchers,
        }
    }

    fn stored(&self) -> Result<Option<Rc<Head>>> {
        self.store.head(&self.host)
    }

    fn existing(&self) -> Result<Rc<Head>> {
        self.stored()?.ok_or_else(Error::task_not_found)
    }

    /// The task once every timer that has run out has fired, so that nothing waits for a late alarm.
    async fn current(&self) -> Result<Option<Rc<Head>>> {
        let Some(head) = self.stored()? else {
            return Ok(None);
        };
        // No deadline passes while a setting is bad.
        self.host.rules(&head.agent)?;
        if head.timer_is_due(self.host.now()) {
            self.change(Command::Tick).await?;
            return self.stored();
        }
        Ok(Some(head))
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
        let head = self.existing()?;
        let recap = if command.needs_recap() {
            Some(self.recap(&head)?)
        } else {
            None
        };
        let change = head.apply(
            command,
            &*self.store.outline(&self.host)?,
            recap,
            rules,
            self.host.now(),
        )?;
        let verdict = change.verdict;
        if change.head != *head {
            self.save(change, Some(&head))?;
        }
        Ok(verdict)
    }

    fn recap(&self, head: &Head) -> Result<Recap> {
        let outline = self.store.outline(&self.host)?;
        let mut recap = Recap::default();
        self.store.entries(
            &self.host,
            outline.end_of(outline.turn_begun_by)..head.bytes,
            |entry, _| {
                if let crate::model::Event::Chunk(chunk) = &entry.event {
                    recap.add(chunk);
                }
            },
        )?;
        Ok(recap)
    }

    /// Moves the deadline, and has the settings looked at again soon.
    fn on_bad_settings(&self) -> Result<()> {
        self.commit_under(Rules::default(), Command::Postpone(PAUSE))?;
        self.arm(Some(self.host.now() + PAUSE))
    }

    fn save(&self, mut change: Change, before: Option<&Head>) -> Result<()> {
        let deadline = change.head.next_deadline();
        let failure = change.failure.take();
        let moved = !self.is_in_alarm.get() && deadline != before.and_then(Head::next_deadline);
        // An alarm that is no longer needed is left to ring: that is harmless.
        let alarm = deadline
            .filter(|_| moved)
            .map(|due| self.not_in_the_past(due));
        let head = self.store.commit(&self.host, change, alarm)?;
        self.armed.set(alarm.or(self.armed.get()));
        if before.is_none_or(|before| before.state != head.state) {
            self.log_state(&head, failure.as_ref());
        }
        self.changed.notify(usize::MAX);
        Ok(())
    }

    /// The platform can lose an alarm that is set for now or earlier.
    fn not_in_the_past(&self, due: Instant) -> Instant {
        due.max(self.host.now() + Span::millis(1))
    }

    fn arm(&self, due: Option<Instant>) -> Result<()> {
        let at = due.map(|due| self.not_in_the_past(due));
        self.host.set_alarm(at)?;
        self.armed.set(at);
        Ok(())
    }

    /// The platform gives up on an alarm without a word, so each request looks for overdue work.
    fn revive(&self, head: &Head) -> Result<()> {
        let expected = head
            .next_deadline()
            .map(|due| due.max(self.armed.get().unwrap_or(Instant::EPOCH)));
        if !self.is_in_alarm.get() && expected.is_some_and(|at| at + OVERDUE < self.host.now()) {
            self.arm(expected)?;
        }
        Ok(())
    }

    /// A replaced object may run on, and is told so only when it touches its storage. So whoever
    /// has waited asks there, before trusting what is in memory.
    async fn next_change_or(&self, span: Span) -> Result<()> {
        select(self.changed.listen(), pin!(self.host.sleep(span))).await;
        self.host.touch()
    }
}
