//! What a handler is sent for a turn. A JavaScript agent's function is given the same.

use crate::a2a::{Encoder, View};
use crate::agent::Run;
use crate::agent::format::journal;
use crate::json::{Out, Rope, object};
use crate::model::{Fault, Protocol, Turn};

pub fn headers<'a>(turn: &'a Turn, key: &'a str) -> Vec<(&'a str, &'a str)> {
    let mut headers = vec![("idempotency-key", key)];
    if let Some(extensions) = &turn.trace.wishes.extensions {
        headers.push(("a2a-extensions", extensions));
    }
    headers
}

/// For an agent that is sent no request.
pub fn headers_as_json<'a>(turn: &'a Turn, key: &'a str) -> Out<'a> {
    let mut headers = headers(turn, key);
    if let Some(traceparent) = &turn.trace.traceparent {
        headers.push(("traceparent", traceparent));
    }
    let members = headers
        .into_iter()
        .map(|(name, value)| (name, value.into()));
    Out::Object(members.collect())
}

pub fn body_with_steps<'a>(run: &'a Run<'_>) -> Result<Out<'a>, Fault> {
    let mut steps = Rope::default();
    visit_steps(run, |step| {
        steps.push(if steps.len() == 0 { b"[" } else { b"," });
        steps.append(step);
    })?;
    let has_steps = steps.len() > 0;
    steps.push(b"]");
    Ok(body(run)?.and(object! { "steps": Out::Rendered(steps).when(has_steps) }))
}

/// Each as JSON.
pub fn visit_steps(run: &Run<'_>, mut visit: impl FnMut(Rope)) -> Result<(), Fault> {
    let encoder = Encoder::new(Protocol::V1, &run.content);
    run.records
        .visit_steps(&mut |step| visit(journal::encode(&step, encoder)))
}

pub fn body<'a>(run: &'a Run<'_>) -> Result<Out<'a>, Fault> {
    let turn = run.task;
    let encoder = Encoder::new(Protocol::V1, &run.content);
    let callback = run.base_url.map(|base| {
        let url = format!("{base}/a2a/callbacks/{}/{}", turn.caller.owner, turn.id);
        object! { "url": url, "token": &turn.callback_token }
    });
    Ok(object! {
        "task": encoder.task(&run.content, View::default()),
        "message": encoder.message(run.message()?),
        "metadata": run.content.turn_metadata(),
        "skill": run.content.skill.as_ref(),
        "acceptedOutputModes": Out::strings(&turn.trace.wishes.output_modes),
        "caller": object! { "owner": turn.caller.owner, "org": turn.caller.org.as_ref(), "sub": &turn.caller.sub },
        "attempt": turn.attempt,
        "callback": callback,
    })
}
