//! Cooperative shutdown of a script's threads and of its connector's asynchronous calls.

use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::{Condvar, Mutex};
use tokio_util::sync::CancellationToken;

/// The time that a batch in flight has to finish after a request, so that a shutdown leaves no transaction open.
const GRACE_PERIOD: Duration = Duration::from_secs(2);

#[derive(Clone, Default)]
pub struct ShutdownSignal(Arc<State>);

#[derive(Default)]
struct State {
    requested_at: Mutex<Option<Instant>>,
    /// Wakes the threads in [`ShutdownSignal::sleep`].
    condition: Condvar,
    /// Wakes the futures in [`ShutdownSignal::wait_for_deadline`].
    token: CancellationToken,
}

impl ShutdownSignal {
    pub fn request_shutdown(&self) {
        self.0.requested_at.lock().get_or_insert_with(Instant::now);
        self.0.condition.notify_all();
        self.0.token.cancel();
    }

    /// Once this is true, no new work may start.
    pub fn is_requested(&self) -> bool {
        self.get_deadline().is_some()
    }

    /// Once this is true, work in flight must be abandoned too.
    pub fn is_grace_period_expired(&self) -> bool {
        self.get_deadline().is_some_and(|deadline| Instant::now() > deadline)
    }

    /// Blocks for `duration`, or until a shutdown is requested.
    pub fn sleep(&self, duration: Duration) {
        let mut requested_at = self.0.requested_at.lock();
        self.0
            .condition
            .wait_while_for(&mut requested_at, |requested_at| requested_at.is_none(), duration);
    }

    /// Returns the end of the grace period, or `None` before a request.
    fn get_deadline(&self) -> Option<Instant> {
        self.0
            .requested_at
            .lock()
            .map(|requested_at| requested_at + GRACE_PERIOD)
    }

    /// Completes when the grace period expires.
    pub(crate) async fn wait_for_deadline(&self) {
        self.0.token.cancelled().await;
        if let Some(deadline) = self.get_deadline() {
            tokio::time::sleep_until(deadline.into()).await;
        }
    }
}
