//! The Worker's pure modules, compiled for the host, and the checks that the fuzz targets share.
//!
//! They are included by path because the Worker is a `cdylib`, which no crate can depend on.

// The modules are private in the Worker, and are not held to the lints for a public API.
#![allow(clippy::len_without_is_empty, clippy::should_implement_trait)]

#[path = "../../src/auth"]
pub mod auth {
    pub mod claims;
    pub mod jwks;
}
#[path = "../../src/error.rs"]
pub mod error;
#[path = "../../src/json/mod.rs"]
pub mod json;
#[path = "../../src/model/mod.rs"]
pub mod model;
#[path = "../../src/edge/route.rs"]
pub mod route;
#[path = "../../src/wire/mod.rs"]
pub mod wire;

pub mod check;

/// Cuts an input at its first space, so that one line of text can stand for several arguments.
pub fn word(input: &[u8]) -> (&str, &[u8]) {
    let mut halves = input.splitn(2, |byte| *byte == b' ');
    (
        str::from_utf8(halves.next().unwrap_or_default()).unwrap_or_default(),
        halves.next().unwrap_or_default(),
    )
}
