//! Has the owner's index hold each file before a commit names it. `objects/index/files.rs` has the argument.

use super::{Driver, Host};
use crate::budget::Holder;
use crate::error::{Error, Kind, Result};
use crate::model::{FileHolder, FileKey, FileToken, Nonce, Part, files_in};
use crate::protocol::{FileCall, IndexCall, Summary};
use crate::task::{NewTask, Submission};
use std::collections::BTreeSet;

impl<H: Host> Driver<H> {
    pub(super) async fn hold_files_of_new(&self, holder: FileHolder, new: &NewTask) -> Result<()> {
        let messages = new.history.iter().chain(&new.trailing);
        let messages = messages.chain([&new.submission.message]);
        let files = files_in(messages.flat_map(|said| &said.parts), holder.task.owner);
        let inherited_from = new.inheritance.as_ref().map(|steps| steps.nonce);
        let missing = self.ask_to_hold(holder, files, inherited_from).await?;
        refuse_missing(&new.submission, holder, &missing)
    }

    pub(super) async fn hold_files_of_answer(&self, answer: &Submission) -> Result<()> {
        let holder = self.existing()?.as_file_holder();
        let files = files_in(&answer.message.parts, holder.task.owner);
        let missing = self.ask_to_hold(holder, files, None).await?;
        refuse_missing(answer, holder, &missing)
    }

    /// For an agent's output, in which a file that is gone is an outside URL like any other.
    pub(super) async fn hold_files(&self, files: BTreeSet<FileKey>) -> Result<()> {
        let holder = self.existing()?.as_file_holder();
        self.ask_to_hold(holder, files, None).await.map(drop)
    }

    /// Gives those that are not there.
    async fn ask_to_hold(
        &self,
        holder: FileHolder,
        files: BTreeSet<FileKey>,
        inherited_from: Option<Nonce>,
    ) -> Result<Vec<FileKey>> {
        if files.is_empty() && inherited_from.is_none() {
            return Ok(Vec::new());
        }
        let call = IndexCall::Files(FileCall::Hold {
            holder,
            files,
            inherited_from,
        });
        match Box::pin(self.host.index(holder.task.owner, call)).await {
            Ok(found) => Ok(found.missing_files),
            Err(cause) => Err(Kind::Unavailable.because(cause)),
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
}

/// The same owner on another server has files too, which are outside URLs here.
fn refuse_missing(sent: &Submission, holder: FileHolder, missing: &[FileKey]) -> Result<()> {
    let is_gone = |part: &Part| {
        FileToken::in_part(part, holder.task.owner).is_some_and(|token| {
            missing.contains(&token.key())
                && part.payload().starts_with(&token.url(&sent.trace.origin))
        })
    };
    if sent.message.parts.iter().any(is_gone) {
        return Err(Error::invalid(
            "The message names a file that is gone: no task named it for a day, or the last that did was deleted. Upload it again.",
        ));
    }
    Ok(())
}
