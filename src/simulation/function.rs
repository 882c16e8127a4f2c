//! An agent whose function has steps: in a row, side by side, one that runs once, a question and a sleep.
//! It does with them what `package/steps.js` does.

use super::world::World;
use crate::driver::Assignment;
use crate::model::{
    Chunk, FailureCode, Fault, Message, Outcome, Span, State, Step, Task, Tokens, Update,
};
use crate::task::Head;
use crate::task::tests::chunk;
use futures_util::future::try_join;
use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;

const ONCE: &str = "pay";
const ASK: &str = "ask";
const SLEEP: &str = "sleep";

/// What the function is.
#[derive(Clone, Copy)]
pub enum Program {
    Mixed,
    /// So many steps in a row, each of which takes this long.
    Long(u32, Span),
}

/// What the world has seen of one task's steps.
#[derive(Default)]
pub struct Work {
    pub starts: BTreeMap<String, u32>,
    /// In their order, with their texts.
    finished: Vec<Step>,
}

impl Work {
    fn has_finished(&self, name: &str) -> bool {
        self.finished.iter().any(|step| step.name == name)
    }

    pub fn check(&self, head: &Head, task: &Task, answer: &str) {
        let steps = self.finished.len() as u32;
        assert_eq!(head.tokens.input, steps, "the bill is not the work's");
        if head.state == State::Completed {
            let written: String = self.finished.iter().map(|step| &*step.text).collect();
            assert_eq!(answer, written, "the answer is not each write, once");
        }
        if task.status.failure == Some(FailureCode::StepInterrupted) {
            assert!(!self.has_finished(ONCE), "a finished step was interrupted");
        }
    }
}

struct Call<'a> {
    world: &'a World,
    assignment: &'a Assignment<'a>,
    journal: BTreeMap<String, Step>,
    artifact: String,
    /// What finished steps wrote, until it is handed over in one piece.
    held: RefCell<Option<String>>,
    has_written: Cell<bool>,
}

pub async fn run(world: &World, assignment: &Assignment<'_>, program: Program) -> Outcome {
    let mut journal = BTreeMap::new();
    let mut visit = |step: Step| assert!(journal.insert(step.name.clone(), step).is_none());
    assignment.archive.visit_steps(&mut visit).unwrap();
    let call = Call {
        world,
        assignment,
        artifact: (assignment.task).answer_id(assignment.head.for_agent().number),
        held: RefCell::new((!journal.is_empty()).then(String::new)),
        has_written: Cell::new(false),
        journal,
    };
    let (Ok(outcome) | Err(outcome)) = call.function(program).await;
    call.release().await;
    outcome
}

impl Call<'_> {
    /// An error ends the call before the function has returned.
    async fn function(&self, program: Program) -> Result<Outcome, Outcome> {
        if let Program::Long(count, span) = program {
            for number in 0..count {
                self.step(&number.to_string(), 0, span).await?;
            }
            return Ok(Outcome::COMPLETED);
        }
        let brief = || Span::millis(self.world.pick(0..500));
        self.step("first", 3, brief()).await?;
        try_join(self.step("a", 0, brief()), self.step("b", 0, brief())).await?;
        self.step(ONCE, 1, brief()).await?;
        let question = Some(Message::from_agent("Go on?"));
        self.wait(ASK, Outcome::Rest(State::InputRequired, question))
            .await?;
        assert!(self.journal[ASK].answer.is_some(), "an answer was lost");
        self.step("later", 2, brief()).await?;
        self.wait(SLEEP, Outcome::Sleep(self.world.pick(0..2000)))
            .await?;
        self.step("last", 2, brief()).await?;
        Ok(Outcome::COMPLETED)
    }

    fn with_work<T>(&self, act: impl FnOnce(&mut Work) -> T) -> T {
        let mut history = self.world.history.borrow_mut();
        act(history
            .of(self.assignment.head.id)
            .work
            .get_or_insert_default())
    }

    async fn step(&self, name: &str, pieces: u32, span: Span) -> Result<(), Outcome> {
        if let Some(finished) = self.journal.get(name) {
            let mut held = self.held.borrow_mut();
            assert!(held.is_some() || finished.text.is_empty());
            held.iter_mut().for_each(|held| *held += &finished.text);
            return Ok(());
        }
        self.release().await;
        if name == ONCE {
            self.store(vec![Update::Once(name.into())])?;
        }
        self.with_work(|work| {
            assert!(!work.has_finished(name), "a finished step ran again");
            let starts = work.starts.entry(name.into()).or_default();
            *starts += 1;
            assert!(
                name != ONCE || *starts == 1,
                "a step that runs once ran twice"
            );
        });
        let mut step = Step::named(name);
        for piece in 0..pieces {
            let text = format!("{name}.{}.{piece} ", self.assignment.head.runs);
            step.text.to_mut().push_str(&text);
            self.write(&text).await;
            self.world.pause(0..100).await;
        }
        self.world.executor.sleep(span).await;
        if self.world.misbehaves(5) {
            let mut history = self.world.history.borrow_mut();
            history.of(self.assignment.head.id).agent_faults += 1;
            return Err(Outcome::Fault(Fault::passing("Down.")));
        }
        let spent = Update::Spent(Tokens {
            input: 1,
            output: 0,
        });
        self.store(vec![spent, Update::Step(step.clone())])?;
        self.with_work(|work| work.finished.push(step));
        Ok(())
    }

    async fn wait(&self, name: &str, outcome: Outcome) -> Result<(), Outcome> {
        if self.journal.contains_key(name) {
            return Ok(());
        }
        self.release().await;
        let reporter = &self.assignment.reporter;
        reporter.send_with_outcome([Update::Wait(name.into())]);
        Err(outcome)
    }

    fn store(&self, updates: Vec<Update>) -> Result<(), Outcome> {
        let Assignment { archive, head, .. } = self.assignment;
        archive
            .store_steps(head.runs, updates)
            .map_err(Outcome::Fault)
    }

    async fn write(&self, text: &str) {
        let append = self.has_written.replace(true);
        let reporter = &self.assignment.reporter;
        reporter.send([chunk(&self.artifact, text, append)]).await;
    }

    async fn release(&self) {
        match self.held.take() {
            Some(text) if text.is_empty() => {
                let withdrawal = Update::Chunk(Chunk::withdrawal(&self.artifact));
                self.assignment.reporter.send([withdrawal]).await;
            }
            Some(text) => self.write(&text).await,
            None => {}
        }
    }
}
