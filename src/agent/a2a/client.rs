//! Calls an upstream agent on the binding that its card offers.

use crate::json::{Out, read};
use crate::model::time::{MINUTE, SECOND};
use crate::model::{FailureCode, Fault, Millis, Protocol};
use crate::outbound::{Endpoint, Events};
use crate::platform;
use crate::task::Task;
use crate::wire::a2a::params::Method;
use crate::wire::a2a::upstream::{self, Card, Event, MAX_DEPTH};
use std::cell::{Cell, RefCell};
use std::rc::Rc;

const CARD_LIFETIME: Millis = 5 * MINUTE;
/// Our own card needs no token, so it must neither wait long on the upstream nor hammer it.
const DISPLAY_TIMEOUT: Millis = 3 * SECOND;

pub struct Client {
    pub endpoint: Endpoint,
    card: RefCell<Option<Rc<Card>>>,
    fresh_until: Cell<Millis>,
    quiet_until: Cell<Millis>,
}

impl Client {
    pub fn new(endpoint: Endpoint) -> Self {
        Self { endpoint, card: RefCell::default(), fresh_until: Cell::new(0), quiet_until: Cell::new(0) }
    }

    pub async fn card(&self) -> Result<Rc<Card>, Fault> {
        if let Some(card) = self.card.borrow().clone().filter(|_| platform::now() < self.fresh_until.get()) {
            return Ok(card);
        }
        let mut reply =
            self.endpoint.send(&self.endpoint.below("/.well-known/agent-card.json"), &[], None, None).await?;
        if !reply.is_success() {
            let fault = reply.fault();
            return Err(Fault { message: format!("The agent's card could not be read. {}", fault.message), ..fault });
        }
        let card = Rc::new(upstream::card(read::document(&reply.bytes().await?, MAX_DEPTH)?)?);
        if !self.endpoint.may_send_to(&card.url) {
            let message = "The agent's card gives a URL that is not valid, or is http where the card itself is https.";
            return Err(Fault::lasting(FailureCode::InvalidAgentResponse, message));
        }
        self.endpoint.secrets.add_url(&card.url);
        self.fresh_until.set(platform::now() + CARD_LIFETIME);
        Ok(self.card.borrow_mut().insert(card).clone())
    }

    /// The newest card that can be had quickly, however old.
    pub async fn card_for_display(&self) -> Option<Rc<Card>> {
        if platform::now() >= self.quiet_until.get()
            && !matches!(platform::within(DISPLAY_TIMEOUT, self.card()).await, Some(Ok(_)))
        {
            self.quiet_until.set(platform::now() + DISPLAY_TIMEOUT);
        }
        self.card.borrow().clone()
    }

    pub async fn call(
        &self,
        method: Method,
        upstream_id: Option<&str>,
        params: Out<'_>,
        task: &Task,
    ) -> Result<Replies<'_>, Fault> {
        let card = self.card().await?;
        let request = card.request(method, upstream_id, params);
        let version = if card.binding.protocol() == Protocol::V1 { "1.0" } else { "0.3" };
        let accept = if method == Method::Stream { "text/event-stream" } else { "application/json" };
        let headers = [("a2a-version", version), ("accept", accept)];
        // After a fault the agent may be back at another address, or in another version.
        let forget_card = |_: &Fault| self.fresh_until.set(0);
        let mut reply = self
            .endpoint
            .send(&request.url, &headers, request.body, Some(&task.turn.trace))
            .await
            .inspect_err(forget_card)?;
        if reply.is_success() && reply.media_type() == "text/event-stream" {
            return Ok(Replies::Stream(Box::new(reply.events())));
        }
        if reply.is_success() {
            return Ok(Replies::One(Some(Box::new(event(&reply.bytes().await?)?))));
        }
        match event(&reply.error_body().await) {
            Ok(error @ Event::Error { .. }) if matches!(reply.status, 400 | 404 | 409) => {
                Ok(Replies::One(Some(Box::new(error))))
            }
            // An agent that has taken the task is worth another poll, whatever a gateway said this once.
            _ if method == Method::Get => Err(reply.fault().retried()).inspect_err(forget_card),
            _ => Err(reply.fault()).inspect_err(forget_card),
        }
    }
}

pub enum Replies<'a> {
    One(Option<Box<Event>>),
    Stream(Box<Events<'a>>),
}

impl Replies<'_> {
    pub async fn next(&mut self) -> Result<Option<Event>, Fault> {
        match self {
            Self::One(only) => Ok(only.take().map(|event| *event)),
            Self::Stream(events) => events.next().await?.map(|sent| event(sent.data.as_bytes())).transpose(),
        }
    }

    pub async fn only(mut self) -> Result<Event, Fault> {
        self.next().await?.ok_or_else(|| Fault::passing("The agent's reply was empty."))
    }
}

fn event(json: &[u8]) -> Result<Event, Fault> {
    Ok(upstream::event(read::document(json, MAX_DEPTH)?)?)
}
