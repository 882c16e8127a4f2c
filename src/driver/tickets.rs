//! Takes a new turn's tickets before it is stored, and hears from the queues afterwards.
//!
//! Asking first is what lets a full queue refuse a send with nothing stored, and what makes the order
//! of a conversation that in which its sends were confirmed. But for a moment a queue then has a
//! ticket that the head does not. The driver's `ticket_lock` is locked for that moment, so that the task
//! cannot disown the ticket to a queue that asks just then.

use super::{Driver, Host};
use crate::error::{Error, Kind, Result};
use crate::model::{
    Digest, QueueAction, QueueId, QueueKind, QueueRequest, TaskAddress, TicketId, TicketState,
};
use crate::protocol::Summary;
use crate::task::{Command, Head, Rules, Ticket};
use futures_util::lock::MutexGuard;

/// Whose turn wants its tickets.
pub struct Applicant<'a> {
    pub task: TaskAddress,
    pub agent: &'a str,
    pub conversation: Digest,
    /// The agent has taken the turn up by itself, so it cannot be made to wait.
    pub is_under_way: bool,
}

impl<H: Host> Driver<H> {
    /// Gives `store` the turn's tickets, and gives back any that it does not keep.
    pub(super) async fn with_tickets<T>(
        &self,
        _lock: MutexGuard<'_, ()>,
        applicant: Applicant<'_>,
        store: impl AsyncFnOnce(Vec<Ticket>) -> Result<T>,
    ) -> Result<T> {
        let mut taken = Vec::new();
        let stored = match self.take_tickets(&applicant, &mut taken).await {
            Ok(tickets) => store(tickets).await,
            Err(error) => Err(error),
        };
        for request in taken {
            if self
                .stored()?
                .is_none_or(|head| head.ticket(request.ticket).is_none())
            {
                // If this is lost, the queue finds out by asking.
                let _ = self
                    .host
                    .ask_queue(QueueRequest {
                        action: QueueAction::Leave,
                        ..request
                    })
                    .await;
            }
        }
        stored
    }

    /// Adds each request that a queue has confirmed to `taken`.
    async fn take_tickets(
        &self,
        applicant: &Applicant<'_>,
        taken: &mut Vec<QueueRequest>,
    ) -> Result<Vec<Ticket>> {
        let rules = self.host.rules(applicant.agent)?;
        let mut tickets: Vec<Ticket> = Vec::new();
        for kind in rules.queues() {
            let is_through = tickets
                .iter()
                .all(|ticket| ticket.state == TicketState::Holding);
            let action = if applicant.is_under_way {
                QueueAction::Hold
            } else if is_through {
                QueueAction::Wait
            } else {
                QueueAction::Reserve
            };
            let request = applicant.request(kind, TicketId(self.host.random()?), action, rules);
            let state = self.host.ask_queue(request.clone()).await?;
            if state == TicketState::Gone {
                return Err(Kind::QueueFull.because(format!(
                    "The agent \"{}\" is busy, and this owner has as many tasks waiting for it as are allowed.",
                    applicant.agent
                )));
            }
            tickets.push(Ticket::new(kind, request.ticket, state));
            taken.push(request);
        }
        Ok(tickets)
    }

    pub(super) async fn on_notice(
        &self,
        ticket: TicketId,
        round: u32,
        state: TicketState,
    ) -> Result<Summary> {
        let _lock = self.ticket_lock.lock().await;
        let head = self.current().await?.ok_or_else(Error::task_not_found)?;
        self.arm_if_overdue(&head)?;
        let known = head.ticket(ticket).ok_or_else(Error::task_not_found)?;
        if round == known.round && state > known.state {
            self.apply(Command::Ticket {
                ticket,
                round,
                state,
            })
            .await?;
        }
        Ok(Summary::of(&*self.existing()?))
    }
}

impl<'a> Applicant<'a> {
    pub fn of(head: &'a Head) -> Self {
        Self {
            task: head.address(),
            agent: &head.agent,
            conversation: head.agent_context(),
            is_under_way: false,
        }
    }

    fn request(
        &self,
        kind: QueueKind,
        ticket: TicketId,
        action: QueueAction,
        rules: Rules,
    ) -> QueueRequest {
        let (queue, max_waiting) = match kind {
            QueueKind::Conversation => (QueueId::Conversation(self.conversation), None),
            QueueKind::Agent => (
                QueueId::Agent(self.agent.to_owned()),
                rules.policy.map(|policy| policy.max_waiting),
            ),
        };
        QueueRequest {
            queue,
            task: self.task,
            ticket,
            round: 0,
            action,
            max_waiting,
        }
    }
}
