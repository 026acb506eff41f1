//! The row types, whose postcard encodings are the file format.
//!
//! Postcard stores no names, so fields and variants may be renamed. Adding, removing, reordering or retyping one
//! changes the format. `tests::format` pins the bytes of every type in this module.

use std::collections::BTreeMap;
use std::sync::Arc;

use chrono::{DateTime, Utc};
use docflume_common::{ChangeVector, Position, fold_case};
use serde::{Deserialize, Serialize};
use uuid::Uuid;

use super::keys::{BatchId, CollectionId, CursorId, VersionKey};

/// The collection in which RavenDB's clients reserve ranges of ids.
const HILO_COLLECTION: &str = "@hilo";

/// One version of a document. A checksum follows it, because redb verifies pages only when it repairs a file.
#[derive(Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct DocumentRow<'a> {
    pub incarnation_id: Uuid,
    pub modified_micros: i64,
    pub id: &'a str,
    /// The offset of the value of `@metadata` in `json`, or 0 if there is none.
    pub metadata_offset: u32,
    pub json: &'a str,
    /// Encoded after the other fields, and only if it is not the default.
    #[serde(skip)]
    pub lineage: Lineage,
}

/// The relation of a version to earlier changes.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Lineage {
    /// Whether the version has replaced another.
    pub is_update: bool,
    /// The etag of the version minus the first etag of its transaction.
    pub transaction_offset: u64,
}

/// The leading fields of a [`DocumentRow`].
#[derive(Debug, PartialEq, Eq, Deserialize)]
pub struct DocumentRowPrefix<'a> {
    _incarnation_id: Uuid,
    _modified_micros: i64,
    pub id: &'a str,
}

/// Precedes the encoded [`DocumentRow`] of a version that the change with the row's key has replaced or deleted.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct HistoryHeader {
    /// The etag of the retained version.
    pub etag: u64,
    pub is_successor_deletion: bool,
    /// The collection's `history_end_offset` before this row was added.
    pub offset: u64,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct CursorRow {
    pub subscription: Subscription,
    /// The receipt of the last confirmed batch that had one.
    pub receipt: Option<String>,
    /// Only the owner that holds this epoch may change the cursor's progress.
    pub epoch: u64,
    pub gap: Option<Gap>,
}

/// The range of changes in which the retention limit has removed versions that a cursor had not confirmed.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct Gap {
    /// An upper bound, because it includes the versions that the cursor's reader had already read.
    pub skipped_version_count: u64,
    pub first_etag: u64,
    pub last_etag: u64,
    pub updated_at: DateTime<Utc>,
}

/// The changes that a cursor reads.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Subscription {
    pub scope: Scope,
    /// A collection's deletions are stored only while one of its cursors reads them.
    pub reads_deletions: bool,
    /// Changing this value resets the cursor to the beginning.
    pub reset_count: u64,
    /// If false, a version that is replaced before the cursor reads it is skipped.
    pub reads_every_version: bool,
    /// Whether each change is read together with the version before it.
    pub reads_previous: bool,
    /// Whether the cursor skips the existing documents of a collection to which it is new.
    pub starts_at_end: bool,
}

/// The collections that a cursor reads.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub enum Scope {
    /// Every collection except `@hilo`.
    All,
    Collections(Vec<String>),
}

impl Scope {
    pub fn includes(&self, collection: &str) -> bool {
        let folded_collection = fold_case(collection);
        match self {
            Self::All => folded_collection != HILO_COLLECTION,
            Self::Collections(names) => names.iter().any(|name| fold_case(name) == folded_collection),
        }
    }
}

/// A batch that is stored before its delivery, so that it can be confirmed or discarded after a crash.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct StagedBatch {
    pub id: BatchId,
    /// The token with which the caller asks the destination whether the batch was delivered. It is opaque to the store.
    pub receipt: Option<String>,
    pub progress: Progress,
}

/// The changes that confirming a batch makes to its cursor.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Progress {
    /// The etag of the last change of each collection, excluding retries and queued backfill.
    pub(crate) last_etags: BTreeMap<CollectionId, u64>,
    pub(crate) change_counts: BTreeMap<CollectionId, ChangeCount>,
    pub(crate) retried_keys: Vec<VersionKey>,
    pub(crate) backfilled_keys: Vec<VersionKey>,
    pub(crate) failed_changes: Vec<FailedChange>,
    pub(crate) delete_keys: Vec<VersionKey>,
    pub records: RecordProgress,
}

/// The number of changes that a batch has from one collection, excluding retries.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct ChangeCount {
    pub change_count: u64,
    /// The last etag of the snapshot from which the first of these changes was read.
    pub snapshot_etag: u64,
}

/// A change that becomes a dead letter when its batch is confirmed.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct FailedChange {
    pub key: VersionKey,
    pub reason: String,
}

/// The changes that a batch of external records makes to its cursor.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct RecordProgress {
    /// The new position of each stream. `None` removes the stream.
    pub positions: BTreeMap<Arc<str>, Option<Position>>,
    pub dead_letters: Vec<RecordDeadLetter>,
    /// The retry sequence numbers of the retries that have ended, successfully or not.
    pub retried_sequences: Vec<u64>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct DocumentDeadLetterRow {
    pub id: String,
    pub change_vector: ChangeVector,
    pub is_deleted: bool,
    pub reason: String,
    pub created_at: DateTime<Utc>,
    pub retry_sequence: Option<u64>,
}

/// What the retry of a document's dead letter needs and no other table retains.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct DeadLetterVersionsRow {
    /// It is the first field, so that it can be decoded alone.
    pub successor: Option<Successor>,
    /// The failed version, once it has a successor.
    pub failed: Option<StoredVersion>,
    pub previous: Option<StoredVersion>,
    /// Whether the version was read from the backfill queue.
    pub is_backfill: bool,
}

/// The change that has replaced or deleted a version.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct Successor {
    pub etag: u64,
    pub is_deletion: bool,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct StoredVersion {
    pub etag: u64,
    /// An encoded [`DocumentRow`].
    pub row_bytes: Vec<u8>,
}

/// An external record that a cursor has failed to process. It is stored whole, because its source may not retain it.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct RecordDeadLetter {
    pub(crate) id: String,
    pub(crate) reason: String,
    pub(crate) created_at: DateTime<Utc>,
    pub(crate) retry_sequence: Option<u64>,
    pub(crate) record_bytes: Vec<u8>,
}

impl RecordDeadLetter {
    /// `record_bytes` is opaque to the store. The store sets the creation time when it applies the [`RecordProgress`].
    pub fn new(id: String, reason: String, record_bytes: Vec<u8>) -> Self {
        Self {
            id,
            reason,
            created_at: DateTime::UNIX_EPOCH,
            retry_sequence: None,
            record_bytes,
        }
    }
}

/// The leading fields of a [`RecordDeadLetter`]. Decoding only these avoids copying the record.
#[derive(Debug, PartialEq, Eq, Deserialize)]
pub struct RecordDeadLetterPrefix<'a> {
    pub id: &'a str,
    _reason: &'a str,
    pub created_at: DateTime<Utc>,
    pub retry_sequence: Option<u64>,
}

/// Removes rows that a configuration change has made obsolete.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum CleanupJob {
    /// Removes the dead letters, retries, discarded versions and queued backfill of a cursor in a collection from which it has been detached.
    PurgeDocumentDeadLetters {
        cursor_id: CursorId,
        collection_id: CollectionId,
    },
    /// Removes the positions, record dead letters and retries of a cursor that has been reset or removed.
    PurgeRecords { cursor_id: CursorId },
    /// Removes the pending deletes of a collection. Those up to `after_etag` have been removed already.
    CancelDeletes {
        collection_id: CollectionId,
        after_etag: u64,
    },
}

impl CleanupJob {
    /// Returns the cursor whose rows the job removes.
    pub fn get_purged_cursor_id(&self) -> Option<CursorId> {
        match *self {
            Self::PurgeDocumentDeadLetters { cursor_id, .. } | Self::PurgeRecords { cursor_id } => Some(cursor_id),
            Self::CancelDeletes { .. } => None,
        }
    }
}
