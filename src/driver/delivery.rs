//! Builds the request for a webhook's next delivery. The same delivery always gives the same request.

use super::{Driver, Host, Post};
use crate::error::{Error, Result};
use crate::model::Protocol;
use crate::task::Head;
use crate::wire::View;
use crate::wire::a2a::Encoder;
use crate::wire::http::{A2A_JSON, Headers, JSON};

impl<H: Host> Driver<H> {
    pub(super) fn webhook_post(&self, head: &Head, serial: u32) -> Result<Post> {
        let hook = head.hooks.iter().find(|hook| hook.serial == serial);
        let (config, delivery) = hook
            .and_then(|hook| Some((&hook.config, hook.next?)))
            .ok_or_else(|| Error::internal("no delivery is owed"))?;
        let outline = self.store.outline(&self.host)?;
        let encoder = Encoder {
            protocol: config.protocol,
            task_id: head.id,
            context_id: &outline.context_id,
        };
        let end = outline.end_of(delivery.seq);
        let mut body = Default::default();
        if config.protocol == Protocol::V03 || delivery.catches_up || delivery.seq == 1 {
            body = encoder
                .task_event(&self.store.task(&self.host, end)?, View::default())
                .render();
        } else {
            let line = outline.end_of(delivery.seq - 1)..end;
            self.store.entries(&self.host, line, |entry, _| {
                body = encoder.event(&entry.event, false).render()
            })?;
        }
        let id = format!(
            "{}-{}",
            head.nonce.0.derive("webhook", serial.into()),
            delivery.seq
        );
        let content_type = if config.protocol == Protocol::V1 {
            A2A_JSON
        } else {
            JSON
        };
        let mut headers: Headers = vec![
            ("content-type", content_type.into()),
            ("webhook-id", id.into()),
        ];
        if let Some((scheme, credentials)) = config.schemes.first().zip(config.credentials.as_ref())
        {
            headers.push(("authorization", format!("{scheme} {credentials}").into()));
        }
        if let Some(token) = &config.token {
            headers.extend(
                ["x-a2a-notification-token", "a2a-notification-token"]
                    .map(|name| (name, token.clone().into())),
            );
        }
        Ok(Post {
            url: config.url.clone(),
            headers,
            body,
        })
    }
}
