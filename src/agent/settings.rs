//! What every agent has, whatever its kind.

use super::{KINDS, Kind};
use crate::error::{self, Error, Result, excerpt};
use crate::json::read::{self, Raw};
use crate::model::{Message, Outcome, Part, State};
use crate::outbound::Endpoint;
use crate::platform::Env;
use crate::task::Policy;
use crate::wire::card::{Profile, Skill};

const COMMON: [&str; 11] = [
    "kind",
    "name",
    "description",
    "skills",
    "input_modes",
    "scope",
    "deadline_seconds",
    "timeout_seconds",
    "input_timeout_seconds",
    "attempts",
    "dedupe",
];

pub struct Agent {
    /// As far as the settings give it. See [`Agent::profile`].
    pub declared: Profile,
    pub scope: Option<String>,
    pub dedupe: bool,
    pub policy: Policy,
    pub kind: Box<dyn Kind>,
}

impl Agent {
    pub fn from_settings(id: &str, raw: &Raw, env: &Env) -> Result<Self> {
        // It stands in URLs and in scopes as it is.
        let plain = id
            .bytes()
            .all(|byte| byte.is_ascii_alphanumeric() || b"-_.".contains(&byte));
        if !plain || id.len() > 64 || !id.starts_with(|first: char| first.is_ascii_alphanumeric()) {
            return Err(Error::invalid(
                "an agent's id is up to 64 letters, digits, '-', '_' and '.', and starts with a letter or digit",
            ));
        }
        let settings = read::object(raw)?;
        let (build, own) = settings.need("kind", |raw| read::choice(raw, KINDS))?;
        settings.allow_only(&[&COMMON, own].concat())?;
        let (kind, defaults) = (build(&settings, env)?, Policy::default());
        let policy = Policy {
            deadline: settings
                .get("deadline_seconds", read::seconds)?
                .unwrap_or(defaults.deadline),
            input_timeout: settings
                .get("input_timeout_seconds", read::seconds)?
                .unwrap_or(defaults.input_timeout),
            attempts: settings
                .get("attempts", |raw| read::count_within(raw, 1..=1000))?
                .unwrap_or(defaults.attempts),
            takes_cancels: kind.takes_cancels(),
        };
        let declared = Profile {
            id: id.to_owned(),
            name: settings.text("name")?.unwrap_or_else(|| id.to_owned()),
            description: settings.text("description")?.unwrap_or_default(),
            skills: settings.items("skills", Skill::decode)?,
            input_modes: settings
                .get("input_modes", read::words)?
                .unwrap_or_default(),
        };
        let scope = settings.get("scope", |raw| match read::words(raw)?.as_slice() {
            [scope] => Ok(scope.clone()),
            _ => Err(Error::invalid("must be one scope")),
        })?;
        Ok(Self {
            declared,
            scope,
            dedupe: settings.get("dedupe", read::boolean)?.unwrap_or(true),
            policy,
            kind,
        })
    }

    pub fn id(&self) -> &str {
        &self.declared.id
    }

    /// The settings, then what the kind knows, then the bare minimum for a valid card.
    pub async fn profile(&self) -> Profile {
        let (mut profile, known) = (self.declared.clone(), self.kind.profile().await);
        if profile.description.is_empty() {
            profile.description = Some(known.description)
                .filter(|text| !text.is_empty())
                .unwrap_or_else(|| format!("The {} agent.", profile.name));
        }
        if profile.input_modes.is_empty() {
            profile.input_modes = known.input_modes;
        }
        if profile.skills.is_empty() {
            profile.skills = known.skills;
        }
        if profile.skills.is_empty() {
            profile.skills.push(Skill {
                name: profile.name.clone(),
                description: profile.description.clone(),
                ..Skill::named(profile.id.clone())
            });
        }
        profile
    }

    /// An agent's framework may put an exception's text in a failure, and an address with it.
    pub fn conceal(&self, outcome: &mut Outcome) {
        let Some(Endpoint { secrets, .. }) = self.kind.endpoint() else {
            return;
        };
        match outcome {
            Outcome::Rest(State::Failed | State::Rejected, Some(message)) => {
                secrets.conceal_message(message)
            }
            Outcome::Fault(fault) => {
                fault.message = secrets.conceal(&fault.message);
                fault.sample = fault
                    .sample
                    .as_deref()
                    .map(|sample| secrets.conceal(sample));
            }
            Outcome::Rest(..) | Outcome::Sleep(_) | Outcome::Detach => {}
        }
    }

    pub fn check_parts(&self, message: &Message) -> Result<()> {
        let modes = &self.declared.input_modes;
        let takes = |part: &&Part| {
            self.kind.accepts(part)
                && (modes.is_empty() || modes.iter().any(|mode| overlap(mode, &part.mode())))
        };
        message
            .parts
            .iter()
            .find(|part| !takes(part))
            .map_or(Ok(()), |part| {
                let hint = if modes.is_empty() {
                    String::new()
                } else {
                    format!(" It takes {}.", modes.join(", "))
                };
                Err(error::Kind::UnsupportedPart.because(format!(
                    "The agent \"{}\" does not take a part of type {}.{hint}",
                    self.id(),
                    excerpt(&part.mode(), 60)
                )))
            })
    }
}

/// Either may have a wildcard: some clients label a picture `image/*`. A bare `text` is `text/*`.
fn overlap(one: &str, other: &str) -> bool {
    one.split('/')
        .zip(other.split('/'))
        .all(|(one, other)| one == "*" || other == "*" || one.eq_ignore_ascii_case(other))
}
