//! The output side of a connector.

use std::collections::BTreeSet;
use std::time::Duration;

use crate::error::ConnectorError;
use crate::item::Item;

/// The stored receipts of a script's last batches.
#[derive(Debug, Clone, Default)]
pub struct Receipts {
    /// The receipt of the last confirmed batch that had one.
    pub confirmed: Option<String>,
    /// The receipt of the staged batch, which may or may not have been committed.
    pub staged: Option<String>,
}

/// The state of the staged batch in the destination.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum RecoveryOutcome {
    /// The pipeline confirms the batch.
    Committed,
    /// The pipeline discards the batch, and reads its input again.
    Aborted,
    /// Part of the batch may be visible. The pipeline builds the next batch from exactly the same input. Only a
    /// destination that [can commit partially](Destination::can_commit_partially) may return this.
    Partial,
    /// The destination cannot determine whether the batch was committed. The pipeline discards the batch and reads its
    /// input again, which may duplicate messages, and reports `reason` as the script's last error.
    Unknown { reason: String },
}

/// Delivers the batches of one script.
///
/// The pipeline calls `connect` and `start`, and then `prepare_batch`, `send_batch` and `commit_batch` for each batch.
/// After any error other than [`ConnectorError::Rejected`], it calls `disconnect` and starts again.
pub trait Destination: Send {
    /// Ensures that no earlier batch can still be committed, and then returns the state of the staged batch.
    fn connect(&mut self, receipts: &Receipts) -> Result<RecoveryOutcome, ConnectorError>;

    /// Called before the first batch, once the outcome that `connect` returned is durable in the store. From then on,
    /// the destination may destroy the evidence for that outcome.
    fn start(&mut self) -> Result<(), ConnectorError> {
        Ok(())
    }

    /// Returns the receipt by which a later `connect` identifies this attempt to deliver `batch`, or `None` if the
    /// destination uses no receipts. Like `send_batch`, it may reject items.
    fn prepare_batch(&mut self, _batch: &[&Item]) -> Result<Option<String>, ConnectorError> {
        Ok(None)
    }

    /// Whether the batch that was just prepared is staged late. If so, the pipeline makes the confirmation of the
    /// previous batch durable before it calls `send_batch`, and stages the batch only after `send_batch` has succeeded,
    /// with the receipt from [`Destination::take_late_receipt`].
    fn is_staged_after_send(&self) -> bool {
        false
    }

    /// Sends the messages of `batch`. They must not become visible before the commit, unless resending is idempotent.
    fn send_batch(&mut self, batch: &[&Item], receipt: Option<&str>) -> Result<(), ConnectorError>;

    /// Returns the receipt of the batch that was just sent. Called only if [`Destination::is_staged_after_send`].
    fn take_late_receipt(&mut self) -> Result<Option<String>, ConnectorError> {
        Ok(None)
    }

    /// Called once the receipt is durable. An error does not prove that nothing was committed.
    fn commit_batch(&mut self) -> Result<(), ConnectorError>;

    fn disconnect(&mut self);

    /// Whether `connect` may return [`RecoveryOutcome::Partial`]. If so, the pipeline makes the confirmation of each
    /// batch durable before it sends the next, so that a batch is never replayed after its successor has started.
    fn can_commit_partially(&self) -> bool;

    /// Returns why the destination delivers at least once although the task requires exactly once.
    fn get_downgrade_reason(&self) -> Option<String> {
        None
    }

    /// Checks, between batches, whether the cause of [`Destination::get_downgrade_reason`] persists.
    fn refresh_downgrade_reason(&mut self) -> Result<(), ConnectorError> {
        Ok(())
    }

    /// Returns the subset of `topics` that can be written to now. The destination has rejected items for each of
    /// `topics` with the reason of an [`UnavailableTopic`](crate::UnavailableTopic).
    fn find_available_topics(&mut self, _topics: &BTreeSet<String>) -> Result<BTreeSet<String>, ConnectorError> {
        Ok(BTreeSet::new())
    }

    /// Returns the time after which an uncommitted batch fails. If there is one, the pipeline limits each batch to the
    /// size that the destination delivers in a fraction of it.
    fn get_batch_timeout(&self) -> Option<Duration> {
        None
    }
}
