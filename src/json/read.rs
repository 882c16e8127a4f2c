//! Reads JSON as people send it, and names the field when it is wrong.
//!
//! `null` counts as absent, and a name matches in camelCase, snake_case or any letter case, which
//! covers ProtoJSON. A decoder is a function from a raw value to a result.

mod list;
mod object;

pub use list::{Quota, filled, list};
pub use object::{Object, object, outermost_object};

use super::{Json, scan};
use crate::error::{Error, Kind, Result, excerpt};
use serde::Deserialize;
pub use serde_json::value::RawValue as Raw;

pub const MAX_DEPTH: usize = 100;
/// An agent wraps the levels that a caller may send in a few of its own.
pub const MAX_PEER_DEPTH: usize = MAX_DEPTH + 20;
/// The most items or members in a list or an object that is taken apart, which a user's data is not.
/// An upstream's artifact may have a part for each chunk, and no task has room for this many chunks.
const MAX_WIDTH: usize = 200_000;

/// Checks a whole body: its encoding, its syntax and its depth.
pub fn document(bytes: &[u8], max_depth: usize) -> Result<&Raw> {
    check_depth(bytes, max_depth)?;
    syntax(bytes)
}

/// The same with no limit on depth, for a caller who checks that before anything recurses.
pub fn syntax(bytes: &[u8]) -> Result<&Raw> {
    parse(bytes)
}

fn parse<'a, T: Deserialize<'a>>(bytes: &'a [u8]) -> Result<T> {
    let malformed = |cause: &dyn std::fmt::Display| {
        Kind::MalformedJson.because(format!("Not valid JSON: {cause}"))
    };
    let text = str::from_utf8(bytes).map_err(|error| malformed(&error))?;
    serde_json::from_str(text.trim_start_matches('\u{feff}')).map_err(|error| malformed(&error))
}

pub fn check_depth(bytes: &[u8], max_depth: usize) -> Result<()> {
    // Counting is much quicker than following the strings, and settles it for most bodies.
    if memchr::memchr2_iter(b'[', b'{', bytes)
        .nth(max_depth)
        .is_none()
    {
        return Ok(());
    }
    let mut depth = 0_usize;
    for (byte, is_quoted) in scan(bytes.iter().copied()) {
        match byte {
            b'[' | b'{' if !is_quoted => depth += 1,
            b']' | b'}' if !is_quoted => depth = depth.saturating_sub(1),
            _ => {}
        }
        if depth > max_depth {
            return Err(Error::invalid(format!(
                "JSON nesting is deeper than {max_depth} levels"
            )));
        }
    }
    Ok(())
}

/// A request's body, which must be an object.
pub fn body(bytes: &[u8]) -> Result<Object<'_>> {
    check_depth(bytes, MAX_DEPTH)?;
    outermost_object(bytes).map_err(|error| match error.kind {
        Kind::MalformedJson => error,
        _ => Error::invalid(format!("The body {}.", error.message)),
    })
}

/// Whether two names differ at most in letter case, and in `_` and `-` between words.
pub fn same_name(one: &str, other: &str) -> bool {
    fn letters(name: &str) -> impl Iterator<Item = u8> {
        name.bytes()
            .filter(|byte| !matches!(byte, b'_' | b'-'))
            .map(|byte| byte.to_ascii_lowercase())
    }
    let marked = |name: &str| matches!(name.as_bytes(), [b'_' | b'-', ..] | [.., b'_' | b'-']);
    letters(one).eq(letters(other)) && marked(one) == marked(other)
}

pub fn is_among(name: &str, names: &[&str]) -> bool {
    names.iter().any(|each| same_name(each, name))
}

pub fn unknown(known: &[&str]) -> Error {
    Error::invalid(format!("is not known here; use {}", known.join(", ")))
}

pub fn missing(name: &str) -> Error {
    Kind::MissingField.because("is required").at(name)
}

/// For a list or an object.
fn typed<'a, T: Deserialize<'a>>(raw: &'a Raw, expected: &str) -> Result<T> {
    let misfit = || Error::invalid(format!("must be {expected}"));
    // serde would quote all of a string in its error, at several times the size.
    if is_string(raw) {
        return Err(misfit());
    }
    serde_json::from_str(raw.get()).map_err(|_| misfit())
}

pub fn string(raw: &Raw) -> Result<String> {
    if !is_string(raw) {
        return Err(Error::invalid("must be a string"));
    }
    super::text::unquote(raw)
        .ok_or_else(|| Error::invalid("must be valid Unicode, with no lone surrogate"))
}

pub fn is_string(raw: &Raw) -> bool {
    matches!(raw.get().as_bytes(), [b'"', ..])
}

/// Whether it is what a peer writes in a field that it has nothing to put in.
pub fn is_nothing(value: &Raw) -> bool {
    match value.get().as_bytes() {
        b"false" | b"0" => true,
        [b'"' | b'{' | b'[', inside @ .., _] => inside.trim_ascii().is_empty(),
        _ => false,
    }
}

pub fn boolean(raw: &Raw) -> Result<bool> {
    raw.get()
        .trim_matches('"')
        .to_ascii_lowercase()
        .parse()
        .map_err(|_| Error::invalid("must be true or false"))
}

/// A whole number of zero or more, which ProtoJSON may quote or write as `2.0`.
pub fn count(raw: &Raw) -> Result<u64> {
    let digits = raw.get().trim_matches('"');
    let digits = digits.strip_suffix(".0").unwrap_or(digits);
    digits
        .parse()
        .map_err(|_| Error::invalid("must be a whole number that is not negative"))
}

pub fn count_within(raw: &Raw, range: std::ops::RangeInclusive<u32>) -> Result<u32> {
    if let Ok(number) = count(raw)
        && let Ok(number) = u32::try_from(number)
        && range.contains(&number)
    {
        return Ok(number);
    }
    Err(Error::invalid(format!(
        "must be a whole number from {} to {}",
        range.start(),
        range.end()
    )))
}

/// A list of strings, or one string of words.
pub fn words(raw: &Raw) -> Result<Vec<String>> {
    if !is_string(raw) {
        return list(raw, string);
    }
    Ok(split_words(&string(raw)?))
}

pub fn split_words(text: &str) -> Vec<String> {
    text.split([' ', ','])
        .filter(|word| !word.is_empty())
        .map(String::from)
        .collect()
}

pub fn json_object(raw: &Raw) -> Result<Json> {
    let json = Json::compact(raw)?;
    if !json.is_object() {
        return Err(Error::invalid("must be a JSON object"));
    }
    Ok(json)
}

/// One of several named values.
pub fn choice<T: Copy>(raw: &Raw, choices: &[(&str, T)]) -> Result<T> {
    let given = string(raw)?;
    if let Some((_, value)) = choices.iter().find(|(name, _)| same_name(name, &given)) {
        return Ok(*value);
    }
    let names: Vec<_> = choices.iter().map(|(name, _)| *name).collect();
    Err(Error::invalid(format!(
        "\"{}\" is not one of {}",
        excerpt(&given, 60),
        names.join(", ")
    )))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_error_names_the_whole_path() {
        let body = object(document(br#"{"parts":[{"text":"a"},{"text":5}]}"#, MAX_DEPTH).unwrap())
            .unwrap();
        let error = body
            .items("parts", |part| object(part)?.need("text", string))
            .unwrap_err();
        assert_eq!(error.to_string(), "parts[1].text: must be a string");
    }

    #[test]
    fn a_byte_order_mark_nulls_and_other_spellings_read_like_clean_input() {
        let body = "\u{feff}{\"Message_ID\":\"m\",\"messageId\":null,\"_messageId\":\"x\",\"taskId\":null}";
        let body = object(document(body.as_bytes(), MAX_DEPTH).unwrap()).unwrap();
        assert_eq!(body.need_text("messageId").unwrap(), "m");
        assert_eq!(body.text("taskId").unwrap(), None);
    }

    #[test]
    fn depth_is_exact_where_every_bracket_nests() {
        let nested = |depth| "[".repeat(depth) + &"]".repeat(depth);
        assert!(check_depth(nested(MAX_DEPTH).as_bytes(), MAX_DEPTH).is_ok());
        assert!(check_depth(nested(MAX_DEPTH + 1).as_bytes(), MAX_DEPTH).is_err());
    }

    #[test]
    fn a_body_that_is_no_object_is_told_apart_from_one_that_is_no_json() {
        let kind = |text: &str| body(text.as_bytes()).err().map(|error| error.kind);
        assert_eq!(kind(" {\"a\":[1]}\n"), None);
        assert_eq!(kind("[1]"), Some(Kind::Invalid));
        assert_eq!(kind("[1"), Some(Kind::MalformedJson));
        assert_eq!(kind("{\"a\":1} 2"), Some(Kind::MalformedJson));
    }

    #[test]
    fn depth_is_counted_outside_strings_only() {
        let nested = |depth| format!("{}\"[[[\"{}", "[".repeat(depth), "]".repeat(depth));
        assert!(document(nested(100).as_bytes(), MAX_DEPTH).is_ok());
        assert_eq!(
            document(nested(101).as_bytes(), MAX_DEPTH)
                .unwrap_err()
                .kind,
            Kind::Invalid
        );
    }
}
