//! A runner's take: the queue grants it a turn, and that turn's task makes the job.

use super::{HELD_REQUEST_BYTES, Port, Tasks};
use crate::error::{Kind, Result};
use crate::model::{Claim, Instant, Span, Take, TicketState};
use crate::protocol::{QueueCall, QueueReply, TaskCall, retrying};
use futures_util::future::{Either, select};
use std::pin::pin;

/// After so many claims in a row that were of no use, the runner is told to ask again.
const MAX_CLAIMS: usize = 25;

pub struct Job<Reply> {
    pub document: Reply,
    /// For how long there was none. By this a runner can tell how old its job is.
    pub waited: Span,
}

impl<P: Port> Tasks<'_, P> {
    /// The one way by which a token reaches other owners' tasks, besides the operator's.
    pub fn require_serve(&self, agent: &str) -> Result<()> {
        self.principal.scopes.require_serve(agent)?;
        if !self.agents.require(agent)?.policy.has_runners {
            return Err(Kind::Invalid.because(format!(
                "The agent \"{agent}\" has no runners: its kind is not `runner`."
            )));
        }
        Ok(())
    }

    /// `base_url` is where the runner reaches this server.
    pub async fn take_job(
        &self,
        agent: &str,
        runner: &str,
        wait: Span,
        base_url: &str,
    ) -> Result<Option<Job<P::Reply>>> {
        self.require_serve(agent)?;
        let _open = self.stay_open(HELD_REQUEST_BYTES)?;
        let take = Take {
            id: self.port.random()?,
            agent: agent.to_owned(),
            runner: runner.to_owned(),
            cap: self.agents.require(agent)?.policy.cap,
            wait,
        };
        for _ in 0..MAX_CLAIMS {
            let Some(claim) = self.wait_for_claim(&take).await? else {
                break;
            };
            let waited = self.port.now() - self.arrived;
            let task = claim.task;
            let base_url = base_url.to_owned();
            match self
                .port
                .fetch_document(task, &TaskCall::TakeJob { claim, base_url })
                .await
            {
                Ok(document) => return Ok(Some(Job { document, waited })),
                // It has been cancelled, its send was cut off, or its last runner has come back.
                Err(error) if matches!(error.kind, Kind::WrongState | Kind::TaskNotFound) => {}
                Err(error) => return Err(error),
            }
        }
        Ok(None)
    }

    async fn wait_for_claim(&self, take: &Take) -> Result<Option<Claim>> {
        let mut asked = pin!(self.ask_for_claim(take, self.arrived + take.wait));
        let (claim, is_wanted) = match select(asked.as_mut(), pin!(self.port.hang_up())).await {
            Either::Left((claim, _)) => (claim?, self.port.check_key().await),
            Either::Right(_) => {
                self.port
                    .call_queue(&take.agent, &QueueCall::Withdraw(take.id))
                    .await?;
                (
                    asked.await?,
                    Err(Kind::Invalid.because("The caller hung up.")),
                )
            }
        };
        if let (Some(claim), Err(_)) = (&claim, &is_wanted) {
            self.give_back(claim).await;
        }
        is_wanted.map(|()| claim)
    }

    async fn ask_for_claim(&self, take: &Take, deadline: Instant) -> Result<Option<Claim>> {
        let ask = async || {
            let wait = deadline - self.port.now();
            let call = QueueCall::Take(Take {
                wait,
                ..take.clone()
            });
            self.port.try_queue(&take.agent, &call).await
        };
        match retrying(&self.port, ask).await? {
            QueueReply::Claim(claim) => Ok(claim),
            other => Err(other.into_error()),
        }
    }

    /// A task that is told of its slot, and is asked for no job, waits again. The queue's check would tell it later.
    async fn give_back(&self, claim: &Claim) {
        let call = TaskCall::Ticket {
            ticket: claim.ticket,
            round: claim.round,
            state: TicketState::Holding,
        };
        let _ = self.port.call_task(claim.task, &call).await;
    }
}
