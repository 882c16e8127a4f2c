//! The agents' figures in Prometheus's text format.

use super::agents::Figures;
use crate::model::{Instant, Span};

pub const CONTENT_TYPE: &str = "text/plain; version=0.0.4; charset=utf-8";
/// A runner that is there asks or calls back more often than this.
const PRESENCE: Span = Span::seconds(75);

/// Its labels besides `agent`, and its value.
type Sample = (Vec<(&'static str, String)>, u64);

pub fn encode(agents: &[Figures], now: Instant) -> String {
    let mut text = String::new();
    let mut family =
        |name: &str, kind: &str, help: &str, samples: &dyn Fn(&Figures) -> Vec<Sample>| {
            text += &format!("# HELP a2a_edge_{name} {help}\n# TYPE a2a_edge_{name} {kind}\n");
            for agent in agents {
                for (labels, value) in samples(agent) {
                    text += &format!("a2a_edge_{name}{{agent={}", quoted(&agent.id));
                    for (label, value) in labels {
                        text += &format!(",{label}={}", quoted(&value));
                    }
                    text += &format!("}} {value}\n");
                }
            }
        };
    family(
        "open_tasks",
        "gauge",
        "Tasks that have not ended.",
        &|agent| {
            by_state(&[
                ("running", agent.running),
                ("waiting", agent.waiting),
                ("stalled", agent.stalled),
                ("asking", agent.asking),
            ])
        },
    );
    family(
        "oldest_wait_seconds",
        "gauge",
        "The longest that a task has been waiting or stalled.",
        &|agent| {
            let wait = now - agent.waiting_since().unwrap_or(now);
            vec![(Vec::new(), wait.as_seconds_rounded_up())]
        },
    );
    family(
        "ended_tasks_total",
        "counter",
        "Tasks that have ended.",
        &|agent| {
            by_state(&[
                ("completed", agent.completed),
                ("failed", agent.failed),
                ("cancelled", agent.cancelled),
            ])
        },
    );
    family(
        "failed_attempts_total",
        "counter",
        "Calls to the agent that have failed.",
        &|agent| vec![(Vec::new(), agent.failed_calls)],
    );
    family(
        "runners",
        "gauge",
        "Runners that have been heard from lately.",
        &|agent| {
            let present = agent.runners().map(|all| {
                all.iter()
                    .filter(|runner| now < runner.last_seen + PRESENCE)
                    .count()
            });
            present
                .map(|count| (Vec::new(), count as u64))
                .into_iter()
                .collect()
        },
    );
    family(
        "owner_tasks",
        "gauge",
        "Waiting and stalled tasks of the 20 owners who have waited longest.",
        &owners,
    );
    text
}

fn owners(agent: &Figures) -> Vec<Sample> {
    let mut samples = Vec::new();
    for waiter in &agent.owners {
        for (mut labels, count) in
            by_state(&[("waiting", waiter.waiting), ("stalled", waiter.stalled)])
        {
            labels.push(("owner", waiter.owner.to_string()));
            labels.extend(waiter.org.clone().map(|org| ("org", org)));
            samples.push((labels, count));
        }
    }
    samples
}

fn by_state(counts: &[(&str, u64)]) -> Vec<Sample> {
    let sample = |(state, count): &(&str, u64)| (vec![("state", (*state).to_owned())], *count);
    counts.iter().map(sample).collect()
}

fn quoted(value: &str) -> String {
    let escaped = value
        .replace('\\', r"\\")
        .replace('"', r#"\""#)
        .replace('\n', r"\n");
    format!("\"{escaped}\"")
}
