//! Polls: conditions, waits and the reply.

use super::Service;
use super::sources::Source;
use crate::edge::copies::TaskCopy;
use crate::edge::exchange::Outgoing;
use crate::error::{Error, Result};
use crate::model::{Instant, Span, TaskId, TaskRef};
use crate::objects::{self, Snapshot};
use crate::platform;
use crate::protocol::{Hold, Log, Read, TaskCall, Until};
use crate::wire::Dialect;
use crate::wire::http::{self, Response};
use futures_util::future::{Either, select};
use std::pin::pin;
use std::rc::Rc;

impl Service<'_> {
    pub(super) async fn get(&self, task: &TaskRef) -> Result<Outgoing> {
        self.principal.scopes.require_read(self.agent)?;
        let (mut copy, mut source) = self.current(task.id).await?;
        self.check_readable(task, &copy.summary)?;
        let tags = self.exchange.request.header("if-none-match");
        let is_known = |copy: &TaskCopy| {
            tags.as_ref()
                .is_some_and(|tags| http::etag_matches(tags, &http::etag(copy.summary.revision)))
        };
        let state = copy.summary.state;
        let until = match tags {
            Some(_) => (is_known(&copy) && !state.has_ended())
                .then_some(Until::Leaves(copy.summary.revision)),
            None => (!state.is_at_rest()).then_some(Until::Rest),
        };
        if let Some(until) = until
            && let Some(span) = self.preferred_wait()
        {
            drop(copy);
            let held = Box::pin(self.hold(task.id, until, Log::Always, self.now + span)).await?;
            self.check_readable(task, &held.summary)?;
            (copy, source) = (
                Rc::new(TaskCopy::new(held.summary.clone(), held.into_document()?)),
                Source::Object,
            );
            self.remember(&copy, self.now);
        }
        let is_get = matches!(self.dialect, Dialect::Rest | Dialect::HttpJson);
        let response = if is_get && is_known(&copy) {
            Response::empty(304)
        } else {
            self.dialect
                .reply(copy.show(self.dialect.shape(), self.view))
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
        Ok(Outgoing {
            recurs: true,
            ..response.into()
        })
    }

    pub(super) fn preferred_wait(&self) -> Option<Span> {
        http::preferred_wait(&self.exchange.request.header("prefer")?)
    }

    /// Waits at the object until something happens, or until `deadline`.
    pub(super) async fn hold(
        &self,
        id: TaskId,
        until: Until,
        log: Log,
        deadline: Instant,
    ) -> Result<Snapshot> {
        let held = objects::retrying(async || {
            let hold = Some(Hold {
                until,
                span: deadline - platform::now(),
            });
            objects::ReplyReader::new(
                self.object(id)
                    .request(&TaskCall::Read(Read {
                        hold,
                        ..Read::with(log)
                    }))
                    .await?,
            )
            .snapshot()
            .await
        });
        match select(pin!(held), pin!(self.exchange.request.hung_up())).await {
            Either::Left((snapshot, _)) => snapshot,
            Either::Right(_) => Err(Error::invalid("The caller hung up.")),
        }
    }
}
