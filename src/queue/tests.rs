use super::memory::MemoryStore;
use super::*;
use crate::model::time::{MINUTE, SECOND};
use crate::model::{Digest, Owner, Refusal, TaskAddress, TaskId};
use crate::task::tests::{START, digest};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

/// A queue whose tickets are numbers. The hundreds are the owner.
#[derive(Default)]
struct Bench {
    store: MemoryStore,
    is_conversation: bool,
    cap: Option<u32>,
    max_waiting: Option<u32>,
    elapsed: Span,
    /// The tickets of the notices so far.
    told: Vec<u16>,
    alarm: Option<Instant>,
}

fn ticket(number: u16) -> TicketId {
    TicketId(digest(&number.to_string()))
}

impl Bench {
    fn capped(cap: u32) -> Self {
        Self {
            cap: Some(cap),
            ..Self::default()
        }
    }

    fn step<T>(&mut self, work: impl FnOnce(&mut Step<'_, MemoryStore>) -> Result<T>) -> T {
        let caps = |_: &str| self.cap;
        let mut step = Step::new(&self.store, &caps, START + self.elapsed);
        let result = work(&mut step).unwrap();
        let Outcome { notices, alarm } = step.finish().unwrap();
        self.alarm = alarm;
        for Notice { entry, .. } in notices {
            self.told.push(
                (0..)
                    .find(|number| ticket(*number) == entry.ticket)
                    .unwrap(),
            );
        }
        result
    }

    fn ask(&mut self, number: u16, action: QueueAction) -> TicketState {
        let owner = Owner(Digest::from_bytes([(number / 100) as u8; 16]));
        let mut queue = QueueId::Agent("agent".into());
        if self.is_conversation {
            queue = QueueId::Conversation(digest("conversation"));
        }
        let request = QueueRequest {
            queue,
            task: TaskAddress {
                owner,
                id: TaskId::default(),
            },
            ticket: ticket(number),
            round: self
                .store
                .entry(ticket(number))
                .unwrap()
                .map_or(0, |entry| entry.round)
                + u32::from(matches!(action, QueueAction::Retry(_))),
            action,
            max_waiting: self.max_waiting,
        };
        self.step(|step| step.on_request(&request))
    }

    fn line_up(&mut self, numbers: impl IntoIterator<Item = u16>) {
        for number in numbers {
            self.ask(number, QueueAction::Wait);
        }
    }

    fn refuse(&mut self, number: u16, backoff: Span) {
        self.ask(
            number,
            QueueAction::Retry(Refusal {
                least_wait: Span::ZERO,
                backoff,
            }),
        );
    }

    fn holders(&self) -> Vec<u16> {
        let is_holding = |number: &u16| {
            let entry = self.store.entry(ticket(*number)).unwrap();
            entry.is_some_and(|entry| entry.state == TicketState::Holding)
        };
        (0..10)
            .flat_map(|owner| (0..16).map(move |number| owner * 100 + number))
            .filter(is_holding)
            .collect()
    }

    fn ring(&mut self) {
        self.elapsed = self.alarm.unwrap() - START;
        self.step(|step| step.on_alarm());
    }

    fn entry(&self, number: u16) -> Entry {
        self.store.entry(ticket(number)).unwrap().unwrap()
    }

    fn count(&self, state: TicketState) -> usize {
        let entries = self.store.entries.borrow();
        entries.iter().filter(|entry| entry.state == state).count()
    }
}

#[test]
fn slots_go_round_the_owners_and_within_one_to_the_oldest() {
    let mut queue = Bench::capped(1);
    queue.line_up([100, 101, 102, 103, 104, 301, 300, 200]);
    queue.ask(100, QueueAction::Leave);
    for place in 0..7 {
        queue.ask(queue.told[place], QueueAction::Leave);
    }
    assert_eq!(queue.told, [101, 301, 200, 102, 300, 103, 104]);
    assert_eq!(queue.alarm, None);
}

#[test]
fn a_newcomer_goes_before_the_owner_who_was_just_served_but_passes_no_one_else() {
    let mut queue = Bench::capped(1);
    queue.line_up([100, 101, 102, 900]);
    queue.ask(100, QueueAction::Leave);
    for newcomer in [200, 300, 400, 500] {
        queue.ask(newcomer, QueueAction::Wait);
        queue.ask(*queue.told.last().unwrap(), QueueAction::Leave);
    }
    assert_eq!(queue.told, [101, 900, 200, 102, 300]);
}

#[test]
fn a_turn_that_the_agent_has_already_is_counted_even_above_the_cap() {
    let mut queue = Bench::capped(1);
    queue.line_up([1, 2]);
    assert_eq!(queue.ask(3, QueueAction::Hold), TicketState::Holding);
    queue.ask(1, QueueAction::Leave);
    assert!(queue.told.is_empty());
    queue.ask(3, QueueAction::Leave);
    assert_eq!(queue.told, [2]);
}

#[test]
fn a_reservation_takes_no_slot_but_keeps_its_age() {
    let mut queue = Bench::capped(1);
    assert_eq!(queue.ask(1, QueueAction::Reserve), TicketState::Reserved);
    assert_eq!(queue.ask(2, QueueAction::Wait), TicketState::Holding);
    queue.line_up([3, 1]);
    assert_eq!(queue.ask(1, QueueAction::Reserve), TicketState::Waiting);
    queue.ask(2, QueueAction::Leave);
    assert_eq!(queue.told, [1]);
}

#[test]
fn a_full_backlog_turns_away_only_new_tickets_of_its_owner() {
    let mut queue = Bench {
        max_waiting: Some(2),
        ..Bench::capped(1)
    };
    queue.line_up([1, 2]);
    queue.ask(3, QueueAction::Reserve);
    assert_eq!(queue.ask(4, QueueAction::Wait), TicketState::Gone);
    assert_eq!(queue.store.entry(ticket(4)).unwrap(), None);
    for number in [2, 3, 100] {
        assert_eq!(queue.ask(number, QueueAction::Wait), TicketState::Waiting);
    }
}

#[test]
fn a_removed_cap_lets_all_through_in_batches() {
    let mut queue = Bench::capped(0);
    queue.line_up(0..100);
    queue.cap = None;
    queue.ring();
    assert_eq!(
        (queue.elapsed, queue.told.len()),
        (LOOK_AT_CAP, BATCH as usize)
    );
    queue.ring();
    assert_eq!(
        (queue.elapsed, queue.told),
        (LOOK_AT_CAP, (0..100).collect())
    );
}

#[test]
fn a_holder_is_asked_until_it_answers_and_gives_way_only_if_it_has_no_such_ticket() {
    let mut queue = Bench::capped(1);
    queue.line_up([1, 2]);
    queue.ring();
    queue.ring();
    assert_eq!(queue.told, [1, 1]);
    let holder = queue.entry(1);
    queue.step(|step| step.on_answer(&holder, Answer::HasTicket));
    queue.ring();
    assert_eq!(queue.told, [1, 1]);
    queue.step(|step| step.on_answer(&holder, Answer::HasNoSuchTicket));
    assert_eq!(queue.told, [1, 1, 2]);
}

#[test]
fn a_conversations_holder_that_waits_for_a_slot_is_left_alone_for_a_day() {
    let mut queue = Bench {
        is_conversation: true,
        ..Bench::default()
    };
    queue.line_up([1, 2]);
    queue.ring();
    let holder = queue.entry(1);
    queue.step(|step| step.on_answer(&holder, Answer::WaitsForSlot));
    assert_eq!(queue.alarm, Some(START + CHECK_LATER + DAY));
}

#[test]
fn an_answer_about_a_reservation_does_not_confirm_the_grant_that_overtook_it() {
    let mut queue = Bench::capped(1);
    queue.ask(1, QueueAction::Reserve);
    let reservation = queue.entry(1);
    queue.ask(1, QueueAction::Wait);
    queue.step(|step| step.on_answer(&reservation, Answer::HasTicket));
    assert_eq!(queue.alarm, Some(START + CHECK_SOON));
}

#[test]
fn a_refused_turn_lends_its_slot_to_other_owners_and_not_to_its_own() {
    let mut queue = Bench::capped(2);
    queue.line_up([100, 101, 102]);
    queue.refuse(100, MINUTE);
    queue.refuse(101, MINUTE);
    queue.line_up([200, 201]);
    assert_eq!(queue.holders(), [200, 201]);
}

#[test]
fn a_freed_slot_goes_to_a_refused_turn_but_only_twice_before_its_time() {
    let mut queue = Bench::capped(1);
    queue.line_up([100, 200, 201, 202, 203]);
    queue.refuse(100, MINUTE);
    for finished in [200, 201] {
        queue.ask(finished, QueueAction::Leave);
        queue.refuse(100, MINUTE);
    }
    queue.ask(202, QueueAction::Leave);
    queue.elapsed = MINUTE;
    queue.ask(203, QueueAction::Leave);
    assert_eq!(queue.told, [200, 100, 201, 100, 202, 203, 100]);
}

#[test]
fn an_outage_costs_a_call_a_second_and_its_end_brings_no_herd() {
    let mut queue = Bench::capped(8);
    queue.line_up((0..10).flat_map(|owner| (0..4).map(move |number| owner * 100 + number)));
    let mut calls = 0;
    while queue.elapsed < MINUTE {
        for number in queue.holders() {
            calls += 1;
            queue.refuse(number, SECOND);
        }
        if queue.holders().is_empty() {
            queue.ring();
        }
    }
    assert!(calls <= 60 + 2 * 8, "{calls} calls");
    let mut holders = Vec::new();
    for _ in 0..4 {
        holders.push(queue.holders().len());
        queue.ring();
    }
    assert_eq!(holders, [1, 3, 7, 8]);
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 200, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn slots_are_full_but_never_overfull_and_a_repeated_request_changes_nothing(
        cap in 1..4_u32,
        requests in prop::collection::vec((0..3_u16, 0..4_u16, prop::sample::select(&[QueueAction::Reserve, QueueAction::Wait, QueueAction::Wait, QueueAction::Leave][..])), 0..60),
    ) {
        let mut queue = Bench::capped(cap);
        for (owner, number, action) in requests {
            let state = queue.ask(owner * 100 + number, action);
            let entries = queue.store.entries.borrow().clone();
            assert_eq!(queue.ask(owner * 100 + number, action), state);
            assert_eq!(*queue.store.entries.borrow(), entries);
            let holding = queue.count(TicketState::Holding);
            assert_eq!(holding, (holding + queue.count(TicketState::Waiting)).min(cap as usize));
            assert!(holding == 0 || queue.alarm.is_some());
        }
    }
}
