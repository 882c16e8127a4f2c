//! Keeps an agent's token and address out of its own words, before a caller reads them.

use crate::error::excerpt;
use crate::json::Json;
use crate::model::{Content, Message};
use crate::platform::Url;
use std::cell::RefCell;

/// Longest first, so that a whole URL goes before its host does.
#[derive(Default)]
pub struct Secrets(RefCell<Vec<String>>);

impl Secrets {
    /// A server may quote it as it would stand in JSON or in a URL.
    pub fn add(&self, secret: &str) {
        self.add_spelling(secret);
        let in_json = secret.replace('\\', "\\\\").replace('"', "\\\"");
        self.add_spelling(&in_json.replace('/', "\\/"));
        self.add_spelling(&in_json);
        self.add_spelling(&form_urlencoded::byte_serialize(secret.as_bytes()).collect::<String>());
    }

    fn add_spelling(&self, secret: &str) {
        let mut secrets = self.0.borrow_mut();
        if !secret.is_empty() && !secrets.iter().any(|known| known == secret) {
            let place = secrets.partition_point(|known| known.len() > secret.len());
            secrets.insert(place, secret.to_owned());
        }
    }

    /// A path can hold an account's id, and a query a key.
    pub fn add_url(&self, url: &Url) {
        let Url {
            host,
            port,
            path,
            query,
            ..
        } = url;
        self.add(url.to_string().trim_end_matches('/'));
        if !port.is_empty() {
            self.add(&format!("{host}:{port}"));
        }
        // A host such as `agent` is also a word, and `/v1` or `2` gives nothing away.
        if host.contains(['.', ':']) {
            self.add(host);
        }
        let values = query
            .split('&')
            .filter_map(|pair| pair.split_once('='))
            .map(|(_, value)| value);
        for part in values.chain([path.trim_end_matches('/')]) {
            if part.len() > 4 {
                self.add(part);
            }
        }
    }

    pub fn conceal(&self, said: &str) -> String {
        let mut said = said.to_owned();
        for secret in self.0.borrow().iter() {
            said = said.replace(secret, "[hidden]");
        }
        said
    }

    /// The same, cut short enough to stand in a message of ours.
    pub fn quote(&self, said: &str) -> String {
        let said = excerpt(&self.conceal(said), 500);
        // Some servers quote a key with its middle starred out, which still shows both its ends.
        let words = said.split(' ').map(|word| {
            if word.contains("***") {
                "[hidden]"
            } else {
                word
            }
        });
        words.collect::<Vec<_>>().join(" ")
    }

    pub fn conceal_message(&self, message: &mut Message) {
        message.metadata = message
            .metadata
            .as_ref()
            .and_then(|json| self.conceal_json(json));
        for part in &mut message.parts {
            part.metadata = part
                .metadata
                .as_ref()
                .and_then(|json| self.conceal_json(json));
            match &mut part.content {
                Content::Text(text) | Content::Url(text) => *text = self.conceal(text),
                Content::Data(json) => {
                    part.content = self
                        .conceal_json(json)
                        .map_or(Content::Text("[hidden]".into()), Content::Data)
                }
                Content::Bytes(_) => {}
            }
        }
    }

    /// `None` if a secret stood outside any string, so that what is left is not JSON.
    fn conceal_json(&self, json: &Json) -> Option<Json> {
        crate::json::load(self.conceal(json.text()).as_bytes()).ok()
    }
}
