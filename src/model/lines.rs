//! The log as bytes: an entry is one line of JSON.
//!
//! A line is in memory twice while it is read, each time in one block, and wasm memory never gives
//! a block back. So the parts of a long chunk stand before its line, each on a line of its own: a
//! string for one that only continues the text before it, and a list for any other.

use super::part::LONG_BYTES;
use super::{Content, Entry, Event, Part};
use crate::error::Result;
use crate::json::{self, Rope, Text};
use std::borrow::Cow;

impl Entry {
    /// `None` if they would be longer than `limit`. It leaves the entry as it was.
    pub fn write_lines(&mut self, limit: u64) -> Result<Option<Rope>> {
        let mut parts = Vec::new();
        if let Event::Chunk(chunk) = &mut self.event
            && chunk.weight() > LONG_BYTES
        {
            parts = std::mem::take(&mut chunk.artifact.parts);
        }
        let mut lines = Rope::default();
        let mut fits = true;
        for part in &parts {
            match &part.content {
                // The rope refers to the text, and holds no copy.
                Content::Text(text) if *part == more_text(text.clone()) => {
                    lines.push(b"\"");
                    lines.push_text(text);
                    lines.push(b"\"");
                }
                _ => fits = fits && json::write_up_to(&mut lines, &[part], limit)?,
            }
            lines.push(b"\n");
        }
        fits = fits && json::write_up_to(&mut lines, self, limit)?;
        lines.push(b"\n");
        self.put_back(parts);
        Ok(fits.then_some(lines))
    }

    fn put_back(&mut self, parts: Vec<Part>) {
        if let Event::Chunk(chunk) = &mut self.event
            && !parts.is_empty()
        {
            chunk.artifact.parts = parts;
        }
    }
}

fn more_text(text: Text) -> Part {
    Part {
        continues: true,
        ..Part::new(Content::Text(text))
    }
}

/// Makes entries of lines.
#[derive(Default)]
pub struct Entries {
    /// Of the entry that comes next.
    parts: Vec<Part>,
}

impl Entries {
    /// The entry that this line ends, if it ends one.
    pub fn read(&mut self, line: &[u8]) -> Result<Option<Entry>> {
        match line.first() {
            Some(b'"') => self.parts.push(more_text(json::load(line)?)),
            Some(b'[') => self.parts.extend(json::load::<Vec<Part>>(line)?),
            _ => {
                let mut entry: Entry = json::load(line)?;
                entry.put_back(std::mem::take(&mut self.parts));
                return Ok(Some(entry));
            }
        }
        Ok(None)
    }
}

/// Cuts bytes that arrive in arbitrary pieces into lines.
#[derive(Default)]
pub struct Lines {
    begun: Rope,
    piece: Vec<u8>,
    taken: usize,
}

impl Lines {
    /// Call this once `next` has nothing more to give.
    pub fn feed(&mut self, piece: Vec<u8>) {
        let (_, unread) = self.piece.split_at(self.taken);
        self.begun.push(unread);
        self.piece = piece;
        self.taken = 0;
    }

    /// How many bytes are held that no line feed has ended yet.
    pub fn unended(&self) -> usize {
        self.begun.len() + self.piece.len() - self.taken
    }

    /// Reads the next whole line, which `read` gets without its line feed.
    pub fn next<T>(&mut self, read: impl FnOnce(&[u8]) -> Result<T>) -> Result<Option<T>> {
        self.next_line().map(|line| read(&line)).transpose()
    }

    /// The same for a reader that keeps the line. One that spans pieces is not copied again.
    pub fn next_line(&mut self) -> Option<Cow<'_, [u8]>> {
        let (_, unread) = self.piece.split_at(self.taken);
        let Some(length) = memchr::memchr(b'\n', unread) else {
            // A reader may now wait for long, and there may be thousands.
            self.feed(Vec::new());
            return None;
        };
        let end = self.piece.get(self.taken..self.taken + length)?;
        self.taken += length + 1;
        if self.begun.len() == 0 {
            return Some(Cow::Borrowed(end));
        }
        self.begun.push(end);
        Some(Cow::Owned(std::mem::take(&mut self.begun).into_vec()))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::{Artifact, Chunk};

    #[test]
    fn a_long_chunk_has_only_short_lines_and_reads_as_it_was() {
        let file = Part {
            filename: Some("a.bin".into()),
            media_type: Some("image/png".into()),
            ..Part::new(Content::Bytes(
                ("QUJD".repeat(LONG_BYTES / 3) + "QQ==").into(),
            ))
        };
        let parts = vec![
            Part::text("é\n".repeat(LONG_BYTES)),
            Part::text("Two"),
            file,
        ];
        let artifact = Artifact::new("a", parts);
        let mut chunk = Chunk::whole(artifact.clone());
        chunk.artifact.cut_long_parts();
        let mut entry = Entry::new(1, Event::Chunk(chunk));
        let written = entry.write_lines(u64::MAX).unwrap().unwrap().into_string();
        assert!(written.lines().all(|line| line.len() < LONG_BYTES / 2));
        assert!(
            entry
                .write_lines(written.len() as u64 - 2)
                .unwrap()
                .is_none()
        );

        let mut entries = Entries::default();
        let read = written.lines().map(|line| entries.read(line.as_bytes()));
        let read: Vec<_> = read.filter_map(Result::unwrap).collect();
        assert!(read == [entry]);
        assert!(
            matches!(&read[0].event, Event::Chunk(chunk) if chunk.artifact.joined() == artifact)
        );
    }

    #[test]
    fn lines_are_the_same_however_the_bytes_are_cut() {
        for size in 1..12 {
            let (mut lines, mut seen) = (Lines::default(), Vec::new());
            for piece in b"one\n\nthree\nunended".chunks(size) {
                lines.feed(piece.to_vec());
                seen.extend(std::iter::from_fn(|| {
                    lines.next(|line| Ok(line.to_vec())).unwrap()
                }));
            }
            assert_eq!(seen, [&b"one"[..], b"", b"three"]);
        }
    }
}
