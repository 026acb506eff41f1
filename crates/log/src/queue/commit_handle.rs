//! The caller's handle to a queued command.

use std::pin::Pin;
use std::sync::Weak;

use super::backpressure::Reservation;
use super::state_machine::{CommandResult, QueueError, StateMachine};
use super::writer::Writer;

/// The result of a command, available once the command is durable. Call [`CommitHandle::wait`], or await the handle.
///
/// Dropping a handle does not cancel its command. While the commands that no caller is waiting for total 64 MiB, the
/// drop blocks until the commit; dropping the future of a handle never blocks. While they total 256 MiB, or all
/// queued commands total 1 GiB, new commands fail with [`QueueError::Full`].
#[must_use = "a command may fail, and is not durable until its handle returns a result"]
pub struct CommitHandle<S: StateMachine, T> {
    /// `None` once the handle is being waited for.
    receiver: Option<oneshot::Receiver<CommandResult<S>>>,
    /// It cannot be upgraded once the command has left the queue.
    reservation: Weak<Reservation>,
    writer: Weak<Writer<S>>,
    map_reply: fn(S::Reply) -> T,
}

impl<S: StateMachine, T> CommitHandle<S, T> {
    pub(super) fn new(
        receiver: oneshot::Receiver<CommandResult<S>>,
        reservation: Weak<Reservation>,
        writer: Weak<Writer<S>>,
        map_reply: fn(S::Reply) -> T,
    ) -> Self {
        Self {
            receiver: Some(receiver),
            reservation,
            writer,
            map_reply,
        }
    }

    /// Blocks until the command has been committed or has failed.
    pub fn wait(mut self) -> Result<T, S::Error> {
        self.receive_result().map(self.map_reply)
    }

    /// Exempts the command from the limits on unawaited commands, for a caller that bounds its own pending commands.
    pub fn mark_awaited(&self) {
        set_counted(&self.reservation, false);
    }

    fn receive_result(&mut self) -> CommandResult<S> {
        self.mark_awaited();
        let is_queued = self.reservation.strong_count() > 0;
        if is_queued && let Some(writer) = self.writer.upgrade() {
            writer.try_commit_group();
        }
        self.take_receiver().recv().unwrap_or_else(build_closed_result::<S>)
    }

    fn take_receiver(&mut self) -> oneshot::Receiver<CommandResult<S>> {
        self.receiver.take().expect("a handle is consumed by its first wait")
    }
}

impl<S: StateMachine, T: 'static> IntoFuture for CommitHandle<S, T> {
    type Output = Result<T, S::Error>;
    type IntoFuture = Pin<Box<dyn Future<Output = Self::Output> + Send>>;

    fn into_future(mut self) -> Self::IntoFuture {
        let receiver = self.take_receiver();
        let guard = CancellationGuard(self.reservation.clone());
        let map_reply = self.map_reply;
        Box::pin(async move {
            guard.mark_awaited();
            receiver.await.unwrap_or_else(build_closed_result::<S>).map(map_reply)
        })
    }
}

impl<S: StateMachine, T> Drop for CommitHandle<S, T> {
    fn drop(&mut self) {
        if self.receiver.is_none() {
            return;
        }
        let is_throttled = self
            .reservation
            .upgrade()
            .is_some_and(|reservation| reservation.is_throttled());
        if is_throttled {
            let _ = self.receive_result();
        }
    }
}

/// Counts a command as unawaited again if its future is dropped before the commit.
struct CancellationGuard(Weak<Reservation>);

impl CancellationGuard {
    fn mark_awaited(&self) {
        set_counted(&self.0, false);
    }
}

impl Drop for CancellationGuard {
    fn drop(&mut self) {
        set_counted(&self.0, true);
    }
}

/// The writer drops the sender without a result only if it has stopped.
fn build_closed_result<S: StateMachine>(_: oneshot::RecvError) -> CommandResult<S> {
    Err(S::convert_queue_error(QueueError::Closed))
}

/// Does nothing if the command has left the queue.
fn set_counted(reservation: &Weak<Reservation>, is_counted: bool) {
    if let Some(reservation) = reservation.upgrade() {
        reservation.set_counted(is_counted);
    }
}
