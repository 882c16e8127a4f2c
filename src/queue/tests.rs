use super::memory::MemoryBook;
use super::*;
use crate::model::{Digest, Owner, TaskAddress, TaskId};
use crate::task::tests::{START, digest};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

/// A queue whose tickets are numbers. The hundreds are the owner.
#[derive(Default)]
struct Bench {
    book: MemoryBook,
    cap: Option<u32>,
    max_waiting: Option<u32>,
    elapsed: Span,
    /// The tickets of the notices so far.
    told: Vec<u16>,
    alarm: Option<Instant>,
}

fn ticket(number: u16) -> Ticket {
    Ticket(digest(&number.to_string()))
}

impl Bench {
    fn capped(cap: u32) -> Self {
        Self {
            cap: Some(cap),
            ..Self::default()
        }
    }

    fn step<T>(&mut self, work: impl FnOnce(&mut Step<'_, MemoryBook>) -> Result<T>) -> T {
        let caps = |_: &str| self.cap;
        let mut step = Step::new(&self.book, &caps, START + self.elapsed);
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

    fn ask(&mut self, number: u16, wish: Wish) -> Standing {
        let owner = Owner(Digest::from_bytes([(number / 100) as u8; 16]));
        let request = SeatRequest {
            lane: Lane::Agent("agent".into()),
            task: TaskAddress {
                owner,
                id: TaskId::default(),
            },
            ticket: ticket(number),
            wish,
            max_waiting: self.max_waiting,
        };
        self.step(|step| step.on_request(&request))
    }

    fn line_up(&mut self, numbers: impl IntoIterator<Item = u16>) {
        for number in numbers {
            self.ask(number, Wish::Wait);
        }
    }

    fn ring(&mut self) {
        self.elapsed = self.alarm.unwrap() - START;
        self.step(|step| step.on_alarm());
    }

    fn entry(&self, number: u16) -> Entry {
        self.book.entry(ticket(number)).unwrap().unwrap()
    }

    fn count(&self, standing: Standing) -> usize {
        let entries = self.book.entries.borrow();
        entries
            .iter()
            .filter(|entry| entry.standing == standing)
            .count()
    }
}

#[test]
fn slots_go_round_the_owners_and_within_one_to_the_oldest() {
    let mut queue = Bench::capped(1);
    queue.line_up([100, 101, 102, 103, 104, 301, 300, 200]);
    queue.ask(100, Wish::Leave);
    for place in 0..7 {
        queue.ask(queue.told[place], Wish::Leave);
    }
    assert_eq!(queue.told, [101, 301, 200, 102, 300, 103, 104]);
    assert_eq!(queue.alarm, None);
}

#[test]
fn a_newcomer_goes_before_the_owner_who_was_just_served_but_passes_no_one_else() {
    let mut queue = Bench::capped(1);
    queue.line_up([100, 101, 102, 900]);
    queue.ask(100, Wish::Leave);
    for newcomer in [200, 300, 400, 500] {
        queue.ask(newcomer, Wish::Wait);
        queue.ask(*queue.told.last().unwrap(), Wish::Leave);
    }
    assert_eq!(queue.told, [101, 900, 200, 102, 300]);
}

#[test]
fn a_turn_that_the_agent_has_already_is_counted_even_above_the_cap() {
    let mut queue = Bench::capped(1);
    queue.line_up([1, 2]);
    assert_eq!(queue.ask(3, Wish::Hold), Standing::Holding);
    queue.ask(1, Wish::Leave);
    assert!(queue.told.is_empty());
    queue.ask(3, Wish::Leave);
    assert_eq!(queue.told, [2]);
}

#[test]
fn a_reservation_takes_no_slot_but_keeps_its_age() {
    let mut queue = Bench::capped(1);
    assert_eq!(queue.ask(1, Wish::Reserve), Standing::Reserved);
    assert_eq!(queue.ask(2, Wish::Wait), Standing::Holding);
    queue.line_up([3, 1]);
    assert_eq!(queue.ask(1, Wish::Reserve), Standing::Waiting);
    queue.ask(2, Wish::Leave);
    assert_eq!(queue.told, [1]);
}

#[test]
fn a_full_backlog_turns_away_only_new_tickets_of_its_owner() {
    let mut queue = Bench {
        max_waiting: Some(2),
        ..Bench::capped(1)
    };
    queue.line_up([1, 2]);
    queue.ask(3, Wish::Reserve);
    assert_eq!(queue.ask(4, Wish::Wait), Standing::Gone);
    assert_eq!(queue.book.entry(ticket(4)).unwrap(), None);
    for number in [2, 3, 100] {
        assert_eq!(queue.ask(number, Wish::Wait), Standing::Waiting);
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
    queue.step(|step| step.on_answer(&holder, true));
    queue.ring();
    assert_eq!(queue.told, [1, 1]);
    queue.step(|step| step.on_answer(&holder, false));
    assert_eq!(queue.told, [1, 1, 2]);
}

#[test]
fn an_answer_about_a_reservation_does_not_confirm_the_grant_that_overtook_it() {
    let mut queue = Bench::capped(1);
    queue.ask(1, Wish::Reserve);
    let reservation = queue.entry(1);
    queue.ask(1, Wish::Wait);
    queue.step(|step| step.on_answer(&reservation, true));
    assert_eq!(queue.alarm, Some(START + CHECK_SOON));
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 200, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn slots_are_full_but_never_overfull_and_a_repeated_request_changes_nothing(
        cap in 1..4_u32,
        requests in prop::collection::vec((0..3_u16, 0..4_u16, prop::sample::select(&[Wish::Reserve, Wish::Wait, Wish::Wait, Wish::Leave][..])), 0..60),
    ) {
        let mut queue = Bench::capped(cap);
        for (owner, number, wish) in requests {
            let standing = queue.ask(owner * 100 + number, wish);
            let entries = queue.book.entries.borrow().clone();
            assert_eq!(queue.ask(owner * 100 + number, wish), standing);
            assert_eq!(*queue.book.entries.borrow(), entries);
            let holding = queue.count(Standing::Holding);
            assert_eq!(holding, (holding + queue.count(Standing::Waiting)).min(cap as usize));
            assert!(holding == 0 || queue.alarm.is_some());
        }
    }
}
