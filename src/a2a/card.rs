//! Agent cards, in the shapes that each generation of client accepts.

use crate::error::Result;
use crate::json::read::{self, Raw};
use crate::json::{Out, object};
use std::rc::Rc;

const ANY_MODE: [&str; 3] = ["text/plain", "application/json", "*/*"];
/// Either will do.
const SCHEMES: [&str; 2] = ["bearer", "oauth"];
const NO_SCOPES: [&str; 0] = [];

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Skill {
    pub id: String,
    pub name: String,
    pub description: String,
    pub tags: Vec<String>,
    pub examples: Vec<String>,
    pub input_modes: Vec<String>,
    pub output_modes: Vec<String>,
}

impl Skill {
    pub fn named(id: String) -> Self {
        let skill = Self {
            id,
            ..Self::default()
        };
        skill.filled_in()
    }

    /// Takes a skill's id alone, or the object.
    pub fn decode(raw: &Raw) -> Result<Self> {
        if read::is_string(raw) {
            return read::string(raw).map(Self::named);
        }
        let fields = read::object(raw)?;
        Self::from_fields(
            fields.need_text("id")?,
            &|name| fields.text(name),
            &|name| fields.items(name, read::string),
        )
    }

    /// An upstream's skill, of which whatever can be read is shown.
    pub fn decode_loosely(raw: &Raw) -> Result<Self> {
        let Ok(fields) = read::object(raw) else {
            return Self::decode(raw);
        };
        let Some(id) = fields.loose_text("id").or(fields.loose_text("name")) else {
            return Err(read::missing("id"));
        };
        Self::from_fields(id, &|name| Ok(fields.loose_text(name)), &|name| {
            Ok(fields.loose_items(name, read::string))
        })
    }

    /// `text` and `list` each read one field, strictly or loosely.
    fn from_fields(
        id: String,
        text: &dyn Fn(&str) -> Result<Option<String>>,
        list: &dyn Fn(&str) -> Result<Vec<String>>,
    ) -> Result<Self> {
        let skill = Self {
            id,
            name: text("name")?.unwrap_or_default(),
            tags: list("tags")?,
            description: text("description")?.unwrap_or_default(),
            examples: list("examples")?,
            input_modes: list("inputModes")?,
            output_modes: list("outputModes")?,
        };
        Ok(skill.filled_in())
    }

    /// What cards require, and the skill does not say, comes from its id.
    fn filled_in(mut self) -> Self {
        if self.name.is_empty() {
            self.name = self.id.clone();
        }
        if self.description.is_empty() {
            self.description = self.name.clone();
        }
        if self.tags.is_empty() {
            self.tags.push(self.id.clone());
        }
        self
    }

    fn encode(&self) -> Out<'_> {
        object! {
            "id": &self.id,
            "name": &self.name,
            "description": &self.description,
            "tags": Out::list(&self.tags),
            "examples": Out::strings(&self.examples),
            "inputModes": Out::strings(&self.input_modes),
            "outputModes": Out::strings(&self.output_modes),
        }
    }
}

/// What a card says of one agent.
#[derive(Clone, Debug, Default)]
pub struct Profile {
    pub id: String,
    pub name: String,
    /// These two may be an upstream's, and long, so all requests share them.
    pub description: Rc<str>,
    pub skills: Rc<[Skill]>,
    /// Empty means any.
    pub input_modes: Vec<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Edition {
    V1,
    V03,
    /// The fields of both versions, for a client that has not said which it speaks.
    Both,
    /// 0.3, with the REST dialect's `authentication`.
    Rest,
}

impl Edition {
    fn has_v1(self) -> bool {
        matches!(self, Self::V1 | Self::Both)
    }

    fn has_v03(self) -> bool {
        self != Self::V1
    }
}

/// The JavaScript clients drop the last segment of a URL that does not end in a slash.
pub fn agent_url(base: &str, id: &str) -> String {
    format!("{base}/a2a/agents/{id}/")
}

pub fn card<'a>(profile: &'a Profile, base: &'a str, edition: Edition) -> Out<'a> {
    let url = agent_url(base, &profile.id);
    let mut card = shared_fields(profile, base, edition);
    if edition.has_v1() {
        card = card.and(v1_fields(&url));
    }
    if edition.has_v03() {
        card = card.and(v03_fields(url));
    }
    if edition == Edition::Rest {
        card = card.and(rest_fields(base));
    }
    card
}

fn shared_fields<'a>(profile: &'a Profile, base: &str, edition: Edition) -> Out<'a> {
    let input_modes = if profile.input_modes.is_empty() {
        Out::list(ANY_MODE)
    } else {
        Out::list(&profile.input_modes)
    };
    object! {
        "name": &profile.name,
        "description": &*profile.description,
        "version": env!("CARGO_PKG_VERSION"),
        "capabilities": object! {
            "streaming": true,
            "pushNotifications": true,
            "extendedAgentCard": Out::from(true).when(edition.has_v1()),
        },
        "securitySchemes": object! { "bearer": bearer_scheme(edition), "oauth": oauth_scheme(base, edition) },
        "defaultInputModes": input_modes,
        "defaultOutputModes": Out::list(ANY_MODE),
        "skills": Out::list(profile.skills.iter().map(Skill::encode)),
    }
}

fn bearer_scheme<'a>(edition: Edition) -> Out<'a> {
    let v1 = object! { "scheme": "bearer", "bearerFormat": "JWT" };
    let scheme = object! { "httpAuthSecurityScheme": v1.when(edition.has_v1()) };
    if !edition.has_v03() {
        return scheme;
    }
    // Without its own shape, the Python 0.3 client reads the scheme as mutual TLS.
    scheme.and(object! { "type": "http", "scheme": "bearer", "bearerFormat": "JWT" })
}

/// The token route, at which a key's id and the key are a client's credentials.
fn oauth_scheme<'a>(base: &str, edition: Edition) -> Out<'a> {
    let flows = || {
        let scopes = object! { "agents:read": "Read tasks", "agents:run": "Send messages, and cancel tasks" };
        let flow = object! { "tokenUrl": format!("{base}/v1/auth/token"), "scopes": scopes };
        object! { "flows": object! { "clientCredentials": flow } }
    };
    let scheme = object! { "oauth2SecurityScheme": flows().when(edition.has_v1()) };
    if !edition.has_v03() {
        return scheme;
    }
    scheme.and(object! { "type": "oauth2" }).and(flows())
}

fn v1_fields<'a>(url: &str) -> Out<'a> {
    let interfaces = [
        interface(url, "JSONRPC", "1.0"),
        interface(url, "HTTP+JSON", "1.0"),
        interface(url, "JSONRPC", "0.3"),
    ];
    let requirements = SCHEMES.map(|name| {
        let scheme = object! { name: object! { "list": Out::list(NO_SCOPES) } };
        object! { "schemes": scheme }
    });
    object! {
        "supportedInterfaces": Out::list(interfaces),
        "securityRequirements": Out::list(requirements),
    }
}

fn interface<'a>(url: &str, binding: &'a str, version: &'a str) -> Out<'a> {
    object! { "url": url.to_owned(), "protocolBinding": binding, "protocolVersion": version }
}

fn v03_fields<'a>(url: String) -> Out<'a> {
    object! {
        "protocolVersion": "0.3.0",
        "url": url,
        "preferredTransport": "JSONRPC",
        "security": Out::list(SCHEMES.map(|name| object! { name: Out::list(NO_SCOPES) })),
        "supportsAuthenticatedExtendedCard": true,
    }
}

fn rest_fields<'a>(base: &str) -> Out<'a> {
    object! {
        "authentication": object! {
            "schemes": Out::list(["Bearer"]),
            "credentials_url": format!("{base}/v1/auth/token"),
        },
    }
}
