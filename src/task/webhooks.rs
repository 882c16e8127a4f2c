//! Each webhook is a cursor into the log, so a backlog takes no storage.

use super::Mark;
use super::change::Draft;
use super::retry::Retry;
use crate::error::{Kind, Result};
use crate::model::time::{DAY, HOUR};
use crate::model::{Instant, Protocol, Seq, Span, Webhook, is_default};
use serde::{Deserialize, Serialize};

const MAX_WEBHOOKS: usize = 10;
/// A receiver that is down and further behind than this gets the whole task in place of its backlog.
const MAX_BACKLOG: Seq = 1000;
/// Each 0.3 delivery costs as much as the whole task, and says all that the ones before it would.
const MAX_TASKS_BACKLOG: usize = 16;
const FAILURES_WHEN_DOWN: u32 = 5;
const GIVE_UP_AFTER: Span = DAY;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Hook {
    pub config: Webhook,
    /// Unlike the config's id, never reused.
    pub serial: u32,
    /// Stored before it is sent, so that every try has the same id and body.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub next: Option<Delivery>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Delivery {
    pub seq: Seq,
    /// Stands in for skipped events, so it carries the whole task.
    #[serde(default, skip_serializing_if = "is_default")]
    pub catches_up: bool,
    pub retry: Retry,
    since: Instant,
}

impl Delivery {
    fn new(seq: Seq, now: Instant) -> Self {
        Self {
            seq,
            catches_up: false,
            retry: Retry::at(now),
            since: now,
        }
    }
}

impl Draft<'_> {
    pub fn set_webhook(&mut self, mut config: Webhook) -> Result<()> {
        let head = &mut self.head;
        config.default_id(head.id);
        if head.hooks.iter().any(|hook| hook.config == config) {
            return Ok(());
        }
        let replaced = head
            .hooks
            .extract_if(.., |hook| hook.config.id == config.id)
            .next();
        if head.hooks.len() >= MAX_WEBHOOKS {
            return Err(Kind::TooManyWebhooks
                .because(format!("A task can have at most {MAX_WEBHOOKS} webhooks.")));
        }
        let mut next = None;
        if let Some(Hook {
            next: Some(owed), ..
        }) = replaced
        {
            next = Some(Delivery {
                retry: Retry::at(self.now),
                since: self.now,
                ..owed
            });
        } else if head.state.has_ended() {
            // A quick task can end between a send and the registration that follows it.
            next = Some(Delivery::new(head.seq, self.now));
        }
        head.hooks_made += 1;
        head.hooks.push(Hook {
            config,
            serial: head.hooks_made,
            next,
        });
        Ok(())
    }

    pub fn wake_webhooks(&mut self, mark: &Mark) {
        if mark.is_quiet {
            return;
        }
        for hook in &mut self.head.hooks {
            // 0.3 sends the whole task each time: doing so for every chunk would be quadratic.
            let is_wanted = mark.milestone || hook.config.protocol == Protocol::V1;
            if is_wanted && hook.next.is_none() {
                hook.next = Some(Delivery::new(mark.seq, self.now));
            }
        }
    }

    pub fn on_delivered(&mut self, serial: u32, seq: Seq, ok: bool) {
        let Some(hook) = self.head.hooks.iter().find(|hook| hook.serial == serial) else {
            return;
        };
        let next = match hook.next {
            Some(sent) if sent.seq == seq && ok => self.after_success(hook.config.protocol, seq),
            Some(sent) if sent.seq == seq => self.after_failure(sent),
            // The webhook has been replaced meanwhile.
            _ => return,
        };
        if let Some(hook) = self
            .head
            .hooks
            .iter_mut()
            .find(|hook| hook.serial == serial)
        {
            hook.next = next;
        }
    }

    fn after_success(&self, protocol: Protocol, sent: Seq) -> Option<Delivery> {
        let following = match protocol {
            Protocol::V1 if sent < self.head.seq => sent + 1,
            Protocol::V1 => return None,
            Protocol::V03 => self.outline.milestone_after(sent, MAX_TASKS_BACKLOG)?,
        };
        Some(Delivery::new(following, self.now))
    }

    fn after_failure(&self, sent: Delivery) -> Option<Delivery> {
        let backlog = self.head.seq - sent.seq;
        let catch_up = Delivery {
            catches_up: true,
            ..Delivery::new(self.head.seq, self.now)
        };
        if self.now >= sent.since + GIVE_UP_AFTER {
            // The newest state gets a day of its own, so it is never what is skipped.
            return if backlog > 0 { Some(catch_up) } else { None };
        }
        let retry = sent.retry.failed(self.head.nonce, HOUR, self.now);
        if retry.failures >= FAILURES_WHEN_DOWN && backlog > MAX_BACKLOG {
            return Some(Delivery { retry, ..catch_up });
        }
        Some(Delivery { retry, ..sent })
    }
}
