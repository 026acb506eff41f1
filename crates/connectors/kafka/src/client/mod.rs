//! Wrappers around librdkafka's clients.

pub mod admin;
pub mod callbacks;
pub mod consumer;
mod enqueue;
pub mod group;
pub mod metadata;
pub mod offsets;
pub mod producer;
pub mod record;
pub mod scanner;
