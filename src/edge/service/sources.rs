//! Where a task is read from: this isolate's memory, the Cache API, or its object.

use super::Service;
use crate::edge::cards;
use crate::edge::copies::{Advice, Copies, Key, TaskCopy};
use crate::error::Result;
use crate::model::{Instant, Span, TaskId};
use crate::objects::{self, Failure, LENGTH_HEADER, Snapshot};
use crate::platform::{self, cache};
use crate::protocol::{Log, Read, TaskCall};
use crate::wire::http::Response;
use std::cell::RefCell;
use std::rc::Rc;

/// On a Cache API entry: the time from which it must not be used. Its lifetime is in whole seconds.
const UNTIL_HEADER: &str = "x-good-until";
/// Between two looks for the lease that another request is fetching.
const GLANCE: Span = Span::millis(4);

thread_local!(static COPIES: RefCell<Copies> = RefCell::default());

#[derive(Clone, Copy)]
pub enum Source {
    Memory,
    Cache,
    Object,
}

impl Service<'_> {
    fn key(&self, id: TaskId) -> Key {
        (self.principal.caller.owner, id)
    }

    /// The owner is in both keys, and both are looked up only after the token has been checked.
    /// The base URL keeps two deployments in one zone apart.
    fn cache_key(&self, id: TaskId) -> String {
        format!(
            "{}/.copies/1/{}/{id}",
            cards::base_url(self.exchange, self.settings),
            self.principal.caller.owner
        )
    }

    pub(super) fn copy_in_memory(&self, id: TaskId) -> Option<Rc<TaskCopy>> {
        COPIES.with_borrow(|copies| copies.peek(&self.key(id), platform::now()))
    }

    /// For a copy that came with no lease. `sent` is when it was asked for.
    pub(super) fn remember(&self, copy: &Rc<TaskCopy>, sent: Instant) {
        let (key, good_until) = (self.key(copy.summary.id), sent + copy.summary.good_for);
        COPIES.with_borrow_mut(|copies| {
            copies.keep(key, copy.clone(), good_until, None, platform::now())
        });
    }

    pub(super) async fn forget(&self, id: TaskId) {
        cache::delete(&self.cache_key(id)).await;
        COPIES.with_borrow_mut(|copies| copies.forget(&self.key(id)));
    }

    /// The task as it is now.
    pub(super) async fn current(&self, id: TaskId) -> Result<(Rc<TaskCopy>, Source)> {
        let (mut now, mut again) = (self.now, false);
        loop {
            match COPIES.with_borrow_mut(|copies| copies.advise(&self.key(id), again, now)) {
                Advice::Answer(copy) => return Ok((copy, Source::Memory)),
                Advice::Ask { known, lease } => {
                    return Box::pin(self.fetch(id, known, lease)).await;
                }
                Advice::Wait => Box::pin(platform::sleep(GLANCE)).await,
            }
            (now, again) = (platform::now(), true);
        }
    }

    async fn fetch(
        &self,
        id: TaskId,
        known: Option<Rc<TaskCopy>>,
        lease: Span,
    ) -> Result<(Rc<TaskCopy>, Source)> {
        if known.is_none()
            && let Some(copy) = self.ask_cache(id).await
        {
            return Ok((copy, Source::Cache));
        }
        let asked =
            objects::retrying(async || self.ask_object(id, known.as_ref(), lease).await).await;
        if asked.is_err() {
            COPIES.with_borrow_mut(|copies| copies.forget(&self.key(id)));
        }
        asked.map(|copy| (copy, Source::Object))
    }

    async fn ask_cache(&self, id: TaskId) -> Option<Rc<TaskCopy>> {
        let found = cache::find(&self.cache_key(id)).await?;
        let good_until = found
            .header(UNTIL_HEADER)?
            .parse()
            .map(Instant::from_millis)
            .ok()
            .filter(|until| platform::now() < *until)?;
        let Snapshot { summary, document } =
            objects::ReplyReader::new(found).snapshot().await.ok()?;
        let copy = Rc::new(TaskCopy::new(summary, document?));
        COPIES.with_borrow_mut(|copies| {
            copies.keep(
                self.key(id),
                copy.clone(),
                good_until,
                None,
                platform::now(),
            )
        });
        Some(copy)
    }

    async fn ask_object(
        &self,
        id: TaskId,
        known: Option<&Rc<TaskCopy>>,
        lease: Span,
    ) -> Result<Rc<TaskCopy>, Failure> {
        let log = known.map_or(Log::Always, |known| Log::Unless(known.summary.revision));
        // A promise is counted from here, before the object can have made it, so clocks need not agree.
        let sent = platform::now();
        let response = self
            .object(id)
            .request(&TaskCall::Read(Read::leasing(lease, sent, log)))
            .await?;
        if let Some(good_for) = response
            .header(objects::FINAL_HEADER)
            .and_then(|span| span.parse().map(Span::millis).ok())
        {
            let mut headers = Response::empty(200)
                .header(
                    "cache-control",
                    format!("max-age={}", good_for.as_seconds()),
                )
                .header(UNTIL_HEADER, (sent + good_for).as_millis().to_string());
            headers.headers.extend(
                response
                    .header(LENGTH_HEADER)
                    .map(|length| (LENGTH_HEADER, length.into())),
            );
            cache::put(
                self.cache_key(id),
                &response,
                &headers,
                &self.exchange.context,
            );
        }
        let snapshot = objects::ReplyReader::new(response).snapshot().await?;
        let (now, good_until) = (platform::now(), sent + snapshot.summary.good_for);
        let round_trip = (!lease.is_zero()).then(|| now - (sent + snapshot.summary.waited));
        let copy = match known.filter(|_| snapshot.document.is_none()) {
            Some(unchanged) => unchanged.clone(),
            None => Rc::new(TaskCopy::new(
                snapshot.summary.clone(),
                snapshot.into_document()?,
            )),
        };
        COPIES.with_borrow_mut(|copies| {
            copies.keep(self.key(id), copy.clone(), good_until, round_trip, now)
        });
        Ok(copy)
    }
}
