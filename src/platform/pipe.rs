//! A body that is written after its response or request has been handed to the runtime.

use super::{Runtime, js};
use crate::json::Rope;
use crate::model::{Span, Timer};
use scopeguard::defer;
use std::cell::Cell;
use wasm_bindgen::JsValue;
use worker::js_sys::Uint8Array;

/// A reader that takes less than one write in this time is dropped.
const PATIENCE: Span = Span::seconds(30);
/// Its permit would lapse after this.
const LONGEST_BODY: Span = Span::minutes(15);
/// A body up to this length is handed to the runtime at once, and needs no pipe.
pub(super) const WHOLE_BODY_BYTES: usize = 32 * 1024;
/// Each pipe has one write on its way, so the more pipes there are, the shorter their writes.
const BYTES_FOR_ALL_WRITES: usize = 2 * 1024 * 1024;
const LONGEST_WRITE: usize = 32 * 1024;
const BULK_WRITE: usize = 128 * 1024;
const SHORTEST_WRITE: usize = 4 * 1024;

thread_local!(static WRITING: Cell<usize> = const { Cell::new(0) });

/// Nothing queues up in it: a write returns once the reader has taken it. Dropping it unclosed
/// breaks the body off, so the reader never takes a part for the whole.
pub struct Pipe {
    writer: Option<js::Writer>,
    patience: Span,
    timer: Timer,
    is_bulk: bool,
}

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
        let pipe = Self {
            writer: Some(writer),
            patience: PATIENCE,
            timer: Timer::default(),
            is_bulk: false,
        };
        (pipe, stream.readable())
    }

    /// For a reader whose time is limited in another way.
    pub(super) fn with_no_time_limit(mut self) -> Self {
        self.patience = LONGEST_BODY;
        self
    }

    /// For a body that is not one of a crowd, since it needs a permit of its own.
    pub fn in_bulk(mut self) -> Self {
        self.is_bulk = true;
        self
    }

    /// Writes the whole of the body.
    pub async fn send(mut self, body: Rope) {
        if self.write(body).await.is_ok() {
            self.close();
        }
    }

    pub async fn write(&mut self, rope: Rope) -> Result<(), Gone> {
        WRITING.set(WRITING.get() + 1);
        defer!(WRITING.set(WRITING.get() - 1));
        let deadline = super::now() + LONGEST_BODY;
        let mut gathered = Vec::new();
        for piece in rope.pieces() {
            let mut rest: &[u8] = &piece;
            while let Some((fits, later)) =
                rest.split_at_checked(self.write_bytes().saturating_sub(gathered.len()))
            {
                gathered.extend_from_slice(fits);
                self.hand_over(std::mem::take(&mut gathered)).await?;
                if super::now() > deadline {
                    self.break_off();
                    return Err(Gone);
                }
                rest = later;
            }
            gathered.extend_from_slice(rest);
        }
        if gathered.is_empty() {
            return Ok(());
        }
        self.hand_over(gathered).await
    }

    /// How much to write at once just now.
    pub fn write_bytes(&self) -> usize {
        if self.is_bulk {
            return BULK_WRITE;
        }
        (BYTES_FOR_ALL_WRITES / WRITING.get().max(1)).clamp(SHORTEST_WRITE, LONGEST_WRITE)
    }

    async fn hand_over(&mut self, bytes: Vec<u8>) -> Result<(), Gone> {
        let writer = self.writer.as_ref().ok_or(Gone)?;
        let taken = writer.write(&Uint8Array::from(bytes.as_slice()));
        drop(bytes);
        let taken = self
            .timer
            .within(&Runtime, self.patience, js::settled(taken));
        if !matches!(taken.await, Some(Ok(_))) {
            self.break_off();
            return Err(Gone);
        }
        Ok(())
    }

    pub fn close(mut self) {
        if let Some(writer) = self.writer.take() {
            js::ignore(writer.close());
        }
    }

    fn break_off(&mut self) {
        if let Some(writer) = self.writer.take() {
            js::ignore(writer.abort("the body was broken off"));
        }
    }
}

impl Drop for Pipe {
    fn drop(&mut self) {
        self.break_off();
    }
}
