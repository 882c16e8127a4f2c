//! JSON output that borrows its content. Unlike `serde_json::Value` it copies nothing, keeps raw
//! numbers, leaves out absent members and builds list items only as they are written.

use super::writer::Writer;
use super::{Json, Rope, Text};
use std::borrow::Cow;
use std::rc::Rc;

pub enum Out<'a> {
    /// Left out of an object.
    Absent,
    Bool(bool),
    Number(u64),
    Text(Cow<'a, str>),
    /// Several texts, written as one string.
    Texts(Items<'a, Fragment<'a>>),
    Json(Json),
    /// JSON text.
    Raw(&'a str),
    Rendered(Rope),
    Shared(Rc<Rope>),
    Object(Vec<(&'a str, Out<'a>)>),
    List(Items<'a, Out<'a>>),
    /// One after another, with nothing between them.
    Sequence(Items<'a, Out<'a>>),
}

/// Gives the next. A boxed iterator would bring every iterator method into the wasm.
pub type Items<'a, T> = Box<dyn FnMut() -> Option<T> + 'a>;

/// A stretch of a string.
#[derive(Clone, Copy)]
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

    pub fn texts(fragments: impl IntoIterator<Item = Fragment<'a>, IntoIter: 'a>) -> Self {
        let mut fragments = fragments.into_iter();
        Self::Texts(Box::new(move || fragments.next()))
    }

    pub fn sequence(values: impl IntoIterator<Item = Self, IntoIter: 'a>) -> Self {
        let mut values = values.into_iter();
        Self::Sequence(Box::new(move || values.next()))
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
        Writer::new(self).write_until(usize::MAX, to);
    }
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
    &'a Text => |text| Self::texts([Fragment::Text(text)]);
    Json => Self::Json;
    &'a Json => |json: &'a Json| Self::Json(json.clone());
}

impl<'a, T: Into<Out<'a>>> From<Option<T>> for Out<'a> {
    fn from(value: Option<T>) -> Self {
        value.map_or(Self::Absent, Into::into)
    }
}
