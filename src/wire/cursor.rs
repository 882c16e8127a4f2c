//! A list's cursor: a place in one owner's list.
//!
//! It holds no secret and grants nothing. Its check only turns a cursor that is cut short, made up
//! or another owner's into a clear error.

use crate::model::{Digest, Instant, Owner, TaskId};
use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;

pub fn encode(owner: Owner, status_at: Instant, id: TaskId) -> String {
    let place = [&status_at.as_millis().to_be_bytes(), id.0.bytes()].concat();
    URL_SAFE_NO_PAD.encode(
        [
            &place,
            Digest::of("cursor", &[owner.0.bytes(), &place]).bytes(),
        ]
        .concat(),
    )
}

pub fn decode(owner: Owner, cursor: &str) -> Option<(Instant, TaskId)> {
    let bytes = URL_SAFE_NO_PAD.decode(cursor).ok()?;
    let (status_at, rest) = bytes.split_first_chunk()?;
    let (status_at, id) = (
        Instant::from_millis(u64::from_be_bytes(*status_at)),
        TaskId(Digest::from_bytes(*rest.first_chunk()?)),
    );
    (encode(owner, status_at, id) == cursor).then_some((status_at, id))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_cursor_reads_back_whole_and_for_its_owner_only() {
        let [owner, other, id] = ["a", "b", "c"].map(|name| Digest::of(name, &[]));
        let cursor = encode(Owner(owner), Instant::from_millis(7), TaskId(id));
        assert_eq!(
            decode(Owner(owner), &cursor),
            Some((Instant::from_millis(7), TaskId(id)))
        );
        assert_eq!(decode(Owner(other), &cursor), None);
        assert_eq!(decode(Owner(owner), &cursor[..cursor.len() - 4]), None);
    }
}
