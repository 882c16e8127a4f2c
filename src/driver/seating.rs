//! Takes a new turn's places in line before it is stored, and hears from the queues afterwards.
//!
//! Asking first is what lets a full queue refuse a send with nothing stored, and what makes the order
//! of a conversation that in which its sends were confirmed. But for a moment a queue then has a
//! ticket that the head does not. The driver's `door` is locked for that moment, so that the task
//! cannot disown the ticket to a queue that asks just then.

use super::{Driver, Host};
use crate::error::{Error, Kind, Result};
use crate::model::{Digest, Lane, Line, SeatRequest, Standing, TaskAddress, Ticket, Wish};
use crate::protocol::Summary;
use crate::task::{Command, Head, Rules, Seat};
use futures_util::lock::MutexGuard;

/// Whose turn wants its places.
pub struct Applicant<'a> {
    pub task: TaskAddress,
    pub agent: &'a str,
    pub conversation: Digest,
    /// The agent has taken the turn up by itself, so it cannot be made to wait.
    pub is_under_way: bool,
}

impl<H: Host> Driver<H> {
    /// Gives `store` the turn's seats, and gives back any that it does not keep.
    pub(super) async fn with_seats<T>(
        &self,
        _door: MutexGuard<'_, ()>,
        applicant: Applicant<'_>,
        store: impl AsyncFnOnce(Vec<Seat>) -> Result<T>,
    ) -> Result<T> {
        let mut taken = Vec::new();
        let stored = match self.take_seats(&applicant, &mut taken).await {
            Ok(seats) => store(seats).await,
            Err(error) => Err(error),
        };
        for request in taken {
            if self
                .stored()?
                .is_none_or(|head| head.seat(request.ticket).is_none())
            {
                // If this is lost, the queue finds out by asking.
                let _ = self
                    .host
                    .ask_queue(SeatRequest {
                        wish: Wish::Leave,
                        ..request
                    })
                    .await;
            }
        }
        stored
    }

    /// Adds each request that a queue has confirmed to `taken`.
    async fn take_seats(
        &self,
        applicant: &Applicant<'_>,
        taken: &mut Vec<SeatRequest>,
    ) -> Result<Vec<Seat>> {
        let rules = self.host.rules(applicant.agent)?;
        let mut seats: Vec<Seat> = Vec::new();
        for line in rules.lines() {
            let is_through = seats.iter().all(|seat| seat.standing == Standing::Holding);
            let wish = if applicant.is_under_way {
                Wish::Hold
            } else if is_through {
                Wish::Wait
            } else {
                Wish::Reserve
            };
            let request = applicant.request(line, Ticket(self.host.random()?), wish, rules);
            let standing = self.host.ask_queue(request.clone()).await?;
            if standing == Standing::Gone {
                return Err(Kind::QueueFull.because(format!(
                    "The agent \"{}\" is busy, and this owner has as many tasks waiting for it as are allowed.",
                    applicant.agent
                )));
            }
            seats.push(Seat::new(line, request.ticket, standing));
            taken.push(request);
        }
        Ok(seats)
    }

    pub(super) async fn on_notice(&self, ticket: Ticket, standing: Standing) -> Result<Summary> {
        let _door = self.door.lock().await;
        let head = self.current().await?.ok_or_else(Error::task_not_found)?;
        self.arm_if_overdue(&head)?;
        let seat = head.seat(ticket).ok_or_else(Error::task_not_found)?;
        if standing > seat.standing {
            self.apply(Command::Standing { ticket, standing }).await?;
        }
        Ok(Summary::of(&head))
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

    fn request(&self, line: Line, ticket: Ticket, wish: Wish, rules: Rules) -> SeatRequest {
        let (lane, max_waiting) = match line {
            Line::Conversation => (Lane::Conversation(self.conversation), None),
            Line::Agent => (
                Lane::Agent(self.agent.to_owned()),
                rules.policy.map(|policy| policy.max_waiting),
            ),
        };
        SeatRequest {
            lane,
            task: self.task,
            ticket,
            wish,
            max_waiting,
        }
    }
}
