//! The dispatcher's world, as the Workers runtime provides it.

use super::store::SqlStore;
use crate::config::Settings;
use crate::dispatcher::QueueHost;
use crate::error::{Kind, Result};
use crate::json::Out;
use crate::model::{Clock, Instant, Span, TaskAddress};
use crate::objects::alarm::SharedAlarm;
use crate::platform::{self, Database, Env};
use crate::protocol::{Objects, Summary, TaskCall};
use std::rc::Rc;

const CALL_TIMEOUT: Span = Span::seconds(10);

pub struct Workerd {
    store: SqlStore,
    env: Env,
    /// In an index, whose alarm has other work too.
    shared_alarm: Option<Rc<SharedAlarm>>,
}

impl Workerd {
    pub fn new(state: &worker::State, env: Env, shared_alarm: Option<Rc<SharedAlarm>>) -> Self {
        Self {
            store: SqlStore::new(Database::of(state)),
            env,
            shared_alarm,
        }
    }
}

impl Clock for Workerd {
    fn now(&self) -> Instant {
        platform::now()
    }

    async fn sleep(&self, span: Span) {
        platform::sleep(span).await;
    }
}

impl QueueHost for Workerd {
    type Store = SqlStore;

    fn store(&self) -> &SqlStore {
        &self.store
    }

    fn transaction(&self, work: impl FnMut() -> Result<()>) -> Result<()> {
        self.store.open()?;
        self.store.database.transaction(work)
    }

    fn set_alarm(&self, at: Instant) -> Result<()> {
        match &self.shared_alarm {
            Some(alarm) => alarm.ring_by(at),
            None => self.store.database.set_alarm(Some(at)),
        }
    }

    fn cap(&self, agent: &str) -> Option<u32> {
        if let Ok(settings) = Settings::of(&self.env)
            && let Some(agent) = settings.agents.get(agent)
        {
            return agent.policy.pushed_slots();
        }
        Some(0)
    }

    fn log(&self, line: Out<'_>) {
        platform::log(line);
    }

    async fn call_task(&self, task: TaskAddress, call: &TaskCall) -> Result<Summary> {
        match platform::within(CALL_TIMEOUT, self.env.call_task(task, call)).await {
            Some(reply) => Ok(reply?.summary),
            None => Err(Kind::Unavailable.because("no reply in time")),
        }
    }
}
