//! Writes server-sent events.

use crate::json::{Out, Rope};
use crate::model::Seq;

/// Some clients split lines as Python does, at these too. JSON can hold them only in strings.
const LINE_BREAKS: [(&str, &str); 3] = [
    ("\u{85}", "\\u0085"),
    ("\u{2028}", "\\u2028"),
    ("\u{2029}", "\\u2029"),
];

/// One event, whose data is one line of JSON.
pub fn write_event(id: Option<Seq>, data: Out<'_>, out: &mut Rope) {
    if let Some(id) = id {
        out.push(format!("id: {id}\n").as_bytes());
    }
    out.push(b"data: ");
    out.append(on_one_line(data.render()));
    out.push(b"\n\n");
}

fn on_one_line(json: Rope) -> Rope {
    // Each of the breaks ends in one of these bytes.
    let may_break = json
        .pieces()
        .any(|piece| memchr::memchr3(0x85, 0xa8, 0xa9, piece).is_some());
    if !may_break {
        return json;
    }
    let mut text = json.into_string();
    for (raw, escaped) in LINE_BREAKS {
        if text.contains(raw) {
            text = text.replace(raw, escaped);
        }
    }
    text.as_str().into()
}
