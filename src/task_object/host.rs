//! The driver's world, as the Workers runtime provides it.

use crate::agent::Run;
use crate::config::Settings;
use crate::driver::{Assignment, Host, Post};
use crate::error::Result;
use crate::json::Out;
use crate::model::{Digest, Fault, Instant, Outcome, Owner, Span};
use crate::objects;
use crate::outbound::guard;
use crate::platform::{self, Database, Env, Fetcher};
use crate::protocol::IndexCall;
use crate::task::{Head, Rules};
use wasm_bindgen::JsValue;

/// For a webhook, the index, and telling an agent to stop.
const DELIVERY_TIMEOUT: Span = Span::seconds(10);

pub struct Workerd {
    pub database: Database,
    env: Env,
}

impl Workerd {
    pub fn new(state: &JsValue, env: Env) -> Self {
        Self {
            database: Database::of(state),
            env,
        }
    }

    fn settings(&self) -> Result<std::rc::Rc<Settings>, String> {
        Settings::of(&self.env).map_err(|error| error.to_string())
    }
}

fn gone(head: &Head) -> String {
    format!(
        "The agent \"{}\" is not in this server's settings: it was renamed or removed.",
        head.agent
    )
}

async fn in_time<T>(work: impl Future<Output = Result<T, String>>) -> Result<T, String> {
    platform::within(DELIVERY_TIMEOUT, work)
        .await
        .ok_or("no reply in time")?
}

impl Host for Workerd {
    fn now(&self) -> Instant {
        platform::now()
    }

    async fn sleep(&self, span: Span) {
        platform::sleep(span).await;
    }

    fn random(&self) -> Result<Digest> {
        platform::random()
    }

    fn rules(&self, agent: &str) -> Result<Rules> {
        let settings = Settings::of(&self.env)?;
        Ok(Rules {
            policy: settings.agent(agent).map(|agent| agent.policy),
            retention: settings.retention,
        })
    }

    fn conceal(&self, agent: &str, outcome: &mut Outcome) {
        self.settings()
            .iter()
            .filter_map(|settings| settings.agent(agent))
            .for_each(|agent| agent.conceal(outcome));
    }

    fn log(&self, line: Out<'_>) {
        platform::log(line);
    }

    async fn run_agent(
        &self,
        Assignment {
            head,
            task,
            reporter,
        }: Assignment,
    ) -> Outcome {
        let run = async {
            let settings = self.settings().map_err(Fault::away)?;
            let agent = settings
                .agent(&head.agent)
                .ok_or_else(|| Fault::away(gone(&head)))?;
            let base_url = match (&settings.public_url, head.turn.trace.origin.as_str()) {
                (Some(url), _) => Some(url.as_str()),
                (None, "") => None,
                (None, origin) => Some(origin),
            };
            let open_hosts = &settings.webhook_hosts;
            agent
                .kind
                .run(Run {
                    task: &head,
                    content: task,
                    reporter: &reporter,
                    env: &self.env,
                    base_url,
                    open_hosts,
                })
                .await
        };
        run.await.unwrap_or_else(Outcome::Fault)
    }

    async fn cancel_at_agent(&self, head: &Head) -> Result<(), String> {
        let settings = self.settings()?;
        let agent = settings.agent(&head.agent).ok_or_else(|| gone(head))?;
        in_time(async { agent.kind.cancel(head).await.map_err(|fault| fault.message) }).await
    }

    async fn post(&self, Post { url, headers, body }: Post) -> Result<(), String> {
        // The list of exempt hosts may have changed since the webhook was registered.
        guard::check(&url, &self.settings()?.webhook_hosts).map_err(|error| error.to_string())?;
        let headers: Vec<_> = headers
            .iter()
            .map(|(name, value)| (*name, &**value))
            .collect();
        // The runtime's own words could quote the URL, which may hold a secret.
        let sent = async {
            Fetcher::internet()
                .send(&url, &headers, Some(&body.into()))
                .await
                .map_err(|_| "no connection".to_owned())
        };
        match in_time(sent).await?.status() {
            200..300 => Ok(()),
            status => Err(format!("HTTP {status}")),
        }
    }

    async fn index(&self, owner: Owner, call: IndexCall) -> Result<(), String> {
        in_time(async {
            objects::call_index(&self.env, owner, &call)
                .await
                .map(drop)
                .map_err(|error| error.to_string())
        })
        .await
    }
}
