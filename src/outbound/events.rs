//! A reply that is a stream of server-sent events, or of lines of JSON.
//!
//! A parser that keeps to the standard drops the lines that it does not know, and that is where
//! some model servers put their errors: `error: {…}`, or the bare JSON.

use super::AgentReply;
use super::reply::MAX_REPLY_BYTES;
use crate::http;
use crate::model::{Fault, Lines};

pub struct Events<'a> {
    reply: AgentReply<'a>,
    decoder: Decoder,
}

/// One event that has data.
#[derive(Debug, Default, PartialEq)]
pub struct Sent {
    /// Empty if the event has none.
    pub name: String,
    pub data: String,
    /// The stream ended in the middle of its last line.
    pub is_cut: bool,
}

impl Sent {
    pub fn is_error(&self) -> bool {
        self.name.eq_ignore_ascii_case("error")
    }

    pub fn is_done(&self) -> bool {
        self.data.trim() == "[DONE]"
    }
}

impl<'a> Events<'a> {
    pub(super) fn new(reply: AgentReply<'a>) -> Self {
        let is_json_lines = http::is_json_lines(&reply.media_type());
        Self {
            reply,
            decoder: Decoder::new(is_json_lines),
        }
    }

    pub async fn next(&mut self) -> Result<Option<Sent>, Fault> {
        loop {
            if let Some(event) = self.decoder.next()? {
                return Ok(Some(event));
            }
            if self.decoder.has_ended {
                return Ok(None);
            }
            match self.reply.next().await? {
                Some(piece) => self.decoder.feed(piece),
                None => self.decoder.end(),
            }
        }
    }

    /// The first line that was no part of an event. It shows what came, when no event did.
    pub fn stray_line(&self) -> &[u8] {
        self.decoder.stray_line.as_bytes()
    }
}

#[derive(Default)]
pub struct Decoder {
    is_json_lines: bool,
    lines: Lines,
    follows_return: bool,
    name: String,
    data: Option<String>,
    stray_line: String,
    has_ended: bool,
    is_cut: bool,
}

impl Decoder {
    pub fn new(is_json_lines: bool) -> Self {
        Self {
            is_json_lines,
            ..Self::default()
        }
    }

    /// A line may end in a carriage return, a line feed, or both.
    pub fn feed(&mut self, mut piece: Vec<u8>) {
        piece.retain_mut(|byte| {
            let is_second_half = self.follows_return && *byte == b'\n';
            self.follows_return = *byte == b'\r';
            if self.follows_return {
                *byte = b'\n';
            }
            !is_second_half
        });
        self.lines.feed(piece);
    }

    /// Many servers leave out the blank line after their last event.
    pub fn end(&mut self) {
        self.has_ended = true;
        self.is_cut = self.lines.unended() > 0;
        self.lines.feed(b"\n\n".to_vec());
    }

    pub fn next(&mut self) -> Result<Option<Sent>, Fault> {
        while let Some(line) = self
            .lines
            .next(|line| Ok(String::from_utf8_lossy(line).into_owned()))?
        {
            if let Some(event) = self.take_line(line.trim_start_matches('\u{feff}')) {
                return Ok(Some(event));
            }
        }
        if self.lines.unended() + self.data.as_ref().map_or(0, String::len) > MAX_REPLY_BYTES {
            return Err(Fault::too_large());
        }
        Ok(None)
    }

    fn take_line(&mut self, line: &str) -> Option<Sent> {
        if line.is_empty() {
            let name = std::mem::take(&mut self.name);
            let data = self.data.take()?;
            return Some(Sent {
                name,
                data,
                is_cut: self.is_cut,
            });
        }
        if self.is_json_lines {
            return Some(Sent {
                name: String::new(),
                data: line.to_owned(),
                is_cut: self.is_cut,
            });
        }
        let (field, value) = line.split_once(':').unwrap_or((line, ""));
        let value = value.strip_prefix(' ').unwrap_or(value);
        match field {
            "data" => match &mut self.data {
                Some(data) => data.extend(["\n", value]),
                None => self.data = Some(value.to_owned()),
            },
            "event" => value.clone_into(&mut self.name),
            "error" => return Some(error(value)),
            "" | "id" | "retry" => {}
            _ if line.starts_with('{') && line.contains("\"error\"") => return Some(error(line)),
            _ if self.stray_line.is_empty() => line.clone_into(&mut self.stray_line),
            _ => {}
        }
        None
    }
}

fn error(data: &str) -> Sent {
    Sent {
        name: "error".into(),
        data: data.to_owned(),
        is_cut: false,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn events(stream: &str, piece_size: usize) -> Vec<(String, String, bool)> {
        let mut decoder = Decoder::default();
        let mut events = Vec::new();
        for piece in stream.as_bytes().chunks(piece_size).map(Some).chain([None]) {
            match piece {
                Some(piece) => decoder.feed(piece.to_vec()),
                None => decoder.end(),
            }
            while let Some(event) = decoder.next().unwrap() {
                events.push((event.name, event.data, event.is_cut));
            }
        }
        events
    }

    #[test]
    fn events_are_the_same_however_the_bytes_are_cut() {
        let stream = "\u{feff}: hello\r\ndata: é€\r\n\r\nevent: x\rdata:a\ndata:  b\n\nerror: {}\n\ndata: cut";
        let expected = [
            ("", "é€", false),
            ("x", "a\n b", false),
            ("error", "{}", false),
            ("", "cut", true),
        ];
        for size in 1..stream.len() {
            assert_eq!(
                events(stream, size),
                expected.map(|(name, data, cut)| (name.into(), data.into(), cut))
            );
        }
    }

    #[test]
    fn an_endless_event_is_refused() {
        let mut decoder = Decoder::default();
        decoder.feed(vec![b'x'; MAX_REPLY_BYTES + 1]);
        assert_eq!(decoder.next(), Err(Fault::too_large()));
    }
}
