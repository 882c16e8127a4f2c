//! Lets a run put its task's content away, and read it again. A call may stay open for minutes, and
//! many may be open in one isolate.

use super::Run;
use crate::driver::Archive;
use crate::error::Result;
use crate::json::Rope;
use crate::model::Task;
use crate::room::Claim;
use std::rc::Rc;

pub struct Shelf<'a> {
    /// Covers the run's content.
    pub(super) room: Rc<Claim>,
    archive: &'a dyn Archive,
    is_away: bool,
}

impl<'a> Shelf<'a> {
    pub fn new(room: Rc<Claim>, archive: &'a dyn Archive) -> Self {
        Self {
            room,
            archive,
            is_away: false,
        }
    }
}

impl Run<'_> {
    pub fn content_is_away(&self) -> bool {
        self.shelf.is_away
    }

    /// Empties [`Self::content`].
    pub fn put_content_away(&mut self) {
        self.content = Task::default();
        self.shelf.room = Rc::new(self.shelf.room.sibling());
        self.shelf.is_away = true;
    }

    /// The same, for content that has been made into this request. Its room goes with the request.
    pub fn put_content_into(&mut self, request: Rope) -> Rope {
        let room = self.shelf.room.clone();
        room.resize(room.bytes().max(request.own_bytes()));
        self.put_content_away();
        request.kept_by(room)
    }

    /// Reads the content again if it was put away, with all that the run has reported since.
    pub async fn fetch_content(&mut self) -> Result<()> {
        if !self.content_is_away() {
            return Ok(());
        }
        self.reporter.stored().await;
        self.shelf
            .room
            .wait(self.shelf.archive.weight()?, self.env)
            .await;
        self.content = self.shelf.archive.task()?;
        self.shelf.is_away = false;
        Ok(())
    }
}
