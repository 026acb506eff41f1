//! Counts the unconfirmed changes of a cursor in one collection, for both transactions and snapshots.

use std::ops::RangeInclusive;

use redb::ReadableTable;

use crate::error::Result;
use crate::format::collection::CollectionCursor;
use crate::format::keys::{CollectionId, VersionKey, build_version_range};

/// The changes that `cursor` has not confirmed, up to `last_etag`.
#[derive(Clone, Copy)]
pub struct PendingRange {
    pub collection_id: CollectionId,
    pub cursor: CollectionCursor,
    pub last_etag: u64,
}

impl PendingRange {
    pub fn new(collection_id: CollectionId, cursor: CollectionCursor) -> Self {
        Self {
            collection_id,
            cursor,
            last_etag: u64::MAX,
        }
    }

    pub fn count_documents(&self, documents: &impl ReadableTable<VersionKey, &'static [u8]>) -> Result<u64> {
        count_rows(documents, self.build_range(self.cursor.confirmed_etag), |_| true)
    }

    pub fn count_deletions(&self, deletions: &impl ReadableTable<VersionKey, &'static [u8]>) -> Result<u64> {
        match self.cursor.get_deletions_position() {
            Some(after_etag) => count_rows(deletions, self.build_range(after_etag), |_| true),
            None => Ok(0),
        }
    }

    pub fn count_superseded_versions(&self, successors: &impl ReadableTable<VersionKey, u64>) -> Result<u64> {
        if !self.cursor.reads_every_version() {
            return Ok(0);
        }
        let is_read = |successor_etag| self.cursor.reads_predecessor_of(successor_etag);
        count_rows(successors, self.build_range(self.cursor.confirmed_etag), is_read)
    }

    fn build_range(&self, after_etag: u64) -> RangeInclusive<VersionKey> {
        build_version_range(self.collection_id, after_etag, self.last_etag)
    }
}

fn count_rows<V: redb::Value + 'static>(
    table: &impl ReadableTable<VersionKey, V>,
    range: RangeInclusive<VersionKey>,
    is_counted: impl Fn(V::SelfType<'_>) -> bool,
) -> Result<u64> {
    let mut row_count = 0;
    for entry in table.range(range)? {
        let (_, value) = entry?;
        row_count += u64::from(is_counted(value.value()));
    }
    Ok(row_count)
}
