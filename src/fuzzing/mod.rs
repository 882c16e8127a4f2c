//! Fuzz targets for our own parsers. Each takes any bytes, and panics if a rule is broken.
//!
//! `cargo test` runs them on `tests/fuzz/seeds.txt`, and `scripts/fuzz` hands them to libFuzzer.
//! To add one, write a function, name it below, and give it a seed.

mod agents;
mod auth;
mod check;
mod cursor;
mod http;
mod json;
mod mcp;
mod openai;
mod requests;

type Target = fn(&[u8]);

const TARGETS: &[(&str, Target)] = &[
    ("agentos", requests::agentos),
    ("claims", auth::claims),
    ("credentials", auth::credentials),
    ("cursor", cursor::cursor),
    ("headers", http::headers),
    ("http_json", requests::http_json),
    ("json", json::document),
    ("jsonrpc", requests::jsonrpc),
    ("mcp", mcp::request),
    ("openai", openai::request),
    ("rest", requests::rest),
    ("route", http::route),
    ("stream", agents::stream),
    ("update", agents::update),
    ("upstream", agents::upstream),
];

fn target_named(wanted: &str) -> Target {
    match TARGETS.iter().find(|(name, _)| *name == wanted) {
        Some((_, target)) => *target,
        None => panic!("there is no fuzz target named {wanted:?}"),
    }
}

/// Cuts an input at its first space, so that one line of text can stand for several arguments.
/// A word that is not UTF-8 counts as empty.
fn word(input: &[u8]) -> (&str, &[u8]) {
    let (first, rest) = match memchr::memchr(b' ', input) {
        Some(space) => (&input[..space], &input[space + 1..]),
        None => (input, &[][..]),
    };
    (str::from_utf8(first).unwrap_or(""), rest)
}

#[cfg(fuzzing)]
mod libfuzzer {
    use std::sync::LazyLock;

    static CHOSEN: LazyLock<super::Target> = LazyLock::new(|| {
        let name = std::env::var("FUZZ_TARGET").expect("FUZZ_TARGET names a target");
        super::target_named(&name)
    });

    libfuzzer_sys::fuzz_target!(|input: &[u8]| CHOSEN(input));
}

#[cfg(test)]
mod tests {
    use super::*;

    fn seeds() -> impl Iterator<Item = (&'static str, &'static str)> {
        include_str!("../../tests/fuzz/seeds.txt")
            .lines()
            .filter(|line| !line.starts_with('#'))
            .map(|line| line.split_once(' ').expect("a name, a space and an input"))
    }

    #[test]
    fn every_seed_passes_its_target() {
        for (name, seed) in seeds() {
            println!("{name} {seed}");
            let input = seed.replace('␊', "\n").replace('␍', "\r");
            target_named(name)(input.as_bytes());
        }
    }

    #[test]
    fn every_target_has_a_seed() {
        for (target, _) in TARGETS {
            assert!(seeds().any(|(name, _)| name == *target), "{target}");
        }
    }
}
