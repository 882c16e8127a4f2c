//! Reads a handler's reply, or the `Response` of a JavaScript agent, by what it declares.

use crate::agent::format::{self, Answer, Format, Reading, update};
use crate::driver::Reporter;
use crate::error::excerpt;
use crate::files::{self, MAX_LABEL_CHARS, ReplyStore};
use crate::http;
use crate::json::Rope;
use crate::model::{
    Content, FailureCode, Fault, MAX_TASK_BYTES, Message, Outcome, Part, Report, Role, State,
    Update,
};
use crate::outbound::{AgentReply, Framing};
use base64::Engine;
use base64::engine::general_purpose::STANDARD;

/// A longer file goes to the bucket, if there is one.
const MAX_INLINE_BYTES: usize = 1024 * 1024;

const NO_WAY_BACK: &str = "The agent wants to call back, but was given no callback URL: nothing vouches for the host \
                           that the task was sent to. Set PUBLIC_URL.";

const PAGE: &str =
    "The agent's reply is a web page. If that is its answer, set `format = \"text\"`.";
const DATA_STREAM: &str = "The agent's reply is the data stream of the AI SDK before version 5, for which there is \
                           no `format`. Reply with its UI message stream, or its text stream.";

/// It passes a stream on as it comes, and gives what is left at the end.
pub async fn read(
    mut reply: AgentReply<'_>,
    format: Format,
    answer: Answer,
    reporter: &Reporter,
    files: Result<ReplyStore<'_>, Fault>,
) -> Result<Report, Fault> {
    if !reply.is_success() || reply.status == 206 {
        return Err(reply.fault().await);
    }
    let format = format_of(&reply, format)?;
    Ok(match Body::of(&reply, format) {
        _ if reply.status == 202 => accepted(&mut reply).await?,
        _ if matches!(reply.status, 204 | 205) => Report::ending_in(Outcome::COMPLETED),
        _ if files.is_ok() && is_attachment(&reply) => file(&mut reply, files).await?,
        Body::Stream(format, framing) => {
            Reading::new(format, answer)
                .follow(reply.events(framing), reporter)
                .await
        }
        Body::Whole(format) => whole(&mut reply, format, answer).await?,
        Body::Page => return Err(Fault::invalid(PAGE).with_sample(&reply.error_body().await)),
        Body::File => file(&mut reply, files).await?,
    })
}

pub fn conclude(
    report: Report,
    reporter: &Reporter,
    can_call_back: bool,
) -> Result<Outcome, Fault> {
    match format::conclude(report, reporter)? {
        Outcome::Detach if !can_call_back => {
            Err(Fault::lasting(FailureCode::AgentError, NO_WAY_BACK))
        }
        outcome => Ok(outcome),
    }
}

/// A reply's own word counts before the setting.
fn format_of(reply: &AgentReply<'_>, setting: Format) -> Result<Format, Fault> {
    if reply.header("x-vercel-ai-data-stream").is_some() {
        return Err(Fault::invalid(DATA_STREAM));
    }
    if reply.header("x-vercel-ai-ui-message-stream").is_some() {
        return Ok(Format::AiSdk);
    }
    Ok(setting)
}

/// So an agent can give a file that is text, such as a long CSV.
fn is_attachment(reply: &AgentReply<'_>) -> bool {
    let disposition = reply.header("content-disposition").unwrap_or_default();
    http::media_type(&disposition) == "attachment" && !reply.media_type().is_empty()
}

/// What a reply's body is declared to be.
enum Body {
    Stream(Format, Framing),
    Whole(Format),
    Page,
    File,
}

impl Body {
    fn of(reply: &AgentReply<'_>, format: Format) -> Self {
        let media_type = reply.media_type();
        let is_text = media_type.starts_with("text/");
        let is_unlabelled = media_type.is_empty();
        if let Some(framing) = Framing::declared_by(&media_type) {
            return Self::Stream(format, framing);
        }
        match format {
            _ if http::is_json(&media_type) => Self::Whole(format),
            Format::Native if is_unlabelled => Self::Whole(format),
            _ if media_type == http::HTML && format != Format::Text => Self::Page,
            _ if !is_text && !is_unlabelled => Self::File,
            Format::OpenAi | Format::Anthropic | Format::AiSdk => {
                Self::Stream(format, Framing::ServerSent)
            }
            // A text of known length is not still being written.
            _ if reply.header("content-length").is_some() => Self::Whole(Format::Plain),
            _ => Self::Stream(Format::Plain, Framing::None),
        }
    }
}

async fn whole(
    reply: &mut AgentReply<'_>,
    format: Format,
    answer: Answer,
) -> Result<Report, Fault> {
    let mut body = reply.utf8_in_pieces().await?;
    if format == Format::Native
        && let Some(report) = update::of_long_reply(&mut body)
    {
        return report;
    }
    let body = body.into_vec();
    if body.is_empty() {
        return empty(reply.status);
    }
    // No model's reply has a `state`, so a handler can ask or fail in any format.
    if matches!(format, Format::OpenAi | Format::Anthropic) && update::has_state(&body) {
        return Ok(Reading::new(Format::Native, answer).whole(body));
    }
    Ok(Reading::new(format, answer).whole(body))
}

/// Its body is an update like any other. Text, such as a framework's `Accepted`, is a progress note.
async fn accepted(reply: &mut AgentReply<'_>) -> Result<Report, Fault> {
    let body = reply.utf8().await?;
    if body.trim_ascii().is_empty() {
        return Ok(Report::default());
    }
    if reply.media_type() == "text/plain" {
        let note = Message::from_agent(String::from_utf8_lossy(&body));
        return Ok(Report {
            updates: vec![Update::Progress(Some(note))],
            outcome: None,
        });
    }
    update::of_callback(&body).map_err(|error| {
        let message = format!("The body of the agent's 202 is no update: {error}. Send none, or add \"state\": \"working\".");
        Fault::invalid(message).with_sample(&body)
    })
}

/// A 201 says that the work is done, but a 200 promises an answer.
fn empty(status: u16) -> Result<Report, Fault> {
    if status == 201 {
        return Ok(Report::ending_in(Outcome::COMPLETED));
    }
    Err(Fault::invalid(
        "The agent gave no answer. Its reply had an empty body. An agent with nothing to say answers 204.",
    ))
}

async fn file(
    reply: &mut AgentReply<'_>,
    files: Result<ReplyStore<'_>, Fault>,
) -> Result<Report, Fault> {
    let limit = if files.is_ok() {
        MAX_INLINE_BYTES
    } else {
        MAX_TASK_BYTES as usize / 4 * 3
    };
    let mut body = Rope::default();
    reply.read_into(&mut body, limit + 1).await?;
    let name = reply.header("content-disposition");
    let name = name.as_deref().and_then(http::filename);
    let file = match files {
        _ if body.len() == 0 => return empty(reply.status),
        _ if body.len() <= limit => Part {
            media_type: Some(reply.media_type()),
            filename: name,
            ..Part::new(Content::Bytes(STANDARD.encode(body.into_vec()).into()))
        },
        Ok(files) => {
            let name = name.map(|name| excerpt(&name, MAX_LABEL_CHARS - 1));
            let label = files::label(name, Some(&reply.media_type()))?;
            files.put(reply, body, label).await?
        }
        Err(lack) => {
            let message = format!(
                "The agent's file would take the task past 16 MiB. {}",
                lack.message
            );
            return Err(Fault::lasting(FailureCode::TaskTooLarge, message));
        }
    };
    let answer = Message::new(Role::Agent, vec![file]);
    Ok(Report::ending_in(Outcome::Rest(
        State::Completed,
        Some(answer),
    )))
}
