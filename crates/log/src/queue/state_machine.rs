//! The interface between a queue and the state to which it applies commands.

use std::time::Duration;

/// The reasons for which the queue itself fails a command.
#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
pub enum QueueError {
    #[error("the queue has reached its limit of {limit_bytes} bytes")]
    Full { limit_bytes: usize },
    /// The queue has been closed, or its state machine has panicked.
    #[error("the queue is closed")]
    Closed,
}

pub type CommandResult<S> = Result<<S as StateMachine>::Reply, <S as StateMachine>::Error>;

/// The state to which a `CommandQueue` applies its commands. Calls of `apply` and `handle_idle` never overlap.
pub trait StateMachine: Sized + Send + Sync + 'static {
    type Command: Send;
    type Reply: Send;
    type Error: Send;

    /// Applies `commands` in order and makes them durable. Returns exactly one result for each command. It runs on the
    /// writer thread, or on a thread that waits for a command.
    fn apply(&self, commands: Vec<Self::Command>) -> Vec<CommandResult<Self>>;

    /// Runs once when `get_idle_timeout` has passed since the last group, or since the start. Returns the delay
    /// after which it must run again, if it has failed.
    fn handle_idle(&self) -> Option<Duration>;

    fn get_idle_timeout(&self) -> Duration;

    /// Estimates the size of `command`, which limits the size of a group and of the queue.
    fn estimate_size_bytes(command: &Self::Command) -> usize;

    /// Converts `error` to the type that callers receive.
    fn convert_queue_error(error: QueueError) -> Self::Error;
}
