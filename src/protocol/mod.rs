//! What the edge and the objects say to each other.
//!
//! Old and new code meet for minutes during a deploy, so unknown fields are ignored, new fields
//! need defaults, and a call that is not understood is refused as a passing fault. Every call is
//! safe to repeat.

mod directory;
mod files;
pub mod framing;
mod index;
mod queue;
mod stubs;
mod task;

pub use directory::{
    Checked, DirectoryCall, DirectoryReply, KeyChange, KeyEdit, MadeKey, OwnerReport,
    OwnerStanding, RetryOrder, View, ViewPage, ViewQuery,
};
pub use files::{FileCall, LONGEST_UPLOAD, Uploader};
pub use framing::Snapshot;
pub use index::{
    Found, IndexCall, IndexReply, Listed, MAX_REMEMBERED_BYTES, Parting, Position, Row, total_bytes,
};
pub use queue::{QueueCall, QueueReply};
pub use stubs::{Failure, Objects, Retries, Unreachable, retrying};
pub use task::{
    Action, Bookmark, Hold, Log, MAX_LEASE, Place, Read, SHORT_LOG_BYTES, Sender, Summary,
    TaskCall, TaskReply, Until,
};

#[cfg(test)]
mod tests {
    use super::*;
    use crate::error::Kind;
    use crate::json;
    use crate::model::Nonce;
    use serde::Serialize;
    use serde::de::DeserializeOwned;

    /// One of each message, after its type's name. A line may go only once the last release no longer
    /// sends it.
    const PINNED: &str = include_str!("pinned.txt");

    fn rewritten<T: Serialize + DeserializeOwned>(message: &str) -> String {
        String::from_utf8(
            json::save(&json::load::<T>(message.as_bytes()).unwrap())
                .unwrap()
                .into_vec(),
        )
        .unwrap()
    }

    fn pinned(mut check: impl FnMut(&str, fn(&str) -> String)) {
        for (name, message) in PINNED.lines().map(|line| line.split_once(' ').unwrap()) {
            let rewrite = match name {
                "TaskCall" => rewritten::<TaskCall>,
                "TaskReply" => rewritten::<TaskReply>,
                "IndexCall" => rewritten::<IndexCall>,
                "IndexReply" => rewritten::<IndexReply>,
                "QueueCall" => rewritten::<QueueCall>,
                "QueueReply" => rewritten::<QueueReply>,
                "DirectoryCall" => rewritten::<DirectoryCall>,
                "DirectoryReply" => rewritten::<DirectoryReply>,
                other => panic!("{other}"),
            };
            check(message, rewrite);
        }
    }

    #[test]
    fn released_messages_are_read_whole_and_written_the_same() {
        pinned(|message, rewrite| assert_eq!(rewrite(message), message));
    }

    #[test]
    fn a_field_from_a_newer_release_is_ignored() {
        pinned(|message, rewrite| {
            let newer = message.replacen(r#"":{""#, r#"":{"newer":[{"a":1}],""#, 1);
            assert_eq!(rewrite(&newer), message);
        });
    }

    #[test]
    fn the_last_releases_watch_is_read_by_its_entry() {
        let call = format!(
            r#"{{"watch":{{"nonce":"{}","from":120,"after":3}}}}"#,
            Nonce::default()
        );
        let call = json::load(call.as_bytes()).unwrap();
        assert!(matches!(call, TaskCall::Watch { after: 3, .. }));
    }

    #[test]
    fn an_error_from_a_newer_release_is_an_internal_one() {
        let reply = json::load(br#"{"refused":{"kind":"newer","message":"why"}}"#).unwrap();
        assert!(matches!(reply, TaskReply::Refused(error) if error.kind == Kind::Internal));
    }
}
