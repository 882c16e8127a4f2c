//! Takes an upstream's recorded events as a run would, for the tests and the fuzzer.

use super::{Mirror, Polled};
use crate::agent::a2a::replies::Reading;
use crate::model::{
    Caller, Digest, Instant, Nonce, Outcome, Report, Task, TaskId, Trace, Turn, TurnKey,
};

/// The upstream keeps no task, so its stream is all that there is.
pub fn replay<'a>(task: &Task, events: impl IntoIterator<Item = &'a [u8]>) -> Report {
    let turn = Turn {
        id: TaskId::default(),
        nonce: Nonce::default(),
        created_at: Instant::EPOCH,
        caller: Caller::new("", None, "tester".into()),
        context: Digest::default(),
        number: 1,
        key: TurnKey::default(),
        attempt: 1,
        was_cut_off: false,
        is_repeat: false,
        callback_token: String::new(),
        trace: Trace::default(),
        checkpoint: None,
    };
    let now = Instant::EPOCH;
    let mut mirror = Mirror::new(&turn, task).unwrap();
    let attempt = || {
        for event in events {
            mirror.take(Reading::of(event).into_event()?, now)?;
        }
        if mirror.on_reply_end(now)? {
            return mirror.on_poll(Polled::NoSuchTask, now);
        }
        mirror.conclude(now)
    };
    let outcome = attempt().unwrap_or_else(Outcome::Fault);
    Report {
        updates: mirror.take_updates().unwrap(),
        outcome: Some(outcome),
    }
}
