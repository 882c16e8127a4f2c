//! All that [`super::Tasks`] needs from the world. A Worker provides it, and so does the simulation.

use super::Copies;
use crate::budget::{Budget, Permit};
use crate::error::Result;
use crate::model::{Digest, Instant, Owner, TaskAddress};
use crate::protocol::Objects;
use std::rc::Rc;

/// A clone reaches the same places, and may outlive the request.
pub trait Port: Objects + Clone + 'static {
    fn random(&self) -> Result<Digest>;

    /// This isolate's copies.
    fn with_copies<T>(&self, work: impl FnOnce(&mut Copies) -> T) -> T;

    /// This isolate's memory.
    fn budget(&self) -> Rc<Budget>;
    /// The request's own, which lasts until its reply has been sent.
    fn permit(&self) -> Rc<Permit>;
    /// It may be a minute behind. In doubt it says yes, which leaves the matter to the owner's index.
    async fn may_have_allowance(&self, owner: Owner) -> bool;
    /// Runs `work` on after the reply has been sent.
    fn spawn(&self, work: impl Future<Output = ()> + 'static);

    // The rest is for a port that serves a caller's request. Any other has nothing to do in it.

    /// Keeps a copy's permit until the reply has been sent.
    fn hold_for_reply(&self, _permit: Rc<Permit>) {}
    /// What the request asked for has been stored, so its body is not needed any more. Unless that
    /// was so before, its reply must not be refused.
    fn on_stored(&self, _is_replay: bool) {}

    /// This location's cache. It may do nothing, so every failure is a miss.
    async fn cache_find(&self, _task: TaskAddress) -> Option<Self::Reply> {
        None
    }
    /// Stores a copy of the reply in the background, if its object has promised that it is final.
    /// The promise counts from `sent`, when the reply was asked for.
    fn cache_put(&self, _task: TaskAddress, _reply: &Self::Reply, _sent: Instant) {}
    async fn cache_delete(&self, _task: TaskAddress) {}

    /// Counts a send against the owner's rate limit, and fails past that.
    async fn count_send(&self, _owner: Owner) -> Result<()> {
        Ok(())
    }
    /// Refuses a URL that callers may not have this server post to. Each delivery checks it too.
    fn check_webhook_url(&self, _url: &str) -> Result<()> {
        Ok(())
    }

    /// Fails if the caller's API key has been revoked, or has expired, since the request began.
    async fn check_key(&self) -> Result<()> {
        Ok(())
    }
    /// Returns when the caller has gone.
    async fn hang_up(&self) {
        std::future::pending().await
    }
}
