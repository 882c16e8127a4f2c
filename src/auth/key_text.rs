//! The text of a key that is made through `/admin`: random bytes, and a mark that only a holder of
//! the directory's stamp can make. The mark admits no one. It lets an isolate refuse a made-up key
//! with no call to the directory.

use crate::model::{Digest, KeyId, Secret};
use sha2::{Digest as _, Sha256};
use subtle::ConstantTimeEq;

const PREFIX: &str = "a2a_";
const RANDOM_BYTES: usize = 32;
const BYTES: usize = RANDOM_BYTES + 16;

pub struct KeyText([u8; BYTES]);

impl KeyText {
    pub fn new(random: [Digest; 2], stamp: Secret) -> Self {
        let random = random.map(|half| *half.bytes());
        let mark = mark(random.as_flattened(), stamp);
        let mut bytes = [0; BYTES];
        let given = random.as_flattened().iter().chain(mark.bytes());
        for (byte, given) in bytes.iter_mut().zip(given) {
            *byte = *given;
        }
        Self(bytes)
    }

    pub fn parse(text: &str) -> Option<Self> {
        let mut bytes = [0; BYTES];
        hex::decode_to_slice(text.strip_prefix(PREFIX)?, &mut bytes).ok()?;
        Some(Self(bytes))
    }

    pub fn reveal(&self) -> String {
        format!("{PREFIX}{}", hex::encode(self.0))
    }

    pub fn is_marked_by(&self, stamp: Secret) -> bool {
        let (random, given) = self.0.split_at(RANDOM_BYTES);
        given.ct_eq(mark(random, stamp).bytes()).into()
    }

    pub fn id(&self) -> KeyId {
        KeyId(Digest::of("key id", &[&self.0]))
    }

    pub fn sha256(&self) -> String {
        hex::encode(Sha256::digest(self.reveal()))
    }
}

fn mark(random: &[u8], stamp: Secret) -> Digest {
    Digest::of("key mark", &[stamp.0.bytes(), random])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_key_with_any_digit_changed_has_lost_its_mark() {
        let [one, two, stamp, other] = ["a", "b", "c", "d"].map(|name| Digest::of(name, &[]));
        let text = KeyText::new([one, two], Secret(stamp)).reveal();
        let key = KeyText::parse(&text).unwrap();
        assert!(key.is_marked_by(Secret(stamp)) && !key.is_marked_by(Secret(other)));
        for place in PREFIX.len()..text.len() {
            let mut changed = text.clone();
            let digit = if &text[place..=place] == "0" {
                "1"
            } else {
                "0"
            };
            changed.replace_range(place..=place, digit);
            assert!(
                !KeyText::parse(&changed)
                    .unwrap()
                    .is_marked_by(Secret(stamp))
            );
            assert!(KeyText::parse(&text[..place]).is_none());
        }
    }
}
