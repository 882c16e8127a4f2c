//! What an agent is told of the turn that it is called for.

use super::{Caller, Digest, Instant, Nonce, TaskAddress, TaskId, Trace, TurnKey};
use crate::json::Json;

#[derive(Clone, Debug)]
pub struct Turn {
    /// The task's.
    pub id: TaskId,
    pub nonce: Nonce,
    pub created_at: Instant,
    pub caller: Caller,
    /// The context, scoped by caller and agent.
    pub context: Digest,
    /// From 1. Each answer to a question begins the next, unless a step asked it.
    pub number: u32,
    pub key: TurnKey,
    /// The number of this call. One that is repeated after a crash keeps its number.
    pub attempt: u32,
    /// Whether an earlier call of this turn has failed or was cut off.
    pub is_repeat: bool,
    /// Whether the call before this one got no reply from the agent itself.
    pub was_cut_off: bool,
    /// This call's own.
    pub callback_token: String,
    pub trace: Trace,
    /// The last that any run of the task stored.
    pub checkpoint: Option<Json>,
}

impl Turn {
    /// The same for every attempt of this turn, and for no other turn.
    pub fn turn_key(&self) -> TurnKey {
        self.key
    }

    pub fn address(&self) -> TaskAddress {
        TaskAddress {
            owner: self.caller.owner,
            id: self.id,
        }
    }
}
