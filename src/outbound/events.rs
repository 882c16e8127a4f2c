//! A reply that is a stream of server-sent events.

use super::{MAX_REPLY_BYTES, Reply};
use crate::model::Fault;
use sse_core::{MessageEvent, SseDecoder, SseEvent};
use std::collections::VecDeque;
use std::num::NonZeroUsize;

pub struct Events<'a> {
    reply: Reply<'a>,
    decoder: SseDecoder,
    ready: VecDeque<MessageEvent>,
}

impl<'a> Events<'a> {
    pub(super) fn new(reply: Reply<'a>) -> Self {
        let limit = NonZeroUsize::new(MAX_REPLY_BYTES).unwrap_or(NonZeroUsize::MAX);
        Self { reply, decoder: SseDecoder::with_limit(limit), ready: VecDeque::new() }
    }

    /// The next event that has data.
    pub async fn next(&mut self) -> Result<Option<MessageEvent>, Fault> {
        while self.ready.is_empty() {
            let Some(piece) = self.reply.next().await? else { return Ok(None) };
            self.ready.extend(decode(&mut self.decoder, &piece)?);
        }
        Ok(self.ready.pop_front())
    }
}

fn decode(decoder: &mut SseDecoder, mut piece: &[u8]) -> Result<Vec<MessageEvent>, Fault> {
    let mut ready = Vec::new();
    while let Some(event) = decoder.next(&mut piece) {
        if let SseEvent::Message(message) = event.map_err(|_| Fault::too_large())? {
            ready.extend(Some(message).filter(|message| !message.data.trim().is_empty()));
        }
    }
    Ok(ready)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn events_are_the_same_however_the_bytes_are_cut() {
        let stream = "\u{feff}: hello\r\ndata: é€\r\n\r\nevent: x\ndata:a\ndata: b\n\ndata:\n\ndata: cut".as_bytes();
        for size in 1..stream.len() {
            let mut decoder = SseDecoder::new();
            let events: Vec<_> = stream
                .chunks(size)
                .flat_map(|piece| decode(&mut decoder, piece).unwrap())
                .map(|event| event.data)
                .collect();
            assert_eq!(events, ["é€", "a\nb"]);
        }
    }

    #[test]
    fn an_endless_event_is_refused() {
        let mut decoder = SseDecoder::with_limit(NonZeroUsize::new(8).unwrap());
        assert_eq!(decode(&mut decoder, b"data: 0123456789"), Err(Fault::too_large()));
    }
}
