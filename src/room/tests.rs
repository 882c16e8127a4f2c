use super::books::{Pool, SMALL_CLAIM_BYTES};
use super::*;
use crate::model::{Digest, Owner, TaskId};
use proptest::prelude::*;
use std::cell::Cell;
use std::rc::Weak;

const MIB: usize = 1024 * 1024;

struct Isolate {
    room: Rc<Room>,
    now: Rc<Cell<Instant>>,
}

impl Isolate {
    fn new() -> Self {
        let now = Rc::new(Cell::new(Instant::from_millis(1 << 40)));
        let clock = now.clone();
        Self {
            room: Room::new(move || clock.get()),
            now,
        }
    }

    fn pass(&self, span: Span) {
        self.now.set(self.now.get() + span);
    }

    fn request(&self, number: u8, bytes: usize) -> Option<Claim> {
        let claim = self.room.claim(Purpose::Request(owner(number)));
        claim.try_resize(bytes).then_some(claim)
    }

    /// Takes all that this owner can have, in claims of this size.
    fn fill(&self, number: u8, bytes: usize) -> Vec<Claim> {
        std::iter::from_fn(|| self.request(number, bytes)).collect()
    }

    fn spare(&self, whose: u8, number: u8, bytes: usize) -> Weak<dyn Any> {
        let spare: Rc<dyn Any> = Rc::new(self.request(whose, bytes).unwrap());
        self.room.keep_spare(task(number), spare.clone(), bytes);
        Rc::downgrade(&spare)
    }

    fn used(&self, pool: Pool, owner: Option<Owner>) -> usize {
        self.room.books.borrow().used((pool, owner))
    }
}

struct Remembered(Cell<bool>);

impl Memory for Remembered {
    fn forget(&self) {
        self.0.set(false);
    }
}

#[test]
fn objects_forget_in_the_order_of_their_last_change_but_not_the_one_in_use() {
    let isolate = Isolate::new();
    let objects = [(); 4].map(|()| Rc::new(Remembered(Cell::new(true))));
    let change = |number: usize, bytes| {
        isolate
            .room
            .memories()
            .on_change(objects[number].clone(), bytes)
    };
    let remember = || objects.each_ref().map(|object| object.0.get());
    for number in [0, 1, 2, 0, 3] {
        change(number, 7 * MIB);
    }
    assert_eq!(remember(), [true, false, true, true]);
    change(2, 30 * MIB);
    assert_eq!(remember(), [true, false, true, true]);
}

fn alive(spares: &[Weak<dyn Any>]) -> Vec<usize> {
    spares.iter().map(Weak::strong_count).collect()
}

fn owner(number: u8) -> Owner {
    Owner(Digest::from_bytes([number; 16]))
}

fn task(number: u8) -> TaskAddress {
    TaskAddress {
        owner: owner(1),
        id: TaskId(Digest::from_bytes([number; 16])),
    }
}

#[test]
fn one_owner_leaves_room_for_anothers_largest_send_and_for_its_own_small_polls() {
    let isolate = Isolate::new();
    let _taken = isolate.fill(1, MIB);
    assert!(isolate.request(2, 8 * MIB).is_some());
    let _rest = isolate.fill(2, MIB);
    assert!(isolate.request(3, MIB).is_none());
    assert!(isolate.request(1, SMALL_CLAIM_BYTES).is_some());
}

#[test]
fn a_large_claim_is_not_starved_by_smaller_ones() {
    let isolate = Isolate::new();
    let mut taken = isolate.fill(1, MIB);
    let large = isolate.room.claim(Purpose::Request(owner(1)));
    let since = isolate.now.get();
    while !large.try_resize_since(24 * MIB, since) {
        taken.pop().unwrap();
        isolate.pass(Span::millis(50));
        assert!(isolate.request(1, MIB).is_none());
        assert!(
            isolate.request(2, MIB).is_some(),
            "its wait holds up another owner"
        );
    }
    assert_eq!(taken.len(), 1);
}

#[test]
fn one_who_waits_for_room_that_is_held_for_long_does_not_stop_the_others() {
    let isolate = Isolate::new();
    let _held = isolate.request(1, 10 * MIB).unwrap();
    let huge = isolate.room.claim(Purpose::Request(owner(2)));
    let since = isolate.now.get();
    let mut last_served = since;
    for _ in 0..300 {
        assert!(!huge.try_resize_since(30 * MIB, since));
        if isolate.request(3, 8 * MIB).is_some() {
            last_served = isolate.now.get();
        }
        assert!(isolate.now.get() - last_served < BRIEF_WAIT);
        isolate.pass(LONGEST_GLANCE);
    }
}

#[test]
fn spares_give_way_oldest_first() {
    let isolate = Isolate::new();
    let mut spares = Vec::new();
    for number in 0..4 {
        spares.push(isolate.spare(1, number, 2 * MIB));
    }
    assert_eq!(alive(&spares), [1, 1, 1, 1]);
    let _taken = isolate.request(1, 7 * MIB).unwrap();
    assert_eq!(alive(&spares), [0, 0, 1, 1]);
}

#[test]
fn spares_besides_the_largest_have_a_limit_of_their_own() {
    let isolate = Isolate::new();
    let mut spares = vec![isolate.spare(1, 0, 9 * MIB)];
    spares.extend((1..3).map(|number| isolate.spare(2, number, 3 * MIB)));
    assert_eq!(alive(&spares), [1, 1, 1]);
    spares.push(isolate.spare(2, 3, 3 * MIB));
    assert_eq!(alive(&spares), [0, 1, 1, 1]);
}

#[test]
fn runs_are_limited_for_an_owner_and_for_all_and_a_silent_one_loses_its_place() {
    let isolate = Isolate::new();
    let Places { limit, share, .. } = Places::for_runs();
    let address = |whose: u8, number: usize| TaskAddress {
        owner: owner(whose),
        id: TaskId(Digest::of("task", &[&number.to_be_bytes()])),
    };
    let admit = |whose, number| {
        let mut runs = isolate.room.runs();
        runs.admit((address(whose, number), 0), isolate.now.get())
    };
    let admitted = |whose| (0..limit).filter(|number| admit(whose, *number)).count();
    assert_eq!(admitted(1), share);
    assert_eq!(admitted(2), limit - share);
    assert!(admit(1, 0), "a task that is run again keeps its place");
    assert!(!admit(3, 0));
    isolate.room.runs().on_end((address(1, 0), 0));
    assert!(admit(3, 0));

    isolate.pass(Span::seconds(20));
    assert_eq!(admitted(2), limit - share);
    isolate.pass(Span::seconds(20));
    assert_eq!(admitted(4), share);
    assert!(
        !admit(5, 0),
        "runs that were heard of have lost their places"
    );
}

#[test]
fn a_long_reply_does_not_wait_for_one_owners_readers() {
    let isolate = Isolate::new();
    let _readers = isolate.fill(1, MIB);
    let reply = isolate.room.claim(Purpose::Work(task(0)));
    assert!(isolate.room.grants(Ask {
        since: Some(isolate.now.get()),
        is_under_way: true,
        ..reply.ask(30 * MIB)
    }));
}

#[test]
fn tasks_that_block_each_other_overdraw_one_at_a_time() {
    let isolate = Isolate::new();
    let mut growing: Vec<_> = (0..12)
        .map(|number| isolate.room.claim(Purpose::Work(task(number))))
        .collect();
    assert!(growing.iter().all(|claim| claim.try_resize(MIB)));
    let grown = |claims: &[Claim]| {
        let grows = |claim: &&Claim| {
            isolate.room.grants(Ask {
                since: Some(isolate.now.get()),
                is_under_way: true,
                ..claim.ask(4 * MIB)
            })
        };
        claims.iter().filter(grows).count()
    };
    assert_eq!(grown(&growing), 1);
    growing.remove(0);
    assert_eq!(grown(&growing), 1);
}

#[test]
fn a_long_reply_in_a_full_isolate_waits_only_once() {
    let isolate = Isolate::new();
    let _readers = (isolate.fill(1, MIB), isolate.fill(2, MIB));
    let reply = isolate.room.claim(Purpose::Work(task(0)));
    let began = isolate.now.get();
    for size in 1..=30 {
        let ask = Ask {
            since: Some(isolate.now.get()),
            is_under_way: true,
            ..reply.ask(size * MIB)
        };
        while !isolate.room.grants(ask) {
            isolate.pass(LONGEST_GLANCE);
        }
    }
    assert_eq!(isolate.now.get() - began, Span::seconds(30));
}

#[test]
fn a_run_starts_in_the_end_though_its_owners_readers_never_let_go() {
    let isolate = Isolate::new();
    let _readers = isolate.fill(1, MIB);
    let run = isolate.room.claim(Purpose::Work(task(0)));
    let since = isolate.now.get();
    while !run.try_resize_since(4 * MIB, since) {
        isolate.pass(LONGEST_GLANCE);
        assert!(isolate.now.get() - since < Span::seconds(11));
    }
    assert!(isolate.now.get() - since > BRIEF_WAIT);
}

#[test]
fn a_claim_that_was_never_given_back_is_struck_off_and_one_in_use_is_not() {
    let isolate = Isolate::new();
    std::mem::forget(isolate.request(1, 7 * MIB));
    let in_use = isolate.request(1, 5 * MIB).unwrap();
    for _ in 0..31 {
        isolate.pass(Span::minutes(1));
        in_use.on_progress();
        isolate.request(2, MIB).unwrap();
    }
    assert_eq!(isolate.used(Pool::Large, None), 5 * MIB);
}

proptest! {
    #[test]
    fn requests_stay_within_their_pools_and_give_all_back(
        steps in prop::collection::vec((0..12_usize, 0..11_usize, 0..4_usize, any::<bool>()), 0..200)
    ) {
        let isolate = Isolate::new();
        let purpose = |place: usize| Purpose::Request(owner(place as u8 % 3));
        let mut claims: Vec<_> = (0..12).map(|place| isolate.room.claim(purpose(place))).collect();
        for (place, count, scale, waits) in steps {
            let bytes = count * [0, 10_000, 200_000, MIB][scale];
            match (bytes, waits) {
                (0, _) => claims[place] = isolate.room.claim(purpose(place)),
                (_, true) => _ = claims[place].try_resize_since(bytes, isolate.now.get()),
                (_, false) => _ = claims[place].try_resize(bytes),
            }
            isolate.pass(Span::millis(300));
            for owner in [None, Some(owner(0)), Some(owner(1)), Some(owner(2))] {
                prop_assert!(isolate.used(Pool::Large, owner) <= Pool::Large.limit(owner));
            }
            let claimed: usize = claims.iter().map(Claim::bytes).sum();
            prop_assert_eq!(claimed, isolate.used(Pool::Large, None) + isolate.used(Pool::Small, None));
        }
        claims.clear();
        prop_assert!(isolate.request(0, 40 * MIB).is_some());
    }
}
