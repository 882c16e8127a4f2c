//! One pool of permits: who holds how much of it, and who may have more.

use crate::model::time::SECOND;
use crate::model::{Instant, Owner, Span, TaskAddress};
use hashlink::DefaultHashBuilder;
use std::collections::HashMap;

const MIB: usize = 1024 * 1024;
/// Up to this much needs no permit. Its request or its run has one.
pub const FREE_BYTES: usize = 16 * 1024;
/// A send of 1 MiB is in memory twice, and so is its echo.
pub const MAX_SMALL_BYTES: usize = 2 * MIB;
/// It covers anything larger too.
pub const LARGEST_PERMIT: usize = 16 * MIB;
/// An owner who holds no more than this may have some of a pool's reserve.
pub const LITTLE: usize = 256 * 1024;
/// Of the open pool, for each of an owner's kinds of holder.
const OPEN_SHARE: usize = 12 * MIB;
/// Less than a request waits. The room may be held by a stream that waits for this very update.
const CALLBACK_PATIENCE: Span = Span::seconds(4);
/// No call to an agent and no reply lasts this long.
const LIFETIME: Span = Span::minutes(16);
/// As in `entry/progress.js`. A request that lasts longer is in the open pool.
const REQUEST_LIFETIME: Span = Span::minutes(1);
/// The alarm handler renews these every few seconds.
const OPEN_CALL_LIFETIME: Span = Span::seconds(30);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Holder {
    /// All callers with no token have the default owner.
    Request(Owner),
    /// One that waits for a short body.
    Upload(Owner),
    /// An agent's request about this owner's task.
    Callback(Owner),
    Run(TaskAddress),
    Delivery(TaskAddress),
    /// A call to an agent that is no one task's, such as for its card.
    Agent,
    /// An object that reads a call.
    Object,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Requests,
    Open,
    Small,
    Large,
    Calls,
}

impl Holder {
    /// The pool and the size. An eighth is allowed for what a round number of bytes comes wrapped in.
    pub(super) fn permit_for(self, bytes: usize) -> Option<(Kind, usize)> {
        if bytes <= FREE_BYTES {
            return None;
        }
        let size = (bytes - bytes / 8).min(LARGEST_PERMIT).next_power_of_two();
        Some(match self {
            Self::Object => (Kind::Calls, size.min(4 * MIB)),
            _ if size <= MAX_SMALL_BYTES => (Kind::Small, size),
            _ => (Kind::Large, size),
        })
    }

    fn is_task(self) -> bool {
        matches!(self, Self::Run(_) | Self::Delivery(_) | Self::Callback(_))
    }
}

#[derive(Clone, Copy)]
pub struct Ask {
    pub id: u64,
    pub holder: Holder,
    pub size: usize,
    /// When it began to wait, if it waits.
    pub since: Option<Instant>,
    /// What the same request holds of this pool already.
    pub partner_size: usize,
}

/// An owner, and in the first two pools which of their kinds of holder. A held request may wait for a run.
type Account = (Owner, u8);

pub struct Pool {
    kind: Kind,
    held: HashMap<u64, Held, DefaultHashBuilder>,
    by_account: HashMap<Account, usize, DefaultHashBuilder>,
    total: usize,
    /// The task that has waited longest.
    first: Option<Waiter>,
    overdraft: Option<Overdraft>,
    swept_at: Instant,
}

/// The one holder whose permits lie outside the pool. A run may need several at once.
struct Overdraft {
    holder: Holder,
    /// With their sizes.
    permits: HashMap<u64, usize>,
    lapses_at: Instant,
}

#[derive(Clone, Copy)]
struct Held {
    account: Account,
    size: usize,
    lapses_at: Instant,
}

#[derive(Clone, Copy)]
struct Waiter {
    id: u64,
    since: Instant,
    looked_at: Instant,
    /// Since when no task has had its turn.
    stuck_since: Instant,
}

impl Pool {
    pub fn new(kind: Kind) -> Self {
        Self {
            kind,
            held: HashMap::default(),
            by_account: HashMap::default(),
            total: 0,
            first: None,
            overdraft: None,
            swept_at: Instant::EPOCH,
        }
    }

    /// Its capacity, and how much of that is only for owners who hold little of it, or for small calls.
    fn limits(&self) -> (usize, usize) {
        match self.kind {
            Kind::Requests => (12 * MIB, 2 * MIB),
            Kind::Open => (24 * MIB, 2 * MIB),
            Kind::Small => (9 * MIB, 3 * MIB),
            Kind::Large => (20 * MIB, 4 * MIB),
            Kind::Calls => (9 * MIB, 3 * MIB),
        }
    }

    fn account(&self, holder: Holder) -> Account {
        let (owner, role) = match holder {
            Holder::Request(owner) => (owner, 0),
            Holder::Upload(owner) | Holder::Callback(owner) => (owner, 1),
            Holder::Run(task) => (task.owner, 2),
            Holder::Delivery(task) => (task.owner, 3),
            Holder::Agent => return (Owner::default(), 4),
            Holder::Object => (Owner::default(), 0),
        };
        let has_roles = matches!(self.kind, Kind::Requests | Kind::Open);
        (owner, if has_roles { role } else { 0 })
    }

    /// `has_room` says whether the isolate could take it, whatever the pool.
    pub fn admits(&mut self, ask: Ask, has_room: bool, now: Instant) -> bool {
        self.sweep(now);
        if self.may_overdraw_more(ask) {
            self.overdraw(ask, now);
            return true;
        }
        if !has_room || !self.fits(ask, now) {
            return false;
        }
        self.leave_overdraft(ask.id);
        true
    }

    fn fits(&self, ask: Ask, now: Instant) -> bool {
        let is_large = ask.size > MAX_SMALL_BYTES;
        if self.kind == Kind::Large && is_large && self.is_behind_first(ask, now) {
            return false;
        }
        let had = self.held.get(&ask.id).map_or(0, |held| held.size);
        let own = self
            .besides(ask.id, ask.holder)
            .saturating_sub(ask.partner_size);
        let (capacity, reserve) = self.limits();
        let to_leave = match self.kind {
            // An object learns whose call it is only by reading it.
            Kind::Calls if is_large => reserve,
            Kind::Calls => 0,
            // Many owners hold a little of these, and together must not use the reserve up.
            Kind::Requests | Kind::Open if own <= LITTLE => own * (reserve / LITTLE),
            _ if own <= LITTLE => 0,
            _ => reserve.max(own / 3),
        };
        let is_past_share = self.kind == Kind::Open && own + ask.size > OPEN_SHARE;
        let others = self.total - had;
        // Or else a request that needs two large permits could never be served.
        let is_alone = others == ask.partner_size;
        is_alone || (!is_past_share && others + ask.size + to_leave <= capacity)
    }

    /// How much the holder's owner has, besides this permit.
    pub fn besides(&self, id: u64, holder: Holder) -> usize {
        let had = self.held.get(&id).map_or(0, |held| held.size);
        let own = self.by_account.get(&self.account(holder));
        own.map_or(0, |own| own - had)
    }

    pub fn is_within_twice_capacity(&self) -> bool {
        let (capacity, _) = self.limits();
        self.total <= 2 * capacity
    }

    /// A task's deliveries need nothing of each other, so each overdraws by itself.
    pub fn is_overdrawn_by(&self, holder: Holder) -> bool {
        let overdraft = self.overdraft.as_ref();
        matches!(holder, Holder::Run(_))
            && overdraft.is_some_and(|overdraft| overdraft.holder == holder)
    }

    fn may_overdraw_more(&self, ask: Ask) -> bool {
        let (capacity, reserve) = self.limits();
        let permits = self
            .overdraft
            .iter()
            .flat_map(|overdraft| &overdraft.permits);
        let others = permits
            .filter(|(id, _)| **id != ask.id)
            .map(|(_, size)| size);
        self.is_overdrawn_by(ask.holder) && others.sum::<usize>() <= capacity - reserve
    }

    fn overdraw(&mut self, ask: Ask, now: Instant) {
        self.release(ask.id);
        let overdraft = self.overdraft.get_or_insert_with(|| Overdraft {
            holder: ask.holder,
            permits: HashMap::new(),
            lapses_at: now + LIFETIME,
        });
        overdraft.permits.insert(ask.id, ask.size);
    }

    fn is_behind_first(&self, ask: Ask, now: Instant) -> bool {
        self.first_at(now).is_some_and(|first| {
            first.id != ask.id
                && (!ask.holder.is_task() || ask.since.is_none_or(|since| first.since <= since))
        })
    }

    /// One that has not looked for a second has gone.
    fn first_at(&self, now: Instant) -> Option<Waiter> {
        self.first.filter(|first| now < first.looked_at + SECOND)
    }

    /// For an ask that was not admitted. Returns whether its task has been given the overdraft.
    pub fn wait_for_overdraft(&mut self, ask: Ask, now: Instant) -> bool {
        let Some(since) = ask.since.filter(|_| ask.holder.is_task()) else {
            return false;
        };
        if self.is_behind_first(ask, now) {
            return false;
        }
        let stuck_since = self.first_at(now).map_or(now, |first| first.stuck_since);
        self.first = Some(Waiter {
            id: ask.id,
            since,
            looked_at: now,
            stuck_since,
        });
        let is_callback = matches!(ask.holder, Holder::Callback(_));
        let patience = match self.kind {
            Kind::Large | Kind::Small if is_callback => CALLBACK_PATIENCE,
            Kind::Large => 20 * SECOND,
            Kind::Requests | Kind::Open | Kind::Small | Kind::Calls => Span::ZERO,
        };
        if now - stuck_since < patience || self.overdraft.is_some() {
            return false;
        }
        self.overdraw(ask, now);
        true
    }

    pub fn put(&mut self, id: u64, holder: Holder, size: usize, now: Instant) {
        let has_grown = self.held.get(&id).is_none_or(|held| held.size < size);
        self.first.take_if(|first| first.id == id && has_grown);
        if let Some(overdraft) = &mut self.overdraft
            && let Some(overdrawn) = overdraft.permits.get_mut(&id)
        {
            *overdrawn = size;
            return;
        }
        self.release(id);
        let lifetime = match self.kind {
            Kind::Requests => REQUEST_LIFETIME,
            Kind::Open if holder.is_task() => OPEN_CALL_LIFETIME,
            Kind::Open | Kind::Small | Kind::Large | Kind::Calls => LIFETIME,
        };
        let held = Held {
            account: self.account(holder),
            size,
            lapses_at: now + lifetime,
        };
        *self.by_account.entry(held.account).or_default() += size;
        self.total += size;
        self.held.insert(id, held);
    }

    pub fn remove(&mut self, id: u64) {
        self.leave_overdraft(id);
        self.release(id);
    }

    fn leave_overdraft(&mut self, id: u64) {
        self.overdraft.take_if(|overdraft| {
            overdraft.permits.remove(&id).is_some() && overdraft.permits.is_empty()
        });
    }

    fn release(&mut self, id: u64) {
        let Some(held) = self.held.remove(&id) else {
            return;
        };
        self.total -= held.size;
        match self.by_account.get_mut(&held.account) {
            Some(own) if *own > held.size => *own -= held.size,
            Some(_) | None => _ = self.by_account.remove(&held.account),
        }
    }

    fn sweep(&mut self, now: Instant) {
        if now < self.swept_at + SECOND {
            return;
        }
        self.swept_at = now;
        self.overdraft
            .take_if(|overdraft| overdraft.lapses_at <= now);
        let lapsed = self.held.iter().filter(|(_, held)| held.lapses_at <= now);
        for id in lapsed.map(|(id, _)| *id).collect::<Vec<_>>() {
            self.remove(id);
        }
    }
}
