//! What a decoder has made of a reply so far, and whether that is a whole answer.

use super::native::not_native;
use super::update;
use crate::driver::Reporter;
use crate::error::{Error, Result, excerpt};
use crate::json::read::{self, Raw};
use crate::json::{Json, Text};
use crate::model::{
    Artifact, Chunk, Content, FailureCode, Fault, Message, Outcome, Part, Report, State, Tokens,
    Update,
};

const ESCAPE_BYTES: usize = r"\ud83d".len();

/// How a reply ended.
#[derive(Clone, Debug, PartialEq)]
pub enum Ending {
    /// By a `state`. With none, the agent works on and will call back.
    Declared(Option<Outcome>),
    /// At a place where a whole answer can.
    Stopped,
    /// A model ran into its token limit.
    TokenLimit,
    /// A filter, or the model itself, held the answer back.
    Withheld(String),
    /// A model wants a tool to be run before it answers.
    ToolCall(String),
    /// For a reason that is not known to be good.
    Broken(String),
}

impl Ending {
    pub(super) fn filtered(reason: &str) -> Self {
        Self::Withheld(format!(
            "The model's server withheld the answer (finish reason `{reason}`)."
        ))
    }

    pub(super) fn broken(reason: &str) -> Self {
        Self::Broken(format!(
            "The model's server cut the answer short (finish reason `{}`).",
            excerpt(reason, 64)
        ))
    }
}

#[derive(Default)]
pub struct Answer {
    /// Of the artifact that its text goes to.
    id: String,
    /// An answer that stops at the token limit is whole.
    pub allows_truncation: bool,
    /// What has not been handed over yet.
    text: String,
    updates: Vec<Update>,
    /// The escape for the first half of a character, whose second half is in the next piece.
    half_character: String,
    has_begun: bool,
    /// More than white space has come.
    pub(super) has_content: bool,
    pub(super) has_reasoned: bool,
    pub(super) tokens: Option<Tokens>,
    /// For the artifact of its text.
    pub(super) metadata: Option<Json>,
    pub(super) ending: Option<Ending>,
    /// Nothing more is to be read.
    pub(super) is_over: bool,
}

impl Answer {
    pub fn new(id: String) -> Self {
        Self {
            id,
            ..Self::default()
        }
    }

    /// One whose artifact has been begun, or not.
    pub fn after(id: String, has_begun: bool) -> Self {
        Self {
            has_begun,
            has_content: has_begun,
            ..Self::new(id)
        }
    }

    pub(super) fn add_text(&mut self, text: String) {
        self.has_content |= !text.trim().is_empty();
        if self.text.is_empty() {
            self.text = text;
        } else {
            self.text.push_str(&text);
        }
    }

    /// A piece of text as a JSON string. A server that counts in UTF-16 may cut a character in two:
    /// `\ud83d` here, and `\ude00` next.
    pub(super) fn piece(&mut self, string: &Raw) -> Result<String> {
        if self.half_character.is_empty()
            && let Ok(text) = read::string(string)
        {
            return Ok(text);
        }
        let Some(rest) = string.get().strip_prefix('"') else {
            return Err(Error::invalid("must be a string"));
        };
        let unescape = |quoted: &str| read::string(read::syntax(quoted.as_bytes())?);
        let mut quoted = ["\"", &std::mem::take(&mut self.half_character), rest].concat();
        let whole = unescape(&quoted);
        let last_escape = quoted.len().saturating_sub(ESCAPE_BYTES + 1)..quoted.len() - 1;
        if whole.is_err()
            && let Some(half) = quoted.get(last_escape.clone())
            && half.starts_with(r"\u")
        {
            half.clone_into(&mut self.half_character);
            quoted.drain(last_escape);
            return unescape(&quoted);
        }
        whole
    }

    /// Data and files have an artifact of their own, so that the text stays one part.
    pub(super) fn add_part(&mut self, part: Part) {
        let artifact = Artifact::new(format!("{}-data", self.id), vec![part]);
        self.add(vec![Update::Chunk(Chunk::more(artifact))]);
    }

    pub(super) fn add(&mut self, updates: Vec<Update>) {
        self.has_content |= updates.iter().any(update::has_content);
        self.updates.extend(updates);
    }

    pub(super) fn end(&mut self, ending: Ending) {
        self.ending = Some(ending);
        self.is_over = true;
    }

    pub(super) fn take_whole_update(&mut self, json: &[u8]) -> Result<(), Fault> {
        let report = update::of_reply(json).map_err(|error| not_native(&error, json))?;
        self.add(report.updates);
        self.end(Ending::Declared(report.outcome));
        Ok(())
    }

    pub(super) async fn send(&mut self, reporter: &Reporter) {
        if !self.text.is_empty() {
            let append = std::mem::replace(&mut self.has_begun, true);
            reporter
                .send_text(&self.id, std::mem::take(&mut self.text), append)
                .await;
        }
        if !self.updates.is_empty() {
            reporter.send(std::mem::take(&mut self.updates)).await;
        }
    }

    /// Usage counts however the reply has ended.
    pub(super) fn into_report(mut self, ending: Result<Ending, Fault>) -> Report {
        let is_cut = matches!(ending, Err(_) | Ok(Ending::Broken(_)));
        let outcome = ending.and_then(|ending| self.outcome(ending));
        let mut updates = Vec::new();
        if !is_cut && (self.has_begun || !self.text.is_empty()) {
            updates.push(Update::Chunk(self.last_chunk()));
        }
        updates.append(&mut self.updates);
        updates.extend(self.tokens.map(Update::Spent));
        Report {
            updates,
            outcome: outcome.unwrap_or_else(|fault| Some(Outcome::Fault(fault))),
        }
    }

    fn last_chunk(&mut self) -> Chunk {
        let text = Text::from(std::mem::take(&mut self.text));
        Chunk {
            append: self.has_begun,
            ..Chunk::whole(Artifact {
                metadata: self.metadata.take(),
                ..Artifact::new(&self.id, vec![Part::new(Content::Text(text))])
            })
        }
    }

    fn outcome(&self, ending: Ending) -> Result<Option<Outcome>, Fault> {
        if !self.half_character.is_empty() {
            return Err(Fault::passing("The agent's text ends in half a character."));
        }
        let lack = if self.has_reasoned {
            "It sent only its model's reasoning."
        } else {
            "Its text was empty, or only white space."
        };
        let cut_short = |message: String| Fault::lasting(FailureCode::AnswerCutShort, message);
        match ending {
            Ending::Declared(outcome) => Ok(outcome),
            Ending::Stopped if self.has_content => Ok(Some(Outcome::COMPLETED)),
            Ending::Stopped => Err(Fault::invalid(format!("The agent gave no answer. {lack}"))),
            Ending::TokenLimit if !self.has_content => Err(cut_short(format!(
                "The model reached its token limit before it began to answer. {lack}"
            ))),
            Ending::TokenLimit if self.allows_truncation => Ok(Some(Outcome::COMPLETED)),
            Ending::TokenLimit => Err(cut_short(
                "The answer stopped at the model's token limit, so it is not whole.".into(),
            )),
            Ending::Withheld(reason) => {
                let reason = Message::from_agent(reason);
                Ok(Some(Outcome::Rest(State::Rejected, Some(reason))))
            }
            Ending::ToolCall(name) => Err(Fault::invalid(format!(
                "The model ended on tool_calls ({}), and this server runs no tools.",
                excerpt(&name, 64)
            ))),
            Ending::Broken(how) => Err(Fault::passing(how)),
        }
    }
}
