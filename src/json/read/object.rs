//! An object's members, found by name however it is spelt.

use super::{
    MAX_WIDTH, Raw, boolean, json_object, list, missing, parse, same_name, string, syntax, typed,
    unknown,
};
use crate::error::{Error, Result};
use crate::json::Json;
use serde::de::{Deserialize, Deserializer, MapAccess, Visitor};
use std::borrow::Cow;

pub fn object(raw: &Raw) -> Result<Object<'_>> {
    let members: Members<'_> = typed(raw, "a JSON object")?;
    if members.has_more {
        return Err(Error::invalid(format!(
            "goes past the limit of {MAX_WIDTH} fields in one object"
        )));
    }
    Ok(members.kept)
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
