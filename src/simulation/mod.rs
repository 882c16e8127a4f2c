//! The real service, driver, lifecycle and queue, under faults, on a virtual clock.
//!
//! `SEEDS=100000` runs more seeds of each story, and `SEED=17` replays one with a trace.

mod agent;
mod crowd;
mod edge;
mod executor;
mod faults;
mod function;
mod history;
mod host;
mod index;
mod life;
mod load;
mod neighbours;
mod network;
mod node;
mod queue;
mod runners;
mod scenes;
mod world;

/// Tells a story once for each seed.
fn for_seeds(default_count: u64, story: fn(u64, bool)) {
    let number = |name| {
        std::env::var(name)
            .ok()
            .map(|text| text.parse::<u64>().unwrap())
    };
    if let Some(seed) = number("SEED") {
        return story(seed, true);
    }
    let count = number("SEEDS").unwrap_or(default_count);
    let fails = |seed: &u64| std::panic::catch_unwind(|| story(*seed, false)).is_err();
    let failed: Vec<_> = (0..count).filter(fails).collect();
    assert!(
        failed.is_empty(),
        "{} of {count} seeds failed. Replay the first with SEED={}",
        failed.len(),
        failed[0]
    );
}

#[test]
fn a_task_keeps_its_promises_under_faults() {
    for_seeds(2000, life::tell);
}

#[test]
fn no_finished_step_runs_again_under_faults() {
    for_seeds(500, life::tell_with_steps);
}

#[test]
fn a_crowd_takes_turns_under_faults() {
    for_seeds(1000, crowd::tell);
}

#[test]
fn no_owner_waits_on_anothers_refused_turns() {
    for_seeds(200, neighbours::tell);
}

#[test]
fn a_job_is_with_one_runner_at_a_time_under_faults() {
    for_seeds(100, runners::tell);
}
