//! One revision of a task as the edge holds it, with the rendering that its readers share.

use crate::error::Result;
use crate::json::{Out, Rope};
use crate::model::{Part, Task};
use crate::protocol::{Bookmark, Snapshot, Summary};
use std::any::TypeId;
use std::cell::OnceCell;
use std::rc::Rc;

/// What a copy takes besides its content.
const OVERHEAD_BYTES: usize = 1024;
/// A task up to this size also keeps one rendering of itself, which its readers share.
const MAX_RENDERED_BYTES: u64 = 2 * 1024 * 1024;

pub struct TaskCopy {
    pub summary: Summary,
    pub task: Task,
    rendered: OnceCell<(Form, Rc<Rope>)>,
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
    pub(super) fn of(snapshot: Snapshot) -> Result<Rc<Self>> {
        let (summary, task) = snapshot.into_parts()?;
        Ok(Rc::new(Self {
            summary,
            task,
            rendered: OnceCell::new(),
        }))
    }

    /// Pollers of one task nearly always use one form, so the first rendering is the one kept.
    pub fn show<'a>(&'a self, form: Form, render: impl Fn(&'a Task) -> Out<'a>) -> Out<'a> {
        if !self.keeps_rendering() {
            return render(&self.task);
        }
        let (kept_form, json) = self
            .rendered
            .get_or_init(|| (form, Rc::new(render(&self.task).render().for_sharing())));
        if *kept_form == form {
            Out::Shared(json.clone())
        } else {
            render(&self.task)
        }
    }

    pub(super) fn bookmark(&self) -> Bookmark {
        Bookmark {
            nonce: self.summary.revision.nonce,
            offset: self.summary.log_end(),
        }
    }

    /// An upper estimate.
    pub(super) fn bytes(&self) -> usize {
        let mut parts = 0;
        for message in &self.task.history {
            parts += message.parts.capacity();
        }
        for artifact in &self.task.artifacts {
            parts += artifact.parts.capacity();
        }
        let log = self.summary.log_end() as usize;
        // REST shows an answer twice, so a rendering can be twice the log.
        let rendered = if self.keeps_rendering() { 2 * log } else { 0 };
        OVERHEAD_BYTES + log + rendered + parts * size_of::<Part>()
    }

    fn keeps_rendering(&self) -> bool {
        self.summary.log_end() <= MAX_RENDERED_BYTES
    }
}
