//! Reads the REST dialect's requests.

use super::encode;
use crate::a2a::decode::{self, Allowance};
use crate::error::{Error, Result};
use crate::http;
use crate::json::read::{self, Object, Quota, Raw};
use crate::model::{
    ContextKey, Cursor, Filter, ListQuery, Message, Protocol, Role, State, Submit, TaskRef, Webhook,
};

const STATUSES: [&str; 5] = ["submitted", "working", "completed", "failed", "cancelled"];
/// A2A shows each message with its task's ids, which can add 1.6 KB to it.
const MAX_MESSAGES: usize = 2_000;

/// The last of the user's messages is the one to act on.
pub fn submission(body: &[u8]) -> Result<Submit> {
    let body = read::body(body)?;
    let mut history = body.need("messages", messages)?;
    let Some(last) = history
        .iter()
        .rposition(|message| message.role == Role::User)
    else {
        return Err(Error::invalid("needs a message whose role is user").at("messages"));
    };
    let trailing = history.split_off(last + 1);
    let message = history.remove(last);
    Ok(Submit {
        history,
        trailing,
        skill: skill(&body)?,
        metadata: body.metadata()?,
        context_id: decode::context_id(&body)?,
        webhook: body.get("webhook", webhook)?,
        ..Submit::new(message)
    })
}

/// To the A2A dialects it is one more config, by the id `rest`.
fn webhook(raw: &Raw) -> Result<Webhook> {
    Ok(Webhook {
        id: "rest".into(),
        is_rest: true,
        ..decode::webhook(&read::object(raw)?, Protocol::V03)?
    })
}

fn messages(raw: &Raw) -> Result<Vec<Message>> {
    let mut quota = Quota::new(MAX_MESSAGES, "messages in one send");
    let mut allowance = Allowance::for_send();
    read::filled(quota.list(raw, |raw| message(raw, &mut allowance))?)
}

fn message(raw: &Raw, allowance: &mut Allowance) -> Result<Message> {
    let fields = read::object(raw)?;
    let role = fields.need("role", decode::role)?;
    decode::message_content(&fields, role, Protocol::V03, allowance)
}

/// The API that this dialect follows also takes it in the metadata, which is otherwise the caller's own.
fn skill(body: &Object<'_>) -> Result<Option<String>> {
    if let Some(skill) = body.text("skill")? {
        return Ok(Some(skill));
    }
    let Some(metadata) = body.loose("metadata", read::object) else {
        return Ok(None);
    };
    Ok(metadata.text("skill").unwrap_or(None))
}

pub fn answer(id: &str, body: &[u8]) -> Result<Submit> {
    let task = TaskRef::parse(id)?;
    let fields = read::body(body)?;
    let mut allowance = Allowance::for_send();
    let message = decode::message_content(&fields, Role::User, Protocol::V03, &mut allowance)?;
    Ok(Submit {
        task: Some(task),
        ..Submit::new(message)
    })
}

pub fn list_query(query: &str) -> Result<ListQuery> {
    let query = http::query(query)?;
    let query = read::object(query.raw())?;
    let mut states = State::ALL.to_vec();
    if let Some(wanted) = query.get("status", status)? {
        states.retain(|state| encode::status(*state) == wanted);
    }
    if let Some(wanted) = query.get("waiting_for", waiting_for)? {
        states.retain(|state| encode::waiting_for(*state) == Some(wanted));
    }
    let filter = Filter {
        agents: query.text("agent")?.map(|agent| vec![agent]),
        states,
        context: query.text("context_id")?.map(|id| ContextKey::of(&id)),
        ..Filter::default()
    };
    Ok(ListQuery {
        filter,
        size: ListQuery::size(&query, "limit")?,
        cursor: Cursor::read(&query, "cursor")?,
    })
}

fn status(raw: &Raw) -> Result<&'static str> {
    if read::same_name(&read::string(raw)?, "canceled") {
        return Ok("cancelled");
    }
    read::choice(raw, &STATUSES.map(|name| (name, name)))
}

fn waiting_for(raw: &Raw) -> Result<&'static str> {
    read::choice(raw, &[("input", "input"), ("auth", "auth")])
}

/// The body of a retry, which may be empty.
pub fn is_fresh(body: &[u8]) -> Result<bool> {
    if body.trim_ascii().is_empty() {
        return Ok(false);
    }
    read::body(body)?.flag("fresh")
}

pub fn agent_to_cancel(body: &[u8]) -> Result<String> {
    let fields = read::body(body)?;
    // A filter that was ignored would cancel more than was meant.
    fields.allow_only(&["agent"])?;
    fields.need_text("agent")
}
