//! An MCP task: a view of one of our tasks, named so that it needs no storage of its own.
//!
//! A client with forms answers questions within its MCP task, whose id is therefore our task's own.
//! For any other client a question is the result, so its MCP task is `completed` while ours goes on.
//! It must stay so. Its id is `<task>.<n>`, and it ends with the question that has `n` before it.

use super::outcome;
use crate::error::{Error, Result};
use crate::json::{Out, object};
use crate::model::{Instant, Span, State, Task, TaskId, TaskRef};

const QUICKEST_POLLS: Span = Span::seconds(1);
const SLOWEST_POLLS: Span = Span::seconds(10);

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Handle {
    pub task: TaskId,
    /// How many questions came before the turn that it is confined to.
    turn: Option<usize>,
}

#[derive(Clone, Copy)]
pub enum Stage {
    Working,
    /// It waits for the answer to a form.
    Asking,
    /// The task as it is now is the result.
    Completed,
    /// It ended with a question at this time, and the task has since gone on.
    Outlived(Instant),
    Cancelled,
}

impl Handle {
    /// For a call that has left its task open.
    pub fn new(task: &Task, has_forms: bool) -> Self {
        Self {
            task: task.id,
            turn: (!has_forms).then(|| current_turn(task)),
        }
    }

    pub fn parse(text: &str) -> Result<Self> {
        let (task, turn) = match text.split_once('.') {
            Some((task, turn)) => {
                let turn: u32 = turn.parse().map_err(|_| Error::task_not_found())?;
                (task, Some(turn as usize))
            }
            None => (text, None),
        };
        let task = TaskRef::parse(task)?.id;
        Ok(Self { task, turn })
    }

    pub fn is_confined(self) -> bool {
        self.turn.is_some()
    }

    pub fn stage(self, task: &Task) -> Result<Stage> {
        if let Some(turn) = self.turn
            && turn != current_turn(task)
        {
            let question = task.questions.get(turn).ok_or_else(Error::task_not_found)?;
            return Ok(Stage::Outlived(question.at));
        }
        Ok(match task.status.state {
            State::Submitted | State::Working => Stage::Working,
            State::InputRequired | State::AuthRequired if self.turn.is_none() => Stage::Asking,
            State::Canceled => Stage::Cancelled,
            // MCP's `failed` is for faults of the protocol. A tool's own failure is its result.
            State::InputRequired
            | State::AuthRequired
            | State::Completed
            | State::Failed
            | State::Rejected => Stage::Completed,
        })
    }

    /// The fields that every MCP task has.
    pub fn describe<'a>(
        self,
        task: &Task,
        stage: Stage,
        retention: Option<Span>,
        now: Instant,
    ) -> Out<'a> {
        let id = match self.turn {
            Some(turn) => format!("{}.{turn}", self.task),
            None => self.task.to_string(),
        };
        let (status, is_open) = match stage {
            Stage::Working => ("working", true),
            Stage::Asking => ("input_required", true),
            Stage::Completed | Stage::Outlived(_) => ("completed", false),
            Stage::Cancelled => ("cancelled", false),
        };
        let updated_at = match stage {
            Stage::Outlived(asked_at) => asked_at,
            _ => task.status.at,
        };
        // Retention runs from the end, and MCP counts from the start.
        let lifetime = match retention {
            Some(span) if task.status.state.has_ended() => {
                Out::from((task.status.at + span - task.created_at).as_millis())
            }
            _ => Out::NULL,
        };
        let mut fields = object! {
            "taskId": id,
            "status": status,
            "createdAt": task.created_at.to_rfc3339(),
            "lastUpdatedAt": updated_at.to_rfc3339(),
            "ttlMs": lifetime,
        };
        if is_open {
            // The longer that a task has been quiet, the less a late look costs its caller.
            let interval = ((now - updated_at) / 10).clamp(QUICKEST_POLLS, SLOWEST_POLLS);
            fields = fields.and(object! {
                "statusMessage": outcome::note(&task.status),
                "pollIntervalMs": interval.as_millis(),
            });
        }
        fields
    }
}

/// How many questions the task has gone on from.
fn current_turn(task: &Task) -> usize {
    let is_asking = task.status.state.is_at_rest() && !task.status.state.has_ended();
    task.questions.len() - usize::from(is_asking)
}

/// The key of the open question in `inputRequests`. No other question of the task has it.
pub fn question_key(task: &Task) -> String {
    format!("question-{}", task.questions.len())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::{Entry, Event, Status};

    fn enter(task: &mut Task, state: State) {
        let status = Status::new(state, Instant::EPOCH);
        task.fold(Entry::new(task.seq + 1, Event::Status(status)));
    }

    /// Every way to go through four states, with a handle made at each open one.
    #[test]
    fn an_mcp_task_that_has_ended_stays_as_it_ended() {
        for (path, has_forms) in (0..8_usize.pow(4)).flat_map(|path| [(path, true), (path, false)])
        {
            let mut task = Task::default();
            let mut handles: Vec<(Handle, Option<&str>)> = Vec::new();
            for step in 0..4 {
                if task.status.state.has_ended() {
                    break;
                }
                enter(&mut task, State::ALL[path / 8_usize.pow(step) % 8]);
                if !task.status.state.has_ended() {
                    handles.push((Handle::new(&task, has_forms), None));
                }
                for (handle, ending) in &mut handles {
                    let now = match handle.stage(&task).unwrap() {
                        Stage::Working | Stage::Asking => None,
                        Stage::Completed | Stage::Outlived(_) => Some("completed"),
                        Stage::Cancelled => Some("cancelled"),
                    };
                    assert!(ending.is_none() || *ending == now, "{path} {has_forms}");
                    assert!(now.is_some() || !task.status.state.has_ended());
                    *ending = now;
                }
            }
        }
    }

    #[test]
    fn a_turn_that_has_not_begun_is_not_found() {
        let task = Task::default();
        let handle = |turn| Handle::parse(&format!("{}.{turn}", task.id)).unwrap();
        assert!(handle(0).stage(&task).is_ok());
        assert!(handle(1).stage(&task).is_err());
    }
}
