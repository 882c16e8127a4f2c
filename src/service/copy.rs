//! One revision of a task as the edge holds it, with the renderings that its readers share.

use crate::json::{Out, Rope};
use crate::model::Task;
use crate::protocol::{Bookmark, Summary};
use crate::room::Claim;
use std::any::TypeId;
use std::cell::RefCell;
use std::rc::Rc;

/// Pollers of one task nearly always use one form.
const MAX_RENDERINGS: usize = 4;
/// For a copy that has no claim to grow.
const MAX_SMALL_RENDERINGS: usize = 2;

pub struct TaskCopy {
    pub summary: Summary,
    pub task: Task,
    /// Absent for a task that is too small to count.
    pub(super) room: Option<Rc<Claim>>,
    renderings: RefCell<Vec<(Form, Rc<Rope>)>>,
}

/// Names one way to write a task. One task in one form is always the same bytes.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Form {
    writer: TypeId,
    history_length: Option<u64>,
}

impl Form {
    /// `Writer` is a type of the dialect's own, so no other dialect can be given its bytes.
    pub const fn of<Writer: 'static>(history_length: Option<u64>) -> Self {
        Self {
            writer: TypeId::of::<Writer>(),
            history_length,
        }
    }
}

impl TaskCopy {
    /// `room` comes to cover the task, and no more.
    pub(super) fn new(summary: Summary, task: Task, room: Claim) -> Rc<Self> {
        room.resize(summary.weight);
        Rc::new(Self {
            summary,
            task,
            room: (room.bytes() > 0).then(|| Rc::new(room)),
            renderings: RefCell::default(),
        })
    }

    #[cfg(any(test, fuzzing))]
    pub fn of_task(task: Task) -> Rc<Self> {
        Rc::new(Self {
            summary: Summary::default(),
            task,
            room: None,
            renderings: RefCell::default(),
        })
    }

    pub fn show<'a>(&'a self, form: Form, render: impl Fn(&'a Task) -> Out<'a>) -> Out<'a> {
        match self.rendering(form) {
            Some(json) => Out::Shared(json),
            None => self.keep(form, render(&self.task).render()),
        }
    }

    fn rendering(&self, form: Form) -> Option<Rc<Rope>> {
        let renderings = self.renderings.borrow();
        let (_, json) = renderings.iter().find(|(kept, _)| *kept == form)?;
        Some(json.clone())
    }

    /// The first rendering is always kept, so that no crowd is refused for want of a second.
    fn keep(&self, form: Form, json: Rope) -> Out<'_> {
        let json = json.for_sharing();
        let mut renderings = self.renderings.borrow_mut();
        let has_room = match &self.room {
            None => renderings.len() < MAX_SMALL_RENDERINGS,
            Some(room) if renderings.is_empty() => {
                room.resize(room.bytes() + json.own_bytes());
                true
            }
            Some(room) => {
                renderings.len() < MAX_RENDERINGS
                    && room.try_resize(room.bytes() + json.own_bytes())
            }
        };
        if !has_room {
            return Out::Rendered(json);
        }
        let json = Rc::new(json);
        renderings.push((form, json.clone()));
        Out::Shared(json)
    }

    /// For a copy that a newer one is about to be made from, which will share its texts. Its room
    /// stays only if a reply is still being sent from it.
    pub(super) fn hand_over_room(&self) {
        if let Some(room) = &self.room
            && Rc::strong_count(room) == 1
        {
            room.resize(0);
        }
    }

    pub(super) fn bookmark(&self) -> Bookmark {
        Bookmark {
            nonce: self.summary.revision.nonce,
            offset: self.summary.log_end(),
        }
    }
}
