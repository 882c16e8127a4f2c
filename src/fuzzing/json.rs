//! JSON: reading, compacting, merging and the canonical form.

use super::check;
use crate::json::read::{self, Raw};
use crate::json::{Json, canonical};
use serde_json::Value;
use std::collections::HashSet;

/// Input: a document. If it is a list, each item is also compared and merged with the next.
pub fn document(input: &[u8]) {
    let raw = match read::document(input, read::MAX_DEPTH) {
        Ok(raw) => raw,
        Err(error) => return check::refusal(&error),
    };
    let json = Json::compact(raw).unwrap();
    check::survives_storage(&json);
    assert_eq!(Json::compact(json.raw()).unwrap(), json);
    assert_eq!(meaning(raw), meaning(json.raw()));
    // Where a key is repeated, its order decides the meaning.
    if !repeats_a_key(raw) {
        assert_eq!(
            canonical(json.text().as_bytes()),
            canonical(respell(raw).as_bytes())
        );
    }
    if let Ok(items) = read::list(json.raw(), Json::compact) {
        for pair in items.windows(2) {
            compare_and_merge(&pair[0], &pair[1]);
        }
    }
}

fn compare_and_merge(older: &Json, newer: &Json) {
    if canonical(older.text().as_bytes()) == canonical(newer.text().as_bytes()) {
        assert_eq!(meaning(older.raw()), meaning(newer.raw()));
    }
    if let Some(Value::Object(mut expected)) = meaning(older.raw())
        && let Some(Value::Object(added)) = meaning(newer.raw())
    {
        expected.extend(added);
        let merged = Json::merge(&[older, newer]).unwrap();
        assert_eq!(meaning(merged.raw()), Some(Value::Object(expected)));
    }
}

/// serde_json's reading. It has none for a lone surrogate, or for a number beyond a float.
fn meaning(raw: &Raw) -> Option<Value> {
    serde_json::from_str(raw.get()).ok()
}

/// The same value, with its members in reverse order and every character escaped.
fn respell(raw: &Raw) -> String {
    if let Ok(object) = read::object(raw) {
        let mut members = Vec::new();
        for (key, value) in object.members() {
            members.push(format!("{}:{}", escaped(key), respell(value)));
        }
        members.reverse();
        return format!("{{{}}}", members.join(","));
    }
    if let Ok(items) = read::list(raw, |item| Ok(respell(item))) {
        return format!("[{}]", items.join(","));
    }
    match read::string(raw) {
        Ok(text) => escaped(&text),
        Err(_) => Json::compact(raw).unwrap().text().to_owned(),
    }
}

fn escaped(text: &str) -> String {
    let units: String = text
        .encode_utf16()
        .map(|unit| format!("\\u{unit:04x}"))
        .collect();
    format!("\"{units}\"")
}

fn repeats_a_key(raw: &Raw) -> bool {
    if let Ok(object) = read::object(raw) {
        let mut keys = HashSet::new();
        for (key, value) in object.members() {
            if !keys.insert(key) || repeats_a_key(value) {
                return true;
            }
        }
    }
    read::list(raw, Ok).is_ok_and(|items| items.into_iter().any(repeats_a_key))
}
