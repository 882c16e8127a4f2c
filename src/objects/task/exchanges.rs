//! The earlier exchanges of a conversation, as an agent's function is given them.

use crate::agent::Records;
use crate::budget::Permit;
use crate::json::{Out, Rope, object};
use crate::model::{Fault, Role, Task};
use crate::platform::Runtime;
use std::rc::Rc;

const MAX_BYTES: usize = 1024 * 1024;

/// As JSON, oldest first.
pub async fn read(records: &impl Records, permit: Permit) -> Result<Rope, Fault> {
    permit.cover(MAX_BYTES, &Runtime).await;
    let (mut exchanges, mut bytes) = (Vec::new(), 0);
    let mut visit = |task: Task| {
        let exchange = exchange_of(&task).render();
        // With its comma, the whole can be a step's result.
        bytes += exchange.len() + 1;
        let fits = bytes <= MAX_BYTES;
        exchanges.extend(fits.then_some(exchange));
        fits
    };
    records.earlier_tasks(&mut visit).await?;
    let list = Out::list(exchanges.into_iter().rev().map(Out::Rendered));
    Ok(list.render().keeping(Rc::new(permit)))
}

/// The text of the message that began a task, and of its answer.
fn exchange_of(task: &Task) -> Out<'_> {
    let first_question = task
        .questions
        .first()
        .and_then(|asked| asked.message.as_ref());
    let is_before_questions =
        |said: &&Rc<_>| first_question.is_none_or(|asked| !Rc::ptr_eq(asked, said));
    let opening = task.history.iter().take_while(is_before_questions);
    let question = opening.filter(|said| said.role == Role::User).last();
    object! {
        "question": question.map(|said| said.text()).unwrap_or_default(),
        "answer": Out::texts(task.answer_texts()),
    }
}
