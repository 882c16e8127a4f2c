//! JSON output that borrows its content. Unlike `serde_json::Value` it copies nothing, keeps raw
//! numbers, leaves out absent members and builds list items only as they are written.

use super::{Json, Rope, Text, text};
use std::borrow::Cow;
use std::rc::Rc;

pub enum Out<'a> {
    /// Left out of an object.
    Absent,
    Bool(bool),
    Number(u64),
    Text(Cow<'a, str>),
    /// Several texts, written as one string.
    Joined(Vec<&'a str>),
    /// The same, of texts that the output can refer to in place of copying them.
    Texts(Vec<Fragment<'a>>),
    Json(Json),
    /// JSON text.
    Raw(&'a str),
    Rendered(Rope),
    Shared(Rc<Rope>),
    Object(Vec<(&'a str, Out<'a>)>),
    /// Gives the next item. A boxed iterator would bring every iterator method into the wasm.
    List(Box<dyn FnMut() -> Option<Out<'a>> + 'a>),
}

/// A stretch of a string.
pub enum Fragment<'a> {
    /// It is copied.
    Short(&'a str),
    Text(&'a Text),
    Json(&'a Json),
}

impl<'a> Fragment<'a> {
    pub fn as_str(&self) -> &'a str {
        match *self {
            Self::Short(text) => text,
            Self::Text(text) => text,
            Self::Json(json) => json.text(),
        }
    }
}

/// `object! { "id": id, "name": optional_name }`
macro_rules! object {
    ($($key:tt: $value:expr),* $(,)?) => {
        $crate::json::Out::Object(vec![$(($key, $crate::json::Out::from($value))),*])
    };
}
pub(crate) use object;

impl<'a> Out<'a> {
    pub const NULL: Self = Self::Raw("null");
    pub const EMPTY_LIST: Self = Self::Raw("[]");

    pub fn list<T: Into<Self> + 'a>(items: impl IntoIterator<Item = T, IntoIter: 'a>) -> Self {
        let mut items = items.into_iter();
        Self::List(Box::new(move || items.next().map(Into::into)))
    }

    /// A list of strings that is left out when empty.
    pub fn strings(items: &'a [String]) -> Self {
        Self::list(items).when(!items.is_empty())
    }

    pub fn when(self, present: bool) -> Self {
        if present { self } else { Self::Absent }
    }

    /// This object with the members of another after its own. Both must be [`Self::Object`]s.
    pub fn and(mut self, more: Self) -> Self {
        match (&mut self, more) {
            (Self::Object(members), Self::Object(more)) => members.extend(more),
            _ => debug_assert!(false, "only objects can be joined"),
        }
        self
    }

    pub fn render(self) -> Rope {
        let mut rope = Rope::default();
        self.write(&mut rope);
        rope
    }

    pub fn into_string(self) -> String {
        self.render().into_string()
    }

    pub fn write(self, to: &mut Rope) {
        match self {
            Self::Absent => to.push(b"null"),
            Self::Bool(value) => to.push(if value { b"true" } else { b"false" }),
            Self::Number(value) => to.push(value.to_string().as_bytes()),
            Self::Text(text) => write_string(&[&text], to),
            Self::Joined(texts) => write_string(&texts, to),
            Self::Texts(fragments) => {
                to.push(b"\"");
                for fragment in fragments {
                    match fragment {
                        Fragment::Short(short) => text::escape(short, &mut *to),
                        Fragment::Text(text) => to.push_text(text),
                        Fragment::Json(json) => to.push_quoted(json),
                    }
                }
                to.push(b"\"");
            }
            Self::Json(json) => to.push_json(&json),
            Self::Raw(json) => to.push(text::on_one_line(json).as_bytes()),
            Self::Rendered(json) => to.append(json),
            Self::Shared(json) => to.share(&json),
            Self::Object(members) => {
                to.push(b"{");
                let present = members
                    .into_iter()
                    .filter(|(_, value)| !matches!(value, Self::Absent));
                for (index, (key, value)) in present.enumerate() {
                    to.push(if index == 0 { b"" } else { b"," });
                    write_string(&[key], to);
                    to.push(b":");
                    value.write(to);
                }
                to.push(b"}");
            }
            Self::List(items) => {
                to.push(b"[");
                for (index, item) in std::iter::from_fn(items).enumerate() {
                    to.push(if index == 0 { b"" } else { b"," });
                    item.write(to);
                }
                to.push(b"]");
            }
        }
    }
}

fn write_string(texts: &[&str], to: &mut Rope) {
    to.push(b"\"");
    for text in texts {
        text::escape(text, &mut *to);
    }
    to.push(b"\"");
}

macro_rules! conversions {
    ($($from:ty => $convert:expr;)*) => {$(
        impl<'a> From<$from> for Out<'a> {
            fn from(value: $from) -> Self {
                $convert(value)
            }
        }
    )*};
}

conversions! {
    bool => Self::Bool;
    u64 => Self::Number;
    u32 => |number: u32| Self::Number(number.into());
    u16 => |number: u16| Self::Number(number.into());
    &'a str => |text| Self::Text(Cow::Borrowed(text));
    &'a String => |text: &'a String| Self::Text(Cow::Borrowed(text));
    String => |text| Self::Text(Cow::Owned(text));
    &'a Text => |text| Self::Texts(vec![Fragment::Text(text)]);
    Json => Self::Json;
    &'a Json => |json: &'a Json| Self::Json(json.clone());
}

impl<'a, T: Into<Out<'a>>> From<Option<T>> for Out<'a> {
    fn from(value: Option<T>) -> Self {
        value.map_or(Self::Absent, Into::into)
    }
}
