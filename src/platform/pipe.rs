//! A response body that is written after the response has been returned.

use super::js;
use crate::json::Rope;
use crate::model::Span;
use wasm_bindgen::JsValue;

/// A reader that takes less than one write in this time is dropped.
const PATIENCE: Span = Span::seconds(30);
const WRITE_BYTES: usize = 64 * 1024;

/// Nothing queues up in it: a write returns once the reader has taken it. Dropping it unclosed
/// breaks the body off, so the reader never takes a part for the whole.
pub struct Pipe(Option<js::Writer>);

impl Pipe {
    /// The pipe, and the body that it feeds.
    pub fn open(length: Option<u64>) -> (Self, JsValue) {
        let stream = length.map_or_else(js::IdentityTransformStream::new, |length| {
            js::FixedLengthStream::new(length as f64).into()
        });
        let writer = stream.writable().writer();
        js::guard_writer(&writer);
        (Self(Some(writer)), stream.readable())
    }

    /// `None` if the reader has gone or stalled, and then the body is broken off.
    pub async fn write(&mut self, bytes: &[u8]) -> Option<()> {
        for piece in bytes.chunks(WRITE_BYTES) {
            let written =
                super::within(PATIENCE, js::settled(self.0.as_ref()?.write(&piece.into()))).await;
            if !matches!(written, Some(Ok(_))) {
                drop(Self(self.0.take()));
                return None;
            }
        }
        Some(())
    }

    pub async fn write_all(&mut self, rope: Rope) -> Option<()> {
        for piece in rope.into_pieces() {
            self.write(&piece).await?;
        }
        Some(())
    }

    pub fn close(mut self) {
        self.0
            .take()
            .into_iter()
            .for_each(|writer| js::ignore(writer.close()));
    }
}

impl Drop for Pipe {
    fn drop(&mut self) {
        self.0
            .take()
            .into_iter()
            .for_each(|writer| js::ignore(writer.abort("the body was broken off")));
    }
}
