//! A request's permits: one for being in progress, and one for its body, or whatever else it is about
//! to read, which lasts until the reply has been sent.

use super::Exchange;
use crate::auth::Principal;
use crate::budget::{BRIEF_WAIT, FREE_BYTES, Holder, LONGEST_GLANCE, Permit};
use crate::error::{Error, Result};
use crate::model::Owner;
use crate::platform::{self, Outgoing};
use std::cell::{Cell, RefCell};
use std::future::poll_fn;
use std::pin::pin;
use std::rc::Rc;
use std::task::Poll;

/// With that, the pool takes half as many requests as `entry/progress.js`, which counts their calls too.
const REQUEST_BYTES: usize = 4 * 1024;
/// The buffers on both sides, and the request itself.
const UPLOAD_BYTES: usize = 24 * 1024;

#[derive(Default)]
pub struct Permits {
    /// Absent until a token has been checked.
    owner: Cell<Option<Owner>>,
    entry: RefCell<Option<Permit>>,
    own: RefCell<Option<Rc<Permit>>>,
    /// Of the body, and of what has been added to it.
    input_bytes: Cell<usize>,
    /// Those of the copies that the reply refers to.
    shared: RefCell<Vec<Rc<Permit>>>,
    /// The request has changed something, so it cannot be refused any more.
    is_stored: Cell<bool>,
    /// Its body is an agent's update.
    is_update: Cell<bool>,
}

impl Exchange {
    /// Every caller comes in by this, once their token has been checked. A list copies their scopes.
    pub(super) fn admit(&self, principal: &Principal) -> Result<()> {
        let owner = principal.caller.owner;
        self.charge_to(owner);
        self.enter(Holder::Request(owner), 3 * principal.scopes.bytes())
    }

    /// Every agent comes in by this: with its task's owner, if it is known to work for them.
    pub fn admit_callback(&self, owner: Option<Owner>, more_bytes: usize) -> Result<()> {
        self.enter(Holder::Callback(owner.unwrap_or_default()), more_bytes)
    }

    /// In place of any earlier entry.
    fn enter(&self, holder: Holder, more_bytes: usize) -> Result<()> {
        self.permits.entry.take();
        let entry = self.new_entry(holder, more_bytes)?;
        self.permits.entry.replace(Some(entry));
        Ok(())
    }

    fn new_entry(&self, holder: Holder, more_bytes: usize) -> Result<Permit> {
        platform::budget().enter(holder, REQUEST_BYTES + self.url.len() + more_bytes)
    }

    /// If the check of a token or a key has to wait, its request counts as a stranger's meanwhile.
    pub async fn as_stranger<T>(
        &self,
        token_bytes: usize,
        check: impl Future<Output = Result<T>>,
    ) -> Result<T> {
        let mut check = pin!(check);
        if let Poll::Ready(checked) =
            poll_fn(|context| Poll::Ready(check.as_mut().poll(context))).await
        {
            return checked;
        }
        // The token is kept as it came, and taken apart.
        let _entry = self.new_entry(Holder::Request(Owner::default()), 3 * token_bytes)?;
        check.await
    }

    pub fn charge_to(&self, owner: Owner) {
        self.permits.owner.set(Some(owner));
    }

    /// For an agent's update of this owner's task, which is that task's own work.
    pub fn charge_update_to(&self, owner: Owner) {
        self.charge_to(owner);
        self.permits.is_update.set(true);
    }

    fn owner(&self) -> Owner {
        self.permits.owner.get().unwrap_or_default()
    }

    pub fn permit(&self) -> Rc<Permit> {
        let holder = if self.permits.is_update.get() {
            Holder::Callback(self.owner())
        } else {
            Holder::Request(self.owner())
        };
        let mut own = self.permits.own.borrow_mut();
        let new = || Rc::new(platform::budget().permit(holder));
        own.get_or_insert_with(new).clone()
    }

    /// A body is decoded, and then written out again for its object.
    pub(super) async fn cover_body(&self, length: usize) -> Result<()> {
        self.permits.input_bytes.set(length);
        self.permit().cover_briefly(2 * length, &self.env).await
    }

    /// It may be shorter than what was allowed for, and may have taken minutes to come.
    pub(super) async fn on_body_read(&self, length: usize) -> Result<()> {
        self.permits.input_bytes.set(length);
        let permit = self.permit();
        permit.force(2 * length);
        permit.wait_briefly_to_work(length, &self.env).await
    }

    /// For what a request adds to its body.
    pub async fn cover_more(&self, length: usize) -> Result<()> {
        self.cover_body(self.permits.input_bytes.get() + length)
            .await
    }

    /// For the time that a short body or a file takes to arrive. Callers with no token do not wait for it.
    pub async fn open_upload(&self) -> Result<Permit> {
        let deadline = platform::now() + BRIEF_WAIT;
        loop {
            let opened = self.try_to_open_upload();
            if opened.is_ok() || self.permits.owner.get().is_none() || platform::now() >= deadline {
                return opened;
            }
            platform::sleep(LONGEST_GLANCE).await;
        }
    }

    pub(super) fn try_to_open_upload(&self) -> Result<Permit> {
        platform::budget().open(Holder::Upload(self.owner()), UPLOAD_BYTES)
    }

    /// Nothing of the body is in memory any more.
    pub(super) fn on_stored(&self, is_replay: bool) {
        self.permits.own.take();
        self.permits.is_stored.set(!is_replay);
    }

    pub(super) fn hold_for_reply(&self, permit: Rc<Permit>) {
        self.permit().pair_with(&permit);
        self.permits.shared.borrow_mut().push(permit);
    }

    /// Every dialect's reply leaves by this. A long one keeps the permits until it has been sent.
    pub fn covered(&self, outgoing: Outgoing) -> Result<Outgoing> {
        let mut permits = self.permits.shared.take();
        if outgoing.body().len() <= FREE_BYTES {
            self.permits.own.take();
            return Ok(outgoing);
        }
        let own = self.permit();
        let bytes = outgoing.body().bytes_to_send().max(own.size());
        // One that was covered while it was made may come out a little larger.
        if self.permits.is_stored.get() || bytes <= 2 * own.size() {
            own.force(bytes);
        } else if !own.try_cover(bytes) {
            return Err(Error::no_room());
        }
        permits.extend(self.permits.own.take());
        permits.extend(self.permits.entry.take().map(Rc::new));
        Ok(outgoing.map(|mut response| {
            for permit in permits {
                response.body = response.body.keeping(permit);
            }
            response
        }))
    }
}
