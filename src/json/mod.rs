//! JSON that keeps users' data as it was sent: no number passes through a float.

mod canonical;
mod deferred;
mod long;
mod merge;
pub mod read;
mod rope;
mod text;
mod write;
mod writer;

pub use canonical::canonical;
pub use deferred::MAX_WRITTEN_BYTES;
pub use long::LongestString;
pub use rope::{Rope, steps};
pub use text::{Text, escaped_length};
pub(crate) use write::object;
pub use write::{Fragment, Out};

use crate::error::{Error, Result};
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use std::io;
use std::rc::Rc;

/// A user's JSON value, verbatim but for white space, so that it fits on one SSE or log line.
///
/// It stays in its box, since a move into the `Rc` would copy megabytes.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Json(Rc<Box<RawValue>>);

impl Json {
    pub fn compact(raw: &RawValue) -> Result<Self> {
        let mut kept = Vec::with_capacity(raw.get().len());
        for (byte, is_quoted) in scan(raw.get().bytes()) {
            if is_quoted || !byte.is_ascii_whitespace() {
                kept.push(byte);
            }
        }
        Self::from_bytes(kept)
    }

    /// A string or a number has no white space to take out.
    pub fn of_scalar(raw: &RawValue) -> Self {
        Self(raw.to_owned().into())
    }

    pub fn build(value: Out<'_>) -> Result<Self> {
        Self::from_bytes(value.render().into_vec())
    }

    pub fn of_value(value: &impl Serialize) -> Result<Self> {
        Self::from_bytes(save(value)?.into_vec())
    }

    fn from_bytes(bytes: Vec<u8>) -> Result<Self> {
        let text = String::from_utf8(bytes).map_err(Error::internal)?;
        let raw = RawValue::from_string(text).map_err(Error::internal)?;
        Ok(Self(raw.into()))
    }

    pub fn text(&self) -> &str {
        self.0.get()
    }

    pub fn raw(&self) -> &RawValue {
        &self.0
    }

    pub fn is_object(&self) -> bool {
        self.text().starts_with('{')
    }
}

impl PartialEq for Json {
    fn eq(&self, other: &Self) -> bool {
        self.text() == other.text()
    }
}

/// Each byte of JSON text, and whether it belongs to a string.
fn scan(json: impl IntoIterator<Item = u8>) -> impl Iterator<Item = (u8, bool)> {
    let mut is_quoted = false;
    let mut is_escaped = false;
    json.into_iter().map(move |byte| {
        let was_quoted = is_quoted;
        match byte {
            _ if is_escaped => is_escaped = false,
            b'\\' => is_escaped = is_quoted,
            b'"' => is_quoted = !is_quoted,
            _ => {}
        }
        (byte, was_quoted || is_quoted)
    })
}

/// Reads what this program wrote itself: stored data, and messages between the edge and objects.
pub fn load<'a, T: Deserialize<'a>>(bytes: &'a [u8]) -> Result<T> {
    let text = str::from_utf8(bytes).map_err(Error::internal)?;
    serde_json::from_str(text).map_err(|error| {
        // serde's own message may quote a user's text, which must stay out of the logs.
        Error::internal(format!(
            "unreadable {} at column {}",
            std::any::type_name::<T>(),
            error.column()
        ))
    })
}

/// The counterpart of [`load`].
pub fn save(value: &impl Serialize) -> Result<Rope> {
    let mut rope = Rope::default();
    serde_json::to_writer(&mut rope, value).map_err(Error::internal)?;
    Ok(rope)
}

/// The same at the end of a rope. Returns false as soon as that would pass `limit`: escapes can make
/// a text six times as long.
pub fn write_up_to(rope: &mut Rope, value: &impl Serialize, limit: u64) -> Result<bool> {
    match serde_json::to_writer(Limited { rope, limit }, value) {
        Ok(()) => Ok(true),
        Err(error) if error.is_io() => Ok(false),
        Err(error) => Err(Error::internal(error)),
    }
}

struct Limited<'a> {
    rope: &'a mut Rope,
    limit: u64,
}

impl io::Write for Limited<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if (self.rope.len() + bytes.len()) as u64 > self.limit {
            return Err(io::ErrorKind::FileTooLarge.into());
        }
        self.rope.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

#[cfg(test)]
impl Json {
    pub fn of(text: &str) -> Self {
        Self::compact(serde_json::from_str(text).unwrap()).unwrap()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn compacting_keeps_numbers_and_the_space_inside_strings() {
        let json = Json::of("{ \"a b\\\" \\\\\" :\n [1.0, 3, 12345678901234567890, 1e400] }");
        assert_eq!(
            json.text(),
            r#"{"a b\" \\":[1.0,3,12345678901234567890,1e400]}"#
        );
    }

    #[test]
    fn a_limit_counts_the_escapes() {
        let fits = |limit| write_up_to(&mut Rope::default(), &"\u{1}", limit).unwrap();
        assert_eq!((fits(7), fits(8)), (false, true));
    }
}
