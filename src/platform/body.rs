//! Reads a body piece by piece, so that a limit holds while reading.

use super::fetch::Abort;
use super::js;
use crate::model::{Instant, Span};
use crate::protocol::Unreachable;
use crate::protocol::framing::Pieces;
use scopeguard::defer;
use wasm_bindgen::{JsCast, JsValue};
use worker::js_sys::{Array, Promise, Uint8Array};

/// Dropping it before its end cancels the rest.
pub struct Body {
    source: Source,
    patience: Option<Patience>,
    is_late: bool,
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
            patience: None,
            is_late: false,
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
        let arrived = settled_within(patience.pause, read?).await?;
        if arrived.is_undefined() || super::now() > patience.deadline {
            self.is_late = true;
            return Err(Unreachable::broken_off());
        }
        Ok(arrived)
    }
}

/// `undefined` if `read` takes longer than `span`. Unlike [`super::within`] it races in JavaScript: a
/// `POST` poll then awaits one promise and not two, and a read that never ends keeps nothing in the wasm.
async fn settled_within(span: Span, read: Promise) -> js::Thrown<JsValue> {
    let mut timer = None;
    let timeout: Promise = Promise::new(&mut |resolve, _| {
        timer = js::set_timeout(&resolve, span.as_millis() as f64).ok();
    });
    defer! {
        if let Some(timer) = timer {
            let _ = js::clear_timeout(timer);
        }
    }
    js::settled(Ok(Promise::race(&Array::of2(&read, &timeout)))).await
}

impl Pieces for Body {
    async fn next(&mut self) -> Result<Option<Vec<u8>>, Unreachable> {
        match &self.source {
            Source::Whole(message) => {
                let whole: Uint8Array = self.arrival(message.bytes()).await?.unchecked_into();
                self.source = Source::Ended;
                Ok(Some(whole.to_vec()))
            }
            Source::Pieces(reader) => {
                let step: js::Step = self.arrival(reader.read()).await?.unchecked_into();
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
