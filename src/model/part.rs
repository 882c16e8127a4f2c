//! A part of a message or an artifact, and how the chunks of one part are joined.

use super::is_default;
use crate::json::{self, Fragment, Json, Out, Text, read};
use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde::{Deserialize, Serialize};

/// A text or a file of more than this is kept in chunks.
pub const LONG_BYTES: usize = 2 * 1024 * 1024;
/// A whole number of base64's groups.
const CHUNK_BYTES: usize = 256 * 1024;
/// No registered media type is longer (RFC 6838, section 4.2).
const MAX_MODE_BYTES: usize = 255;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Content {
    Text(Text),
    Data(Json),
    /// A file's bytes, in standard padded base64.
    Bytes(Text),
    Url(Text),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Part {
    pub content: Content,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub media_type: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub filename: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub metadata: Option<Json>,
    /// A later chunk of the text or file before it, not a part of its own.
    #[serde(default, skip_serializing_if = "is_default")]
    pub continues: bool,
}

impl Part {
    pub fn new(content: Content) -> Self {
        Self {
            content,
            media_type: None,
            filename: None,
            metadata: None,
            continues: false,
        }
    }

    pub fn text(text: impl Into<String>) -> Self {
        Self::new(Content::Text(text.into().into()))
    }

    pub(super) fn is_long(&self) -> bool {
        self.payload().len() > LONG_BYTES
    }

    /// Itself, unless it is long.
    pub(super) fn into_chunks(self) -> Vec<Self> {
        let (whole, content): (_, fn(Text) -> Content) = match &self.content {
            Content::Text(text) if self.is_long() => (text, Content::Text),
            Content::Bytes(base64) if self.is_long() => (base64, Content::Bytes),
            _ => return vec![self],
        };
        self.in_chunks(json::steps(whole, CHUNK_BYTES).map(|piece| content(piece.into())))
    }

    /// The chunks of a part that is described as this one is.
    pub fn in_chunks(&self, mut contents: impl Iterator<Item = Content>) -> Vec<Self> {
        let first = contents.next().map(|content| Self {
            content,
            ..self.clone()
        });
        let later = contents.map(|content| Self {
            continues: true,
            ..Self::new(content)
        });
        first.into_iter().chain(later).collect()
    }

    pub fn as_text(&self) -> Option<&str> {
        self.as_shared_text().map(|text| &**text)
    }

    pub fn as_shared_text(&self) -> Option<&Text> {
        match &self.content {
            Content::Text(text) => Some(text),
            _ => None,
        }
    }

    pub fn payload(&self) -> &str {
        match &self.content {
            Content::Text(text) | Content::Bytes(text) | Content::Url(text) => text,
            Content::Data(json) => json.text(),
        }
    }

    pub fn is_file(&self) -> bool {
        matches!(self.content, Content::Bytes(_) | Content::Url(_))
    }

    /// Text with nothing but white space in it.
    pub fn is_blank(&self) -> bool {
        self.as_text().is_some_and(|text| text.trim().is_empty())
    }

    /// A model's reasoning, which agent frameworks mark in the part's metadata.
    pub fn is_thought(&self) -> bool {
        let Some(metadata) = &self.metadata else {
            return false;
        };
        let Ok(marks) = read::object(metadata.raw()) else {
            return false;
        };
        ["adk_thought", "kagent_thought", "thought"]
            .iter()
            .any(|mark| marks.loose(mark, read::boolean) == Some(true))
    }

    /// The media type in lower case, with no parameters.
    pub fn mode(&self) -> String {
        let given = self
            .media_type
            .as_deref()
            .and_then(|given| given.get(..given.floor_char_boundary(MAX_MODE_BYTES)))
            .and_then(|given| given.split(';').next());
        let default = match self.content {
            Content::Text(_) => "text/plain",
            Content::Data(_) => "application/json",
            Content::Bytes(_) | Content::Url(_) => "application/octet-stream",
        };
        given.unwrap_or(default).trim().to_ascii_lowercase()
    }

    /// Whether an appended part is more of this one.
    pub(super) fn goes_on_in(&self, next: &Self) -> bool {
        let same_name = next.filename.is_none() || next.filename == self.filename;
        let same_type = next.media_type.is_none() || next.mode() == self.mode();
        if !same_name || !same_type {
            return false;
        }
        match (&self.content, &next.content) {
            (Content::Text(_), Content::Text(_)) => true,
            // Files with a type and no name may be a row of pictures, which joining would ruin.
            (Content::Bytes(_), Content::Bytes(_)) => {
                self.filename.is_some() || next.media_type.is_none()
            }
            _ => false,
        }
    }

    /// Makes `next` a chunk that can be written straight after this one.
    pub(super) fn lead_into(&mut self, next: &mut Self) {
        // Only the first chunk and the latest need these, and there may be thousands between them.
        if self.continues {
            next.filename = self.filename.take();
            next.media_type = self.media_type.take();
        } else {
            next.filename.clone_from(&self.filename);
            next.media_type.clone_from(&self.media_type);
        }
        if let (Content::Bytes(earlier), Content::Bytes(later)) =
            (&mut self.content, &mut next.content)
        {
            move_padded_end(earlier, later);
        }
    }
}

/// Base64 cannot go on after padding, so the bytes of a padded last group move to the next chunk.
fn move_padded_end(earlier: &mut Text, later: &mut Text) {
    if !earlier.ends_with('=') {
        return;
    }
    let last_group = earlier.len().saturating_sub(4);
    let Some(Ok(mut bytes)) = earlier
        .get(last_group..)
        .map(|group| STANDARD.decode(group))
    else {
        return;
    };
    if STANDARD.decode_vec(later.as_bytes(), &mut bytes).is_ok() {
        earlier.to_mut().truncate(last_group);
        *later = STANDARD.encode(bytes).into();
    }
}

/// One part as callers see it: a first chunk and those that continue it. The chunks stay apart in
/// memory and are joined as they are written, so a long answer is never copied to make room.
#[derive(Clone, Copy)]
pub struct Whole<'a> {
    /// It says what kind of part this is, and gives its name and media type.
    pub first: &'a Part,
    later: &'a [Part],
}

impl<'a> Whole<'a> {
    pub fn of(part: &'a Part) -> Self {
        Self {
            first: part,
            later: &[],
        }
    }

    pub fn all_in(parts: &'a [Part]) -> impl Iterator<Item = Self> + Clone {
        let runs = parts.chunk_by(|_, next| next.continues);
        runs.filter_map(<[Part]>::split_first)
            .map(|(first, later)| Self { first, later })
    }

    fn chunks(self) -> impl Iterator<Item = &'a Part> {
        std::iter::once(self.first).chain(self.later)
    }

    pub fn payloads(self) -> impl Iterator<Item = &'a str> {
        self.chunks().map(Part::payload)
    }

    pub fn joined_payload(self) -> String {
        self.payloads().collect::<Vec<_>>().concat()
    }

    /// The text, the base64, the URL or the data's JSON, as one JSON string.
    pub fn string(self) -> Out<'a> {
        Out::texts(self.fragments())
    }

    pub fn fragments(self) -> impl Iterator<Item = Fragment<'a>> {
        self.chunks().map(|chunk| match &chunk.content {
            Content::Text(text) | Content::Bytes(text) | Content::Url(text) => Fragment::Text(text),
            Content::Data(json) => Fragment::Json(json),
        })
    }

    /// Of each chunk that has any.
    pub fn metadata(self) -> impl Iterator<Item = &'a Json> {
        self.chunks().filter_map(|chunk| chunk.metadata.as_ref())
    }

    pub fn to_part(self) -> Part {
        let content = match &self.first.content {
            whole if self.later.is_empty() => whole.clone(),
            Content::Text(_) => Content::Text(self.joined_payload().into()),
            Content::Bytes(_) => Content::Bytes(self.joined_payload().into()),
            Content::Data(_) | Content::Url(_) => self.first.content.clone(),
        };
        Part {
            media_type: self.first.media_type.clone(),
            filename: self.first.filename.clone(),
            metadata: Json::merge_all(self.metadata()),
            ..Part::new(content)
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::Artifact;

    fn file(bytes: &[u8], name: Option<&str>) -> Part {
        Part {
            filename: name.map(String::from),
            media_type: Some("image/png".into()),
            ..Part::new(Content::Bytes(STANDARD.encode(bytes).into()))
        }
    }

    fn appended(parts: Vec<Part>) -> Vec<Part> {
        let mut artifact = Artifact::new("a", Vec::new());
        for part in parts {
            artifact.extend(Artifact::new("a", vec![part]));
        }
        artifact.wholes().map(Whole::to_part).collect()
    }

    #[test]
    fn a_file_is_whole_however_it_was_cut() {
        let bytes: Vec<u8> = (0..=40).collect();
        for size in 1..8 {
            let pieces = bytes
                .chunks(size)
                .map(|piece| file(piece, Some("a.png")))
                .collect();
            assert_eq!(appended(pieces), [file(&bytes, Some("a.png"))]);
        }
    }

    #[test]
    fn files_of_other_names_or_of_none_stay_apart() {
        for names in [[Some("a.png"), Some("b.png")], [None, None]] {
            let files = names.map(|name| file(b"1", name)).to_vec();
            assert_eq!(appended(files.clone()), files);
        }
    }
}
