//! Commits one batch to a destination and to the store: stages, sends, commits and confirms it.

use docflume_connector::{ConnectorError, Destination, Item, Rejection};
use docflume_store::{BatchId, Progress};

use crate::cursor_owner::CursorOwner;
use crate::durable_store::CommitHandle;
use crate::error::{PipelineError, Result};

pub enum CommitOutcome {
    /// The batch is staged, and must be passed to [`Committer::confirm_batch`].
    Committed(CommittedBatch),
    /// Nothing is committed, and the batch can be sent again without the output of the rejected items.
    Rejected(Vec<Rejection>),
}

pub struct CommittedBatch {
    id: BatchId,
    /// Whether sending the next batch could make the outcome of this one unrecoverable.
    needs_durable_confirmation: bool,
}

pub struct Committer<'a, 'store> {
    pub destination: &'a mut dyn Destination,
    owner: &'a mut CursorOwner<'store>,
    /// Whether the only batch of this attempt replaces the staged one.
    is_replay: bool,
    /// The confirmation of the previous batch, unless it is known to be durable.
    pending_confirmation: Option<CommitHandle<usize>>,
}

impl<'a, 'store> Committer<'a, 'store> {
    pub fn new(destination: &'a mut dyn Destination, owner: &'a mut CursorOwner<'store>, is_replay: bool) -> Self {
        Self {
            destination,
            owner,
            is_replay,
            pending_confirmation: None,
        }
    }

    /// Commits the messages of `items` once `progress` is durably staged.
    pub fn commit_batch(&mut self, items: &[&Item], progress: Progress) -> Result<CommitOutcome> {
        let uses_destination = self.is_replay || items.iter().any(|item| !item.messages.is_empty());
        if !uses_destination {
            return Ok(CommitOutcome::Committed(CommittedBatch {
                id: self.stage_durably(None, progress)?,
                needs_durable_confirmation: false,
            }));
        }
        let batch = match self.send_and_stage(items, progress) {
            Err(PipelineError::Connector(ConnectorError::Rejected(rejections))) => {
                return Ok(CommitOutcome::Rejected(rejections));
            }
            other => other?,
        };
        self.destination.commit_batch()?;
        Ok(CommitOutcome::Committed(batch))
    }

    /// Unless the destination needs it to be durable first, the confirmation can share a commit with the staging of
    /// the next batch, which the store rejects if the confirmation has failed.
    pub fn confirm_batch(&mut self, batch: CommittedBatch) -> Result<()> {
        self.pending_confirmation = Some(self.owner.confirm_batch(batch.id));
        if batch.needs_durable_confirmation {
            self.wait_for_confirmation()?;
        }
        Ok(())
    }

    /// Waits until the confirmation of the last batch is durable.
    pub fn wait_for_confirmation(&mut self) -> Result<()> {
        if let Some(confirmation) = self.pending_confirmation.take() {
            confirmation.wait()?;
        }
        Ok(())
    }

    fn send_and_stage(&mut self, items: &[&Item], progress: Progress) -> Result<CommittedBatch> {
        let receipt = self.destination.prepare_batch(items)?;
        let is_staged_after_send = self.destination.is_staged_after_send();
        let id = if is_staged_after_send {
            self.stage_after_send(items, receipt, progress)?
        } else {
            self.stage_during_send(items, receipt, progress)?
        };
        Ok(CommittedBatch {
            id,
            needs_durable_confirmation: is_staged_after_send || self.destination.can_commit_partially(),
        })
    }

    /// A batch that is staged in this way proves that all of its messages have been acknowledged.
    fn stage_after_send(&mut self, items: &[&Item], receipt: Option<String>, progress: Progress) -> Result<BatchId> {
        self.wait_for_confirmation()?;
        self.destination.send_batch(items, receipt.as_deref())?;
        let late_receipt = self.destination.take_late_receipt()?;
        self.stage_durably(late_receipt, progress)
    }

    fn stage_during_send(&mut self, items: &[&Item], receipt: Option<String>, progress: Progress) -> Result<BatchId> {
        let (batch_id, staging) = self.submit_staging(receipt.clone(), progress);
        let send_result = self.destination.send_batch(items, receipt.as_deref());
        staging.wait()?;
        // A replayed batch may be partly visible, so it stays staged until its replacement is.
        if matches!(send_result, Err(ConnectorError::Rejected(_))) && !self.is_replay {
            self.owner.discard_batch(batch_id).wait()?;
        }
        send_result?;
        Ok(batch_id)
    }

    fn stage_durably(&mut self, receipt: Option<String>, progress: Progress) -> Result<BatchId> {
        let (batch_id, staging) = self.submit_staging(receipt, progress);
        staging.wait()?;
        Ok(batch_id)
    }

    fn submit_staging(&mut self, receipt: Option<String>, progress: Progress) -> (BatchId, CommitHandle<usize>) {
        let batch = self.owner.create_batch(receipt, progress);
        let batch_id = batch.id;
        let staging = if self.is_replay {
            self.owner.replace_staged_batch(batch)
        } else {
            self.owner.stage_batch(batch)
        };
        (batch_id, staging)
    }
}
