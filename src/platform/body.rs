//! Reads a body piece by piece, so that a limit holds while reading.

use super::bindings::Abort;
use super::{Unreachable, js};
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
    pub(super) fn new(message: js::Message, small: bool, abort: Option<Abort>) -> Self {
        let source = if small {
            Source::Whole(message)
        } else {
            message
                .body()
                .and_then(|body| body.reader().ok())
                .map_or(Source::Ended, Source::Pieces)
        };
        Self {
            source,
            _abort: abort,
        }
    }

    pub fn empty() -> Self {
        Self {
            source: Source::Ended,
            _abort: None,
        }
    }

    pub async fn next(&mut self) -> Result<Option<Vec<u8>>, Unreachable> {
        let (piece, more) = match &self.source {
            Source::Whole(message) => (
                Some(
                    js::settled(message.bytes())
                        .await?
                        .unchecked_into::<Uint8Array>(),
                ),
                false,
            ),
            Source::Pieces(reader) => (
                js::settled(reader.read())
                    .await?
                    .unchecked_into::<js::Step>()
                    .value(),
                true,
            ),
            Source::Ended => (None, false),
        };
        if !more || piece.is_none() {
            self.source = Source::Ended;
        }
        Ok(piece.map(|piece| piece.to_vec()))
    }

    /// All of it, or `None` as soon as it is longer than `limit`.
    pub async fn up_to(&mut self, limit: usize) -> Result<Option<Vec<u8>>, Unreachable> {
        let mut whole = crate::json::Rope::default();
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
}

impl Drop for Body {
    fn drop(&mut self) {
        if let Source::Pieces(reader) = &self.source {
            js::ignore(reader.cancel());
        }
    }
}
