//! How each agent is doing, over all owners.

use crate::error::Result;
use crate::json::{self, Out, object};
use crate::model::{Instant, Owner, RunnerLoad, TaskId};
use crate::protocol::ViewPage;
use serde::Deserialize;

/// As the directory has them, with what the settings and the queue add.
#[derive(Default, Deserialize)]
pub struct Figures {
    pub id: String,
    pub running: u64,
    pub waiting: u64,
    pub stalled: u64,
    pub asking: u64,
    pub completed: u64,
    pub failed: u64,
    pub cancelled: u64,
    pub failed_calls: u64,
    /// When its latest task completed.
    completed_at: Instant,
    trouble: Option<Trouble>,
    /// Those who have waited longest.
    pub owners: Vec<Waiter>,
    #[serde(skip)]
    pub configured: Option<Configured>,
}

pub struct Configured {
    pub cap: Option<u32>,
    pub runners: Option<Vec<RunnerLoad>>,
}

#[derive(Deserialize)]
struct Trouble {
    at: Instant,
    task_id: TaskId,
    owner: Owner,
    org: Option<String>,
    code: String,
    cause: String,
}

#[derive(Deserialize)]
pub struct Waiter {
    pub owner: Owner,
    pub org: Option<String>,
    sub: Option<String>,
    pub waiting: u64,
    pub stalled: u64,
    /// The epoch if their index has not said.
    since: Instant,
}

/// Every agent in the settings, and then any other that still has open tasks.
pub fn gather(configured: Vec<(&str, Configured)>, page: &ViewPage) -> Result<Vec<Figures>> {
    let mut stored: Vec<Figures> = Vec::new();
    for item in &page.items {
        stored.push(json::load(item.text().as_bytes())?);
    }
    let mut all = Vec::new();
    for (id, configured) in configured {
        let figures = stored.extract_if(.., |figures| figures.id == id).next();
        all.push(Figures {
            id: id.to_owned(),
            configured: Some(configured),
            ..figures.unwrap_or_default()
        });
    }
    stored
        .retain(|removed| removed.running + removed.waiting + removed.stalled + removed.asking > 0);
    all.extend(stored);
    Ok(all)
}

impl Figures {
    pub fn waiting_since(&self) -> Option<Instant> {
        self.owners.iter().find_map(Waiter::since)
    }

    pub fn runners(&self) -> Option<&[RunnerLoad]> {
        self.configured.as_ref()?.runners.as_deref()
    }

    pub fn encode(&self) -> Out<'_> {
        let is_failing = self
            .trouble
            .as_ref()
            .is_some_and(|trouble| trouble.at > self.completed_at);
        object! {
            "id": &self.id,
            "removed": Out::from(true).when(self.configured.is_none()),
            "max_concurrency": self.configured.as_ref().and_then(|configured| configured.cap),
            "runners": self.runners().map(|all| Out::list(all.iter().map(runner))),
            "running": self.running,
            "waiting": self.waiting,
            "stalled": self.stalled,
            "asking": self.asking,
            "failing": Out::from(true).when(is_failing),
            "trouble": self.trouble.as_ref().map(Trouble::encode),
            "owners": Out::list(self.owners.iter().map(Waiter::encode)).when(!self.owners.is_empty()),
        }
    }
}

impl Trouble {
    fn encode(&self) -> Out<'_> {
        object! {
            "code": &self.code,
            "cause": &self.cause,
            "at": self.at.to_rfc3339(),
            "task_id": self.task_id,
            "owner": self.owner,
            "org": self.org.as_ref(),
        }
    }
}

impl Waiter {
    fn since(&self) -> Option<Instant> {
        Some(self.since).filter(|since| *since > Instant::EPOCH)
    }

    fn encode(&self) -> Out<'_> {
        object! {
            "owner": self.owner,
            "org": self.org.as_ref(),
            "sub": self.sub.as_ref(),
            "waiting": self.waiting,
            "stalled": self.stalled,
            "since": self.since().map(Instant::to_rfc3339),
        }
    }
}

fn runner(runner: &RunnerLoad) -> Out<'_> {
    object! { "name": &runner.name, "open_jobs": runner.open_jobs, "last_seen": runner.last_seen.to_rfc3339() }
}
