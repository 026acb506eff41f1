//! Creates the dead letters of documents, and copies the versions that their retries need.
//!
//! The copies belong to the dead letter, so neither garbage collection nor the retention limit removes them.

use redb::ReadableTable;

use super::state::Transaction;
use crate::codec::{encode_row, read_row};
use crate::dead_letter::{DeadLetter, DeadLetterKey, DeadLetterPayload};
use crate::document::Document;
use crate::error::Result;
use crate::format::collection::CollectionCursor;
use crate::format::keys::{CursorId, VersionKey};
use crate::format::rows::{DeadLetterVersionsRow, FailedChange, StoredVersion, Successor};
use crate::format::tables::DEAD_LETTER_VERSIONS;

impl Transaction<'_> {
    /// Does nothing if the version has been merged into its successor or evicted since it was read. `is_backfill` is
    /// whether it was read from the backfill queue.
    pub fn add_document_dead_letter(
        &mut self,
        cursor_id: CursorId,
        failed_change: FailedChange,
        is_backfill: bool,
    ) -> Result<()> {
        let key = failed_change.key;
        let Some(&cursor) = self.catalog.get_collection(key.collection_id).get_cursor(cursor_id) else {
            return Ok(());
        };
        // After a failed retry, the row of the earlier dead letter still exists.
        let mut versions = self.read_dead_letter_versions(cursor_id, key)?;
        versions.is_backfill |= is_backfill;
        self.copy_from_history(&cursor, key, &mut versions)?;
        let Some((document, is_deleted)) = self.read_failed_document(&cursor, key, &versions)? else {
            return Ok(());
        };
        self.write_dead_letter_versions(cursor_id, key, &versions)?;
        let dead_letter = DeadLetter {
            key: DeadLetterKey::Document(key),
            id: document.id,
            reason: failed_change.reason,
            created_at: self.context.now,
            retry_sequence: None,
            is_superseded: versions.successor.is_some(),
            payload: DeadLetterPayload::Document {
                change_vector: document.change_vector,
                is_deleted,
            },
        };
        self.add_dead_letter(cursor_id, dead_letter)
    }

    /// Copies `row_bytes`, the version at `key`, if the cursor has a dead letter for it.
    pub fn retain_failed_version(
        &mut self,
        cursor_id: CursorId,
        key: VersionKey,
        row_bytes: &[u8],
        successor: Successor,
    ) -> Result<()> {
        if self.document_dead_letters.get((cursor_id, key))?.is_none() {
            return Ok(());
        }
        let mut versions = self.read_dead_letter_versions(cursor_id, key)?;
        versions.successor = Some(successor);
        versions.failed = Some(StoredVersion {
            etag: key.etag,
            row_bytes: row_bytes.into(),
        });
        self.write_dead_letter_versions(cursor_id, key, &versions)
    }

    /// Adds the failed version at `key` and its previous version to `versions`, as far as the history has them.
    fn copy_from_history(
        &self,
        cursor: &CollectionCursor,
        key: VersionKey,
        versions: &mut DeadLetterVersionsRow,
    ) -> Result<()> {
        if let Some((previous, _)) = self.read_predecessor(cursor, key)? {
            versions.previous = Some(previous);
        }
        let Some(successor_etag) = self.successors.get(key)? else {
            return Ok(());
        };
        let successor_key = VersionKey::new(key.collection_id, successor_etag.value());
        if let Some((failed, successor)) = self.read_predecessor(cursor, successor_key)? {
            versions.failed = Some(failed);
            versions.successor = Some(successor);
        }
        Ok(())
    }

    /// Returns the document of the change at `key`, and whether that change is a deletion.
    fn read_failed_document(
        &self,
        cursor: &CollectionCursor,
        key: VersionKey,
        versions: &DeadLetterVersionsRow,
    ) -> Result<Option<(Document, bool)>> {
        let decode = |row_bytes: &[u8]| {
            Document::decode(key.etag, row_bytes)
                .or_else(|_| Document::from_corrupted_row(&self.document_ids, key, row_bytes))
        };
        if let Some(failed) = &versions.failed {
            return Ok(Some((decode(&failed.row_bytes)?, false)));
        }
        if let Some(row) = self.documents.get(key)? {
            return Ok(Some((decode(row.value())?, false)));
        }
        match self.deletions.get(key)? {
            Some(row) if cursor.reads_deletions => Ok(Some((decode(row.value())?, true))),
            _ => Ok(None),
        }
    }

    fn read_dead_letter_versions(&self, cursor_id: CursorId, key: VersionKey) -> Result<DeadLetterVersionsRow> {
        let row = read_row(&self.open_table(DEAD_LETTER_VERSIONS)?, (cursor_id, key))?;
        Ok(row.unwrap_or_default())
    }

    fn write_dead_letter_versions(
        &self,
        cursor_id: CursorId,
        key: VersionKey,
        versions: &DeadLetterVersionsRow,
    ) -> Result<()> {
        if *versions != DeadLetterVersionsRow::default() {
            self.open_table(DEAD_LETTER_VERSIONS)?
                .insert((cursor_id, key), encode_row(versions)?.as_slice())?;
        }
        Ok(())
    }
}
