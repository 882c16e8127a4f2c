//! A single-threaded executor whose clock jumps, and whose order of work comes from the seed.

use crate::model::{Instant, Span};
use futures_util::future::LocalBoxFuture;
use std::cell::{Cell, RefCell};
use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, Mutex};
use std::task::{Context, Poll, Wake, Waker};

/// Who a piece of work belongs to. A crash drops all of one object's.
#[derive(Clone, Copy, PartialEq)]
pub enum Side {
    Object(usize),
    Outside,
}

type Ready = Arc<Mutex<BTreeSet<u64>>>;

struct Bell(u64, Ready);

impl Wake for Bell {
    fn wake(self: Arc<Self>) {
        self.1.lock().unwrap().insert(self.0);
    }
}

#[derive(Default)]
pub struct Executor {
    pub now: Cell<Instant>,
    serial: Cell<u64>,
    work: RefCell<BTreeMap<u64, (Side, LocalBoxFuture<'static, ()>)>>,
    timers: RefCell<BTreeMap<(Instant, u64), Waker>>,
    ready: Ready,
}

impl Executor {
    fn next_serial(&self) -> u64 {
        self.serial.replace(self.serial.get() + 1)
    }

    pub fn spawn(&self, side: Side, work: impl Future<Output = ()> + 'static) {
        let id = self.next_serial();
        self.work.borrow_mut().insert(id, (side, Box::pin(work)));
        self.ready.lock().unwrap().insert(id);
    }

    pub fn drop_all(&self, is_dropped: impl Fn(Side) -> bool) {
        let dropped: Vec<_> = self
            .work
            .borrow_mut()
            .extract_if(.., |_, (side, _)| is_dropped(*side))
            .collect();
        drop(dropped);
    }

    pub async fn sleep(&self, span: Span) {
        let key = (self.now.get() + span, self.next_serial());
        let _clear = scopeguard::guard((), |()| drop(self.timers.borrow_mut().remove(&key)));
        let mut polled = false;
        std::future::poll_fn(|context| {
            if std::mem::replace(&mut polled, true) && self.now.get() >= key.0 {
                return Poll::Ready(());
            }
            self.timers
                .borrow_mut()
                .insert(key, context.waker().clone());
            Poll::Pending
        })
        .await;
    }

    /// Polls one piece of work, or moves the clock. Returns false when nothing is left before `until`.
    pub fn step(&self, pick: impl FnOnce(usize) -> usize, until: Instant) -> bool {
        let Some(id) = self.take_ready(pick) else {
            return self.jump(until);
        };
        let Some((side, mut work)) = self.work.borrow_mut().remove(&id) else {
            return true;
        };
        let waker = Waker::from(Arc::new(Bell(id, self.ready.clone())));
        if work
            .as_mut()
            .poll(&mut Context::from_waker(&waker))
            .is_pending()
        {
            self.work.borrow_mut().insert(id, (side, work));
        }
        true
    }

    fn take_ready(&self, pick: impl FnOnce(usize) -> usize) -> Option<u64> {
        let mut ready = self.ready.lock().unwrap();
        if ready.is_empty() {
            return None;
        }
        let id = *ready.iter().nth(pick(ready.len())).unwrap();
        ready.take(&id)
    }

    fn jump(&self, until: Instant) -> bool {
        let next = self
            .timers
            .borrow()
            .keys()
            .next()
            .map_or(Instant::NEVER, |(at, _)| *at);
        self.now.set(next.min(until).max(self.now.get()));
        let due: Vec<_> = self
            .timers
            .borrow_mut()
            .extract_if(..=(self.now.get(), u64::MAX), |_, _| true)
            .collect();
        for (_, waker) in due {
            waker.wake();
        }
        next <= until
    }
}
