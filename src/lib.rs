//! a2a-edge: a durable A2A task API for any agent, as a Cloudflare Worker.
//!
//! ```text
//! caller ─► edge: route ─► auth ─► wire ─► service ─► copies ─► task object ─► agent
//!                                             │                      ├─► webhooks
//!                                             └─► index object ◄─────┘
//! ```
//!
//! Imports point one way: a module uses only those on earlier lines.
//!
//! | Modules | Job |
//! |---|---|
//! | `error`, `json`, `model` | The shared vocabulary. |
//! | `task`, `wire` | The lifecycle and the dialects. Neither imports the other. |
//! | `protocol`, `driver` | What the edge asks of a task, and the loop that commits and acts. |
//! | `platform` | The Workers runtime. Nothing before this line knows of it, or of a clock. |
//! | `objects`, `outbound` | Calls to our own objects, and to everyone else. |
//! | `agent`, `auth`, `config` | Who does the work, who may ask for it, and the settings. |
//! | `edge`, `task_object`, `index_object` | The three entry points. |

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

mod agent;
mod auth;
mod config;
mod driver;
mod edge;
mod error;
mod index_object;
mod json;
mod model;
mod objects;
mod outbound;
mod platform;
mod protocol;
#[cfg(test)]
mod simulation;
mod task;
mod task_object;
mod wire;

use wasm_bindgen::prelude::{JsValue, wasm_bindgen};

/// The Worker's `fetch` handler, which `entry/index.js` calls. `#[event(fetch)]` would make every poll wait for a promise.
#[wasm_bindgen]
pub fn serve(request: JsValue, env: JsValue, context: JsValue) -> JsValue {
    platform::run(edge::serve(
        platform::Request::new(request),
        platform::Env::new(env),
        platform::Context::new(context),
    ))
}
