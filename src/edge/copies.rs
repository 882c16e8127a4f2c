//! This isolate's copies of tasks, and the rule for when a poll may be answered from one.
//!
//! A copy answers only while its object has promised that the task stays as it is: for minutes
//! once it has ended, and under a short lease while it runs. It is plain data, with time as an argument.

use crate::json::Out;
use crate::model::time::SECOND;
use crate::model::{Instant, Owner, Span, Task, TaskId};
use crate::protocol::{MAX_LEASE, Summary};
use crate::wire::{Shape, View};
use hashlink::LinkedHashMap;
use std::cell::OnceCell;
use std::rc::Rc;

const BUDGET_BYTES: usize = 16 * 1024 * 1024;
const MAX_COPY_BYTES: usize = BUDGET_BYTES / 4 * 3;
/// A task up to this size also keeps one rendering of itself.
const MAX_RENDERED_BYTES: u64 = 256 * 1024;
/// More polls than this in a second make a task hot.
const HOT_POLLS: u32 = 10;
const LEASE: Span = Span::millis(250);
/// A lease is renewed this long, and a round trip, before it runs out.
const RENEWAL_LEAD: Span = Span::millis(30);

pub type Key = (Owner, TaskId);

pub struct TaskCopy {
    pub summary: Summary,
    pub document: Task,
    rendered: OnceCell<(Shape, View, String)>,
}

impl TaskCopy {
    pub fn new(summary: Summary, document: Task) -> Self {
        Self {
            summary,
            document,
            rendered: OnceCell::new(),
        }
    }

    /// Pollers of one task nearly always use one dialect, so the first rendering is the one kept.
    pub fn show(&self, shape: Shape, view: View) -> Out<'_> {
        let render = || shape.task(&self.document, view);
        if self.summary.log > MAX_RENDERED_BYTES {
            return render();
        }
        match self
            .rendered
            .get_or_init(|| (shape, view, render().into_string()))
        {
            (kept_shape, kept_view, json) if (*kept_shape, *kept_view) == (shape, view) => {
                Out::Raw(json)
            }
            _ => render(),
        }
    }

    /// An upper estimate. REST shows an answer twice, so a rendering can be twice the log.
    fn bytes(&self) -> usize {
        let parts = self
            .document
            .history
            .iter()
            .map(|message| &message.parts)
            .chain(
                self.document
                    .artifacts
                    .iter()
                    .map(|artifact| &artifact.parts),
            );
        let log = self.summary.log as usize;
        let rendered = if self.summary.log > MAX_RENDERED_BYTES {
            0
        } else {
            2 * log
        };
        1024 + log
            + rendered
            + parts
                .map(|parts| parts.capacity() * size_of::<crate::model::Part>())
                .sum::<usize>()
    }
}

struct Slot {
    copy: Rc<TaskCopy>,
    bytes: usize,
    good_until: Instant,
    round_trip: Span,
    /// Polls since `counted_from`, and whether the second before that was hot.
    polls: u32,
    counted_from: Instant,
    was_hot: bool,
    /// Until then, another request is expected back with a lease.
    asking_until: Instant,
}

pub enum Advice {
    Answer(Rc<TaskCopy>),
    /// Look again in a moment, rather than join a crowd at the object.
    Wait,
    Ask {
        known: Option<Rc<TaskCopy>>,
        lease: Span,
    },
}

/// The least recently used go first.
#[derive(Default)]
pub struct Copies {
    slots: LinkedHashMap<Key, Slot>,
    bytes: usize,
}

impl Copies {
    /// `again` is true when the same poll looks again after [`Advice::Wait`].
    pub fn advise(&mut self, key: &Key, again: bool, now: Instant) -> Advice {
        let Some(slot) = self.slots.to_back(key) else {
            return Advice::Ask {
                known: None,
                lease: Span::ZERO,
            };
        };
        let good = now < slot.good_until;
        if slot.copy.summary.state.has_ended() {
            return if good {
                Advice::Answer(slot.copy.clone())
            } else {
                Advice::Ask {
                    known: Some(slot.copy.clone()),
                    lease: Span::ZERO,
                }
            };
        }
        let hot = slot.count(again, now);
        let asking = now < slot.asking_until;
        if good && (asking || !hot || now + slot.round_trip + RENEWAL_LEAD < slot.good_until) {
            return Advice::Answer(slot.copy.clone());
        }
        if asking {
            return Advice::Wait;
        }
        let lease = if hot {
            (LEASE + slot.round_trip).min(MAX_LEASE)
        } else {
            Span::ZERO
        };
        if hot {
            slot.asking_until = now + lease + slot.round_trip;
        }
        Advice::Ask {
            known: Some(slot.copy.clone()),
            lease,
        }
    }

    /// A copy that may still be answered from, without counting as a poll.
    pub fn peek(&self, key: &Key, now: Instant) -> Option<Rc<TaskCopy>> {
        self.slots
            .get(key)
            .filter(|slot| now < slot.good_until)
            .map(|slot| slot.copy.clone())
    }

    /// `leased` is the round trip, if the call asked for a lease.
    pub fn keep(
        &mut self,
        key: Key,
        copy: Rc<TaskCopy>,
        good_until: Instant,
        leased: Option<Span>,
        now: Instant,
    ) {
        let old = self.take(&key);
        let fresh = Slot {
            bytes: copy.bytes(),
            copy,
            good_until,
            round_trip: Span::ZERO,
            polls: 1,
            counted_from: now,
            was_hot: false,
            asking_until: Instant::EPOCH,
        };
        let mut slot = match old {
            None => fresh,
            Some(old) => {
                let (ours, theirs) = (old.copy.summary.revision, fresh.copy.summary.revision);
                // Replies can overtake each other. A promise holds only for the revision that it came with.
                if ours == theirs {
                    Slot {
                        good_until: good_until.max(old.good_until),
                        ..old
                    }
                } else if ours.nonce == theirs.nonce && ours.seq > theirs.seq {
                    old
                } else {
                    Slot {
                        copy: fresh.copy,
                        bytes: fresh.bytes,
                        good_until,
                        ..old
                    }
                }
            }
        };
        if let Some(round_trip) = leased {
            (slot.round_trip, slot.asking_until) = (round_trip.min(MAX_LEASE), Instant::EPOCH);
        }
        if slot.bytes <= MAX_COPY_BYTES {
            self.bytes += slot.bytes;
            self.slots.insert(key, slot);
        }
        while self.bytes > BUDGET_BYTES
            && let Some((_, oldest)) = self.slots.pop_front()
        {
            self.bytes -= oldest.bytes;
        }
    }

    pub fn forget(&mut self, key: &Key) {
        self.take(key);
    }

    fn take(&mut self, key: &Key) -> Option<Slot> {
        self.slots
            .remove(key)
            .inspect(|slot| self.bytes -= slot.bytes)
    }
}

impl Slot {
    /// Counts a poll, and returns whether the task is hot.
    fn count(&mut self, again: bool, now: Instant) -> bool {
        let age = now - self.counted_from;
        if age >= SECOND {
            (self.was_hot, self.polls, self.counted_from) =
                (self.polls > HOT_POLLS && age < 2 * SECOND, 0, now);
        }
        self.polls = self.polls.saturating_add((!again).into());
        self.was_hot || self.polls > HOT_POLLS
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::State;
    use crate::task::tests::{START, digest, new_task};
    use crate::task::{Head, Rules};

    fn key(number: usize) -> Key {
        (Owner::default(), TaskId(digest(&number.to_string())))
    }

    fn copy(state: State, log: u64) -> Rc<TaskCopy> {
        let task = Head::open(
            key(0).1,
            new_task("hello"),
            digest("random"),
            Rules::default(),
            START,
        )
        .unwrap()
        .head;
        Rc::new(TaskCopy::new(
            Summary {
                state,
                log,
                ..Summary::of(&task)
            },
            Task::default(),
        ))
    }

    /// The lease that each of 30 polls, `gap` apart, asks for.
    fn leases(gap: u64) -> Vec<u64> {
        let mut copies = Copies::default();
        let poll = |now| {
            let Advice::Ask { lease, .. } = copies.advise(&key(0), false, now) else {
                panic!("no promise was made")
            };
            copies.keep(
                key(0),
                copy(State::Working, 100),
                now,
                (!lease.is_zero()).then_some(Span::millis(40)),
                now,
            );
            lease.as_millis()
        };
        (0..30)
            .map(|count| START + Span::millis(count * gap))
            .map(poll)
            .collect()
    }

    #[test]
    fn only_a_hot_task_asks_for_a_lease_and_the_round_trip_lengthens_it() {
        assert_eq!(leases(100), [0; 30]);
        assert_eq!(leases(10)[9..12], [0, 250, 290]);
    }

    #[test]
    fn an_ended_task_is_answered_until_its_promise_runs_out() {
        let mut copies = Copies::default();
        copies.keep(
            key(0),
            copy(State::Completed, 100),
            START + SECOND,
            None,
            START,
        );
        assert!(matches!(
            copies.advise(&key(0), false, START + Span::millis(999)),
            Advice::Answer(_)
        ));
        assert!(matches!(
            copies.advise(&key(0), false, START + SECOND),
            Advice::Ask { .. }
        ));
    }

    #[test]
    fn memory_is_bounded_in_bytes_and_the_least_recently_polled_go_first() {
        let mut copies = Copies::default();
        for number in 0..100 {
            copies.keep(
                key(number),
                copy(State::Completed, 1 << 20),
                Instant::NEVER,
                None,
                START,
            );
            copies.advise(&key(0), false, START);
            assert!(copies.bytes <= BUDGET_BYTES);
        }
        assert_eq!(
            [0, 1, 99].map(|number| copies.peek(&key(number), START).is_some()),
            [true, false, true]
        );
    }
}
