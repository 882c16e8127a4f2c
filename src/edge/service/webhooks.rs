//! A task's webhook configs. The task's object does the delivering.

use super::Service;
use crate::error::{Kind, Result};
use crate::model::{Digest, Paging, Protocol, TaskRef, Webhook};
use crate::outbound::guard;
use crate::platform;
use crate::protocol::{Action, Read};
use crate::wire::a2a::encode;
use crate::wire::http::Response;

impl Service<'_> {
    /// In 0.3 a config with no id is the task's default one, which takes the task's id.
    pub(super) fn admit_webhook(
        &self,
        mut webhook: Webhook,
        new_id: impl FnOnce(&Webhook) -> Result<Digest>,
    ) -> Result<Webhook> {
        guard::check(&webhook.url, &self.settings.webhook_hosts)?;
        if webhook.id.is_empty() && webhook.protocol == Protocol::V1 {
            webhook.id = new_id(&webhook)?.to_string();
        }
        Ok(webhook)
    }

    pub(super) async fn set_webhook(&self, task: &TaskRef, webhook: Webhook) -> Result<Response> {
        let found = self.manageable(task).await?;
        let mut webhook = self.admit_webhook(webhook, |_| platform::random())?;
        self.act(&found, Action::SetWebhook(webhook.clone()), Read::default())
            .await?;
        webhook.default_id(task.id);
        Ok(self
            .dialect
            .reply(encode::webhook(self.dialect.protocol(), task.id, &webhook)))
    }

    async fn webhooks(&self, task: &TaskRef) -> Result<Vec<Webhook>> {
        Ok(self
            .read(
                task,
                Read {
                    webhooks: true,
                    ..Read::default()
                },
            )
            .await?
            .webhooks)
    }

    pub(super) async fn get_webhook(&self, task: &TaskRef, id: Option<String>) -> Result<Response> {
        let webhooks = self.webhooks(task).await?;
        let wanted = id.clone().unwrap_or_else(|| task.id.to_string());
        let found = webhooks
            .iter()
            .find(|webhook| webhook.id == wanted)
            .or(webhooks.first().filter(|_| id.is_none()));
        let found = found
            .ok_or_else(|| Kind::WebhookNotFound.because("Push notification config not found"))?;
        Ok(self
            .dialect
            .reply(encode::webhook(self.dialect.protocol(), task.id, found)))
    }

    pub(super) async fn list_webhooks(&self, task: &TaskRef, paging: &Paging) -> Result<Response> {
        let webhooks = self.webhooks(task).await?;
        let start = paging.cursor.as_deref().map_or(Ok(0), str::parse::<usize>);
        let start = start.map_err(|_| paging.foreign_cursor())?;
        let end = start
            .saturating_add(paging.size as usize)
            .min(webhooks.len());
        let next_cursor = (end < webhooks.len()).then(|| end.to_string());
        Ok(self.dialect.webhooks(
            task.id,
            webhooks.get(start..end).unwrap_or_default(),
            next_cursor,
        ))
    }

    pub(super) async fn delete_webhook(&self, task: &TaskRef, id: String) -> Result<Response> {
        self.act(
            &self.manageable(task).await?,
            Action::DeleteWebhook(id),
            Read::default(),
        )
        .await?;
        Ok(self.dialect.done())
    }
}
