//! Calls to the directory, and its replies.

use crate::error::Error;
use crate::json::Json;
use crate::model::{Instant, KeyId, Owner, Secret};
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum DirectoryCall {
    /// Gives a [`Checked`], with this key if it is in force.
    Check(Option<KeyId>),
    /// Gives the time, as do the next three.
    AddKey(MadeKey),
    RevokeKey(KeyId),
    RevokeKeysOf(Owner),
    Report(OwnerReport),
    /// Gives a [`ViewPage`].
    View(ViewQuery),
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum DirectoryReply {
    /// What the call says that it gives.
    Done(Json),
    Refused(Error),
}

/// All that is kept of an API key that was made through `/admin`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct MadeKey {
    pub id: KeyId,
    pub sha256: String,
    pub owner: Owner,
    pub org: String,
    pub scopes: Vec<String>,
    pub name: Option<String>,
    /// By the directory's clock.
    pub created_at: Instant,
    pub expires_at: Option<Instant>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Checked {
    /// Every key carries a mark that is made with this. It never changes.
    pub stamp: Secret,
    /// How many keys have ever been revoked.
    pub revocations: u64,
    pub key: Option<MadeKey>,
}

/// One batch from an owner's index. SQL writes its lists, and SQL reads them.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct OwnerReport {
    /// When it was made, and later than any before it. A report counts once, however often it comes.
    pub serial: Instant,
    pub standing: OwnerStanding,
    /// To be added: `{day, agent, completed, failed, cancelled, input_tokens, output_tokens, meters}`.
    pub usage: Json,
    /// To be added: `{at, task_id, agent, code, cause}`.
    pub failures: Json,
}

/// What each report says anew.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct OwnerStanding {
    pub owner: Owner,
    pub org: Option<String>,
    pub sub: Option<String>,
    pub issuer: Option<String>,
    pub last_seen: Instant,
    /// The start of the latest erasure, or the epoch.
    pub erased_at: Instant,
    pub is_erasing: bool,
    /// The erasure is done, and the owner has sent nothing since.
    pub is_gone: bool,
    /// The open tasks: `{agent, running, waiting, stalled, asking}`.
    pub loads: Json,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum View {
    Keys,
    Owners,
    Agents,
    Failures,
    Usage,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ViewQuery {
    pub view: View,
    pub org: Option<String>,
    pub agent: Option<String>,
    /// The first and the last day, as `YYYY-MM-DD`.
    pub from: Option<String>,
    pub to: Option<String>,
    /// The `next` of the page before.
    pub after: Option<String>,
    pub limit: u32,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ViewPage {
    pub items: Vec<Json>,
    pub next: Option<String>,
}
