//! The lifecycle, as a pure state machine: [`Head::apply`] turns a command into a [`Change`].
//!
//! Effects are not queued but derived from the stored state ([`Head::effects`]), and so is the one
//! alarm ([`Head::next_deadline`]). A crash therefore cannot lose either.

mod attempts;
mod change;
mod closing;
mod command;
mod deadline;
mod heartbeat;
mod jobs;
mod live;
mod mark;
mod outbox;
mod outline;
mod pruning;
mod reports;
mod retention;
mod retry;
mod rules;
mod schedule;
mod setback;
mod steps;
mod tickets;
mod timeline;
mod turn;
mod webhooks;
mod withheld;

#[cfg(test)]
pub mod tests;

pub use change::{Change, Failure, Verdict};
pub use command::{Command, NewTask, Repeat, Submission};
pub use live::Live;
pub use mark::Mark;
pub use outline::Outline;
pub use pruning::{Kept, Pruning};
pub use rules::{Policy, Rules};
pub use schedule::Effect;
pub use tickets::Ticket;
pub use webhooks::{Delivery, Hook};

use crate::error::Result;
use crate::json::Json;
use crate::model::time::DAY;
use crate::model::{
    Blame, Caller, ContextKey, Digest, Event, FileHolder, Instant, Meters, Nonce, Opening,
    QueueKind, Receipt, Revision, Secret, Secrets, Seq, Span, State, Stretches, Task, TaskAddress,
    TaskId, Tokens, Trace, Turn, TurnKey, is_default,
};
use attempts::Author;
use change::Draft;
use heartbeat::Grace;
use retry::Retry;
use serde::{Deserialize, Serialize};
use std::ops::Range;
use steps::Journal;
use withheld::Withheld;

/// How long a repeated message is recognised.
pub const RETRY_WINDOW: Span = DAY;

/// What a command is applied against, besides the head.
#[derive(Clone, Copy)]
pub struct Context<'a> {
    pub outline: &'a Outline,
    pub log: &'a dyn Log,
    /// The agent's.
    pub secrets: &'a Secrets,
    pub rules: Rules,
    pub now: Instant,
}

/// The stored log, for the few rules that need content.
pub trait Log {
    /// The task that the lines between these offsets make.
    fn fold(&self, lines: Range<u64>) -> Result<Task>;
}

struct EmptyLog;

impl Log for EmptyLog {
    fn fold(&self, _lines: Range<u64>) -> Result<Task> {
        Ok(Task::default())
    }
}

/// All that the lifecycle decides on. It stays small: content is in the log.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Head {
    pub id: TaskId,
    pub caller: Caller,
    pub agent: String,
    pub context: ContextKey,
    /// An id can come back after a purge; this cannot. It is public.
    pub nonce: Nonce,
    /// Callback tokens derive from this, so they outlive any change of `JWT_SECRET`.
    secret: Secret,
    pub created_at: Instant,
    pub state: State,
    pub status_at: Instant,
    status_seq: Seq,
    pub seq: Seq,
    /// The offset at which the log ends. Pruning leaves gaps, so less than this may be stored.
    pub bytes: u64,
    /// No line from this offset on has been dropped or moved.
    #[serde(default, skip_serializing_if = "is_default")]
    pub intact_from: u64,
    /// See [`Self::weight`].
    #[serde(default)]
    weight: u64,
    pub phase: Phase,
    pub turn: TurnState,
    /// Counts the agent's runs over all turns. It fences off reports from any but the latest.
    pub runs: u32,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub checkpoint: Option<Json>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub journal: Journal,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub hooks: Vec<Hook>,
    #[serde(default, skip_serializing_if = "is_default")]
    hooks_made: u32,
    /// The turn's, and those of earlier turns until their queues have been told.
    #[serde(default, rename = "seats", skip_serializing_if = "Vec::is_empty")]
    tickets: Vec<Ticket>,
    /// Set while the owner's index is behind.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    index: Option<Retry>,
    /// Over all turns and attempts.
    #[serde(default, skip_serializing_if = "is_default")]
    pub tokens: Tokens,
    #[serde(default, skip_serializing_if = "Meters::is_empty")]
    pub meters: Meters,
    /// Kept until the index has the ending.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub blame: Option<Blame>,
    /// Over all turns.
    #[serde(default, skip_serializing_if = "is_default")]
    pub failed_calls: u32,
    /// Why the latest of them failed. Kept until the index has it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub trouble: Option<Blame>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub timeline: Stretches,
    /// The latest first.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub retried_as: Vec<TaskId>,
    /// When the index first confirmed that it has the ending.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    counted_at: Option<Instant>,
    /// Set until the agent has been told to stop.
    #[serde(default, rename = "recall", skip_serializing_if = "Option::is_none")]
    cancel_owed: Option<Retry>,
    /// The task that took over this one's retry key.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub successor: Option<TaskId>,
    /// Until then the id stays taken, even with the content erased.
    #[serde(default, skip_serializing_if = "is_default")]
    reserved_until: Instant,
    /// Until then, read leases may be out that a restarted object knows nothing of.
    #[serde(default, skip_serializing_if = "is_default")]
    pub leasing_until: Instant,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Phase {
    /// Asleep until a queue lets the turn through.
    #[serde(rename = "in_line")]
    InQueue(QueueKind),
    /// The agent is to be run: for the first time, after a sleep, or after a failure.
    #[serde(rename = "queued")]
    Scheduled {
        until: Instant,
    },
    Running,
    /// The agent works on by itself, and will call back.
    Detached,
    /// For the caller's answer.
    Waiting,
    Ended {
        purge_at: Option<Instant>,
    },
    /// Past its retention, so no caller can see it. Its webhooks still need the log.
    Expired,
    Erased,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct TurnState {
    pub number: u32,
    /// For whoever the task waits for: a queue, the agent or the caller.
    pub deadline: Instant,
    /// The settings are known to have been good until then, or the deadline has been moved for it.
    #[serde(default, skip_serializing_if = "is_default")]
    counted_until: Instant,
    #[serde(default, skip_serializing_if = "is_default")]
    look_every: Span,
    pub trace: Trace,
    /// The faults that have used an attempt.
    #[serde(default, skip_serializing_if = "is_default")]
    pub failures: u32,
    #[serde(default, skip_serializing_if = "is_default")]
    pub interruptions: u32,
    /// The calls that failed and were to be made again, whether or not they used an attempt.
    #[serde(default, skip_serializing_if = "is_default")]
    retries: u32,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    last_error: Option<String>,
    /// The status says that the task waits for the agent.
    #[serde(default, skip_serializing_if = "is_default")]
    held_up: bool,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    away_since: Option<Instant>,
    /// The last call got no reply from the agent itself.
    #[serde(default, skip_serializing_if = "is_default")]
    was_cut_off: bool,
    /// The agent has a job that works on the turn by itself.
    #[serde(default, skip_serializing_if = "is_default")]
    has_job: bool,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    runner: Option<String>,
    /// That runner has not called back yet.
    #[serde(default, skip_serializing_if = "is_default")]
    is_unheard: bool,
    #[serde(default, skip_serializing_if = "is_default")]
    grace: Grace,
    /// When an agent that has not been heard from again is taken to have lost the turn.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    silent_at: Option<Instant>,
    /// Runs before this one have been replaced. See `attempts.rs`.
    #[serde(default, skip_serializing_if = "is_default")]
    fence: u32,
    /// Whose output the turn holds.
    #[serde(default, skip_serializing_if = "is_default")]
    author: Author,
    /// Some of that output was not a whole artifact.
    #[serde(default, skip_serializing_if = "is_default")]
    is_in_pieces: bool,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    withheld: Vec<Withheld>,
    /// The artifact whose next pieces may be shown before they are stored. See `live.rs`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    live: Option<String>,
}

impl TurnState {
    /// The number of the present call. One that is repeated after a crash keeps its number.
    pub fn attempt(&self) -> u32 {
        // Format 1 counted only `failures`.
        self.retries.max(self.failures) + 1
    }
}

impl Head {
    /// `random` is fresh for each task.
    pub fn open(
        id: TaskId,
        new: NewTask,
        tickets: Vec<Ticket>,
        random: Digest,
        rules: Rules,
        now: Instant,
    ) -> Result<Change> {
        let NewTask {
            caller,
            agent,
            context_id,
            history: mut messages,
            trailing,
            skill,
            submission,
            inheritance,
            retry_of,
            webhooks,
            ..
        } = new;
        let head = Self {
            id,
            caller,
            agent,
            context: ContextKey::of(&context_id),
            nonce: Self::nonce_from(random),
            secret: Secret(random),
            created_at: now,
            state: State::Submitted,
            status_at: now,
            status_seq: 0,
            seq: 0,
            bytes: 0,
            intact_from: 0,
            weight: 0,
            phase: Phase::Scheduled { until: now },
            turn: TurnState::default(),
            runs: 0,
            checkpoint: None,
            journal: Journal::default(),
            hooks: Vec::new(),
            hooks_made: 0,
            tickets: Vec::new(),
            index: None,
            tokens: Tokens::default(),
            meters: Meters::new(),
            blame: None,
            failed_calls: 0,
            trouble: None,
            timeline: Stretches::default(),
            retried_as: Vec::new(),
            counted_at: None,
            cancel_owed: None,
            successor: None,
            reserved_until: Instant::EPOCH,
            leasing_until: Instant::EPOCH,
        };
        let context = Context {
            outline: &Outline::default(),
            log: &EmptyLog,
            secrets: &Secrets::default(),
            rules,
            now,
        };
        let mut draft = Draft::new(head, context);
        for webhook in webhooks {
            draft.set_webhook(webhook)?;
        }
        draft.start_turn(submission, tickets, |message, metadata| {
            messages.push(message);
            messages.extend(trailing);
            Event::Opened(Opening {
                id,
                context_id,
                at: now,
                messages,
                skill,
                metadata,
                retry_of,
            })
        })?;
        if let Some(inheritance) = inheritance {
            draft.inherit(inheritance);
        }
        Ok(draft.finish())
    }

    /// A refusal is an `Err`, and since the task is only borrowed, changes nothing.
    pub fn apply(&self, command: Command, live: &Live, context: Context<'_>) -> Result<Change> {
        let mut draft = Draft::new(self.clone(), context);
        if command.is_seen_by_callers() {
            draft.store_live_text(live)?;
        }
        match command {
            Command::Answer {
                submission,
                tickets,
            } => draft.answer(*submission, tickets)?,
            Command::Cancel { key } => draft.cancel(Receipt::of_key(key, draft.now))?,
            Command::Delete => draft.delete()?,
            Command::SetWebhook(webhook) => draft.set_webhook(webhook)?,
            Command::DeleteWebhook(id) => draft.delete_webhook(&id),
            Command::NoteRetry(retry) => draft.note_retry(retry)?,
            Command::Tick => draft.tick()?,
            Command::Begin => draft.begin()?,
            Command::TakeJob(claim) => draft.take_job(claim)?,
            Command::Interrupt => draft.interrupt()?,
            Command::Postpone(delay) => draft.postpone(delay),
            Command::HoldUp(span) => draft.hold_up(span),
            Command::Defer => draft.defer()?,
            Command::Report { run, report } => draft.report(run, report)?,
            Command::Steps { run, updates } => draft.take_steps(run, updates)?,
            Command::Callback {
                token,
                key,
                key_is_drawn,
                report,
                tickets,
            } => draft.callback(&token, key, key_is_drawn, report, tickets)?,
            Command::Delivered { serial, seq, ok } => draft.on_delivered(serial, seq, ok),
            Command::Indexed { version, ok } => draft.on_indexed(version, ok),
            Command::TellOwner(webhook) => draft.tell_owner(webhook),
            Command::CancelSent { ok } => draft.on_cancel_sent(ok),
            Command::JobStopped => draft.on_job_stopped(),
            Command::Ticket {
                ticket,
                round,
                state,
            } => draft.on_ticket_state(ticket, round, state)?,
            Command::QueueUnreached(ticket) => draft.on_queue_unreached(ticket),
            Command::NameSuccessor(successor) => draft.name_successor(successor),
            Command::AllowLeases { until } => draft.head.leasing_until = until,
        }
        Ok(draft.finish())
    }

    pub fn revision(&self) -> Revision {
        Revision {
            nonce: self.nonce,
            seq: self.seq,
        }
    }

    /// About how much memory the task takes while its log is read: the most that it has ever taken.
    pub fn weight(&self) -> usize {
        // Format 1 does not say.
        let known = if self.weight == 0 {
            self.bytes
        } else {
            self.weight
        };
        known as usize
    }

    pub fn is_visible(&self) -> bool {
        !matches!(self.phase, Phase::Expired | Phase::Erased)
    }

    pub fn nonce_from(random: Digest) -> Nonce {
        Nonce(random.derive("nonce", 0))
    }

    pub fn as_file_holder(&self) -> FileHolder {
        FileHolder {
            task: self.address(),
            nonce: self.nonce,
        }
    }

    /// The same for every attempt of this turn, and for no other turn.
    pub fn turn_key(&self) -> TurnKey {
        TurnKey(self.nonce.0.derive("turn", self.turn.number.into()))
    }

    /// The context as agents see it.
    pub fn agent_context(&self) -> Digest {
        self.caller.conversation(&self.agent, self.context)
    }

    pub fn address(&self) -> TaskAddress {
        TaskAddress {
            owner: self.caller.owner,
            id: self.id,
        }
    }

    /// What the agent of the latest run is told.
    pub fn for_agent(&self) -> Turn {
        let (number, key) = self.turn_of_function();
        Turn {
            id: self.id,
            nonce: self.nonce,
            created_at: self.created_at,
            caller: self.caller.clone(),
            context: self.agent_context(),
            number,
            key,
            attempt: self.turn.attempt(),
            is_repeat: self.turn.attempt() > 1 || self.turn.interruptions > 0,
            was_cut_off: self.turn.was_cut_off && self.phase == Phase::Running,
            callback_token: self.callback_token(self.runs),
            trace: self.turn.trace.clone(),
            checkpoint: self.checkpoint.clone(),
        }
    }
}
