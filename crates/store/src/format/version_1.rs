//! The rows that format 2 has changed, as format 1 stores them, and their conversions.

use std::collections::BTreeMap;

use serde::Deserialize;

use super::keys::{CollectionId, CursorId, VersionKey};
use super::rows::{ChangeCount, FailedChange, Progress, RecordProgress, Scope, Subscription};
use super::{collection, rows};

#[derive(Deserialize)]
pub struct CollectionRow {
    name: String,
    document_count: u64,
    cursors: Vec<CollectionCursor>,
    pending_deletes_watermark: u64,
    deletions_watermark: u64,
}

#[derive(Deserialize)]
struct CollectionCursor {
    cursor_id: CursorId,
    reads_deletions: bool,
    confirmed_etag: u64,
    pending_count: u64,
    dead_letter_count: u64,
    retry_count: u64,
}

#[derive(Deserialize)]
pub struct CursorRow {
    scope: Scope,
    reads_deletions: bool,
    reset_count: u64,
    receipt: Option<String>,
}

#[derive(Deserialize)]
pub struct StagedBatch {
    receipt: Option<String>,
    last_etags: BTreeMap<CollectionId, u64>,
    _last_retry_sequence: u64,
    change_counts: BTreeMap<CollectionId, ChangeCount>,
    retried_keys: Vec<VersionKey>,
    failed_changes: Vec<FailedChange>,
    delete_keys: Vec<VersionKey>,
    records: RecordProgress,
}

impl CollectionRow {
    /// Format 1 has only the latest state, so the changes up to `last_etag` become backfill.
    pub fn upgrade(self, last_etag: u64) -> collection::CollectionRow {
        let cursors = self.cursors.into_iter().map(|cursor| collection::CollectionCursor {
            cursor_id: cursor.cursor_id,
            reads_deletions: cursor.reads_deletions,
            reads_previous: false,
            confirmed_etag: cursor.confirmed_etag,
            pending_count: cursor.pending_count,
            dead_letter_count: cursor.dead_letter_count,
            retry_count: cursor.retry_count,
            backfill_count: 0,
            discarded_count: 0,
            start_etag: 0,
            backfill_etag: last_etag,
            merged_etag: Some(last_etag),
        });
        collection::CollectionRow {
            name: self.name,
            document_count: self.document_count,
            cursors: cursors.collect(),
            pending_deletes_watermark: self.pending_deletes_watermark,
            deletions_watermark: self.deletions_watermark,
            history_start_offset: 0,
            history_end_offset: 0,
        }
    }
}

impl CursorRow {
    pub fn upgrade(self) -> rows::CursorRow {
        let subscription = Subscription {
            scope: self.scope,
            reads_deletions: self.reads_deletions,
            reset_count: self.reset_count,
            reads_every_version: true,
            reads_previous: false,
            starts_at_end: false,
        };
        rows::CursorRow {
            subscription,
            receipt: self.receipt,
            epoch: 0,
            gap: None,
        }
    }
}

impl StagedBatch {
    pub fn upgrade(self) -> rows::StagedBatch {
        let progress = Progress {
            last_etags: self.last_etags,
            change_counts: self.change_counts,
            retried_keys: self.retried_keys,
            backfilled_keys: Vec::new(),
            failed_changes: self.failed_changes,
            delete_keys: self.delete_keys,
            records: self.records,
        };
        rows::StagedBatch {
            id: 0,
            receipt: self.receipt,
            progress,
        }
    }
}
