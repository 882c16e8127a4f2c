//! One revision of a task as the edge holds it, with the renderings that its readers share.

use crate::budget::Permit;
use crate::json::{MAX_WRITTEN_BYTES, Out, Rope};
use crate::model::Task;
use crate::protocol::{Bookmark, Summary};
use std::any::TypeId;
use std::cell::RefCell;
use std::rc::Rc;

/// Pollers of one task nearly always use one form.
const MAX_RENDERINGS: usize = 4;
const MAX_BYTES_FOR_RENDERINGS: usize = 2 * MAX_WRITTEN_BYTES;

pub struct TaskCopy {
    pub summary: Summary,
    pub task: Rc<Task>,
    /// Absent for a task that is too small to count.
    pub(super) permit: Option<Rc<Permit>>,
    renderings: RefCell<Vec<(Form, Rc<Rope>)>>,
}

/// Names one way to write a task. One task in one form is always the same bytes.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Form {
    writer: TypeId,
    history_length: Option<u64>,
    variant: u8,
}

impl Form {
    /// `Writer` is a type of the dialect's own, so no other dialect can be given its bytes.
    pub const fn of<Writer: 'static>(history_length: Option<u64>) -> Self {
        Self {
            writer: TypeId::of::<Writer>(),
            history_length,
            variant: 0,
        }
    }

    /// For a writer that has a further choice.
    pub const fn variant(self, variant: u8) -> Self {
        Self { variant, ..self }
    }
}

impl TaskCopy {
    /// `permit` comes to cover the task, and with that its renderings.
    pub(super) fn new(summary: Summary, task: Task, permit: Permit) -> Rc<Self> {
        permit.force(summary.weight);
        Rc::new(Self {
            summary,
            task: Rc::new(task),
            permit: (permit.size() > 0).then(|| Rc::new(permit)),
            renderings: RefCell::default(),
        })
    }

    #[cfg(any(test, fuzzing))]
    pub fn of_task(task: Task) -> Rc<Self> {
        Rc::new(Self {
            summary: Summary::default(),
            task: Rc::new(task),
            permit: None,
            renderings: RefCell::default(),
        })
    }

    /// Every dialect shows a task by this, so no reader is given more than a short rendering to hold.
    pub fn show<'o>(&self, form: Form, render: impl Fn(&Task) -> Out<'_> + 'static) -> Out<'o> {
        if let Some(json) = self.rendering(form) {
            return Out::Shared(json);
        }
        let allocated = || {
            self.permit
                .as_ref()
                .map_or(0, |permit| permit.budget().allocated())
        };
        self.keep(form, Rope::showing_to_many(&self.task, render, &allocated))
    }

    fn rendering(&self, form: Form) -> Option<Rc<Rope>> {
        let renderings = self.renderings.borrow();
        let (_, json) = renderings.iter().find(|(kept, _)| *kept == form)?;
        Some(json.clone())
    }

    /// Older renderings make way for it, unless they are still being sent.
    fn keep<'o>(&self, form: Form, json: Rope) -> Out<'o> {
        let json = json.for_sharing();
        let mut renderings = self.renderings.borrow_mut();
        loop {
            let kept_bytes: usize = renderings.iter().map(|(_, kept)| kept.own_bytes()).sum();
            let fits = kept_bytes + json.own_bytes() <= self.bytes_for_renderings();
            if fits && renderings.len() < MAX_RENDERINGS {
                break;
            }
            let is_idle = |(_, kept): &(Form, Rc<Rope>)| Rc::strong_count(kept) == 1;
            match renderings.iter().position(is_idle) {
                Some(oldest) => renderings.remove(oldest),
                None => return Out::Rendered(json),
            };
        }
        let json = Rc::new(json);
        renderings.push((form, json.clone()));
        Out::Shared(json)
    }

    /// REST shows a short answer twice, so a small copy allows for two such renderings.
    pub(super) fn bytes_for_renderings(&self) -> usize {
        let times = if self.permit.is_some() { 2 } else { 4 };
        (times * self.summary.weight).min(MAX_BYTES_FOR_RENDERINGS)
    }

    /// For a copy that a newer one is about to be made from, which will share its texts. Its permit
    /// stays only if a reply is still being sent from it.
    pub(super) fn give_permit_back(&self) {
        if let Some(permit) = &self.permit
            && Rc::strong_count(permit) == 1
        {
            permit.force(0);
        }
    }

    pub(super) fn bookmark(&self) -> Bookmark {
        Bookmark {
            nonce: self.summary.revision.nonce,
            offset: self.summary.log_end(),
        }
    }
}
