//! A reply that is a stream: of server-sent events, of lines, or of plain text.

use super::reply::MAX_REPLY_BYTES;
use super::{AgentReply, Kept};
use crate::http;
use crate::model::{Fault, Lines, MAX_TASK_WEIGHT, Span, Timer};
use futures_util::stream::{self, LocalBoxStream};
use futures_util::{FutureExt, StreamExt};
use sse_stream::SseByteStream;
use std::cell::Cell;
use std::collections::VecDeque;
use std::convert::Infallible;
use std::rc::Rc;
use std::task::Poll;

const QUOTED_BYTES: usize = 1024;
/// A long line goes to the parser in pieces of this length. Its buffer doubles from that of the first,
/// and so ends just above the longest event, not at up to twice that.
const FEED_BYTES: usize = MAX_REPLY_BYTES / 2048 + 16;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Framing {
    ServerSent,
    Lines,
    /// Each piece that arrives is an event.
    None,
}

impl Framing {
    pub fn declared_by(media_type: &str) -> Option<Self> {
        if media_type == http::EVENT_STREAM {
            return Some(Self::ServerSent);
        }
        http::is_json_lines(media_type).then_some(Self::Lines)
    }
}

#[derive(Debug, Default, PartialEq)]
pub struct Sent {
    /// Empty if the event has none.
    pub name: String,
    pub data: String,
}

impl Sent {
    pub fn is_error(&self) -> bool {
        self.name.eq_ignore_ascii_case("error")
    }

    pub fn is_done(&self) -> bool {
        self.data.trim() == "[DONE]"
    }

    /// Enough of it for a failure to quote.
    pub fn sample(&self) -> String {
        let data = Fault::sample_of(self.data.as_bytes());
        if self.name.is_empty() {
            return data;
        }
        format!(
            "event: {} data: {data}",
            Fault::sample_of(self.name.as_bytes())
        )
    }
}

pub struct Events<'a> {
    reply: AgentReply<'a>,
    parser: Parser,
}

impl<'a> Events<'a> {
    pub(super) fn new(reply: AgentReply<'a>, framing: Framing) -> Self {
        Self {
            reply,
            parser: Parser::new(framing),
        }
    }

    /// `None` once the stream has closed between two events.
    pub async fn next(&mut self) -> Result<Option<Sent>, Fault> {
        loop {
            let event = self.parser.next()?;
            if event.is_some() || self.parser.has_ended {
                return Ok(event);
            }
            if (self.reply.kept_bytes + self.parser.unparsed) as u64 > MAX_TASK_WEIGHT {
                return Err(Fault::too_large());
            }
            self.reply.cover(self.parser.unparsed).await;
            match self.reply.next_text().await? {
                Some(piece) => self.parser.feed(piece),
                None => self.parser.end(),
            }
        }
    }

    /// Says how much the reader keeps of all the events so far. That and the next may weigh as much as a task.
    pub fn keep(&mut self, bytes: usize) {
        self.reply.kept_bytes = bytes;
    }

    /// Gives the agent only so much more time. Time in which it is kept waiting does not count.
    pub fn end_within(&mut self, span: Span) {
        self.reply.timer = Timer::allowing(span);
    }

    pub fn close(self) -> Kept {
        self.reply.into_kept()
    }
}

/// Cuts text into events.
pub struct Parser {
    framing: Framing,
    piece: String,
    taken: usize,
    /// How much has come since the last event.
    unparsed: usize,
    has_ended: bool,
    lines: Lines,
    server_sent: ServerSent,
    /// That parser is given a line at a time, so that one which it refuses can be quoted.
    next_line: NextLine,
    /// Of a line that goes on.
    unfed: Vec<u8>,
    line_start: String,
}

type ServerSent = SseByteStream<LocalBoxStream<'static, Result<VecDeque<u8>, Infallible>>>;
type NextLine = Rc<Cell<Option<VecDeque<u8>>>>;

fn server_sent(source: NextLine) -> ServerSent {
    let lines = stream::poll_fn(move |_| match source.take() {
        Some(line) => Poll::Ready(Some(Ok(line))),
        None => Poll::Pending,
    });
    SseByteStream::new(lines.boxed_local())
}

impl Parser {
    pub fn new(framing: Framing) -> Self {
        let next_line = NextLine::default();
        Self {
            framing,
            piece: String::new(),
            taken: 0,
            unparsed: 0,
            has_ended: false,
            lines: Lines::default(),
            server_sent: server_sent(next_line.clone()),
            next_line,
            unfed: Vec::new(),
            line_start: String::new(),
        }
    }

    /// Call this once `next` has nothing more to give.
    pub fn feed(&mut self, piece: String) {
        self.unparsed += piece.len();
        match self.framing {
            Framing::Lines => self.lines.feed(piece.into_bytes()),
            Framing::ServerSent | Framing::None => (self.piece, self.taken) = (piece, 0),
        }
    }

    /// Any event that these line feeds finish was left open.
    pub fn end(&mut self) {
        self.has_ended = true;
        if self.framing != Framing::None {
            self.feed("\n\n".into());
        }
    }

    pub fn next(&mut self) -> Result<Option<Sent>, Fault> {
        let event = match self.framing {
            Framing::ServerSent => self.next_server_sent()?,
            Framing::Lines => self.next_of_lines(),
            Framing::None => {
                Some(unnamed(std::mem::take(&mut self.piece))).filter(|sent| !sent.data.is_empty())
            }
        };
        let Some(event) = event else {
            if self.unparsed > MAX_REPLY_BYTES {
                return Err(Fault::too_large());
            }
            return Ok(None);
        };
        self.unparsed = self.piece.len() - self.taken + self.lines.unended();
        // The last line of JSON needs no line feed.
        let is_whole_line = || {
            self.framing == Framing::Lines
                && crate::json::read::syntax(event.data.as_bytes()).is_ok()
        };
        if self.has_ended && !is_whole_line() {
            return Err(cut(&event.sample()));
        }
        Ok(Some(event))
    }

    fn next_of_lines(&mut self) -> Option<Sent> {
        loop {
            let line = self.lines.next_line()?.into_owned();
            if !line.trim_ascii().is_empty() {
                return String::from_utf8(line).ok().map(unnamed);
            }
        }
    }

    fn next_server_sent(&mut self) -> Result<Option<Sent>, Fault> {
        loop {
            match self.server_sent.next().now_or_never().flatten() {
                Some(Ok(event)) if event.event.is_none() && event.data.is_none() => {}
                Some(Ok(event)) => {
                    // That parser keeps the room of its longest line, which no permit would cover.
                    if self.unparsed > QUOTED_BYTES && self.has_passed_blank_line() {
                        self.server_sent = server_sent(self.next_line.clone());
                    }
                    return Ok(Some(Sent {
                        // The standard gives this name to an event that has none.
                        name: event
                            .event
                            .filter(|name| name != "message")
                            .unwrap_or_default(),
                        data: event.data.unwrap_or_default(),
                    }));
                }
                Some(Err(_)) if self.has_ended => return Err(cut(&self.line_start)),
                Some(Err(_)) => {
                    let message = "The agent's stream has a line that is no part of an event. Each line of data starts with `data:`.";
                    // It may be the first of an error's lines.
                    let unread = self.piece.get(self.taken..).unwrap_or_default();
                    let quoted = self.line_start.clone() + &Fault::sample_of(unread.as_bytes());
                    return Err(Fault::invalid(message).with_sample(quoted.as_bytes()));
                }
                None if self.pass_line_on() => {}
                None => return Ok(None),
            }
        }
    }

    /// If so, that parser has nothing more to give.
    fn has_passed_blank_line(&self) -> bool {
        self.line_start.trim_ascii().is_empty()
    }

    /// Returns false if none is left.
    fn pass_line_on(&mut self) -> bool {
        let unread = self.piece.get(self.taken..).unwrap_or_default();
        let room = FEED_BYTES - self.unfed.len();
        let (unread, _) = unread.split_at(unread.ceil_char_boundary(room));
        let end = memchr::memchr2(b'\n', b'\r', unread.as_bytes());
        let line = end.and_then(|end| unread.get(..=end)).unwrap_or(unread);
        if line.is_empty() {
            (self.piece, self.taken) = (String::new(), 0);
            return false;
        }
        if self.line_start.ends_with('\n') {
            self.line_start.clear();
        }
        let quoted = line.floor_char_boundary(QUOTED_BYTES.saturating_sub(self.line_start.len()));
        self.line_start.extend(line.get(..quoted));
        if end.is_some() {
            self.line_start.push('\n');
        }
        self.taken += line.len();
        self.unfed.extend_from_slice(line.as_bytes());
        if end.is_some() || self.unfed.len() >= FEED_BYTES {
            let fed = std::mem::take(&mut self.unfed);
            self.next_line.set(Some(fed.into()));
        }
        true
    }
}

fn unnamed(data: String) -> Sent {
    Sent {
        name: String::new(),
        data,
    }
}

fn cut(sample: &str) -> Fault {
    Fault::passing("The agent's stream ended in the middle of an event. A blank line ends each.")
        .with_sample(sample.as_bytes())
}
