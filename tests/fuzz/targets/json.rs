//! JSON reading, compacting, merging and the canonical form. Input: a document.

#![no_main]

use a2a_edge_fuzz::check;
use a2a_edge_fuzz::json::read::{self, Raw};
use a2a_edge_fuzz::json::{Json, canonical};
use serde_json::Value;

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let raw = match read::document(input, read::MAX_DEPTH) {
        Ok(raw) => raw,
        Err(error) => return check::refusal(&error),
    };
    let json = Json::compact(raw).unwrap();
    check::survives_storage(&json);
    assert_eq!(Json::compact(json.raw()).unwrap(), json);
    assert_eq!(meaning(raw), meaning(json.raw()));
    // Where a key is repeated, its order decides the meaning.
    assert!(
        repeats_a_key(raw)
            || canonical(json.text().as_bytes()) == canonical(respell(raw).as_bytes())
    );

    let items = read::list(json.raw(), Ok).unwrap_or_default();
    for (one, other) in items.iter().zip(items.iter().skip(1)) {
        if canonical(one.get().as_bytes()) == canonical(other.get().as_bytes()) {
            assert_eq!(meaning(one), meaning(other));
        }
        if let (Some(Value::Object(mut older)), Some(Value::Object(newer))) =
            (meaning(one), meaning(other))
        {
            older.extend(newer);
            let merged = Json::merge(&[one, other].map(|raw| Json::compact(raw).unwrap())).unwrap();
            assert_eq!(meaning(merged.raw()), Some(Value::Object(older)));
        }
    }
});

/// serde_json's reading. It has none for a lone surrogate, or for a number beyond a float.
fn meaning(raw: &Raw) -> Option<Value> {
    serde_json::from_str(raw.get()).ok()
}

/// The same value, with its members in reverse order and every character escaped.
fn respell(raw: &Raw) -> String {
    let quote = |text: &str| {
        format!(
            "\"{}\"",
            text.encode_utf16()
                .map(|unit| format!("\\u{unit:04x}"))
                .collect::<String>()
        )
    };
    if let Ok(object) = read::object(raw) {
        let mut members: Vec<_> = object
            .members()
            .map(|(key, value)| format!("{}:{}", quote(key), respell(value)))
            .collect();
        members.reverse();
        format!("{{{}}}", members.join(","))
    } else if let Ok(items) = read::list(raw, |item| Ok(respell(item))) {
        format!("[{}]", items.join(","))
    } else {
        read::string(raw).map_or_else(
            |_| Json::compact(raw).unwrap().text().to_owned(),
            |text| quote(&text),
        )
    }
}

fn repeats_a_key(raw: &Raw) -> bool {
    let mut keys = std::collections::HashSet::new();
    read::object(raw)
        .unwrap_or_default()
        .members()
        .any(|(key, value)| !keys.insert(key.to_owned()) || repeats_a_key(value))
        || read::list(raw, Ok)
            .unwrap_or_default()
            .into_iter()
            .any(repeats_a_key)
}
