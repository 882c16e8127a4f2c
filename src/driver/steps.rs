//! Reads a task's journal, and adds to it. `task/steps.rs` has the argument.

use super::{Driver, Host};
use crate::error::{Error, Result};
use crate::json;
use crate::model::{Fault, Inheritance, Lines, Step, Task, Update};
use crate::task::{Command, Head, Phase};
use std::ops::Range;

impl<H: Host> Driver<H> {
    fn read_journal(
        &self,
        mut unread: Range<u64>,
        mut take: impl FnMut(Vec<u8>) -> Result<()>,
    ) -> Result<()> {
        while !unread.is_empty() {
            let part = self.host.steps(unread.start)?.unwrap_or_default();
            if part.is_empty() {
                return Err(Error::internal("a part of the journal is missing"));
            }
            unread.start += part.len() as u64;
            take(part)?;
        }
        Ok(())
    }

    pub(super) fn read_steps(&self, range: Range<u64>, visit: &mut dyn FnMut(Step)) -> Result<()> {
        let mut lines = Lines::default();
        self.read_journal(range, |part| {
            lines.feed(part);
            while let Some(step) = lines.next(|line| json::load(line))? {
                visit(step);
            }
            Ok(())
        })
    }

    pub(super) fn inheritance(&self, head: &Head) -> Result<Option<Inheritance>> {
        if !head.has_steps_to_pass_on() {
            return Ok(None);
        }
        let (_, key) = head.turn_of_function();
        let mut lines = Vec::with_capacity((head.steps().end - head.steps().start) as usize);
        self.read_journal(head.steps(), |part| {
            lines.extend(part);
            Ok(())
        })?;
        let steps = memchr::memchr_iter(b'\n', &lines).count() as u32;
        let lines = String::from_utf8(lines)
            .map_err(|_| Error::internal("the journal is no text"))?
            .into();
        Ok(Some(Inheritance {
            nonce: head.nonce,
            key,
            steps,
            lines,
        }))
    }

    /// It waits for no lease, since callers are shown none of this.
    pub(super) fn add_steps(&self, run: u32, updates: Vec<Update>) -> Result<(), Fault> {
        let unstored = |error: Error| Fault {
            exception: Some(error.to_string()),
            ..Fault::away("A step could not be stored.")
        };
        let head = self.existing().map_err(unstored)?;
        if head.phase != Phase::Running || head.runs != run {
            return Err(Fault::away("The run is over."));
        }
        if let Some(fault) = head.fault_in(&updates, run) {
            return Err(fault);
        }
        let rules = self.host.rules(&head.agent).map_err(unstored)?;
        let stored = self.commit(Command::Steps { run, updates }, rules, None);
        stored.map(drop).map_err(unstored)
    }

    /// The task as a function found it, if its steps have asked questions since.
    pub(super) fn task_of_earlier_turn(&self, head: &Head) -> Result<Option<Task>> {
        let (turn, _) = head.turn_of_function();
        let outline = self.store.outline(&self.host)?;
        let Some(next_turn) = outline.turn_starts.get(turn as usize) else {
            return Ok(None);
        };
        // The entry before the next turn is the question.
        let lines = 0..outline.end_of(next_turn - 2);
        self.store.task(&self.host, lines).map(Some)
    }
}
