//! Every event of a stream repeats its task's context id. Where that is long, pieces of text are
//! joined, so that the stream's length follows its text and not the number of its pieces.

use super::Narrator;
use crate::error::Error;
use crate::json::Rope;
use crate::model::time::SECOND;
use crate::model::{Entry, Event, Instant};
use crate::platform;
use crate::service::News;
use std::ops::ControlFlow;

const LONG_ID_BYTES: usize = 1024;

pub struct Joining {
    narrator: Box<dyn Narrator>,
    id_bytes: usize,
    held: Option<Box<Entry>>,
    told_at: Instant,
}

impl Joining {
    pub fn new(narrator: Box<dyn Narrator>) -> Self {
        Self {
            narrator,
            id_bytes: 0,
            held: None,
            told_at: Instant::EPOCH,
        }
    }

    fn held_bytes(&self) -> usize {
        self.held.as_ref().map_or(0, |held| held.event.weight())
    }

    fn hold(&mut self, piece: Box<Entry>, out: &mut Rope) -> ControlFlow<()> {
        if let Some(held) = &mut self.held
            && let (Event::Chunk(earlier), Event::Chunk(next)) = (&mut held.event, &piece.event)
            && earlier.join(next)
        {
            held.seq = piece.seq;
        } else {
            self.release(out)?;
            self.held = Some(piece);
        }
        if self.held_bytes() >= self.id_bytes || platform::now() >= self.told_at + SECOND {
            return self.release(out);
        }
        ControlFlow::Continue(())
    }

    fn release(&mut self, out: &mut Rope) -> ControlFlow<()> {
        let Some(entry) = self.held.take() else {
            return ControlFlow::Continue(());
        };
        self.told_at = platform::now();
        let is_last = false;
        self.narrator.tell(News::Change { entry, is_last }, out)
    }
}

impl Narrator for Joining {
    fn tell(&mut self, news: News, out: &mut Rope) -> ControlFlow<()> {
        if let News::Opening(opening) = &news {
            self.id_bytes = opening.copy.task.context_id.len();
        }
        match news {
            News::Change { entry, .. } if self.id_bytes > LONG_ID_BYTES && is_piece(&entry) => {
                self.hold(entry, out)
            }
            news => {
                self.release(out)?;
                self.narrator.tell(news, out)
            }
        }
    }

    fn kept_bytes(&self) -> usize {
        self.narrator.kept_bytes() + self.held_bytes()
    }

    fn keeps_task(&self) -> bool {
        self.narrator.keeps_task()
    }

    fn tell_failure(&self, error: &Error, out: &mut Rope) {
        self.narrator.tell_failure(error, out);
    }
}

fn is_piece(entry: &Entry) -> bool {
    matches!(&entry.event, Event::Chunk(chunk) if chunk.as_piece().is_some())
}
