//! Calls to a queue, and its replies. The queue's own call is [`super::TaskCall::Seat`].

use crate::error::Error;
use crate::model::{SeatRequest, Standing};
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum QueueCall {
    Seat(SeatRequest),
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum QueueReply {
    Standing(Standing),
    Refused(Error),
}
