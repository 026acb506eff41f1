//! Stages batches, and advances a cursor by the progress of a confirmed batch.

use std::collections::HashSet;

use redb::ReadableTable;

use super::state::Transaction;
use crate::codec::{encode_row, read_row};
use crate::dead_letter::DeadLetterKey;
use crate::error::{Error, Result};
use crate::format::keys::{BatchId, CollectionId, CursorId, VersionKey};
use crate::format::rows::{FailedChange, RecordProgress, StagedBatch};
use crate::format::tables::{POSITIONS, STAGED_BATCHES};
use crate::pending::PendingRange;

impl Transaction<'_> {
    pub fn stage_batch(&self, cursor_id: CursorId, batch: &StagedBatch) -> Result<()> {
        // If the previous `Confirm` failed to commit, overwriting its batch would lose that batch's dead letters.
        if self.open_table(STAGED_BATCHES)?.get(cursor_id)?.is_some() {
            return Err(Error::UnconfirmedBatch { cursor_id });
        }
        self.save_staged_batch(cursor_id, batch)
    }

    pub fn save_staged_batch(&self, cursor_id: CursorId, batch: &StagedBatch) -> Result<()> {
        self.open_table(STAGED_BATCHES)?
            .insert(cursor_id, encode_row(batch)?.as_slice())?;
        Ok(())
    }

    pub fn read_staged_batch(&self, cursor_id: CursorId) -> Result<Option<StagedBatch>> {
        read_row(&self.open_table(STAGED_BATCHES)?, cursor_id)
    }

    /// Removes and returns the staged batch of the cursor, if it has one. Fails if its id is not `batch_id`.
    pub fn take_staged_batch(&self, cursor_id: CursorId, batch_id: BatchId) -> Result<Option<StagedBatch>> {
        let batch = self.read_staged_batch(cursor_id)?;
        if batch.as_ref().is_some_and(|batch| batch.id != batch_id) {
            return Err(Error::StaleBatch { cursor_id });
        }
        self.open_table(STAGED_BATCHES)?.remove(cursor_id)?;
        Ok(batch)
    }

    /// Does nothing if the cursor has no staged batch.
    pub fn confirm_batch(&mut self, cursor_id: CursorId, batch_id: BatchId) -> Result<()> {
        let Some(StagedBatch { receipt, progress, .. }) = self.take_staged_batch(cursor_id, batch_id)? else {
            return Ok(());
        };
        for (collection_id, last_etag) in progress.last_etags {
            let known_change_count = progress
                .change_counts
                .get(&collection_id)
                .filter(|count| self.catalog.is_change_count_valid(collection_id, count.snapshot_etag))
                .map(|count| count.change_count);
            self.advance_cursor(cursor_id, collection_id, last_etag, known_change_count)?;
        }
        self.dequeue_backfill(cursor_id, &progress.backfilled_keys)?;
        self.end_retries(cursor_id, &progress.retried_keys, &progress.failed_changes)?;
        for failed_change in progress.failed_changes {
            // The queue is read in key order.
            let is_backfill = progress.backfilled_keys.binary_search(&failed_change.key).is_ok();
            self.add_document_dead_letter(cursor_id, failed_change, is_backfill)?;
        }
        self.add_pending_deletes(&progress.delete_keys)?;
        self.apply_record_progress(cursor_id, &progress.records)?;
        if receipt.is_some() {
            let mut row = self.get_cursor_row(cursor_id)?.clone();
            row.receipt = receipt;
            self.save_cursor(cursor_id, row)?;
        }
        Ok(())
    }

    pub fn apply_record_progress(&mut self, cursor_id: CursorId, progress: &RecordProgress) -> Result<()> {
        for (stream, position) in &progress.positions {
            let mut positions = self.open_table(POSITIONS)?;
            let key = (cursor_id, stream.as_ref());
            match position {
                Some(position) => positions.insert(key, encode_row(position)?.as_slice())?,
                None => positions.remove(key)?,
            };
        }
        for &retry_sequence in &progress.retried_sequences {
            self.remove_retried_record(cursor_id, retry_sequence)?;
        }
        for dead_letter in &progress.dead_letters {
            self.add_record_dead_letter(cursor_id, dead_letter.clone())?;
        }
        Ok(())
    }

    /// Removes the dead letters of `retried_keys`. Those in `failed_changes` keep their copies of versions.
    fn end_retries(
        &mut self,
        cursor_id: CursorId,
        retried_keys: &[VersionKey],
        failed_changes: &[FailedChange],
    ) -> Result<()> {
        let failed_keys: HashSet<VersionKey> = failed_changes.iter().map(|change| change.key).collect();
        for &key in retried_keys {
            if failed_keys.contains(&key) {
                self.unlist_dead_letter(cursor_id, DeadLetterKey::Document(key))?;
            } else {
                self.remove_dead_letter(cursor_id, DeadLetterKey::Document(key))?;
            }
        }
        Ok(())
    }

    /// `known_change_count` is the number of unconfirmed changes up to `last_etag`. If it is `None`, they are counted,
    /// which reads their pages again.
    fn advance_cursor(
        &mut self,
        cursor_id: CursorId,
        collection_id: CollectionId,
        last_etag: u64,
        known_change_count: Option<u64>,
    ) -> Result<()> {
        let Some(cursor) = self.catalog.get_cursor_mut(collection_id, cursor_id) else {
            return Ok(());
        };
        if let Some(change_count) = known_change_count {
            cursor.pending_count -= change_count;
        } else {
            let confirmed_range = PendingRange {
                collection_id,
                cursor: *cursor,
                last_etag,
            };
            cursor.pending_count -= confirmed_range.count_documents(&self.documents)?;
            cursor.pending_count -= confirmed_range.count_deletions(&self.deletions)?;
            cursor.pending_count -= confirmed_range.count_superseded_versions(&self.successors)?;
        }
        cursor.confirmed_etag = cursor.confirmed_etag.max(last_etag);
        Ok(())
    }
}
