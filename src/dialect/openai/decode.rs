//! Reads the requests of both APIs. Sampling fields are ignored, and what would change the reply's shape is refused.

use super::text::ResponseId;
use crate::a2a::decode::standard_base64;
use crate::error::{Error, Result};
use crate::http;
use crate::json::read::{self, Object, Quota, Raw};
use crate::json::{Json, object};
use crate::model::{Content, Message, Part, Role};

const MAX_MESSAGES: usize = 2_000;
const MAX_PARTS: usize = 10_000;
const NO_TOOLS: &str = "is not supported: an agent runs its own tools. Leave it out";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Api {
    Chat,
    Responses,
}

#[derive(Debug)]
pub struct Request {
    pub model: String,
    pub items: Vec<Item>,
    pub previous: Option<ResponseId>,
    pub metadata: Option<Json>,
    /// Whom the caller sends it for.
    pub user: Option<String>,
    pub streams: bool,
    pub is_background: bool,
    /// For a chat's stream.
    pub includes_usage: bool,
}

#[derive(Debug)]
pub enum Item {
    Message(Box<Message>),
    /// What an earlier response said.
    Reference(ResponseId),
}

#[derive(Clone, Copy, PartialEq)]
enum Speaker {
    User,
    Assistant,
    System,
    Tool,
}

pub fn request(api: Api, body: &[u8]) -> Result<Request> {
    let fields = read::body(body)?;
    refuse_unsupported(&fields)?;
    let mut items = Vec::new();
    let mut previous = None;
    if api == Api::Chat {
        items = fields.need("messages", list_of_items)?;
    } else {
        if let Some(instructions) = fields.text("instructions")? {
            items.push(message(Speaker::System, vec![Part::text(instructions)])?);
        }
        items.extend(fields.need("input", input)?);
        previous = fields
            .text("previous_response_id")?
            .map(|id| ResponseId::parse(&id))
            .transpose()?;
    }
    let options = fields.get("stream_options", read::object)?;
    Ok(Request {
        model: fields.need_text("model")?,
        items,
        previous,
        metadata: fields.metadata()?,
        user: fields
            .text("safety_identifier")?
            .or(fields.loose_text("user")),
        streams: fields.flag("stream")?,
        is_background: api == Api::Responses && fields.flag("background")?,
        includes_usage: options.map_or(Ok(false), |options| options.flag("include_usage"))?,
    })
}

fn refuse_unsupported(fields: &Object<'_>) -> Result<()> {
    for name in ["tools", "functions"] {
        if !fields.items(name, |_| Ok(()))?.is_empty() {
            return Err(Error::invalid(NO_TOOLS).at(name));
        }
    }
    if fields
        .get("n", read::count)?
        .is_some_and(|count| count != 1)
    {
        return Err(Error::invalid("must be 1: a request is one task, with one answer").at("n"));
    }
    fields.get("response_format", plain_format)?;
    fields.get("text", |raw| read::object(raw)?.get("format", plain_format))?;
    match ["conversation", "prompt", "audio"]
        .into_iter()
        .find(|name| fields.has(name))
    {
        Some(name) => Err(Error::invalid("is not supported. Leave it out").at(name)),
        None => Ok(()),
    }
}

fn plain_format(raw: &Raw) -> Result<()> {
    if read::object(raw)?
        .text("type")?
        .is_some_and(|kind| !read::same_name(&kind, "text"))
    {
        return Err(Error::invalid(
            "is not supported: an agent chooses the form of its answer. Leave it out",
        ));
    }
    Ok(())
}

fn input(raw: &Raw) -> Result<Vec<Item>> {
    if read::is_string(raw) {
        return Ok(vec![message(
            Speaker::User,
            vec![Part::text(read::string(raw)?)],
        )?]);
    }
    list_of_items(raw)
}

fn list_of_items(raw: &Raw) -> Result<Vec<Item>> {
    let mut parts = Quota::new(MAX_PARTS, "parts in one send");
    let items =
        Quota::new(MAX_MESSAGES, "messages in one send").list(raw, |raw| item(raw, &mut parts))?;
    read::filled(items.into_iter().flatten().collect())
}

/// Another model's reasoning, which a chat keeps when its model is changed, is left out.
fn item(raw: &Raw, quota: &mut Quota) -> Result<Option<Item>> {
    #[derive(Clone, Copy)]
    enum Type {
        Message,
        Reference,
        Reasoning,
    }
    let types = [
        ("message", Type::Message),
        ("item_reference", Type::Reference),
        ("reasoning", Type::Reasoning),
    ];
    let fields = read::object(raw)?;
    // The specification lets both a message and a reference go without their type.
    let usual = match (fields.text("role")?, fields.text("id")?) {
        (None, Some(_)) => Type::Reference,
        _ => Type::Message,
    };
    match fields
        .get("type", |raw| read::choice(raw, &types))?
        .unwrap_or(usual)
    {
        Type::Message => spoken(&fields, quota).map(Some),
        Type::Reference => Ok(Some(Item::Reference(ResponseId::parse(
            &fields.need_text("id")?,
        )?))),
        Type::Reasoning => Ok(None),
    }
}

fn spoken(fields: &Object<'_>, quota: &mut Quota) -> Result<Item> {
    let speakers = [
        ("user", Speaker::User),
        ("assistant", Speaker::Assistant),
        ("system", Speaker::System),
        ("developer", Speaker::System),
        ("tool", Speaker::Tool),
    ];
    let speaker = fields.need("role", |raw| read::choice(raw, &speakers))?;
    if !fields.items("tool_calls", |_| Ok(()))?.is_empty() {
        return Err(Error::invalid(NO_TOOLS).at("tool_calls"));
    }
    let content = fields.get("content", |raw| {
        if read::is_string(raw) {
            return Ok(vec![Part::text(read::string(raw)?)]);
        }
        quota.list(raw, part)
    })?;
    match content.filter(|parts| !parts.is_empty()) {
        Some(parts) => message(speaker, parts),
        None if speaker == Speaker::Assistant => message(speaker, vec![Part::text("")]),
        None => Err(read::missing("content")),
    }
}

/// A2A has no system role. Such a message is the caller's, and says what it was.
fn message(speaker: Speaker, parts: Vec<Part>) -> Result<Item> {
    Ok(Item::Message(Box::new(match speaker {
        Speaker::User => Message::new(Role::User, parts),
        Speaker::Assistant => Message::new(Role::Agent, parts),
        Speaker::System => Message {
            metadata: Some(Json::build(object! { "role": "system" })?),
            ..Message::new(Role::User, parts)
        },
        Speaker::Tool => return Err(Error::invalid(format!("\"tool\" {NO_TOOLS}")).at("role")),
    })))
}

pub fn is_from_user(message: &Message) -> bool {
    message.role == Role::User && message.metadata.is_none()
}

/// The two APIs name their parts differently, and either's names are taken.
fn part(raw: &Raw) -> Result<Part> {
    type Decode = fn(&Object<'_>) -> Result<Part>;
    let text: Decode = |part| Ok(Part::text(part.need("text", read::string)?));
    let kinds: [(&str, Decode); 8] = [
        ("text", text),
        ("input_text", text),
        ("output_text", text),
        ("refusal", |part| {
            Ok(Part::text(part.need("refusal", read::string)?))
        }),
        ("image_url", image),
        ("input_image", image),
        ("file", |part| {
            part.need("file", |raw| file(&read::object(raw)?))
        }),
        ("input_file", file),
    ];
    let fields = read::object(raw)?;
    fields.need("type", |raw| read::choice(raw, &kinds))?(&fields)
}

fn image(part: &Object<'_>) -> Result<Part> {
    refuse_file_id(part)?;
    let mut image = part.need("image_url", |raw| {
        if read::is_string(raw) {
            return at_url(read::string(raw)?);
        }
        read::object(raw)?.need("url", |raw| at_url(read::string(raw)?))
    })?;
    image.media_type.get_or_insert_with(|| "image/*".into());
    Ok(image)
}

fn file(fields: &Object<'_>) -> Result<Part> {
    refuse_file_id(fields)?;
    let part = match fields.text("file_url")? {
        Some(url) => at_url(url).map_err(|error| error.at("file_url"))?,
        None => fields.need("file_data", |raw| match read::string(raw)? {
            data if data.starts_with("data:") => at_url(data),
            base64 => Ok(Part::new(Content::Bytes(standard_base64(base64)?.into()))),
        })?,
    };
    Ok(Part {
        filename: fields.text("filename")?,
        ..part
    })
}

fn refuse_file_id(fields: &Object<'_>) -> Result<()> {
    if fields.has("file_id") {
        return Err(Error::invalid(
            "is not supported. Send the file itself, or the URL from POST /a2a/files",
        )
        .at("file_id"));
    }
    Ok(())
}

/// A `data:` URL is the file itself.
fn at_url(mut url: String) -> Result<Part> {
    if !url
        .get(..5)
        .is_some_and(|scheme| scheme.eq_ignore_ascii_case("data:"))
    {
        return Ok(Part::new(Content::Url(url.into())));
    }
    let head = url.get(5..).and_then(|rest| Some(rest.split_once(',')?.0));
    let media_type = head
        .and_then(|head| head.strip_suffix(";base64"))
        .map(String::from);
    let media_type =
        media_type.ok_or_else(|| Error::invalid("must be data:<type>;base64,<bytes>"))?;
    url.drain(.."data:;base64,".len() + media_type.len());
    Ok(Part {
        media_type: Some(media_type).filter(|given| !given.is_empty()),
        ..Part::new(Content::Bytes(standard_base64(url)?.into()))
    })
}

/// `Some` if it asks for a stream, with any `starting_after`.
pub fn stream_query(query: &str) -> Result<Option<Option<u64>>> {
    // Nearly every poll has none.
    if query.is_empty() {
        return Ok(None);
    }
    let fields = http::query(query)?;
    let fields = read::object(fields.raw())?;
    let after = fields.get("starting_after", read::count)?;
    Ok(fields.flag("stream")?.then_some(after))
}
