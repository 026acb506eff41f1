//! Applies a configuration: adds, changes, resets and removes cursors.

use super::state::Transaction;
use crate::codec::read_counter;
use crate::configuration::{Configuration, DeleteCancellation};
use crate::error::{Error, Result};
use crate::format::collection::CollectionCursor;
use crate::format::keys::{CollectionId, CursorId};
use crate::format::rows::{CleanupJob, CursorRow, Subscription};
use crate::format::tables::{
    BACKFILL_QUEUE_ID, CONFIGURATION_REVISION_COUNTER, COUNTERS, CURSORS, PENDING_SINCE, RETRY_QUEUE_ID, SETTINGS,
    STAGED_BATCHES, format_record_dead_letter_counter,
};
use crate::pending::PendingRange;

impl Transaction<'_> {
    pub fn apply_configuration(&mut self, configuration: &Configuration) -> Result<()> {
        let revision = read_counter(&self.open_table(COUNTERS)?, CONFIGURATION_REVISION_COUNTER)?;
        if revision != configuration.expected_revision {
            return Err(Error::StaleConfiguration);
        }
        self.add_to_counter(CONFIGURATION_REVISION_COUNTER, 1)?;
        self.open_table(SETTINGS)?.insert((), configuration.settings.as_str())?;
        self.catalog.start_cleanup();
        for cancellation in &configuration.delete_cancellations {
            self.cancel_deletes(cancellation)?;
        }
        let current_cursor_ids = Vec::from_iter(self.catalog.cursors.keys().copied());
        for cursor_id in current_cursor_ids {
            let is_kept = configuration.cursors.iter().any(|(kept_id, _)| *kept_id == cursor_id);
            if !is_kept {
                self.remove_cursor(cursor_id)?;
            }
        }
        for (cursor_id, subscription) in &configuration.cursors {
            self.set_subscription(*cursor_id, subscription)?;
        }
        Ok(())
    }

    /// Ends the current lease of the cursor, and returns the new epoch.
    pub fn start_epoch(&mut self, cursor_id: CursorId) -> Result<u64> {
        let mut row = self.get_cursor_row(cursor_id)?.clone();
        row.epoch += 1;
        let epoch = row.epoch;
        self.save_cursor(cursor_id, row)?;
        Ok(epoch)
    }

    fn cancel_deletes(&mut self, cancellation: &DeleteCancellation) -> Result<()> {
        let is_affected = |id: &CollectionId| cancellation.is_applicable_to(self.catalog.get_collection(*id));
        let collection_ids = Vec::from_iter(self.catalog.get_collection_ids().filter(is_affected));
        if let Some(mut batch) = self.read_staged_batch(cancellation.cursor_id)? {
            let delete_keys = &mut batch.progress.delete_keys;
            delete_keys.retain(|key| !collection_ids.contains(&key.collection_id));
            self.save_staged_batch(cancellation.cursor_id, &batch)?;
        }
        for collection_id in collection_ids {
            self.catalog.add_cleanup_job(CleanupJob::CancelDeletes {
                collection_id,
                after_etag: 0,
            });
        }
        Ok(())
    }

    fn set_subscription(&mut self, cursor_id: CursorId, subscription: &Subscription) -> Result<()> {
        let previous = self.catalog.cursors.get(&cursor_id).map(|row| row.subscription.clone());
        if let Some(previous) = previous {
            if previous == *subscription {
                return Ok(());
            }
            if previous.reset_count != subscription.reset_count {
                self.reset_cursor(cursor_id)?;
            }
            // The change counts of a staged batch are valid only for the previous subscription.
            if let Some(mut batch) = self.read_staged_batch(cursor_id)? {
                batch.progress.change_counts.clear();
                self.save_staged_batch(cursor_id, &batch)?;
            }
            if previous.reads_deletions && !subscription.reads_deletions {
                self.remove_deletion_dead_letters(cursor_id)?;
            }
        }
        for collection_id in self.catalog.get_collection_ids() {
            let collection = self.catalog.get_collection(collection_id);
            if !subscription.scope.includes(&collection.name) {
                self.detach_cursor(cursor_id, collection_id)?;
            } else if let Some(&cursor) = collection.get_cursor(cursor_id) {
                self.update_cursor(collection_id, cursor, subscription)?;
            } else {
                let cursor = CollectionCursor::new(cursor_id, subscription, self.catalog.last_etag);
                self.attach_cursor(collection_id, cursor)?;
            }
        }
        let previous_row = self.catalog.cursors.get(&cursor_id);
        let row = CursorRow {
            subscription: subscription.clone(),
            receipt: previous_row.and_then(|row| row.receipt.clone()),
            epoch: previous_row.map_or(0, |row| row.epoch),
            gap: previous_row.and_then(|row| row.gap),
        };
        self.save_cursor(cursor_id, row)
    }

    /// `cursor` must be at the beginning or at the end of the collection. Its pending changes are counted here.
    fn attach_cursor(&mut self, collection_id: CollectionId, mut cursor: CollectionCursor) -> Result<()> {
        self.record_pending_since(cursor.cursor_id, collection_id)?;
        if cursor.confirmed_etag == 0 {
            let document_count = self.catalog.get_collection(collection_id).document_count;
            cursor.pending_count = document_count + self.count_retained_changes(collection_id, cursor)?;
        }
        self.insert_cursor(collection_id, cursor);
        Ok(())
    }

    /// The cursor keeps its position.
    fn update_cursor(
        &mut self,
        collection_id: CollectionId,
        cursor: CollectionCursor,
        subscription: &Subscription,
    ) -> Result<()> {
        let mut new_cursor = cursor.with_subscription(subscription, self.catalog.last_etag);
        if new_cursor != cursor {
            new_cursor.pending_count -= self.count_retained_changes(collection_id, cursor)?;
            new_cursor.pending_count += self.count_retained_changes(collection_id, new_cursor)?;
            self.insert_cursor(collection_id, new_cursor);
        }
        Ok(())
    }

    fn insert_cursor(&mut self, collection_id: CollectionId, cursor: CollectionCursor) {
        let collection = self.catalog.get_collection_mut(collection_id);
        collection.lower_watermarks(cursor.confirmed_etag);
        collection.cursors.retain(|other| other.cursor_id != cursor.cursor_id);
        collection.cursors.push(cursor);
    }

    /// Counts the pending changes of `cursor` that are not current versions.
    fn count_retained_changes(&self, collection_id: CollectionId, cursor: CollectionCursor) -> Result<u64> {
        let range = PendingRange::new(collection_id, cursor);
        Ok(range.count_deletions(&self.deletions)? + range.count_superseded_versions(&self.successors)?)
    }

    fn detach_cursor(&mut self, cursor_id: CursorId, collection_id: CollectionId) -> Result<()> {
        let Some(cursor) = self.catalog.get_collection(collection_id).get_cursor(cursor_id) else {
            return Ok(());
        };
        if cursor.has_version_rows() {
            self.catalog.add_cleanup_job(CleanupJob::PurgeDocumentDeadLetters {
                cursor_id,
                collection_id,
            });
            self.catalog.get_collection_mut(collection_id).lower_watermarks(0);
        }
        let collection = self.catalog.get_collection_mut(collection_id);
        collection.cursors.retain(|cursor| cursor.cursor_id != cursor_id);
        self.open_table(PENDING_SINCE)?.remove((cursor_id, collection_id))?;
        // If the collection is added again before the batch is confirmed, that must not move its new position.
        if let Some(mut batch) = self.read_staged_batch(cursor_id)? {
            batch.progress.remove_collection(collection_id);
            self.save_staged_batch(cursor_id, &batch)?;
        }
        Ok(())
    }

    /// Moves the cursor to the beginning of each of its collections.
    fn reset_cursor(&mut self, cursor_id: CursorId) -> Result<()> {
        self.start_epoch(cursor_id)?;
        self.clear_progress(cursor_id)?;
        for collection_id in self.catalog.get_collection_ids() {
            if let Some(&cursor) = self.catalog.get_collection(collection_id).get_cursor(cursor_id) {
                self.detach_cursor(cursor_id, collection_id)?;
                self.attach_cursor(collection_id, cursor.to_reset())?;
            }
        }
        Ok(())
    }

    fn remove_cursor(&mut self, cursor_id: CursorId) -> Result<()> {
        self.clear_progress(cursor_id)?;
        for collection_id in self.catalog.get_collection_ids() {
            self.detach_cursor(cursor_id, collection_id)?;
        }
        self.catalog.cursors.remove(&cursor_id);
        self.open_table(CURSORS)?.remove(cursor_id)?;
        Ok(())
    }

    /// Removes the state of the cursor that belongs to no collection. A cleanup job removes the unbounded part of it.
    fn clear_progress(&mut self, cursor_id: CursorId) -> Result<()> {
        self.open_table(STAGED_BATCHES)?.remove(cursor_id)?;
        self.open_table(COUNTERS)?
            .remove(format_record_dead_letter_counter(cursor_id).as_str())?;
        self.catalog.add_cleanup_job(CleanupJob::PurgeRecords { cursor_id });
        for queue_id in [RETRY_QUEUE_ID, BACKFILL_QUEUE_ID] {
            self.open_table(PENDING_SINCE)?.remove((cursor_id, queue_id))?;
        }
        Ok(())
    }
}
