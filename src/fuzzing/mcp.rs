//! MCP's request decoder.

use super::{check, word};
use crate::a2a::View;
use crate::dialect::mcp::client::{Client, Mirrors};
use crate::dialect::mcp::decode::{self, Call, Reaction, ToolCall};
use crate::dialect::mcp::{errors, outcome};
use crate::error::Error;
use crate::http::{self, jsonrpc};
use crate::json::Out;
use crate::model::{Message, Part, Role, Submit, Task, Whole};
use base64::Engine;
use base64::engine::general_purpose::STANDARD;

/// Input: `MCP-PROTOCOL-VERSION MCP-METHOD MCP-NAME BODY`, where each header may be empty.
pub fn request(input: &[u8]) {
    let (version, rest) = word(input);
    let (method, rest) = word(rest);
    let (name, body) = word(rest);
    let header = |value: &str| (!value.is_empty()).then(|| value.to_owned());
    let mirrors = Mirrors {
        version: header(version),
        method: header(method),
        name: header(name),
    };
    let decoded = decode::request(body, &mirrors);
    let id = decoded.id.as_ref();
    match decoded.call {
        Ok((client, decoded)) => {
            assert!(id.is_some() || matches!(decoded, Call::Notification));
            assert!(client.is_stateless || !client.has_tasks);
            assert!(!client.is_stateless || version == "2026-07-28");
            check::json_line(jsonrpc::result(id, Out::NULL).render());
            call(decoded);
        }
        Err(refusal) => {
            check::refusal(&refusal.error);
            check::error_response(errors::encode(id, &refusal.error, refusal.rule.as_ref()));
        }
    }
}

fn call(call: Call) {
    match call {
        Call::Tool(ToolCall::Agent { arguments, .. }) => match arguments {
            Ok(arguments) => send(Part::text(arguments.message), arguments.context_id),
            Err(error) => mistake(&error),
        },
        Call::Tool(ToolCall::Get(Err(error)) | ToolCall::Cancel(Err(error))) => mistake(&error),
        Call::UpdateTask(_, Some(responses)) => match decode::reaction(&responses, "question-1") {
            Ok(Some(Reaction::Answered(part))) => send(part, None),
            Ok(_) => {}
            Err(error) => check::refusal(&error),
        },
        _ => {}
    }
}

fn send(part: Part, context_id: Option<String>) {
    let submit = Submit {
        context_id,
        ..Submit::new(Message::new(Role::User, vec![part]))
    };
    check::submit(submit, View::default());
}

/// A model is told of every bad argument, in a result.
fn mistake(error: &Error) {
    assert!(errors::is_about_arguments(error.kind), "{error:?}");
    check::json_line(outcome::of_mistake(error).render());
}

/// Any task is a valid result for a client of any version.
pub fn result(task: &Task) {
    if task.answer().any(needs_the_runtime) {
        return;
    }
    for is_early in [false, true] {
        let client = Client {
            is_early,
            ..Client::default()
        };
        check::json_line(outcome::of(task, client).render());
    }
}

/// Only the runtime decodes a charset other than UTF-8.
fn needs_the_runtime(part: Whole<'_>) -> bool {
    let bytes = STANDARD.decode(part.joined_payload()).unwrap_or_default();
    part.first.is_file() && http::charset(&bytes, part.first.media_type.as_deref()) != "utf-8"
}
