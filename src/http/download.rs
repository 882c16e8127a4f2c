//! The headers of a download.

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use std::ops::Range;

pub const ESCAPED_IN_NAMES: &AsciiSet = &NON_ALPHANUMERIC.remove(b'.').remove(b'-').remove(b'_');

/// A `Content-Disposition`, with the name both as RFC 8187 has it, and plainly for older clients.
pub fn attachment(name: Option<&str>) -> String {
    let Some(name) = name else {
        return "attachment".into();
    };
    let is_plain = |letter: char| letter.is_ascii_alphanumeric() || " .-_()".contains(letter);
    let plain = name.replace(|letter| !is_plain(letter), "_");
    let exact = utf8_percent_encode(name, ESCAPED_IN_NAMES);
    format!("attachment; filename=\"{plain}\"; filename*=UTF-8''{exact}")
}

/// What a `Range` asks for (RFC 9110, section 14).
#[derive(Debug, PartialEq)]
pub enum ByteRange {
    /// A server may ignore several ranges, and one that it cannot read.
    Whole,
    Part(Range<u64>),
    Unsatisfiable,
}

impl ByteRange {
    pub fn of(header: &str, size: u64) -> Self {
        match span(header, size) {
            None => Self::Whole,
            Some(range) if range.is_empty() => Self::Unsatisfiable,
            Some(range) => Self::Part(range),
        }
    }
}

fn span(header: &str, size: u64) -> Option<Range<u64>> {
    let (unit, range) = header.split_once('=')?;
    if !unit.trim().eq_ignore_ascii_case("bytes") {
        return None;
    }
    let (first, last) = range.split_once('-')?;
    match (first.trim(), last.trim()) {
        ("", suffix) => Some(size.saturating_sub(suffix.parse().ok()?)..size),
        (first, "") => Some(first.parse().ok()?..size),
        (first, last) => {
            let (first, last): (u64, u64) = (first.parse().ok()?, last.parse().ok()?);
            (first <= last).then(|| first..last.saturating_add(1).min(size))
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_range_is_cut_to_the_file() {
        let of = |header| ByteRange::of(header, 10);
        assert_eq!(of("bytes=2-4"), ByteRange::Part(2..5));
        assert_eq!(of("Bytes=2-"), ByteRange::Part(2..10));
        assert_eq!(of("bytes=2-18446744073709551615"), ByteRange::Part(2..10));
        assert_eq!(of("bytes=-30"), ByteRange::Part(0..10));
        for header in ["bytes=10-", "bytes=-0", "bytes=12-14"] {
            assert_eq!(of(header), ByteRange::Unsatisfiable, "{header}");
        }
        for header in ["bytes=4-2", "bytes=0-1,4-5", "pages=1-2", "bytes=-"] {
            assert_eq!(of(header), ByteRange::Whole, "{header}");
        }
    }
}
