//! List cursors. Input: a cursor, which also supplies a place to encode and a change to make to that.

#![no_main]

use a2a_edge_fuzz::model::{Digest, Owner, TaskId};
use a2a_edge_fuzz::wire::cursor;

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let [owner, other] = ["owner", "other"].map(|name| Owner(Digest::of(name, &[])));
    let text = String::from_utf8_lossy(input);
    if let Some((at, id)) = cursor::decode(owner, &text) {
        assert_eq!(cursor::encode(owner, at, id), text);
    }

    let Some((at, [place, byte, ..])) = input.split_first_chunk() else {
        return;
    };
    let (at, id) = (u64::from_be_bytes(*at), TaskId(Digest::of("id", &[input])));
    let made = cursor::encode(owner, at, id);
    assert_eq!(cursor::decode(owner, &made), Some((at, id)));
    assert_eq!(cursor::decode(other, &made), None);

    let (mut changed, place) = (made.clone().into_bytes(), usize::from(*place) % made.len());
    assert_eq!(cursor::decode(owner, &made[..place]), None);
    changed[place] = *byte;
    assert_eq!(
        cursor::decode(owner, &String::from_utf8_lossy(&changed)).is_some(),
        changed == made.as_bytes()
    );
});
