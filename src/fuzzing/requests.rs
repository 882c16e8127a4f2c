//! The dialects' request decoders.

use super::{check, word};
use crate::a2a::View;
use crate::dialect::a2a::{self, params};
use crate::dialect::agentos::decode::{Action, Call};
use crate::dialect::{agentos, rest};
use crate::error::Result;
use crate::json::Out;
use crate::model::{ListQuery, TaskId, TaskRef};

/// Input: a body, which is also read as a query string and as an id.
pub fn rest(input: &[u8]) {
    let id = TaskId::default().to_string();
    for decoded in [
        rest::decode::submission(input),
        rest::decode::answer(&id, input),
    ] {
        match decoded {
            Ok(submit) => check::submit(submit, View::default()),
            Err(error) => check::refusal(&error),
        }
    }
    let text = String::from_utf8_lossy(input);
    match rest::decode::list_query(&text) {
        Ok(query) => list_query(&query),
        Err(error) => check::refusal(&error),
    }
    if let Err(error) = TaskRef::parse(&text) {
        check::refusal(&error);
    }
}

/// Input: a body, which goes to each route.
pub fn agentos(body: &[u8]) {
    for action in [Action::Get, Action::Cancel, Action::Send, Action::Stream] {
        match agentos::decode::request(action, body) {
            Ok((envelope, call)) => {
                check::json_line(envelope.around(Out::NULL).render());
                if let Call::Send(send) | Call::Stream(send) = call {
                    check::submit(send.submit, send.view);
                }
            }
            Err(error) => check::refusal(&error),
        }
    }
}

/// Input: `A2A-VERSION BODY`, where the version may be empty.
pub fn jsonrpc(input: &[u8]) {
    let (version, body) = word(input);
    let (binding, call) = a2a::jsonrpc::decode(body, Some(version));
    // Either answer holds the request's own id.
    match &call {
        Ok(_) => drop(check::json_line(binding.reply(Out::NULL).body)),
        Err(error) => check::error_response(binding.error(error)),
    }
    a2a_call(call);
}

/// Input: `VERB PATH?QUERY BODY`, with the path taken from below an agent.
pub fn http_json(input: &[u8]) {
    let (verb, rest) = word(input);
    let (target, body) = word(rest);
    let (path, query) = target.split_once('?').unwrap_or((target, ""));
    let path: Vec<&str> = path.split('/').collect();
    if let Some((method, ids)) = a2a::http_json::route(verb, &path) {
        a2a_call(a2a::http_json::decode(method, ids, None, query, body));
    }
}

fn a2a_call(decoded: Result<params::Call>) {
    use params::Call;
    match decoded {
        Ok(Call::Send(send) | Call::Stream(send)) => check::submit(send.submit, send.view),
        Ok(Call::SetWebhook(_, config)) => check::webhook(&config),
        Ok(Call::List(query, _)) => list_query(&query),
        Ok(Call::ListWebhooks(_, paging)) => assert_ne!(paging.size, Some(0)),
        Ok(_) => {}
        Err(error) => check::refusal(&error),
    }
}

fn list_query(query: &ListQuery) {
    assert!((1..=100).contains(&query.size));
    assert!(!query.filter.states.is_empty());
    check::survives_storage(&query.filter);
}
