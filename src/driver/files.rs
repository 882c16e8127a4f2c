//! Has the owner's index hold each file before a commit names it. `objects/index/files.rs` has the argument.

use super::{Driver, HEARTBEAT, Host};
use crate::budget::Holder;
use crate::error::{Error, Kind, Result};
use crate::model::{FileHolder, FileKey, FileToken, Nonce, Part, files_in};
use crate::protocol::{FileCall, IndexCall, Summary};
use crate::task::{Command, NewTask, Submission};
use std::collections::BTreeSet;

const GONE: &str = "The message names a file that is gone: no task named it for a day, or the last that did was \
                    deleted. Upload it again.";

impl<H: Host> Driver<H> {
    pub(super) async fn hold_files_of_new(&self, holder: FileHolder, new: &NewTask) -> Result<()> {
        let messages = new.history.iter().chain(&new.trailing);
        let messages = messages.chain([&new.submission.message]);
        let files = files_in(messages.flat_map(|said| &said.parts), holder.task.owner);
        let inherited_from = new.inheritance.as_ref().map(|steps| steps.nonce);
        let missing = self.ask_to_hold(holder, files, inherited_from).await?;
        self.refuse_missing(&new.submission, holder, &missing)
    }

    /// A command that a task which has ended will refuse holds nothing.
    pub(super) async fn hold_files_of(&self, command: &Command) -> Result<()> {
        let head = self.existing()?;
        let (holder, owner) = (head.as_file_holder(), head.caller.owner);
        let has_ended = head.state.has_ended();
        drop(head);
        match command {
            Command::Answer { submission, .. } if !has_ended => {
                let files = files_in(&submission.message.parts, owner);
                let missing = self.ask_to_hold(holder, files, None).await?;
                self.refuse_missing(submission, holder, &missing)
            }
            Command::Callback { report, .. } if !has_ended => {
                let files = files_in(report.parts(), owner);
                self.ask_to_hold(holder, files, None).await.map(drop)
            }
            _ => Ok(()),
        }
    }

    /// It waits for an index that is away, since the run's work would otherwise be lost.
    pub(super) async fn hold_files_of_run(&self, files: &BTreeSet<FileKey>) -> Result<()> {
        let holder = self.existing()?.as_file_holder();
        while let Err(error) = self.ask_to_hold(holder, files.clone(), None).await {
            self.log_undelivered(&*self.existing()?, "index", error.to_string());
            self.host.sleep(HEARTBEAT).await;
        }
        Ok(())
    }

    /// Gives those that are not there.
    async fn ask_to_hold(
        &self,
        holder: FileHolder,
        files: BTreeSet<FileKey>,
        inherited_from: Option<Nonce>,
    ) -> Result<BTreeSet<FileKey>> {
        if files.is_empty() && inherited_from.is_none() {
            return Ok(BTreeSet::new());
        }
        let call = IndexCall::Files(FileCall::Hold {
            holder,
            files,
            inherited_from,
        });
        match Box::pin(self.host.index(holder.task.owner, call)).await {
            Ok(found) => Ok(found.missing_files.into_iter().collect()),
            Err(error) => Err(error.with_kind(Kind::Unavailable)),
        }
    }

    pub(super) async fn named_files(&self, nonce: Nonce) -> Result<Summary> {
        // A task that is being made holds its files already, and must not disown them.
        drop(self.ticket_lock.lock().await);
        let head = self.named(nonce).await?;
        let mut summary = Summary::of(&head);
        if head.state.has_ended() {
            let permit = self
                .host
                .budget()
                .permit(Holder::Request(head.caller.owner));
            permit.cover_briefly(head.weight(), &self.host).await?;
            let head = self.named(nonce).await?;
            let task = self.store.task(&self.host, 0..head.bytes)?;
            summary.files = files_in(task.parts(), head.caller.owner);
        }
        Ok(summary)
    }

    /// The same owner on another server has files too, which are outside URLs here. And an earlier
    /// message must not end a conversation by naming a file that has gone.
    fn refuse_missing(
        &self,
        sent: &Submission,
        holder: FileHolder,
        missing: &BTreeSet<FileKey>,
    ) -> Result<()> {
        if missing.is_empty() {
            return Ok(());
        }
        let base_url = self.host.public_url();
        let base_url = base_url.as_deref().unwrap_or(&sent.trace.origin);
        let is_gone = |part: &Part| {
            FileToken::in_part(part, holder.task.owner).is_some_and(|token| {
                missing.contains(&token.key()) && part.payload().starts_with(&token.url(base_url))
            })
        };
        if sent.message.parts.iter().any(is_gone) {
            return Err(Error::invalid(GONE));
        }
        Ok(())
    }
}
