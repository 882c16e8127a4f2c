//! Makes one object of the metadata of several chunks.

use super::read::{self, Raw};
use super::{Json, Out};
use crate::error::Result;
use hashlink::LinkedHashMap;
use std::borrow::Cow;

/// Taken apart, a short member is twenty times its size.
const MAX_MERGED_KEYS: usize = 20_000;
/// A key with an escape in it is copied.
const MAX_KEY_BYTES: usize = 1024 * 1024;

impl Json {
    /// The members of all these objects. On a shared key, the last one's.
    pub fn merge(objects: &[&Self]) -> Result<Self> {
        Self::build(Out::merged(objects.iter().copied()))
    }

    /// The same for any number of objects. One alone is kept exactly as it is.
    pub fn merge_all<'a>(objects: impl IntoIterator<Item = &'a Self>) -> Option<Self> {
        match Out::merged(objects) {
            Out::Absent => None,
            Out::Json(one) => Some(one),
            several => Self::build(several).ok(),
        }
    }
}

impl<'a> Out<'a> {
    /// As [`Json::merge_all`], with no copy made.
    pub fn merged(objects: impl IntoIterator<Item = &'a Json>) -> Self {
        let objects: Vec<&Json> = objects.into_iter().collect();
        match objects.as_slice() {
            [] => Self::Absent,
            [one] => Self::from(*one),
            several => match by_key(several) {
                Some(members) => in_braces(members.into_iter().map(member)),
                None => in_braces(insides(objects)),
            },
        }
    }

    /// The object with this member at its end, in place of any other of that key.
    pub fn with_member(object: &'a Json, key: &'a str, value: Self) -> Self {
        let last = [Self::sequence([key.into(), Self::Raw(":"), value])];
        match by_key(&[object]) {
            Some(mut members) => {
                members.remove(key);
                in_braces(members.into_iter().map(member).chain(last))
            }
            None => in_braces(insides(vec![object]).chain(last)),
        }
    }
}

/// `None` if there are too many keys, or if one is not valid Unicode.
fn by_key<'a>(objects: &[&'a Json]) -> Option<LinkedHashMap<Cow<'a, str>, &'a Raw>> {
    let (mut members, mut key_bytes) = (LinkedHashMap::new(), 0);
    for object in objects {
        for (key, value) in read::object(object.raw()).ok()?.into_members() {
            if !members.contains_key(&key) {
                key_bytes += key.len();
            }
            members.insert(key, value);
            if members.len() > MAX_MERGED_KEYS || key_bytes > MAX_KEY_BYTES {
                return None;
            }
        }
    }
    Some(members)
}

fn member<'a>((key, value): (Cow<'a, str>, &'a Raw)) -> Out<'a> {
    Out::sequence([Out::Text(key), Out::Raw(":"), Out::Raw(value.get())])
}

/// A key may stand twice in these, and parsers then take the later one.
fn insides(objects: Vec<&Json>) -> impl Iterator<Item = Out<'_>> {
    let insides = objects
        .into_iter()
        .filter_map(|object| object.text().strip_prefix('{')?.strip_suffix('}'));
    insides.filter(|inside| !inside.is_empty()).map(Out::Raw)
}

fn in_braces<'a>(members: impl Iterator<Item = Out<'a>> + 'a) -> Out<'a> {
    let separated = members.flat_map(|member| [Out::Raw(","), member]).skip(1);
    Out::sequence([Out::Raw("{"), Out::sequence(separated), Out::Raw("}")])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_newer_member_wins() {
        let merged = Json::merge_all(&[
            Json::of(r#"{"a":1.0,"b":2}"#),
            Json::of(r#"{"b":null,"c":[]}"#),
        ]);
        assert_eq!(merged.unwrap().text(), r#"{"a":1.0,"b":null,"c":[]}"#);
    }

    #[test]
    fn none_is_lost_among_very_many() {
        let mut objects: Vec<_> = (0..=MAX_MERGED_KEYS)
            .map(|key| Json::of(&format!(r#"{{"{key}":0}}"#)))
            .collect();
        objects.extend([Json::of("{}"), Json::of(r#"{"7":1}"#)]);
        let merged: serde_json::Map<_, _> =
            serde_json::from_str(Json::merge_all(&objects).unwrap().text()).unwrap();
        assert_eq!(merged.len(), MAX_MERGED_KEYS + 1);
        assert_eq!(merged["7"], 1);
    }
}
