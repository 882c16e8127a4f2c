//! What an owner's index is told of their files. `objects/index/files.rs` has the argument.

use crate::model::{Caller, FileHolder, FileKey, Instant, Nonce, Owner, Span};
use serde::{Deserialize, Serialize};
use std::collections::BTreeSet;

/// No upload goes on for longer.
pub const LONGEST_UPLOAD: Span = Span::minutes(60);

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum FileCall {
    /// Before any byte goes to the bucket.
    Begin {
        file: FileKey,
        uploader: Uploader,
    },
    /// It goes in parts, which the bucket keeps under this id until they are joined.
    InParts {
        file: FileKey,
        upload_id: String,
    },
    /// It is refused if the file has been ended meanwhile.
    Finish(FileKey),
    Abandon(FileKey),
    /// The reply lists those that are not there to be held.
    Hold {
        holder: FileHolder,
        files: BTreeSet<FileKey>,
        /// And all that this task holds.
        inherited_from: Option<Nonce>,
    },
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Uploader {
    Caller(Caller),
    /// It holds the file from the start, since a step may keep the URL for days before any part names it.
    Task {
        holder: FileHolder,
        created_at: Instant,
    },
}

impl Uploader {
    pub fn owner(&self) -> Owner {
        match self {
            Self::Caller(caller) => caller.owner,
            Self::Task { holder, .. } => holder.task.owner,
        }
    }
}
