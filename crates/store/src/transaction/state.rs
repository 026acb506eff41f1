//! The state of an entry that is being applied, and the accessors that several commands share.

use std::collections::HashSet;

use redb::{ReadableTable, Table, TableDefinition, WriteTransaction};

use super::catalog::Catalog;
use crate::codec::{encode_row, read_counter};
use crate::command::{ApplyContext, Lease};
use crate::error::{Error, Result};
use crate::format::keys::{CollectionId, CursorId, VersionKey};
use crate::format::rows::CursorRow;
use crate::format::tables::{
    COUNTERS, CURSORS, DELETIONS, DOCUMENT_DEAD_LETTERS, DOCUMENT_IDS, DOCUMENTS, HISTORY, PENDING_SINCE, SUCCESSORS,
};

/// The tables that most writes access stay open. The others are opened on demand.
pub struct Transaction<'a> {
    pub write_transaction: &'a WriteTransaction,
    pub documents: Table<'a, VersionKey, &'static [u8]>,
    pub document_ids: Table<'a, &'static [u8], VersionKey>,
    pub deletions: Table<'a, VersionKey, &'static [u8]>,
    pub history: Table<'a, VersionKey, &'static [u8]>,
    pub successors: Table<'a, VersionKey, u64>,
    pub document_dead_letters: Table<'a, (CursorId, VersionKey), &'static [u8]>,
    pub catalog: &'a mut Catalog,
    pub context: ApplyContext,
    /// The collections that have gained a change for their cursors to read.
    pub appended_collection_ids: HashSet<CollectionId>,
    /// The cursors whose watchers are notified after the commit.
    pub notified_cursor_ids: HashSet<CursorId>,
    /// Versions that may have become garbage behind the watermarks of their collections.
    pub garbage_candidates: Vec<VersionKey>,
    /// The size of the rows that this entry has added to `history`.
    pub added_history_bytes: u64,
}

impl<'a> Transaction<'a> {
    pub fn open(
        write_transaction: &'a WriteTransaction,
        catalog: &'a mut Catalog,
        context: ApplyContext,
    ) -> Result<Self> {
        Ok(Self {
            write_transaction,
            documents: write_transaction.open_table(DOCUMENTS)?,
            document_ids: write_transaction.open_table(DOCUMENT_IDS)?,
            deletions: write_transaction.open_table(DELETIONS)?,
            history: write_transaction.open_table(HISTORY)?,
            successors: write_transaction.open_table(SUCCESSORS)?,
            document_dead_letters: write_transaction.open_table(DOCUMENT_DEAD_LETTERS)?,
            catalog,
            context,
            appended_collection_ids: HashSet::new(),
            notified_cursor_ids: HashSet::new(),
            garbage_candidates: Vec::new(),
            added_history_bytes: 0,
        })
    }

    /// Fails if the table is already open, so drop the result before calling a method that opens the same table.
    pub fn open_table<K: redb::Key + 'static, V: redb::Value + 'static>(
        &self,
        definition: TableDefinition<K, V>,
    ) -> Result<Table<'a, K, V>> {
        Ok(self.write_transaction.open_table(definition)?)
    }

    pub fn find_version_key(&self, folded_id: &str) -> Result<Option<VersionKey>> {
        Ok(self.document_ids.get(folded_id.as_bytes())?.map(|key| key.value()))
    }

    /// Returns the new value of the counter `name`.
    pub fn add_to_counter(&self, name: &str, delta: i64) -> Result<u64> {
        let mut counters = self.open_table(COUNTERS)?;
        let value = read_counter(&counters, name)?.saturating_add_signed(delta);
        counters.insert(name, value)?;
        Ok(value)
    }

    pub fn get_cursor_row(&self, cursor_id: CursorId) -> Result<&CursorRow> {
        let row = self.catalog.cursors.get(&cursor_id);
        row.ok_or(Error::UnknownCursor { cursor_id })
    }

    /// Returns the cursor of `lease`, unless a later epoch has started.
    pub fn check_lease(&self, lease: Lease) -> Result<CursorId> {
        lease.check(self.catalog.cursors.get(&lease.cursor_id))?;
        Ok(lease.cursor_id)
    }

    pub fn save_cursor(&mut self, cursor_id: CursorId, row: CursorRow) -> Result<()> {
        self.open_table(CURSORS)?
            .insert(cursor_id, encode_row(&row)?.as_slice())?;
        self.catalog.cursors.insert(cursor_id, row);
        Ok(())
    }

    pub fn record_pending_since(&self, cursor_id: CursorId, collection_id: CollectionId) -> Result<()> {
        let now_micros = self.context.now.timestamp_micros();
        self.open_table(PENDING_SINCE)?
            .insert((cursor_id, collection_id), now_micros)?;
        Ok(())
    }
}
