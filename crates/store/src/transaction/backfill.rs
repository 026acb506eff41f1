//! Maintains the queue of versions that a cursor has confirmed and must read again.

use redb::ReadableTable;

use super::state::Transaction;
use crate::error::Result;
use crate::format::keys::{CollectionId, CursorId, VersionKey, build_cursor_version_range};
use crate::format::tables::{BACKFILL_QUEUE, BACKFILL_QUEUE_ID};

impl Transaction<'_> {
    /// Skips the keys that are superseded, pending, dead letters or already queued. Returns the number of the others.
    pub fn enqueue_backfill(&mut self, cursor_id: CursorId, keys: &[VersionKey]) -> Result<usize> {
        if self.catalog.has_stale_rows(cursor_id) {
            return Ok(0);
        }
        let mut queue = self.open_table(BACKFILL_QUEUE)?;
        let cursor_range = build_cursor_version_range(cursor_id, 0..=CollectionId::MAX);
        let was_empty = queue.range(cursor_range)?.next().is_none();
        let mut queued_count = 0;
        for &key in keys {
            if self.documents.get(key)?.is_none() || self.document_dead_letters.get((cursor_id, key))?.is_some() {
                continue;
            }
            if let Some(cursor) = self.catalog.get_cursor_mut(key.collection_id, cursor_id)
                && key.etag <= cursor.confirmed_etag
                && queue.insert((cursor_id, key), ())?.is_none()
            {
                cursor.backfill_count += 1;
                queued_count += 1;
                self.remove_discarded_version(cursor_id, key)?;
            }
        }
        if was_empty && queued_count > 0 {
            self.record_pending_since(cursor_id, BACKFILL_QUEUE_ID)?;
        }
        self.notified_cursor_ids.insert(cursor_id);
        Ok(queued_count)
    }

    /// Removes those of `keys` that are in the queue.
    pub fn dequeue_backfill(&mut self, cursor_id: CursorId, keys: &[VersionKey]) -> Result<()> {
        if keys.is_empty() {
            return Ok(());
        }
        let mut queue = self.open_table(BACKFILL_QUEUE)?;
        for &key in keys {
            if let Some(cursor) = self.catalog.get_cursor_mut(key.collection_id, cursor_id)
                && cursor.backfill_count > 0
                && queue.remove((cursor_id, key))?.is_some()
            {
                cursor.backfill_count -= 1;
                self.garbage_candidates.push(key);
            }
        }
        Ok(())
    }
}
