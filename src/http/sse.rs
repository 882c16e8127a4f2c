//! Writes server-sent events.

use crate::json::{Out, Rope};
use crate::model::Seq;

/// One event, whose data is one line of JSON.
pub fn write_event(id: Option<Seq>, data: Out<'_>, out: &mut Rope) {
    if let Some(id) = id {
        out.push(format!("id: {id}\n").as_bytes());
    }
    event(data).write(out);
}

/// The same with no id, as a part of longer output.
pub fn event(data: Out<'_>) -> Out<'_> {
    Out::sequence([Out::Raw("data: "), data, Out::Raw("\n\n")])
}
