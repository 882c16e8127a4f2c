//! Keeps work running after its response has gone.

use futures_util::future::LocalBoxFuture;

pub enum Context {
    Worker(worker::Context),
    Object(worker::State),
}

impl Context {
    pub fn spawn(&self, work: impl Future<Output = ()> + 'static) {
        let work: LocalBoxFuture<'static, ()> = Box::pin(work);
        match self {
            Self::Worker(context) => context.wait_until(work),
            Self::Object(state) => state.wait_until(work),
        }
    }
}
