//! How a file in the bucket is named: by its URL, which is a secret, and by its key, which is none.

use super::{Content, Digest, FileKey, Nonce, Owner, Part, TaskAddress};
use serde::{Deserialize, Serialize};
use std::borrow::Cow;
use std::collections::BTreeSet;

pub const MAX_FILE_BYTES: u64 = 100 * 1024 * 1024;

const PATH: &str = "/a2a/files/";
/// By this a log line is rid of the token, however its URL has been escaped or cut.
const PREFIX: &str = "a2afile_";

/// The last segment of a file's URL. Whoever has it can read the file.
#[derive(Clone, Copy)]
pub struct FileToken {
    secret: [u8; 16],
    /// Says whose file it is, to someone who knows that owner.
    mark: [u8; 16],
}

impl FileToken {
    pub fn new(owner: Owner, random: Digest) -> Self {
        let secret = *random.bytes();
        let mark = mark(owner, &secret);
        Self { secret, mark }
    }

    pub fn parse(text: &str) -> Option<Self> {
        let (secret, mark) = text.strip_prefix(PREFIX)?.split_at_checked(32)?;
        Some(Self {
            secret: hex::FromHex::from_hex(secret).ok()?,
            mark: hex::FromHex::from_hex(mark).ok()?,
        })
    }

    /// The owner's file that a part names. Any host will do, since one server may have several.
    pub fn in_part(part: &Part, owner: Owner) -> Option<Self> {
        let Content::Url(url) = &part.content else {
            return None;
        };
        let (_, rest) = url.trim().split_once(PATH)?;
        let token = Self::parse(rest.split(['/', '?', '#']).next()?)?;
        (token.mark == mark(owner, &token.secret)).then_some(token)
    }

    pub fn key(self) -> FileKey {
        FileKey(Digest::of("file", &[&self.secret, &self.mark]))
    }

    pub fn url(self, base_url: &str) -> String {
        let (secret, mark) = (hex::encode(self.secret), hex::encode(self.mark));
        format!("{base_url}{PATH}{PREFIX}{secret}{mark}")
    }
}

fn mark(owner: Owner, secret: &[u8]) -> [u8; 16] {
    *Digest::of("owner of a file", &[owner.0.bytes(), secret]).bytes()
}

/// The owner's files that these parts name.
pub fn files_in<'a>(parts: impl IntoIterator<Item = &'a Part>, owner: Owner) -> BTreeSet<FileKey> {
    let mut files = BTreeSet::new();
    for part in parts {
        files.extend(FileToken::in_part(part, owner).map(FileToken::key));
    }
    files
}

pub fn without_file_tokens(text: &str) -> Cow<'_, str> {
    let mut stretches = text.split(PREFIX);
    let mut rest = Cow::Borrowed(stretches.next().unwrap_or_default());
    for stretch in stretches {
        let after = stretch.trim_start_matches(|digit: char| digit.is_ascii_hexdigit());
        rest.to_mut().extend(["[hidden]", after]);
    }
    rest
}

/// A task that keeps files alive.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct FileHolder {
    pub task: TaskAddress,
    pub nonce: Nonce,
}

/// What a file is served as.
#[derive(Clone, Debug)]
pub struct FileLabel {
    pub name: Option<String>,
    pub media_type: String,
}

impl FileLabel {
    pub const ANY_TYPE: &str = "application/octet-stream";

    pub fn part(self, url: String) -> Part {
        Part {
            filename: self.name,
            media_type: Some(self.media_type),
            ..Part::new(Content::Url(url.into()))
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn owner(name: &str) -> Owner {
        Owner(Digest::of(name, &[]))
    }

    fn url() -> String {
        FileToken::new(owner("acme"), Digest::of("random", &[])).url("https://edge.example")
    }

    fn named_by(url: &str, name: &str) -> usize {
        files_in([&Part::new(Content::Url(url.into()))], owner(name)).len()
    }

    #[test]
    fn a_url_names_a_file_for_its_owner_alone() {
        for ending in ["", "/", "?download=1", "#page=2", "\n"] {
            assert_eq!(named_by(&(url() + ending), "acme"), 1);
            assert_eq!(named_by(&(url() + ending), "other"), 0);
        }
        assert_eq!(named_by(&(url() + "0"), "acme"), 0);
    }

    #[test]
    fn no_start_of_a_token_stays_in_a_line() {
        let url = url();
        for end in url.len() - 64..=url.len() {
            let line = format!("no {0} or {0}!", &url[..end]);
            let hidden = "https://edge.example/a2a/files/[hidden]";
            assert_eq!(
                without_file_tokens(&line),
                format!("no {hidden} or {hidden}!")
            );
        }
    }
}
