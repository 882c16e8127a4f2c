//! All that can happen to a task.

use super::Ticket;
use crate::json::Json;
use crate::model::{
    Caller, Claim, ContentHash, Inheritance, Instant, Message, Receipt, Report, RetryKey, Seq,
    Span, TaskId, TicketId, TicketState, Trace, Update, Webhook, is_default,
};
use serde::{Deserialize, Serialize};

/// A user's message, with what came along.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Submission {
    pub message: Message,
    pub metadata: Option<Json>,
    pub webhook: Option<Webhook>,
    /// These three make its [`Receipt`].
    pub key: RetryKey,
    pub content: ContentHash,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub wording: Option<ContentHash>,
    pub trace: Trace,
    /// It is recognised for as long as its task is there, and not only for a day.
    #[serde(default, skip_serializing_if = "is_default")]
    pub is_timeless: bool,
    /// It answers no question that came after this entry.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub seen: Option<Seq>,
}

impl Submission {
    pub fn receipt(&self, now: Instant) -> Receipt {
        Receipt {
            key: self.key,
            content: self.content,
            wording: self.wording,
            is_drawn: false,
            at: if self.is_timeless {
                Instant::EPOCH
            } else {
                now
            },
        }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct NewTask {
    pub caller: Caller,
    pub agent: String,
    pub context_id: String,
    pub history: Vec<Message>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub trailing: Vec<Message>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub skill: Option<String>,
    pub submission: Submission,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub inheritance: Option<Inheritance>,
    /// The task that this one runs again, and that task's webhooks.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub retry_of: Option<TaskId>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub webhooks: Vec<Webhook>,
    /// Its owner may have an allowance, so their index must admit it.
    #[serde(default, skip_serializing_if = "is_default")]
    pub needs_admission: bool,
    /// For a send that is placed by its content. `service/placing.rs` has the argument.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub repeat: Option<Repeat>,
}

/// Whether a send with no key repeats the latest that was like it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Repeat {
    No,
    Yes,
    /// Its client does not say. It does if a restart has cut that one's sender off.
    IfCutOff,
}

#[derive(Clone, Debug)]
pub enum Command {
    Answer {
        submission: Box<Submission>,
        tickets: Vec<Ticket>,
    },
    /// `key` lets the edge repeat a cancel whose reply it lost.
    Cancel {
        key: RetryKey,
    },
    Delete,
    SetWebhook(Webhook),
    DeleteWebhook(String),
    /// The owner's index has said that this is their webhook.
    TellOwner(Option<(Webhook, Instant)>),
    NoteRetry(TaskId),
    /// Fires the timers that have run out. Like each command that callers could notice, it stores live text.
    Tick,
    /// Starts the run that is due.
    Begin,
    TakeJob(Claim),
    /// The run that the task thinks is under way is not.
    Interrupt,
    /// A setting is bad, and nothing will be done for this long.
    Postpone(Span),
    /// The server itself keeps the run waiting, for this long from now.
    HoldUp(Span),
    /// The server cannot start the run that is due.
    Defer,
    Report {
        run: u32,
        report: Report,
    },
    /// A run's finished steps and usage.
    Steps {
        run: u32,
        updates: Vec<Update>,
    },
    Callback {
        token: String,
        key: RetryKey,
        /// The agent gave no key, so the edge drew this one.
        key_is_drawn: bool,
        report: Report,
        /// For a callback that resumes the turn.
        tickets: Vec<Ticket>,
    },
    Delivered {
        serial: u32,
        seq: Seq,
        ok: bool,
    },
    Indexed {
        version: Seq,
        ok: bool,
    },
    CancelSent {
        ok: bool,
    },
    /// The job of a task that was stopped has called back, and is about to be refused.
    JobStopped,
    /// A queue has said where a ticket stands.
    Ticket {
        ticket: TicketId,
        round: u32,
        state: TicketState,
    },
    QueueUnreached(TicketId),
    /// Passes the retry key on to this task, or keeps it there for another day.
    NameSuccessor(TaskId),
    AllowLeases {
        until: Instant,
    },
}

impl Command {
    /// Whether it only says that the index or a queue has heard. Were that forgotten, they would be
    /// told again, which does no harm.
    pub fn is_confirmation(&self) -> bool {
        matches!(
            self,
            Self::Indexed { ok: true, .. }
                | Self::Ticket {
                    state: TicketState::Gone,
                    ..
                }
        )
    }

    /// Whether it can add to the log of a task that has not ended, which polls would then show.
    pub fn is_seen_by_callers(&self) -> bool {
        match self {
            Self::Answer { .. }
            | Self::Cancel { .. }
            // It must not be sent text that was shown before it.
            | Self::SetWebhook(_)
            | Self::Tick
            | Self::Begin
            | Self::TakeJob(_)
            | Self::Defer
            | Self::Interrupt
            | Self::Report { .. }
            | Self::Callback { .. } => true,
            Self::Ticket { state, .. } => *state == TicketState::Holding,
            Self::Delete
            | Self::Steps { .. }
            | Self::QueueUnreached(_)
            | Self::DeleteWebhook(_)
            | Self::TellOwner(_)
            | Self::NoteRetry(_)
            | Self::Postpone(_)
            | Self::HoldUp(_)
            | Self::Delivered { .. }
            | Self::Indexed { .. }
            | Self::CancelSent { .. }
            | Self::JobStopped
            | Self::NameSuccessor(_)
            | Self::AllowLeases { .. } => false,
        }
    }
}
