//! Polls: from this isolate's memory, from the Cache API, or from the object, and never stale.

use super::Service;
use crate::edge::cards;
use crate::edge::copies::{Advice, Copies, Copy, Key};
use crate::edge::exchange::Reply;
use crate::error::{Error, Result};
use crate::model::time::SECOND;
use crate::model::{Millis, TaskId, TaskRef};
use crate::objects::{self, Failure, LENGTH_HEADER, Snapshot};
use crate::platform::{self, cache};
use crate::protocol::{Hold, Log, Read, TaskCall, Until};
use crate::wire::Dialect;
use crate::wire::http::{self, Response};
use futures_util::future::{Either, select};
use std::cell::RefCell;
use std::pin::pin;
use std::rc::Rc;

/// On a Cache API entry: the time from which it must not be used. Its lifetime is in whole seconds.
const UNTIL_HEADER: &str = "x-good-until";
/// Between two looks for the lease that another request is fetching.
const GLANCE: Millis = 4;

thread_local!(static COPIES: RefCell<Copies> = RefCell::default());

#[derive(Clone, Copy)]
enum Source {
    Memory,
    Cache,
    Object,
}

impl Service<'_> {
    pub(super) async fn get(&self, task: &TaskRef) -> Result<Reply> {
        self.principal.scopes.to_read(self.agent)?;
        let (mut copy, mut source) = self.current(task.id).await?;
        self.check_readable(task, &copy.summary)?;
        let tags = self.exchange.request.header("if-none-match");
        let is_known = |copy: &Copy| {
            tags.as_ref().is_some_and(|tags| http::etag_matches(tags, &http::etag(copy.summary.revision)))
        };
        let state = copy.summary.state;
        let until = match tags {
            Some(_) => (is_known(&copy) && !state.has_ended()).then_some(Until::Leaves(copy.summary.revision)),
            None => (!state.is_at_rest()).then_some(Until::Rest),
        };
        if let Some(until) = until
            && let Some(span) = self.preferred_wait()
        {
            drop(copy);
            let Snapshot { summary, document } =
                Box::pin(self.hold(task.id, until, Log::Always, self.now + span)).await?;
            self.check_readable(task, &summary)?;
            (copy, source) = (Rc::new(Copy::new(summary, document.unwrap_or_default())), Source::Object);
        }
        let is_get = matches!(self.dialect, Dialect::Rest | Dialect::HttpJson);
        let response = if is_get && is_known(&copy) {
            Response::empty(304)
        } else {
            self.dialect.reply(copy.show(self.dialect.shape(), self.view))
        };
        let source = match source {
            Source::Memory => "memory",
            Source::Cache => "cache",
            Source::Object => "object",
        };
        let response = response
            .header("etag", http::etag(copy.summary.revision))
            .header("cache-control", "private, no-cache")
            .header("x-task-source", source);
        Ok(Reply { recurs: true, ..response.into() })
    }

    pub(super) fn preferred_wait(&self) -> Option<Millis> {
        http::preferred_wait(&self.exchange.request.header("prefer")?)
    }

    /// Waits at the object until something happens, or until `deadline`.
    pub(super) async fn hold(&self, id: TaskId, until: Until, log: Log, deadline: Millis) -> Result<Snapshot> {
        let held = objects::retrying(async || {
            let hold = Some(Hold { until, span: deadline.saturating_sub(platform::now()) });
            objects::Reply::new(self.object(id).request(&TaskCall::Read(Read { hold, ..Read::with(log) })).await?)
                .snapshot()
                .await
        });
        match select(pin!(held), pin!(self.exchange.request.hung_up())).await {
            Either::Left((snapshot, _)) => snapshot,
            Either::Right(_) => Err(Error::invalid("The caller hung up.")),
        }
    }

    fn key(&self, id: TaskId) -> Key {
        (self.principal.caller.owner, id)
    }

    /// The owner is in both keys, and both are looked up only after the token has been checked.
    /// The base URL keeps two deployments in one zone apart.
    fn cache_key(&self, id: TaskId) -> String {
        format!("{}/.copies/1/{}/{id}", cards::base_url(self.exchange, self.settings), self.principal.caller.owner)
    }

    pub(super) fn copy_in_memory(&self, id: TaskId) -> Option<Rc<Copy>> {
        COPIES.with_borrow(|copies| copies.peek(&self.key(id), platform::now()))
    }

    pub(super) async fn forget(&self, id: TaskId) {
        cache::delete(&self.cache_key(id)).await;
        COPIES.with_borrow_mut(|copies| copies.forget(&self.key(id)));
    }

    async fn current(&self, id: TaskId) -> Result<(Rc<Copy>, Source)> {
        let (mut now, mut again) = (self.now, false);
        loop {
            match COPIES.with_borrow_mut(|copies| copies.advise(&self.key(id), again, now)) {
                Advice::Answer(copy) => return Ok((copy, Source::Memory)),
                Advice::Ask { known, lease } => return Box::pin(self.fetch(id, known, lease)).await,
                Advice::Wait => Box::pin(platform::sleep(GLANCE)).await,
            }
            (now, again) = (platform::now(), true);
        }
    }

    async fn fetch(&self, id: TaskId, known: Option<Rc<Copy>>, lease: Millis) -> Result<(Rc<Copy>, Source)> {
        if known.is_none()
            && let Some(copy) = self.ask_cache(id).await
        {
            return Ok((copy, Source::Cache));
        }
        let asked = objects::retrying(async || self.ask_object(id, known.as_ref(), lease).await).await;
        if asked.is_err() {
            COPIES.with_borrow_mut(|copies| copies.forget(&self.key(id)));
        }
        asked.map(|copy| (copy, Source::Object))
    }

    async fn ask_cache(&self, id: TaskId) -> Option<Rc<Copy>> {
        let found = cache::find(&self.cache_key(id)).await?;
        let good_until = found.header(UNTIL_HEADER)?.parse().ok().filter(|until| platform::now() < *until)?;
        let Snapshot { summary, document } = objects::Reply::new(found).snapshot().await.ok()?;
        let copy = Rc::new(Copy::new(summary, document?));
        COPIES.with_borrow_mut(|copies| copies.keep(self.key(id), copy.clone(), good_until, None, platform::now()));
        Some(copy)
    }

    async fn ask_object(&self, id: TaskId, known: Option<&Rc<Copy>>, lease: Millis) -> Result<Rc<Copy>, Failure> {
        let log = known.map_or(Log::Always, |known| Log::Unless(known.summary.revision));
        // A promise is counted from here, before the object can have made it, so clocks need not agree.
        let sent = platform::now();
        let response = self.object(id).request(&TaskCall::Read(Read { lease, ..Read::with(log) })).await?;
        if let Some(good_for) = response.header(objects::FINAL_HEADER).and_then(|span| span.parse::<Millis>().ok()) {
            let mut headers = Response::empty(200)
                .header("cache-control", format!("max-age={}", good_for.div_ceil(SECOND)))
                .header(UNTIL_HEADER, (sent + good_for).to_string());
            headers.headers.extend(response.header(LENGTH_HEADER).map(|length| (LENGTH_HEADER, length.into())));
            cache::put(self.cache_key(id), &response, &headers, &self.exchange.context);
        }
        let Snapshot { summary, document } = objects::Reply::new(response).snapshot().await?;
        let (now, good_until) = (platform::now(), sent + summary.good_for);
        let round_trip = (lease > 0).then(|| now.saturating_sub(sent + summary.waited));
        let copy = document.map(|document| Rc::new(Copy::new(summary, document))).or(known.cloned());
        let copy = copy.ok_or_else(|| Error::internal("the object sent no log"))?;
        COPIES.with_borrow_mut(|copies| copies.keep(self.key(id), copy.clone(), good_until, round_trip, now));
        Ok(copy)
    }
}
