//! Writes a task as a tool's result, for a model to act on with no other help.
//!
//! Some hosts give their model only `content`, and others only `structuredContent`. So each has the
//! answer, the ids and the next step.

use super::client::Client;
use super::{catalog, content, files};
use crate::error::{Error, Kind, excerpt};
use crate::json::{Out, object};
use crate::model::{Content, Part, State, Status, Task, Whole};
use crate::service::{Form, TaskCopy};

const MAX_NOTE_CHARS: usize = 1000;

struct WithLinks;
struct Early;

/// The same as [`of`], in bytes that all the copy's readers share.
pub fn shared<'o>(copy: &TaskCopy, client: Client) -> Out<'o> {
    let form = if client.is_early {
        Form::of::<Early>(None)
    } else {
        Form::of::<WithLinks>(None)
    };
    copy.show(form, move |task| of(task, client))
}

/// Of the client it uses only `is_early`.
pub fn of(task: &Task, client: Client) -> Out<'_> {
    // Half an answer would be taken for the whole, and would fill the model's context at each look.
    let parts = match task.status.state {
        State::Submitted | State::Working | State::Canceled => None,
        _ => Some(task.answer()),
    };
    let has_failed = matches!(task.status.state, State::Failed | State::Rejected);
    result(task, parts.into_iter().flatten(), client, has_failed)
}

/// The call asked for an answer, and someone else cancelled its task.
pub fn of_interrupted_call(task: &Task) -> Out<'_> {
    result(task, std::iter::empty(), Client::default(), true)
}

/// A call that started nothing and changed nothing.
pub fn of_mistake(error: &Error) -> Out<'_> {
    let advice = match error.kind {
        Kind::TaskNotFound => {
            ". Use a task_id exactly as an earlier result gave it, with the tool that the result named. A task that ended long ago may have been removed. To start new work, call an agent's tool with no task_id."
        }
        Kind::WrongState => {
            " Pass task_id only to answer a question. To wait for the task, call get_task. To say more in the same conversation, pass its context_id and no task_id."
        }
        _ => "",
    };
    let message = content::text(format!("{error}{advice}").into());
    catalog::result("complete").and(object! { "content": Out::list([message]), "isError": true })
}

/// The start of a progress note or question, or why the task waits.
pub fn note(status: &Status) -> Option<String> {
    let parts = &status.message.as_ref()?.parts;
    let text = parts.iter().find_map(Part::as_text)?;
    Some(excerpt(text, MAX_NOTE_CHARS))
}

fn result<'a>(
    task: &'a Task,
    parts: impl Iterator<Item = Whole<'a>> + Clone + 'a,
    client: Client,
    is_error: bool,
) -> Out<'a> {
    let status = &task.status;
    let next_step = next_step(task);
    let mut texts = content::texts(parts.clone()).peekable();
    let data = parts.clone().filter_map(|part| match &part.first.content {
        Content::Data(json) => Some(json),
        _ => None,
    });
    let file_parts = parts.clone().filter(|part| part.first.is_file());
    let progress = if status.state.is_at_rest() {
        None
    } else {
        note(status)
    };
    let closing = closing(task, progress.as_deref(), &next_step);
    let has_text = texts.peek().is_some();
    let has_data = data.clone().next().is_some();
    let has_files = file_parts.clone().next().is_some();
    let mentions =
        files::with_texts(file_parts).map(|(file, text)| content::mention(file.first, text));
    let structured = object! {
        "task_id": task.id,
        "context_id": &task.context_id,
        "status": status_name(status.state),
        "status_message": progress,
        "error_code": status.failure.map(|code| code.name()),
        "text": Out::texts(texts).when(has_text),
        "data": Out::list(data).when(has_data),
        "files": Out::list(mentions).when(has_files),
        "next_step": next_step,
    };
    let blocks = files::with_texts(parts)
        .enumerate()
        .map(move |(place, (part, file_text))| match file_text {
            Some(text) => content::text(text.into()),
            None => content::block(part, task.id, place, client),
        })
        .chain([content::text(closing.into())]);
    catalog::result("complete").and(object! {
        "content": Out::list(blocks),
        "structuredContent": structured,
        "isError": is_error,
    })
}

/// The last block. What others wrote is quoted, so that it cannot pass for one of these lines.
fn closing(task: &Task, progress: Option<&str>, next_step: &str) -> String {
    let status = &task.status;
    let mut lines = format!(
        "task_id: {}\ncontext_id: {}\nstatus: {}\n",
        task.id,
        Out::from(&task.context_id).into_string(),
        status_name(status.state),
    );
    if let Some(progress) = progress {
        lines += &format!("status_message: {}\n", Out::from(progress).into_string());
    }
    if let Some(code) = status.failure {
        lines += &format!("error_code: {}\n", code.name());
    }
    lines + next_step
}

fn status_name(state: State) -> &'static str {
    match state {
        State::Submitted | State::Working => "working",
        State::InputRequired | State::AuthRequired => "input_required",
        State::Completed => "completed",
        State::Failed | State::Rejected => "failed",
        State::Canceled => "cancelled",
    }
}

fn next_step(task: &Task) -> String {
    let tool = catalog::tool_of(&task.agent);
    match task.status.state {
        State::Submitted | State::Working => {
            "The task is still running. Call get_task with this task_id to wait for its answer, as often as it takes. Do not send the message again: that would start a second task.".into()
        }
        State::InputRequired => format!(
            "The agent needs an answer before it can go on. Call {tool} with this task_id, and the answer as message. Ask the user if you do not know it."
        ),
        State::AuthRequired => format!(
            "The agent needs authorisation before it can go on. Tell the user what it asks for. Once that is done, call get_task with this task_id. If it still waits, call {tool} with this task_id and a message that says so."
        ),
        State::Completed => format!(
            "The task is done. To continue the conversation, call {tool} with this context_id and no task_id."
        ),
        State::Failed => format!(
            "The task failed, so what it gave is not a whole answer. To try again, call {tool} with no task_id."
        ),
        State::Rejected => "The agent refused the task.".into(),
        State::Canceled => "The task was cancelled, and will give no answer.".into(),
    }
}
