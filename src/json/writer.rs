//! Turns an [`Out`] into bytes. It can stop after any few of them, so output need not be in memory whole.

use super::write::Items;
use super::{Fragment, Out, Rope, text};
use std::borrow::Cow;
use std::vec;

/// How much is copied at a time.
const STEP_BYTES: usize = 4 * 1024;

pub struct Writer<'a> {
    /// The innermost is last.
    unfinished: Vec<Rest<'a>>,
}

/// What is left of a value. A comma stands before its next member or item, once it has had one.
enum Rest<'a> {
    Whole(Out<'a>),
    Members(vec::IntoIter<(&'a str, Out<'a>)>, &'static [u8]),
    Items(Items<'a, Out<'a>>, &'static [u8]),
    Sequence(Items<'a, Out<'a>>),
    Fragments(Items<'a, Fragment<'a>>),
    /// The inside of a string.
    Text(&'a str),
    Raw(&'a str),
}

impl<'a> Writer<'a> {
    pub fn new(value: Out<'a>) -> Self {
        Self {
            unfinished: vec![Rest::Whole(value)],
        }
    }

    pub fn is_done(&self) -> bool {
        self.unfinished.is_empty()
    }

    /// Stops once the rope has this length.
    pub fn write_until(&mut self, length: usize, to: &mut Rope) {
        while to.len() < length
            && let Some(rest) = self.unfinished.pop()
        {
            self.go_on(rest, to);
        }
    }

    /// All of it, in short ropes.
    pub fn steps(mut self) -> impl Iterator<Item = Rope> {
        std::iter::from_fn(move || {
            let mut step = Rope::default();
            self.write_until(STEP_BYTES, &mut step);
            Some(step).filter(|step| step.len() > 0)
        })
    }

    fn go_on(&mut self, rest: Rest<'a>, to: &mut Rope) {
        match rest {
            Rest::Whole(value) => self.begin(value, to),
            Rest::Members(mut members, comma) => {
                let present = members.find(|(_, value)| !matches!(value, Out::Absent));
                let Some((key, value)) = present else {
                    return to.push(b"}");
                };
                to.push(comma);
                write_string(key, to);
                to.push(b":");
                self.unfinished.push(Rest::Members(members, b","));
                self.begin(value, to);
            }
            Rest::Items(mut items, comma) => {
                let Some(item) = items() else {
                    return to.push(b"]");
                };
                to.push(comma);
                self.unfinished.push(Rest::Items(items, b","));
                self.begin(item, to);
            }
            Rest::Sequence(mut items) => {
                let Some(item) = items() else { return };
                self.unfinished.push(Rest::Sequence(items));
                self.begin(item, to);
            }
            Rest::Fragments(mut fragments) => {
                let Some(fragment) = fragments() else {
                    return to.push(b"\"");
                };
                self.unfinished.push(Rest::Fragments(fragments));
                match fragment {
                    Fragment::Short(short) => self.go_on(Rest::Text(short), to),
                    Fragment::Text(text) => to.push_text(text),
                    Fragment::Json(json) => to.push_quoted(json),
                }
            }
            Rest::Text(unescaped) => text::escape(self.first_step(unescaped, Rest::Text), to),
            Rest::Raw(json) => {
                to.push(text::on_one_line(self.first_step(json, Rest::Raw)).as_bytes());
            }
        }
    }

    fn begin(&mut self, value: Out<'a>, to: &mut Rope) {
        match value {
            Out::Absent => to.push(b"null"),
            Out::Bool(value) => to.push(if value { b"true" } else { b"false" }),
            Out::Number(value) => to.push(value.to_string().as_bytes()),
            Out::Text(Cow::Borrowed(long)) if long.len() > STEP_BYTES => {
                self.begin(Out::texts([Fragment::Short(long)]), to);
            }
            Out::Text(text) => write_string(&text, to),
            Out::Json(json) => to.push_json(&json),
            Out::Raw(json) => self.go_on(Rest::Raw(json), to),
            Out::Rendered(json) => to.append(json),
            Out::Shared(json) => to.share(&json),
            Out::Texts(fragments) => {
                to.push(b"\"");
                self.unfinished.push(Rest::Fragments(fragments));
            }
            Out::Object(members) => {
                to.push(b"{");
                self.unfinished
                    .push(Rest::Members(members.into_iter(), b""));
            }
            Out::List(items) => {
                to.push(b"[");
                self.unfinished.push(Rest::Items(items, b""));
            }
            Out::Sequence(items) => self.unfinished.push(Rest::Sequence(items)),
        }
    }

    /// Leaves what follows that for later.
    fn first_step(&mut self, text: &'a str, rest: fn(&'a str) -> Rest<'a>) -> &'a str {
        let (step, later) = text.split_at(text.ceil_char_boundary(STEP_BYTES));
        if !later.is_empty() {
            self.unfinished.push(rest(later));
        }
        step
    }
}

fn write_string(text: &str, to: &mut Rope) {
    to.push(b"\"");
    text::escape(text, &mut *to);
    to.push(b"\"");
}
