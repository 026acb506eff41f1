//! Submits the commands that only the current owner of a cursor may submit.

use docflume_store::{BatchId, Command, CursorId, Lease, Progress, StagedBatch};

use crate::durable_store::{CommitHandle, DurableStore};
use crate::error::Result;

/// Once another runner has claimed the cursor, the store rejects every command of this one.
pub struct CursorOwner<'a> {
    pub store: &'a DurableStore,
    pub lease: Lease,
    last_batch_id: BatchId,
}

impl<'a> CursorOwner<'a> {
    /// Returns once the claim is durable, and therefore also every command that the previous owner has queued.
    pub fn claim_cursor(store: &'a DurableStore, cursor_id: CursorId) -> Result<Self> {
        Ok(Self {
            store,
            lease: store.claim_cursor(cursor_id)?,
            last_batch_id: 0,
        })
    }

    /// Assigns the next batch id.
    pub fn create_batch(&mut self, receipt: Option<String>, progress: Progress) -> StagedBatch {
        self.last_batch_id += 1;
        StagedBatch {
            id: self.last_batch_id,
            receipt,
            progress,
        }
    }

    pub fn stage_batch(&self, batch: StagedBatch) -> CommitHandle<usize> {
        self.store.submit(Command::Stage(self.lease, batch))
    }

    pub fn replace_staged_batch(&self, batch: StagedBatch) -> CommitHandle<usize> {
        self.store.submit(Command::Restage(self.lease, batch))
    }

    pub fn confirm_batch(&self, batch_id: BatchId) -> CommitHandle<usize> {
        self.store.submit(Command::Confirm(self.lease, batch_id))
    }

    pub fn discard_batch(&self, batch_id: BatchId) -> CommitHandle<usize> {
        self.store.submit(Command::Discard(self.lease, batch_id))
    }
}
