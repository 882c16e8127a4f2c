//! Reads JSON as people send it, and names the field when it is wrong.
//!
//! `null` counts as absent, and a name matches in camelCase, snake_case or any letter case, which
//! covers ProtoJSON. A decoder is a function from a raw value to a result.

use super::{Json, scan};
use crate::error::{Error, Kind, Result, excerpt};
use serde::de::{Deserialize, Deserializer, MapAccess, SeqAccess, Visitor};
pub use serde_json::value::RawValue as Raw;
use std::borrow::Cow;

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

/// The [`syntax`] of a body and then its [`object`], in one pass if both are good.
pub fn outermost_object(bytes: &[u8]) -> Result<Object<'_>> {
    if bytes.starts_with(b"{")
        && let Ok(members) = parse::<Members<'_>>(bytes)
        && !members.has_more
    {
        return Ok(members.kept);
    }
    object(syntax(bytes)?)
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
    for (byte, is_quoted) in scan(bytes) {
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

#[derive(Default)]
pub struct Object<'a>(Vec<(Key<'a>, &'a Raw)>);

#[derive(serde::Deserialize)]
struct Key<'a>(#[serde(borrow)] Cow<'a, str>);

impl<'a> Object<'a> {
    pub const EMPTY: Self = Self(Vec::new());

    pub fn members(&self) -> impl Iterator<Item = (&str, &'a Raw)> {
        self.0.iter().map(|(key, value)| (&*key.0, *value))
    }

    pub fn into_members(self) -> impl Iterator<Item = (Cow<'a, str>, &'a Raw)> {
        self.0.into_iter().map(|(key, value)| (key.0, value))
    }

    fn named(&self, name: &str) -> impl DoubleEndedIterator<Item = &'a Raw> {
        self.0
            .iter()
            .filter(move |(key, _)| same_name(&key.0, name))
            .map(|(_, value)| *value)
    }

    /// The member, even if it is `null`.
    pub fn nullable(&self, name: &str) -> Option<&'a Raw> {
        self.named(name).next_back()
    }

    pub fn raw(&self, name: &str) -> Option<&'a Raw> {
        self.named(name).rfind(|value| value.get() != "null")
    }

    pub fn has(&self, name: &str) -> bool {
        self.raw(name).is_some()
    }

    pub fn get<T>(
        &self,
        name: &str,
        decode: impl FnOnce(&'a Raw) -> Result<T>,
    ) -> Result<Option<T>> {
        self.raw(name)
            .map(|value| decode(value).map_err(|error| error.at(name)))
            .transpose()
    }

    pub fn need<T>(&self, name: &str, decode: impl FnOnce(&'a Raw) -> Result<T>) -> Result<T> {
        self.get(name, decode)?.ok_or_else(|| missing(name))
    }

    /// For a peer's field that a call can do without: one that cannot be read counts as absent.
    pub fn loose<T>(&self, name: &str, decode: impl FnOnce(&'a Raw) -> Result<T>) -> Option<T> {
        decode(self.raw(name)?).ok()
    }

    /// Likewise a text that is not empty, or a number as its digits.
    pub fn loose_text(&self, name: &str) -> Option<String> {
        let raw = self.raw(name)?;
        if raw.get().starts_with(|first: char| first.is_ascii_digit()) {
            return Some(raw.get().to_owned());
        }
        string(raw).ok().filter(|text| !text.is_empty())
    }

    /// Likewise the items of a list that can be read.
    pub fn loose_items<T>(
        &self,
        name: &str,
        mut decode: impl FnMut(&'a Raw) -> Result<T>,
    ) -> Vec<T> {
        let Some(items) = self.loose(name, |raw| list(raw, Ok)) else {
            return Vec::new();
        };
        items
            .into_iter()
            .filter_map(|item| decode(item).ok())
            .collect()
    }

    /// Likewise the objects in a list, one at a time: taken apart, each can be eight times its size.
    pub fn loose_objects(&self, name: &str) -> impl Iterator<Item = Self> + use<'a> {
        let items = self.loose_items(name, Ok);
        items.into_iter().filter_map(|item| object(item).ok())
    }

    /// A string, where the empty one means absent, as it does in ProtoJSON.
    pub fn text(&self, name: &str) -> Result<Option<String>> {
        Ok(self.get(name, string)?.filter(|text| !text.is_empty()))
    }

    pub fn need_text(&self, name: &str) -> Result<String> {
        self.text(name)?.ok_or_else(|| missing(name))
    }

    pub fn flag(&self, name: &str) -> Result<bool> {
        Ok(self.get(name, boolean)?.unwrap_or(false))
    }

    /// A list that may be absent.
    pub fn items<T>(&self, name: &str, decode: impl FnMut(&'a Raw) -> Result<T>) -> Result<Vec<T>> {
        Ok(self.get(name, |raw| list(raw, decode))?.unwrap_or_default())
    }

    pub fn metadata(&self) -> Result<Option<Json>> {
        self.get("metadata", json_object)
    }

    /// For settings, where a misspelt name must not pass in silence.
    pub fn allow_only(&self, known: &[&str]) -> Result<()> {
        for (key, _) in self.members() {
            if !known.iter().any(|name| same_name(key, name)) {
                return Err(unknown(known).at(key));
            }
        }
        Ok(())
    }
}

/// An object's members. Those past [`MAX_WIDTH`] are noticed, but not kept.
#[derive(Default)]
struct Members<'a> {
    kept: Object<'a>,
    has_more: bool,
}

impl<'de> Deserialize<'de> for Members<'de> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_map(Self::default())
    }
}

impl<'de> Visitor<'de> for Members<'de> {
    type Value = Self;

    fn expecting(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("an object")
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut map: A) -> Result<Self, A::Error> {
        while let Some(member) = map.next_entry()? {
            if self.kept.0.len() < MAX_WIDTH {
                self.kept.0.push(member);
            } else {
                self.has_more = true;
            }
        }
        Ok(self)
    }
}

/// Likewise a list's items.
#[derive(Default)]
struct Items<'a> {
    kept: Vec<&'a Raw>,
    has_more: bool,
}

impl<'de> Deserialize<'de> for Items<'de> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_seq(Self::default())
    }
}

impl<'de> Visitor<'de> for Items<'de> {
    type Value = Self;

    fn expecting(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("an array")
    }

    fn visit_seq<A: SeqAccess<'de>>(mut self, mut list: A) -> Result<Self, A::Error> {
        while let Some(item) = list.next_element()? {
            if self.kept.len() < MAX_WIDTH {
                self.kept.push(item);
            } else {
                self.has_more = true;
            }
        }
        Ok(self)
    }
}

/// Counts things of one kind as they are decoded, in however many lists they lie.
pub struct Quota {
    limit: usize,
    /// What is counted, and in what: "parts in one send".
    what: &'static str,
    taken: usize,
}

impl Quota {
    pub fn new(limit: usize, what: &'static str) -> Self {
        Self {
            limit,
            what,
            taken: 0,
        }
    }

    /// A [`list`] whose items are all counted before any is decoded.
    pub fn list<'a, T>(
        &mut self,
        raw: &'a Raw,
        decode: impl FnMut(&'a Raw) -> Result<T>,
    ) -> Result<Vec<T>> {
        decode_each(self.take(raw)?, decode)
    }

    fn take<'a>(&mut self, raw: &'a Raw) -> Result<Vec<&'a Raw>> {
        let items: Items<'_> = typed(raw, "an array")?;
        self.taken += items.kept.len();
        if items.has_more || self.taken > self.limit {
            return Err(Error::invalid(format!(
                "goes past the limit of {} {}",
                self.limit, self.what
            )));
        }
        Ok(items.kept)
    }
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

pub fn object(raw: &Raw) -> Result<Object<'_>> {
    let members: Members<'_> = typed(raw, "a JSON object")?;
    if members.has_more {
        return Err(Error::invalid(format!(
            "goes past the limit of {MAX_WIDTH} fields in one object"
        )));
    }
    Ok(members.kept)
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

pub fn list<'a, T>(raw: &'a Raw, decode: impl FnMut(&'a Raw) -> Result<T>) -> Result<Vec<T>> {
    Quota::new(MAX_WIDTH, "items in one list").list(raw, decode)
}

fn decode_each<'a, T>(
    items: Vec<&'a Raw>,
    mut decode: impl FnMut(&'a Raw) -> Result<T>,
) -> Result<Vec<T>> {
    let mut decoded = Vec::with_capacity(items.len().min(1024));
    for (index, item) in items.into_iter().enumerate() {
        decoded.push(decode(item).map_err(|error| error.at_index(index))?);
    }
    Ok(decoded)
}

pub fn filled<T>(items: Vec<T>) -> Result<Vec<T>> {
    if items.is_empty() {
        return Err(Error::invalid("must not be empty"));
    }
    Ok(items)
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
