//! Knows a streamed text when it is said again, without holding it in memory.

use sha2::{Digest as _, Sha256};

/// White space does not count, since servers trim what they repeat.
#[derive(Default)]
pub struct Transcript {
    hash: Sha256,
    letters: usize,
    trailing_spaces: usize,
}

impl Transcript {
    pub fn add(&mut self, text: &str) {
        for letter in text.chars() {
            if letter.is_whitespace() {
                self.trailing_spaces += 1;
            } else {
                self.hash.update(u32::from(letter).to_le_bytes());
                self.letters += 1;
                self.trailing_spaces = 0;
            }
        }
    }

    pub fn is_blank(&self) -> bool {
        self.letters == 0
    }

    /// What is new in `text`, if it begins with all that was said.
    pub fn rest_of<'t>(&self, text: &'t str) -> Option<&'t str> {
        let mut start = Self::default();
        let mut rest = text.chars();
        while start.letters < self.letters {
            start.add(rest.next()?.encode_utf8(&mut [0; 4]));
        }
        if start.hash.finalize() != self.hash.clone().finalize() {
            return None;
        }
        if rest.as_str().trim().is_empty() && !self.is_blank() {
            return Some("");
        }
        for _ in 0..self.trailing_spaces {
            if !rest.as_str().starts_with(char::is_whitespace) {
                break;
            }
            rest.next();
        }
        Some(rest.as_str())
    }
}

#[cfg(test)]
mod tests {
    use super::Transcript;

    #[test]
    fn only_what_is_new_is_left_of_a_text_that_is_said_again() {
        let mut said = Transcript::default();
        said.add("\nThe fer");
        said.add("ry ");
        assert_eq!(said.rest_of("The ferry\n"), Some(""));
        assert_eq!(said.rest_of("The ferry leaves."), Some("leaves."));
        assert_eq!(said.rest_of("The"), None);
        assert_eq!(said.rest_of("The train leaves."), None);
    }
}
