use super::*;
use crate::error::Kind;

impl Bench {
    fn hooked(protocol: Protocol, chunks: usize) -> Self {
        let mut bench = Self::running();
        bench
            .apply(Command::SetWebhook(webhook("hook", protocol)))
            .unwrap();
        bench.report(
            (0..chunks).map(|_| chunk("a", "x", true)).collect(),
            Some(Outcome::COMPLETED),
        );
        bench
    }

    /// Makes the next delivery when it is due. Returns its `seq`, and whether it catches up.
    fn deliver(&mut self, ok: bool) -> Option<(Seq, bool)> {
        let hook = self.head.hooks.first()?;
        let (serial, next) = (hook.serial, hook.next?);
        self.wait(next.retry.due - self.now);
        self.apply(Command::Delivered {
            serial,
            seq: next.seq,
            ok,
        })
        .unwrap();
        Some((next.seq, next.catches_up))
    }

    fn index(&mut self) {
        self.apply(Command::Indexed {
            version: self.head.index_version(),
            ok: true,
        })
        .unwrap();
    }
}

#[test]
fn v1_gets_every_event_in_order_and_v03_every_milestone() {
    let seqs = |protocol| {
        let mut bench = Bench::hooked(protocol, 3);
        std::iter::from_fn(|| bench.deliver(true))
            .map(|(seq, _)| seq)
            .collect::<Vec<_>>()
    };
    assert_eq!(seqs(Protocol::V1), [3, 4, 5, 6]);
    assert_eq!(seqs(Protocol::V03), [3, 6]);
}

#[test]
fn a_receiver_that_is_down_and_far_behind_gets_the_task_in_place_of_its_backlog() {
    let mut bench = Bench::hooked(Protocol::V1, 2000);
    for _ in 0..5 {
        assert_eq!(bench.deliver(false), Some((3, false)));
    }
    assert_eq!(bench.deliver(true), Some((bench.head.seq, true)));
    assert_eq!(bench.deliver(true), None);
}

#[test]
fn a_dead_receiver_is_offered_the_final_state_for_a_day_and_the_purge_waits_for_that() {
    let mut bench = Bench::hooked(Protocol::V1, 1);
    while bench.deliver(false) == Some((3, false)) {}
    let offered_from = bench.now;
    while let Some(delivery) = bench.deliver(false) {
        assert_eq!(delivery, (4, true));
        assert!(bench.head.bytes > 0 || bench.head.hooks.is_empty());
    }
    assert!(bench.now - offered_from > DAY - HOUR);
    assert_eq!(bench.head.phase, Phase::Erased);
}

#[test]
fn a_webhook_on_an_ended_task_gets_the_ending() {
    let mut bench = Bench::running();
    bench.conclude(Outcome::COMPLETED);
    bench
        .apply(Command::SetWebhook(webhook("late", Protocol::V1)))
        .unwrap();
    assert_eq!(bench.deliver(true), Some((bench.head.seq, false)));
}

#[test]
fn the_eleventh_webhook_is_refused_but_a_replacement_is_not() {
    let mut bench = Bench::running();
    let mut set =
        |id: usize, protocol| bench.apply(Command::SetWebhook(webhook(&id.to_string(), protocol)));
    (0..10).for_each(|id| assert!(set(id, Protocol::V1).is_ok()));
    assert_eq!(
        set(10, Protocol::V1).unwrap_err().kind,
        Kind::TooManyWebhooks
    );
    assert!(set(3, Protocol::V03).is_ok());
}

#[test]
fn the_index_is_owed_until_it_has_the_latest_version() {
    let mut bench = Bench::running();
    let sent = bench.head.index_version();
    bench.conclude(Outcome::COMPLETED);
    bench
        .apply(Command::Indexed {
            version: sent,
            ok: true,
        })
        .unwrap();
    assert!(bench.owes(Effect::Index));
    bench.index();
    assert_eq!(bench.head.next_deadline(), Some(START + 2 * DAY));
}

#[test]
fn a_purged_task_is_spent_once_it_has_left_the_index() {
    let mut bench = Bench::running();
    bench.conclude(Outcome::COMPLETED);
    bench.wait(2 * DAY);
    assert!(!bench.head.is_visible() && !bench.head.is_spent(bench.now));
    bench.index();
    assert!(bench.head.is_spent(bench.now));
}

#[test]
fn deleting_erases_at_once_drops_webhooks_and_keeps_the_id_taken() {
    assert_eq!(
        Bench::running().apply(Command::Delete).unwrap_err().kind,
        Kind::WrongState
    );
    let mut bench = Bench::hooked(Protocol::V1, 1);
    bench.apply(Command::Delete).unwrap();
    bench.index();
    assert_eq!((bench.head.bytes, bench.head.effects().count()), (0, 0));
    assert!(!bench.head.is_spent(START + DAY) && bench.head.is_spent(START + 2 * DAY));
}

#[test]
fn a_v03_receiver_that_is_far_behind_skips_to_the_newest_task() {
    let mut bench = Bench::running();
    bench
        .apply(Command::SetWebhook(webhook("hook", Protocol::V03)))
        .unwrap();
    bench.report(vec![Update::Progress(None); 100], Some(Outcome::COMPLETED));
    assert_eq!(
        std::iter::from_fn(|| bench.deliver(true)).collect::<Vec<_>>(),
        [(3, false), (103, false)]
    );
}
