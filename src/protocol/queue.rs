//! Calls to a queue, and its replies. The queue's own call is [`super::TaskCall::Ticket`].

use crate::error::Error;
use crate::model::{QueueRequest, TicketState};
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum QueueCall {
    #[serde(rename = "seat")]
    Ticket(QueueRequest),
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum QueueReply {
    #[serde(rename = "standing")]
    TicketState(TicketState),
    Refused(Error),
}
