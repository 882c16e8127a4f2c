//! What every agent has, whatever its kind.

use super::{KINDS, Kind};
use crate::a2a::card::{Profile, Skill};
use crate::error::{self, Error, Result, excerpt};
use crate::json::Text;
use crate::json::read::{self, Object, Raw};
use crate::model::{Content, FileToken, Message, Owner, Part, Span};
use crate::platform::{Bindings, Env, LocationHint};
use crate::task::Policy;
use std::borrow::Cow;

/// The names of [`Common`]'s fields, and of the two that are read elsewhere.
const COMMON: [&str; 16] = [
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
    "max_concurrency",
    "max_waiting",
    "queue_timeout_seconds",
    "ordered",
    "location_hint",
];

const RUNNERS_HEARTBEAT: Span = Span::seconds(30);

impl Agent {
    /// The `scope` alone, of settings that are otherwise bad.
    pub(super) fn scope_in(settings: &Raw) -> Result<Option<String>> {
        read::object(settings)?.get("scope", one_scope)
    }
}

fn one_scope(raw: &Raw) -> Result<String> {
    match read::words(raw)?.as_slice() {
        [scope] => Ok(scope.clone()),
        _ => Err(Error::invalid("must be one scope")),
    }
}

fn policy(fields: &Object<'_>, kind: &dyn Kind) -> Result<Policy> {
    let seconds = |name| fields.get(name, Span::from_setting);
    let count = |name, range| fields.get(name, |raw| read::count_within(raw, range));
    let usual = Policy::default();
    Ok(Policy {
        deadline: seconds("deadline_seconds")?.unwrap_or(usual.deadline),
        input_timeout: seconds("input_timeout_seconds")?.unwrap_or(usual.input_timeout),
        attempts: count("attempts", 1..=1000)?.unwrap_or(usual.attempts),
        takes_cancels: kind.takes_cancels(),
        starts_over: kind.starts_over(),
        can_repeat_output: kind.can_repeat_output(),
        has_runners: kind.has_runners(),
        cap: count("max_concurrency", 1..=1_000_000)?,
        max_waiting: count("max_waiting", 0..=10_000_000)?.unwrap_or(usual.max_waiting),
        queue_timeout: seconds("queue_timeout_seconds")?.unwrap_or(usual.queue_timeout),
        is_ordered: fields
            .get("ordered", read::boolean)?
            .unwrap_or(kind.is_ordered()),
        // Only a kind that works on after its call allows this one.
        heartbeat: seconds("heartbeat_seconds")?
            .or(kind.has_runners().then_some(RUNNERS_HEARTBEAT)),
    })
}

pub struct Agent {
    /// As far as the settings give it. See [`Agent::profile`].
    pub declared: Profile,
    pub scope: Option<String>,
    pub dedupe: bool,
    pub location_hint: Option<LocationHint>,
    pub policy: Policy,
    pub kind: Box<dyn Kind>,
}

impl Agent {
    pub fn from_settings(id: &str, raw: &Raw, env: &Env) -> Result<Self> {
        check_id(id)?;
        let fields = read::object(raw)?;
        let (build, own_names) = fields.need("kind", |raw| read::choice(raw, KINDS))?;
        fields.allow_only(&[&COMMON, own_names].concat())?;
        let kind = build(&fields, env)?;
        let policy = policy(&fields, kind.as_ref())?;
        if policy.has_queue() && env.stub("QUEUES", id, None).is_err() {
            let problem = "needs the Durable Object binding QUEUES, of the class QueueObject";
            let setting = if policy.has_runners {
                "kind"
            } else {
                "max_concurrency"
            };
            return Err(Error::invalid(problem).at(setting));
        }
        Ok(Self {
            policy,
            kind,
            scope: fields.get("scope", one_scope)?,
            dedupe: fields.get("dedupe", read::boolean)?.unwrap_or(true),
            location_hint: fields.get("location_hint", LocationHint::decode)?,
            declared: Profile {
                id: id.to_owned(),
                name: fields.text("name")?.unwrap_or_else(|| id.to_owned()),
                description: fields.text("description")?.unwrap_or_default().into(),
                skills: fields.items("skills", Skill::decode)?.into(),
                input_modes: fields.get("input_modes", read::words)?.unwrap_or_default(),
            },
        })
    }

    pub fn id(&self) -> &str {
        &self.declared.id
    }

    /// The settings, then what the kind knows, then the bare minimum for a valid card.
    pub async fn profile(&self) -> Profile {
        let known = self.kind.profile().await;
        let mut profile = self.declared.clone();
        if profile.description.is_empty() {
            profile.description = known.description;
        }
        if profile.description.is_empty() {
            profile.description = format!("The {} agent.", profile.name).into();
        }
        if profile.input_modes.is_empty() {
            profile.input_modes = known.input_modes;
        }
        if profile.skills.is_empty() {
            profile.skills = known.skills;
        }
        if profile.skills.is_empty() {
            profile.skills = [Skill {
                name: profile.name.clone(),
                description: profile.description.to_string(),
                ..Skill::named(profile.id.clone())
            }]
            .into();
        }
        profile
    }

    /// Asks an upstream agent only if the settings name none.
    pub async fn skill_ids(&self) -> Vec<String> {
        let mut skills = self.declared.skills.clone();
        if skills.is_empty() {
            skills = self.kind.profile().await.skills;
        }
        skills.iter().map(|skill| skill.id.clone()).collect()
    }

    /// Refuses a message that this agent cannot be sent.
    pub fn check(&self, message: &Message, owner: Owner, open_hosts: &[String]) -> Result<()> {
        if let Some(part) = message.parts.iter().find(|part| !self.takes(part)) {
            let mode = excerpt(&part.mode(), 60);
            let mut problem = format!(
                "The agent \"{}\" does not take a part of type {mode}.",
                self.id()
            );
            if !self.declared.input_modes.is_empty() {
                problem += &format!(" It takes {}.", self.declared.input_modes.join(", "));
            }
            return Err(error::Kind::UnsupportedPart.because(problem));
        }
        self.kind
            .check(&with_uploads_as_bytes(message, owner), open_hosts)
    }

    pub fn takes(&self, part: &Part) -> bool {
        let modes = &self.declared.input_modes;
        self.kind.accepts(part)
            && (modes.is_empty() || modes.iter().any(|mode| overlap(mode, &part.mode())))
    }
}

/// An owner's own file is read from the bucket, so no rule for outside URLs bears on it.
fn with_uploads_as_bytes(message: &Message, owner: Owner) -> Cow<'_, Message> {
    let is_upload = |part: &Part| FileToken::in_part(part, owner).is_some();
    let mut message = Cow::Borrowed(message);
    if message.parts.iter().any(is_upload) {
        for part in &mut message.to_mut().parts {
            if is_upload(part) {
                part.content = Content::Bytes(Text::default());
            }
        }
    }
    message
}

/// An id stands in URLs and in scopes as it is.
fn check_id(id: &str) -> Result<()> {
    let is_plain = id
        .bytes()
        .all(|byte| byte.is_ascii_alphanumeric() || b"-_.".contains(&byte));
    if !is_plain || id.len() > 64 || !id.starts_with(|first: char| first.is_ascii_alphanumeric()) {
        return Err(Error::invalid(
            "an agent's id is up to 64 letters, digits, '-', '_' and '.', and starts with a letter or digit",
        ));
    }
    Ok(())
}

/// Either may have a wildcard: some clients label a picture `image/*`. A bare `text` is `text/*`.
fn overlap(one: &str, other: &str) -> bool {
    let mut halves = one.split('/').zip(other.split('/'));
    halves.all(|(one, other)| one == "*" || other == "*" || one.eq_ignore_ascii_case(other))
}
