//! Writes a task's timeline.

use super::encode;
use crate::json::{Json, Out, object};
use crate::model::{Activity, Instant, Span, Stretch, Task, Timeline};

/// A task that starts within this time has not waited.
const MOMENT: Span = Span::millis(100);

/// Oldest first. A step follows the attempt that it was a part of.
pub fn encode<'a>(timeline: &'a Timeline, task: &Task) -> Out<'a> {
    let stretches = &timeline.stretches.0;
    let mut steps = timeline.steps.iter().peekable();
    let mut entries = Vec::new();
    for (place, stretch) in stretches.iter().enumerate() {
        let next = stretches.get(place + 1);
        let is_open = next.is_none() && !matches!(stretch.activity, Activity::Ending(_));
        let end = next.map_or(if is_open { timeline.now } else { stretch.at }, |next| {
            next.at
        });
        if stretch.activity == Activity::Starting && end - stretch.at < MOMENT && !is_open {
            continue;
        }
        let (kind, more) = describe(stretch, task);
        let open = object! { "open": Out::from(true).when(is_open) };
        entries.push(
            entry(kind, stretch.at, end - stretch.at)
                .and(more)
                .and(open),
        );
        let has_steps = matches!(stretch.activity, Activity::Attempt | Activity::Omitted(_));
        while let Some(step) = steps.next_if(|step| has_steps && step.at + step.length <= end) {
            let omitted = Out::from(step.follows_omitted).when(step.follows_omitted > 0);
            let more = object! { "name": &step.name, "omitted_before": omitted };
            entries.push(entry("step", step.at, step.length).and(more));
        }
    }
    Out::list(entries)
}

fn entry(kind: &str, at: Instant, length: Span) -> Out<'_> {
    object! { "kind": kind, "at": at.to_rfc3339(), "seconds": Json::of_value(&length.as_fractional_seconds()).ok() }
}

fn describe<'a>(stretch: &'a Stretch, task: &Task) -> (&'static str, Out<'a>) {
    let wait = |what: &'a str, cause: &'a str| ("wait", object! { "for": what, "cause": cause });
    let cause = stretch.cause.as_ref();
    match stretch.activity {
        Activity::Starting => wait("server", "The server had yet to start it."),
        Activity::InConversation => wait(
            "conversation",
            "An earlier message in its conversation had not finished.",
        ),
        Activity::ForSlot => wait("slot", "The agent was doing all that it can at once."),
        Activity::ForRunner => wait("runner", "No runner was free."),
        Activity::ForRetry => wait("retry", "The last attempt had failed."),
        Activity::ForReturn => wait("agent", "The agent was away or busy."),
        Activity::Sleep => wait("sleep", "The agent had asked to sleep."),
        Activity::Attempt => ("attempt", object! { "cause": cause }),
        Activity::Question => ("question", object! {}),
        Activity::Omitted(count) => ("omitted", object! { "count": count }),
        Activity::Ending(state) => {
            let code = task.status.failure.map(|code| code.name());
            (
                "ending",
                object! { "status": encode::status(state), "code": code, "cause": cause },
            )
        }
    }
}
