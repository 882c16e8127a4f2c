//! The headers that replies have in every dialect.

use super::{Exchange, Subject};
use crate::error::{Error, Kind, Step};
use crate::http::{self, Response};
use crate::json::object;
use crate::model::{Digest, Instant, Span};
use crate::platform::{self, Outgoing};
use crate::service::{Polled, Source, TaskCopy};
use std::cell::Cell;

impl Exchange {
    /// The reply to a poll: a 304, or what `show` makes of the task.
    pub fn polled(&self, polled: &Polled, show: impl FnOnce(&TaskCopy) -> Response) -> Outgoing {
        let response = match &polled.copy {
            Some(copy) => show(copy),
            None => Response::empty(304),
        };
        let source = match polled.source {
            Source::Memory => "memory",
            Source::Cache => "cache",
            Source::Object => "object",
        };
        let etag = http::etag(polled.revision);
        Outgoing::recurring(
            response
                .header("etag", etag)
                .private()
                .header("x-task-source", source),
        )
    }

    /// Gives a response an ETag of its content, and makes it a 304 if the caller has that.
    pub fn revalidated(&self, mut response: Response) -> Response {
        let content = response.body.clone().into_vec();
        let etag = format!("\"{}\"", Digest::of("etag", &[&content]));
        if let Some(tags) = self.header("if-none-match")
            && http::etag_matches(&tags, &etag)
        {
            response = Response {
                headers: response.headers,
                ..Response::empty(304)
            };
        }
        response.header("etag", etag)
    }

    /// The reply to an error, which `encode` writes in the dialect.
    pub fn refuse(&self, error: Error, encode: impl FnOnce(&Error) -> Response) -> Outgoing {
        let error = self.disclose(error);
        let response = encode(&error)
            .explaining(&error)
            .header("x-request-id", self.request_id().to_owned())
            .header("cache-control", "no-store");
        response.into()
    }

    /// A fault of the server's own is told in full to the log, and only in outline to the caller.
    pub(super) fn disclose(&self, error: Error) -> Error {
        let outline = match (error.kind, error.path.as_slice()) {
            (Kind::BadSetting, [Step::Key(name), Step::Key(agent), ..]) if name == "AGENTS" => {
                format!(
                    "The server's AGENTS setting is not valid for the agent \"{agent}\". Its log says why."
                )
            }
            (Kind::BadSetting, [Step::Key(name), ..]) => {
                format!("The server's {name} setting is not valid. Its log says why.")
            }
            (Kind::BadSetting | Kind::Internal, _) => {
                "The server had an internal error. Its log says why.".into()
            }
            (Kind::Unavailable | Kind::Storage, _) => {
                "The server cannot do this just now. Try again shortly.".into()
            }
            (Kind::NoRoom, _) if is_time_to_log_refusal() => error.message.clone(),
            _ => return error,
        };
        let task = match self.subject.get() {
            Subject::Task(id) => Some(id),
            Subject::Unknown | Subject::List => None,
        };
        let caller = self.principal.get().map(|principal| &principal.caller);
        platform::log(object! {
            "event": error.log_event(),
            "task_id": task,
            "owner": caller.map(|caller| caller.owner),
            "org": caller.and_then(|caller| caller.org.as_ref()),
            "request_id": self.request_id(),
            "cause": error.to_string(),
        });
        error.kind.because(outline)
    }
}

/// A full isolate refuses thousands of requests at once, so it logs only one now and then.
fn is_time_to_log_refusal() -> bool {
    thread_local!(static NEXT: Cell<Instant> = const { Cell::new(Instant::EPOCH) });
    let now = platform::now();
    if now < NEXT.get() {
        return false;
    }
    NEXT.set(now + Span::seconds(10));
    true
}
