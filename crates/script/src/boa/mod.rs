//! The tier that can run every script. It exists only in a child process.
//!
//! A new realm for each document would cost milliseconds, so documents share one realm whose built-ins are frozen. A
//! script that writes to a built-in, as a polyfill does, gets a `TypeError`, and is then run again in a new realm. No
//! other error causes a second run.

mod crypto;
mod engine;
mod exception;
mod fields;
mod globals;
mod host;
mod input;
mod json_parse;
mod numbers;
mod output;
mod realm;
mod run_state;
mod value;

pub use engine::{DocumentRun, Engine};
