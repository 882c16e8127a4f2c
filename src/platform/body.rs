//! Reads a body piece by piece, so that a limit holds while reading.

use super::fetch::Abort;
use super::js;
use crate::json::Rope;
use crate::protocol::Unreachable;
use crate::protocol::framing::Pieces;
use wasm_bindgen::JsCast;
use worker::js_sys::Uint8Array;

/// Dropping it before its end cancels the rest.
pub struct Body {
    source: Source,
    _abort: Option<Abort>,
}

enum Source {
    /// Known to be small, and so taken in one step.
    Whole(js::Message),
    Pieces(js::Reader),
    Ended,
}

impl Body {
    pub(super) fn new(message: js::Message, is_small: bool, abort: Option<Abort>) -> Self {
        let source = if is_small {
            Source::Whole(message)
        } else if let Some(stream) = message.body()
            && let Ok(reader) = stream.reader()
        {
            Source::Pieces(reader)
        } else {
            Source::Ended
        };
        Self {
            source,
            _abort: abort,
        }
    }

    /// All of it, or `None` as soon as it is longer than `limit`.
    pub async fn up_to(&mut self, limit: usize) -> Result<Option<Vec<u8>>, Unreachable> {
        let mut whole = Rope::default();
        while let Some(piece) = self.next().await? {
            if whole.len() + piece.len() > limit {
                return Ok(None);
            }
            if whole.len() == 0 && matches!(self.source, Source::Ended) {
                return Ok(Some(piece));
            }
            whole.push(&piece);
        }
        Ok(Some(whole.into_vec()))
    }

    /// For a body that this Worker wrote.
    pub async fn all(&mut self) -> Result<Vec<u8>, Unreachable> {
        self.up_to(usize::MAX)
            .await?
            .ok_or_else(Unreachable::broken_off)
    }
}

impl Pieces for Body {
    async fn next(&mut self) -> Result<Option<Vec<u8>>, Unreachable> {
        match &self.source {
            Source::Whole(message) => {
                let whole: Uint8Array = js::settled(message.bytes()).await?.unchecked_into();
                self.source = Source::Ended;
                Ok(Some(whole.to_vec()))
            }
            Source::Pieces(reader) => {
                let step: js::Step = js::settled(reader.read()).await?.unchecked_into();
                let Some(piece) = step.value() else {
                    self.source = Source::Ended;
                    return Ok(None);
                };
                Ok(Some(piece.to_vec()))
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
