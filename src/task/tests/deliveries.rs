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

impl Bench {
    /// A running task of a mebibyte, whose 0.3 webhook has been sent all that it may have at once.
    fn paced() -> Self {
        let mut bench = Self::running();
        bench
            .apply(Command::SetWebhook(webhook("hook", Protocol::V03)))
            .unwrap();
        bench.report(vec![chunk("a", &"x".repeat(1 << 20), false)], None);
        for _ in 0..8 {
            assert_eq!(bench.deliver_due(), [bench.head.seq]);
            bench.note_progress();
        }
        assert!(bench.deliver_due().is_empty());
        bench
    }

    fn note_progress(&mut self) {
        self.report(vec![Update::Progress(None)], None);
    }

    /// What a receiver that answers at once gets, with no time passing.
    fn deliver_due(&mut self) -> Vec<Seq> {
        let mut sent = Vec::new();
        while let Some(next) = self.head.hooks[0].next
            && next.retry.due <= self.now
        {
            self.deliver(true);
            sent.push(next.seq);
        }
        sent
    }
}

#[test]
fn the_bytes_sent_to_a_fast_v03_receiver_grow_with_the_job() {
    for steps in [500, 2000, 8000] {
        let mut bench = Bench::running();
        bench
            .apply(Command::SetWebhook(webhook("hook", Protocol::V03)))
            .unwrap();
        let mut sent = Vec::new();
        for _ in 0..steps {
            let output = chunk("a", &"x".repeat(1000), true);
            bench.report(vec![output, Update::Progress(None)], None);
            sent.extend(bench.deliver_due());
            bench.wait(Span::millis(50));
        }
        bench.conclude(Outcome::COMPLETED);
        sent.extend(bench.deliver_due());
        assert_eq!(sent.last(), Some(&bench.head.seq));
        let bytes: u64 = sent.iter().map(|seq| bench.outline.end_of(*seq)).sum();
        assert!(bytes < 15 * bench.head.bytes, "{bytes} for {steps} steps");
    }
}

#[test]
fn a_small_task_is_never_paced() {
    let mut bench = Bench::running();
    bench
        .apply(Command::SetWebhook(webhook("hook", Protocol::V03)))
        .unwrap();
    for _ in 0..200 {
        bench.note_progress();
        assert_eq!(bench.deliver_due(), [bench.head.seq]);
    }
}

#[test]
fn held_progress_gives_way_to_newer_and_goes_when_the_pause_is_over() {
    let mut bench = Bench::paced();
    bench.wait(MINUTE);
    bench.note_progress();
    assert!(bench.deliver_due().is_empty());
    bench.wait(Span::seconds(4));
    assert_eq!(bench.deliver_due(), [bench.head.seq]);

    bench.wait(2 * MINUTE);
    bench.note_progress();
    assert_eq!(bench.deliver_due(), [bench.head.seq]);
}

#[test]
fn held_progress_that_may_be_on_its_way_is_not_replaced() {
    let mut bench = Bench::paced();
    let held = bench.head.seq;
    assert_eq!(bench.deliver(false), Some((held, false)));
    bench.note_progress();
    bench.conclude(Outcome::COMPLETED);
    assert_eq!(bench.deliver(true), Some((held, false)));
    assert_eq!(bench.deliver_due(), [bench.head.seq]);
}

#[test]
fn a_question_is_neither_held_nor_skipped_by_the_pace() {
    for is_receiver_busy in [false, true] {
        let mut bench = Bench::paced();
        let mut expected = Vec::new();
        if is_receiver_busy {
            bench.wait(2 * MINUTE);
            expected.push(bench.head.seq);
        }
        bench.note_progress();
        let question = Message::from_agent("Which?");
        bench.conclude(Outcome::Rest(State::InputRequired, Some(question)));
        expected.push(bench.head.seq);
        bench.apply(answer("That one")).unwrap();
        assert_eq!(bench.deliver_due(), expected);
    }
}
