//! The service's port for what the directory does on an operator's behalf. It has no caller, and keeps no copies.

use super::Directory;
use crate::budget::{Budget, Holder, Permit};
use crate::error::Result;
use crate::model::{Clock, Digest, Instant, Owner, Span, TaskAddress};
use crate::platform::{self, allowances};
use crate::protocol::{Failure, IndexCall, IndexReply, Objects, QueueCall, QueueReply, TaskCall};
use crate::service::{Copies, Port};
use std::rc::Rc;

#[derive(Clone)]
pub struct Errand {
    directory: Rc<Directory>,
    permit: Rc<Permit>,
}

impl Errand {
    pub(super) fn new(directory: Rc<Directory>, owner: Owner) -> Self {
        Self {
            directory,
            permit: Rc::new(platform::budget().permit(Holder::Request(owner))),
        }
    }
}

impl Clock for Errand {
    fn now(&self) -> Instant {
        platform::now()
    }

    async fn sleep(&self, span: Span) {
        platform::sleep(span).await;
    }
}

impl Objects for Errand {
    type Reply = platform::Response;

    async fn try_task(&self, task: TaskAddress, call: &TaskCall) -> Result<Self::Reply, Failure> {
        self.directory.env.try_task(task, call).await
    }

    async fn try_index(&self, owner: Owner, call: &IndexCall) -> Result<IndexReply, Failure> {
        self.directory.env.try_index(owner, call).await
    }

    async fn try_queue(&self, agent: &str, call: &QueueCall) -> Result<QueueReply, Failure> {
        self.directory.env.try_queue(agent, call).await
    }
}

impl Port for Errand {
    fn random(&self) -> Result<Digest> {
        platform::random()
    }

    fn with_copies<T>(&self, work: impl FnOnce(&mut Copies) -> T) -> T {
        work(&mut Copies::default())
    }

    fn budget(&self) -> Rc<Budget> {
        platform::budget()
    }

    fn permit(&self) -> Rc<Permit> {
        self.permit.clone()
    }

    async fn may_have_allowance(&self, owner: Owner) -> bool {
        allowances::may_have(&self.directory.env, &self.directory.context, owner).await
    }

    fn spawn(&self, work: impl Future<Output = ()> + 'static) {
        self.directory.context.spawn(work);
    }
}
