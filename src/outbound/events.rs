//! A reply that is a stream of server-sent events, or of lines of JSON.
//!
//! A parser that keeps to the standard drops the lines that it does not know, and that is where
//! some model servers put their errors: `error: {…}`, or the bare JSON.

use super::AgentReply;
use super::reply::{MAX_REPLY_BYTES, to_utf8};
use crate::http;
use crate::json::read;
use crate::model::{FailureCode, Fault, Lines};
use std::mem::take;

const MAX_STRAY_BYTES: usize = 1024;

pub struct Events<'a> {
    reply: AgentReply<'a>,
    decoder: Decoder,
    /// What the reader keeps of the events so far.
    pub kept_bytes: usize,
}

/// One event that has a name or data.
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
        let decoder = Decoder {
            content_type: reply.content_type.clone(),
            ..Decoder::new(is_json_lines)
        };
        Self {
            reply,
            decoder,
            kept_bytes: 0,
        }
    }

    pub async fn next(&mut self) -> Result<Option<Sent>, Fault> {
        loop {
            let event = self.decoder.next()?;
            if self.decoder.is_garbled {
                return Err(Fault::lasting(
                    FailureCode::InvalidAgentResponse,
                    "The agent's stream is neither in UTF-8 nor in a charset that its Content-Type names.",
                ));
            }
            if event.is_some() || self.decoder.has_ended {
                return Ok(event);
            }
            let in_hand = self.decoder.lines.unended() + self.decoder.data.len();
            self.reply.make_room(self.kept_bytes, in_hand).await;
            match self.reply.next().await? {
                Some(piece) => self.decoder.feed(piece),
                None => self.decoder.end(),
            }
        }
    }

    /// The first lines that were no part of an event. Empty if every line was understood.
    pub fn stray_lines(&self) -> &[u8] {
        self.decoder.stray.trim().as_bytes()
    }
}

#[derive(Default)]
pub struct Decoder {
    is_json_lines: bool,
    content_type: String,
    lines: Lines,
    follows_return: bool,
    name: String,
    /// A name that came after the data. It is the next event's, if no blank line follows.
    late_name: Option<String>,
    data: String,
    data_lines: usize,
    stray: String,
    is_garbled: bool,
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
        while let Some(line) = self.next_line()? {
            if let Some(event) = self.take_line(line) {
                return Ok(Some(event));
            }
        }
        if self.lines.unended() + self.data.len() > MAX_REPLY_BYTES {
            return Err(Fault::too_large());
        }
        Ok(None)
    }

    fn next_line(&mut self) -> Result<Option<String>, Fault> {
        let Some(bytes) = self.lines.next_line() else {
            return Ok(None);
        };
        let line = match String::from_utf8(to_utf8(bytes.into_owned(), &self.content_type)?) {
            Ok(line) => line,
            Err(error) => {
                // A cut may fall inside a character. Only in UTF-8 can that be told from a bad byte.
                let has_bad_byte = error.utf8_error().error_len().is_some()
                    && http::charset(&self.content_type).eq_ignore_ascii_case("utf-8");
                self.is_garbled |= has_bad_byte || !self.is_cut;
                let start = error.as_bytes().utf8_chunks().next();
                format!("{}\u{fffd}", start.map_or("", |start| start.valid()))
            }
        };
        let length = line.trim_start_matches('\u{feff}').len();
        Ok(Some(end_of(line, length)))
    }

    fn take_line(&mut self, line: String) -> Option<Sent> {
        if line.is_empty() {
            if let Some(name) = self.late_name.take() {
                self.name = name;
            }
            if self.name.is_empty() && self.data_lines == 0 {
                return None;
            }
            return Some(self.close_event(self.is_cut));
        }
        if self.is_json_lines {
            return Some(Sent {
                name: String::new(),
                data: line,
                is_cut: self.is_cut,
            });
        }
        let (field, value) = line.split_once(':').unwrap_or((&line, ""));
        let value = value.strip_prefix(' ').unwrap_or(value);
        match field {
            "data" => {
                let length = value.len();
                return self.take_data(end_of(line, length));
            }
            "event" if self.data_lines > 0 => self.late_name = Some(value.to_owned()),
            "event" => value.clone_into(&mut self.name),
            "error" => return Some(error(value)),
            "" | "id" | "retry" => {}
            _ if line.starts_with('{') && line.contains("\"error\"") => return Some(error(&line)),
            _ if self.stray.len() < MAX_STRAY_BYTES => {
                self.stray
                    .extend([&Fault::sample_of(line.trim().as_bytes()), " "]);
            }
            _ => {}
        }
        None
    }

    /// Some servers put no blank line between events. Nothing can continue a whole JSON object, so
    /// more data after one begins the next event.
    fn take_data(&mut self, value: String) -> Option<Sent> {
        let mut closed = None;
        if self.data_lines == 1 && read::body(self.data.as_bytes()).is_ok() {
            closed = Some(self.close_event(false));
            self.name = self.late_name.take().unwrap_or_default();
        }
        if self.data_lines == 0 {
            self.data = value;
        } else {
            self.data.extend(["\n", &value]);
        }
        self.data_lines += 1;
        closed
    }

    fn close_event(&mut self, is_cut: bool) -> Sent {
        self.data_lines = 0;
        Sent {
            name: take(&mut self.name),
            data: take(&mut self.data),
            is_cut,
        }
    }
}

/// The last `length` bytes of a line, which may be too long to copy.
fn end_of(mut line: String, length: usize) -> String {
    line.drain(..line.len() - length);
    line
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
        let stream = "\u{feff}: hello\r\ndata: é€\r\n\r\nevent: x\rdata:a\ndata:  b\n\nerror: {}\n\ndata: {}\nevent: y\ndata: c\n\nevent: z\n\ndata: cut";
        let expected = [
            ("", "é€", false),
            ("x", "a\n b", false),
            ("error", "{}", false),
            ("", "{}", false),
            ("y", "c", false),
            ("z", "", false),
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
