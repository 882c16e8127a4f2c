//! Instants and spans, both in milliseconds. The clock itself is always someone's argument.

use chrono::{DateTime, SecondsFormat};

pub type Millis = u64;

pub const SECOND: Millis = 1000;
pub const MINUTE: Millis = 60 * SECOND;
pub const HOUR: Millis = 60 * MINUTE;
pub const DAY: Millis = 24 * HOUR;

pub fn format(at: Millis) -> String {
    let at = DateTime::from_timestamp_millis(at.cast_signed()).unwrap_or_default();
    at.to_rfc3339_opts(SecondsFormat::Millis, true)
}

/// The first millisecond that is not before an RFC 3339 time.
pub fn parse(text: &str) -> Option<Millis> {
    let at = DateTime::parse_from_rfc3339(text).ok()?;
    let between = !at.timestamp_subsec_nanos().is_multiple_of(1_000_000);
    Some(u64::try_from(at.timestamp_millis()).unwrap_or(0) + u64::from(between))
}
