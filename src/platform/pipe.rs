//! A response body that is written after the response has been returned.

use super::js;
use crate::json::Rope;
use crate::model::Span;
use wasm_bindgen::JsValue;

/// A reader that takes less than one write in this time is dropped.
const PATIENCE: Span = Span::seconds(30);
const WRITE_BYTES: usize = 32 * 1024;

/// Nothing queues up in it: a write returns once the reader has taken it. Dropping it unclosed
/// breaks the body off, so the reader never takes a part for the whole.
pub struct Pipe(Option<js::Writer>);

/// The reader has gone or stalled, and the body has been broken off.
pub struct Gone;

impl Pipe {
    /// The pipe, and the body that it feeds.
    pub(super) fn open(length: Option<u64>) -> (Self, JsValue) {
        let stream = match length {
            Some(length) => js::FixedLengthStream::new(length as f64).into(),
            None => js::IdentityTransformStream::new(),
        };
        let writer = stream.writable().writer();
        js::guard_writer(&writer);
        (Self(Some(writer)), stream.readable())
    }

    pub async fn write(&mut self, bytes: &[u8]) -> Result<(), Gone> {
        for piece in bytes.chunks(WRITE_BYTES) {
            let writer = self.0.as_ref().ok_or(Gone)?;
            let written = super::within(PATIENCE, js::settled(writer.write(&piece.into()))).await;
            if !matches!(written, Some(Ok(_))) {
                self.break_off();
                return Err(Gone);
            }
        }
        Ok(())
    }

    pub async fn write_all(&mut self, rope: Rope) -> Result<(), Gone> {
        for piece in rope.into_pieces() {
            self.write(&piece).await?;
        }
        Ok(())
    }

    pub fn close(mut self) {
        if let Some(writer) = self.0.take() {
            js::ignore(writer.close());
        }
    }

    fn break_off(&mut self) {
        if let Some(writer) = self.0.take() {
            js::ignore(writer.abort("the body was broken off"));
        }
    }
}

impl Drop for Pipe {
    fn drop(&mut self) {
        self.break_off();
    }
}
