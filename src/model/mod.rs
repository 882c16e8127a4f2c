//! The words that every other module shares: ids, messages, events and requests.

mod answer;
mod event;
mod file;
mod ids;
mod lines;
mod message;
mod part;
mod pieces;
mod queue;
mod report;
mod request;
mod secrets;
mod state;
mod step;
mod task;
mod terms;
pub mod time;
mod timeline;
mod timer;
mod turn;
mod usage;
mod webhook;
mod weight;

pub use event::{Chunk, Entry, Event, Opening, Receipt, Seq};
pub use file::{FileHolder, FileLabel, FileToken, MAX_FILE_BYTES, files_in, without_file_tokens};
pub use ids::{
    CallbackToken, Caller, CallerKey, ContentHash, ContextKey, Credential, Digest, FileKey, KeyId,
    Nonce, Owner, RetryKey, Revision, Secret, TaskAddress, TaskId, TicketId, Trace, TurnKey,
    Wishes,
};
pub use lines::{Entries, Lines};
pub use message::{Artifact, Message, Role};
pub use part::{Content, LONG_BYTES, Part, Whole};
pub use queue::{
    Claim, QueueAction, QueueId, QueueKind, QueueRequest, Refusal, RunnerLoad, Take, TicketState,
};
pub use report::{Fault, Outcome, Report, Update};
pub use request::{Cursor, Filter, Known, ListQuery, Submit, TaskRef};
pub use secrets::{Care, Secrets};
pub use state::{Attempts, FailureCode, Source, State, Status};
pub use step::{Inheritance, Step};
pub use task::Task;
pub use terms::{Account, TASKS, Terms, TermsChange};
pub use time::{Clock, Instant, Span};
pub use timeline::{Activity, Stretch, Stretches, TimedStep, Timeline};
pub use timer::Timer;
pub use turn::Turn;
pub use usage::{Blame, Meters, Tokens, check_meter_name};
pub use webhook::{Protocol, Webhook};
pub use weight::MAX_TASK_WEIGHT;

/// The most that is recorded for one task: messages, progress notes and output, replaced or not.
pub const MAX_TASK_BYTES: u64 = 16 * 1024 * 1024;

/// Each of a caller's [`Wishes`] lives in the task's head, which has to stay small.
pub const MAX_WISH_BYTES: usize = 4 * 1024;

/// For `skip_serializing_if`: stored data leaves out what has its default value.
pub fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

/// Of a context id or an artifact id.
pub const MAX_ID_BYTES: usize = 64 * 1024;
