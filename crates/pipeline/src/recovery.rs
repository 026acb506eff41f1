//! Connects a destination, and resolves the batch that an interrupted attempt has left staged.
//!
//! Before the destination commits a batch, the batch is *staged* in the store, with a receipt that identifies the
//! destination's transaction. After the commit it is *confirmed*. If this is interrupted, the next attempt finds the
//! staged batch and asks the destination about its receipt: the batch is confirmed if that transaction has committed,
//! and otherwise read again. A receipt is never reused, so a commit by a copy of this database, or after the backup
//! that it was restored from, matches no staged batch and causes no skip.

use docflume_api::{Diagnostic, ErrorCode};
use docflume_connector::{ConnectorError, Destination, Receipts, RecoveryOutcome};
use docflume_store::{RecordProgress, StagedBatch};

use crate::cursor_owner::CursorOwner;
use crate::error::Result;
use crate::monitor::Monitor;

/// Returns the progress of a staged batch that must be replayed.
pub fn start_destination(
    destination: &mut dyn Destination,
    owner: &CursorOwner<'_>,
    monitor: &Monitor,
) -> Result<Option<RecordProgress>> {
    let cursor_id = owner.lease.cursor_id;
    let snapshot = owner.store.take_snapshot()?;
    // By connecting, a deposed owner would fence the producer of the current one.
    snapshot.check_lease(owner.lease)?;
    let staged_batch = snapshot.get_staged_batch(cursor_id)?;
    let receipts = Receipts {
        confirmed: snapshot.get_confirmed_receipt(cursor_id)?,
        staged: staged_batch.as_ref().and_then(|batch| batch.receipt.clone()),
    };
    // An open snapshot would block compaction for as long as `connect` waits.
    drop(snapshot);
    let outcome = destination.connect(&receipts)?;
    let replay = match staged_batch {
        Some(batch) => resolve_staged_batch(batch, outcome, destination, owner, monitor)?,
        None => None,
    };
    destination.start()?;
    monitor.set_downgrade_reason(destination.get_downgrade_reason());
    Ok(replay)
}

/// Makes `outcome` durable, or returns the progress of `batch` if it must be replayed.
fn resolve_staged_batch(
    batch: StagedBatch,
    outcome: RecoveryOutcome,
    destination: &dyn Destination,
    owner: &CursorOwner<'_>,
    monitor: &Monitor,
) -> Result<Option<RecordProgress>> {
    tracing::debug!(?outcome, "recovered a staged batch");
    let resolution = match outcome {
        RecoveryOutcome::Committed => owner.confirm_batch(batch.id),
        RecoveryOutcome::Aborted => owner.discard_batch(batch.id),
        RecoveryOutcome::Unknown { reason } => {
            tracing::warn!("{reason}");
            monitor.set_last_error(Diagnostic::new(ErrorCode::KafkaError, reason));
            owner.discard_batch(batch.id)
        }
        RecoveryOutcome::Partial if destination.can_commit_partially() => return Ok(Some(batch.progress.records)),
        RecoveryOutcome::Partial => {
            let message = "the destination reports a partial commit, but declares that it makes none";
            return Err(ConnectorError::new_fatal(ErrorCode::Internal, message).into());
        }
    };
    resolution.wait()?;
    Ok(None)
}
