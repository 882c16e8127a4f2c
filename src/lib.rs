//! a2a-edge: a durable A2A task API for any agent, as a Cloudflare Worker.
//!
//! ```text
//! caller ─► edge ─► dialect ─► service ─► task object: driver ─► agent
//!                                 │                       ├─► webhooks
//!                                 │                       ├─► queues, which call back
//!                                 └─► index object ◄──────┘
//!                                          └─► directory
//! ```
//!
//! Imports point one way: a module uses only those on its own line or an earlier one.
//!
//! | Modules | Job |
//! |---|---|
//! | `error`, `json`, `model`, `http` | The shared vocabulary. |
//! | `task`, `queue`, `budget`, `a2a` | The lifecycle, slots and turns, the isolate's memory, and A2A's objects. None imports another. |
//! | `protocol`, `driver`, `dispatcher` | What the objects are asked, and the loops that commit and act for a task and a queue. |
//! | `platform` | The Workers runtime. Nothing before this line knows of it. |
//! | `outbound`, `files`, `agent`, `auth`, `admin`, `config` | Who does the work, who may ask for it, what the operator asks, and the settings. |
//! | `service` | `Tasks`: whole requests in, values out. It reaches the runtime only through its port. |
//! | `exchange`, `dialect` | A request in hand, and the APIs that it may be in. |
//! | `edge`, `objects` | The entry points, which `entry/index.js` calls. |

#![cfg_attr(
    test,
    allow(
        clippy::unwrap_used,
        clippy::expect_used,
        clippy::panic,
        clippy::indexing_slicing,
        clippy::string_slice
    )
)]
// `scripts/fuzz` builds this crate as a program, whose `main` is libFuzzer's.
#![cfg_attr(fuzzing, no_main)]

mod a2a;
mod admin;
mod agent;
mod auth;
mod budget;
mod config;
mod dialect;
mod dispatcher;
mod driver;
mod edge;
mod error;
mod exchange;
mod files;
#[cfg(any(test, fuzzing))]
mod fuzzing;
mod http;
mod json;
mod model;
mod objects;
mod outbound;
mod platform;
mod protocol;
mod queue;
mod service;
#[cfg(test)]
mod simulation;
mod task;

use exchange::Exchange;
use platform::{Context, Request};
use wasm_bindgen::prelude::{JsValue, wasm_bindgen};
use worker::{Env, worker_sys};

/// The Worker's `fetch` handler. `#[event(fetch)]` would make every poll wait for a promise.
#[wasm_bindgen]
pub fn serve(
    request: JsValue,
    env: Env,
    context: worker_sys::Context,
    body: Option<Vec<u8>>,
    is_get: bool,
) -> JsValue {
    let exchange = Exchange::new(
        Request::new(request),
        body,
        env,
        Context::Worker(worker::Context::new(context)),
    );
    platform::run(async move {
        edge::serve(&exchange, is_get)
            .await
            .into_response(&exchange.context)
    })
}
