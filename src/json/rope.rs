//! A byte buffer in pieces. Wasm memory never shrinks, so large output must not grow by doubling.

/// Also the most that one stored row takes from a rope, far below the platform's 2 MB.
const PIECE: usize = 256 * 1024;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Rope {
    full: Vec<Vec<u8>>,
    last: Vec<u8>,
}

impl Rope {
    pub fn push(&mut self, mut bytes: &[u8]) {
        while let Some((fits, rest)) = bytes.split_at_checked(PIECE - self.last.len()) {
            self.last.reserve_exact(fits.len());
            self.last.extend_from_slice(fits);
            self.full.push(std::mem::take(&mut self.last));
            bytes = rest;
        }
        self.last.extend_from_slice(bytes);
    }

    pub fn append(&mut self, other: Self) {
        for piece in other.into_pieces() {
            self.push(&piece);
        }
    }

    pub fn len(&self) -> usize {
        self.full.len() * PIECE + self.last.len()
    }

    /// The bytes, if they are few enough to lie in one piece.
    pub fn contiguous(&self) -> Option<&[u8]> {
        self.full.is_empty().then_some(&self.last)
    }

    pub fn pieces(&self) -> impl Iterator<Item = &[u8]> {
        self.full
            .iter()
            .chain([&self.last])
            .map(Vec::as_slice)
            .filter(|piece| !piece.is_empty())
    }

    pub fn into_pieces(self) -> impl Iterator<Item = Vec<u8>> {
        self.full
            .into_iter()
            .chain([self.last])
            .filter(|piece| !piece.is_empty())
    }

    pub fn into_vec(self) -> Vec<u8> {
        if self.full.is_empty() {
            return self.last;
        }
        let mut whole = Vec::with_capacity(self.len());
        for piece in self.into_pieces() {
            whole.extend(piece);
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
