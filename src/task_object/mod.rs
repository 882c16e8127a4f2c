//! The Durable Object that holds one task. It only connects the driver to the platform.

mod host;
mod storage;

use crate::driver::Driver;
use crate::error::{Kind, Result};
use crate::json;
use crate::objects::{self, FINAL_HEADER, LENGTH_HEADER, REPLY_HEADER};
use crate::platform::{self, Context, Env, Pipe, Request};
use crate::protocol::{Summary, TaskCall, TaskReply};
use crate::wire::http::Response;
use host::Workerd;
use std::rc::Rc;
use wasm_bindgen::JsValue;
use wasm_bindgen::prelude::wasm_bindgen;

/// A log up to this long is sent with the reply in one piece.
const INLINE_LOG_BYTES: u64 = 128 * 1024;

#[wasm_bindgen]
pub struct TaskObject(Rc<Inner>);

struct Inner {
    driver: Rc<Driver<Workerd>>,
    context: Context,
}

#[wasm_bindgen]
impl TaskObject {
    #[wasm_bindgen(constructor)]
    pub fn new(state: JsValue, env: JsValue) -> Self {
        let driver = Rc::new(Driver::new(Workerd::new(&state, Env::new(env))));
        Self(Rc::new(Inner {
            driver,
            context: Context::new(state),
        }))
    }

    pub fn fetch(&self, request: JsValue) -> JsValue {
        let inner = self.0.clone();
        platform::run(async move {
            match inner.serve(Request::new(request)).await {
                Err(error) if error.kind != Kind::Storage => {
                    inner.reply(begin(&TaskReply::Refused(error))?)
                }
                served => served,
            }
        })
    }

    pub fn alarm(&self) -> JsValue {
        let driver = self.0.driver.clone();
        platform::run(async move { driver.on_alarm().await.map(|()| JsValue::UNDEFINED) })
    }
}

impl Inner {
    async fn serve(&self, request: Request) -> Result<JsValue> {
        let call: TaskCall = objects::receive(&request).await?;
        let watch_from = if let TaskCall::Watch { from, .. } = call {
            Some(from)
        } else {
            None
        };
        let reply = self.driver.call(call).await;
        let head = begin(&reply)?;
        match (&reply, watch_from) {
            (TaskReply::Task(summary), Some(from)) => self.watch(head, summary, from),
            (TaskReply::Task(summary), None)
                if summary.log == 0
                    && summary.webhooks.is_empty()
                    && summary.context_id.is_none() =>
            {
                // Such a summary is all ASCII: ids, numbers and an agent's id.
                let line = String::from_utf8_lossy(&head.body.into_vec())
                    .trim_end()
                    .to_owned();
                platform::respond_again(
                    Response::empty(200).header(REPLY_HEADER, line),
                    &self.context,
                )
            }
            (TaskReply::Task(summary), None) => self.with_log(head, summary),
            // Thrown, so that the edge asks again with a new stub, and reaches the object's successor.
            (TaskReply::Refused(error), _) if error.kind == Kind::Storage => Err(error.clone()),
            _ => self.reply(head),
        }
    }

    fn reply(&self, response: Response) -> Result<JsValue> {
        let length = response.body.len().to_string();
        platform::respond_again(response.header(LENGTH_HEADER, length), &self.context)
    }

    fn with_log(&self, mut response: Response, summary: &Summary) -> Result<JsValue> {
        if summary.state.has_ended() && summary.log > 0 {
            response = response.header(FINAL_HEADER, summary.good_for.as_millis().to_string());
        }
        let (driver, nonce, end, mut offset) =
            (self.driver.clone(), summary.revision.nonce, summary.log, 0);
        let pieces = std::iter::from_fn(move || {
            (offset < end).then(|| {
                driver
                    .log_piece(nonce, offset..end)
                    .inspect(|piece| offset += piece.len() as u64)
            })
        });
        if end <= INLINE_LOG_BYTES {
            for piece in pieces {
                response.body.push(&piece?);
            }
            return self.reply(response);
        }
        self.stream(response, async move |pipe| {
            for piece in pieces {
                pipe.write(&piece.ok()?).await?;
            }
            Some(())
        })
    }

    fn watch(&self, response: Response, summary: &Summary, from: u64) -> Result<JsValue> {
        let mut watcher = self.driver.watch(summary.revision.nonce, from)?;
        self.stream(response, async move |pipe| {
            while let Some(piece) = watcher.next().await.ok()? {
                pipe.write(&piece).await?;
            }
            Some(())
        })
    }

    /// Whatever breaks the stream off, the edge asks again, and is told the reason then.
    fn stream(
        &self,
        response: Response,
        rest: impl AsyncFnOnce(&mut Pipe) -> Option<()> + 'static,
    ) -> Result<JsValue> {
        let (mut pipe, body) = Pipe::open(None);
        let streamed = platform::respond_with(&response, &body)?;
        self.context.spawn(async move {
            if pipe.write_all(response.body).await.is_some() && rest(&mut pipe).await.is_some() {
                pipe.close();
            }
        });
        Ok(streamed)
    }
}

/// A response that has the reply's first line.
fn begin(reply: &TaskReply) -> Result<Response> {
    let mut line = json::save(reply)?;
    line.push(b"\n");
    Ok(Response::new(200, "", line))
}
