//! A request to either API: a new task, or the answer to a question.

use super::decode::{self, Api, Item, Request};
use super::stream::Narration;
use super::text::{ResponseId, TurnView};
use super::{chat, encode, no_such_model};
use crate::error::{Error, Kind, Result};
use crate::exchange::{Exchange, Tasks};
use crate::http::Response;
use crate::json::{Json, escaped_length};
use crate::model::{Digest, Instant, Message, Part, RetryKey, Role, Seq, Submit, TaskId};
use crate::platform::Outgoing;
use crate::service::{Likeness, SendRequest, Show};
use crate::task::Repeat;
use std::rc::Rc;

/// Of the earlier responses that one request refers to.
const MAX_REFERRED_BYTES: usize = 4 * 1024 * 1024;

/// How a request is to be answered.
#[derive(Clone, Copy)]
struct Manner {
    api: Api,
    streams: bool,
    is_background: bool,
    includes_usage: bool,
}

/// A turn that has asked, and its task's last entry while it has no answer.
struct Question {
    task: TaskId,
    turn: u32,
    seen: Option<Seq>,
}

pub async fn send(exchange: &Rc<Exchange>, tasks: Tasks<'_>, api: Api) -> Result<Outgoing> {
    let request = decode::request(api, &exchange.body().await?)?;
    let manner = Manner {
        api,
        streams: request.streams,
        is_background: request.is_background,
        includes_usage: request.includes_usage,
    };
    let model = request.model.clone();
    tasks
        .agents
        .require(&model)
        .map_err(|error| match error.kind {
            Kind::UnknownAgent => no_such_model(&model),
            _ => error,
        })?;
    let models_tasks = exchange.tasks(Some(&model)).await?;
    let (request, question) = prepare(exchange, &tasks, &models_tasks, request, manner).await?;
    deliver(exchange, &models_tasks, request, question, manner).await
}

/// All that is left of the body after this is in the send, which the service drops once it is stored.
async fn prepare(
    exchange: &Exchange,
    tasks: &Tasks<'_>,
    models_tasks: &Tasks<'_>,
    request: Request,
    manner: Manner,
) -> Result<(SendRequest, Option<Question>)> {
    let Request {
        model,
        items,
        previous,
        metadata,
        user,
        ..
    } = request;
    let mut messages = resolve(exchange, tasks, items).await?;
    let (mut context_id, mut question) = (None, None);
    let mut after = String::new();
    if let Some(id) = previous {
        let copy = tasks.copy_to_manage(&id.task.into()).await?;
        let turn = TurnView {
            task: &copy.task,
            turn: id.turn_in(&copy.task)?,
        };
        if turn.asks() && copy.task.agent == model {
            question = Some(Question::of(turn));
        }
        exchange
            .cover_more(escaped_length(&copy.task.context_id))
            .await?;
        (context_id, after) = (Some(copy.task.context_id.to_string()), turn.id("resp"));
    }

    let chat_id = exchange.header("x-openwebui-chat-id");
    let apart = [
        Some(after.as_str()),
        user.as_deref(),
        chat_id.as_deref(),
        metadata.as_ref().map(Json::text),
    ];
    let seed = Digest::of(
        "chat",
        &apart.map(|text| text.unwrap_or_default().as_bytes()),
    );
    let sent = chat::users_messages(&messages, seed, chat_id.is_some())?;
    let last = sent.last().ok_or_else(|| {
        Error::invalid("needs a message whose role is user").at(manner.api.list_name())
    })?;
    let repeat = repeat(exchange, manner);
    if previous.is_none()
        && let Some((task, turn)) = chat::question_before(models_tasks, &messages, &sent).await?
    {
        let copy = models_tasks.copy_to_manage(&task.into()).await?;
        let asked = Question::of(TurnView {
            task: &copy.task,
            turn,
        });
        // A question that has its answer takes only a retry of that. Sent afresh, the chat is a new task.
        let is_new_task = asked.seen.is_none()
            && (repeat == Repeat::No || models_tasks.latest_alike(last.digest).await?.is_some());
        question = (!is_new_task).then_some(asked);
    }

    let mut later = messages.split_off(last.place + 1);
    let message = messages
        .pop()
        .ok_or_else(|| Error::internal("the user's message is gone"))?;
    // The last of the caller's messages is the one that an agent acts on.
    messages.extend(later.extract_if(.., |said| said.metadata.is_some()));
    let submit = Submit {
        metadata,
        ..Submit::new(message)
    };
    let mut answer = submit.clone();
    answer
        .message
        .parts
        .splice(..0, said_since_question(&messages));
    let mut new_task = exchange.send_request(Submit {
        history: messages,
        trailing: later,
        context_id,
        ..submit
    })?;
    new_task.likeness = Some(Likeness {
        digest: last.digest,
        repeat,
    });
    let Some(asked) = &question else {
        return Ok((new_task, None));
    };
    let mut answer = asked.answer(exchange, answer, last.digest)?;
    // A chat may have gone back, to go on another way.
    answer.if_closed = previous.is_none().then(|| Box::new(new_task));
    Ok((answer, question))
}

/// An answer is one message, so the user's earlier ones are put into it.
fn said_since_question(messages: &[Message]) -> Vec<Part> {
    let since = messages.rsplit(|said| said.role == Role::Agent).next();
    let users = since
        .unwrap_or_default()
        .iter()
        .filter(|said| decode::is_from_user(said));
    users.flat_map(|said| said.parts.clone()).collect()
}

impl Api {
    fn list_name(self) -> &'static str {
        match self {
            Self::Chat => "messages",
            Self::Responses => "input",
        }
    }
}

impl Question {
    fn of(view: TurnView<'_>) -> Self {
        Self {
            task: view.task.id,
            turn: view.turn,
            seen: (view.turn == view.task.turns()).then_some(view.task.seq),
        }
    }

    /// The same words to the same question are the same answer, and they can answer no later question.
    fn answer(&self, exchange: &Exchange, submit: Submit, words: Digest) -> Result<SendRequest> {
        let mut request = exchange.send_request(Submit {
            task: Some(self.task.into()),
            seen: Some(self.seen.unwrap_or(0)),
            ..submit
        })?;
        request
            .key
            .get_or_insert(RetryKey(words.derive("answer", self.turn.into())));
        Ok(request)
    }
}

/// OpenAI's own clients count their retries. Others send a retry just as they sent the request.
fn repeat(exchange: &Exchange, manner: Manner) -> Repeat {
    match exchange
        .header("x-stainless-retry-count")
        .and_then(|count| count.parse::<u32>().ok())
    {
        Some(1..) => Repeat::Yes,
        None if !manner.is_background => Repeat::IfCutOff,
        _ => Repeat::No,
    }
}

async fn resolve(exchange: &Exchange, tasks: &Tasks<'_>, items: Vec<Item>) -> Result<Vec<Message>> {
    let (mut messages, mut bytes) = (Vec::new(), 0);
    for item in items {
        messages.push(match item {
            Item::Message(message) => *message,
            Item::Reference(id) => said_in(exchange, tasks, id, &mut bytes).await?,
        });
    }
    Ok(messages)
}

/// `bytes` counts what has been referred to so far.
async fn said_in(
    exchange: &Exchange,
    tasks: &Tasks<'_>,
    id: ResponseId,
    bytes: &mut usize,
) -> Result<Message> {
    let copy = tasks.copy_to_manage(&id.task.into()).await?;
    let turn = TurnView {
        task: &copy.task,
        turn: id.turn_in(&copy.task)?,
    };
    let length: usize = turn
        .text()
        .map(|fragment| escaped_length(fragment.as_str()))
        .sum();
    *bytes += length;
    if *bytes > MAX_REFERRED_BYTES {
        return Err(
            Kind::BodyTooLarge.because("The responses that the input refers to are over 4 MiB.")
        );
    }
    exchange.cover_more(length).await?;
    let mut text = String::with_capacity(length);
    text.extend(turn.text().map(|fragment| fragment.as_str()));
    Ok(Message::from_agent(text))
}

/// A repeat is shown the turn that it began, however far the task has gone since.
async fn deliver(
    exchange: &Rc<Exchange>,
    tasks: &Tasks<'_>,
    request: SendRequest,
    question: Option<Question>,
    manner: Manner,
) -> Result<Outgoing> {
    let turn_in = |task| match &question {
        Some(answered) if answered.task == task => answered.turn + 1,
        _ => 1,
    };
    let Manner {
        api, is_background, ..
    } = manner;
    if manner.streams {
        let (feed, is_replay) = tasks.send_and_follow(request, None).await?;
        let task = feed.task();
        let turn = turn_in(task);
        let narration = match api {
            Api::Chat => Narration::of_chat(turn, manner.includes_usage),
            Api::Responses => Narration::of_response(turn, is_background),
        };
        let stream = exchange.stream(feed, Box::new(narration));
        return Ok(stream.map(|response| encode::about(task, response).replayed(is_replay)));
    }
    let show = if is_background {
        Show::AtOnce
    } else {
        Show::AtRest(Instant::NEVER)
    };
    let sent = tasks.send(request, show).await?;
    let copy = sent.shown()?;
    let task = &copy.task;
    let turn = TurnView {
        task,
        turn: turn_in(task.id),
    };
    let response = match api {
        _ if !is_background && !turn.has_text() => encode::failure(turn.task),
        Api::Chat => Response::json(200, super::show_completion(copy, turn.turn)),
        Api::Responses => Response::json(200, super::show_response(copy, turn.turn, is_background)),
    };
    Ok(encode::about(turn.task.id, response)
        .replayed(sent.is_replay)
        .into())
}
