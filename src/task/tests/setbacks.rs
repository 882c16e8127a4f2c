use super::*;
use crate::model::time::SECOND;
use crate::model::{Attempts, Fault};

impl Bench {
    /// Finds the agent away, and returns how long the task then waits.
    fn find_away(&mut self) -> Span {
        self.conclude(Outcome::Fault(Fault::away("HTTP 503.")));
        let Phase::Scheduled { until } = self.head.phase else {
            panic!("{:?}", self.head.phase)
        };
        let wait = until - self.now;
        self.wait(wait);
        wait
    }

    pub(super) fn note(&self) -> Option<String> {
        fold(&self.log).status.message.map(|message| message.text())
    }
}

#[test]
fn an_agent_that_is_away_uses_no_attempt_and_is_tried_after_a_quarter_of_its_absence() {
    let mut bench = Bench::running();
    while bench.now < START + 50 * MINUTE {
        let quarter = ((bench.now - START) / 4).clamp(SECOND, 5 * MINUTE);
        let wait = bench.find_away();
        assert!(
            (wait - quarter).max(quarter - wait) <= quarter / 5,
            "{wait:?} for {quarter:?}"
        );
    }
    assert_eq!(
        (bench.head.phase, bench.head.turn.failures),
        (Phase::Running, 0)
    );
}

#[test]
fn a_task_that_waits_says_why_until_the_agent_is_heard_from() {
    let mut bench = Bench::running();
    bench.find_away();
    bench.find_away();
    let attempts = |count| {
        Some(Attempts {
            count,
            last_error: Some("HTTP 503.".into()),
        })
    };
    assert!(bench.note().unwrap().ends_with("HTTP 503."));
    assert_eq!(fold(&bench.log).attempts, attempts(2));
    bench.conclude(Outcome::Detach);
    assert_eq!(
        (bench.note(), fold(&bench.log).attempts),
        (None, attempts(3))
    );
}

#[test]
fn the_same_cause_again_troubles_neither_the_index_nor_a_webhook() {
    let mut bench = Bench::running();
    bench.find_away();
    bench
        .apply(Command::Indexed {
            version: bench.head.index_version(),
            ok: true,
        })
        .unwrap();
    bench
        .apply(Command::SetWebhook(webhook("hook", Protocol::V1)))
        .unwrap();
    bench.conclude(Outcome::Fault(Fault::away("HTTP 503.")));
    assert_eq!(bench.head.effects().count(), 0);
}

#[test]
fn the_deadline_ends_the_wait_and_names_the_last_cause() {
    let mut bench = Bench::running();
    while !bench.head.state.has_ended() {
        bench.find_away();
    }
    assert_eq!(
        (bench.failure(), bench.now),
        (Some(FailureCode::DeadlineExceeded), START + HOUR)
    );
    assert!(bench.note().unwrap().ends_with("HTTP 503."));
}

#[test]
fn a_task_that_sleeps_looks_at_the_settings_and_is_given_back_the_time_since_they_were_good() {
    let mut bench = Bench::running();
    bench
        .apply(Command::Indexed {
            version: bench.head.index_version(),
            ok: true,
        })
        .unwrap();
    bench.conclude(Outcome::Detach);
    assert_eq!(bench.head.next_deadline(), Some(START + 6 * MINUTE));
    bench.wait(6 * MINUTE);
    bench.now += 6 * MINUTE;
    bench.apply(Command::Postpone(SECOND)).unwrap();
    bench.apply(Command::Postpone(SECOND)).unwrap();
    assert_eq!(bench.head.turn.deadline, START + HOUR + 6 * MINUTE + SECOND);
}

#[test]
fn a_run_that_is_put_off_for_a_day_keeps_all_of_its_time_and_is_tried_seldom() {
    let mut bench = Bench::running();
    bench.conclude(Outcome::Sleep(0));
    let mut tries = 0;
    while bench.now < START + 24 * HOUR {
        bench.apply(Command::Tick).unwrap();
        bench.apply(Command::Defer).unwrap();
        let Phase::Scheduled { until } = bench.head.phase else {
            panic!("the task is {:?}", bench.head.phase)
        };
        bench.now = until;
        tries += 1;
    }
    assert_eq!(bench.head.turn.deadline - bench.now, HOUR);
    assert!(tries < 4500, "{tries}");
}
