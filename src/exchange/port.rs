//! The service's port, as the Workers runtime provides it.

use super::{Exchange, Subject};
use crate::budget::{Budget, Permit};
use crate::config::Settings;
use crate::error::{Kind, Result};
use crate::model::{Clock, Digest, Instant, Owner, Span, TaskAddress};
use crate::outbound::guard;
use crate::platform::{self, Bindings, allowances, cache};
use crate::protocol::{
    Failure, IndexCall, IndexReply, Objects, QueueCall, QueueReply, TaskCall, framing,
};
use crate::service::{Copies, Port};
use std::cell::RefCell;
use std::rc::Rc;

thread_local!(static COPIES: RefCell<Copies> = RefCell::default());
thread_local!(static ERASED: RefCell<Vec<(Owner, Instant)>> = const { RefCell::new(Vec::new()) });

/// Longer than any copy lasts, with time for the erasure itself.
const DISTRUST: Span = Span::minutes(10);

/// The isolate that starts an erasure shows no copy of what it has erased. It cannot list the
/// cache's, so for a while it uses none of this owner's.
pub fn distrust_copies(owner: Owner) {
    let now = platform::now();
    ERASED.with_borrow_mut(|erased| {
        erased.retain(|(other, until)| *other != owner && now < *until);
        erased.push((owner, now + DISTRUST));
    });
}

fn distrusts_copies(owner: Owner) -> bool {
    ERASED.with_borrow(|erased| {
        erased
            .iter()
            .any(|(erased, until)| *erased == owner && platform::now() < *until)
    })
}

/// The place where a request arrived: its isolate and its data centre.
#[derive(Clone)]
pub struct Location {
    exchange: Rc<Exchange>,
    settings: Rc<Settings>,
    /// In place of the isolate's, while those are not to be trusted.
    own_copies: Option<Rc<RefCell<Copies>>>,
}

impl Location {
    pub(super) fn new(exchange: Rc<Exchange>, settings: Rc<Settings>, owner: Owner) -> Self {
        Self {
            exchange,
            settings,
            own_copies: distrusts_copies(owner).then(Rc::default),
        }
    }

    /// The owner is in the key, which is looked up only after the token has been checked. The base
    /// URL keeps two deployments in one zone apart.
    fn cache_key(&self, task: TaskAddress) -> String {
        format!(
            "{}/.copies/1/{task}",
            self.exchange.base_url(&self.settings)
        )
    }
}

impl Exchange {
    pub async fn count_send(&self, owner: Owner) -> Result<()> {
        if !self
            .env
            .is_within_limit("SEND_LIMIT", owner.to_string())
            .await
        {
            return Err(Kind::RateLimited.because("Too many messages from this owner."));
        }
        Ok(())
    }

    /// Whatever has waited calls this before it tells the caller any more.
    pub(super) async fn check_key(&self) -> Result<()> {
        match self.principal.get() {
            Some(principal) if principal.key_text.is_some() => {
                self.settings()?.authority.check_key(principal).await
            }
            _ => Ok(()),
        }
    }
}

impl Clock for Location {
    fn now(&self) -> Instant {
        platform::now()
    }

    async fn sleep(&self, span: Span) {
        platform::sleep(span).await;
    }
}

impl Objects for Location {
    type Reply = platform::Response;

    async fn try_task(&self, task: TaskAddress, call: &TaskCall) -> Result<Self::Reply, Failure> {
        self.exchange.note_task(task.id);
        self.exchange.env.try_task(task, call).await
    }

    async fn try_index(&self, owner: Owner, call: &IndexCall) -> Result<IndexReply, Failure> {
        if matches!(call, IndexCall::List { .. }) {
            self.exchange.subject.set(Subject::List);
        }
        self.exchange.env.try_index(owner, call).await
    }

    async fn try_queue(&self, agent: &str, call: &QueueCall) -> Result<QueueReply, Failure> {
        self.exchange.env.try_queue(agent, call).await
    }
}

impl Port for Location {
    fn random(&self) -> Result<Digest> {
        platform::random()
    }

    fn with_copies<T>(&self, work: impl FnOnce(&mut Copies) -> T) -> T {
        match &self.own_copies {
            Some(copies) => work(&mut copies.borrow_mut()),
            None => COPIES.with_borrow_mut(work),
        }
    }

    fn budget(&self) -> Rc<Budget> {
        platform::budget()
    }

    fn permit(&self) -> Rc<Permit> {
        self.exchange.permit()
    }

    fn hold_for_reply(&self, permit: Rc<Permit>) {
        self.exchange.hold_for_reply(permit);
    }

    fn on_stored(&self, is_replay: bool) {
        self.exchange.on_stored(is_replay);
    }

    async fn cache_find(&self, task: TaskAddress) -> Option<Self::Reply> {
        if self.own_copies.is_some() {
            return None;
        }
        cache::find(&self.cache_key(task)).await
    }

    fn cache_put(&self, task: TaskAddress, reply: &Self::Reply, sent: Instant) {
        if self.own_copies.is_none()
            && let Some(headers) = framing::cache_headers(reply, sent)
        {
            cache::put(
                self.cache_key(task),
                reply,
                &headers,
                &self.exchange.context,
            );
        }
    }

    async fn cache_delete(&self, task: TaskAddress) {
        cache::delete(&self.cache_key(task)).await;
    }

    async fn count_send(&self, owner: Owner) -> Result<()> {
        self.exchange.count_send(owner).await
    }

    async fn may_have_allowance(&self, owner: Owner) -> bool {
        allowances::may_have(&self.exchange.env, &self.exchange.context, owner).await
    }

    fn check_webhook_url(&self, url: &str) -> Result<()> {
        guard::check(url, &self.settings.agents.open_hosts)
    }

    async fn check_key(&self) -> Result<()> {
        self.exchange.check_key().await
    }

    async fn hang_up(&self) {
        self.exchange.request.hung_up().await;
    }

    fn spawn(&self, work: impl Future<Output = ()> + 'static) {
        self.exchange.context.spawn(work);
    }
}
