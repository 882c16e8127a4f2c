//! A list's cursor: a place in one owner's list.
//!
//! It holds no secret and grants nothing. Its check only turns a cursor that is cut short, made up
//! or another owner's into a clear error.

use crate::model::{Digest, Instant, Owner, TaskId};
use crate::protocol::Position;
use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;

pub fn encode(owner: Owner, position: Position) -> String {
    let place = [
        &position.status_at.as_millis().to_be_bytes(),
        position.id.0.bytes().as_slice(),
    ]
    .concat();
    let check = Digest::of("cursor", &[owner.0.bytes(), &place]);
    URL_SAFE_NO_PAD.encode([place.as_slice(), check.bytes()].concat())
}

pub fn decode(owner: Owner, cursor: &str) -> Option<Position> {
    let bytes = URL_SAFE_NO_PAD.decode(cursor).ok()?;
    let (status_at, rest) = bytes.split_first_chunk()?;
    let position = Position {
        status_at: Instant::from_millis(u64::from_be_bytes(*status_at)),
        id: TaskId(Digest::from_bytes(*rest.first_chunk()?)),
    };
    if encode(owner, position) != cursor {
        return None;
    }
    Some(position)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_cursor_reads_back_whole_and_for_its_owner_only() {
        let [owner, other, id] = ["a", "b", "c"].map(|name| Digest::of(name, &[]));
        let position = Position {
            status_at: Instant::from_millis(7),
            id: TaskId(id),
        };
        let cursor = encode(Owner(owner), position);
        assert_eq!(decode(Owner(owner), &cursor), Some(position));
        assert_eq!(decode(Owner(other), &cursor), None);
        for length in 0..cursor.len() {
            assert_eq!(decode(Owner(owner), &cursor[..length]), None);
        }
    }
}
