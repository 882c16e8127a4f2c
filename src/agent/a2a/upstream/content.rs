//! An upstream's messages and artifacts, less its model's thoughts.

use crate::a2a::decode;
use crate::error::Result;
use crate::json::read::{self, Object, Raw};
use crate::model::{Artifact, Message, Part, Protocol, Role};

/// What a part may have besides its content.
const DESCRIPTION: [&str; 5] = ["kind", "type", "metadata", "mediaType", "filename"];

#[derive(Debug)]
pub enum Said {
    Words(Message),
    Thoughts,
    Nothing,
}

pub fn message(raw: &Raw) -> Result<Said> {
    if read::is_string(raw) {
        return Ok(Said::Words(Message::from_agent(read::string(raw)?)));
    }
    let fields = read::object(raw)?;
    let mut parts = parts(&fields)?;
    if parts.is_empty() {
        return Ok(Said::Nothing);
    }
    parts.retain(|part| !part.is_thought());
    if parts.is_empty() || is_reasoning(&fields) {
        return Ok(Said::Thoughts);
    }
    Ok(Said::Words(Message {
        id: fields.loose_text("messageId").unwrap_or_default(),
        metadata: fields.loose("metadata", read::json_object),
        extensions: fields.loose_items("extensions", read::string),
        reference_task_ids: fields.loose_items("referenceTaskIds", read::string),
        ..Message::new(Role::Agent, parts)
    }))
}

/// AgentOS marks the whole message.
fn is_reasoning(message: &Object<'_>) -> bool {
    let Some(metadata) = message.loose("metadata", read::object) else {
        return false;
    };
    metadata.loose_text("agno_content_category").as_deref() == Some("reasoning")
}

/// `None` if it holds only thoughts.
pub fn artifact(raw: &Raw) -> Result<Option<Artifact>> {
    let fields = read::object(raw)?;
    let mut parts = parts(&fields)?;
    if !parts.is_empty() && parts.iter().all(Part::is_thought) {
        return Ok(None);
    }
    parts.retain(|part| !part.is_thought());
    Ok(Some(Artifact {
        name: fields.loose_text("name"),
        description: fields.loose_text("description"),
        metadata: fields.loose("metadata", read::json_object),
        extensions: fields.loose_items("extensions", read::string),
        ..Artifact::new(fields.loose_text("artifactId").unwrap_or_default(), parts)
    }))
}

fn parts(holder: &Object<'_>) -> Result<Vec<Part>> {
    Ok(holder.items("parts", part)?.into_iter().flatten().collect())
}

/// `None` if it has no content. Some encoders leave an empty text out.
fn part(raw: &Raw) -> Result<Option<Part>> {
    let fields = read::object(raw)?;
    let mut part = match decode::bare_part(&fields, Protocol::V1) {
        Ok(part) => part,
        Err(_)
            if fields
                .members()
                .all(|(name, value)| value.get() == "null" || is_description(name)) =>
        {
            return Ok(None);
        }
        Err(error) => return Err(error),
    };
    part.metadata = fields.loose("metadata", read::json_object);
    part.media_type = part.media_type.or_else(|| fields.loose_text("mediaType"));
    part.filename = part.filename.or_else(|| fields.loose_text("filename"));
    Ok(Some(part))
}

fn is_description(name: &str) -> bool {
    DESCRIPTION.iter().any(|known| read::same_name(known, name))
}
