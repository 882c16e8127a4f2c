//! A response whose body is all there.

use super::JSON;
use crate::error::{Error, Kind};
use crate::json::{Out, Rope};
use std::borrow::Cow;

const PRIVATE: &str = "private, no-cache";
const USUAL_HEADERS: usize = 6;
const USUAL_BODY_BYTES: usize = 1024;

pub type Headers = Vec<(&'static str, Cow<'static, str>)>;

#[derive(Clone, Debug)]
pub struct Response {
    pub status: u16,
    /// Empty for none.
    pub content_type: &'static str,
    pub headers: Headers,
    pub body: Rope,
}

impl Response {
    pub fn new(status: u16, content_type: &'static str, body: Rope) -> Self {
        Self {
            status,
            content_type,
            headers: Vec::new(),
            body,
        }
    }

    pub fn empty(status: u16) -> Self {
        Self::new(status, "", Rope::default())
    }

    pub fn json(status: u16, body: Out<'_>) -> Self {
        if let Out::Shared(rendered) = &body {
            return Self::new(status, JSON, Rope::of_shared(rendered));
        }
        let mut rope = Rope::with_capacity(USUAL_BODY_BYTES);
        body.write(&mut rope);
        Self::new(status, JSON, rope)
    }

    pub fn header(mut self, name: &'static str, value: impl Into<Cow<'static, str>>) -> Self {
        if self.headers.is_empty() {
            self.headers.reserve(USUAL_HEADERS);
        }
        self.headers.push((name, value.into()));
        self
    }

    /// For one caller only, who must ask again before using it again.
    pub fn private(self) -> Self {
        self.header("cache-control", PRIVATE)
    }

    pub fn is_private(&self) -> bool {
        self.headers.iter().any(|(_, value)| value == PRIVATE)
    }

    /// Says so if the request had been made before.
    pub fn replayed(self, is_replay: bool) -> Self {
        if is_replay {
            self.header("idempotent-replayed", "true")
        } else {
            self
        }
    }

    /// Adds the headers that HTTP asks of this kind of error.
    pub fn explaining(self, error: &Error) -> Self {
        if let Some(seconds) = error.kind.retry_after_seconds() {
            return self.header("retry-after", seconds.to_string());
        }
        let challenge = match error.kind {
            Kind::TokenMissing => r#"Bearer realm="a2a-edge""#,
            Kind::TokenExpired | Kind::TokenInvalid => {
                r#"Bearer realm="a2a-edge", error="invalid_token""#
            }
            Kind::ScopeRequired => r#"Bearer realm="a2a-edge", error="insufficient_scope""#,
            _ => return self,
        };
        self.header("www-authenticate", challenge)
    }
}
