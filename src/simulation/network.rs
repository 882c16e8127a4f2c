//! Calls between the edge and the objects: slow, lost on the way there or back, and cut off.

use super::world::World;
use crate::driver::{Driver, Served};
use crate::http::Headers;
use crate::model::TaskAddress;
use crate::protocol::framing::{Incoming, Pieces};
use crate::protocol::{Failure, TaskCall, Unreachable};
use event_listener::Event;
use std::cell::{Cell, RefCell};
use std::collections::VecDeque;
use std::rc::Rc;

pub struct Reply {
    pub status: u16,
    pub headers: Headers,
    pub body: Body,
}

impl Incoming for Reply {
    type Body = Body;

    fn status(&self) -> u16 {
        self.status
    }

    fn header(&self, wanted: &'static str) -> Option<String> {
        self.headers
            .iter()
            .find(|(name, _)| *name == wanted)
            .map(|(_, value)| value.to_string())
    }

    fn into_body(self, _length: Option<u64>) -> Body {
        self.body
    }
}

#[derive(Default)]
struct Channel {
    pieces: RefCell<VecDeque<Vec<u8>>>,
    is_open: Cell<bool>,
    moved: Event,
}

pub struct Body(Rc<Channel>);

impl Body {
    pub fn whole(bytes: Vec<u8>) -> Self {
        let channel = Channel::default();
        channel.pieces.borrow_mut().push_back(bytes);
        Self(Rc::new(channel))
    }

    /// `None` while more is to come.
    pub fn bytes(&self) -> Option<Vec<u8>> {
        if self.0.is_open.get() {
            return None;
        }
        Some(self.0.pieces.borrow().iter().flatten().copied().collect())
    }
}

impl Pieces for Body {
    async fn next(&mut self) -> Result<Option<Vec<u8>>, Unreachable> {
        while self.0.pieces.borrow().is_empty() && self.0.is_open.get() {
            self.0.moved.listen().await;
        }
        Ok(self.0.pieces.borrow_mut().pop_front())
    }
}

/// The other side may act on a request and still fail to say so. `work` gives `None` if it crashed.
pub async fn carry<T>(world: &World, work: impl Future<Output = Option<T>>) -> Result<T, Failure> {
    world.pause(0..40).await;
    if world.fails() {
        return Err(Unreachable::broken_off().into());
    }
    let reply = work.await;
    world.pause(0..40).await;
    match reply {
        Some(reply) if !world.fails() => Ok(reply),
        _ => Err(Unreachable::broken_off().into()),
    }
}

pub async fn call_task(
    world: &Rc<World>,
    address: TaskAddress,
    call: &TaskCall,
) -> Result<Reply, Failure> {
    carry(world, async {
        let task = world.task(address);
        let driver = task.driver(world);
        let call = call.clone();
        let served = task
            .node
            .run(world, async move { Driver::serve(&driver, call).await })
            .await?;
        let Served { response, rest } = served.ok()?;
        let body = Body::whole(response.body.into_vec());
        let Some(mut rest) = rest else {
            return Some(Reply {
                status: response.status,
                headers: response.headers,
                body,
            });
        };
        body.0.is_open.set(true);
        let writer = scopeguard::guard(body.0.clone(), |channel| {
            channel.is_open.set(false);
            channel.moved.notify(usize::MAX);
        });
        task.node.spawn(world, async move {
            // A reader that has gone is noticed at the next write.
            while let Ok(Some(piece)) = rest.next(|| 1000).await
                && Rc::strong_count(&writer) > 1
            {
                writer.pieces.borrow_mut().push_back(piece);
                writer.moved.notify(usize::MAX);
            }
        });
        Some(Reply {
            status: response.status,
            headers: response.headers,
            body,
        })
    })
    .await
}
