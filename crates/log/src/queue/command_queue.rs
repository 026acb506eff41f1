//! Accepts commands, and owns the writer thread.

use std::io;
use std::sync::{Arc, Weak};
use std::thread::{self, JoinHandle};

use parking_lot::Mutex;

use super::backpressure::QueueBudget;
use super::commit_handle::CommitHandle;
use super::state_machine::{CommandResult, StateMachine};
use super::writer::{Request, Writer};

/// The approximate memory of a queued request, excluding the contents of its command.
pub const REQUEST_OVERHEAD_BYTES: usize = 512;

/// A queue of commands and the thread that applies them. Dropping it is equivalent to [`CommandQueue::close`].
pub struct CommandQueue<S: StateMachine> {
    writer: Arc<Writer<S>>,
    budget: QueueBudget,
    /// `None` once the queue is closed.
    writer_thread: Mutex<Option<JoinHandle<()>>>,
}

impl<S: StateMachine> CommandQueue<S> {
    pub fn start(state_machine: Arc<S>) -> io::Result<Self> {
        let writer = Arc::new(Writer::new(state_machine));
        let thread_writer = writer.clone();
        let writer_thread = thread::Builder::new()
            .name("log-writer".into())
            .spawn(move || thread_writer.run_until_closed())?;
        Ok(Self {
            writer,
            budget: QueueBudget::default(),
            writer_thread: Mutex::new(Some(writer_thread)),
        })
    }

    /// Queues `command` without blocking. The handle returns the reply after passing it through `map_reply`.
    pub fn submit<T>(&self, command: S::Command, map_reply: fn(S::Reply) -> T) -> CommitHandle<S, T> {
        let handle = self.push_command(command, map_reply);
        self.writer.wake_thread();
        handle
    }

    /// Like `submit` followed by `wait`, but does not wake the writer thread if the calling thread can commit `command`.
    pub fn execute(&self, command: S::Command) -> CommandResult<S> {
        self.push_command(command, |reply| reply).wait()
    }

    fn push_command<T>(&self, command: S::Command, map_reply: fn(S::Reply) -> T) -> CommitHandle<S, T> {
        let (result_sender, result_receiver) = oneshot::channel();
        let size_bytes = REQUEST_OVERHEAD_BYTES + S::estimate_size_bytes(&command);
        let writer = Arc::downgrade(&self.writer);
        let reservation = match self.budget.reserve(size_bytes) {
            Ok(reservation) => Arc::new(reservation),
            Err(error) => {
                let _ = result_sender.send(Err(S::convert_queue_error(error)));
                return CommitHandle::new(result_receiver, Weak::new(), writer, map_reply);
            }
        };
        let handle = CommitHandle::new(result_receiver, Arc::downgrade(&reservation), writer, map_reply);
        self.writer.push_request(Request {
            command,
            reservation,
            result_sender,
        });
        handle
    }

    /// Waits until the queued commands have been applied, and stops the writer. Later commands fail with
    /// `QueueError::Closed`.
    pub fn close(&self) {
        // The lock is held during the join, so that a concurrent call also waits.
        let mut writer_thread = self.writer_thread.lock();
        if let Some(thread) = writer_thread.take() {
            self.writer.close();
            let _ = thread.join();
        }
    }
}

impl<S: StateMachine> Drop for CommandQueue<S> {
    fn drop(&mut self) {
        self.close();
    }
}
