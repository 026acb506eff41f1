//! Orders commands, commits them in groups, and reports when each is durable.

mod backpressure;
pub mod command_queue;
pub mod commit_handle;
pub mod state_machine;
#[cfg(test)]
mod tests;
mod writer;
