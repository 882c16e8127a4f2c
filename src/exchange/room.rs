//! The room that one request takes in the isolate: for its body, and for its reply.

use super::Exchange;
use crate::error::{Error, Result};
use crate::model::Owner;
use crate::platform::{self, Outgoing};
use crate::room::{Claim, Purpose, UNCOUNTED_BYTES};
use std::cell::{Cell, RefCell};
use std::rc::Rc;

/// A body is decoded, and then written out again for its object.
const MAX_BODY_OVERHEAD: usize = 4 * 1024 * 1024;
/// The buffers on both sides, and the request itself.
const UPLOAD_BYTES: usize = 24 * 1024;

#[derive(Default)]
pub struct Claims {
    /// Absent until a token has been checked. Before that, nothing large is read or made.
    owner: Cell<Option<Owner>>,
    body: Cell<Option<Claim>>,
    reply: RefCell<Vec<Rc<Claim>>>,
    /// The request has changed something, so it cannot be refused any more.
    is_stored: Cell<bool>,
}

impl Exchange {
    /// Says whose share of the room this request takes from.
    pub fn charge_to(&self, owner: Owner) {
        self.claims.owner.set(Some(owner));
    }

    fn claim(&self) -> Option<Claim> {
        let owner = self.claims.owner.get()?;
        Some(platform::room().claim(Purpose::Request(owner)))
    }

    pub(super) async fn make_room_for_body(&self, length: usize) -> Result<()> {
        let Some(claim) = self.claims.body.take().or_else(|| self.claim()) else {
            return Ok(());
        };
        claim.wait_briefly(room_for_body(length), &self.env).await?;
        self.claims.body.set(Some(claim));
        Ok(())
    }

    /// For the time that a short body takes to arrive. Callers with no token do not wait for it.
    pub(super) async fn room_for_upload(&self) -> Result<Claim> {
        if let Some(claim) = self.spare_room_for_upload() {
            return Ok(claim);
        }
        let owner = self.claims.owner.get().ok_or_else(Error::no_room)?;
        let claim = platform::room().claim(Purpose::Upload(owner));
        claim.wait_briefly(UPLOAD_BYTES, &self.env).await?;
        Ok(claim)
    }

    /// All callers with no token have one share between them.
    pub(super) fn spare_room_for_upload(&self) -> Option<Claim> {
        let owner = self.claims.owner.get().unwrap_or_default();
        let claim = platform::room().claim(Purpose::Upload(owner));
        claim.try_resize(UPLOAD_BYTES).then_some(claim)
    }

    /// For a body that has turned out shorter than the room that it was given.
    pub(super) fn fit_room_to_body(&self, length: usize) {
        if let Some(claim) = self.claims.body.take() {
            claim.resize(room_for_body(length));
            self.claims.body.set(Some(claim));
        }
    }

    pub(super) fn release_body(&self) {
        self.claims.body.take();
    }

    pub(super) fn on_stored(&self) {
        self.release_body();
        self.claims.is_stored.set(true);
    }

    pub(super) fn hold_for_reply(&self, claim: Rc<Claim>) {
        self.claims.reply.borrow_mut().push(claim);
    }

    /// Has a long reply keep its room until it has been sent. Fails if there is none for it.
    pub fn accounted(&self, outgoing: Outgoing) -> Result<Outgoing> {
        self.release_body();
        let mut claims = self.claims.reply.take();
        if outgoing.body().len() <= UNCOUNTED_BYTES {
            return Ok(outgoing);
        }
        if let Some(claim) = self.claim() {
            let own_bytes = outgoing.body().own_bytes();
            if self.claims.is_stored.get() {
                claim.resize(own_bytes);
            } else if !claim.try_resize(own_bytes) {
                return Err(Error::no_room());
            }
            claims.push(Rc::new(claim));
        }
        Ok(outgoing.map(|mut response| {
            for claim in claims {
                response.body = response.body.kept_by(claim);
            }
            response
        }))
    }
}

fn room_for_body(length: usize) -> usize {
    length + (2 * length).min(MAX_BODY_OVERHEAD)
}
