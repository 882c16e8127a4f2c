//! Who holds how much of each pool, and who is next.

use crate::model::{Instant, Owner, Span, TaskAddress};
use std::collections::HashMap;

const MIB: usize = 1024 * 1024;
/// A claim up to this size has a pool apart, so that it never waits behind large work.
pub const SMALL_CLAIM_BYTES: usize = 256 * 1024;

/// One who waits and has not asked again for this long has gone.
const WAITER_LIFETIME: Span = Span::seconds(1);
/// The first in line may wait for room that is held for long. So while the line stands still, it holds
/// the others back only for this much of each round.
const HOLDING_BACK: Span = Span::millis(1500);
const ROUND: Span = Span::seconds(5);
/// Work that has begun overdraws by up to this much at once. It overdraws by any amount after a while,
/// or if the others hold no more than one owner's share.
const MODEST_OVERDRAFT: usize = 5 * MIB;
const BEFORE_ANY_OVERDRAFT: Span = Span::seconds(30);
/// Other work overdraws once it is first in a line that has stood still for this long.
const BEFORE_STARTING_ON_CREDIT: Span = Span::seconds(10);
/// Work that the runtime cuts off cannot give its claims back, so one that shows no sign of life
/// from one sweep to the next is struck off. No call to an agent lasts this long.
const SWEEP_INTERVAL: Span = Span::minutes(15);

pub type ClaimId = u64;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Purpose {
    /// A request's body, or its reply.
    Request(Owner),
    /// What a task's object sends to its agent and its webhooks.
    Work(TaskAddress),
    /// What it reads from its agent. That may stay for minutes, so it takes no room from small polls.
    Reply(TaskAddress),
    /// A call that an object is reading.
    Intake,
    /// A request that stays open: a held poll, a blocking send or a stream.
    Connection(Owner),
    /// A body that is being read with no claim of its own: a short one, or one that is thrown away.
    Upload(Owner),
}

impl Purpose {
    fn owner(self) -> Option<Owner> {
        match self {
            Self::Request(owner) | Self::Connection(owner) | Self::Upload(owner) => Some(owner),
            Self::Work(task) | Self::Reply(task) => Some(task.owner),
            Self::Intake => None,
        }
    }

    /// The task whose own work it is.
    pub(super) fn task(self) -> Option<TaskAddress> {
        match self {
            Self::Work(task) | Self::Reply(task) => Some(task),
            Self::Request(_) | Self::Intake | Self::Connection(_) | Self::Upload(_) => None,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Pool {
    Small,
    Large,
    Intake,
    Connections,
    Uploads,
}

impl Pool {
    pub fn of(purpose: Purpose, bytes: usize) -> Self {
        match purpose {
            Purpose::Intake => Self::Intake,
            Purpose::Connection(_) => Self::Connections,
            Purpose::Upload(_) => Self::Uploads,
            Purpose::Request(_) | Purpose::Work(_) if bytes <= SMALL_CLAIM_BYTES => Self::Small,
            Purpose::Request(_) | Purpose::Work(_) | Purpose::Reply(_) => Self::Large,
        }
    }

    /// For one owner, or with none for all together. One huge claim may go past it.
    pub fn limit(self, owner: Option<Owner>) -> usize {
        let (all, share) = match self {
            Self::Small => (6, 4),
            Self::Large => (20, 12),
            Self::Intake => (6, 6),
            Self::Connections | Self::Uploads => (16, 12),
        };
        MIB * if owner.is_some() { share } else { all }
    }
}

#[derive(Clone, Copy)]
pub struct Ask {
    pub id: ClaimId,
    pub purpose: Purpose,
    pub bytes: usize,
    /// When it began to wait, if it waits.
    pub since: Option<Instant>,
    /// It is for work that holds room already, or has an agent waiting. That stands in no line.
    pub is_under_way: bool,
}

#[derive(Clone, Copy)]
pub enum Lack {
    InPool,
    InShareOf(Owner),
    /// To drop a spare would not help.
    OfAnotherKind,
}

/// A whole pool, or one owner's share of it.
type Account = (Pool, Option<Owner>);

#[derive(Default)]
pub struct Books {
    last_id: ClaimId,
    held: HashMap<ClaimId, Held>,
    used: HashMap<Account, usize>,
    /// Whoever has waited longest. Others must leave it its room, or it could wait for ever.
    first: HashMap<Account, Waiter>,
    overdraft: Option<Overdraft>,
    swept_at: Instant,
}

#[derive(Clone, Copy)]
struct Held {
    purpose: Purpose,
    bytes: usize,
    is_touched: bool,
}

#[derive(Clone, Copy)]
struct Waiter {
    id: ClaimId,
    bytes: usize,
    since: Instant,
    asked_at: Instant,
    /// Since when the line has stood still.
    stuck_since: Instant,
}

#[derive(Clone, Copy)]
struct Overdraft {
    id: ClaimId,
    task: TaskAddress,
    /// When it first had to wait.
    since: Instant,
    at: Instant,
}

/// The owner's share first: one who is past that has no place in the pool's line.
fn accounts(purpose: Purpose, bytes: usize) -> impl Iterator<Item = Account> {
    let pool = Pool::of(purpose, bytes);
    let share = purpose.owner().map(|owner| (pool, Some(owner)));
    share.into_iter().chain([(pool, None)])
}

impl Books {
    pub fn new_id(&mut self) -> ClaimId {
        self.last_id += 1;
        self.last_id
    }

    pub fn bytes_of(&self, id: ClaimId) -> usize {
        self.held.get(&id).map_or(0, |held| held.bytes)
    }

    pub fn used(&self, account: Account) -> usize {
        self.used.get(&account).copied().unwrap_or(0)
    }

    pub fn resize(&mut self, ask: Ask, now: Instant) -> Result<(), Lack> {
        if ask.bytes > self.bytes_of(ask.id) {
            for account in accounts(ask.purpose, ask.bytes) {
                if !self.has_room(account, ask, now) {
                    self.stand_in_line(account, ask, now);
                    return Err(match account {
                        (Pool::Intake | Pool::Connections | Pool::Uploads, _) => {
                            Lack::OfAnotherKind
                        }
                        (_, Some(owner)) => Lack::InShareOf(owner),
                        (_, None) => Lack::InPool,
                    });
                }
            }
        }
        self.record(ask);
        Ok(())
    }

    fn has_room(&self, account: Account, ask: Ask, now: Instant) -> bool {
        let mut taken = self.used_by_others(account, ask);
        if let Some(first) = self.ahead_of(account, ask, now)
            && (now - first.stuck_since).as_millis() % ROUND.as_millis() < HOLDING_BACK.as_millis()
        {
            taken += first.bytes;
        }
        let (pool, owner) = account;
        let limit = pool.limit(owner);
        // The largest claims would otherwise wait for a moment at which nobody holds anything.
        taken + ask.bytes.min(limit / 8 * 7) <= limit
    }

    fn used_by_others(&self, account: Account, ask: Ask) -> usize {
        let own = self.bytes_of(ask.id);
        let (pool, _) = account;
        if Pool::of(ask.purpose, own) == pool {
            return self.used(account) - own;
        }
        self.used(account)
    }

    fn ahead_of(&self, account: Account, ask: Ask, now: Instant) -> Option<Waiter> {
        if ask.is_under_way {
            return None;
        }
        let first = *self.first.get(&account)?;
        let is_earlier = ask.since.is_none_or(|since| first.since <= since);
        let is_there = now < first.asked_at + WAITER_LIFETIME;
        (first.id != ask.id && is_earlier && is_there).then_some(first)
    }

    fn stand_in_line(&mut self, account: Account, ask: Ask, now: Instant) {
        if let Some(since) = ask.since
            && !ask.is_under_way
            && self.ahead_of(account, ask, now).is_none()
        {
            let before = self
                .first
                .get(&account)
                .filter(|before| now < before.asked_at + WAITER_LIFETIME);
            let waiter = Waiter {
                stuck_since: before.map_or(now, |before| before.stuck_since),
                id: ask.id,
                bytes: ask.bytes,
                since,
                asked_at: now,
            };
            self.first.insert(account, waiter);
        }
    }

    /// Returns whether the claim has been granted, though there is no room.
    pub fn overdraw(&mut self, ask: Ask, now: Instant) -> bool {
        let (Some(task), Some(since)) = (ask.purpose.task(), ask.since) else {
            return false;
        };
        let pool = Pool::of(ask.purpose, ask.bytes);
        let taken = self.used_by_others((pool, None), ask);
        let is_modest = taken + ask.bytes <= pool.limit(None) + MODEST_OVERDRAFT;
        let is_quiet = taken <= pool.limit(ask.purpose.owner());
        // A reply's claim grows in many steps, and must not wait afresh at each.
        let own = self.overdraft.filter(|open| open.id == ask.id);
        let since = own.map_or(since, |own| own.since);
        let is_overdue = now - since >= BEFORE_ANY_OVERDRAFT;
        let may = match self.overdraft {
            // A call to an agent has a time limit, which another task must not make it miss.
            Some(open) if open.task != task => {
                ask.is_under_way && is_overdue && now - open.at >= BEFORE_ANY_OVERDRAFT
            }
            _ if ask.is_under_way => is_modest || is_quiet || is_overdue,
            _ => self.is_first_and_stuck(ask, now) && (is_modest || is_overdue),
        };
        if may {
            self.record(ask);
            self.overdraft = Some(Overdraft {
                id: ask.id,
                task,
                since,
                at: now,
            });
        }
        may
    }

    fn is_first_and_stuck(&self, ask: Ask, now: Instant) -> bool {
        let mut firsts =
            accounts(ask.purpose, ask.bytes).filter_map(|account| self.first.get(&account));
        firsts
            .any(|first| first.id == ask.id && now - first.stuck_since >= BEFORE_STARTING_ON_CREDIT)
    }

    /// Enters the claim, whether or not there is room.
    pub fn record(&mut self, ask: Ask) {
        if ask.bytes == 0 {
            return self.close(ask.id, ask.purpose);
        }
        self.strike_off(ask.id);
        self.leave_lines(ask.id, ask.purpose);
        for account in accounts(ask.purpose, ask.bytes) {
            *self.used.entry(account).or_default() += ask.bytes;
        }
        let held = Held {
            purpose: ask.purpose,
            bytes: ask.bytes,
            is_touched: true,
        };
        self.held.insert(ask.id, held);
    }

    pub fn close(&mut self, id: ClaimId, purpose: Purpose) {
        self.strike_off(id);
        self.leave_lines(id, purpose);
        self.overdraft.take_if(|open| open.id == id);
    }

    fn strike_off(&mut self, id: ClaimId) {
        let Some(held) = self.held.remove(&id) else {
            return;
        };
        for account in accounts(held.purpose, held.bytes) {
            match self.used(account) - held.bytes {
                0 => self.used.remove(&account),
                left => self.used.insert(account, left),
            };
        }
    }

    fn leave_lines(&mut self, id: ClaimId, purpose: Purpose) {
        if self.first.is_empty() {
            return;
        }
        for account in accounts(purpose, 1).chain(accounts(purpose, usize::MAX)) {
            if self.first.get(&account).is_some_and(|first| first.id == id) {
                self.first.remove(&account);
            }
        }
    }

    pub fn touch(&mut self, id: ClaimId) {
        if let Some(held) = self.held.get_mut(&id) {
            held.is_touched = true;
        }
    }

    pub fn is_due_for_sweep(&self, now: Instant) -> bool {
        now >= self.swept_at + SWEEP_INTERVAL
    }

    pub fn sweep(&mut self, now: Instant) {
        self.swept_at = now;
        let mut lifeless = Vec::new();
        for (id, held) in &mut self.held {
            if !std::mem::take(&mut held.is_touched) {
                lifeless.push((*id, held.purpose));
            }
        }
        for (id, purpose) in lifeless {
            self.close(id, purpose);
        }
        self.first.clear();
    }
}
