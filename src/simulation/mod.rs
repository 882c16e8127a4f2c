//! The real lifecycle, driver and edge copies, under faults, on a virtual clock.
//!
//! Each seed is one task's life. `SEEDS=100000` runs more of them, and `SEED=17` replays one with a trace.

mod callers;
mod checks;
mod executor;
mod host;
mod scenes;
mod world;

use crate::model::Span;
use crate::model::time::DAY;
use world::World;

/// Faults and callers stop after this. The alarm alone must then bring the task to its end.
const BUSY_SPAN: Span = Span::seconds(40);

fn run(seed: u64, traced: bool) {
    let world = World::new(seed, traced);
    callers::start(&world);
    world.start_faults();
    world.run_for(BUSY_SPAN);
    world.calm_down();
    world.run_for(12 * DAY);
    checks::at_the_end(&world);
    world.dissolve();
}

#[test]
fn the_promises_hold_under_faults() {
    let number = |name| {
        std::env::var(name)
            .ok()
            .map(|text| text.parse::<u64>().unwrap())
    };
    if let Some(seed) = number("SEED") {
        return run(seed, true);
    }
    let seeds = number("SEEDS").unwrap_or(3000);
    let failed: Vec<_> = (0..seeds)
        .filter(|seed| std::panic::catch_unwind(|| run(*seed, false)).is_err())
        .collect();
    assert!(
        failed.is_empty(),
        "{} of {seeds} seeds failed. Replay the first with SEED={}",
        failed.len(),
        failed[0]
    );
}
