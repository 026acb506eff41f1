//! Retains superseded versions while a cursor needs them, as a change of their own or as the previous version of one.

use std::collections::{BTreeMap, HashMap};

use redb::ReadableTable;

use super::state::Transaction;
use crate::codec::{decode_history_row, encode_history_row};
use crate::error::{Result, build_dangling_index_error};
use crate::format::collection::CollectionCursor;
use crate::format::keys::{CollectionId, CursorId, VersionKey, build_version_range};
use crate::format::rows::{Gap, HistoryHeader, StoredVersion, Successor};

/// The approximate size of a row's keys, header and index entry, which counts toward the retention limit.
const ROW_OVERHEAD_BYTES: u64 = 64;
/// An entry evicts at most this much more than it has added, so that lowering the limit does not stall writes.
const MAX_EXTRA_EVICTED_BYTES: u64 = 4 << 20;

/// A row that has been removed from the history.
struct RemovedVersion {
    header: HistoryHeader,
    /// Whether some cursor had not confirmed the version when it was superseded.
    was_indexed: bool,
    size_bytes: u64,
}

impl Transaction<'_> {
    /// Adds the version at `key`, whose row is `row_bytes`, to the history if a cursor needs it.
    pub fn retain_version(&mut self, key: VersionKey, row_bytes: &[u8], successor: Successor) -> Result<()> {
        let collection = self.catalog.get_collection_mut(key.collection_id);
        let mut is_pending = false;
        let mut is_read_as_previous = false;
        for cursor in collection.cursors.iter().filter(|cursor| cursor.reads_every_version()) {
            is_pending |= key.etag > cursor.confirmed_etag;
            is_read_as_previous |= cursor.reads_previous && (!successor.is_deletion || cursor.reads_deletions);
        }
        if !is_pending && !is_read_as_previous {
            return Ok(());
        }
        let header = HistoryHeader {
            etag: key.etag,
            is_successor_deletion: successor.is_deletion,
            offset: collection.history_end_offset,
        };
        let successor_key = VersionKey::new(key.collection_id, successor.etag);
        self.history
            .insert(successor_key, encode_history_row(header, row_bytes).as_slice())?;
        if is_pending {
            self.successors.insert(key, successor.etag)?;
        }
        let size_bytes = get_retained_size(row_bytes);
        collection.history_end_offset += size_bytes;
        self.added_history_bytes += size_bytes;
        Ok(())
    }

    /// Returns the version that the change at `successor_key` has superseded, if it is retained and `cursor` sees it.
    pub fn read_predecessor(
        &self,
        cursor: &CollectionCursor,
        successor_key: VersionKey,
    ) -> Result<Option<(StoredVersion, Successor)>> {
        if !cursor.reads_predecessor_of(successor_key.etag) {
            return Ok(None);
        }
        let Some(bytes) = self.history.get(successor_key)? else {
            return Ok(None);
        };
        let (header, row_bytes) = decode_history_row(bytes.value())?;
        let version = StoredVersion {
            etag: header.etag,
            row_bytes: row_bytes.into(),
        };
        let successor = Successor {
            etag: successor_key.etag,
            is_deletion: header.is_successor_deletion,
        };
        Ok(Some((version, successor)))
    }

    /// Removes up to `row_budget` rows that no cursor needs, and subtracts them from it.
    pub fn trim_history(&mut self, collection_id: CollectionId, row_budget: &mut usize) -> Result<()> {
        let collection = self.catalog.get_collection(collection_id);
        if collection.get_retained_bytes() == 0 {
            return Ok(());
        }
        let positions = collection
            .cursors
            .iter()
            .filter_map(CollectionCursor::get_history_position);
        let range = build_version_range(collection_id, 0, positions.min().unwrap_or(u64::MAX));
        for entry in self.history.extract_if(range, |_, _| true)?.take(*row_budget) {
            let (_, bytes) = entry?;
            let (header, row_bytes) = decode_history_row(bytes.value())?;
            self.successors.remove(VersionKey::new(collection_id, header.etag))?;
            self.catalog.get_collection_mut(collection_id).history_start_offset += get_retained_size(row_bytes);
            *row_budget -= 1;
        }
        Ok(())
    }

    /// Removes the oldest rows while the history exceeds its limit, and extends the gaps of the cursors that needed
    /// them. Only an entry that has added rows evicts, so an eviction always coincides with a new etag, which
    /// `Catalog::is_change_count_valid` relies on.
    pub fn evict_history(&mut self) -> Result<()> {
        if self.added_history_bytes == 0 {
            return Ok(());
        }
        let excess_bytes = self
            .catalog
            .get_retained_bytes()
            .saturating_sub(self.context.max_retained_bytes);
        let mut remaining_bytes = excess_bytes.min(self.added_history_bytes + MAX_EXTRA_EVICTED_BYTES);
        if remaining_bytes == 0 {
            return Ok(());
        }
        let mut oldest_keys = BTreeMap::new();
        for collection_id in self.catalog.get_collection_ids() {
            oldest_keys.extend(self.find_oldest_key(collection_id)?.map(|key| (key.etag, key)));
        }
        let mut gaps = HashMap::new();
        while remaining_bytes > 0
            && let Some((_, key)) = oldest_keys.pop_first()
        {
            let version = self.remove_history_row(key)?;
            remaining_bytes = remaining_bytes.saturating_sub(version.size_bytes);
            self.record_eviction(key, &version, &mut gaps);
            oldest_keys.extend(self.find_oldest_key(key.collection_id)?.map(|key| (key.etag, key)));
        }
        for (cursor_id, gap) in gaps {
            let mut row = self.get_cursor_row(cursor_id)?.clone();
            row.gap = Some(gap);
            self.save_cursor(cursor_id, row)?;
        }
        Ok(())
    }

    fn find_oldest_key(&self, collection_id: CollectionId) -> Result<Option<VersionKey>> {
        let mut entries = self.history.range(build_version_range(collection_id, 0, u64::MAX))?;
        Ok(entries.next().transpose()?.map(|(key, _)| key.value()))
    }

    fn remove_history_row(&mut self, key: VersionKey) -> Result<RemovedVersion> {
        let bytes = self.history.remove(key)?.ok_or_else(build_dangling_index_error)?;
        let (header, row_bytes) = decode_history_row(bytes.value())?;
        let size_bytes = get_retained_size(row_bytes);
        self.catalog.get_collection_mut(key.collection_id).history_start_offset += size_bytes;
        let index_entry = self
            .successors
            .remove(VersionKey::new(key.collection_id, header.etag))?;
        Ok(RemovedVersion {
            header,
            was_indexed: index_entry.is_some(),
            size_bytes,
        })
    }

    /// Updates the pending counts, and in `gaps` the gap of each cursor that needed `version`, the row at `key`.
    fn record_eviction(&mut self, key: VersionKey, version: &RemovedVersion, gaps: &mut HashMap<CursorId, Gap>) {
        let header = version.header;
        self.catalog.record_pending_removal(key.collection_id);
        for cursor in self.catalog.get_collection(key.collection_id).cursors.clone() {
            let row = &self.catalog.cursors[&cursor.cursor_id];
            let is_needed = cursor
                .get_history_position()
                .is_some_and(|position| key.etag > position);
            let is_skipped = version.was_indexed && header.etag > cursor.confirmed_etag;
            // The row of a deletion holds the last version itself.
            let is_previous_lost = cursor.reads_previous && !header.is_successor_deletion;
            if !is_needed || !(is_skipped || is_previous_lost) {
                continue;
            }
            let gap = gaps.entry(cursor.cursor_id).or_insert(row.gap.unwrap_or(Gap {
                skipped_version_count: 0,
                first_etag: header.etag,
                last_etag: key.etag,
                updated_at: self.context.now,
            }));
            gap.first_etag = gap.first_etag.min(header.etag);
            gap.last_etag = gap.last_etag.max(key.etag);
            gap.updated_at = self.context.now;
            if is_skipped && let Some(cursor) = self.catalog.get_cursor_mut(key.collection_id, cursor.cursor_id) {
                gap.skipped_version_count += 1;
                cursor.pending_count -= 1;
            }
        }
    }
}

fn get_retained_size(row_bytes: &[u8]) -> u64 {
    row_bytes.len() as u64 + ROW_OVERHEAD_BYTES
}
