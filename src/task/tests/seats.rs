use super::*;
use crate::model::Fault;

fn seat(line: Line, standing: Standing) -> Seat {
    Seat::new(line, ticket(line), standing)
}

fn ticket(line: Line) -> Ticket {
    Ticket(digest(&format!("{line:?}")))
}

impl Bench {
    fn hear(&mut self, line: Line, standing: Standing) {
        self.apply(Command::Standing {
            ticket: ticket(line),
            standing,
        })
        .unwrap();
    }

    fn owes_wish(&self, line: Line, wish: Wish) -> bool {
        self.owes(Effect::TellQueue {
            line,
            ticket: ticket(line),
            wish,
        })
    }

    fn heartbeat(&mut self) {
        let token = self.head.callback_token(self.head.runs);
        self.apply(Command::Callback {
            key_is_drawn: false,
            seats: Vec::new(),
            token,
            key: retry_key("beat"),
            report: Report::default(),
        })
        .unwrap();
    }
}

#[test]
fn a_turn_waits_for_its_conversation_and_then_for_a_slot_and_its_deadline_counts_from_its_start() {
    let mut bench = Bench::seated(vec![
        seat(Line::Conversation, Standing::Waiting),
        seat(Line::Agent, Standing::Reserved),
    ]);
    assert!(
        bench.note().unwrap().contains("earlier message")
            && !bench.owes_wish(Line::Agent, Wish::Wait)
    );
    bench.wait(2 * HOUR);
    bench.hear(Line::Conversation, Standing::Holding);
    assert!(bench.note().unwrap().contains("slot") && bench.owes_wish(Line::Agent, Wish::Wait));
    bench.wait(2 * HOUR);
    assert_eq!((bench.head.state, bench.head.runs), (State::Submitted, 0));
    bench.hear(Line::Agent, Standing::Holding);
    // A reply that the grant has overtaken.
    bench.hear(Line::Agent, Standing::Waiting);
    bench.wait(Span::ZERO);
    assert_eq!(
        (bench.head.phase, bench.head.turn.deadline),
        (Phase::Running, bench.now + HOUR)
    );
}

#[test]
fn a_turn_in_line_sleeps_until_its_timeout() {
    let mut bench = Bench::seated(vec![seat(Line::Agent, Standing::Waiting)]);
    bench
        .apply(Command::Indexed {
            version: bench.head.index_version(),
            ok: true,
        })
        .unwrap();
    assert_eq!(bench.head.next_deadline(), Some(START + 7 * DAY));
    bench.wait(7 * DAY);
    assert_eq!(bench.failure(), Some(FailureCode::QueueTimeout));
    assert!(bench.owes_wish(Line::Agent, Wish::Leave));
}

#[test]
fn a_slot_is_kept_through_backoff_and_a_202_and_after_a_cancel_until_the_agent_was_told() {
    let mut bench = Bench::seated(vec![seat(Line::Agent, Standing::Holding)]);
    for outcome in [Outcome::Fault(Fault::away("Away.")), Outcome::Detach] {
        bench.wait(MINUTE);
        bench.conclude(outcome);
        assert!(bench.head.is_in(Line::Agent));
    }
    bench
        .apply(Command::Cancel {
            key: retry_key("cancel"),
        })
        .unwrap();
    assert!(!bench.owes_wish(Line::Agent, Wish::Leave));
    bench.apply(Command::CancelSent { ok: false }).unwrap();
    bench.apply(Command::Delete).unwrap();
    bench.hear(Line::Agent, Standing::Holding);
    assert!(bench.owes_wish(Line::Agent, Wish::Leave));
    bench.hear(Line::Agent, Standing::Gone);
    assert_eq!(bench.head.seats, []);
}

#[test]
fn a_new_cap_holds_back_a_turn_that_is_to_be_tried_again() {
    let mut bench = Bench::running();
    bench.conclude(Outcome::Fault(Fault::away("Away.")));
    bench.policy().cap = Some(1);
    bench.wait(MINUTE);
    assert_eq!(
        (bench.head.phase, bench.head.runs),
        (Phase::InLine(Line::Agent), 1)
    );
}

#[test]
fn heartbeats_add_nothing_to_the_log_and_silence_uses_an_attempt() {
    let mut bench = Bench::running();
    bench.policy().heartbeat = Some(MINUTE);
    bench.conclude(Outcome::Detach);
    let log = bench.log.clone();
    for _ in 0..5 {
        bench.wait(Span::seconds(59));
        bench.heartbeat();
    }
    assert_eq!((&bench.log, bench.head.phase), (&log, Phase::Detached));
    let key = bench.head.turn_key();
    for attempt in [2, 3] {
        bench.wait(MINUTE);
        assert!(bench.note().unwrap().contains("no heartbeat"));
        bench.wait(MINUTE);
        assert_eq!(
            (
                bench.head.phase,
                bench.head.turn.attempt(),
                bench.head.turn_key()
            ),
            (Phase::Running, attempt, key)
        );
        bench.conclude(Outcome::Detach);
    }
    bench.wait(MINUTE);
    assert_eq!(bench.failure(), Some(FailureCode::AgentUnavailable));
    assert_eq!(fold(&bench.log).attempts.unwrap().count, 3);
}
