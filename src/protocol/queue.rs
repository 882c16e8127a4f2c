//! Calls to a queue, and its replies. The queue's own call is [`super::TaskCall::Ticket`].

use crate::error::Error;
use crate::model::{Claim, Digest, QueueRequest, RunnerLoad, Take, TicketState};
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum QueueCall {
    #[serde(rename = "seat")]
    Ticket(QueueRequest),
    /// The reply is a claim, once there is one or its wait is over.
    Take(Take),
    /// Ends the wait of the take with this id.
    Withdraw(Digest),
    /// Ends the waits of the runner with this name, which is no longer listed once it has no job.
    Leave(String),
    /// A job of the runner with this name has been heard from.
    Contact(String),
    Runners,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum QueueReply {
    #[serde(rename = "standing")]
    TicketState(TicketState),
    Claim(Option<Claim>),
    Runners(Vec<RunnerLoad>),
    Done,
    Refused(Error),
}

impl QueueReply {
    /// For one that is not what its call was to give.
    pub fn into_error(self) -> Error {
        match self {
            Self::Refused(error) => error,
            _ => super::framing::misfit(),
        }
    }
}
