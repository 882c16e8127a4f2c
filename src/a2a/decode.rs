//! Reads A2A objects. The two versions' spellings do not clash, so one decoder takes both, and the
//! REST dialect's parts too.

use super::V1_STATES;
use crate::error::{Error, Result, excerpt};
use crate::http;
use crate::json::Json;
use crate::json::read::{self, Object, Quota, Raw};
use crate::model::{
    Artifact, Content, MAX_ID_BYTES, Message, Part, Protocol, Role, State, Webhook,
};
use base64::Engine;
use base64::engine::{
    DecodePaddingMode, GeneralPurpose, GeneralPurposeConfig, general_purpose::STANDARD,
};

const MAX_WEBHOOK_FIELD_BYTES: usize = 8 * 1024;

/// What the messages of one send, or the artifacts of one update, may hold between them. An empty
/// part takes many times its JSON in memory, so a limit on bytes is not enough.
pub struct Allowance {
    parts: Quota,
    references: Quota,
}

impl Allowance {
    pub fn for_send() -> Self {
        Self {
            parts: Quota::new(10_000, "parts in one send"),
            references: Quota::new(10_000, "extensions and referenceTaskIds in one send"),
        }
    }

    pub fn for_update() -> Self {
        Self {
            parts: Quota::new(50_000, "parts in one update"),
            references: Quota::new(50_000, "extensions in one update"),
        }
    }

    fn parts(&mut self, raw: &Raw, protocol: Protocol) -> Result<Vec<Part>> {
        self.parts.list(raw, |raw| part(raw, protocol))
    }

    fn references(&mut self, holder: &Object<'_>, name: &str) -> Result<Vec<String>> {
        let references = holder.get(name, |raw| self.references.list(raw, read::string))?;
        Ok(references.unwrap_or_default())
    }
}

/// The field that holds a part's content.
#[derive(Clone, Copy)]
enum Field {
    Text,
    Data,
    File,
    Raw,
    Url,
}

const FIELDS: [(&str, Field); 5] = [
    ("text", Field::Text),
    ("data", Field::Data),
    ("file", Field::File),
    ("raw", Field::Raw),
    ("url", Field::Url),
];

pub fn part(raw: &Raw, protocol: Protocol) -> Result<Part> {
    let fields = read::object(raw)?;
    let mut part = bare_part(&fields, protocol)?;
    part.metadata = fields.metadata()?;
    if !fields.has("file") {
        part.media_type = fields.text("mediaType")?;
        part.filename = fields.text("filename")?;
    }
    Ok(part)
}

/// A part's content, with no more of its description than a 0.3 file holds.
pub fn bare_part(part: &Object<'_>, protocol: Protocol) -> Result<Part> {
    let field = match declared_field(part, protocol)? {
        Some(field) => field,
        None => only_field(part, protocol)?,
    };
    let content = match field {
        Field::File => return part.need("file", file),
        Field::Text => Content::Text(part.need("text", read::string)?.into()),
        Field::Data => Content::Data(data(part, protocol)?),
        Field::Raw => Content::Bytes(part.need("raw", base64)?.into()),
        Field::Url => Content::Url(part.need_text("url")?.into()),
    };
    Ok(Part::new(content))
}

/// The field that `kind` names. Before 0.3, and in the REST dialect, that is called `type`.
fn declared_field(part: &Object<'_>, protocol: Protocol) -> Result<Option<Field>> {
    if protocol == Protocol::V03 && !part.has("kind") {
        return part.get("type", kind);
    }
    part.get("kind", kind)
}

fn kind(raw: &Raw) -> Result<Field> {
    read::choice(
        raw,
        &[
            ("text", Field::Text),
            ("data", Field::Data),
            ("file", Field::File),
        ],
    )
}

fn only_field(part: &Object<'_>, protocol: Protocol) -> Result<Field> {
    let given: Vec<_> = FIELDS.iter().filter(|(name, _)| part.has(name)).collect();
    if let [(_, field)] = given.as_slice() {
        return Ok(*field);
    }
    if given.is_empty() && protocol == Protocol::V1 && part.nullable("data").is_some() {
        return Ok(Field::Data);
    }
    Err(Error::invalid(match protocol {
        Protocol::V1 => "needs exactly one of text, data, raw and url",
        Protocol::V03 => "needs exactly one of text, data and file",
    }))
}

/// In 1.0 `data` is any JSON value, and that includes null. In 0.3 it is an object.
fn data(part: &Object<'_>, protocol: Protocol) -> Result<Json> {
    if protocol == Protocol::V1
        && let Some(value) = part.nullable("data")
    {
        return Json::compact(value);
    }
    part.need("data", read::json_object)
}

fn file(raw: &Raw) -> Result<Part> {
    let file = read::object(raw)?;
    let content = match (file.get("bytes", base64)?, file.text("uri")?) {
        (Some(bytes), None) => Content::Bytes(bytes.into()),
        (None, Some(uri)) => Content::Url(uri.into()),
        _ => return Err(Error::invalid("needs exactly one of bytes and uri")),
    };
    Ok(Part {
        media_type: file.text("mimeType")?,
        filename: file.text("name")?,
        ..Part::new(content)
    })
}

fn base64(raw: &Raw) -> Result<String> {
    standard_base64(read::string(raw)?)
}

/// Takes either alphabet, padded or not, in lines or not.
pub fn standard_base64(text: String) -> Result<String> {
    const LENIENT: GeneralPurpose = GeneralPurpose::new(
        &base64::alphabet::STANDARD,
        GeneralPurposeConfig::new().with_decode_padding_mode(DecodePaddingMode::Indifferent),
    );
    let mut text = text.into_bytes();
    text.retain(|byte| !byte.is_ascii_whitespace());
    for byte in &mut text {
        *byte = match *byte {
            b'-' => b'+',
            b'_' => b'/',
            other => other,
        };
    }
    // Only the last group can differ from the standard form. The rest is checked, but not copied.
    let not_base64 = || Error::invalid("must be base64");
    let last_group = text.split_off(text.len().saturating_sub(1) / 4 * 4);
    let is_digit = |byte: &u8| byte.is_ascii_alphanumeric() || matches!(byte, b'+' | b'/');
    if !text.iter().all(is_digit) {
        return Err(not_base64());
    }
    let last_bytes = LENIENT.decode(last_group).map_err(|_| not_base64())?;
    let last_group = STANDARD.encode(last_bytes);
    text.reserve_exact(last_group.len());
    text.extend_from_slice(last_group.as_bytes());
    String::from_utf8(text).map_err(|_| not_base64())
}

/// Every event of a stream repeats it.
pub fn context_id(holder: &Object<'_>) -> Result<Option<String>> {
    id(holder, "contextId")
}

fn id(holder: &Object<'_>, name: &str) -> Result<Option<String>> {
    match holder.text(name)? {
        Some(id) if id.len() > MAX_ID_BYTES => {
            Err(Error::invalid("must be at most 64 KiB").at(name))
        }
        id => Ok(id),
    }
}

pub fn role(raw: &Raw) -> Result<Role> {
    match raw.get() {
        "1" => Ok(Role::User),
        "2" => Ok(Role::Agent),
        _ => read::choice(
            raw,
            &[
                ("user", Role::User),
                ("agent", Role::Agent),
                ("ROLE_USER", Role::User),
                ("ROLE_AGENT", Role::Agent),
            ],
        ),
    }
}

/// `None` is the unspecified state.
pub fn state(raw: &Raw) -> Result<Option<State>> {
    let given = if read::is_string(raw) {
        read::string(raw)?
    } else {
        raw.get().to_owned()
    };
    let is = |name: &str| read::same_name(name, &given);
    if ["0", "", "TASK_STATE_UNSPECIFIED", "unknown"]
        .into_iter()
        .any(is)
    {
        return Ok(None);
    }
    if is("cancelled") || is("TASK_STATE_CANCELLED") {
        return Ok(Some(State::Canceled));
    }
    for ((name, state), number) in V1_STATES.into_iter().zip(1_u8..) {
        if is(name) || is(state.name()) || given.parse() == Ok(number) {
            return Ok(Some(state));
        }
    }
    Err(Error::invalid(format!(
        "\"{}\" is not a task state",
        excerpt(&given, 60)
    )))
}

/// All of a message but its id, its role and its address, on which senders differ.
pub fn message_content(
    message: &Object<'_>,
    role: Role,
    protocol: Protocol,
    allowance: &mut Allowance,
) -> Result<Message> {
    Ok(Message {
        metadata: message.metadata()?,
        extensions: allowance.references(message, "extensions")?,
        reference_task_ids: allowance.references(message, "referenceTaskIds")?,
        ..Message::new(
            role,
            message.need("parts", |raw| read::filled(allowance.parts(raw, protocol)?))?,
        )
    })
}

pub fn artifact(artifact: &Object<'_>, allowance: &mut Allowance) -> Result<Artifact> {
    Ok(Artifact {
        id: id(artifact, "artifactId")?.unwrap_or_default(),
        parts: artifact.need("parts", |raw| allowance.parts(raw, Protocol::V1))?,
        name: artifact.text("name")?,
        description: artifact.text("description")?,
        metadata: artifact.metadata()?,
        extensions: allowance.references(artifact, "extensions")?,
        ..Artifact::default()
    })
}

pub fn webhook(config: &Object<'_>, protocol: Protocol) -> Result<Webhook> {
    let authentication = config.get("authentication", |raw| authentication(raw, protocol))?;
    let (schemes, credentials) = authentication.unwrap_or((Vec::new(), None));
    let webhook = Webhook {
        id: config.get("id", bounded)?.unwrap_or_default(),
        url: config.need("url", bounded)?,
        protocol,
        is_rest: false,
        token: config.get("token", header_value)?.flatten(),
        schemes,
        credentials,
    };
    webhook.signing_key()?;
    Ok(webhook)
}

/// The schemes, and the credentials for the first of them.
fn authentication(raw: &Raw, protocol: Protocol) -> Result<(Vec<String>, Option<String>)> {
    let fields = read::object(raw)?;
    let mut schemes = fields.items("schemes", scheme)?;
    schemes.extend(fields.get("scheme", scheme)?);
    schemes.retain(|scheme| !scheme.is_empty());
    if schemes.len() > 16 {
        return Err(Error::invalid("must name at most 16").at("schemes"));
    }
    let credentials = fields.get("credentials", header_value)?.flatten();
    if credentials.is_some() && schemes.is_empty() {
        return Err(read::missing(if protocol == Protocol::V1 {
            "scheme"
        } else {
            "schemes"
        }));
    }
    Ok((schemes, credentials))
}

/// Webhooks live in the task's head row, which has to stay small.
fn bounded(raw: &Raw) -> Result<String> {
    if raw.get().len() > MAX_WEBHOOK_FIELD_BYTES + 2 {
        return Err(Error::invalid("must be at most 8 KiB"));
    }
    read::string(raw)
}

/// An empty one is absent.
fn header_value(raw: &Raw) -> Result<Option<String>> {
    let text = bounded(raw)?;
    if !http::is_printable(&text) {
        return Err(Error::invalid(
            "goes into a header, so must be printable ASCII with no line break",
        ));
    }
    Ok(if text.is_empty() { None } else { Some(text) })
}

fn scheme(raw: &Raw) -> Result<String> {
    let text = read::string(raw)?;
    if text.len() > 64
        || !text
            .bytes()
            .all(|byte| byte.is_ascii_alphanumeric() || b"-_.".contains(&byte))
    {
        return Err(Error::invalid("must be one word, such as Bearer"));
    }
    Ok(text)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn content(json: &str, protocol: Protocol) -> Result<Content> {
        part(Json::of(json).raw(), protocol).map(|part| part.content)
    }

    proptest::proptest! {
        #[test]
        fn base64_is_taken_as_a_whole_decoding_takes_it(text in "[AQg9+/=*]{0,14}") {
            let config = GeneralPurposeConfig::new().with_decode_padding_mode(DecodePaddingMode::Indifferent);
            let bytes = GeneralPurpose::new(&base64::alphabet::STANDARD, config).decode(&text);
            let taken = base64(Json::of(&format!("\"{text}\"")).raw());
            proptest::prop_assert_eq!(taken.ok(), bytes.ok().map(|bytes| STANDARD.encode(bytes)));
        }
    }

    #[test]
    fn any_base64_becomes_the_standard_form() {
        assert_eq!(
            content(r#"{"raw":"-_8"}"#, Protocol::V1),
            Ok(Content::Bytes("+/8=".into()))
        );
        assert!(content(r#"{"raw":"not base64!"}"#, Protocol::V1).is_err());
    }

    #[test]
    fn null_is_data_only_when_nothing_else_is_there() {
        assert_eq!(
            content(r#"{"data":null}"#, Protocol::V1),
            Ok(Content::Data(Json::of("null")))
        );
        assert_eq!(
            content(r#"{"data":null,"text":"a"}"#, Protocol::V1),
            Ok(Content::Text("a".into()))
        );
        assert!(content(r#"{"kind":"data","data":null}"#, Protocol::V03).is_err());
    }

    #[test]
    fn a_state_is_read_by_either_name_or_by_number() {
        for spelling in [
            r#""TASK_STATE_INPUT_REQUIRED""#,
            r#""input-required""#,
            "6",
            r#""6""#,
        ] {
            assert_eq!(
                state(Json::of(spelling).raw()),
                Ok(Some(State::InputRequired))
            );
        }
        assert!(state(Json::of("-1").raw()).is_err());
    }
}
