//! Executes pending deletes and removes deletions and superseded versions, once every cursor has processed them.

use docflume_common::fold_case;
use redb::ReadableTable;

use super::state::Transaction;
use crate::codec::decode_document;
use crate::dead_letter::has_dead_letter;
use crate::error::Result;
use crate::format::collection::CollectionCursor;
use crate::format::keys::{CollectionId, VersionKey, build_version_range};
use crate::format::tables::{BACKFILL_QUEUE, PENDING_DELETES};

/// The rows of one table that a garbage collection examines.
struct GarbageScan {
    keys: Vec<VersionKey>,
    /// The etag after which the next garbage collection resumes.
    watermark: u64,
}

impl Transaction<'_> {
    /// Requests the deletion of each version in `keys`, unless a discarded dead letter protects it.
    pub fn add_pending_deletes(&mut self, keys: &[VersionKey]) -> Result<()> {
        let mut pending_deletes = self.open_table(PENDING_DELETES)?;
        for &key in keys {
            if self.is_discarded_version(key)? {
                continue;
            }
            pending_deletes.entry(key)?.or_insert(true)?;
            // `get_collection_mut` marks the collection as dirty, which schedules its garbage collection.
            if key.etag
                <= self
                    .catalog
                    .get_collection_mut(key.collection_id)
                    .pending_deletes_watermark
            {
                self.garbage_candidates.push(key);
            }
        }
        Ok(())
    }

    /// Collects all garbage that this entry has created.
    pub fn collect_new_garbage(&mut self) -> Result<()> {
        let mut unlimited_row_budget = usize::MAX;
        for collection_id in self.catalog.list_dirty_collection_ids() {
            self.collect_garbage(collection_id, &mut unlimited_row_budget)?;
        }
        let mut pending_delete_keys = Vec::new();
        let mut deletion_keys = Vec::new();
        for key in std::mem::take(&mut self.garbage_candidates) {
            let collection = self.catalog.get_collection(key.collection_id);
            if key.etag <= collection.pending_deletes_watermark {
                pending_delete_keys.push(key);
            }
            if key.etag <= collection.deletions_watermark {
                deletion_keys.push(key);
            }
        }
        self.execute_pending_deletes(&pending_delete_keys)?;
        self.remove_deletions(&deletion_keys)
    }

    /// Collects the garbage of a collection up to the confirmed etag of its slowest cursor. Each examined row is
    /// subtracted from `row_budget`, and garbage may remain if that reaches zero.
    pub fn collect_garbage(&mut self, collection_id: CollectionId, row_budget: &mut usize) -> Result<()> {
        let collection = self.catalog.get_collection(collection_id);
        let confirmed_etags = collection.cursors.iter().map(|cursor| cursor.confirmed_etag);
        let mut pending_deletes_scan = GarbageScan::new(confirmed_etags.min().unwrap_or(self.catalog.last_etag));
        if pending_deletes_scan.watermark > collection.pending_deletes_watermark {
            let table = self.open_table(PENDING_DELETES)?;
            pending_deletes_scan.read_keys(&table, collection_id, collection.pending_deletes_watermark, row_budget)?;
        }
        let deletions_positions = collection
            .cursors
            .iter()
            .filter_map(CollectionCursor::get_deletions_position);
        let mut deletions_scan = GarbageScan::new(deletions_positions.min().unwrap_or(self.catalog.last_etag));
        if deletions_scan.watermark > collection.deletions_watermark {
            deletions_scan.read_keys(
                &self.deletions,
                collection_id,
                collection.deletions_watermark,
                row_budget,
            )?;
        }
        if pending_deletes_scan.watermark != collection.pending_deletes_watermark
            || deletions_scan.watermark != collection.deletions_watermark
        {
            let collection = self.catalog.get_collection_mut(collection_id);
            collection.pending_deletes_watermark = pending_deletes_scan.watermark;
            collection.deletions_watermark = deletions_scan.watermark;
        }
        self.execute_pending_deletes(&pending_deletes_scan.keys)?;
        self.remove_deletions(&deletions_scan.keys)?;
        self.trim_history(collection_id, row_budget)
    }

    fn execute_pending_deletes(&mut self, keys: &[VersionKey]) -> Result<()> {
        if keys.is_empty() {
            return Ok(());
        }
        let mut pending_deletes = self.open_table(PENDING_DELETES)?;
        for &key in keys {
            if self.is_retained_by_dead_letter(key)? || self.is_queued_for_backfill(key)? {
                continue;
            }
            let should_delete = pending_deletes.remove(key)?.is_some_and(|row| row.value());
            if should_delete {
                self.delete_published_version(key)?;
            }
        }
        Ok(())
    }

    fn remove_deletions(&mut self, keys: &[VersionKey]) -> Result<()> {
        for &key in keys {
            if !self.is_retained_by_dead_letter(key)? {
                self.deletions.remove(key)?;
            }
        }
        Ok(())
    }

    fn is_retained_by_dead_letter(&self, key: VersionKey) -> Result<bool> {
        let cursors = &self.catalog.get_collection(key.collection_id).cursors;
        has_dead_letter(&self.document_dead_letters, cursors, key)
    }

    fn is_queued_for_backfill(&self, key: VersionKey) -> Result<bool> {
        for cursor in &self.catalog.get_collection(key.collection_id).cursors {
            if cursor.backfill_count > 0 && self.open_table(BACKFILL_QUEUE)?.get((cursor.cursor_id, key))?.is_some() {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// An update moves a document to another key, so only the published version can be at `key`. A corrupted version
    /// is kept, because its id is unreliable.
    fn delete_published_version(&mut self, key: VersionKey) -> Result<()> {
        let Some(bytes) = self.documents.get(key)? else {
            return Ok(());
        };
        let Ok(folded_id) = decode_document(bytes.value()).map(|row| fold_case(row.id)) else {
            return Ok(());
        };
        drop(bytes);
        // Every cursor has delivered the version, so no other state refers to it.
        self.documents.remove(key)?;
        self.catalog.get_collection_mut(key.collection_id).document_count -= 1;
        self.document_ids.remove(folded_id.as_bytes())?;
        Ok(())
    }
}

impl GarbageScan {
    fn new(low_watermark: u64) -> Self {
        Self {
            keys: Vec::new(),
            watermark: low_watermark,
        }
    }

    /// Reads the keys with `after_etag < etag <= self.watermark`. If `row_budget` runs out, `self.watermark` is lowered
    /// to the etag of the last key that was read.
    fn read_keys<V: redb::Value + 'static>(
        &mut self,
        table: &impl ReadableTable<VersionKey, V>,
        collection_id: CollectionId,
        after_etag: u64,
        row_budget: &mut usize,
    ) -> Result<()> {
        for entry in table
            .range(build_version_range(collection_id, after_etag, self.watermark))?
            .take(*row_budget)
        {
            let (key, _) = entry?;
            self.keys.push(key.value());
            *row_budget -= 1;
        }
        if *row_budget == 0 {
            self.watermark = self.keys.last().map_or(after_etag, |key| key.etag);
        }
        Ok(())
    }
}
