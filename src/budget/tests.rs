use super::*;
use crate::model::time::MINUTE;
use crate::model::{Clock, Digest, Owner, Span, TaskId};
use crate::task::tests::START;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

const KIB: usize = 1024;
const MIB: usize = 1024 * KIB;

struct Bench {
    budget: Rc<Budget>,
    now: Rc<Cell<Instant>>,
    allocated: Rc<Cell<usize>>,
}

fn task(owner: u8) -> TaskAddress {
    TaskAddress {
        owner: Owner(Digest::from_bytes([owner; 16])),
        id: TaskId::default(),
    }
}

fn request(owner: u8) -> Holder {
    Holder::Request(task(owner).owner)
}

impl Bench {
    fn new() -> Self {
        let now = Rc::new(Cell::new(START));
        let clock = now.clone();
        let allocated = Rc::new(Cell::new(0));
        let gauge = allocated.clone();
        let budget = Budget::new(move || clock.get(), move || gauge.get());
        Self {
            budget,
            now,
            allocated,
        }
    }

    fn take(&self, holder: Holder, bytes: usize) -> Option<Permit> {
        let permit = self.budget.permit(holder);
        permit.try_cover(bytes).then_some(permit)
    }

    fn take_all(&self, holder: Holder, bytes: usize) -> Vec<Permit> {
        std::iter::from_fn(|| self.take(holder, bytes)).collect()
    }

    fn open_all(&self, holder: Holder, bytes: usize) -> Vec<Permit> {
        std::iter::from_fn(|| self.budget.open(holder, bytes).ok()).collect()
    }

    /// How long it took, unless that was over a minute.
    fn wait_for(&self, permit: &Permit, bytes: usize) -> Option<Span> {
        let since = self.now.get();
        while !permit.try_cover_since(bytes, since) {
            self.now.update(|now| now + LONGEST_GLANCE);
            if self.now.get() > since + MINUTE {
                return None;
            }
        }
        Some(self.now.get() - since)
    }
}

#[test]
fn large_work_and_a_busy_owner_leave_room_for_a_mebibyte() {
    let bench = Bench::new();
    let _large: Vec<_> = (1..9)
        .map(|owner| bench.take_all(request(owner), 4 * MIB))
        .collect();
    assert!(bench.take(request(9), 4 * MIB).is_none());
    assert_eq!(bench.take_all(request(1), MIB).len(), 6);
    let _busy = bench.take_all(request(1), 20 * KIB);
    assert!(bench.take(request(9), 2 * MIB).is_some());
}

#[test]
fn held_requests_leave_their_owner_its_runs_and_others_their_turn() {
    let bench = Bench::new();
    let held = bench.open_all(request(1), 16 * KIB);
    let runs = bench.open_all(Holder::Run(task(1)), 24 * KIB);
    assert_eq!((held.len(), runs.len()), (768, 384));
    assert!(bench.open_all(request(2), 16 * KIB).len() >= 64);
}

#[test]
fn a_task_goes_first_for_a_large_permit_and_overdraws_if_none_comes() {
    let bench = Bench::new();
    let _slow_reader = bench.take(request(1), 16 * MIB);
    let [first, second] = [2, 3].map(|owner| bench.budget.permit(Holder::Run(task(owner))));
    assert!(!first.try_cover_since(16 * MIB, START));
    assert!(bench.take(request(4), 4 * MIB).is_none());
    assert_eq!(bench.wait_for(&first, 16 * MIB), Some(20 * SECOND));
    assert!(bench.budget.holds_up(task(2)));
    assert_eq!(bench.wait_for(&second, 16 * MIB), None);
    drop(first);
    assert_eq!(bench.wait_for(&second, 16 * MIB), Some(Span::ZERO));
}

#[test]
fn tasks_that_each_need_more_do_not_block_each_other() {
    let bench = Bench::new();
    for permit in bench.take_all(Holder::Run(task(1)), 256 * KIB) {
        assert_eq!(bench.wait_for(&permit, 2 * MIB), Some(Span::ZERO));
    }
}

#[test]
fn a_task_that_overdraws_does_not_wait_for_itself() {
    let bench = Bench::new();
    let _full = bench.take_all(request(1), 256 * KIB);
    let [content, history] = [1, 1].map(|owner| bench.budget.permit(Holder::Run(task(owner))));
    let other = bench.budget.permit(Holder::Run(task(2)));
    assert_eq!(bench.wait_for(&content, MIB), Some(Span::ZERO));
    assert_eq!(bench.wait_for(&history, MIB), Some(Span::ZERO));
    let _rest: Vec<_> = (3..30)
        .map(|owner| bench.take(request(owner), MIB))
        .collect();
    drop(content);
    assert_eq!(bench.wait_for(&other, 2 * MIB), None);
    drop(history);
    assert_eq!(bench.wait_for(&other, 2 * MIB), Some(Span::ZERO));
}

#[test]
fn a_quiet_owner_may_do_several_things_at_once() {
    let bench = Bench::new();
    let _busy = bench.take_all(request(1), 20 * KIB);
    let permits = [20 * KIB, 100 * KIB, 2 * MIB].map(|bytes| bench.take(request(2), bytes));
    assert!(permits.iter().all(Option::is_some));
}

#[test]
fn a_callback_overdraws_before_its_request_would_be_refused() {
    let bench = Bench::new();
    let _stream = bench.take(request(1), 16 * MIB);
    let [first, second] =
        [1, 2].map(|owner| bench.budget.permit(Holder::Callback(task(owner).owner)));
    assert!(bench.wait_for(&first, 8 * MIB).unwrap() < BRIEF_WAIT);
    assert_eq!(bench.wait_for(&second, 8 * MIB), None);
}

#[test]
fn not_even_an_overdraft_is_given_with_no_room_to_work_on_it() {
    let bench = Bench::new();
    let permit = bench.budget.permit(Holder::Run(task(1)));
    bench.allocated.set(WORKING_CEILING - 32 * MIB + 1);
    assert_eq!(bench.wait_for(&permit, 16 * MIB), None);
    bench.allocated.update(|bytes| bytes - 1);
    assert_eq!(bench.wait_for(&permit, 16 * MIB), Some(20 * SECOND));
}

struct Outline(Rc<Cell<usize>>);

impl Memory for Outline {
    fn forget(&self) {
        self.0.update(|allocated| allocated - 4 * MIB);
    }
}

#[test]
fn objects_forget_for_a_step_but_only_if_that_makes_room_for_it() {
    let bench = Bench::new();
    let outline = Rc::new(Outline(bench.allocated.clone()));
    bench.budget.memories().on_change(outline, 4 * MIB);
    bench.allocated.set(WORKING_CEILING - 20 * MIB);
    assert!(!bench.budget.can_work_on(13 * MIB));
    assert_eq!(bench.allocated.get(), WORKING_CEILING - 20 * MIB);
    assert!(bench.budget.can_work_on(12 * MIB));
}

#[test]
fn a_spare_makes_way() {
    let bench = Bench::new();
    let spare = Rc::new(bench.take(request(1), 16 * MIB).unwrap());
    bench.budget.keep_spare(task(1), spare.clone(), &spare);
    drop(spare);
    assert!(bench.take(request(2), 16 * MIB).is_some());
}

#[test]
fn a_permit_that_is_not_used_lapses() {
    let bench = Bench::new();
    let [used, _cut_off] = [1, 2].map(|owner| bench.take(request(owner), 8 * MIB).unwrap());
    bench.now.set(START + 15 * MINUTE);
    used.renew();
    assert!(bench.take(request(3), 8 * MIB).is_none());
    bench.now.set(START + 17 * MINUTE);
    assert_eq!(bench.take_all(request(3), 8 * MIB).len(), 1);
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 200, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn requests_never_pass_a_pool_and_give_all_of_it_back(
        asks in prop::collection::vec((0..12_usize, 10..26_u32), 0..100),
    ) {
        let bench = Bench::new();
        let permits: Vec<_> = (0..12).map(|number| bench.budget.permit(request(number % 4))).collect();
        for (number, power) in asks {
            // A permit that shrinks is never refused, and may enter a pool that is full.
            permits[number].force(0);
            permits[number].try_cover(1 << power);
            let sizes = permits.iter().map(Permit::size);
            let (small, large): (Vec<_>, Vec<_>) = sizes.partition(|size| *size <= MAX_SMALL_BYTES);
            prop_assert!(small.iter().sum::<usize>() <= 9 * MIB && large.iter().sum::<usize>() <= 20 * MIB);
        }
        drop(permits);
        prop_assert_eq!(bench.take_all(request(0), 4 * MIB).len(), 4);
    }
}

#[test]
fn quiet_owners_find_room_when_other_quiet_ones_have_used_up_the_reserve() {
    let bench = Bench::new();
    let _busy = bench.take_all(request(1), 2 * MIB);
    let quiet: Vec<_> = (2..99)
        .map_while(|owner| bench.take(request(owner), 2 * MIB))
        .collect();
    assert_eq!(quiet.len(), 11);
    // One that is made smaller stays in the pool that lent it.
    assert!(quiet.iter().all(|permit| permit.try_cover(MIB)));
    assert!(bench.take(request(99), 2 * MIB).is_some());
}

#[test]
fn a_quiet_owner_does_not_wait_behind_large_work() {
    let bench = Bench::new();
    let _slow_reader = bench.take(request(1), 16 * MIB);
    let waiting = bench.budget.permit(Holder::Run(task(2)));
    assert!(!waiting.try_cover_since(16 * MIB, START));
    let _small_pool: Vec<_> = (10..19)
        .map(|owner| bench.take(request(owner), MIB).unwrap())
        .collect();
    assert!(bench.take(request(3), MIB).is_some());
}

#[test]
fn a_large_call_leaves_room_for_small_ones() {
    let bench = Bench::new();
    let large = bench.take_all(Holder::Object, 4 * MIB);
    let small = bench.take_all(Holder::Object, MIB);
    assert_eq!((large.len(), small.len()), (1, 5));
}

#[test]
fn what_no_permit_foresaw_stops_busy_owners_first_and_then_all_but_one_task() {
    let bench = Bench::new();
    let _busy = bench.take(request(1), MIB).unwrap();
    bench.allocated.set(CEILING);
    assert!(bench.take(request(1), 20 * KIB).is_none());
    assert!(bench.take(request(2), 2 * MIB).is_some());

    bench.allocated.set(CEILING_IF_QUIET);
    assert!(bench.take(request(2), 20 * KIB).is_none());
    assert!(bench.budget.open(request(2), 16 * KIB).is_err());
    let [first, second] = [3, 4].map(|owner| bench.budget.permit(Holder::Run(task(owner))));
    assert_eq!(bench.wait_for(&first, 20 * KIB), Some(Span::ZERO));
    assert_eq!(bench.wait_for(&second, 20 * KIB), None);
}

#[test]
fn many_owners_who_each_hold_a_little_leave_room_for_one_who_holds_nothing() {
    let bench = Bench::new();
    let _open: Vec<_> = (1..=20)
        .map(|owner| bench.open_all(request(owner), 16 * KIB))
        .collect();
    assert!(bench.budget.open(request(21), 16 * KIB).is_ok());
}

#[test]
fn a_spare_makes_way_also_in_a_pool_that_it_has_grown_into() {
    let bench = Bench::new();
    let spare = Rc::new(bench.take(request(1), MIB).unwrap());
    bench.budget.keep_spare(task(1), spare.clone(), &spare);
    spare.force(16 * MIB);
    drop(spare);
    assert!(bench.take(request(2), 16 * MIB).is_some());
}

#[test]
fn one_task_cannot_overdraw_without_end() {
    let bench = Bench::new();
    let _slow_reader = bench.take(request(1), 16 * MIB);
    for (holder, expected) in [(Holder::Run(task(2)), 2), (Holder::Delivery(task(2)), 1)] {
        let permits = [holder; 4].map(|holder| bench.budget.permit(holder));
        let waits = permits
            .iter()
            .filter_map(|permit| bench.wait_for(permit, 16 * MIB));
        assert_eq!(waits.count(), expected);
    }
}

#[test]
fn the_two_permits_of_one_request_are_not_held_against_each_other() {
    let bench = Bench::new();
    let _busy = bench.take_all(request(1), 2 * MIB);
    for (copy_bytes, own_bytes) in [(MIB, 2 * MIB), (16 * MIB, 8 * MIB)] {
        let copy = Rc::new(bench.take(request(2), copy_bytes).unwrap());
        let own = copy.another();
        assert!(!own.try_cover(own_bytes));
        own.pair_with(&copy);
        assert!(own.try_cover(own_bytes));
    }
}

#[test]
fn a_spare_that_a_reply_is_sent_from_stays() {
    let bench = Bench::new();
    let permit = Rc::new(bench.take(request(1), 16 * MIB).unwrap());
    let copy = Rc::new(permit.clone());
    bench.budget.keep_spare(task(1), copy.clone(), &permit);
    assert!(bench.take(request(2), 16 * MIB).is_none());
    assert_eq!(Rc::strong_count(&copy), 2);
}

impl Clock for Bench {
    fn now(&self) -> Instant {
        self.now.get()
    }

    async fn sleep(&self, span: Span) {
        self.now.update(|now| now + span);
    }
}

#[test]
fn a_commit_waits_for_room_only_with_what_it_can_cover_and_not_for_ever() {
    for (held, expected) in [(MIB, STEP_WAIT), (8 * MIB, Span::ZERO)] {
        let bench = Bench::new();
        bench.allocated.set(CEILING);
        let permit = bench.budget.permit(Holder::Run(task(1)));
        let wait = permit.wait_to_commit(|| held, 16 * MIB, &bench);
        futures_util::FutureExt::now_or_never(wait).unwrap();
        assert_eq!(
            bench.now.get().as_seconds_rounded_down(),
            (START + expected).as_seconds_rounded_down()
        );
    }
}

#[test]
fn a_wait_for_a_step_uses_up_its_patience_and_ends() {
    let bench = Bench::new();
    let permit = bench.budget.permit(Holder::Run(task(1)));
    let wait =
        || futures_util::FutureExt::now_or_never(permit.wait_to_work(16 * MIB, STEP_WAIT, &bench));
    assert_eq!(wait(), Some(STEP_WAIT));
    bench.allocated.set(CEILING);
    assert_eq!(wait(), Some(Span::ZERO));
}
