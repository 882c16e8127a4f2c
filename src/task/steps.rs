//! Steps: the work that an agent's function has finished, which is never done again.
//!
//! The function runs from the top after each crash, fault, answer or sleep, and is given its journal.
//!
//! - **A step is stored before the function hears that it has finished,** with its usage. So whatever
//!   the function does next follows from a stored result, and only a step in flight can run again.
//! - **Only the latest run can store one,** or a job whose token no later call has fenced off.
//! - **A step that must run once** is noted before it starts. Another run that starts it fails the task.
//! - **A question or a sleep is a step** that the lifecycle finishes, in the commit that ends the wait.
//! - **The answer is what the last run wrote.** A step's text is in the journal, so each run writes all
//!   of it again, and only what differs from the stored artifact is recorded.
//!
//! The journal is apart from the log, so no caller can be shown it. It is only ever added to.

use super::change::Draft;
use super::closing::OPENING;
use super::{Head, Phase};
use crate::error::{Result, excerpt};
use crate::json;
use crate::model::{
    Artifact, Chunk, FailureCode, Fault, Inheritance, Message, Outcome, Part, State, Step, TurnKey,
    Update, is_default,
};
use serde::{Deserialize, Serialize};
use std::ops::Range;

/// With the quotation marks of a string.
const MAX_RESULT_BYTES: usize = 1024 * 1024 + 2;
/// A retry carries it whole, beside its message.
const MAX_JOURNAL_BYTES: u64 = 8 * 1024 * 1024;
const MAX_STEPS: u32 = 100_000;
/// Their names are in the head.
const MAX_OPEN_ONCE: usize = 100;

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Journal {
    /// The offset at which it ends.
    pub end: u64,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    function: Option<Function>,
}

/// A function that has steps, and has not returned.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
struct Function {
    /// Where its steps start. Earlier ones are left, since to delete a row costs as much as to write it.
    start: u64,
    steps: u32,
    /// The turn that it began in, and that turn's key.
    turn: u32,
    key: TurnKey,
    /// The last run that finished a step.
    #[serde(default, skip_serializing_if = "is_default")]
    advanced_in: u32,
    /// The step that asks or sleeps.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    waits_in: Option<String>,
    /// The steps that run only once and have not finished, each with the run that started it.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    once: Vec<(String, u32)>,
}

impl Head {
    /// Where in the journal the steps of the present function lie.
    pub fn steps(&self) -> Range<u64> {
        let function = self.journal.function.as_ref();
        function.map_or(0..0, |function| function.start..self.journal.end)
    }

    /// About how much memory the task and its steps take.
    pub fn weight_of_run(&self) -> usize {
        let Range { start, end } = self.steps();
        self.weight() + (end - start) as usize
    }

    /// The turn that the agent is told of, with its key.
    pub fn turn_of_function(&self) -> (u32, TurnKey) {
        match &self.journal.function {
            Some(function) => (function.turn, function.key),
            None => (self.turn.number, self.turn_key()),
        }
    }

    pub(super) fn has_function(&self) -> bool {
        self.journal.function.is_some()
    }

    pub fn has_advanced_in_this_run(&self) -> bool {
        let function = self.journal.function.as_ref();
        function.is_some_and(|function| function.advanced_in == self.runs)
    }

    /// Whether a task that is made from its first send could go on from its steps.
    pub fn has_steps_to_pass_on(&self) -> bool {
        let function = self.journal.function.as_ref();
        function.is_some_and(|function| function.turn == 1)
    }

    /// Why these updates of a run must fail the task.
    pub fn fault_in_steps(&self, updates: &[Update], run: u32) -> Option<Fault> {
        let function = self.journal.function.as_ref();
        let once = function.map_or(&[][..], |function| &function.once);
        let count = function.map_or(0, |function| function.steps);
        let Range { start, end } = self.steps();
        let too_large = |message| Some(Fault::lasting(FailureCode::TaskTooLarge, message));
        updates.iter().find_map(|update| match update {
            Update::Step(step) => {
                let result_bytes = step.result.as_ref().map_or(0, |result| result.text().len());
                if result_bytes > MAX_RESULT_BYTES {
                    return Some(Fault::step_too_large(&step.name));
                }
                if count >= MAX_STEPS || end - start + step.weight() as u64 > MAX_JOURNAL_BYTES {
                    return too_large(format!(
                        "With the step \"{}\", the agent's steps would pass 8 MiB, or 100,000.",
                        excerpt(&step.name, 200)
                    ));
                }
                None
            }
            Update::Once(name) if once.iter().any(|(open, by)| open == name && *by != run) => {
                let message = format!(
                    "The step \"{}\" may run only once. It was started and did not finish, so its work may or may not be done.",
                    excerpt(name, 200)
                );
                Some(Fault::lasting(FailureCode::StepInterrupted, message))
            }
            Update::Once(_) if once.len() >= MAX_OPEN_ONCE => too_large(format!(
                "Over {MAX_OPEN_ONCE} steps that run only once are unfinished."
            )),
            _ => None,
        })
    }
}

impl Draft<'_> {
    fn function(&mut self) -> &mut Function {
        let (turn, key) = self.head.turn_of_function();
        let start = self.head.journal.end;
        self.head.journal.function.get_or_insert(Function {
            start,
            steps: 0,
            turn,
            key,
            advanced_in: 0,
            waits_in: None,
            once: Vec::new(),
        })
    }

    /// Takes a run's steps and usage, which callers cannot notice. The driver has found no fault in them.
    pub(super) fn take_steps(&mut self, run: u32, updates: Vec<Update>) -> Result<()> {
        if self.head.phase != Phase::Running || self.head.runs != run {
            return Ok(());
        }
        self.replace_runs_before(run);
        for update in updates {
            self.note(update, run)?;
        }
        Ok(())
    }

    pub(super) fn start_once(&mut self, name: String, run: u32) {
        let once = &mut self.function().once;
        once.retain(|(open, _)| *open != name);
        once.push((name, run));
    }

    pub(super) fn finish_step(&mut self, step: &Step, run: u32) -> Result<()> {
        let function = self.function();
        function.once.retain(|(open, _)| *open != step.name);
        function.steps += 1;
        function.advanced_in = run;
        let mut line = json::save(step)?;
        line.push(b"\n");
        self.head.journal.end += line.len() as u64;
        self.steps.append(line);
        self.head.turn.failures = 0;
        self.head.turn.interruptions = 0;
        Ok(())
    }

    pub(super) fn wait_in(&mut self, name: String) {
        self.function().waits_in = Some(name);
    }

    /// Finishes the step that waits, if there is one.
    pub(super) fn end_wait(&mut self, answer: Option<&Message>) -> Result<()> {
        let function = self.head.journal.function.as_mut();
        let Some(name) = function.and_then(|function| function.waits_in.take()) else {
            return Ok(());
        };
        let step = Step {
            answer: answer.cloned(),
            ..Step::named(name)
        };
        self.finish_step(&step, self.head.runs)
    }

    /// A function that has failed keeps its steps, for a task that is run again.
    pub(super) fn close_function_on(&mut self, outcome: &Outcome) {
        let has_returned = |function: &mut Function| match outcome {
            Outcome::Rest(State::Completed, _) => true,
            Outcome::Rest(State::InputRequired, _) => function.waits_in.is_none(),
            _ => false,
        };
        self.head.journal.function.take_if(has_returned);
    }

    /// Any other answer than to a step's question begins a turn of the agent's too.
    pub(super) fn close_function_unless_it_asks(&mut self) {
        let function = &mut self.head.journal.function;
        function.take_if(|function| function.waits_in.is_none());
    }

    pub(super) fn inherit(
        &mut self,
        Inheritance {
            key, steps, lines, ..
        }: Inheritance,
    ) {
        let function = self.function();
        (function.key, function.steps) = (key, steps);
        self.head.journal.end += lines.len() as u64;
        self.steps.push(lines.as_bytes());
    }

    /// What is new in a chunk by which a function with steps writes its text again. In a later turn
    /// it stays whole, since each turn's stream has all of that turn's output.
    pub(super) fn news_in(&self, chunk: Chunk) -> Result<Option<Chunk>> {
        let id = &chunk.artifact.id;
        let ([part], false) = (chunk.artifact.parts.as_slice(), chunk.append || chunk.last) else {
            return Ok(Some(chunk));
        };
        let (Some(mut unmatched), true) = (part.as_text(), self.head.has_function()) else {
            return Ok(Some(chunk));
        };
        let task = self.content_after(OPENING)?;
        let Some(stored) = task.output().find(|stored| stored.id == *id) else {
            return Ok(Some(chunk));
        };
        for part in &stored.parts {
            match part.as_text().and_then(|text| unmatched.strip_prefix(text)) {
                Some(rest) => unmatched = rest,
                None => return Ok(Some(chunk)),
            }
        }
        let more = Chunk::more(Artifact::new(id, vec![Part::text(unmatched)]));
        Ok((!unmatched.is_empty()).then_some(more))
    }
}
