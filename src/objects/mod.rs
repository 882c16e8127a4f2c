//! The Durable Objects. Each only connects code that knows no platform to its storage.

mod index;
mod task;
