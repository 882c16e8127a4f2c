//! A chat comes whole with each request, and has no ids. So it is known by its messages: a task is placed by a digest
//! of those that made it, and a later request finds it by the digest of its own beginning.

use super::decode::is_from_user;
use super::text::TurnView;
use crate::error::Result;
use crate::exchange::Tasks;
use crate::json;
use crate::model::{Digest, Message, Part, Role, TaskId};

/// The most questions in a row that a chat can answer.
const MAX_QUESTIONS: usize = 40;

/// One message of the user's.
pub struct Sent {
    /// Of the chat up to it, with it.
    pub digest: Digest,
    pub place: usize,
}

/// `seed` has all else that tells chats apart. A chat that is named may change its system prompt as it goes.
pub fn users_messages(messages: &[Message], seed: Digest, is_named: bool) -> Result<Vec<Sent>> {
    let (mut digest, mut sent) = (seed, Vec::new());
    for (place, message) in messages.iter().enumerate() {
        if message.role == Role::Agent {
            // Clients trim it, and give it back as a string or in parts.
            digest = Digest::of(
                "assistant",
                &[digest.bytes(), words(message).trim().as_bytes()],
            );
        } else if is_from_user(message) || !is_named {
            for piece in json::save(message)?.pieces() {
                digest = Digest::of("chat", &[digest.bytes(), &piece]);
            }
        }
        if is_from_user(message) {
            sent.push(Sent { digest, place });
        }
    }
    if let Some(last) = sent.last_mut() {
        // What follows it reaches the agent too.
        last.digest = digest;
    }
    Ok(sent)
}

fn words(message: &Message) -> String {
    message.parts.iter().filter_map(Part::as_text).collect()
}

/// The task and the turn whose question the last of `sent` follows.
pub async fn question_before(
    tasks: &Tasks<'_>,
    messages: &[Message],
    sent: &[Sent],
) -> Result<Option<(TaskId, u32)>> {
    let Some((last, earlier)) = sent.split_last() else {
        return Ok(None);
    };
    let before = messages.get(..last.place).unwrap_or_default().iter();
    let said = before
        .rev()
        .find(|said| said.role == Role::Agent || is_from_user(said));
    let Some(said) = said.filter(|said| said.role == Role::Agent) else {
        return Ok(None);
    };
    // Nearly always the message before made a task. If it did not, it may have been an answer too.
    let newest_first: Vec<_> = earlier.iter().rev().take(MAX_QUESTIONS).zip(1..).collect();
    let (previous, older) = newest_first.split_at(newest_first.len().min(1));
    for group in [previous, older] {
        let digests = group.iter().map(|(sent, _)| sent.digest).collect();
        let found = tasks.latest_alike_each(digests).await?;
        for (task, &(_, turn)) in found.into_iter().zip(group) {
            let Some(task) = task? else { continue };
            if task.answers + u32::from(task.state.is_at_rest() && !task.state.has_ended()) < turn {
                return Ok(None);
            }
            let copy = tasks.copy_to_manage(&task.id.into()).await?;
            let asked = TurnView {
                task: &copy.task,
                turn,
            };
            return Ok(asked.says(&words(said)).then_some((task.id, turn)));
        }
    }
    Ok(None)
}
