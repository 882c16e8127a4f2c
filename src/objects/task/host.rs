//! The driver's world, as the Workers runtime provides it.

use super::pace;
use super::records::Stored;
use crate::agent::{Agent, Run, runner};
use crate::budget::Budget;
use crate::config::Settings;
use crate::dialect::rest;
use crate::driver::{Assignment, Document, Host, Post};
use crate::error::{Kind, Result};
use crate::json::{Out, Rope};
use crate::model::{
    Clock, Digest, Fault, Instant, Outcome, Owner, QueueRequest, Secrets, Span, Task, TicketState,
};
use crate::outbound::guard;
use crate::platform::{self, Database, Env, Fetcher};
use crate::protocol::{Found, IndexCall, Objects};
use crate::task::{Head, Rules};
use std::rc::Rc;

/// For a webhook, the index, a queue, and telling an agent to stop.
const DELIVERY_TIMEOUT: Span = Span::seconds(10);

pub struct Workerd {
    pub database: Database,
    env: Env,
}

impl Workerd {
    pub fn new(state: &worker::State, env: Env) -> Self {
        Self {
            database: Database::of(state),
            env,
        }
    }

    fn settings(&self) -> Result<Rc<Settings>, String> {
        Settings::of(&self.env).map_err(|error| error.to_string())
    }

    /// With no `base_url`, that of the settings or of the send.
    async fn with_run<T>(
        &self,
        Assignment {
            head,
            task,
            permit,
            archive,
            reporter,
        }: Assignment<'_>,
        base_url: Option<&str>,
        work: impl AsyncFnOnce(&Agent, Run<'_>) -> Result<T, Fault>,
    ) -> Result<T, Fault> {
        let settings = self.settings().map_err(Fault::away)?;
        let agent = settings
            .agents
            .get(&head.agent)
            .ok_or_else(|| Fault::away(gone(&head)))?;
        let origin = Some(head.turn.trace.origin.as_str()).filter(|origin| !origin.is_empty());
        let records = Stored {
            head: &head,
            env: &self.env,
            archive,
            permit: permit.into(),
        };
        let run = Run {
            task: &head.for_agent(),
            content: task,
            reporter: &reporter,
            records: &records,
            env: &self.env,
            base_url: base_url.or(settings.public_url.as_deref()).or(origin),
            open_hosts: &settings.agents.open_hosts,
        };
        work(agent, run).await
    }
}

fn gone(head: &Head) -> String {
    format!(
        "The agent \"{}\" is not in this server's settings: it was renamed or removed.",
        head.agent
    )
}

async fn in_time<T>(work: impl Future<Output = T>) -> Result<T, String> {
    platform::within(DELIVERY_TIMEOUT, work)
        .await
        .ok_or_else(|| "no reply in time".into())
}

impl Clock for Workerd {
    fn now(&self) -> Instant {
        platform::now()
    }

    async fn sleep(&self, span: Span) {
        platform::sleep(span).await;
    }
}

impl Host for Workerd {
    fn random(&self) -> Result<Digest> {
        platform::random()
    }

    fn budget(&self) -> Rc<Budget> {
        platform::budget()
    }

    fn wait_for_piece(&self) -> Span {
        pace::wait_for_piece()
    }

    fn rules(&self, agent: &str) -> Result<Rules> {
        let settings = Settings::of(&self.env)?;
        Ok(Rules {
            policy: settings.agents.find(agent)?.map(|agent| agent.policy),
            retention: settings.retention,
            up_since: platform::up_since(),
        })
    }

    fn secrets(&self, agent: &str) -> Secrets {
        let secrets = self
            .settings()
            .map(|settings| settings.agents.secrets(agent));
        secrets.unwrap_or_default()
    }

    fn public_url(&self) -> Option<String> {
        self.settings().ok()?.public_url.clone()
    }

    fn log(&self, line: Out<'_>) {
        platform::log(line);
    }

    fn rest_task(&self, task: &Rc<Task>) -> Rope {
        Rope::showing(task, rest::encode::task)
    }

    async fn ask_queue(&self, request: QueueRequest) -> Result<TicketState> {
        match in_time(platform::ask_queue(&self.env, request)).await {
            Ok(reply) => reply,
            Err(cause) => Err(Kind::Unavailable.because(format!("the queue gave {cause}"))),
        }
    }

    async fn run_agent(&self, assignment: Assignment<'_>) -> Outcome {
        self.with_run(assignment, None, async |agent, run| {
            agent.kind.run(run).await
        })
        .await
        .unwrap_or_else(Outcome::Fault)
    }

    async fn make_document(
        &self,
        wanted: Document<'_>,
        assignment: Assignment<'_>,
    ) -> Result<Rope, Fault> {
        match wanted {
            Document::Job { base_url } => {
                let job = async |agent: &Agent, run: Run<'_>| {
                    runner::job(run, agent.policy.heartbeat.unwrap_or_default()).await
                };
                self.with_run(assignment, Some(base_url), job).await
            }
            Document::Conversation => {
                self.with_run(assignment, None, async |_, run| {
                    run.records.exchanges().await
                })
                .await
            }
        }
    }

    async fn cancel_at_agent(&self, head: &Head) -> Result<(), String> {
        let settings = self.settings()?;
        let agent = settings.agents.get(&head.agent).ok_or_else(|| gone(head))?;
        in_time(agent.kind.cancel(&head.for_agent()))
            .await?
            .map_err(|fault| fault.message)
    }

    async fn post(&self, Post { url, headers, body }: Post) -> Result<(), String> {
        // The list of exempt hosts may have changed since the webhook was registered.
        guard::check(&url, &self.settings()?.agents.open_hosts)
            .map_err(|error| error.to_string())?;
        let headers: Vec<_> = headers
            .iter()
            .map(|(name, value)| (*name, value.as_ref()))
            .collect();
        match in_time(Fetcher::internet().send(&url, &headers, Some(body))).await? {
            Ok(response) if (200..300).contains(&response.status()) => Ok(()),
            Ok(response) => Err(format!("HTTP {}", response.status())),
            // The runtime's own words could quote the URL, which may hold a secret.
            Err(_) => Err("no connection".into()),
        }
    }

    async fn index(&self, owner: Owner, call: IndexCall) -> Result<Found> {
        let reply = in_time(self.env.call_index(owner, &call)).await;
        reply.map_err(|cause| Kind::Unavailable.because(cause))?
    }
}
