//! The driver's host in the simulation: storage that can fail, and an agent, receivers and an
//! index that can be slow, broken or repetitive.

use super::world::World;
use crate::driver::{Assignment, HeadRow, Host, Post, Storage, Write};
use crate::error::{Error, Kind, Result};
use crate::json::Out;
use crate::model::time::DAY;
use crate::model::{Digest, Fault, Instant, Outcome, Owner, Report, Span, State};
use crate::protocol::{IndexCall, TaskCall, TaskReply};
use crate::task::tests::{chunk, digest, retry_key};
use crate::task::{Head, Rules};
use std::rc::Rc;

/// What the agent writes in each turn that it sees through.
pub const OUTPUT: [&str; 4] = ["1 ", "2 ", "3 ", "4 "];

pub struct SimulatedHost(pub Rc<World>);

impl SimulatedHost {
    fn disk_works(&self) -> Result<()> {
        if self.0.fails() {
            self.0.history.borrow_mut().excuses += 1;
            return Err(Error::internal("disk fault"));
        }
        Ok(())
    }

    fn store_alarm(&self, at: Option<Instant>) {
        let mut disk = self.0.disk.borrow_mut();
        assert!(
            at.is_none_or(|at| at > self.0.now()),
            "an alarm for now or earlier can be lost"
        );
        (disk.alarm, disk.alarm_writes) = (at, disk.alarm_writes + 1);
        self.0.alarm_moved.notify(usize::MAX);
    }

    /// The other side may act on a request and still fail to say so.
    async fn request(&self, act: impl FnOnce(&World)) -> Result<(), String> {
        let world = &self.0;
        world
            .pause(if world.misbehaves(10) {
                0..10_000
            } else {
                0..50
            })
            .await;
        if world.misbehaves(15) {
            return Err("refused".into());
        }
        act(world);
        world.pause(0..50).await;
        if world.misbehaves(10) {
            Err("reply lost".into())
        } else {
            Ok(())
        }
    }
}

impl Storage for SimulatedHost {
    fn head_row(&self) -> Result<Option<HeadRow>> {
        Ok(self.0.disk.borrow().head_row.clone())
    }

    fn page(&self, offset: u64) -> Result<(u64, Vec<u8>)> {
        let disk = self.0.disk.borrow();
        Ok(disk
            .pages
            .range(..=offset)
            .next_back()
            .map(|(start, page)| (*start, page.clone()))
            .unwrap())
    }

    fn touch(&self) -> Result<()> {
        Ok(())
    }

    fn write(&self, write: &Write<'_>) -> Result<()> {
        self.disk_works()?;
        self.0.trace(|| write.head_row.record.clone());
        let mut disk = self.0.disk.borrow_mut();
        assert_eq!(write.first, disk.head_row.is_none());
        disk.pages.retain(|_, _| !write.erase_pages);
        disk.pages.extend(
            write
                .pages
                .iter()
                .map(|(start, page)| (*start, page.to_vec())),
        );
        disk.head_row = Some(write.head_row.clone());
        self.0
            .history
            .borrow_mut()
            .commits
            .push((write.head_row.record.clone(), disk.log()));
        drop(disk);
        write
            .alarm
            .into_iter()
            .for_each(|at| self.store_alarm(Some(at)));
        Ok(())
    }

    fn set_alarm(&self, at: Option<Instant>) -> Result<()> {
        self.disk_works().map(|()| self.store_alarm(at))
    }

    fn wipe(&self) -> Result<()> {
        self.disk_works()?;
        self.store_alarm(None);
        let mut disk = self.0.disk.borrow_mut();
        (disk.head_row, disk.pages) = Default::default();
        Ok(())
    }
}

impl Host for SimulatedHost {
    fn now(&self) -> Instant {
        self.0.now()
    }

    async fn sleep(&self, span: Span) {
        self.0.executor.sleep(span).await;
    }

    fn random(&self) -> Result<Digest> {
        Ok(digest(&self.0.pick(0..u64::MAX).to_string()))
    }

    fn rules(&self, _agent: &str) -> Result<Rules> {
        if self.0.bad_settings.get() {
            return Err(Kind::BadSetting.because("bad"));
        }
        let rules = self.0.rules.get();
        Ok(if self.0.agent_is_gone() {
            Rules {
                policy: None,
                ..rules
            }
        } else {
            rules
        })
    }

    fn conceal(&self, _agent: &str, _outcome: &mut Outcome) {}

    fn log(&self, line: Out<'_>) {
        self.0.trace(|| line.into_string());
    }

    async fn run_agent(&self, Assignment { head, reporter, .. }: Assignment) -> Outcome {
        let world = &self.0;
        world.history.borrow_mut().run_begins(&head);
        let _ends = scopeguard::guard((), |()| world.history.borrow_mut().running = false);
        let ending = if head.turn.number < 3 && world.chance(40) {
            Outcome::Rest(State::InputRequired, None)
        } else {
            Outcome::COMPLETED
        };
        if world.agent_is_away() {
            world.history.borrow_mut().excuses += 1;
            return Outcome::Fault(Fault::away("Away."));
        }
        if world.agent_hangs.get() {
            std::future::pending::<()>().await;
        }
        // Like a real agent, it knows a turn that it has taken on by its key.
        if world.history.borrow().detached.contains(&head.turn_key()) {
            return Outcome::Detach;
        }
        if world.chance(25) {
            world.history.borrow_mut().detached.push(head.turn_key());
            world.spawn(async move |world| call_back(&world, &head, ending).await);
            world.pause(0..300).await;
            return Outcome::Detach;
        }
        for (place, text) in OUTPUT.into_iter().enumerate() {
            world
                .pause(if world.misbehaves(3) {
                    DAY.as_millis()..DAY.as_millis() + 1
                } else {
                    0..400
                })
                .await;
            if world.misbehaves(8) {
                world.history.borrow_mut().excuses += 1;
                return if world.chance(70) {
                    world.history.borrow_mut().agent_faults += 1;
                    Outcome::Fault(Fault::passing("Down."))
                } else {
                    Outcome::Sleep(world.pick(0..1_000))
                };
            }
            // Now and then the log outgrows the head row.
            let padding = world
                .chance(2)
                .then(|| chunk("padding", &"x".repeat(17_000), false));
            reporter
                .send(
                    padding
                        .into_iter()
                        .chain([chunk(&artifact(&head), text, place > 0)]),
                )
                .await;
        }
        ending
    }

    async fn cancel_at_agent(&self, _task: &Head) -> Result<(), String> {
        self.request(|world| world.history.borrow_mut().agent_was_told = true)
            .await
    }

    async fn post(&self, post: Post) -> Result<(), String> {
        self.request(|world| world.history.borrow_mut().webhook_arrives(post))
            .await
    }

    async fn index(&self, _owner: Owner, call: IndexCall) -> Result<(), String> {
        self.request(|world| {
            world.history.borrow_mut().listed = if let IndexCall::Put(row) = call {
                Some(row.state)
            } else {
                None
            }
        })
        .await
    }
}

pub fn artifact(head: &Head) -> String {
    format!("turn {}", head.turn.number)
}

/// It repeats each update until it hears back, sometimes after that too, and never learns of a cancel.
async fn call_back(world: &Rc<World>, head: &Head, ending: Outcome) {
    let chunks = OUTPUT.into_iter().enumerate().map(|(place, text)| Report {
        updates: vec![chunk(&artifact(head), text, place > 0)],
        outcome: None,
    });
    for (place, report) in chunks
        .chain([Report {
            updates: Vec::new(),
            outcome: Some(ending),
        }])
        .enumerate()
    {
        loop {
            world.pause(0..1_000).await;
            let call = TaskCall::Callback {
                token: head.callback_token(),
                key: retry_key(&place.to_string()),
                report: report.clone(),
            };
            match world.call(call).await {
                None => {}
                Some(TaskReply::Refused(error)) if error.kind.status() >= 500 => {}
                Some(_) if world.misbehaves(20) => {}
                Some(_) => break,
            }
        }
    }
}
