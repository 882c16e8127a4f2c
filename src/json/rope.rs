//! A byte buffer in pieces. Wasm memory never shrinks, so large output must not grow by doubling.

use std::rc::Rc;

/// Also the most that one stored row takes from a rope, far below the platform's 2 MB.
const PIECE: usize = 256 * 1024;
/// Less than this is cheaper to copy than to send in pieces.
const WORTH_SHARING: usize = 32 * 1024;

#[derive(Clone, Debug, Default)]
pub struct Rope {
    /// These never change again, so ropes can have them in common.
    sealed: Vec<Rc<Vec<u8>>>,
    sealed_bytes: usize,
    last: Vec<u8>,
}

impl Rope {
    pub fn push(&mut self, mut bytes: &[u8]) {
        while let Some((fits, rest)) = bytes.split_at_checked(PIECE - self.last.len()) {
            self.last.reserve_exact(fits.len());
            self.last.extend_from_slice(fits);
            self.seal();
            bytes = rest;
        }
        self.last.extend_from_slice(bytes);
    }

    fn seal(&mut self) {
        self.sealed_bytes += self.last.len();
        self.sealed.push(Rc::new(std::mem::take(&mut self.last)));
    }

    /// The same bytes, laid out so that [`Self::share`] copies few of them.
    pub fn for_sharing(mut self) -> Self {
        self.last.shrink_to_fit();
        if self.last.len() >= WORTH_SHARING {
            self.seal();
        }
        self
    }

    /// Appends another rope, whose sealed pieces then belong to both.
    pub fn share(&mut self, other: &Self) {
        if !other.sealed.is_empty() {
            self.seal();
            self.sealed.extend_from_slice(&other.sealed);
            self.sealed_bytes += other.sealed_bytes;
        }
        self.push(&other.last);
    }

    pub fn append(&mut self, other: Self) {
        for piece in other.into_pieces() {
            self.push(&piece);
        }
    }

    pub fn len(&self) -> usize {
        self.sealed_bytes + self.last.len()
    }

    /// The bytes, if they are few enough to lie in one piece.
    pub fn contiguous(&self) -> Option<&[u8]> {
        self.sealed.is_empty().then_some(&self.last)
    }

    pub fn pieces(&self) -> impl Iterator<Item = &[u8]> {
        let sealed = self.sealed.iter().map(|piece| piece.as_slice());
        sealed
            .chain([self.last.as_slice()])
            .filter(|piece| !piece.is_empty())
    }

    pub fn into_pieces(self) -> impl Iterator<Item = Rc<Vec<u8>>> {
        self.sealed
            .into_iter()
            .chain([Rc::new(self.last)])
            .filter(|piece| !piece.is_empty())
    }

    pub fn into_vec(self) -> Vec<u8> {
        if self.sealed.is_empty() {
            return self.last;
        }
        let mut whole = Vec::with_capacity(self.len());
        for piece in self.into_pieces() {
            whole.extend_from_slice(&piece);
        }
        whole
    }

    /// For a rope of text, which all JSON is.
    pub fn into_string(self) -> String {
        String::from_utf8(self.into_vec()).unwrap_or_else(|error| {
            debug_assert!(false, "a rope of text is not UTF-8");
            String::from_utf8_lossy(error.as_bytes()).into_owned()
        })
    }
}

impl From<&str> for Rope {
    fn from(text: &str) -> Self {
        let mut rope = Self::default();
        rope.push(text.as_bytes());
        rope
    }
}

impl std::io::Write for Rope {
    fn write(&mut self, bytes: &[u8]) -> std::io::Result<usize> {
        self.push(bytes);
        Ok(bytes.len())
    }

    fn flush(&mut self) -> std::io::Result<()> {
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_long_rope_is_shared_and_a_short_one_copied() {
        for size in [10, WORTH_SHARING, PIECE + 10] {
            let text = "x".repeat(size);
            let common = Rope::from(text.as_str()).for_sharing();
            let mut rope = Rope::from("[");
            rope.share(&common);
            rope.push(b"]");
            let start = common.pieces().next().unwrap().as_ptr();
            assert_eq!(
                rope.pieces().any(|piece| piece.as_ptr() == start),
                size > 10
            );
            assert_eq!(
                (rope.len(), rope.into_string()),
                (size + 2, format!("[{text}]"))
            );
        }
    }

    #[test]
    fn holds_what_was_pushed_in_bounded_pieces() {
        let (mut rope, mut expected) = (Rope::default(), Vec::new());
        for (fill, size) in [(1, 10), (2, PIECE - 10), (3, 0), (4, 2 * PIECE + 1)] {
            rope.push(&vec![fill; size]);
            expected.extend(vec![fill; size]);
            assert_eq!(rope.len(), expected.len());
        }
        assert!(rope.pieces().all(|piece| piece.len() <= PIECE));
        assert_eq!(rope.into_vec(), expected);
    }
}
