//! Builds the request for a webhook's next delivery. The same delivery always gives the same request.

use super::{Driver, Host, Post};
use crate::a2a::{Encoder, View};
use crate::error::{Error, Result};
use crate::http::{A2A_JSON, Headers, JSON};
use crate::json::Rope;
use crate::model::{Protocol, Webhook};
use crate::task::{Delivery, Head, Hook};

impl<H: Host> Driver<H> {
    pub(super) fn webhook_post(&self, head: &Head, serial: u32) -> Result<Post> {
        let (config, delivery) = owed(head, serial)?;
        let id = format!(
            "{}-{}",
            head.nonce.0.derive("webhook", serial.into()),
            delivery.seq
        );
        Ok(Post {
            url: config.url.clone(),
            headers: headers(config, id),
            body: self.body(head, config.protocol, delivery)?,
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

    /// In 1.0 the one event, and in 0.3 the whole task as of that event.
    fn body(&self, head: &Head, protocol: Protocol, delivery: &Delivery) -> Result<Rope> {
        let outline = self.store.outline(&self.host)?;
        let encoder = Encoder {
            protocol,
            task_id: head.id,
            context_id: &outline.context_id,
        };
        if is_whole_task(protocol, delivery) {
            let task = self.store.task(&self.host, outline.end_of(delivery.seq))?;
            return Ok(encoder.task_event(&task, View::default()).render());
        }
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

fn headers(config: &Webhook, id: String) -> Headers {
    let content_type = match config.protocol {
        Protocol::V1 => A2A_JSON,
        Protocol::V03 => JSON,
    };
    let mut headers: Headers = vec![
        ("content-type", content_type.into()),
        ("webhook-id", id.into()),
    ];
    if let (Some(scheme), Some(credentials)) = (config.schemes.first(), &config.credentials) {
        headers.push(("authorization", format!("{scheme} {credentials}").into()));
    }
    if let Some(token) = &config.token {
        headers.push(("x-a2a-notification-token", token.clone().into()));
        headers.push(("a2a-notification-token", token.clone().into()));
    }
    headers
}
