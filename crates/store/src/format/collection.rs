//! The row of a collection, which includes the state of each of its cursors. It is part of the file format.

use serde::{Deserialize, Serialize};

use super::keys::CursorId;
use super::rows::Subscription;

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct CollectionRow {
    pub name: String,
    pub document_count: u64,
    pub cursors: Vec<CollectionCursor>,
    /// Garbage collection resumes in `PENDING_DELETES` after this etag. Earlier rows that remain have a dead letter or
    /// are queued for backfill.
    pub pending_deletes_watermark: u64,
    /// Garbage collection resumes in `DELETIONS` after this etag. Earlier rows that remain have a dead letter.
    pub deletions_watermark: u64,
    /// The total size of the rows that have been removed from `HISTORY`.
    pub history_start_offset: u64,
    /// The total size of the rows that have been added to `HISTORY`.
    pub history_end_offset: u64,
}

impl CollectionRow {
    pub fn get_cursor(&self, cursor_id: CursorId) -> Option<&CollectionCursor> {
        self.cursors.iter().find(|cursor| cursor.cursor_id == cursor_id)
    }

    pub fn get_cursor_mut(&mut self, cursor_id: CursorId) -> Option<&mut CollectionCursor> {
        self.cursors.iter_mut().find(|cursor| cursor.cursor_id == cursor_id)
    }

    pub fn get_retained_bytes(&self) -> u64 {
        self.history_end_offset - self.history_start_offset
    }

    /// Makes the next garbage collection examine the rows from `first_etag` on.
    pub fn lower_watermarks(&mut self, first_etag: u64) {
        let watermark = first_etag.saturating_sub(1);
        self.pending_deletes_watermark = self.pending_deletes_watermark.min(watermark);
        self.deletions_watermark = self.deletions_watermark.min(watermark);
    }
}

/// The state of one cursor in one collection.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct CollectionCursor {
    pub cursor_id: CursorId,
    pub reads_deletions: bool,
    pub reads_previous: bool,
    /// The etag of the last confirmed change.
    pub confirmed_etag: u64,
    /// The number of changes after `confirmed_etag`. Each write updates it, so that reading a backlog needs no scan.
    pub pending_count: u64,
    pub dead_letter_count: u64,
    /// The number of dead letters that are in the retry queue.
    pub retry_count: u64,
    /// The number of rows in `BACKFILL_QUEUE`.
    pub backfill_count: u64,
    /// The number of rows in `DISCARDED_VERSIONS`.
    pub discarded_count: u64,
    /// The last etag when the cursor was first attached. It reads no deletion up to this etag.
    pub start_etag: u64,
    /// The changes up to this etag are backfill.
    pub backfill_etag: u64,
    /// The cursor reads no version whose successor has at most this etag. `None` means that it reads no superseded
    /// version at all.
    pub merged_etag: Option<u64>,
}

impl CollectionCursor {
    /// Returns a cursor whose backfill is the state of the collection at `last_etag`. Its `pending_count` is 0.
    pub fn new(cursor_id: CursorId, subscription: &Subscription, last_etag: u64) -> Self {
        let cursor = Self {
            cursor_id,
            confirmed_etag: if subscription.starts_at_end { last_etag } else { 0 },
            start_etag: last_etag,
            backfill_etag: last_etag,
            ..Self::default()
        };
        cursor.with_subscription(subscription, last_etag)
    }

    /// Returns the cursor after a change to `subscription` at `last_etag`. It does not update `pending_count`.
    pub fn with_subscription(self, subscription: &Subscription, last_etag: u64) -> Self {
        let merged_etag = self.merged_etag.unwrap_or(last_etag);
        Self {
            reads_deletions: subscription.reads_deletions,
            reads_previous: subscription.reads_previous,
            merged_etag: subscription.reads_every_version.then_some(merged_etag),
            ..self
        }
    }

    /// Returns the cursor after a reset: what it has confirmed becomes backfill, and its pending versions stay
    /// pending. Its counts are 0.
    pub fn to_reset(self) -> Self {
        Self {
            cursor_id: self.cursor_id,
            reads_deletions: self.reads_deletions,
            reads_previous: self.reads_previous,
            start_etag: self.start_etag,
            backfill_etag: self.backfill_etag.max(self.confirmed_etag),
            merged_etag: self.merged_etag.map(|merged_etag| merged_etag.max(self.confirmed_etag)),
            ..Self::default()
        }
    }

    /// Returns whether the cursor has a dead letter, queued backfill or a discarded version.
    pub fn has_version_rows(&self) -> bool {
        self.dead_letter_count > 0 || self.backfill_count > 0 || self.discarded_count > 0
    }

    pub fn reads_every_version(&self) -> bool {
        self.merged_etag.is_some()
    }

    /// Returns whether the cursor sees the version that the change at `successor_etag` has replaced or deleted.
    pub fn reads_predecessor_of(&self, successor_etag: u64) -> bool {
        self.merged_etag.is_some_and(|merged_etag| successor_etag > merged_etag)
    }

    /// Returns the etag after which the cursor has deletions to read, if it reads deletions.
    pub fn get_deletions_position(&self) -> Option<u64> {
        self.reads_deletions.then(|| self.confirmed_etag.max(self.start_etag))
    }

    /// Returns the etag after which the cursor needs the rows of `HISTORY`, or `None` if it needs no row.
    pub fn get_history_position(&self) -> Option<u64> {
        // `confirmed_etag` does not pass a trailing deletion that the cursor does not read, so the count is checked.
        let merged_etag = self.merged_etag.filter(|_| self.pending_count > 0)?;
        Some(merged_etag.max(self.confirmed_etag))
    }
}
