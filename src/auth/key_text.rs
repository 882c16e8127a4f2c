//! The text of a key that is made through `/admin`: random bytes, and a mark that only a holder of
//! the directory's stamp can make. The mark admits no one. It lets an isolate refuse a made-up key
//! with no call to the directory.

use crate::model::{Digest, Instant, KeyId, Secret};
use sha2::{Digest as _, Sha256};
use subtle::ConstantTimeEq;

const PREFIX: &str = "a2a_";
const RANDOM_BYTES: usize = 32;
/// A key's id and a time, which only a text from a rotation has. A first text's hash is its key's id.
const ROTATION_BYTES: usize = 16 + 8;
const MARK_BYTES: usize = 16;

pub struct KeyText(Vec<u8>);

impl KeyText {
    /// `rotation` is the key that it is a new text for, and the present time.
    pub fn new(random: [Digest; 2], rotation: Option<(KeyId, Instant)>, stamp: Secret) -> Self {
        let mut bytes = random.map(|half| *half.bytes()).concat();
        if let Some((id, at)) = rotation {
            bytes.extend(id.0.bytes());
            bytes.extend(at.as_millis().to_be_bytes());
        }
        let mark = mark(&bytes, stamp);
        bytes.extend(mark.bytes());
        Self(bytes)
    }

    pub fn parse(text: &str) -> Option<Self> {
        let bytes = hex::decode(text.strip_prefix(PREFIX)?).ok()?;
        let rotation_bytes = bytes.len().checked_sub(RANDOM_BYTES + MARK_BYTES)?;
        matches!(rotation_bytes, 0 | ROTATION_BYTES).then_some(Self(bytes))
    }

    pub fn reveal(&self) -> String {
        format!("{PREFIX}{}", hex::encode(&self.0))
    }

    pub fn is_marked_by(&self, stamp: Secret) -> bool {
        let (marked, given) = self.0.split_at(self.0.len() - MARK_BYTES);
        given.ct_eq(mark(marked, stamp).bytes()).into()
    }

    pub fn name(&self) -> TextName {
        self.rotation().unwrap_or_else(|| TextName {
            id: KeyId(Digest::of("key id", &[&self.0])),
            since: Instant::EPOCH,
        })
    }

    fn rotation(&self) -> Option<TextName> {
        let (id, rest) = self.0.get(RANDOM_BYTES..)?.split_first_chunk()?;
        Some(TextName {
            id: KeyId(Digest::from_bytes(*id)),
            since: Instant::from_millis(u64::from_be_bytes(*rest.first_chunk()?)),
        })
    }

    pub fn sha256(&self) -> String {
        hex::encode(Sha256::digest(self.reveal()))
    }
}

/// One text of one key. It is no secret.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct TextName {
    pub id: KeyId,
    /// The time of the rotation that made it, or the epoch.
    pub since: Instant,
}

impl TextName {
    /// Each token that is made from the text carries this, and so ends with it.
    pub fn fingerprint(self) -> String {
        match self.since.as_millis() {
            0 => format!("made:{}", self.id),
            since => format!("made:{}:{since}", self.id),
        }
    }

    pub fn of_fingerprint(fingerprint: &str) -> Option<Self> {
        let name = fingerprint.strip_prefix("made:")?;
        let (id, since) = name.split_once(':').unwrap_or((name, "0"));
        Some(Self {
            id: KeyId(Digest::parse(id)?),
            since: Instant::from_millis(since.parse().ok()?),
        })
    }
}

fn mark(marked: &[u8], stamp: Secret) -> Digest {
    Digest::of("key mark", &[stamp.0.bytes(), marked])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_key_with_any_digit_changed_has_lost_its_mark() {
        let [one, two, stamp, other] = ["a", "b", "c", "d"].map(|name| Digest::of(name, &[]));
        let (id, since) = (KeyId(other), Instant::from_millis(7));
        let text = KeyText::new([one, two], Some((id, since)), Secret(stamp)).reveal();
        let key = KeyText::parse(&text).unwrap();
        assert_eq!(
            TextName::of_fingerprint(&key.name().fingerprint()),
            Some(TextName { id, since })
        );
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
            assert!(
                KeyText::parse(&text[..place]).is_none_or(|cut| !cut.is_marked_by(Secret(stamp)))
            );
        }
    }
}
