//! Makes one object of the metadata of several chunks.

use super::{Json, Out, read};
use crate::error::{Error, Result};
use hashlink::LinkedHashMap;

/// Taken apart, a short member is twenty times its size.
const MAX_MERGED_KEYS: usize = 20_000;

impl Json {
    /// The members of all these objects. On a shared key, the last one's.
    pub fn merge(objects: &[&Self]) -> Result<Self> {
        with_each_key_once(objects).or_else(|_| strung_together(objects))
    }

    /// The same for any number of objects. One alone is kept exactly as it is.
    pub fn merge_all<'a>(objects: impl IntoIterator<Item = &'a Self>) -> Option<Self> {
        let objects: Vec<&Self> = objects.into_iter().collect();
        match objects.as_slice() {
            [] => None,
            [one] => Some((*one).clone()),
            several => Self::merge(several).ok(),
        }
    }
}

/// Fails if there are too many keys, or if one is not valid Unicode.
fn with_each_key_once(objects: &[&Json]) -> Result<Json> {
    let mut members = LinkedHashMap::new();
    for object in objects {
        for (key, value) in read::object(object.raw())?.into_members() {
            members.insert(key, value);
            if members.len() > MAX_MERGED_KEYS {
                return Err(Error::internal("too many keys to merge"));
            }
        }
    }
    let members = members
        .iter()
        .map(|(key, value)| (key.as_ref(), Out::Raw(value.get())));
    Json::build(Out::Object(members.collect()))
}

/// A key may stand twice in this, and parsers then take the later one.
fn strung_together(objects: &[&Json]) -> Result<Json> {
    let mut whole = Vec::with_capacity(objects.iter().map(|object| object.text().len()).sum());
    whole.push(b'{');
    for object in objects {
        if let [b'{', members @ .., b'}'] = object.text().as_bytes()
            && !members.is_empty()
        {
            if whole.len() > 1 {
                whole.push(b',');
            }
            whole.extend_from_slice(members);
        }
    }
    whole.push(b'}');
    Json::from_bytes(whole)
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
