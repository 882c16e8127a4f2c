//! Carries out the eleven operations, and writes their results.

use super::binding::Binding;
use super::cards;
use super::params::{Call, Paging};
use super::stream::Events;
use crate::a2a::card::Edition;
use crate::a2a::{Encoder, SendParams, View, encode};
use crate::error::Result;
use crate::exchange::{Exchange, Tasks};
use crate::http;
use crate::json::{Out, object};
use crate::model::{Digest, Instant, ListQuery, Protocol, Submit, TaskRef, Webhook};
use crate::platform::{self, Outgoing};
use crate::service::{Form, SendRequest, Show, TaskCopy};
use std::rc::Rc;

/// Each version writes a task in a [`Form`] of its own.
struct V1Task;
struct V03Task;

pub struct Operations<'a> {
    pub exchange: &'a Rc<Exchange>,
    pub tasks: &'a Tasks<'a>,
    pub binding: &'a Binding,
}

impl Operations<'_> {
    pub async fn execute(&self, call: Call) -> Result<Outgoing> {
        // All but the poll are boxed, so that its future is not as large as the largest of them.
        let executed = match call {
            Call::Get(task, view) => self.get(task, view).await,
            Call::Send(params) => Box::pin(self.send(*params)).await,
            Call::Stream(params) => Box::pin(self.stream(*params)).await,
            Call::Subscribe(task) => Box::pin(self.subscribe(&task)).await,
            Call::List(query, view) => Box::pin(self.list(*query, view)).await,
            Call::Cancel(task) => Box::pin(self.cancel(&task)).await,
            Call::SetWebhook(task, webhook) => Box::pin(self.set_webhook(&task, *webhook)).await,
            Call::GetWebhook(task, id) => Box::pin(self.get_webhook(&task, id.as_deref())).await,
            Call::ListWebhooks(task, paging) => Box::pin(self.list_webhooks(&task, paging)).await,
            Call::DeleteWebhook(task, id) => Box::pin(self.delete_webhook(&task, id)).await,
            Call::ExtendedCard => Box::pin(self.extended_card()).await,
        };
        executed.map_err(|error| self.tasks.explain(error))
    }

    fn protocol(&self) -> Protocol {
        self.binding.protocol()
    }

    fn task<'o>(&self, copy: &TaskCopy, view: View) -> Out<'o> {
        let protocol = self.protocol();
        let form = match protocol {
            Protocol::V1 => Form::of::<V1Task>(view.history_length),
            Protocol::V03 => Form::of::<V03Task>(view.history_length),
        };
        copy.show(form.variant(view.artifacts as u8), move |task| {
            Encoder::new(protocol, task).task(task, view)
        })
    }

    fn reply<'r>(&'r self, result: Out<'r>) -> Outgoing {
        self.binding.reply(result).private().into()
    }

    /// In 1.0 a config with no id gets a new one. In 0.3 it is the task's default webhook.
    fn needs_id(&self, webhook: &Webhook) -> bool {
        webhook.id.is_empty() && self.protocol() == Protocol::V1
    }

    fn send_request(&self, mut submit: Submit) -> Result<SendRequest> {
        if let Some(webhook) = &mut submit.webhook
            && self.needs_id(webhook)
        {
            // Some clients attach their webhook to every message, so the same one must get the same id.
            webhook.id = Digest::of("webhook", &[webhook.url.as_bytes()]).to_string();
        }
        self.exchange.send_request(submit)
    }

    async fn get(&self, task: TaskRef, view: View) -> Result<Outgoing> {
        let poll = self.exchange.poll_request(task);
        let polled = self.tasks.poll(&poll).await?;
        Ok(self
            .exchange
            .polled(&polled, |copy| self.binding.reply(self.task(copy, view))))
    }

    async fn send(&self, params: SendParams) -> Result<Outgoing> {
        let show = if params.blocks {
            Show::AtRest(Instant::NEVER)
        } else {
            Show::AtOnce
        };
        let sent = self
            .tasks
            .send(self.send_request(params.submit)?, show)
            .await?;
        let task = self.task(sent.shown()?, params.view);
        let result = match self.protocol() {
            Protocol::V1 => object! { "task": task },
            Protocol::V03 => task,
        };
        let response = self
            .binding
            .reply(result)
            .header("etag", http::etag(sent.summary.revision));
        Ok(response.replayed(sent.is_replay).into())
    }

    async fn stream(&self, params: SendParams) -> Result<Outgoing> {
        let request = self.send_request(params.submit)?;
        let (feed, is_replay) = self
            .tasks
            .send_and_follow(request, self.exchange.resume_point())
            .await?;
        let events = Events::of_send(self.binding.clone(), params.view);
        Ok(self
            .exchange
            .stream(feed, Box::new(events))
            .map(|response| response.replayed(is_replay)))
    }

    async fn subscribe(&self, task: &TaskRef) -> Result<Outgoing> {
        let feed = self
            .tasks
            .subscribe(task, self.exchange.resume_point())
            .await?;
        Ok(self.exchange.stream(
            feed,
            Box::new(Events::of_subscription(self.binding.clone())),
        ))
    }

    async fn list(&self, query: ListQuery, view: View) -> Result<Outgoing> {
        let size = query.size;
        let page = self
            .tasks
            .list(query, &|copy| self.task(copy, view).render())
            .await?;
        Ok(self.reply(object! {
            "tasks": Out::list(page.tasks.into_iter().map(Out::Rendered)),
            "nextPageToken": page.next_cursor.as_deref().unwrap_or(""),
            "pageSize": size,
            "totalSize": page.total,
        }))
    }

    async fn cancel(&self, task: &TaskRef) -> Result<Outgoing> {
        let cancelled = self.tasks.cancel(task).await?;
        Ok(self.reply(self.task(&cancelled, View::default())))
    }

    async fn set_webhook(&self, task: &TaskRef, mut webhook: Webhook) -> Result<Outgoing> {
        if self.needs_id(&webhook) {
            webhook.id = platform::random()?.to_string();
        }
        let stored = self.tasks.set_webhook(task, webhook).await?;
        Ok(self.reply(encode::webhook(self.protocol(), task.id, &stored)))
    }

    async fn get_webhook(&self, task: &TaskRef, id: Option<&str>) -> Result<Outgoing> {
        let found = self.tasks.webhook(task, id).await?;
        Ok(self.reply(encode::webhook(self.protocol(), task.id, &found)))
    }

    /// A task has few, so the cursor is only a place among them.
    async fn list_webhooks(&self, task: &TaskRef, paging: Paging) -> Result<Outgoing> {
        let webhooks = self.tasks.webhooks(task).await?;
        let start = match &paging.cursor {
            Some(cursor) => cursor.text.parse::<usize>().map_err(|_| cursor.foreign())?,
            None => 0,
        };
        let size = paging.size.map_or(usize::MAX, |size| size as usize);
        let end = start.saturating_add(size);
        let next_cursor = if end < webhooks.len() {
            end.to_string()
        } else {
            String::new()
        };
        let page = webhooks.iter().skip(start).take(size);
        let configs =
            Out::list(page.map(|webhook| encode::webhook(self.protocol(), task.id, webhook)));
        Ok(self.reply(match self.protocol() {
            Protocol::V1 => object! { "configs": configs, "nextPageToken": next_cursor },
            Protocol::V03 => configs,
        }))
    }

    async fn delete_webhook(&self, task: &TaskRef, id: String) -> Result<Outgoing> {
        self.tasks.delete_webhook(task, id).await?;
        Ok(self.reply(match self.protocol() {
            Protocol::V1 => object! {},
            Protocol::V03 => Out::NULL,
        }))
    }

    /// The same as the public card. It lets a client check its token against an agent.
    async fn extended_card(&self) -> Result<Outgoing> {
        let edition = match self.protocol() {
            Protocol::V1 => Edition::V1,
            Protocol::V03 => Edition::V03,
        };
        let card = cards::render(self.exchange, self.tasks.agent, edition).await?;
        Ok(self.reply(Out::Rendered(card)))
    }
}
