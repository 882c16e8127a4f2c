//! Takes the updates of an `http` agent or a runner. The task itself checks the token, which is its own.

mod gate;

use super::jobs;
use crate::agent::format::update;
use crate::auth;
use crate::error::{Error, Kind, Result};
use crate::exchange::Exchange;
use crate::http::Response;
use crate::json::object;
use crate::model::{
    CallbackToken, Digest, Fault, MAX_TASK_BYTES, Outcome, Owner, Report, RetryKey, TaskAddress,
    TaskId, Update,
};
use crate::platform::{self, Outgoing};
use crate::protocol::{Objects, Summary, TaskCall};
use gate::Visitor;

pub async fn serve(exchange: &Exchange, owner: &str, task: &str) -> Result<Response> {
    let callback = Callback::new(exchange, address(owner, task)?)?;
    if !callback.may_read_first() {
        callback.check_token().await?;
        callback.admit(0)?;
    }
    exchange.charge_update_to(callback.address.owner);
    let Some(body) = exchange.body_up_to(MAX_TASK_BYTES as usize).await? else {
        // The agent cannot deliver its answer, so the task must not be left to wait for it.
        callback
            .deliver(Report::ending_in(Outcome::Fault(Fault::too_large())))
            .await?;
        return Err(Error::update_too_large());
    };
    let mut decoded = update::of_job(&body);
    if let Some(more) = callback.uncovered(&decoded, body.len())? {
        drop(decoded);
        exchange.cover_more(more).await?;
        decoded = update::of_job(&body);
    }
    drop(body);
    match decoded {
        Ok(report) => {
            let stored = callback.deliver(report).await?;
            jobs::note_contact(exchange, &stored);
            Ok(Response::json(
                200,
                object! { "id": stored.id, "state": stored.state.name() },
            )
            .replayed(stored.replayed))
        }
        Err(refusal) => {
            // A wrong token or an ended task is told first.
            callback.deliver(Report::default()).await?;
            Err(refusal)
        }
    }
}

pub async fn conversation(exchange: &Exchange, owner: &str, task: &str) -> Result<Outgoing> {
    let Callback {
        address,
        token,
        visitor,
        ..
    } = Callback::new(exchange, address(owner, task)?)?;
    let call = TaskCall::Conversation { token };
    let fetched = gate::pass(&visitor, exchange.env.fetch_document(address, &call));
    Ok(jobs::document(fetched.await?))
}

/// The task of a request that is no update, and comes with the token of an open turn. It counts as a heartbeat.
pub async fn open_turn(exchange: &Exchange, task: TaskAddress) -> Result<Summary> {
    let callback = Callback::new(exchange, task)?;
    let summary = callback.deliver(Report::default()).await?;
    callback.admit(0)?;
    exchange.charge_to(task.owner);
    Ok(summary)
}

/// What cannot be an id wakes no object.
fn address(owner: &str, task: &str) -> Result<TaskAddress> {
    let [Some(owner), Some(id)] = [owner, task].map(Digest::parse) else {
        return Err(Error::callback_token());
    };
    Ok(TaskAddress {
        owner: Owner(owner),
        id: TaskId(id),
    })
}

struct Callback<'a> {
    exchange: &'a Exchange,
    address: TaskAddress,
    token: String,
    visitor: Visitor,
}

impl<'a> Callback<'a> {
    fn new(exchange: &'a Exchange, address: TaskAddress) -> Result<Self> {
        let secret =
            CallbackToken::secret_in(auth::bearer(exchange.header("authorization").as_deref())?);
        let token = secret.ok_or_else(Error::callback_token)?.to_string();
        exchange.note_task(address.id);
        let client = exchange.header("cf-connecting-ip");
        let callback = Self {
            exchange,
            address,
            visitor: Visitor::new(client.as_deref(), address, &token),
            token,
        };
        callback.admit(0)?;
        Ok(callback)
    }

    fn admit(&self, more_bytes: usize) -> Result<()> {
        let owner = gate::knows_agent(&self.visitor).then_some(self.address.owner);
        self.exchange.admit_callback(owner, more_bytes)
    }

    /// Decoded, a body can take twenty times its length. Gives how much longer it must count as, if
    /// there is no room for that at once.
    fn uncovered(&self, decoded: &Result<Report>, length: usize) -> Result<Option<usize>> {
        let updates = decoded.iter().flat_map(|report| &report.updates);
        let weight = updates.map(Update::weight).sum();
        let permit = self.exchange.permit();
        if permit.size() == 0 {
            self.admit(weight)?;
        } else if weight > 2 * length && !permit.try_cover(weight) {
            return Ok(Some(weight / 2 - length));
        }
        Ok(None)
    }

    /// Whether the body may be read before the token is checked, which saves a call to the object.
    /// A stranger's must be very short, since it is decoded first too.
    fn may_read_first(&self) -> bool {
        self.exchange.has_body_in_hand()
            || (gate::knows(&self.visitor) && self.exchange.request.is_small())
    }

    /// An empty report is a heartbeat, and changes nothing else.
    async fn check_token(&self) -> Result<()> {
        match self.deliver(Report::default()).await {
            // The body may repeat the update that ended the turn, which is no error.
            Err(error) if error.kind != Kind::WrongState => Err(error),
            Ok(_) | Err(_) => Ok(()),
        }
    }

    async fn deliver(&self, report: Report) -> Result<Summary> {
        let given = self.exchange.idempotency_key();
        let key = match given {
            Some(key) => key,
            // A key of our own still makes a repeat of this call harmless.
            None => RetryKey(platform::random()?),
        };
        let call = TaskCall::Callback {
            token: self.token.clone(),
            key,
            key_is_drawn: given.is_none(),
            report,
        };
        let delivery = platform::hand_over(&self.exchange.env, self.address, call);
        gate::pass(&self.visitor, delivery).await
    }
}
