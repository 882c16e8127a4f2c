//! Keeps our task in step with the upstream's, passing on only what is new.

use super::Run;
use crate::error::Result;
use crate::json::read::{self, Object};
use crate::json::{Json, object};
use crate::model::time::SECOND;
use crate::model::{Artifact, Chunk, Content, Digest, FailureCode, Fault, Millis, Outcome, Part, State, Update};
use crate::outbound::Endpoint;
use crate::platform;
use crate::wire::a2a::errors;
use crate::wire::a2a::upstream::{Event, Status};

const MAX_LOSSES: u64 = 3;
const QUESTION_PATIENCE: Millis = 30 * SECOND;

/// What is stored about the upstream's task, as the checkpoint.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Link {
    pub task_id: Option<String>,
    /// The upstream may have chosen its own.
    pub context_id: Option<String>,
    /// The last of our turns whose message it is known to have, and since when.
    turn: u64,
    since: Millis,
    /// The last status that was passed on.
    seen: Option<Digest>,
    /// Counted apart from attempts, which each successful send resets.
    losses: u64,
}

impl Link {
    pub fn read(note: &Object<'_>) -> Result<Self> {
        Ok(Self {
            task_id: note.text("task_id")?,
            context_id: note.text("context_id")?,
            turn: note.get("turn", read::count)?.unwrap_or(0),
            since: note.get("since", read::count)?.unwrap_or(0),
            losses: note.get("losses", read::count)?.unwrap_or(0),
            seen: note.text("seen")?.and_then(|seen| Digest::parse(&seen)),
        })
    }

    fn update(&self) -> Result<Update> {
        let note = object! {
            "task_id": self.task_id.as_ref(),
            "context_id": self.context_id.as_ref(),
            "turn": self.turn,
            "since": self.since,
            "seen": self.seen,
            "losses": self.losses,
        };
        Json::build(note).map(Update::Checkpoint)
    }
}

pub struct Mirror<'a> {
    /// Its document gains each chunk that is passed on.
    pub run: Run<'a>,
    pub link: Link,
    endpoint: &'a Endpoint,
}

impl<'a> Mirror<'a> {
    pub fn new(run: Run<'a>, endpoint: &'a Endpoint) -> Result<Self> {
        Ok(Self { link: Link::read(&run.checkpoint())?, run, endpoint })
    }

    pub fn is_sent(&self) -> bool {
        self.link.task_id.is_some() && self.link.turn == u64::from(self.run.task.turn.number)
    }

    /// Whether the upstream has this turn's answer, or has moved on without it.
    pub fn shows_answer(&self, event: &Event) -> bool {
        let Event::Task { status, message_ids, .. } = event else { return false };
        let turn = &self.run.task.turn;
        // On a turn's first run, `working` can only be a stale reading from before the question.
        let took_it = turn.failures + turn.interruptions > 0 && !status.state.is_at_rest();
        took_it || status.state.has_ended() || message_ids.contains(&self.run.task.turn_key().to_string())
    }

    /// Waits a tenth of the time so far, so that a quick task is seen quickly and a long one costs little.
    pub fn poll_later(&self) -> Outcome {
        Outcome::Sleep((platform::now().saturating_sub(self.link.since) / 10).clamp(SECOND / 5, 30 * SECOND))
    }

    /// Returns the outcome, once there is one.
    pub async fn take(&mut self, event: Event, polled: bool) -> Result<Option<Outcome>, Fault> {
        let (before, newly_sent) = (self.link.clone(), !self.is_sent());
        let mut updates = Vec::new();
        let (address, outcome) = match event {
            Event::Error { code, message } => return Err(self.refused(code, &message, polled)?),
            Event::Message(message) if !self.is_sent() => return Ok(Some(Outcome::Rest(State::Completed, message))),
            // Within a task a message is a remark. The task's status says when it is over.
            Event::Message(message) => {
                updates.push(Update::Progress(message));
                (Default::default(), None)
            }
            // An upstream that resends a growing artifact whole would soon fill the task.
            Event::Chunk { address, chunk }
                if !chunk.append && self.run.document.artifact(&chunk.artifact.id).is_some() =>
            {
                let news = self.news(chunk.artifact, 0, chunk.last);
                updates.extend(news.map(|news| self.pass_on(Chunk { metadata: chunk.metadata, ..news })));
                (address, None)
            }
            Event::Chunk { address, chunk } => {
                updates.push(self.pass_on(chunk));
                (address, None)
            }
            Event::Status { address, status } => (address, self.follow(status, true, &mut updates)),
            Event::Task { address, status, artifacts, .. } => {
                for (place, artifact) in artifacts.into_iter().enumerate() {
                    let news = self.news(artifact, place, status.state.is_at_rest());
                    updates.extend(news.map(|chunk| self.pass_on(chunk)));
                }
                (address, self.follow(status, false, &mut updates))
            }
        };
        if newly_sent {
            self.link.task_id = address.task_id.or(self.link.task_id.take());
            self.link.context_id = address.context_id.or(self.link.context_id.take());
            (self.link.turn, self.link.since) = (self.run.task.turn.number.into(), platform::now());
        }
        if self.link != before {
            updates.push(self.link.update()?);
        }
        if outcome.is_some() {
            self.run.reporter.send_with_outcome(updates);
        } else {
            self.run.reporter.send(updates).await;
        }
        Ok(outcome)
    }

    /// `announced` is true for a stream's status update, which is news whatever it says. A Task
    /// may still show the question that has just been answered.
    fn follow(&mut self, status: Status, announced: bool, updates: &mut Vec<Update>) -> Option<Outcome> {
        let Status { state, message, identity } = status;
        let repeated = self.link.seen.replace(identity) == Some(identity);
        if !state.is_at_rest() {
            updates.extend((!repeated && message.is_some()).then_some(Update::Progress(message)));
            return None;
        }
        // A question that stays up this long after its answer is being asked again.
        let stays = self.is_sent() && platform::now() > self.link.since + QUESTION_PATIENCE;
        (announced || !repeated || stays || state.has_ended()).then_some(Outcome::Rest(state, message))
    }

    fn pass_on(&mut self, mut chunk: Chunk) -> Update {
        if chunk.artifact.id.is_empty() {
            chunk.artifact.id = unnamed(0);
        }
        self.run.document.add_chunk(chunk.clone());
        Update::Chunk(chunk)
    }

    /// What a snapshot of an artifact adds to our copy of it.
    fn news(&self, mut theirs: Artifact, place: usize, last: bool) -> Option<Chunk> {
        if theirs.id.is_empty() {
            theirs.id = unnamed(place);
        }
        // A snapshot does not say which parts were chunks. Adjacent texts nearly always were.
        theirs.parts.iter_mut().skip(1).for_each(|part| part.continues = true);
        let ours = self.run.document.artifact(&theirs.id);
        let Some((ours, rest)) = ours.and_then(|ours| Some((ours, rest(&ours.parts, &theirs.parts)?))) else {
            return Some(Chunk { last, ..Chunk::whole(theirs) });
        };
        // Some servers write a map's keys in a new order each time.
        let form =
            |artifact: &Artifact| artifact.merged_metadata().map(|json| crate::json::canonical(json.text().as_bytes()));
        let described_anew = theirs.metadata.is_some() && form(&theirs) != form(ours);
        (!rest.is_empty() || described_anew).then(|| Chunk {
            append: true,
            last,
            ..Chunk::whole(Artifact { parts: rest, ..theirs })
        })
    }

    fn refused(&self, code: i64, said: &str, polled: bool) -> Result<Fault> {
        let said = self.endpoint.secrets.quote(said);
        if code != errors::TASK_NOT_FOUND || !polled {
            let fault =
                Fault::lasting(FailureCode::AgentError, format!("The agent answered with error {code}. {said}"));
            return Ok(if polled || code == errors::INTERNAL { fault.retried() } else { fault });
        }
        let (lost, losses) = ("The agent has lost the task: it was not found there.", self.link.losses + 1);
        // Starting again is safe only while nothing of the lost task has reached the caller.
        if self.run.task.turn.number > 1 || !self.run.document.artifacts.is_empty() || losses >= MAX_LOSSES {
            return Ok(Fault::lasting(FailureCode::AgentError, lost));
        }
        self.run.reporter.send_with_outcome([Link { losses, ..Link::default() }.update()?]);
        Ok(Fault::passing(lost))
    }
}

fn unnamed(place: usize) -> String {
    format!("artifact-{}", place + 1)
}

/// What `theirs` has beyond `ours`, or `None` if it does not start with it.
fn rest(ours: &[Part], theirs: &[Part]) -> Option<Vec<Part>> {
    let form = |part: &Part| match &part.content {
        Content::Data(json) => crate::json::canonical(json.text().as_bytes()),
        _ => part.payload().into(),
    };
    if let Some((start, rest)) = theirs.split_at_checked(ours.len())
        && start.iter().map(form).eq(ours.iter().map(form))
    {
        return Some(rest.to_vec());
    }
    // Some servers join the chunks that they store.
    let text = |parts: &[Part]| parts.iter().map(Part::as_text).collect::<Option<String>>();
    let whole = text(theirs)?;
    let rest = whole.strip_prefix(&text(ours)?)?;
    Some((!rest.is_empty()).then(|| Part::text(rest)).into_iter().collect())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn added(ours: &[&str], theirs: &[&str]) -> Option<Vec<String>> {
        let parts = |texts: &[&str]| texts.iter().map(|text| Part::text(*text)).collect::<Vec<_>>();
        Some(rest(&parts(ours), &parts(theirs))?.iter().map(|part| part.payload().to_owned()).collect())
    }

    #[test]
    fn a_snapshot_adds_only_what_is_new_whether_or_not_its_chunks_are_joined() {
        assert_eq!(added(&["1 ", "2 "], &["1 ", "2 ", "3 ", "4 "]).unwrap(), ["3 ", "4 "]);
        assert_eq!(added(&["1 ", "2 "], &["1 2 3 "]).unwrap(), ["3 "]);
        assert_eq!(added(&["1 ", "2 "], &["1 2 "]).unwrap(), [""; 0]);
        assert_eq!(added(&["1 ", "2 "], &["one"]), None);
    }
}
