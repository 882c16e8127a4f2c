//! A time limit on each of many waits in a row, such as for the pieces of a stream.

use super::{Clock, Span};
use futures_util::future::{Either, LocalBoxFuture, select};
use std::pin::pin;

/// Setting and clearing the runtime's timer costs as much as passing a piece on. So one is left
/// running from wait to wait, and is set again only when it has rung.
#[derive(Default)]
pub struct Timer(Option<LocalBoxFuture<'static, ()>>);

impl Timer {
    /// `None` if `work` takes longer than `span`, which must end no sooner than the last one did.
    pub async fn within<T>(
        &mut self,
        clock: &(impl Clock + Clone + 'static),
        span: Span,
        work: impl Future<Output = T>,
    ) -> Option<T> {
        let deadline = clock.now() + span;
        let mut work = pin!(work);
        let mut left = span;
        loop {
            let ringing = self.0.get_or_insert_with(|| {
                let clock = clock.clone();
                Box::pin(async move { clock.sleep(left).await })
            });
            if let Either::Left((result, _)) = select(&mut work, ringing).await {
                return Some(result);
            }
            self.0 = None;
            left = deadline - clock.now();
            if left.is_zero() {
                return None;
            }
        }
    }
}
