//! Reads the state of a cursor: its staged batch, its stream positions and its backlog.

use std::ops::Bound::Excluded;

use chrono::{DateTime, Utc};
use docflume_common::Position;
use redb::ReadableTable;

use super::Snapshot;
use super::live_changes::{ChangeTables, LiveChanges};
use crate::codec::{decode_document, decode_history_row, read_row};
use crate::command::Lease;
use crate::document::get_modified_time;
use crate::error::Result;
use crate::format::collection::{CollectionCursor, CollectionRow};
use crate::format::keys::{CollectionId, CursorId, VersionKey, build_name_range, build_version_range};
use crate::format::rows::{CleanupJob, StagedBatch};
use crate::format::tables::{
    BACKDATED_WRITES, BACKFILL_QUEUE_ID, CLEANUP_JOBS, PENDING_SINCE, POSITIONS, RETRY_QUEUE_ID, STAGED_BATCHES,
};

/// The unprocessed changes of a cursor.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Backlog {
    /// The number of unconfirmed changes, including the queued retries of documents and the queued backfill.
    pub pending_count: u64,
    /// The time at which the oldest of those changes became pending.
    pub oldest_pending_at: Option<DateTime<Utc>>,
    /// The number of dead letters, of documents and of records, plus one for a gap.
    pub dead_letter_count: u64,
    /// The number of documents in the cursor's collections.
    pub document_count: u64,
    /// The greatest confirmed etag in the cursor's collections.
    pub last_etag: u64,
    /// The size of the superseded versions that the cursor needs. Other cursors may need the same ones.
    pub retained_bytes: u64,
}

impl Snapshot {
    /// Fails as a command with `lease` would.
    pub fn check_lease(&self, lease: Lease) -> Result<()> {
        lease.check(self.read_cursor_row(lease.cursor_id)?.as_ref())
    }

    pub fn get_staged_batch(&self, cursor_id: CursorId) -> Result<Option<StagedBatch>> {
        read_row(&self.open_table(STAGED_BATCHES)?, cursor_id)
    }

    /// Returns the receipt of the last confirmed batch that had one.
    pub fn get_confirmed_receipt(&self, cursor_id: CursorId) -> Result<Option<String>> {
        Ok(self.read_cursor_row(cursor_id)?.and_then(|cursor| cursor.receipt))
    }

    pub fn get_position(&self, cursor_id: CursorId, stream: &str) -> Result<Option<Position>> {
        read_row(&self.open_table(POSITIONS)?, (cursor_id, stream))
    }

    /// Returns, in order, up to `max_count` streams that have a position and sort after `after_stream`.
    pub fn list_streams(&self, cursor_id: CursorId, after_stream: &str, max_count: usize) -> Result<Vec<String>> {
        let positions = self.open_table(POSITIONS)?;
        let bounds = (
            Excluded((cursor_id, after_stream)),
            Excluded(build_name_range(cursor_id).end),
        );
        let mut streams = Vec::new();
        for entry in positions.range(bounds)?.take(max_count) {
            let (key, _) = entry?;
            let (_, stream) = key.value();
            streams.push(stream.into());
        }
        Ok(streams)
    }

    /// Returns whether the current version of the document `id` is an unconfirmed change of the cursor.
    pub fn is_pending(&self, cursor_id: CursorId, id: &str) -> Result<bool> {
        let Some(key) = self.find_version_key(id)? else {
            return Ok(false);
        };
        let collection = self.read_collection(key.collection_id)?;
        let cursor = collection
            .as_ref()
            .and_then(|collection| collection.get_cursor(cursor_id));
        Ok(cursor.is_some_and(|cursor| cursor.confirmed_etag < key.etag))
    }

    /// Returns whether a configuration change has left work for `Command::ContinueCleanup`.
    pub fn is_cleanup_pending(&self) -> Result<bool> {
        Ok(self.open_table(CLEANUP_JOBS)?.get(())?.is_some())
    }

    /// Returns whether rows from before a reset of the cursor remain. Its reader must not start until they are removed.
    pub fn has_stale_rows(&self, cursor_id: CursorId) -> Result<bool> {
        let jobs: Option<Vec<CleanupJob>> = read_row(&self.open_table(CLEANUP_JOBS)?, ())?;
        Ok(jobs
            .iter()
            .flatten()
            .any(|job| job.get_purged_cursor_id() == Some(cursor_id)))
    }

    pub fn get_backlog(&self, cursor_id: CursorId) -> Result<Backlog> {
        let tables = ChangeTables::open(self)?;
        let gap_count = u64::from(self.read_gap(cursor_id)?.is_some());
        let mut backlog = Backlog {
            dead_letter_count: self.get_record_dead_letter_count(cursor_id)? + gap_count,
            ..Backlog::default()
        };
        let mut pending_times = Vec::new();
        for (collection_id, collection) in self.read_all_collections()? {
            let Some(cursor) = collection.get_cursor(cursor_id) else {
                continue;
            };
            backlog.pending_count += cursor.pending_count + cursor.retry_count + cursor.backfill_count;
            backlog.retained_bytes += measure_retained_bytes(&tables, collection_id, &collection, cursor)?;
            backlog.dead_letter_count += cursor.dead_letter_count;
            backlog.document_count += collection.document_count;
            backlog.last_etag = backlog.last_etag.max(cursor.confirmed_etag);
            if cursor.pending_count > 0 {
                let attached_at = self.get_pending_since(cursor_id, collection_id)?;
                let written_at = self.find_oldest_write_time(&tables, collection_id, cursor)?;
                pending_times.extend(written_at.max(attached_at));
            }
            if cursor.retry_count > 0 {
                pending_times.extend(self.get_pending_since(cursor_id, RETRY_QUEUE_ID)?);
            }
            if cursor.backfill_count > 0 {
                pending_times.extend(self.get_pending_since(cursor_id, BACKFILL_QUEUE_ID)?);
            }
        }
        backlog.oldest_pending_at = pending_times.into_iter().min();
        Ok(backlog)
    }

    fn get_pending_since(&self, cursor_id: CursorId, collection_id: CollectionId) -> Result<Option<DateTime<Utc>>> {
        let table = self.open_table(PENDING_SINCE)?;
        let micros = table.get((cursor_id, collection_id))?;
        Ok(micros.and_then(|micros| DateTime::from_timestamp_micros(micros.value())))
    }

    /// Returns the commit time of the first unconfirmed change of `cursor`, or `None` if its row is corrupted.
    fn find_oldest_write_time(
        &self,
        tables: &ChangeTables,
        collection_id: CollectionId,
        cursor: &CollectionCursor,
    ) -> Result<Option<DateTime<Utc>>> {
        let mut live_changes = LiveChanges::new(tables);
        live_changes.add_collection(collection_id, cursor, 0)?;
        match live_changes.read_next()? {
            Some(row) => self.find_commit_time(row.key, row.get_document_bytes()?),
            None => Ok(None),
        }
    }

    /// A backdated version was committed later than its modification time, at the time in `BACKDATED_WRITES`.
    fn find_commit_time(&self, key: VersionKey, bytes: &[u8]) -> Result<Option<DateTime<Utc>>> {
        let modified_at = decode_document(bytes).ok().map(|row| get_modified_time(&row));
        let backdated_writes = self.open_table(BACKDATED_WRITES)?;
        let preceding_write = backdated_writes.range(0..=key.etag)?.next_back().transpose()?;
        let committed_at = preceding_write.and_then(|(_, micros)| DateTime::from_timestamp_micros(micros.value()));
        Ok(modified_at.max(committed_at))
    }
}

fn measure_retained_bytes(
    tables: &ChangeTables,
    collection_id: CollectionId,
    collection: &CollectionRow,
    cursor: &CollectionCursor,
) -> Result<u64> {
    let Some(position) = cursor.get_history_position() else {
        return Ok(0);
    };
    let mut entries = tables
        .history
        .range(build_version_range(collection_id, position, u64::MAX))?;
    let Some((_, bytes)) = entries.next().transpose()? else {
        return Ok(0);
    };
    let (header, _) = decode_history_row(bytes.value())?;
    Ok(collection.history_end_offset.saturating_sub(header.offset))
}
