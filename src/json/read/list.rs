//! A list's items, counted before any is decoded.

use super::{MAX_WIDTH, Raw, typed};
use crate::error::{Error, Result};
use serde::de::{Deserialize, Deserializer, SeqAccess, Visitor};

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
    decoded.shrink_to_fit();
    Ok(decoded)
}

pub fn filled<T>(items: Vec<T>) -> Result<Vec<T>> {
    if items.is_empty() {
        return Err(Error::invalid("must not be empty"));
    }
    Ok(items)
}

/// Those past [`MAX_WIDTH`] are noticed, but not kept.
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
