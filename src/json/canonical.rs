//! One spelling for JSON values that differ only in key order, white space and string escapes.

use std::cmp::Ordering;

/// No UTF-8 text holds this byte, so it ends a value beyond doubt.
const END: u8 = 0xff;

/// The canonical form of valid, compact JSON. It is for hashing, and is not itself JSON.
pub fn canonical(json: &[u8]) -> Vec<u8> {
    let mut out = Vec::with_capacity(canonical_length(json));
    value(json, &mut out);
    out
}

/// At most. A value that is no string is written with one more mark than JSON has after it.
fn canonical_length(json: &[u8]) -> usize {
    json.len() + memchr::memchr3_iter(b',', b']', b'}', json).count() * 2 + 2
}

/// Writes the value that `json` starts with, and returns what follows it. It makes one pass, since
/// parsing each level afresh would cost depth times size. Callers have bounded the depth.
fn value<'a>(json: &'a [u8], out: &mut Vec<u8>) -> &'a [u8] {
    match json {
        [b'{', rest @ ..] => object(rest, out),
        [b'[', rest @ ..] => {
            out.push(b'[');
            let rest = sequence(rest, b']', |json| value(json, out));
            out.push(b']');
            rest
        }
        _ => scalar(json, out),
    }
}

/// Members are written as they come, and then put in order.
fn object<'a>(json: &'a [u8], out: &mut Vec<u8>) -> &'a [u8] {
    out.push(b'{');
    let mut starts = Vec::new();
    let rest = sequence(json, b'}', |json| {
        starts.push(out.len() as u32);
        match value(json, out) {
            [b':', after_colon @ ..] => value(after_colon, out),
            rest => rest,
        }
    });
    starts.shrink_to_fit();
    sort_members(&starts, out);
    out.push(b'}');
    rest
}

/// `starts` are those of the members with which `out` ends.
fn sort_members(starts: &[u32], out: &mut Vec<u8>) {
    let range = |place: u32| {
        let start = starts
            .get(place as usize)
            .map_or(0, |start| *start as usize);
        let end = starts
            .get(place as usize + 1)
            .map_or(out.len(), |end| *end as usize);
        start..end
    };
    let member = |place| out.get(range(place)).unwrap_or(&[]);
    let by_key = |one: &u32, other: &u32| compare_keys(member(*one), member(*other));
    let mut order: Vec<u32> = (0..starts.len() as u32).collect();
    if order.is_sorted_by(|one, other| by_key(one, other).is_le()) {
        return;
    }
    // Where a key is repeated, its order decides the meaning.
    order.sort_unstable_by(|one, other| by_key(one, other).then(one.cmp(other)));

    // The longest member may be megabytes, so it is moved where it lies, and only the others are copied.
    let longest = order
        .iter()
        .copied()
        .max_by_key(|place| range(*place).len())
        .unwrap_or(0);
    let mut sides = order.split(|place| *place == longest).map(|side| {
        let mut bytes = Vec::with_capacity(side.iter().map(|place| range(*place).len()).sum());
        for place in side {
            bytes.extend_from_slice(member(*place));
        }
        bytes
    });
    let (Some(before), Some(after)) = (sides.next(), sides.next()) else {
        return;
    };
    let first = range(0).start;
    let longest = range(longest);
    out.truncate(longest.end);
    out.splice(first..longest.start, before);
    out.extend(after);
}

/// Reads two members only as far as their keys agree, since one key may be megabytes long.
fn compare_keys(one: &[u8], other: &[u8]) -> Ordering {
    for (byte, other_byte) in one.iter().zip(other) {
        if byte != other_byte || *byte == END {
            return byte.cmp(other_byte);
        }
    }
    Ordering::Equal
}

fn sequence<'a>(
    mut json: &'a [u8],
    close: u8,
    mut item: impl FnMut(&'a [u8]) -> &'a [u8],
) -> &'a [u8] {
    loop {
        json = match json {
            [] => return json,
            [byte, rest @ ..] if *byte == close => return rest,
            [b',', rest @ ..] => rest,
            _ => item(json),
        };
    }
}

fn scalar<'a>(json: &'a [u8], out: &mut Vec<u8>) -> &'a [u8] {
    let quoted = json.first() == Some(&b'"');
    let mut end = 1;
    while let Some(byte) = json.get(end) {
        match byte {
            b',' | b']' | b'}' if !quoted => break,
            b'"' => {
                end += 1;
                break;
            }
            b'\\' => end += 2,
            _ => end += 1,
        }
    }
    let (token, rest) = json.split_at(end.min(json.len()));
    match token {
        [b'"', text @ .., b'"'] if !text.contains(&b'\\') => {
            out.push(b's');
            out.extend_from_slice(text);
        }
        [b'"', ..] if let Ok(unescaped) = super::load::<super::Text>(token) => {
            out.push(b's');
            out.extend_from_slice(unescaped.as_bytes());
        }
        // Not a string, or one with a lone surrogate.
        _ => {
            out.push(b'r');
            out.extend_from_slice(token);
        }
    }
    out.push(END);
    rest
}

#[cfg(test)]
mod tests {
    use super::canonical;

    #[test]
    fn key_order_and_escapes_do_not_matter() {
        let one = canonical(r#"{"a":[{"x":1,"y":"é\""}],"b":{}}"#.as_bytes());
        assert_eq!(
            one,
            canonical(br#"{"b":{},"\u0061":[{"y":"\u00e9\"","x":1}]}"#)
        );
    }

    /// Task ids derive from it.
    #[test]
    fn the_form_is_the_released_one() {
        let form = canonical(br#"{"c":1,"a":[true,"x"],"b":"the longest","a":{"z":0,"y":0}}"#);
        let expected = b"{sa\xff[rtrue\xffsx\xff]sa\xff{sy\xffr0\xffsz\xffr0\xff}sb\xffsthe longest\xffsc\xffr1\xff}";
        assert_eq!(form, expected);
    }

    #[test]
    fn a_key_sorts_after_those_that_it_begins() {
        let form = canonical(br#"{"a":0,"ab":0,"":0}"#);
        assert_eq!(form, b"{sab\xffr0\xffsa\xffr0\xffs\xffr0\xff}");
    }

    #[test]
    fn everything_else_does() {
        let values = [
            "1",
            "1.0",
            r#""1""#,
            "[1]",
            "[[1]]",
            "[1,2]",
            "[2,1]",
            "[12]",
            "[]",
            "{}",
            "null",
            r#"{"a":1,"a":2}"#,
            r#"{"a":2,"a":1}"#,
            r#""""#,
            r#"{"a":"b"}"#,
            r#"{"b":"a"}"#,
            r#"["a","b"]"#,
            r#"["ab"]"#,
            r#""\ud800""#,
            r#""\\ud800""#,
        ];
        let forms: std::collections::HashSet<_> = values
            .iter()
            .map(|json| canonical(json.as_bytes()))
            .collect();
        assert_eq!(forms.len(), values.len());
    }
}
