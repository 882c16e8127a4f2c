//! Instants and spans, both in milliseconds. The clock itself is always someone's argument.
//!
//! Their arithmetic saturates. Clocks disagree, so a later reading can be the earlier time, and an
//! overflow must not panic.

use crate::error::{Error, Result};
use crate::json::read::Raw;
use chrono::{DateTime, Datelike, SecondsFormat};
use serde::{Deserialize, Serialize};
use std::ops::{Add, AddAssign, Div, Mul, Sub};

/// A time, counted from the Unix epoch.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Instant(u64);

/// A length of time.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Span(u64);

pub const SECOND: Span = Span::seconds(1);
pub const MINUTE: Span = Span::minutes(1);
pub const HOUR: Span = Span::minutes(60);
pub const DAY: Span = Span::minutes(24 * 60);

/// The time, and a way to let it pass.
pub trait Clock {
    fn now(&self) -> Instant;
    async fn sleep(&self, span: Span);
}

impl Instant {
    /// Before anything that has happened.
    pub const EPOCH: Self = Self(0);
    pub const NEVER: Self = Self(u64::MAX);

    pub const fn from_millis(millis: u64) -> Self {
        Self(millis)
    }

    pub const fn as_millis(self) -> u64 {
        self.0
    }

    pub const fn as_seconds_rounded_down(self) -> u64 {
        self.0 / 1000
    }

    pub const fn earlier_by(self, span: Span) -> Self {
        Self(self.0.saturating_sub(span.0))
    }

    /// The first millisecond that is not before an RFC 3339 time.
    pub fn parse(text: &str) -> Option<Self> {
        let at = DateTime::parse_from_rfc3339(text).ok()?;
        let Ok(millis) = u64::try_from(at.timestamp_millis()) else {
            return Some(Self::EPOCH);
        };
        let is_between = !at.timestamp_subsec_nanos().is_multiple_of(1_000_000);
        Some(Self(millis + u64::from(is_between)))
    }

    /// The first moment of its month, in UTC.
    pub fn start_of_month(self) -> Self {
        let at =
            DateTime::from_timestamp_millis(self.0.cast_signed()).unwrap_or(DateTime::UNIX_EPOCH);
        Self(self.0 - self.0 % DAY.0).earlier_by(u64::from(at.day0()) * DAY)
    }

    /// As `YYYY-MM`.
    pub fn month(self) -> String {
        self.to_rfc3339().chars().take("YYYY-MM".len()).collect()
    }

    pub fn to_rfc3339(self) -> String {
        let at =
            DateTime::from_timestamp_millis(self.0.cast_signed()).unwrap_or(DateTime::UNIX_EPOCH);
        at.to_rfc3339_opts(SecondsFormat::Millis, true)
    }
}

impl Span {
    pub const ZERO: Self = Self(0);

    pub const fn millis(count: u64) -> Self {
        Self(count)
    }

    pub const fn seconds(count: u64) -> Self {
        Self(count.saturating_mul(1000))
    }

    pub const fn minutes(count: u64) -> Self {
        Self::seconds(count * 60)
    }

    /// A number of seconds, whole or not.
    pub fn from_setting(raw: &Raw) -> Result<Self> {
        const TEN_YEARS: f64 = 10.0 * 366.0 * 86_400.0;
        match serde_json::from_str::<f64>(raw.get().trim_matches('"')) {
            Ok(seconds) if (0.001..=TEN_YEARS).contains(&seconds) => {
                Ok(Self::from_fractional_seconds(seconds))
            }
            _ => Err(Error::invalid(
                "must be a number of seconds above 0, and at most ten years",
            )),
        }
    }

    pub fn from_fractional_seconds(seconds: f64) -> Self {
        Self((seconds * 1000.0) as u64)
    }

    pub const fn as_millis(self) -> u64 {
        self.0
    }

    pub fn as_fractional_seconds(self) -> f64 {
        self.0 as f64 / 1000.0
    }

    pub const fn as_seconds_rounded_up(self) -> u64 {
        self.0.div_ceil(1000)
    }

    pub fn is_zero(self) -> bool {
        self == Self::ZERO
    }
}

impl Add<Span> for Instant {
    type Output = Self;

    fn add(self, span: Span) -> Self {
        Self(self.0.saturating_add(span.0))
    }
}

impl AddAssign<Span> for Instant {
    fn add_assign(&mut self, span: Span) {
        *self = *self + span;
    }
}

/// Zero if the other is later.
impl Sub for Instant {
    type Output = Span;

    fn sub(self, earlier: Self) -> Span {
        Span(self.0.saturating_sub(earlier.0))
    }
}

impl Add for Span {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self(self.0.saturating_add(other.0))
    }
}

impl Sub for Span {
    type Output = Self;

    fn sub(self, other: Self) -> Self {
        Self(self.0.saturating_sub(other.0))
    }
}

impl Mul<Span> for u64 {
    type Output = Span;

    fn mul(self, span: Span) -> Span {
        Span(self.saturating_mul(span.0))
    }
}

impl Div<u64> for Span {
    type Output = Self;

    fn div(self, parts: u64) -> Self {
        Self(self.0 / parts)
    }
}
