//! One spelling for JSON values that differ only in key order, white space and string escapes.

/// The canonical form of valid, compact JSON. It is for hashing, and is not itself JSON.
pub fn canonical(json: &[u8]) -> Vec<u8> {
    let mut out = Vec::with_capacity(json.len());
    value(json, &mut out);
    out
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

fn object<'a>(json: &'a [u8], out: &mut Vec<u8>) -> &'a [u8] {
    let mut members = Vec::new();
    let rest = sequence(json, b'}', |json| {
        let mut key = Vec::new();
        let mut content = Vec::new();
        let rest = match value(json, &mut key) {
            [b':', after_colon @ ..] => value(after_colon, &mut content),
            rest => rest,
        };
        members.push((key, content));
        rest
    });
    // A stable sort by key alone: where a key is repeated, its order decides the meaning.
    members.sort_by(|(one, _), (other, _)| one.cmp(other));
    out.push(b'{');
    for (key, content) in members {
        out.extend(key);
        out.extend(content);
    }
    out.push(b'}');
    rest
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
        [b'"', ..] if let Ok(unescaped) = super::load::<String>(token) => {
            out.push(b's');
            out.extend_from_slice(unescaped.as_bytes());
        }
        // Not a string, or one with a lone surrogate.
        _ => {
            out.push(b'r');
            out.extend_from_slice(token);
        }
    }
    // No UTF-8 text holds this byte, so it ends the value beyond doubt.
    out.push(0xff);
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
