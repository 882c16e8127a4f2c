//! Checks the keys that were made through `/admin`, asking the directory when the keyring says so.

use super::key_text::{KeyText, TextName};
use super::keyring::{Advice, Keyring};
use crate::error::{Kind, Result};
use crate::json;
use crate::model::{Instant, KeyId, Secret, Span};
use crate::platform::{self, DIRECTORY_TIMEOUT, Env};
use crate::protocol::{Checked, DirectoryCall, MadeKey};
use std::cell::RefCell;
use std::rc::Rc;
use subtle::ConstantTimeEq;

/// The request that asks runs in its own context, so it cannot wake those that wait.
const GLANCE: Span = Span::millis(10);

/// A key, as found by one of its texts.
pub struct InForce {
    pub key: Rc<MadeKey>,
    pub name: TextName,
    sha256: String,
    /// Until then it need not be checked again.
    pub good_until: Instant,
}

pub struct MadeKeys {
    env: Env,
    ring: RefCell<Keyring>,
}

impl MadeKeys {
    pub fn new(env: &Env) -> Self {
        Self {
            env: env.clone(),
            ring: RefCell::new(Keyring::new(DIRECTORY_TIMEOUT)),
        }
    }

    pub async fn stamp(&self) -> Result<Secret> {
        self.follow(Keyring::stamp).await
    }

    /// `None` if no key with this text is in force.
    pub async fn by_text(&self, text: &KeyText) -> Result<Option<InForce>> {
        if !platform::has_directory(&self.env) || !text.is_marked_by(self.stamp().await?) {
            return Ok(None);
        }
        let found = self.by_name(text.name()).await?;
        Ok(found.filter(|found| {
            found
                .sha256
                .as_bytes()
                .ct_eq(text.sha256().as_bytes())
                .into()
        }))
    }

    /// Only for a name that is known not to be made up.
    pub async fn by_name(&self, name: TextName) -> Result<Option<InForce>> {
        if !platform::has_directory(&self.env) {
            return Ok(None);
        }
        // A text from a rotation works at once, also where the key is known as it was before.
        self.ring.borrow_mut().forget_if_older(name);
        let Some(key) = self.follow(|ring, now| ring.key(name.id, now)).await? else {
            return Ok(None);
        };
        let now = platform::now();
        let Some(text) = key.text(name.since).filter(|text| now < text.until) else {
            return Ok(None);
        };
        let expiry = key.expires_at.unwrap_or(Instant::NEVER);
        if expiry <= now {
            return Err(Kind::TokenExpired.because("The API key has expired."));
        }
        Ok(Some(InForce {
            good_until: self.ring.borrow().fresh_until().min(expiry).min(text.until),
            sha256: text.sha256,
            name,
            key,
        }))
    }

    pub fn on_revocation(&self) {
        self.ring.borrow_mut().on_revocation(platform::now());
    }

    async fn follow<T>(&self, advise: impl Fn(&mut Keyring, Instant) -> Advice<T>) -> Result<T> {
        loop {
            let advice = advise(&mut self.ring.borrow_mut(), platform::now());
            match advice {
                Advice::Known(known) => return Ok(known),
                Advice::Ask(subject) => self.ask(subject).await,
                Advice::Wait => platform::sleep(GLANCE).await,
                Advice::Unavailable => {
                    return Err(
                        Kind::Unavailable.because("the directory cannot be reached to check a key")
                    );
                }
            }
        }
    }

    async fn ask(&self, subject: Option<KeyId>) {
        let sent = platform::now();
        let reply = platform::ask_directory(&self.env, &DirectoryCall::Check(subject)).await;
        let checked = reply.and_then(|reply| json::load::<Checked>(reply.text().as_bytes()));
        if let Err(error) = &checked {
            let cause = error.to_string();
            platform::log(
                json::object! { "event": "delivery_failed", "target": "directory", "cause": cause },
            );
        }
        self.ring
            .borrow_mut()
            .on_reply(subject, sent, checked.ok(), platform::now());
    }
}
