//! Each webhook is a cursor into the log, so a backlog takes no storage.
//!
//! A 0.3 delivery is the whole task, so to send one for each step would cost the square of the job.
//! A large task's progress is therefore paced: a webhook may be sent a multiple of the task's size,
//! and beyond that only so many bytes a second. Questions and the ending are never held back.
//!
//! An owner's own webhook is in their index, which hears of each question and ending anyway. Its reply names
//! the webhook, so a send has nothing to look up, and a change reaches tasks that are already open.

use super::change::Draft;
use super::retry::Retry;
use super::{Head, Mark};
use crate::error::{Error, Kind, Result};
use crate::model::time::{DAY, HOUR};
use crate::model::{Instant, Protocol, Seq, Span, Webhook, is_default};
use serde::{Deserialize, Serialize};

const MAX_WEBHOOKS: usize = 10;
/// A receiver that is down and further behind than this gets the whole task in place of its backlog.
const MAX_BACKLOG: Seq = 1000;
/// Each 0.3 delivery costs as much as the whole task, and says all that the ones before it would.
const MAX_TASKS_BACKLOG: usize = 16;
/// Up to this size a task is not paced. Sizes are the log's, all of which a delivery has to read.
const SMALL_TASK_BYTES: u64 = 64 * 1024;
/// How many times its size a larger task may send before its progress is held back.
const UNPACED_COPIES: u64 = 8;
const PACED_BYTES_PER_SECOND: u64 = 16 * 1024;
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
    #[serde(default, skip_serializing_if = "is_default")]
    pace: Pace,
    /// For the owner's: the last entry that it has been sent, or is being sent.
    #[serde(default, skip_serializing_if = "is_default")]
    told: Seq,
}

/// What a 0.3 webhook has been sent since its task grew large.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
struct Pace {
    bytes: u64,
    /// When the last delivery will have been paid for in time.
    pause_until: Instant,
}

impl Pace {
    fn on_sent(&mut self, size: u64, now: Instant) {
        if size > SMALL_TASK_BYTES {
            self.bytes += size;
            self.pause_until = now + Span::seconds(size / PACED_BYTES_PER_SECOND);
        }
    }

    fn allows(self, size: u64, now: Instant) -> bool {
        self.bytes + size <= UNPACED_COPIES * size || now >= self.pause_until
    }

    /// The delivery of a milestone that does not end a turn.
    fn progress(self, seq: Seq, size: u64, now: Instant) -> Delivery {
        if self.allows(size, now) {
            return Delivery::new(seq, now);
        }
        Delivery {
            is_held: true,
            ..Delivery::new(seq, self.pause_until)
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Delivery {
    pub seq: Seq,
    /// Stands in for skipped events, so it carries the whole task.
    #[serde(default, skip_serializing_if = "is_default")]
    pub catches_up: bool,
    /// Progress that was put off by the pace.
    #[serde(default, skip_serializing_if = "is_default")]
    is_held: bool,
    pub retry: Retry,
    since: Instant,
}

impl Delivery {
    fn new(seq: Seq, now: Instant) -> Self {
        Self {
            seq,
            catches_up: false,
            is_held: false,
            retry: Retry::at(now),
            since: now,
        }
    }

    /// Once it is due it may be on its way, and a newer one could overtake it.
    fn may_be_replaced(self, now: Instant) -> bool {
        self.is_held && now < self.since
    }
}

impl Head {
    /// Those that callers have set, and may see.
    pub fn webhooks(&self) -> impl Iterator<Item = &Webhook> {
        let hooks = self.hooks.iter().filter(|hook| !hook.is_owners());
        hooks.map(|hook| &hook.config)
    }

    /// The last entry that a webhook may be sent.
    fn newest_news(&self) -> Seq {
        if self.state.has_ended() {
            self.status_seq
        } else {
            self.seq
        }
    }
}

impl Hook {
    /// Any other is given an id.
    fn is_owners(&self) -> bool {
        self.config.id.is_empty()
    }

    /// The events that it is still owed are about to be dropped, so it gets the whole task instead.
    pub(super) fn catch_up_if_before(&mut self, horizon: Seq, newest: Seq, now: Instant) {
        if let Some(owed) = &mut self.next
            && owed.seq < horizon
        {
            *owed = Delivery {
                catches_up: true,
                retry: owed.retry,
                ..Delivery::new(newest, now)
            };
        }
    }
}

impl Draft<'_> {
    pub fn set_webhook(&mut self, mut config: Webhook) -> Result<()> {
        let head = &mut self.head;
        // It may have been deleted while this waited for a lease to end.
        if !head.is_visible() {
            return Err(Error::task_not_found());
        }
        config.default_id(head.id);
        if head.hooks.iter().any(|hook| hook.config == config) {
            return Ok(());
        }
        let replaced = head
            .hooks
            .extract_if(.., |hook| hook.config.id == config.id)
            .next();
        if head.webhooks().count() >= MAX_WEBHOOKS {
            return Err(Kind::TooManyWebhooks
                .because(format!("A task can have at most {MAX_WEBHOOKS} webhooks.")));
        }
        let mut next = None;
        if let Some(Hook {
            next: Some(owed), ..
        }) = replaced
        {
            next = Some(Delivery {
                is_held: false,
                retry: Retry::at(self.now),
                since: self.now,
                ..owed
            });
        } else if head.state.is_at_rest() && self.receipt.is_none() {
            // A quick task can ask or end between a send and the registration that follows it. An
            // answer, which has a receipt, needs no word of its question.
            next = Some(Delivery::new(head.status_seq, self.now));
        }
        head.hooks_made += 1;
        head.hooks.push(Hook {
            config,
            serial: head.hooks_made,
            next,
            pace: Pace::default(),
            told: 0,
        });
        Ok(())
    }

    pub fn delete_webhook(&mut self, id: &str) {
        let hooks = &mut self.head.hooks;
        hooks.retain(|hook| hook.is_owners() || hook.config.id != id);
    }

    /// It is owed each question and the ending that it has not had, since the time that comes with it.
    pub fn tell_owner(&mut self, webhook: Option<(Webhook, Instant)>) {
        let head = &mut self.head;
        if !head.is_visible() {
            return;
        }
        let before = head.hooks.extract_if(.., |hook| hook.is_owners()).next();
        let told = before.as_ref().map_or(0, |hook| hook.told);
        let Some((config, since)) = webhook else {
            return;
        };
        let unsent = self.outline.turn_end_since(told + 1, since);
        if told == 0 && unsent.is_none() {
            return;
        }
        let mut hook = before.unwrap_or_else(|| {
            head.hooks_made += 1;
            Hook {
                config: config.clone(),
                serial: head.hooks_made,
                next: None,
                pace: Pace::default(),
                told,
            }
        });
        hook.config = Webhook {
            id: String::new(),
            ..config
        };
        if let (None, Some(seq)) = (hook.next, unsent) {
            hook.next = Some(Delivery::new(seq, self.now));
            hook.told = seq;
        }
        head.hooks.push(hook);
    }

    pub fn wake_webhooks(&mut self, mark: &Mark) {
        if mark.is_quiet {
            return;
        }
        let size = mark
            .end
            .min(self.live.bytes + self.outline.superseded_bytes);
        for hook in &mut self.head.hooks {
            if hook.is_owners()
                || hook
                    .next
                    .is_some_and(|owed| !owed.may_be_replaced(self.now))
            {
                continue;
            }
            if hook.config.protocol == Protocol::V1 || mark.ends_turn {
                hook.next = Some(Delivery::new(mark.seq, self.now));
            } else if mark.milestone && !hook.config.is_rest {
                hook.next = Some(hook.pace.progress(mark.seq, size, self.now));
            }
        }
    }

    pub fn on_delivered(&mut self, serial: u32, seq: Seq, ok: bool) {
        let Some(hook) = self.head.hooks.iter().find(|hook| hook.serial == serial) else {
            return;
        };
        let mut pace = hook.pace;
        let next = match hook.next {
            Some(sent) if sent.seq == seq && ok => match hook.config.protocol {
                _ if hook.config.is_rest => self.turn_end_after(seq),
                Protocol::V1 => self.event_after(seq),
                Protocol::V03 => {
                    pace.on_sent(self.outline.stored_through(seq), self.now);
                    self.task_after(seq, pace)
                }
            },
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
            hook.pace = pace;
            if let (Some(next), true) = (next, hook.is_owners()) {
                hook.told = next.seq;
            }
        }
    }

    fn event_after(&self, sent: Seq) -> Option<Delivery> {
        let seq = self.outline.seq_after(sent)?;
        (seq <= self.head.newest_news()).then(|| Delivery::new(seq, self.now))
    }

    fn turn_end_after(&self, sent: Seq) -> Option<Delivery> {
        let turn_end = self.outline.turn_end_from(sent + 1)?;
        Some(Delivery::new(turn_end, self.now))
    }

    fn task_after(&self, sent: Seq, pace: Pace) -> Option<Delivery> {
        let outline = self.outline;
        let following = outline.milestone_after(sent, MAX_TASKS_BACKLOG)?;
        if pace.allows(outline.stored_through(following), self.now) {
            return Some(Delivery::new(following, self.now));
        }
        if let Some(turn_end) = outline.turn_end_from(following) {
            return Some(Delivery::new(turn_end, self.now));
        }
        let newest = outline.newest_milestone()?;
        Some(pace.progress(newest, outline.stored_through(newest), self.now))
    }

    fn after_failure(&self, sent: Delivery) -> Option<Delivery> {
        let newest = self.head.newest_news();
        let backlog = newest.saturating_sub(sent.seq);
        let catch_up = Delivery {
            catches_up: true,
            ..Delivery::new(newest, self.now)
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
