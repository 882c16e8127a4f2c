//! Reads a body piece by piece, so that a limit holds while reading.

use super::fetch::Abort;
use super::{Stream, js};
use crate::model::{Instant, Span};
use crate::protocol::Unreachable;
use crate::protocol::framing::Pieces;
use wasm_bindgen::{JsCast, JsValue};
use worker::js_sys::{Promise, Uint8Array};

const SHORTEST_PIECE_BYTES: usize = 8 * 1024;
const LONGEST_PIECE_BYTES: usize = 256 * 1024;

/// Dropping it before its end cancels the rest.
pub struct Body {
    source: Source,
    patience: Option<Patience>,
    is_late: bool,
    piece_bytes: usize,
    _abort: Option<Abort>,
}

#[derive(Clone, Copy)]
struct Patience {
    pause: Span,
    deadline: Instant,
}

enum Source {
    /// Known to be small, and so taken in one step.
    Whole(js::Message),
    Pieces(js::Reader),
    Ended,
}

impl Source {
    fn of(stream: js::Readable) -> Self {
        stream.reader().map_or(Self::Ended, Self::Pieces)
    }
}

impl Body {
    pub(super) fn new(message: js::Message, is_small: bool, abort: Option<Abort>) -> Self {
        let source = if is_small {
            Source::Whole(message)
        } else {
            message.body().map_or(Source::Ended, Source::of)
        };
        Self::from_source(source, abort)
    }

    pub fn of_stream(stream: Stream) -> Self {
        Self::from_source(Source::of(stream.0.unchecked_into()), None)
    }

    fn from_source(source: Source, abort: Option<Abort>) -> Self {
        Self {
            source,
            patience: None,
            is_late: false,
            piece_bytes: SHORTEST_PIECE_BYTES,
            _abort: abort,
        }
    }

    /// Makes a read fail if it waits longer than `pause` for a piece, or ends after `total`.
    pub fn timed(mut self, pause: Span, total: Span) -> Self {
        self.patience = Some(Patience {
            pause,
            deadline: super::now() + total,
        });
        self
    }

    /// Whether that is why a read has failed.
    pub fn is_late(&self) -> bool {
        self.is_late
    }

    pub fn has_ended(&self) -> bool {
        matches!(self.source, Source::Ended)
    }

    /// All of it, or `None` as soon as it is longer than `limit`.
    pub async fn up_to(&mut self, limit: usize) -> Result<Option<Vec<u8>>, Unreachable> {
        let mut whole = Vec::new();
        while let Some(piece) = self.next().await? {
            whole.extend_from_slice(&piece);
            if whole.len() > limit {
                return Ok(None);
            }
        }
        Ok(Some(whole))
    }

    /// For a body that this Worker wrote, and whose length it knows or knows to be small.
    pub async fn all(&mut self, length: usize) -> Result<Vec<u8>, Unreachable> {
        self.prepare_for(length);
        let mut whole = Vec::new();
        while let Some(piece) = self.next().await? {
            if whole.is_empty() && self.has_ended() {
                return Ok(piece);
            }
            whole.reserve_exact(length.saturating_sub(whole.len()));
            whole.extend_from_slice(&piece);
        }
        Ok(whole)
    }

    async fn arrival(&mut self, read: js::Thrown<Promise>) -> Result<JsValue, Unreachable> {
        let Some(patience) = self.patience else {
            return Ok(js::settled(read).await?);
        };
        let arrived = js::settled_within(patience.pause, read).await?;
        if arrived.is_null() || super::now() > patience.deadline {
            self.is_late = true;
            return Err(Unreachable::broken_off());
        }
        Ok(arrived)
    }
}

impl Pieces for Body {
    fn prepare_for(&mut self, bytes: usize) {
        self.piece_bytes = (bytes / 8).clamp(SHORTEST_PIECE_BYTES, LONGEST_PIECE_BYTES);
    }

    async fn next(&mut self) -> Result<Option<Vec<u8>>, Unreachable> {
        match &self.source {
            Source::Whole(message) => {
                let whole: Uint8Array = self.arrival(message.bytes()).await?.unchecked_into();
                self.source = Source::Ended;
                Ok(Some(whole.to_vec()))
            }
            Source::Pieces(reader) => {
                let buffer = Uint8Array::new_with_length(self.piece_bytes as u32);
                let step: js::Step = self.arrival(reader.read(&buffer)).await?.unchecked_into();
                if step.done() {
                    self.source = Source::Ended;
                    return Ok(None);
                }
                Ok(Some(step.value().to_vec()))
            }
            Source::Ended => Ok(None),
        }
    }
}

impl Drop for Body {
    fn drop(&mut self) {
        if let Source::Pieces(reader) = &self.source {
            js::ignore(reader.cancel());
        }
    }
}
