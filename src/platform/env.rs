//! The Worker's variables, secrets and bindings.

use super::{Fetcher, js};
use crate::error::{Kind, Result};
use crate::json::read::{self, Raw};
use std::rc::Rc;
use wasm_bindgen::{JsCast, JsValue};
use worker::js_sys::{JSON, Object, Reflect};

#[derive(Clone)]
pub struct Env(Rc<JsValue>);

impl Env {
    pub fn new(env: JsValue) -> Self {
        Self(Rc::new(env))
    }

    pub fn is(&self, other: &Self) -> bool {
        Object::is(&self.0, &other.0)
    }

    fn get(&self, name: &str) -> Option<JsValue> {
        Reflect::get(&self.0, &name.into())
            .ok()
            .filter(|value| !value.is_undefined() && !value.is_null())
    }

    /// A variable or a secret. One given as a TOML table or number comes as its JSON.
    pub fn text(&self, name: &str) -> Option<String> {
        let value = self.get(name)?;
        value
            .as_string()
            .or_else(|| JSON::stringify(&value).ok()?.as_string())
    }

    /// A setting, where a blank one is absent. An error names it.
    pub fn setting<T>(
        &self,
        name: &str,
        decode: impl FnOnce(&str) -> Result<T>,
    ) -> Result<Option<T>> {
        let text = self.text(name).filter(|text| !text.trim().is_empty());
        text.map(|text| decode(text.trim()).map_err(|error| error.at(name)))
            .transpose()
    }

    /// A setting that is a TOML value or a JSON string.
    pub fn structured<T>(
        &self,
        name: &str,
        decode: impl FnOnce(&Raw) -> Result<T>,
    ) -> Result<Option<T>> {
        self.setting(name, |text| {
            decode(read::document(text.as_bytes(), read::MAX_DEPTH)?)
        })
    }

    pub fn service(&self, name: &str) -> Option<Fetcher> {
        self.get(name)
            .filter(|binding| js::member(binding, "fetch").is_function())
            .map(|binding| Fetcher(binding.unchecked_into()))
    }

    /// A new stub each time: one that has thrown stays broken.
    pub fn object(&self, binding: &'static str, name: &str) -> Result<Fetcher> {
        let namespace: js::Namespace = js::member(&self.0, binding).unchecked_into();
        namespace.stub(name).map(Fetcher).map_err(|_| {
            Kind::BadSetting
                .because("must be a Durable Object binding")
                .at(binding)
        })
    }

    /// Counts one call against a rate limit. With no such binding, or a broken one, all calls pass.
    pub async fn within_limit(&self, binding: &'static str, key: impl FnOnce() -> String) -> bool {
        let limiter: js::Limiter = js::member(&self.0, binding).unchecked_into();
        if limiter.is_undefined() {
            return true;
        }
        let options = js::Options::new();
        options.set_key(&key());
        js::settled(limiter.limit(&options))
            .await
            .map_or(true, |outcome| js::member(&outcome, "success").is_truthy())
    }
}
