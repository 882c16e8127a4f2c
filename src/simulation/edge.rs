//! An edge location: the real service, over a clock that may disagree with the objects'.

use super::network::{self, Body, Reply};
use super::queue;
use super::world::World;
use crate::a2a::card::Profile;
use crate::agent::{Agent, Agents, Attempt, Kind, Run};
use crate::auth::{Principal, Scopes};
use crate::budget::{Budget, Holder, Permit};
use crate::error::Result;
use crate::http::Headers;
use crate::model::{Caller, Clock, Digest, Instant, Owner, Span, TaskAddress};
use crate::protocol::{
    Failure, IndexCall, IndexReply, Objects, QueueCall, QueueReply, TaskCall, framing,
};
use crate::service::{Copies, Port, Tasks};
use std::cell::RefCell;
use std::collections::HashMap;
use std::rc::Rc;

#[derive(Clone)]
pub struct Edge {
    pub world: Rc<World>,
    /// How many milliseconds its clock is ahead.
    skew: i64,
    copies: Rc<RefCell<Copies>>,
    budget: Rc<Budget>,
    cache: Rc<RefCell<HashMap<TaskAddress, Cached>>>,
}

type Cached = (Headers, Vec<u8>);

/// The edge only asks whether the agent takes a message. The host plays the agent itself.
struct Unreached;

impl Kind for Unreached {
    fn run<'a>(&'a self, _run: Run<'a>) -> Attempt<'a> {
        panic!("the edge ran an agent")
    }
}

impl Edge {
    /// `spread` is the most by which its clock is off, in milliseconds.
    pub fn new(world: &Rc<World>, spread: u64) -> Self {
        let skew = world.pick(0..2 * spread + 1).cast_signed() - spread.cast_signed();
        Self {
            world: world.clone(),
            skew,
            copies: Rc::default(),
            budget: world.new_budget(),
            cache: Rc::default(),
        }
    }

    /// Another isolate in the same location.
    pub fn neighbour(&self) -> Self {
        Self {
            copies: Rc::default(),
            budget: self.world.new_budget(),
            ..self.clone()
        }
    }

    /// As one request of this caller finds them.
    pub fn tasks(&self, caller: &Caller) -> Tasks<'static, Self> {
        let agent = Agent {
            declared: Profile {
                id: "agent".into(),
                ..Profile::default()
            },
            scope: None,
            dedupe: true,
            location_hint: None,
            policy: self.world.policy.get(),
            kind: Box::new(Unreached),
        };
        let scopes = Scopes::new(
            ["agents:read", "agents:run", "agents:agent:serve"]
                .map(String::from)
                .into(),
            &[],
        );
        Tasks {
            port: self.clone(),
            agents: Rc::new(Agents::new(vec![agent])),
            principal: Rc::new(Principal {
                key: caller.key(),
                caller: caller.clone(),
                scopes,
                key_text: None,
            }),
            agent: None,
            arrived: self.now(),
        }
    }

    /// Repeats a request until the server has given its word, as a careful caller does. `None` if the
    /// story is over first.
    pub async fn insist<T>(
        &self,
        caller: &Caller,
        request: impl AsyncFn(&Tasks<'static, Self>) -> Result<T>,
    ) -> Option<Result<T>> {
        while !self.world.is_calm.get() {
            match request(&self.tasks(caller)).await {
                Err(error) if error.kind.status() >= 500 => self.world.pause(10..500).await,
                answered => return Some(answered),
            }
        }
        None
    }
}

impl Clock for Edge {
    fn now(&self) -> Instant {
        Instant::from_millis(
            self.world
                .now()
                .as_millis()
                .saturating_add_signed(self.skew),
        )
    }

    async fn sleep(&self, span: Span) {
        self.world.executor.sleep(span).await;
    }
}

impl Objects for Edge {
    type Reply = Reply;

    async fn try_queue(&self, _agent: &str, call: &QueueCall) -> Result<QueueReply, Failure> {
        queue::call_queue(&self.world, call).await
    }

    async fn try_task(&self, task: TaskAddress, call: &TaskCall) -> Result<Reply, Failure> {
        network::call_task(&self.world, task, call).await
    }

    async fn try_index(&self, _owner: Owner, call: &IndexCall) -> Result<IndexReply, Failure> {
        network::carry(&self.world, async {
            Some(IndexReply::Found(self.world.index.answer(call)))
        })
        .await
    }
}

impl Port for Edge {
    fn random(&self) -> Result<Digest> {
        Ok(self.world.digest())
    }

    fn with_copies<T>(&self, work: impl FnOnce(&mut Copies) -> T) -> T {
        work(&mut self.copies.borrow_mut())
    }

    fn budget(&self) -> Rc<Budget> {
        self.budget.clone()
    }

    fn permit(&self) -> Rc<Permit> {
        Rc::new(self.budget.permit(Holder::Request(Owner::default())))
    }

    async fn cache_find(&self, task: TaskAddress) -> Option<Reply> {
        self.world.pause(0..3).await;
        let (headers, bytes) = self.cache.borrow().get(&task)?.clone();
        Some(Reply {
            status: 200,
            headers,
            body: Body::whole(bytes),
        })
    }

    fn cache_put(&self, task: TaskAddress, reply: &Reply, sent: Instant) {
        if let Some(headers) = framing::cache_headers(reply, sent)
            && let Some(bytes) = reply.body.bytes()
        {
            self.cache
                .borrow_mut()
                .insert(task, (headers.headers, bytes));
        }
    }

    async fn cache_delete(&self, task: TaskAddress) {
        self.cache.borrow_mut().remove(&task);
    }

    async fn may_have_allowance(&self, _owner: Owner) -> bool {
        false
    }

    fn spawn(&self, work: impl Future<Output = ()> + 'static) {
        self.world.spawn(async |_| work.await);
    }
}
