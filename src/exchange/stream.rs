//! Sends a feed to the caller as server-sent events.

use super::joining::Joining;
use super::{Exchange, Location};
use crate::error::{Error, Result};
use crate::http::{EVENT_STREAM, Response};
use crate::json::Rope;
use crate::platform::{Outgoing, Pipe};
use crate::service::{Feed, News};
use std::ops::ControlFlow;
use std::rc::Rc;

/// Events can be far longer than their lines of the log, so they are not left to pile up.
const FLUSH_BYTES: usize = 8 * 1024;

/// Tells a task's news in one dialect.
pub trait Narrator {
    /// Breaks if the dialect cannot tell any more of it.
    fn tell(&mut self, news: News, out: &mut Rope) -> ControlFlow<()>;
    /// About how much of the news so far it keeps in memory.
    fn kept_bytes(&self) -> usize {
        0
    }
    /// Whether that is all of it.
    fn keeps_task(&self) -> bool {
        false
    }
    /// Says why the stream cannot go on.
    fn tell_failure(&self, error: &Error, out: &mut Rope);
}

impl Exchange {
    pub fn stream(
        self: &Rc<Self>,
        mut feed: Feed<Location>,
        narrator: Box<dyn Narrator>,
    ) -> Outgoing {
        let response = Response::new(200, EVENT_STREAM, Rope::default())
            .header("cache-control", "private, no-cache, no-transform");
        let (outgoing, mut pipe) = Outgoing::piped(response);
        let mut narrator = Joining::new(narrator);
        let exchange = self.clone();
        self.context.spawn(async move {
            if let Err(error) = relay(&exchange, &mut feed, &mut narrator, &mut pipe).await {
                let mut ending = Rope::default();
                narrator.tell_failure(&exchange.disclose(error), &mut ending);
                // The stream is over whether or not anyone still reads it.
                let _ = pipe.write(ending).await;
            }
            pipe.close();
        });
        outgoing
    }
}

/// Returns when the stream is complete, or its reader has gone.
async fn relay(
    exchange: &Exchange,
    feed: &mut Feed<Location>,
    narrator: &mut dyn Narrator,
    pipe: &mut Pipe,
) -> Result<()> {
    loop {
        // A heartbeat brings even a quiet stream here every few seconds.
        exchange.check_key().await?;
        let mut out = Rope::default();
        let next_step = tell_what_has_come(feed, narrator, &mut out)?;
        if pipe.write(feed.covered(out)?).await.is_err() {
            return Ok(());
        }
        match next_step {
            NextStep::Stop => return Ok(()),
            NextStep::TellMore => {}
            NextStep::Receive => feed.receive(narrator.kept_bytes()).await?,
        }
    }
}

enum NextStep {
    Stop,
    TellMore,
    Receive,
}

fn tell_what_has_come(
    feed: &mut Feed<Location>,
    narrator: &mut dyn Narrator,
    out: &mut Rope,
) -> Result<NextStep> {
    while let Some(news) = feed.next(narrator.keeps_task().then(|| narrator.kept_bytes()))? {
        if narrator.tell(news, out).is_break() || feed.has_ended() {
            return Ok(NextStep::Stop);
        }
        if out.len() >= FLUSH_BYTES {
            return Ok(NextStep::TellMore);
        }
    }
    Ok(NextStep::Receive)
}
