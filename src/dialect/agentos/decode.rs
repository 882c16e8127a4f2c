//! Reads the AgentOS dialect's requests.

use super::encode::Envelope;
use crate::a2a::{SendParams, View, decode};
use crate::error::Result;
use crate::http::jsonrpc;
use crate::json::read::{self, Object};
use crate::model::{Protocol, TaskRef};

/// The path says what is asked, so the body needs no `method`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Action {
    Get,
    Cancel,
    Send,
    Stream,
}

pub enum Call {
    Get(TaskRef, View),
    Cancel(TaskRef),
    Send(Box<SendParams>),
    Stream(Box<SendParams>),
}

pub fn request(action: Action, body: &[u8]) -> Result<(Envelope, Call)> {
    let request = read::body(body)?;
    let envelope = Envelope {
        id: request.get("id", jsonrpc::id)?,
    };
    let call = request.need("params", |raw| call(action, &read::object(raw)?))?;
    Ok((envelope, call))
}

fn call(action: Action, params: &Object<'_>) -> Result<Call> {
    let context_id = decode::context_id(params)?;
    Ok(match action {
        Action::Get => {
            let view = View {
                history_length: params.get("historyLength", read::count)?,
                ..View::default()
            };
            Call::Get(task(params, context_id)?, view)
        }
        Action::Cancel => Call::Cancel(task(params, context_id)?),
        Action::Send => Call::Send(send(params, context_id)?),
        Action::Stream => Call::Stream(send(params, context_id)?),
    })
}

fn task(params: &Object<'_>, context_id: Option<String>) -> Result<TaskRef> {
    Ok(TaskRef {
        context_id,
        ..TaskRef::parse(&params.need_text("id")?)?
    })
}

/// The context may stand beside the message, where A2A has it only inside.
fn send(params: &Object<'_>, context_id: Option<String>) -> Result<Box<SendParams>> {
    let mut send = SendParams::decode(params, Protocol::V03)?;
    if send.submit.context_id.is_none() {
        send.submit.context_id = context_id;
    }
    Ok(Box::new(send))
}
