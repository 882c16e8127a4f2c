//! Builds the request for a webhook's next delivery. The same delivery always has the same id and body.

use super::{Driver, Host, Post};
use crate::a2a::{Encoder, View};
use crate::error::{Error, Result};
use crate::http::{A2A_JSON, Headers, JSON};
use crate::json::{Rope, Text};
use crate::model::{Instant, Protocol, Webhook};
use crate::task::{Delivery, Head, Hook};
use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use hmac::{Hmac, Mac};
use sha2::Sha256;
use std::rc::Rc;

impl<H: Host> Driver<H> {
    pub(super) fn webhook_post(&self, head: &Head, serial: u32) -> Result<Post> {
        let (config, delivery) = owed(head, serial)?;
        let id = format!(
            "{}-{}",
            head.nonce.0.derive("webhook", serial.into()),
            delivery.seq
        );
        let body = self.body(head, config, delivery)?;
        let mut headers = headers(config, &id);
        headers.extend(proof(config, &id, &body, self.host.now())?);
        Ok(Post {
            url: config.url.clone(),
            headers,
            body,
        })
    }

    /// About how much memory the delivery will take.
    pub(super) fn delivery_weight(&self, head: &Head, serial: u32) -> Result<usize> {
        let (config, delivery) = owed(head, serial)?;
        if is_whole_task(config.protocol, delivery) {
            return Ok(head.weight());
        }
        let line = self.store.outline(&self.host)?.line_of(delivery.seq);
        Ok((line.end - line.start) as usize)
    }

    /// In 1.0 the one event, and in 0.3 and REST the whole task as of that event.
    fn body(&self, head: &Head, config: &Webhook, delivery: &Delivery) -> Result<Rope> {
        let protocol = config.protocol;
        let outline = self.store.outline(&self.host)?;
        if is_whole_task(protocol, delivery) {
            let lines = 0..outline.end_of(delivery.seq);
            let task = Rc::new(self.store.task(&self.host, lines)?);
            if config.is_rest {
                return Ok(self.host.rest_task(&task));
            }
            return Ok(Rope::showing(&task, move |task| {
                Encoder::new(protocol, task).task_event(task, View::default())
            }));
        }
        let context_id = Text::from(&outline.context_id);
        let encoder = Encoder {
            protocol,
            task_id: head.id,
            context_id: &context_id,
            has_waits_as_data: false,
        };
        let entry = self.store.entry(&self.host, delivery.seq)?;
        Ok(encoder.event(&entry.event, false).render())
    }
}

fn owed(head: &Head, serial: u32) -> Result<(&Webhook, &Delivery)> {
    match head.hooks.iter().find(|hook| hook.serial == serial) {
        Some(Hook {
            config,
            next: Some(delivery),
            ..
        }) => Ok((config, delivery)),
        _ => Err(Error::internal("no delivery is owed")),
    }
}

fn is_whole_task(protocol: Protocol, delivery: &Delivery) -> bool {
    protocol == Protocol::V03 || delivery.catches_up || delivery.seq == 1
}

fn headers(config: &Webhook, id: &str) -> Headers {
    let content_type = match config.protocol {
        Protocol::V1 => A2A_JSON,
        Protocol::V03 => JSON,
    };
    let mut headers: Headers = vec![
        ("content-type", content_type.into()),
        ("webhook-id", id.to_owned().into()),
    ];
    if let (Some(scheme), Some(credentials)) = (config.schemes.first(), &config.credentials) {
        headers.push(("authorization", format!("{scheme} {credentials}").into()));
    }
    headers
}

/// The signature, or else the token itself.
fn proof(config: &Webhook, id: &str, body: &Rope, now: Instant) -> Result<Headers> {
    match (config.signing_key(), &config.token) {
        (Ok(Some(key)), _) => signature(&key, id, body, now),
        (Ok(None), Some(token)) => Ok(vec![
            ("x-a2a-notification-token", token.clone().into()),
            ("a2a-notification-token", token.clone().into()),
        ]),
        // A secret that cannot sign was stored before they were checked, and is still a secret.
        (Ok(None), None) | (Err(_), _) => Ok(Vec::new()),
    }
}

/// By the Standard Webhooks scheme. Receivers refuse an old timestamp, so each try is signed anew.
fn signature(key: &[u8], id: &str, body: &Rope, now: Instant) -> Result<Headers> {
    let timestamp = now.as_seconds_rounded_down().to_string();
    let mut mac = Hmac::<Sha256>::new_from_slice(key).map_err(Error::internal)?;
    mac.update(format!("{id}.{timestamp}.").as_bytes());
    for piece in body.pieces() {
        mac.update(&piece);
    }
    let signature = format!("v1,{}", STANDARD.encode(mac.finalize().into_bytes()));
    Ok(vec![
        ("webhook-timestamp", timestamp.into()),
        ("webhook-signature", signature.into()),
    ])
}
