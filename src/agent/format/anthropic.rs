//! Anthropic's Messages API.

use super::{Answer, Decoder, Ending, ended_early, reported, undefined};
use crate::error::{Error, Result, excerpt};
use crate::json::read::{self, Object, Raw};
use crate::model::{Fault, Tokens};
use crate::outbound::Sent;

const INPUT_COUNTS: [&str; 3] = [
    "input_tokens",
    "cache_creation_input_tokens",
    "cache_read_input_tokens",
];

#[derive(Default)]
pub struct Anthropic {
    has_started: bool,
    stop_reason: Option<String>,
    tool: Option<String>,
}

impl Decoder for Anthropic {
    fn take(&mut self, event: &Sent, answer: &mut Answer) -> Result<(), Fault> {
        if event.data.trim().is_empty() {
            return Ok(());
        }
        self.take_json(event.data.as_bytes(), answer)
    }

    fn take_whole(&mut self, json: Vec<u8>, answer: &mut Answer) -> Result<(), Fault> {
        self.take_json(&json, answer)
    }

    fn lacking(&self) -> Fault {
        ended_early("`message_stop`")
    }
}

impl Anthropic {
    fn take_json(&mut self, json: &[u8], answer: &mut Answer) -> Result<(), Fault> {
        let unreadable = |error: Error| undefined("anthropic", &error, json);
        let fields = read::body(json).map_err(unreadable)?;
        match fields.need_text("type").map_err(unreadable)?.as_str() {
            "error" => Err(reported(json)),
            kind => self.take_event(kind, &fields, answer).map_err(unreadable),
        }
    }

    fn take_event(&mut self, kind: &str, event: &Object<'_>, answer: &mut Answer) -> Result<()> {
        match kind {
            "message" => {
                self.take_message(event, answer)?;
                answer.end(self.ending());
            }
            "message_start" if self.has_started => {
                answer.end(Ending::Broken(
                    "The agent's stream began a second message within its first.".into(),
                ));
            }
            "message_start" => self.take_message(&event.need("message", read::object)?, answer)?,
            "content_block_start" => {
                event.need("content_block", |block| self.take_block(block, answer))?
            }
            "content_block_delta" => event.need("delta", |delta| self.take_block(delta, answer))?,
            "message_delta" => {
                self.note_stop(&event.need("delta", read::object)?);
                note_usage(event, answer);
            }
            "message_stop" => answer.end(self.ending()),
            "content_block_stop" | "ping" => {}
            // The API's own rule is that it may add events, which a reader is to pass over.
            _ if self.has_started => {}
            _ => return Err(Error::invalid("a stream begins with `message_start`")),
        }
        Ok(())
    }

    fn take_message(&mut self, message: &Object<'_>, answer: &mut Answer) -> Result<()> {
        self.has_started = true;
        self.note_stop(message);
        note_usage(message, answer);
        message.items("content", |block| self.take_block(block, answer))?;
        Ok(())
    }

    /// A block, or a delta of one.
    fn take_block(&mut self, block: &Raw, answer: &mut Answer) -> Result<()> {
        let block = read::object(block)?;
        match block.need_text("type")?.as_str() {
            "text" | "text_delta" => {
                let text = block.get("text", |text| answer.piece(text))?;
                answer.add_text(text.unwrap_or_default());
            }
            "thinking" | "redacted_thinking" => answer.has_reasoned = true,
            "tool_use" => self.tool = block.loose_text("name").map(|name| excerpt(&name, 64)),
            _ => {}
        }
        Ok(())
    }

    fn note_stop(&mut self, holder: &Object<'_>) {
        if let Some(reason) = holder.loose_text("stop_reason") {
            self.stop_reason = Some(excerpt(&reason, 64));
        }
    }

    fn ending(&self) -> Ending {
        match self.stop_reason.as_deref().unwrap_or("end_turn") {
            "end_turn" | "stop_sequence" => Ending::Stopped,
            "max_tokens" | "model_context_window_exceeded" => Ending::TokenLimit,
            "refusal" => Ending::filtered("refusal"),
            "tool_use" => Ending::ToolCall(self.tool.clone().unwrap_or("unnamed".into())),
            other => Ending::broken(other),
        }
    }
}

/// Each is a total so far, and may leave out what has not changed.
fn note_usage(holder: &Object<'_>, answer: &mut Answer) {
    let Some(usage) = holder.loose("usage", read::object) else {
        return;
    };
    let count = |name| Tokens::count(usage.loose(name, read::count).unwrap_or(0));
    let input = INPUT_COUNTS
        .into_iter()
        .map(count)
        .fold(0, u32::saturating_add);
    let tokens = answer.tokens.get_or_insert_default();
    tokens.input = tokens.input.max(input);
    tokens.output = tokens.output.max(count("output_tokens"));
}
