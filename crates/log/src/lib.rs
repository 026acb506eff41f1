//! A write-ahead log, and the queue that commits commands in groups.
//!
//! A [`CommandQueue`] accepts commands from any thread, and passes them to a [`StateMachine`] in submission order. The
//! commands that arrive during one commit form the next group. The state machine makes each group durable as one entry
//! of a [`Log`].

mod queue;
mod storage;

pub use queue::command_queue::CommandQueue;
pub use queue::commit_handle::CommitHandle;
pub use queue::state_machine::{CommandResult, QueueError, StateMachine};
pub use storage::disk::{LogDisk, MemoryDisk};
pub use storage::error::LogError;
pub use storage::log::{ALLOCATION_BYTES, Log, PendingEntry};
