//! The Worker's variables, secrets and bindings, as this server reads them.
//!
//! `Env`'s own getters know a binding by the name of its class, and so refuse a table in `[vars]`, a
//! Workers VPC binding, and any binding that a wrapping Worker has put a proxy around.

use super::{Env, Fetcher, LocationHint, js};
use crate::error::{Kind, Result};
use crate::json::read::{self, Raw};
use wasm_bindgen::{JsCast, JsValue};
use worker::js_sys::{JSON, Reflect};
use worker::{ObjectNamespace, RateLimiter};

pub trait Bindings {
    /// A variable or a secret. One given as a TOML table or number comes as its JSON.
    fn text(&self, name: &str) -> Option<String>;

    fn fetcher(&self, name: &str) -> Option<Fetcher>;

    /// A new stub each time: one that has thrown stays broken.
    fn stub(
        &self,
        binding: &'static str,
        name: &str,
        hint: Option<LocationHint>,
    ) -> Result<Fetcher>;

    /// Counts one call against a rate limit. With no such binding, or a broken one, all calls pass.
    async fn is_within_limit(&self, binding: &'static str, key: String) -> bool;

    /// A setting, where a blank one is absent. An error names it.
    fn setting<T>(&self, name: &str, decode: impl FnOnce(&str) -> Result<T>) -> Result<Option<T>> {
        let Some(text) = self.text(name) else {
            return Ok(None);
        };
        match text.trim() {
            "" => Ok(None),
            text => decode(text).map(Some).map_err(|error| error.at(name)),
        }
    }

    /// A setting that is a TOML value or a JSON string.
    fn structured<T>(
        &self,
        name: &str,
        decode: impl FnOnce(&Raw) -> Result<T>,
    ) -> Result<Option<T>> {
        self.setting(name, |text| {
            decode(read::document(text.as_bytes(), read::MAX_DEPTH)?)
        })
    }
}

impl Bindings for Env {
    fn text(&self, name: &str) -> Option<String> {
        let value = lookup(self, name)?;
        if value.is_string() {
            return value.as_string();
        }
        JSON::stringify(&value).ok()?.as_string()
    }

    fn fetcher(&self, name: &str) -> Option<Fetcher> {
        let binding = lookup(self, name)?;
        if !js::member(&binding, "fetch").is_function() {
            return None;
        }
        Some(Fetcher(binding.unchecked_into()))
    }

    fn stub(
        &self,
        binding: &'static str,
        name: &str,
        hint: Option<LocationHint>,
    ) -> Result<Fetcher> {
        let namespace: ObjectNamespace = js::member(self, binding).unchecked_into();
        let stub = match hint {
            Some(hint) => namespace.get_by_name_with_location_hint(name, hint.name()),
            None => namespace.get_by_name(name),
        };
        match stub {
            Ok(stub) => Ok(Fetcher(stub.into_rpc())),
            Err(_) => Err(Kind::BadSetting
                .because("must be a Durable Object binding")
                .at(binding)),
        }
    }

    async fn is_within_limit(&self, binding: &'static str, key: String) -> bool {
        let Some(limiter) = lookup(self, binding) else {
            return true;
        };
        match limiter.unchecked_into::<RateLimiter>().limit(key).await {
            Ok(outcome) => outcome.success,
            Err(_) => true,
        }
    }
}

fn lookup(env: &Env, name: &str) -> Option<JsValue> {
    let value = Reflect::get(env, &name.into()).ok()?;
    if value.is_undefined() || value.is_null() {
        return None;
    }
    Some(value)
}
