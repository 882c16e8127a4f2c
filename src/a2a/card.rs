//! Agent cards, in the shapes that each generation of client accepts.

use crate::error::Result;
use crate::json::read::{self, Raw};
use crate::json::{Out, object};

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
        Self {
            name: id.clone(),
            description: id.clone(),
            tags: vec![id.clone()],
            id,
            ..Self::default()
        }
    }

    /// Takes a skill's id alone, or the object. What cards require is filled in from the id.
    pub fn decode(raw: &Raw) -> Result<Self> {
        if read::is_string(raw) {
            return read::string(raw).map(Self::named);
        }
        let skill = read::object(raw)?;
        let id = skill.need_text("id")?;
        let name = skill.text("name")?.unwrap_or_else(|| id.clone());
        let mut tags = skill.items("tags", read::string)?;
        if tags.is_empty() {
            tags.push(id.clone());
        }
        Ok(Self {
            description: skill.text("description")?.unwrap_or_else(|| name.clone()),
            examples: skill.items("examples", read::string)?,
            input_modes: skill.items("inputModes", read::string)?,
            output_modes: skill.items("outputModes", read::string)?,
            id,
            name,
            tags,
        })
    }

    /// An upstream's skill, of which whatever can be read is shown.
    pub fn decode_loosely(raw: &Raw) -> Result<Self> {
        if read::is_string(raw) {
            return Self::decode(raw);
        }
        let skill = read::object(raw)?;
        let id = skill
            .loose_text("id")
            .or_else(|| skill.loose_text("name"))
            .ok_or_else(|| read::missing("id"))?;
        let name = skill.loose_text("name").unwrap_or_else(|| id.clone());
        let mut tags = skill.loose_items("tags", read::string);
        if tags.is_empty() {
            tags.push(id.clone());
        }
        Ok(Self {
            description: skill
                .loose_text("description")
                .unwrap_or_else(|| name.clone()),
            examples: skill.loose_items("examples", read::string),
            input_modes: skill.loose_items("inputModes", read::string),
            output_modes: skill.loose_items("outputModes", read::string),
            id,
            name,
            tags,
        })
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
    pub description: String,
    pub skills: Vec<Skill>,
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

/// The JavaScript clients drop the last segment of a URL that does not end in a slash.
pub fn agent_url(base: &str, id: &str) -> String {
    format!("{base}/a2a/agents/{id}/")
}

pub fn card<'a>(profile: &'a Profile, base: &'a str, edition: Edition) -> Out<'a> {
    let v1 = matches!(edition, Edition::V1 | Edition::Both);
    let v03 = edition != Edition::V1;
    let url = move || agent_url(base, &profile.id);
    let interfaces = [("JSONRPC", "1.0"), ("HTTP+JSON", "1.0"), ("JSONRPC", "0.3")]
        .map(|(binding, version)| object! { "url": url(), "protocolBinding": binding, "protocolVersion": version });
    let bearer = || object! { "scheme": "bearer", "bearerFormat": "JWT" };
    // Without its own shape, the Python 0.3 client reads the scheme as mutual TLS.
    let scheme = object! { "httpAuthSecurityScheme": bearer().when(v1) }
        .and(object! { "type": "http" }.and(bearer()).when(v03));
    let any = || Out::list(["text/plain", "application/json", "*/*"]);
    let none = || Out::list::<Out<'_>>([]);
    let shared = object! {
        "name": &profile.name,
        "description": &profile.description,
        "version": env!("CARGO_PKG_VERSION"),
        "supportedInterfaces": Out::list(interfaces).when(v1),
        "capabilities": object! {
            "streaming": true,
            "pushNotifications": true,
            "extendedAgentCard": Out::from(true).when(v1),
        },
        "securitySchemes": object! { "bearer": scheme },
        "securityRequirements": Out::list([object! {
            "schemes": object! { "bearer": object! { "list": none() } },
        }]).when(v1),
        "defaultInputModes": if profile.input_modes.is_empty() { any() } else { Out::list(&profile.input_modes) },
        "defaultOutputModes": any(),
        "skills": Out::list(profile.skills.iter().map(Skill::encode)),
    };
    let authentication = object! { "schemes": Out::list(["Bearer"]), "credentials_url": format!("{base}/v1/auth/token") };
    let older = object! {
        "protocolVersion": "0.3.0",
        "url": url(),
        "preferredTransport": "JSONRPC",
        "security": Out::list([object! { "bearer": none() }]),
        "supportsAuthenticatedExtendedCard": true,
        "authentication": authentication.when(edition == Edition::Rest),
    };
    shared.and(older.when(v03))
}
