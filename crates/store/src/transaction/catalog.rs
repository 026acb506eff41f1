//! An in-memory copy of the small rows that every write accesses. Its changes are saved once for each entry.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::ops::Range;

use docflume_common::fold_case;
use redb::{ReadableTable, WriteTransaction};

use crate::codec::{encode_row, read_all_rows, read_counter, read_row};
use crate::error::Result;
use crate::format::collection::{CollectionCursor, CollectionRow};
use crate::format::keys::{CollectionId, CursorId};
use crate::format::rows::{CleanupJob, CursorRow};
use crate::format::tables::{
    APPLIED_INDEX_COUNTER, CLEANUP_JOBS, COLLECTIONS, COUNTERS, CURSORS, LAST_ETAG_COUNTER, REQUEST_EXPIRIES,
};

pub struct Catalog {
    /// The index of the last applied entry, or 0 if there is none.
    pub applied_index: u64,
    pub last_etag: u64,
    pub cursors: BTreeMap<CursorId, CursorRow>,
    /// `None` unless a cleanup is in progress.
    pub cleanup_jobs: Option<Vec<CleanupJob>>,
    /// The first key of `REQUEST_EXPIRIES`, in Unix microseconds.
    pub next_request_expiry: Option<i64>,
    /// Indexed by collection id.
    collections: Vec<CollectionRow>,
    collection_ids_by_folded_name: HashMap<String, CollectionId>,
    dirty_collection_ids: BTreeSet<CollectionId>,
    /// For each collection, the first etag after the last removal of a version that a cursor had not confirmed.
    pending_removal_etags: HashMap<CollectionId, u64>,
    /// The last etag when the catalog was loaded. Earlier removals are unknown.
    initial_etag: u64,
}

impl Catalog {
    pub fn load(transaction: &WriteTransaction) -> Result<Self> {
        let collections: Vec<(CollectionId, CollectionRow)> = read_all_rows(&transaction.open_table(COLLECTIONS)?)?;
        let counters = transaction.open_table(COUNTERS)?;
        let last_etag = read_counter(&counters, LAST_ETAG_COUNTER)?;
        Ok(Self {
            applied_index: read_counter(&counters, APPLIED_INDEX_COUNTER)?,
            last_etag,
            cursors: read_all_rows(&transaction.open_table(CURSORS)?)?.into_iter().collect(),
            cleanup_jobs: read_row(&transaction.open_table(CLEANUP_JOBS)?, ())?,
            next_request_expiry: find_next_request_expiry(&transaction.open_table(REQUEST_EXPIRIES)?)?,
            collection_ids_by_folded_name: collections
                .iter()
                .map(|(collection_id, collection)| (fold_case(&collection.name), *collection_id))
                .collect(),
            collections: collections.into_iter().map(|(_, collection)| collection).collect(),
            dirty_collection_ids: BTreeSet::new(),
            pending_removal_etags: HashMap::new(),
            initial_etag: last_etag,
        })
    }

    /// Writes `applied_index`, the modified collections, and `last_etag`, which changes only together with a collection.
    pub fn save(&mut self, transaction: &WriteTransaction) -> Result<()> {
        let mut counters = transaction.open_table(COUNTERS)?;
        counters.insert(APPLIED_INDEX_COUNTER, self.applied_index)?;
        if self.dirty_collection_ids.is_empty() {
            return Ok(());
        }
        counters.insert(LAST_ETAG_COUNTER, self.last_etag)?;
        let mut table = transaction.open_table(COLLECTIONS)?;
        for collection_id in std::mem::take(&mut self.dirty_collection_ids) {
            table.insert(
                collection_id,
                encode_row(self.get_collection(collection_id))?.as_slice(),
            )?;
        }
        Ok(())
    }

    pub fn allocate_etag(&mut self) -> u64 {
        self.last_etag += 1;
        self.last_etag
    }

    /// Records that a version was removed before every cursor had confirmed it.
    pub fn record_pending_removal(&mut self, collection_id: CollectionId) {
        self.pending_removal_etags.insert(collection_id, self.last_etag + 1);
    }

    /// Returns whether every change that was pending in a snapshot at `snapshot_etag` is known to exist still.
    pub fn is_change_count_valid(&self, collection_id: CollectionId, snapshot_etag: u64) -> bool {
        let removal_etag = self
            .pending_removal_etags
            .get(&collection_id)
            .unwrap_or(&self.initial_etag);
        *removal_etag <= snapshot_etag
    }

    pub fn get_collection_ids(&self) -> Range<CollectionId> {
        0..self.collections.len() as CollectionId
    }

    pub fn get_retained_bytes(&self) -> u64 {
        self.collections.iter().map(CollectionRow::get_retained_bytes).sum()
    }

    pub fn list_dirty_collection_ids(&self) -> Vec<CollectionId> {
        self.dirty_collection_ids.iter().copied().collect()
    }

    pub fn get_collection(&self, collection_id: CollectionId) -> &CollectionRow {
        &self.collections[collection_id as usize]
    }

    /// Marks the collection as dirty.
    pub fn get_collection_mut(&mut self, collection_id: CollectionId) -> &mut CollectionRow {
        self.dirty_collection_ids.insert(collection_id);
        &mut self.collections[collection_id as usize]
    }

    /// Marks the collection as dirty. Returns `None` if the cursor is not attached to it.
    pub fn get_cursor_mut(
        &mut self,
        collection_id: CollectionId,
        cursor_id: CursorId,
    ) -> Option<&mut CollectionCursor> {
        self.get_collection_mut(collection_id).get_cursor_mut(cursor_id)
    }

    /// A new collection is attached to every cursor whose scope includes `name`.
    pub fn find_or_create_collection(&mut self, name: &str) -> CollectionId {
        let folded_name = fold_case(name);
        if let Some(&collection_id) = self.collection_ids_by_folded_name.get(&folded_name) {
            return collection_id;
        }
        let cursors = self
            .cursors
            .iter()
            .filter(|(_, cursor)| cursor.subscription.scope.includes(name))
            .map(|(&cursor_id, cursor)| CollectionCursor::new(cursor_id, &cursor.subscription, 0));
        let collection_id = self.collections.len() as CollectionId;
        self.collections.push(CollectionRow {
            name: name.into(),
            cursors: cursors.collect(),
            ..CollectionRow::default()
        });
        self.collection_ids_by_folded_name.insert(folded_name, collection_id);
        collection_id
    }

    /// Starts a cleanup if none is in progress. A cleanup ends by collecting the garbage of every collection.
    pub fn start_cleanup(&mut self) {
        self.cleanup_jobs.get_or_insert_default();
    }

    pub fn add_cleanup_job(&mut self, job: CleanupJob) {
        self.cleanup_jobs.get_or_insert_default().push(job);
    }

    /// Returns whether a pending cleanup job will remove rows of the cursor.
    pub fn has_stale_rows(&self, cursor_id: CursorId) -> bool {
        let mut jobs = self.cleanup_jobs.iter().flatten();
        jobs.any(|job| job.get_purged_cursor_id() == Some(cursor_id))
    }
}

pub fn find_next_request_expiry(expiries: &impl ReadableTable<(i64, &'static str), ()>) -> Result<Option<i64>> {
    Ok(expiries.first()?.map(|(key, _)| key.value().0))
}
