use super::*;
use crate::model::Fault;

fn ticket(kind: QueueKind, state: TicketState) -> Ticket {
    Ticket::new(kind, id(kind), state)
}

fn id(kind: QueueKind) -> TicketId {
    TicketId(digest(&format!("{kind:?}")))
}

impl Bench {
    fn hear(&mut self, kind: QueueKind, state: TicketState) {
        self.apply(Command::Ticket {
            ticket: id(kind),
            state,
        })
        .unwrap();
    }

    fn owes_action(&self, kind: QueueKind, action: QueueAction) -> bool {
        self.owes(Effect::TellQueue {
            kind,
            ticket: id(kind),
            action,
        })
    }

    fn heartbeat(&mut self) {
        let token = self.head.callback_token(self.head.runs);
        self.apply(Command::Callback {
            key_is_drawn: false,
            tickets: Vec::new(),
            token,
            key: retry_key("beat"),
            report: Report::default(),
        })
        .unwrap();
    }
}

#[test]
fn a_turn_waits_for_its_conversation_and_then_for_a_slot_and_its_deadline_counts_from_its_start() {
    let mut bench = Bench::with_tickets(vec![
        ticket(QueueKind::Conversation, TicketState::Waiting),
        ticket(QueueKind::Agent, TicketState::Reserved),
    ]);
    assert!(
        bench.note().unwrap().contains("earlier message")
            && !bench.owes_action(QueueKind::Agent, QueueAction::Wait)
    );
    bench.wait(2 * HOUR);
    bench.hear(QueueKind::Conversation, TicketState::Holding);
    assert!(
        bench.note().unwrap().contains("slot")
            && bench.owes_action(QueueKind::Agent, QueueAction::Wait)
    );
    bench.wait(2 * HOUR);
    assert_eq!((bench.head.state, bench.head.runs), (State::Submitted, 0));
    bench.hear(QueueKind::Agent, TicketState::Holding);
    // A reply that the grant has overtaken.
    bench.hear(QueueKind::Agent, TicketState::Waiting);
    bench.wait(Span::ZERO);
    assert_eq!(
        (bench.head.phase, bench.head.turn.deadline),
        (Phase::Running, bench.now + HOUR)
    );
}

#[test]
fn a_queued_turn_sleeps_until_its_timeout() {
    let mut bench = Bench::with_tickets(vec![ticket(QueueKind::Agent, TicketState::Waiting)]);
    bench
        .apply(Command::Indexed {
            version: bench.head.index_version(),
            ok: true,
        })
        .unwrap();
    assert_eq!(bench.head.next_deadline(), Some(START + 7 * DAY));
    bench.wait(7 * DAY);
    assert_eq!(bench.failure(), Some(FailureCode::QueueTimeout));
    assert!(bench.owes_action(QueueKind::Agent, QueueAction::Leave));
}

#[test]
fn a_slot_is_kept_through_backoff_and_a_202_and_after_a_cancel_until_the_agent_was_told() {
    let mut bench = Bench::with_tickets(vec![ticket(QueueKind::Agent, TicketState::Holding)]);
    for outcome in [Outcome::Fault(Fault::away("Away.")), Outcome::Detach] {
        bench.wait(MINUTE);
        bench.conclude(outcome);
        assert!(bench.head.is_in(QueueKind::Agent));
    }
    bench
        .apply(Command::Cancel {
            key: retry_key("cancel"),
        })
        .unwrap();
    assert!(!bench.owes_action(QueueKind::Agent, QueueAction::Leave));
    bench.apply(Command::CancelSent { ok: false }).unwrap();
    bench.apply(Command::Delete).unwrap();
    bench.hear(QueueKind::Agent, TicketState::Holding);
    assert!(bench.owes_action(QueueKind::Agent, QueueAction::Leave));
    bench.hear(QueueKind::Agent, TicketState::Gone);
    assert_eq!(bench.head.tickets, []);
}

#[test]
fn a_new_cap_holds_back_a_turn_that_is_to_be_tried_again() {
    let mut bench = Bench::running();
    bench.conclude(Outcome::Fault(Fault::away("Away.")));
    bench.policy().cap = Some(1);
    bench.wait(MINUTE);
    assert_eq!(
        (bench.head.phase, bench.head.runs),
        (Phase::InQueue(QueueKind::Agent), 1)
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
