//! What the server says of itself and its tools. Models read all of it.

use super::client::{TASKS_EXTENSION, VERSIONS};
use crate::a2a::card::Profile;
use crate::agent::Agent;
use crate::error::excerpt;
use crate::exchange::Tasks;
use crate::json::{Out, object};
use crate::model::{Digest, Part};
use futures_util::future::join_all;
use std::borrow::Cow;

pub const GET_TASK: &str = "get_task";
pub const CANCEL_TASK: &str = "cancel_task";

/// How long a client may keep what is said here. Nothing tells it when the settings change.
const FRESH_FOR_MILLIS: u64 = 60_000;

const SERVER: &str = concat!(
    r#"{"name":"a2a-edge","version":""#,
    env!("CARGO_PKG_VERSION"),
    r#""}"#
);

/// An upstream's card may be far longer than any host shows.
const MAX_DESCRIPTION_CHARS: usize = 16_000;
const INSTRUCTIONS: &str = "Each tool but get_task and cancel_task sends a message to one agent, which works on it as a task. A task goes on after the call has returned. Every result gives its task_id, context_id and status, and says what to do next.";
const USAGE: &str = "Sends this agent a message and returns its answer. If the result's status is working, the agent is still at it: wait with get_task, and do not send the message again. If it is input_required, call this tool again with the task_id and your answer.";
const DATA_ONLY: &str = " This agent takes no prose: message must be JSON, written as a string.";

const AGENT_SCHEMA: &str = r#"{"type":"object","properties":{"message":{"type":"string","description":"What you want of the agent, with all that it needs to know: it cannot see your conversation. With task_id, the answer to its question."},"files":{"type":"array","description":"Files for the agent, each by a URL that you were given. Leave it out if there are none.","items":{"type":"object","properties":{"url":{"type":"string"},"name":{"type":"string"},"media_type":{"type":"string","description":"Such as application/pdf."}},"required":["url"]}},"context_id":{"type":"string","description":"From an earlier result, to continue that conversation. Leave it out to start a new one."},"task_id":{"type":"string","description":"Only to answer a question: the task_id of the result whose status was input_required."}},"required":["message"]}"#;
const TASK_SCHEMA: &str = r#"{"type":"object","properties":{"task_id":{"type":"string","description":"The task_id of an earlier result."}},"required":["task_id"]}"#;

/// Hosts take up to 64 letters, digits, `_` and `-`, where an id may also have dots. No id starts with
/// `_`, so a name that does is no other agent's. It depends on the id alone, so it never changes.
pub fn tool_of(agent: &str) -> Cow<'_, str> {
    if matches!(agent, GET_TASK | CANCEL_TASK) {
        return format!("_{agent}").into();
    }
    if !agent.contains('.') {
        return agent.into();
    }
    // The hash tells `a.b_c` from `a_b.c`.
    let hash = Digest::of("tool", &[agent.as_bytes()]).to_string();
    let stem = agent.replace('.', "_");
    format!("_{stem:.54}_{hash:.8}").into()
}

/// An agent is called by its tool's name, or by its id.
pub fn agent_of<'a>(tasks: &'a Tasks<'_>, name: &str) -> Option<&'a Agent> {
    if let Some(agent) = tasks.agents.get(name) {
        return Some(agent);
    }
    let mut agents = tasks.agents.all().iter();
    agents.find(|agent| tool_of(agent.id()) == name)
}

pub fn takes_only_data(agent: &Agent) -> bool {
    let labelled = |media_type: &str| Part {
        media_type: Some(media_type.to_owned()),
        ..Part::text("")
    };
    !agent.takes(&labelled("text/plain")) && agent.takes(&labelled("application/json"))
}

/// What every result starts with. Older clients ignore it.
pub fn result<'a>(result_type: &'static str) -> Out<'a> {
    let meta = object! { "io.modelcontextprotocol/serverInfo": Out::Raw(SERVER) };
    object! { "resultType": result_type, "_meta": meta }
}

/// For one token only, whose scopes choose the tools.
fn cacheable<'a>() -> Out<'a> {
    result("complete").and(object! { "ttlMs": FRESH_FOR_MILLIS, "cacheScope": "private" })
}

/// The result of `server/discover`.
pub fn discovery<'a>() -> Out<'a> {
    let extensions = object! { TASKS_EXTENSION: object! {} };
    cacheable().and(object! {
        "supportedVersions": Out::list(VERSIONS),
        "capabilities": object! { "tools": object! {}, "extensions": extensions },
        "instructions": INSTRUCTIONS,
    })
}

/// The result of `initialize`.
pub fn greeting(version: &str) -> Out<'_> {
    object! {
        "protocolVersion": version,
        "capabilities": object! { "tools": object! {} },
        "serverInfo": Out::Raw(SERVER),
        "instructions": INSTRUCTIONS,
    }
}

/// The result of `tools/list`: the agents that the token may run, and the fixed tools.
pub async fn tools<'a>(tasks: &Tasks<'_>) -> Out<'a> {
    let mut agents = Vec::new();
    for agent in tasks.agents.all() {
        let scopes = &tasks.principal.scopes;
        if scopes
            .require_send(agent.id(), agent.scope.as_deref())
            .is_ok()
        {
            agents.push(agent);
        }
    }
    let profiles = join_all(agents.iter().copied().map(Agent::profile)).await;
    let mut tools = Vec::new();
    for (agent, profile) in agents.into_iter().zip(profiles) {
        tools.push(object! {
            "name": tool_of(&profile.id).into_owned(),
            "description": description(agent, &profile),
            "title": profile.name,
            "inputSchema": Out::Raw(AGENT_SCHEMA),
        });
    }
    tools.push(object! {
        "name": GET_TASK,
        "title": "Wait for a task",
        "description": "Waits for a task that an agent is working on, and returns its answer or its question. It waits up to 45 seconds. If the status is still working, call it again. It also returns the answer of a task that ended earlier.",
        "inputSchema": Out::Raw(TASK_SCHEMA),
        "annotations": object! { "readOnlyHint": true, "openWorldHint": false },
    });
    tools.push(object! {
        "name": CANCEL_TASK,
        "title": "Cancel a task",
        "description": "Stops a task for good, so that it gives no answer. A task that has already ended stays as it is, and the result says how it ended.",
        "inputSchema": Out::Raw(TASK_SCHEMA),
        "annotations": object! { "idempotentHint": true, "openWorldHint": false },
    });
    cacheable().and(object! { "tools": Out::list(tools) })
}

/// The skills come last, since hosts cut a long description short.
fn description(agent: &Agent, profile: &Profile) -> String {
    let mut text = format!("{}\n\n{USAGE}", profile.description);
    if takes_only_data(agent) {
        text += DATA_ONLY;
    }
    for skill in profile.skills.iter() {
        if *skill.description != *profile.description {
            text += &format!("\n\nSkill: {}", skill.name);
            if skill.description != skill.name {
                text += &format!(". {}", skill.description);
            }
        }
        if !skill.examples.is_empty() {
            let examples = Out::strings(&skill.examples).into_string();
            text += &format!("\nExample messages: {examples}");
        }
    }
    excerpt(&text, MAX_DESCRIPTION_CHARS)
}
