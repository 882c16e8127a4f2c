//! A list's cursor.

use crate::model::{Digest, Instant, Owner, TaskId};
use crate::protocol::Position;
use crate::service::cursor::{decode, encode};

/// Input: a cursor. Its first bytes also give a position to encode, and a change to make to that.
pub fn cursor(input: &[u8]) {
    let owner = Owner(Digest::of("owner", &[]));
    let other = Owner(Digest::of("other", &[]));
    let text = String::from_utf8_lossy(input);
    if let Some(position) = decode(owner, &text) {
        assert_eq!(encode(owner, position), text);
    }

    let Some((millis, [place, byte, ..])) = input.split_first_chunk() else {
        return;
    };
    let position = Position {
        status_at: Instant::from_millis(u64::from_be_bytes(*millis)),
        id: TaskId(Digest::of("id", &[input])),
    };
    let made = encode(owner, position);
    assert_eq!(decode(owner, &made), Some(position));
    assert_eq!(decode(other, &made), None);

    let place = usize::from(*place) % made.len();
    assert_eq!(decode(owner, &made[..place]), None);
    let mut changed = made.clone().into_bytes();
    changed[place] = *byte;
    if changed != made.as_bytes() {
        assert_eq!(decode(owner, &String::from_utf8_lossy(&changed)), None);
    }
}
