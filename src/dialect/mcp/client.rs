//! What one request says of its client: which era it is of, and what it can do.

use super::errors::{Refusal, Rule};
use crate::error::{Error, Result, excerpt};
use crate::json::read::{self, Object, Raw};
use base64::Engine;
use base64::engine::general_purpose::STANDARD;

/// The version with no handshake, in which each request declares its client's capabilities.
pub const STATELESS: &str = "2026-07-28";
pub const NEWEST_WITH_HANDSHAKE: &str = "2025-11-25";
/// Versions are dates, so they compare as text.
const FIRST_WITH_LINKS: &str = "2025-06-18";
/// The transport takes a request that names no version to be of this one.
const UNNAMED: &str = "2025-03-26";
pub const VERSIONS: [&str; 5] = [
    STATELESS,
    NEWEST_WITH_HANDSHAKE,
    FIRST_WITH_LINKS,
    UNNAMED,
    "2024-11-05",
];

pub const TASKS_EXTENSION: &str = "io.modelcontextprotocol/tasks";
const VERSION_KEY: &str = "io.modelcontextprotocol/protocolVersion";
const CAPABILITIES_KEY: &str = "io.modelcontextprotocol/clientCapabilities";

/// The headers that repeat parts of the body, for gateways that do not read it.
pub struct Mirrors {
    pub version: Option<String>,
    pub method: Option<String>,
    pub name: Option<String>,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Client {
    pub is_stateless: bool,
    /// Its version knows only text, images and embedded resources.
    pub is_early: bool,
    pub has_tasks: bool,
    /// It can put a question to its user, as a form.
    pub has_forms: bool,
}

impl Client {
    /// `meta` is the request's `params._meta`.
    pub fn of(method: &str, meta: &Object<'_>, mirrors: &Mirrors) -> Result<Self, Refusal> {
        let declared = reserved(meta, VERSION_KEY, read::string)?;
        let version = match &declared {
            Some(declared) => {
                require_match("MCP-Protocol-Version", mirrors.version.as_deref(), declared)?;
                declared
            }
            // The handshake agrees on a version in its body, and discovery has no older form.
            None if method == "initialize" => UNNAMED,
            None if method == "server/discover" => STATELESS,
            None => mirrors.version.as_deref().unwrap_or(UNNAMED),
        };
        if !VERSIONS.contains(&version) {
            return Err(unsupported(version));
        }
        if version != STATELESS {
            return Ok(Self {
                is_early: version < FIRST_WITH_LINKS,
                ..Self::default()
            });
        }
        if declared.is_none() {
            return Err(bad_meta(read::missing(VERSION_KEY)));
        }
        let Some(capabilities) = reserved(meta, CAPABILITIES_KEY, read::object)? else {
            return Err(bad_meta(read::missing(CAPABILITIES_KEY)));
        };
        require_match("Mcp-Method", mirrors.method.as_deref(), method)?;
        Ok(Self {
            is_stateless: true,
            is_early: false,
            has_tasks: capabilities
                .loose("extensions", read::object)
                .is_some_and(|extensions| exactly(&extensions, TASKS_EXTENSION).is_some()),
            // A client that names no mode of elicitation has forms.
            has_forms: capabilities
                .loose("elicitation", read::object)
                .is_some_and(|modes| modes.has("form") || !modes.has("url")),
        })
    }

    /// Checks `Mcp-Name` against the tool or task that the body names.
    pub fn check_name(self, mirrors: &Mirrors, name: &str) -> Result<(), Refusal> {
        if !self.is_stateless {
            return Ok(());
        }
        let header = mirrors.name.as_deref();
        let unwrapped = header.and_then(from_base64);
        require_match("Mcp-Name", unwrapped.as_deref().or(header), name)
    }
}

/// The version to answer an `initialize` with.
pub fn agree_on(wanted: &str) -> &'static str {
    VERSIONS
        .into_iter()
        .find(|version| *version == wanted && *version != STATELESS)
        .unwrap_or(NEWEST_WITH_HANDSHAKE)
}

/// MCP's own names are long and begin alike, so a poll would be slowed by looking for other spellings.
fn exactly<'a>(object: &Object<'a>, name: &str) -> Option<&'a Raw> {
    let (_, value) = object
        .members()
        .find(|(key, value)| *key == name && value.get() != "null")?;
    Some(value)
}

fn reserved<'a, T>(
    meta: &Object<'a>,
    key: &str,
    decode: fn(&'a Raw) -> Result<T>,
) -> Result<Option<T>, Refusal> {
    let decoded = exactly(meta, key).map(decode).transpose();
    decoded.map_err(|error| bad_meta(error.at(key)))
}

fn from_base64(header: &str) -> Option<String> {
    let encoded = header.strip_prefix("=?base64?")?.strip_suffix("?=")?;
    String::from_utf8(STANDARD.decode(encoded).ok()?).ok()
}

fn require_match(header: &str, given: Option<&str>, in_body: &str) -> Result<(), Refusal> {
    let problem = match given {
        Some(given) if given == in_body => return Ok(()),
        Some(given) => format!("is \"{}\"", excerpt(given, 100)),
        None => "is missing".to_owned(),
    };
    let message = format!(
        "The header {header} {problem}, but the body has \"{}\".",
        excerpt(in_body, 100)
    );
    Err(Rule::HeadersMatch.broken(Error::invalid(message)))
}

fn unsupported(version: &str) -> Refusal {
    let requested = excerpt(version, 100);
    let message = format!(
        "The protocol version \"{requested}\" is not supported; use one of {}.",
        VERSIONS.join(", ")
    );
    Rule::KnownVersion(requested).broken(Error::invalid(message))
}

pub fn bad_meta(error: Error) -> Refusal {
    Rule::WholeMeta.broken(error.at("_meta").at("params"))
}
