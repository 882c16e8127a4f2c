//! Reads a chat completion, whole or in chunks, and says how it ended.

use super::transcript::Transcript;
use crate::error::{Error, Result, excerpt};
use crate::json::read::{self, Object, Raw, is_among};
use crate::json::{Json, object};
use crate::model::{Ending, Fault, Tokens};
use crate::outbound::Reason;

pub const ENDED_EARLY: &str = "The model's stream ended before its answer did.";
const NOT_UNDERSTOOD: &str =
    "The model gave no finish reason, and sent something that is no part of an answer.";

// The finish reasons of OpenAI, and of the servers and gateways that copy its API.
const STOPS: [&str; 7] = [
    "stop",
    "eos",
    "eos_token",
    "end_turn",
    "stop_sequence",
    "complete",
    "completed",
];
const LIMITS: [&str; 5] = [
    "length",
    "max_tokens",
    "max_output_tokens",
    "model_length",
    "model_context_window_exceeded",
];
const TOOLS: [&str; 3] = ["tool_calls", "function_call", "tool_use"];
const FILTERS: [&str; 9] = [
    "content_filter",
    "content_filtered",
    "guardrail_intervened",
    "refusal",
    "safety",
    "sensitive",
    "recitation",
    "blocklist",
    "prohibited_content",
];
const THOUGHTS: [&str; 4] = [
    "reasoning",
    "thinking",
    "redacted_thinking",
    "reasoning_content",
];
/// These are kept for as long as a stream is open, with no claim.
const MAX_LABEL_CHARS: usize = 1000;
const MAX_USAGE_BYTES: usize = 8 * 1024;

/// An object with none of these is no chunk.
const CHUNK_FIELDS: [&str; 3] = ["choices", "usage", "model"];
const MAX_TOOL_NAMES: usize = 8;
const MAX_REFUSAL_BYTES: usize = 16 * 1024;

#[derive(Default)]
pub struct Completion {
    model: Option<String>,
    usage: Option<Json>,
    finish_reason: Option<String>,
    has_choice: bool,
    said: Transcript,
    has_deltas: bool,
    /// The escape for the first half of a character, whose second half is in the next chunk.
    half_character: String,
    /// The first thing in the stream that was not understood.
    unread: Option<Vec<u8>>,
    has_reasoned: bool,
    refusal: String,
    /// Present once the model has asked for a tool.
    tool_names: Option<Vec<String>>,
}

impl Completion {
    /// Takes one chunk of a stream, or a whole completion. Returns the text that it adds.
    pub fn take(&mut self, json: &[u8]) -> Result<String, Fault> {
        let unreadable = |error: Error| Fault::from(error).with_sample(json);
        let chunk = read::body(json).map_err(unreadable)?;
        let is_labelled_error = |name| chunk.loose_text(name).as_deref() == Some("error");
        if Reason::is_given_in(&chunk) || is_labelled_error("object") || is_labelled_error("type") {
            return Err(reported(json));
        }
        if !CHUNK_FIELDS.iter().any(|name| chunk.has(name)) && chunk.members().next().is_some() {
            self.note_unread(json);
        }
        if let Some(model) = chunk.loose_text("model") {
            self.model = Some(excerpt(&model, MAX_LABEL_CHARS));
        }
        if let Some(usage) = chunk.loose("usage", Json::compact)
            && usage.text().len() <= MAX_USAGE_BYTES
        {
            self.usage = Some(usage);
        }
        let Some(choice) = first_choice(&chunk).map_err(unreadable)? else {
            return Ok(String::new());
        };
        if let Some(error) = choice.raw("error")
            && !read::is_nothing(error)
        {
            return Err(reported(error.get().as_bytes()));
        }
        self.take_choice(&choice).map_err(unreadable)
    }

    fn take_choice(&mut self, choice: &Object<'_>) -> Result<String> {
        self.has_choice = true;
        // Some servers quote the `null` of a chunk that is not the last.
        if let Some(reason) = choice.loose_text("finish_reason")
            && reason != "null"
        {
            self.note_finish(reason);
        }
        let mut text = self.take_said(choice, "delta")?;
        if text.is_empty() {
            text = self.take_said(choice, "message")?;
            let said_before = text.len() - self.new_in(&text)?.len();
            text.drain(..said_before);
        } else {
            self.has_deltas = true;
        }
        self.said.add(&text);
        Ok(text)
    }

    fn take_said(&mut self, choice: &Object<'_>, name: &str) -> Result<String> {
        let said = choice.get(name, read::object)?.unwrap_or(Object::EMPTY);
        if THOUGHTS.iter().any(|name| said.loose_text(name).is_some()) {
            self.has_reasoned = true;
        }
        self.note_refusal(&said);
        self.note_tools(&said);
        let text = said.get("content", |raw| self.text(raw))?;
        Ok(text.unwrap_or_default())
    }

    /// A `message` is the whole text so far. Only a server that sends no deltas puts pieces there.
    fn new_in<'m>(&self, message: &'m str) -> Result<&'m str> {
        match self.said.rest_of(message) {
            Some(rest) => Ok(rest),
            None if self.has_deltas && !message.trim().is_empty() => {
                Err(Error::invalid("differs from the deltas before it").at("message"))
            }
            None => Ok(message),
        }
    }

    /// It may have been an error, so from here on only a finish reason shows that the answer is whole.
    pub fn note_unread(&mut self, what: &[u8]) {
        if self.unread.is_none() && !what.is_empty() {
            self.unread = Some(Fault::sample_of(what).into_bytes());
        }
    }

    /// What leaves the ending in doubt, if anything does.
    pub fn doubt(&self) -> Option<&[u8]> {
        if self.has_finished() {
            return None;
        }
        if !self.half_character.is_empty() {
            return Some(self.half_character.as_bytes());
        }
        self.unread.as_deref()
    }

    /// A filter may object after the model has stopped, but nothing makes a bad ending good.
    pub fn note_finish(&mut self, reason: String) {
        self.has_choice = true;
        if self
            .finish_reason
            .as_deref()
            .is_none_or(|earlier| is_among(earlier, &STOPS))
        {
            self.finish_reason = Some(excerpt(&reason, MAX_LABEL_CHARS));
        }
    }

    fn text(&mut self, content: &Raw) -> Result<String> {
        match content.get().bytes().next() {
            Some(b'"') => self.string(content),
            Some(b'[') => Ok(read::list(content, |block| self.block_text(block))?.concat()),
            Some(b'{') => self.block_text(content),
            // Workers AI sends a token such as `6` or `true` as that JSON value.
            _ => Ok(content.get().to_owned()),
        }
    }

    /// A server that counts in UTF-16 may cut a character in two: `\ud83d` here, `\ude00` next.
    fn string(&mut self, content: &Raw) -> Result<String> {
        const ESCAPE_BYTES: usize = r"\ud83d".len();
        if self.half_character.is_empty()
            && let Ok(text) = read::string(content)
        {
            return Ok(text);
        }
        let unescape = |quoted: &str| read::string(read::syntax(quoted.as_bytes())?);
        let (_, rest) = content.get().split_at(1);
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

    fn block_text(&mut self, block: &Raw) -> Result<String> {
        if read::is_string(block) {
            return read::string(block);
        }
        let block = read::object(block)?;
        let kind = block.loose_text("type").unwrap_or_else(|| "text".into());
        if is_among(&kind, &["text", "output_text", "text_delta"]) {
            return block.need("text", read::string);
        }
        if is_among(&kind, &THOUGHTS) {
            self.has_reasoned = true;
        } else if is_among(&kind, &TOOLS) {
            self.note_tool(block.loose_text("name"));
        }
        self.note_refusal(&block);
        Ok(String::new())
    }

    fn note_refusal(&mut self, said: &Object<'_>) {
        if let Some(words) = said.loose_text("refusal")
            && self.refusal.len() < MAX_REFUSAL_BYTES
        {
            self.refusal.push_str(&excerpt(&words, MAX_REFUSAL_BYTES));
        }
    }

    fn note_tools(&mut self, said: &Object<'_>) {
        for call in said.loose_objects("tool_calls") {
            let function = call.loose("function", read::object);
            self.note_tool(function.and_then(|function| function.loose_text("name")));
        }
        if let Some(name) = said
            .loose("function_call", read::object)
            .and_then(|function| function.loose_text("name"))
        {
            self.note_tool(Some(name));
        }
    }

    /// A call's later chunks have no name.
    fn note_tool(&mut self, name: Option<String>) {
        let names = self.tool_names.get_or_insert_default();
        if let Some(name) = name
            && names.len() < MAX_TOOL_NAMES
        {
            names.push(excerpt(&name, 64));
        }
    }

    pub fn has_finished(&self) -> bool {
        self.finish_reason.is_some()
    }

    /// Call this once the reply has come to its proper end. Some servers give no finish reason.
    pub fn ending(&self) -> Ending {
        if !self.refusal.trim().is_empty() {
            return Ending::Withheld(self.refusal.clone());
        }
        if self.doubt().is_some() {
            return Ending::Broken(NOT_UNDERSTOOD.into());
        }
        let reason = self.finish_reason.as_deref().unwrap_or("stop");
        if is_among(reason, &FILTERS) {
            return Ending::Withheld(format!(
                "The model's server withheld the answer (finish reason `{reason}`)."
            ));
        }
        if is_among(reason, &LIMITS) {
            return Ending::TokenLimit;
        }
        if !is_among(reason, &STOPS) && !is_among(reason, &TOOLS) {
            let reason = excerpt(reason, 64);
            return Ending::Broken(format!(
                "The model's server cut the answer short (finish reason `{reason}`)."
            ));
        }
        if self.tool_names.is_some() || is_among(reason, &TOOLS) {
            return Ending::ToolCalls(
                self.tool_names
                    .clone()
                    .unwrap_or_else(|| vec!["unnamed".into()]),
            );
        }
        if !self.has_choice {
            return Ending::Broken("The model gave no answer: its reply had no choices.".into());
        }
        Ending::Stopped
    }

    /// What came in place of an answer, if none did.
    pub fn lack(&self) -> Option<&'static str> {
        if !self.said.is_blank() {
            None
        } else if self.has_reasoned {
            Some("The model sent only its reasoning (reasoning_content).")
        } else {
            Some("The model's content was empty.")
        }
    }

    /// What the server says that the call has used, if it has said.
    pub fn tokens(&self) -> Option<Tokens> {
        let usage = read::object(self.usage.as_ref()?.raw()).ok()?;
        let count = |names: [&str; 2]| {
            let given = names.iter().find_map(|name| usage.loose(name, read::count));
            u32::try_from(given.unwrap_or(0)).unwrap_or(u32::MAX)
        };
        Some(Tokens {
            input: count(["prompt_tokens", "input_tokens"]),
            output: count(["completion_tokens", "output_tokens"]),
        })
    }

    pub fn metadata(&self) -> Result<Json> {
        Json::build(object! {
            "model": self.model.as_ref(),
            "finish_reason": self.finish_reason.as_ref(),
            "usage": self.usage.as_ref(),
        })
    }
}

/// With `n` above 1, the chunks of several answers come mixed. The others are not kept: taken apart,
/// an object can be eight times its size.
fn first_choice<'a>(chunk: &Object<'a>) -> Result<Option<Object<'a>>> {
    let mut first = None;
    chunk.items("choices", |raw| {
        let choice = read::object(raw)?;
        if first.is_none() && choice.loose("index", read::count).unwrap_or(0) == 0 {
            first = Some(choice);
        }
        Ok(())
    })?;
    Ok(first)
}

/// An error that came after the status 200.
pub fn reported(error: &[u8]) -> Fault {
    let reason = Reason::in_body(error);
    reason.as_fault(format!("The model reported an error. {}", reason.text()))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn after(choices: &[&str]) -> (String, Completion) {
        let mut completion = Completion::default();
        let mut text = String::new();
        for choice in choices {
            text += &completion
                .take(format!(r#"{{"choices":[{choice}]}}"#).as_bytes())
                .unwrap();
        }
        (text, completion)
    }

    #[test]
    fn only_the_first_choices_text_blocks_are_the_answer() {
        let blocks = r#"{"delta":{"content":[{"type":"thinking","thinking":"hm"},{"type":"text","text":"Yes"}]}}"#;
        let (text, completion) = after(&[
            blocks,
            r#"{"index":1,"delta":{"content":"No"}}"#,
            r#"{"delta":{"content":6}}"#,
        ]);
        assert_eq!(
            (text.as_str(), completion.ending(), completion.lack()),
            ("Yes6", Ending::Stopped, None)
        );
    }

    #[test]
    fn a_later_stop_does_not_make_a_bad_ending_good() {
        let [stop, length] = [
            r#"{"finish_reason":"STOP"}"#,
            r#"{"finish_reason":"length"}"#,
        ];
        assert_eq!(after(&[length, stop]).1.ending(), Ending::TokenLimit);
        assert_eq!(after(&[stop, length]).1.ending(), Ending::TokenLimit);
        assert!(matches!(
            after(&[r#"{"finish_reason":"network_error"}"#, stop])
                .1
                .ending(),
            Ending::Broken(_)
        ));
    }
}
