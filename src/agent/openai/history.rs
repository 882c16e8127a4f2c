//! The earlier turns of a conversation, within a limit.
//!
//! Words come first. An image is sent again only if there is room once all the words are in, and an
//! exchange that is too long for the limit is shortened, so neither can end the conversation.

use super::{Kind, OpenAi, Run, prompt};
use crate::files;
use crate::json::Rope;
use crate::model::{Fault, Message, Role, Task};

/// Less of an exchange than this is not worth sending.
const SHORTEST_BYTES: usize = 512;
/// So much lies under the permit by which a conversation is read.
const SHORT_BYTES: usize = 64 * 1024;
const ELLIPSIS: &str = "\n[…]\n";

struct Exchange {
    question: Rope,
    /// The question with its images, if it has any and they might fit.
    illustrated: Option<Rope>,
    /// The same, until the images that were uploaded have been read.
    unread: Option<Message>,
    answer: Rope,
}

impl Exchange {
    fn new(question: &str, answer: &str) -> Self {
        Self {
            question: prompt::turn(Role::User, question.into()).render(),
            illustrated: None,
            unread: None,
            answer: prompt::turn(Role::Agent, answer.into()).render(),
        }
    }

    fn len(&self) -> usize {
        self.question.len() + self.answer.len()
    }
}

/// Those of an earlier question, if it has any.
#[derive(Clone, Copy, PartialEq)]
enum Images {
    Given,
    Uploaded,
    /// By the settings as they are now.
    Refused,
}

/// The exchanges that fit, newest first.
struct History {
    exchanges: Vec<Exchange>,
    limit: usize,
    room: usize,
    /// Bounds the images that are held while it is not yet known whether they fit.
    image_room: usize,
}

/// The messages, oldest first.
pub async fn earlier_turns(
    agent: &OpenAi,
    run: &Run<'_>,
    limit: usize,
) -> Result<Vec<Rope>, Fault> {
    if limit == 0 {
        return Ok(Vec::new());
    }
    if let Some(short) = read(agent, run, limit, SHORT_BYTES).await? {
        return Ok(short.with_uploads(agent, run).await?.into_messages());
    }
    // In one step, so that turns do not each hold a part and wait for the rest.
    run.records.make_room_for(2 * limit).await?;
    match read(agent, run, limit, usize::MAX).await? {
        Some(long) => Ok(long.with_uploads(agent, run).await?.into_messages()),
        None => Ok(Vec::new()),
    }
}

/// `None` if it would hold more than `most` bytes.
async fn read(
    agent: &OpenAi,
    run: &Run<'_>,
    limit: usize,
    most: usize,
) -> Result<Option<History>, Fault> {
    let mut history = Some(History::new(limit));
    let visit = |task: Task| {
        let (Some(kept), Some((question, answer))) = (&mut history, exchange_of(&task)) else {
            return true;
        };
        if is_resent(question, run) {
            return true;
        }
        let images = if files::has_uploads(run.task, question) {
            Images::Uploaded
        } else if agent.check(question, run.open_hosts).is_ok() {
            Images::Given
        } else {
            Images::Refused
        };
        let goes_on = kept.add(question, &answer, images);
        history.take_if(|kept| kept.held_bytes() > most);
        goes_on && history.is_some()
    };
    run.earlier_tasks(visit).await?;
    Ok(history)
}

/// A completed task's question and answer. History that came with its send is left out: a caller
/// who sends history sends it each time.
fn exchange_of(task: &Task) -> Option<(&Message, String)> {
    let question = task.last_user_message()?;
    let pieces = task.answer_texts().map(|piece| piece.as_str());
    let answer = pieces.collect::<Vec<_>>().concat();
    if prompt::is_empty(question) || answer.trim().is_empty() {
        return None;
    }
    Some((question, answer))
}

/// A caller who sends the conversation along has sent this exchange already.
fn is_resent(question: &Message, run: &Run<'_>) -> bool {
    run.content
        .history
        .iter()
        .rev()
        .skip(1)
        .any(|said| said.parts == question.parts)
}

impl History {
    fn new(limit: usize) -> Self {
        Self {
            exchanges: Vec::new(),
            limit,
            room: limit,
            image_room: limit,
        }
    }

    fn held_bytes(&self) -> usize {
        2 * self.limit - self.room - self.image_room
    }

    /// Takes the next older exchange. Returns whether to go on.
    fn add(&mut self, question: &Message, answer: &str, images: Images) -> bool {
        let words = prompt::words(question);
        // No more of it is written out than shows that it is too long.
        let (start, _) = answer.split_at(answer.ceil_char_boundary(self.limit));
        let mut exchange = Exchange::new(&words, start);
        if exchange.len() > self.limit {
            // Half of the room stays for what was said before.
            let Some(shortened) = shortened(&words, answer, self.room / 2) else {
                return false;
            };
            exchange = shortened;
        } else if images == Images::Uploaded
            && let Some(room) = self.image_room.checked_sub(question.weight())
        {
            self.image_room = room;
            exchange.unread = Some(question.clone());
        } else if images == Images::Given && question.parts.iter().any(|part| part.is_file()) {
            exchange.illustrated = self.hold(prompt::message(question).render());
        }
        let Some(room) = self.room.checked_sub(exchange.len()) else {
            return false;
        };
        self.room = room;
        self.exchanges.push(exchange);
        room > 0
    }

    async fn with_uploads(mut self, agent: &OpenAi, run: &Run<'_>) -> Result<Self, Fault> {
        for exchange in &mut self.exchanges {
            let Some(question) = exchange.unread.take() else {
                continue;
            };
            let inlined = files::inline(run.env, run.task, &question, &mut self.image_room).await?;
            let read = &inlined.message;
            if !files::has_uploads(run.task, read) && agent.check(read, run.open_hosts).is_ok() {
                exchange.illustrated = Some(inlined.render(|read| prompt::message(read).render()));
            }
        }
        Ok(self)
    }

    fn hold(&mut self, illustrated: Rope) -> Option<Rope> {
        self.image_room = self.image_room.checked_sub(illustrated.len())?;
        Some(illustrated)
    }

    fn into_messages(mut self) -> Vec<Rope> {
        let mut messages = Vec::new();
        for Exchange {
            mut question,
            illustrated,
            answer,
            ..
        } in self.exchanges
        {
            if let Some(illustrated) = illustrated
                && let Some(room) = (self.room + question.len()).checked_sub(illustrated.len())
            {
                self.room = room;
                question = illustrated;
            }
            messages.extend([answer, question]);
        }
        messages.reverse();
        messages
    }
}

fn shortened(question: &str, answer: &str, room: usize) -> Option<Exchange> {
    let mut each = room / 2;
    // Escapes make a text longer in JSON than it is.
    while each >= SHORTEST_BYTES / 2 {
        let exchange = Exchange::new(&both_ends(question, each), &both_ends(answer, each));
        if exchange.len() <= room {
            return Some(exchange);
        }
        each = each / 4 * 3;
    }
    None
}

/// A long message has its point at its start or at its end.
fn both_ends(text: &str, bytes: usize) -> String {
    if text.len() <= bytes {
        return text.to_owned();
    }
    let (start, _) = text.split_at(text.floor_char_boundary(bytes / 2));
    let (_, end) = text.split_at(text.ceil_char_boundary(text.len() - bytes / 2));
    [start, ELLIPSIS, end].concat()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::{Content, Part};

    fn sent(limit: usize, newest_first: &[(Vec<Part>, &str)]) -> String {
        let mut history = History::new(limit);
        for (parts, answer) in newest_first {
            assert!(history.add(
                &Message::new(Role::User, parts.clone()),
                answer,
                Images::Given
            ));
        }
        let sent = String::from_utf8(
            history
                .into_messages()
                .into_iter()
                .flat_map(Rope::into_vec)
                .collect(),
        )
        .unwrap();
        assert!(sent.len() <= limit);
        sent
    }

    #[test]
    fn an_image_is_sent_again_only_where_it_displaces_no_words() {
        let image = Part::new(Content::Bytes("A".repeat(800).into()));
        let long = "x".repeat(500);
        let turns = [
            (vec![Part::text("See"), image], "A cat"),
            (vec![Part::text("I am Ada")], long.as_str()),
        ];
        assert!(sent(2000, &turns).contains("base64"));
        let tight = sent(1200, &turns);
        assert!(
            tight.contains("Ada") && tight.contains(r"See\n[image]") && !tight.contains("base64")
        );
    }

    #[test]
    fn an_exchange_that_is_too_long_is_shortened_and_the_earlier_ones_go_on() {
        let long = format!("Start{}End", "\"é".repeat(9000));
        let sent = sent(
            4096,
            &[
                (vec![Part::text(long)], "Read it"),
                (vec![Part::text("I am Ada")], "Hello"),
            ],
        );
        assert!(
            ["Ada", "Start", "End", "Read it"]
                .iter()
                .all(|words| sent.contains(words))
        );
    }
}
