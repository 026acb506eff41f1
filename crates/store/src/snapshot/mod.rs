//! A consistent view of one commit. The submodules add its read methods.

pub mod backfill;
pub mod changes;
pub mod cursors;
mod dead_letters;
pub mod documents;
mod live_changes;
mod overtaking;
mod preview;

use std::collections::BTreeMap;

use docflume_common::fold_case;
use redb::{ReadOnlyTable, ReadableTable, TableDefinition};
use uuid::Uuid;

use crate::codec::{read_all_rows, read_counter, read_row};
use crate::error::Result;
use crate::format::collection::{CollectionCursor, CollectionRow};
use crate::format::keys::{CollectionId, CursorId, VersionKey};
use crate::format::rows::CursorRow;
use crate::format::tables::{
    APPLIED_INDEX_COUNTER, COLLECTIONS, CONFIGURATION_REVISION_COUNTER, COUNTERS, CURSORS, DATABASE_ID, DOCUMENT_IDS,
    DOCUMENTS, LAST_ETAG_COUNTER, TIMESTAMP_MARK_COUNTER,
};
use crate::storage::handle::Reader;

/// A read-only view of the database as of one commit.
pub struct Snapshot {
    documents: ReadOnlyTable<VersionKey, &'static [u8]>,
    document_ids: ReadOnlyTable<&'static [u8], VersionKey>,
    /// Keeps the tables valid. It is declared last, so that it is dropped last.
    reader: Reader,
}

impl Snapshot {
    pub(crate) fn new(reader: Reader) -> Result<Self> {
        Ok(Self {
            documents: reader.transaction.open_table(DOCUMENTS)?,
            document_ids: reader.transaction.open_table(DOCUMENT_IDS)?,
            reader,
        })
    }

    /// Returns the etag of the last put or delete, or 0 if there has been none.
    pub fn get_last_etag(&self) -> Result<u64> {
        read_counter(&self.open_table(COUNTERS)?, LAST_ETAG_COUNTER)
    }

    /// Returns the index of the last entry that this snapshot includes, or 0 if there is none.
    pub fn get_applied_index(&self) -> Result<u64> {
        read_counter(&self.open_table(COUNTERS)?, APPLIED_INDEX_COUNTER)
    }

    /// Returns the number of times that `Command::Configure` has been applied.
    pub fn get_configuration_revision(&self) -> Result<u64> {
        read_counter(&self.open_table(COUNTERS)?, CONFIGURATION_REVISION_COUNTER)
    }

    /// Returns the greatest argument of `Command::RaiseTimestampMark`, or 0.
    pub fn get_timestamp_mark(&self) -> Result<i64> {
        Ok(read_counter(&self.open_table(COUNTERS)?, TIMESTAMP_MARK_COUNTER)?.cast_signed())
    }

    /// Returns the id of the first `Command::AssignId`.
    pub fn get_database_id(&self) -> Result<Option<Uuid>> {
        let table = self.open_table(DATABASE_ID)?;
        Ok(table.get(())?.map(|id| Uuid::from_u128(id.value())))
    }

    /// Returns the size of the superseded versions that are retained for cursors, excluding those of dead letters.
    pub fn get_retained_bytes(&self) -> Result<u64> {
        let collections = self.read_all_collections()?;
        Ok(collections.iter().map(|(_, row)| row.get_retained_bytes()).sum())
    }

    pub(crate) fn open_table<K: redb::Key + 'static, V: redb::Value + 'static>(
        &self,
        definition: TableDefinition<K, V>,
    ) -> Result<ReadOnlyTable<K, V>> {
        Ok(self.reader.transaction.open_table(definition)?)
    }

    fn find_version_key(&self, id: &str) -> Result<Option<VersionKey>> {
        let key = self.document_ids.get(fold_case(id).as_bytes())?;
        Ok(key.map(|key| key.value()))
    }

    fn read_collection(&self, collection_id: CollectionId) -> Result<Option<CollectionRow>> {
        read_row(&self.open_table(COLLECTIONS)?, collection_id)
    }

    fn read_cursor_row(&self, cursor_id: CursorId) -> Result<Option<CursorRow>> {
        read_row(&self.open_table(CURSORS)?, cursor_id)
    }

    /// Returns the state of the cursor in each of its collections.
    fn read_collection_cursors(&self, cursor_id: CursorId) -> Result<BTreeMap<CollectionId, CollectionCursor>> {
        let collections = self.read_all_collections()?.into_iter();
        Ok(collections
            .filter_map(|(collection_id, collection)| Some((collection_id, *collection.get_cursor(cursor_id)?)))
            .collect())
    }

    fn read_all_collections(&self) -> Result<Vec<(CollectionId, CollectionRow)>> {
        read_all_rows(&self.open_table(COLLECTIONS)?)
    }
}
