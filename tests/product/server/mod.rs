//! Tests of `docflume serve`, through its HTTP API and its process.

mod access;
mod batches;
mod clients;
mod compression;
mod conformance;
mod connections;
mod database_files;
mod documents;
mod durability;
mod errors;
mod fixture;
mod idempotency;
mod memory;
mod monitoring;
mod process;
mod raw_http;
mod responsiveness;
mod revocation;
mod secured_server;
mod task_settings;

pub use fixture::{start_server, start_server_with_environment};
