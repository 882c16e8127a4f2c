//! An isolate passes on only so many pieces of live text a second. Past that, each waits its turn and
//! is joined by what comes meanwhile, so that many answers at once get longer pieces and do not fall behind.

use crate::model::Span;
use crate::platform;
use std::cell::Cell;

const TURNS_IN_A_MILLISECOND: u64 = 2;
/// So many can go at once after a pause.
const BURST: u64 = 20;

// Counted from the epoch.
thread_local!(static NEXT_TURN: Cell<u64> = const { Cell::new(0) });

pub fn wait_for_piece() -> Span {
    let present = platform::now().as_millis() * TURNS_IN_A_MILLISECOND;
    let turn = NEXT_TURN.get().max(present.saturating_sub(BURST));
    NEXT_TURN.set(turn + 1);
    Span::millis(turn.saturating_sub(present) / TURNS_IN_A_MILLISECOND)
}
