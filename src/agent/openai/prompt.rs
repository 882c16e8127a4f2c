//! A message as a model is sent it.

use crate::json::{Fragment, Out, object};
use crate::model::{Content, Message, Part, Role, Whole};

/// Some servers refuse a whole conversation for one empty turn in it.
pub fn is_empty(message: &Message) -> bool {
    message.parts.iter().all(Part::is_blank)
}

/// Plain text where it can be, since some servers take nothing else.
pub fn message(message: &Message) -> Out<'_> {
    if !message.parts.iter().any(Part::is_file) {
        let lines = message
            .parts
            .iter()
            .flat_map(|part| ["\n", part.payload()])
            .skip(1);
        return turn(message.role, Out::texts(lines.map(Fragment::Short)));
    }
    turn(
        message.role,
        Out::list(
            Whole::all_in(&message.parts)
                .filter(|part| !part.first.is_blank())
                .map(block),
        ),
    )
}

/// The message's text, with a mark where each image stood.
pub fn words(message: &Message) -> String {
    let lines = message.parts.iter().map(|part| {
        if part.is_file() {
            "[image]"
        } else {
            part.payload()
        }
    });
    lines.collect::<Vec<_>>().join("\n")
}

pub fn turn(role: Role, content: Out<'_>) -> Out<'_> {
    let role = match role {
        Role::User => "user",
        Role::Agent => "assistant",
    };
    object! { "role": role, "content": content }
}

fn block(part: Whole<'_>) -> Out<'_> {
    let url = match &part.first.content {
        Content::Text(_) | Content::Data(_) => {
            return object! { "type": "text", "text": part.string() };
        }
        Content::Url(url) => url.into(),
        Content::Bytes(_) => {
            let media_type = part.first.media_type.as_deref().unwrap_or("image/*");
            let start = ["data:", media_type, ";base64,"].map(Fragment::Short);
            Out::texts(start.into_iter().chain(part.fragments()))
        }
    };
    object! { "type": "image_url", "image_url": object! { "url": url } }
}
