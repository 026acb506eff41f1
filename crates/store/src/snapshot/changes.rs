//! Reads the pending changes of a cursor: its retries, then its live changes in commit order, then its queued backfill.

use std::collections::BTreeMap;
use std::ops::Bound;

use docflume_common::ChangeVector;
use redb::ReadableTable;
use uuid::Uuid;

use super::Snapshot;
use super::live_changes::{ChangeRow, ChangeTables, LiveChanges, RowKind};
use crate::codec::{decode_document, decode_history_row, read_row};
use crate::document::Document;
use crate::error::{Result, build_dangling_index_error};
use crate::format::collection::CollectionCursor;
use crate::format::keys::{CollectionId, CursorId, VersionKey, build_cursor_version_range, build_sequence_range};
use crate::format::rows::{DeadLetterVersionsRow, Lineage};
use crate::format::tables::{BACKFILL_QUEUE, DEAD_LETTER_VERSIONS, DOCUMENT_RETRIES};
use crate::progress::{ChangeOrigin, ChangeSource, ReadPosition};

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Change {
    pub origin: ChangeOrigin,
    /// For a deletion, the last version, with the time and the change vector of the deletion.
    pub document: Document,
    pub is_deleted: bool,
    /// The stored row fails its checksum, so only the id of `document` is valid.
    pub is_corrupted: bool,
    /// Whether the version has replaced another. It is false for backfill.
    pub is_update: bool,
    /// It is false for a deletion.
    pub is_backfill: bool,
    /// The first etag of the change's transaction.
    pub transaction_etag: u64,
    /// Set only if the subscription has `reads_previous`. A deletion always has one. An update has none if the cursor
    /// reads the latest state, or if that version was not retained, has been evicted or is corrupted.
    pub previous: Option<Document>,
    incarnation_id: Uuid,
}

impl Change {
    /// Returns the change vector of the first change of the transaction, or `None` for backfill.
    pub fn get_transaction_id(&self) -> Option<ChangeVector> {
        (!self.is_backfill).then(|| ChangeVector::new(self.transaction_etag, &self.incarnation_id))
    }
}

impl Snapshot {
    /// Returns the changes of the cursor after `read_position`. It stops once it has `max_count` changes, or once their
    /// rows total `max_bytes`, even inside a transaction.
    pub fn read_changes(
        &self,
        cursor_id: CursorId,
        read_position: &ReadPosition,
        max_count: usize,
        max_bytes: usize,
    ) -> Result<Vec<Change>> {
        let mut collector = ChangeCollector {
            snapshot: self,
            tables: &ChangeTables::open(self)?,
            cursor_id,
            cursors: &self.read_collection_cursors(cursor_id)?,
            read_position,
            max_count,
            remaining_bytes: max_bytes,
            changes: Vec::new(),
        };
        if read_position.is_transaction_open {
            collector.collect_live_changes(Extent::OpenTransaction)?;
        }
        if collector.changes.is_empty() {
            collector.collect_retries()?;
            collector.collect_live_changes(Extent::All)?;
            collector.collect_backfill()?;
        }
        Ok(collector.changes)
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Extent {
    All,
    /// Up to the end of the first transaction, so that retries do not wait for a moment without live changes.
    OpenTransaction,
}

struct ChangeCollector<'a> {
    snapshot: &'a Snapshot,
    tables: &'a ChangeTables<'a>,
    cursor_id: CursorId,
    cursors: &'a BTreeMap<CollectionId, CollectionCursor>,
    read_position: &'a ReadPosition,
    max_count: usize,
    remaining_bytes: usize,
    changes: Vec<Change>,
}

impl ChangeCollector<'_> {
    /// The first change is accepted regardless of the limits, so that a reader always makes progress.
    fn is_full(&self) -> bool {
        !self.changes.is_empty() && (self.changes.len() >= self.max_count || self.remaining_bytes == 0)
    }

    fn collect_retries(&mut self) -> Result<()> {
        if self.cursors.values().all(|cursor| cursor.retry_count == 0) {
            return Ok(());
        }
        let retries = self.snapshot.open_table(DOCUMENT_RETRIES)?;
        let dead_letter_versions = self.snapshot.open_table(DEAD_LETTER_VERSIONS)?;
        for entry in retries.range(build_sequence_range(
            self.cursor_id,
            self.read_position.last_retry_sequence,
        ))? {
            if self.is_full() {
                break;
            }
            let (queue_key, version_key) = entry?;
            let (_, retry_sequence) = queue_key.value();
            let key = version_key.value();
            let versions = read_row(&dead_letter_versions, (self.cursor_id, key))?;
            let change = self.read_retry(key, retry_sequence, &versions.unwrap_or_default())?;
            self.push_change(change);
        }
        Ok(())
    }

    fn read_retry(&self, key: VersionKey, retry_sequence: u64, versions: &DeadLetterVersionsRow) -> Result<Change> {
        let source = ChangeSource::RetryQueue { retry_sequence };
        let is_backfill = versions.is_backfill || self.is_initial_backfill(key);
        let mut change = if let Some(failed) = &versions.failed {
            self.decode_change(key, source, &failed.row_bytes, is_backfill)?
        } else if let Some(row) = self.tables.documents.get(key)? {
            self.decode_change(key, source, row.value(), is_backfill)?
        } else {
            let row = self.tables.deletions.get(key)?.ok_or_else(build_dangling_index_error)?;
            Change {
                is_deleted: true,
                ..self.decode_change(key, source, row.value(), false)?
            }
        };
        if self.has_previous(&change) {
            let previous = versions.previous.as_ref();
            set_previous(
                &mut change,
                previous.map(|previous| (previous.etag, previous.row_bytes.as_slice())),
            );
        }
        Ok(change)
    }

    fn collect_live_changes(&mut self, extent: Extent) -> Result<()> {
        let mut live_changes = LiveChanges::new(self.tables);
        for (&collection_id, cursor) in self.cursors {
            let last_read_etag = self.read_position.last_etags.get(&collection_id).copied();
            live_changes.add_collection(collection_id, cursor, last_read_etag.unwrap_or(0))?;
        }
        let source = ChangeSource::Live {
            snapshot_etag: self.snapshot.get_last_etag()?,
        };
        let mut next_row = live_changes.read_next()?;
        while let Some(row) = next_row
            && !self.is_full()
        {
            let mut change = self.read_live_change(&row, source)?;
            next_row = live_changes.read_next()?;
            if let Some(next_row) = &next_row {
                change.origin.is_transaction_open = is_in_transaction_of(next_row, row.key)?;
            }
            let is_last = extent == Extent::OpenTransaction && !change.origin.is_transaction_open;
            self.push_change(change);
            if is_last {
                break;
            }
        }
        Ok(())
    }

    fn read_live_change(&self, row: &ChangeRow, source: ChangeSource) -> Result<Change> {
        let key = row.key;
        let is_deleted = row.kind == RowKind::Deletion;
        let is_backfill = !is_deleted && self.is_initial_backfill(key);
        let mut change = self.decode_change(key, source, row.get_document_bytes()?, is_backfill)?;
        change.is_deleted = is_deleted;
        if !self.has_previous(&change) {
            return Ok(change);
        }
        let mut history_row = None;
        if self.cursors[&key.collection_id].reads_predecessor_of(key.etag) {
            history_row = self.tables.history.get(key)?;
        }
        let previous = history_row
            .as_ref()
            .map(|row| decode_history_row(row.value()))
            .transpose()?;
        set_previous(
            &mut change,
            previous.map(|(header, row_bytes)| (header.etag, row_bytes)),
        );
        Ok(change)
    }

    fn collect_backfill(&mut self) -> Result<()> {
        if self.cursors.values().all(|cursor| cursor.backfill_count == 0) {
            return Ok(());
        }
        let (first_key, last_key) = build_cursor_version_range(self.cursor_id, 0..=CollectionId::MAX).into_inner();
        let start_bound = match self.read_position.last_backfill_key {
            Some(key) => Bound::Excluded((self.cursor_id, key)),
            None => Bound::Included(first_key),
        };
        let queue = self.snapshot.open_table(BACKFILL_QUEUE)?;
        for entry in queue.range((start_bound, Bound::Included(last_key)))? {
            if self.is_full() {
                break;
            }
            let (queue_key, _) = entry?;
            let (_, key) = queue_key.value();
            let row = self.tables.documents.get(key)?.ok_or_else(build_dangling_index_error)?;
            let change = self.decode_change(key, ChangeSource::BackfillQueue, row.value(), true)?;
            self.push_change(change);
        }
        Ok(())
    }

    fn is_initial_backfill(&self, key: VersionKey) -> bool {
        let cursor = self.cursors.get(&key.collection_id);
        cursor.is_some_and(|cursor| key.etag <= cursor.backfill_etag)
    }

    fn has_previous(&self, change: &Change) -> bool {
        let cursor = self.cursors.get(&change.origin.key.collection_id);
        cursor.is_some_and(|cursor| cursor.reads_previous) && (change.is_update || change.is_deleted)
    }

    /// Returns a put without a previous version.
    fn decode_change(&self, key: VersionKey, source: ChangeSource, bytes: &[u8], is_backfill: bool) -> Result<Change> {
        let row = decode_document(bytes).ok();
        let document = match &row {
            Some(row) => Document::from_row(key.etag, row),
            None => Document::from_corrupted_row(&self.snapshot.document_ids, key, bytes)?,
        };
        let lineage = row.as_ref().map_or(Lineage::default(), |row| row.lineage);
        Ok(Change {
            origin: ChangeOrigin {
                key,
                source,
                is_transaction_open: false,
            },
            document,
            is_deleted: false,
            is_corrupted: row.is_none(),
            is_update: lineage.is_update && !is_backfill,
            is_backfill,
            transaction_etag: key.etag - lineage.transaction_offset,
            previous: None,
            incarnation_id: row.map_or(Uuid::nil(), |row| row.incarnation_id),
        })
    }

    fn push_change(&mut self, change: Change) {
        let documents = [Some(&change.document), change.previous.as_ref()].into_iter().flatten();
        let size_bytes: usize = documents.map(|document| document.id.len() + document.json.len()).sum();
        self.remaining_bytes = self.remaining_bytes.saturating_sub(size_bytes);
        self.changes.push(change);
    }
}

/// `stored_version` is the etag and the row of the previous version, if it is retained.
fn set_previous(change: &mut Change, stored_version: Option<(u64, &[u8])>) {
    change.previous = stored_version.and_then(|(etag, row_bytes)| Document::decode(etag, row_bytes).ok());
    if change.previous.is_none() && change.is_deleted {
        change.previous = Some(change.document.clone());
    }
}

/// Returns whether `row` belongs to the transaction of the earlier change at `key`. A corrupted row may.
fn is_in_transaction_of(row: &ChangeRow, key: VersionKey) -> Result<bool> {
    let Ok(document_row) = decode_document(row.get_document_bytes()?) else {
        return Ok(true);
    };
    Ok(row.key.etag - document_row.lineage.transaction_offset <= key.etag)
}
