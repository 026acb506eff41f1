//! Keeps delete-after-push from removing a version that one of its cursors has given up on.

use redb::ReadableTable;

use super::state::Transaction;
use crate::error::Result;
use crate::format::keys::{CursorId, VersionKey};
use crate::format::tables::{DISCARDED_VERSIONS, PENDING_DELETES};

impl Transaction<'_> {
    /// Cancels the pending delete of the version at `key`, and rejects later ones until the cursor reads it again.
    pub fn add_discarded_version(&mut self, cursor_id: CursorId, key: VersionKey) -> Result<()> {
        if self.documents.get(key)?.is_none() {
            return Ok(());
        }
        self.open_table(PENDING_DELETES)?.remove(key)?;
        let is_new = self
            .open_table(DISCARDED_VERSIONS)?
            .insert((cursor_id, key), ())?
            .is_none();
        if is_new && let Some(cursor) = self.catalog.get_cursor_mut(key.collection_id, cursor_id) {
            cursor.discarded_count += 1;
        }
        Ok(())
    }

    pub fn remove_discarded_version(&mut self, cursor_id: CursorId, key: VersionKey) -> Result<()> {
        if let Some(cursor) = self.catalog.get_cursor_mut(key.collection_id, cursor_id)
            && cursor.discarded_count > 0
            && self
                .write_transaction
                .open_table(DISCARDED_VERSIONS)?
                .remove((cursor_id, key))?
                .is_some()
        {
            cursor.discarded_count -= 1;
        }
        Ok(())
    }

    pub fn is_discarded_version(&self, key: VersionKey) -> Result<bool> {
        for cursor in &self.catalog.get_collection(key.collection_id).cursors {
            if cursor.discarded_count > 0
                && self
                    .open_table(DISCARDED_VERSIONS)?
                    .get((cursor.cursor_id, key))?
                    .is_some()
            {
                return Ok(true);
            }
        }
        Ok(false)
    }
}
