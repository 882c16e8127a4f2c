//! The lifecycle's tests, and the bench on which they run it with a virtual clock.

mod answers;
mod attempts;
mod deliveries;
mod live;
mod properties;
mod setbacks;
mod tickets;
mod turns;
mod withheld;

use super::*;
use crate::json;
use crate::model::time::{HOUR, MINUTE};
use crate::model::{
    Artifact, Chunk, ContentHash, Entries, Entry, FailureCode, Message, Outcome, Part, Protocol,
    QueueAction, Report, RetryKey, Role, Task, TicketId, TicketState, Update, Webhook,
};

pub const START: Instant = Instant::from_millis(1_800_000_000_000);

const KEY: &str = "sk-sk-0123456789abcdef";

fn rules() -> Rules {
    let policy = Policy {
        deadline: HOUR,
        input_timeout: Span::minutes(10),
        attempts: 3,
        takes_cancels: true,
        starts_over: true,
        can_repeat_output: true,
        ..Policy::default()
    };
    Rules {
        policy: Some(policy),
        retention: Some(Span::minutes(48 * 60)),
        up_since: START,
    }
}

pub fn digest(name: &str) -> Digest {
    Digest::of("test", &[name.as_bytes()])
}

pub fn retry_key(name: &str) -> RetryKey {
    RetryKey(digest(name))
}

/// A message whose retry key is its text.
pub fn submission(text: &str) -> Submission {
    let message = Message::new(Role::User, vec![Part::text(text)]);
    Submission {
        message,
        metadata: None,
        webhook: None,
        key: retry_key(text),
        content: ContentHash(digest(text)),
        wording: None,
        trace: Trace::default(),
        is_timeless: false,
        seen: None,
    }
}

fn answer(text: &str) -> Command {
    Command::Answer {
        submission: Box::new(submission(text)),
        tickets: Vec::new(),
    }
}

pub fn new_task(text: &str) -> NewTask {
    let caller = Caller::new("", None, "tester".into());
    NewTask {
        retry_of: None,
        repeat: None,
        webhooks: Vec::new(),
        needs_admission: false,
        inheritance: None,
        caller,
        agent: "agent".into(),
        context_id: "context".into(),
        history: Vec::new(),
        trailing: Vec::new(),
        skill: None,
        submission: submission(text),
    }
}

pub fn webhook(id: &str, protocol: Protocol) -> Webhook {
    Webhook {
        id: id.into(),
        url: format!("https://{id}.example/"),
        protocol,
        is_rest: false,
        token: None,
        schemes: Vec::new(),
        credentials: None,
    }
}

pub fn chunk(artifact: &str, text: &str, append: bool) -> Update {
    Update::Chunk(Chunk {
        append,
        last: false,
        ..Chunk::whole(Artifact::new(artifact, vec![Part::text(text)]))
    })
}

pub fn entries(log: &[u8]) -> Vec<Entry> {
    let mut entries = Entries::default();
    log.split_inclusive(|byte| *byte == b'\n')
        .filter_map(|line| entries.read(line).unwrap())
        .collect()
}

pub fn fold(log: &[u8]) -> Task {
    let mut task = Task::default();
    entries(log).into_iter().for_each(|entry| task.fold(entry));
    task
}

impl Log for Vec<u8> {
    fn fold(&self, lines: Range<u64>) -> Result<Task> {
        Ok(fold(&self[lines.start as usize..lines.end as usize]))
    }
}

fn closing(state: State, text: &str) -> Option<Outcome> {
    Some(Outcome::Rest(state, Some(Message::from_agent(text))))
}

#[derive(Clone, Debug, PartialEq)]
struct Bench {
    head: Head,
    outline: Outline,
    log: Vec<u8>,
    live: Live,
    now: Instant,
    rules: Rules,
}

impl Bench {
    fn submitted() -> Self {
        Self::with_tickets(Vec::new())
    }

    fn with_tickets(tickets: Vec<Ticket>) -> Self {
        let change = Head::open(
            TaskId(digest("id")),
            new_task("hello"),
            tickets,
            digest("random"),
            rules(),
            START,
        )
        .unwrap();
        let mut bench = Self {
            head: change.head.clone(),
            outline: Outline::default(),
            log: Vec::new(),
            live: Live::default(),
            now: START,
            rules: rules(),
        };
        bench.commit(change);
        bench
    }

    fn running() -> Self {
        let mut bench = Self::submitted();
        bench.apply(Command::Begin).unwrap();
        bench
    }

    fn waiting() -> Self {
        let mut bench = Self::running();
        bench.conclude(Outcome::Rest(
            State::InputRequired,
            Some(Message::from_agent("Which?")),
        ));
        bench
    }

    fn policy(&mut self) -> &mut Policy {
        self.rules.policy.as_mut().unwrap()
    }

    fn commit(&mut self, change: Change) {
        if change.log.len() > 0 {
            self.live = Live::following(&change.head);
        }
        self.head = change.head;
        self.log.extend(change.log.into_vec());
        change
            .marks
            .into_iter()
            .for_each(|mark| self.outline.add(mark));
    }

    fn apply(&mut self, command: Command) -> Result<Verdict> {
        let secrets = Secrets::default();
        secrets.add(KEY);
        let context = Context {
            outline: &self.outline,
            log: &self.log,
            secrets: &secrets,
            rules: self.rules,
            now: self.now,
        };
        let change = self.head.apply(command, &self.live, context)?;
        let verdict = change.verdict;
        self.commit(change);
        Ok(verdict)
    }

    fn callback(
        &self,
        run: u32,
        key: &str,
        updates: Vec<Update>,
        outcome: Option<Outcome>,
    ) -> Command {
        Command::Callback {
            key_is_drawn: false,
            tickets: Vec::new(),
            token: self.head.callback_token(run),
            key: retry_key(key),
            report: Report { updates, outcome },
        }
    }

    /// Each artifact that callers see, with its text.
    fn artifacts(&self) -> Vec<(String, String)> {
        let text = |artifact: &Artifact| artifact.parts.iter().map(Part::payload).collect();
        let task = fold(&self.log);
        let shown = task.shown_artifacts();
        shown
            .map(|artifact| (artifact.id.clone(), text(artifact)))
            .collect()
    }

    fn answer(&self) -> String {
        let task = fold(&self.log);
        task.answer().flat_map(|part| part.payloads()).collect()
    }

    fn report(&mut self, updates: Vec<Update>, outcome: Option<Outcome>) -> Verdict {
        self.apply(Command::Report {
            run: self.head.runs,
            report: Report { updates, outcome },
        })
        .unwrap()
    }

    fn conclude(&mut self, outcome: Outcome) {
        self.report(Vec::new(), Some(outcome));
    }

    /// Lets time pass, and does what the alarm would.
    fn wait(&mut self, span: Span) {
        self.now += span;
        self.apply(Command::Tick).unwrap();
        self.apply(Command::Begin).unwrap();
    }

    fn failure(&self) -> Option<FailureCode> {
        fold(&self.log).status.failure
    }

    fn owes(&self, wanted: Effect) -> bool {
        self.head.effects().any(|(effect, _)| effect == wanted)
    }

    /// What a restarted object would have.
    fn reloaded(&self) -> Self {
        let (mut outline, mut end) = (Outline::default(), 0);
        for line in self.log.split_inclusive(|byte| *byte == b'\n') {
            let start = end;
            end += line.len() as u64;
            outline.add(Mark::of(&json::load(line).unwrap(), start..end));
        }
        Self {
            head: json::load(&json::save(&self.head).unwrap().into_vec()).unwrap(),
            outline,
            ..self.clone()
        }
    }
}
